# From the repository's root: docker build -f deploy/Dockerfile -t tlafuzz:0.1.0 .

FROM rust:1-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

# The TLC engine compiles its bridge on first use, so it needs a JDK and not only a JRE.
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates default-jdk-headless tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 tlafuzz
COPY --from=build /source/target/release/tlafuzz /usr/local/bin/
USER 1000
WORKDIR /home/tlafuzz
RUN tlafuzz tlc install
COPY --chown=1000 specs specs
# What a killed target leaves behind needs an init process to reap it.
ENTRYPOINT ["tini", "--", "tlafuzz"]
