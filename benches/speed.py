"""What tlafuzz itself costs, mostly against an nginx that answers at once."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import campaign


def program(name: str) -> str:
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if not found:
        raise SystemExit(f"this benchmark needs {name}: install your system's package of that name")
    return found


@contextmanager
def nginx(is_logged: bool) -> Iterator[tuple[str, Path]]:
    """Gives the server's address, and its scratch folder."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    scratch_paths = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "nginx.conf").write_text(f"""
            daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
            http {{
                {scratch_paths}
                log_format times '$msec $uri';
                access_log {"access.log times buffer=64k flush=100ms" if is_logged else "off"};
                keepalive_requests 1000000000;
                default_type application/json;
                server {{ listen 127.0.0.1:{port}; return 200 '{{"ok":true}}'; }}
            }}""")
        with subprocess.Popen([program("nginx"), "-p", scratch, "-c", "nginx.conf", "-e", "stderr"]) as server:
            try:
                # It writes this file once it listens.
                while not Path(scratch, "nginx.pid").exists():
                    if server.poll() is not None:
                        raise SystemExit("nginx did not start")
                    time.sleep(0.02)
                yield f"http://127.0.0.1:{port}", Path(scratch)
            finally:
                server.terminate()


def fuzz_counters(url: str, scratch: Path, engine: str, counters: int, modulus: int) -> list[object]:
    """Writes a model of `modulus ** counters` states, and gives the arguments that fuzz it."""
    shutil.copytree(Path(__file__).with_name("counters"), scratch, dirs_exist_ok=True)
    (scratch / "Counters.cfg").write_text(f"INIT Init\nNEXT Next\nCONSTANTS N = {counters}\nM = {modulus}\n")
    return ["fuzz", "-c", scratch / "tlafuzz.toml", "--base-url", url, "--engine", engine, "--seed", 1]


def warm_rate(timeline: Sequence[campaign.Point]) -> float:
    """Requests a second over the second half of the requests."""
    last = timeline[-1]
    half = [point for point in timeline if point.requests <= last.requests / 2]
    if not half or half[-1].elapsed_s == last.elapsed_s:
        raise SystemExit("the run was too short to have a rate: give it a larger budget")
    return (last.requests - half[-1].requests) / (last.elapsed_s - half[-1].elapsed_s)


def rate(binary: Path, engines: Sequence[str], seconds: int, rounds: int) -> None:
    """On one core no request has to wake another core, which is what differs most between machines."""
    cores = os.sched_getaffinity(0)
    for title, allowed in [("Request rate", cores), ("Request rate on one core", {min(cores)})]:
        os.sched_setaffinity(0, allowed)
        take_turns(title, binary, engines, seconds, rounds)
    os.sched_setaffinity(0, cores)


def take_turns(title: str, binary: Path, engines: Sequence[str], seconds: int, rounds: int) -> None:
    """The clients take turns, since the machine's speed drifts."""
    rates: dict[str, list[float]] = {client: [] for client in ["`wrk -t1 -c1`", *engines]}
    with nginx(is_logged=False) as (url, scratch):
        for _ in range(rounds):
            report = subprocess.check_output([program("wrk"), "-t1", "-c1", f"-d{seconds}s", f"{url}/counters"], text=True)
            rates["`wrk -t1 -c1`"].append(float(re.findall(r"Requests/sec:\s*([\d.]+)", report)[0]))
            for engine in engines:
                args = [*fuzz_counters(url, scratch, engine, counters=3, modulus=6), "--time", f"{seconds}s"]
                rates[engine].append(warm_rate(campaign.run(binary, args).timeline))

    def row(client: str, own: list[float]) -> list[str]:
        shares = [it / ceiling for it, ceiling in zip(own, rates["`wrk -t1 -c1`"])]
        return [client, f"{min(own):,.0f} to {max(own):,.0f}", f"{median(shares):.0%} ({min(shares):.0%} to {max(shares):.0%})"]

    head = ["client", "requests a second", "share of wrk in the same round: median (range)"]
    campaign.print_table(title, head, (row(*it) for it in rates.items()))


def first_action(scratch: Path) -> float:
    """When nginx got its first request that is no reset."""
    with (scratch / "access.log").open() as log:
        return next(float(line.split()[0]) for line in log if "/reset" not in line)


def wide(binary: Path, engines: Sequence[str], seconds: int) -> None:
    def row(engine: str, values: int) -> list[str]:
        with nginx(is_logged=True) as (url, scratch):
            shutil.copytree(Path(__file__).with_name("registers"), scratch, dirs_exist_ok=True)
            (scratch / "Registers.cfg").write_text(f"INIT Init\nNEXT Next\nCONSTANT M = {values}\n")
            started, flags = time.time(), ["--engine", engine, "--seed", 1, "--time", f"{seconds}s"]
            run = campaign.run(binary, ["fuzz", "-c", scratch / "tlafuzz.toml", "--base-url", url, *flags])
            return [engine, f"{10 * values:,}", f"{first_action(scratch) - started:.2f}", f"{warm_rate(run.timeline):,.0f}"]

    head = ["engine", "combinations of arguments", "first action, s", "requests a second"]
    campaign.print_table("A wide model", head, (row(engine, values) for engine in engines for values in (20, 200, 2_000)))


def laws(binary: Path, subject: campaign.Subject, budget: int) -> None:
    spent = 0.0

    def sample(pid: int, _folder: Path) -> None:
        nonlocal spent
        spent = max(spent, campaign.cpu_seconds(pid))

    args = ["fuzz", "-c", subject.config, "--no-model", "--seed", 1, "--max-requests", budget]
    summary = campaign.run(binary, args, sample).summary
    requests = summary["requests"] + summary["shrink_requests"]
    row = [f"{requests:,}", f"{1000 * spent / requests:.2f}"]
    campaign.print_table("With laws and no model", ["requests", "tlafuzz's own CPU time for each, ms"], [row])


def huge(binary: Path, engines: Sequence[str], budget: int) -> None:
    def row(engine: str) -> list[str]:
        peaks: dict[int, float] = {}

        def sample(pid: int, _folder: Path) -> None:
            for process in (pid, *campaign.children(pid)):
                peaks[process] = max(peaks.get(process, 0), campaign.megabytes(process, "VmHWM"))

        with nginx(is_logged=True) as (url, scratch):
            args = [*fuzz_counters(url, scratch, engine, counters=10, modulus=10), "--max-requests", budget]
            started = time.time()
            summary = campaign.run(binary, args, sample).summary
            first = first_action(scratch)
        states, elapsed = summary["model"]["states"], summary["elapsed_s"]
        own, *others = peaks.values()
        return [engine, f"{first - started:.2f}", f"{own:,.0f}", f"{sum(others):,.0f}", f"{states:,}", f"{elapsed:.0f}"]

    head = ["engine", "first action, s", "peak RSS, MB", "and the engines'", "states", "seconds"]
    campaign.print_table(f"A model of 10^10 states, through {budget:,} requests", head, map(row, engines))
