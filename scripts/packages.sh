# shellcheck shell=bash
# Sourced. Installs Debian packages without starting their servers.

fail() {
    echo "error: $*" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# A subshell, so that its trap is its own.
install_packages() (
    (($# > 0)) || return 0
    has apt-get || fail "there is no apt-get here: install your system's packages for $*"
    ((EUID == 0)) || has sudo || fail "there is no sudo here: as root, run apt-get install $*"

    # Debian starts a server as it installs it, unless this file forbids that.
    policy=/usr/sbin/policy-rc.d
    if [[ -e $policy ]]; then
        as_root mv "$policy" "$policy.before-tlafuzz"
        trap 'as_root mv "$policy.before-tlafuzz" "$policy"' EXIT
    else
        trap 'as_root rm -f "$policy"' EXIT
    fi
    printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null
    as_root chmod +x "$policy"

    as_root apt-get update
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "$@"
)
