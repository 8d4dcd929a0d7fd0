"""Runs tlafuzz's benchmarks on Linux, and prints Markdown tables.

parts:
  states  states against requests on the demo, for each strategy, with a plot
  bugs    requests to each sequential bug of the demo, for each strategy
  rate    requests a second beside wrk, on nginx
  huge    start-up time and peak memory with a model of 10^10 states, on nginx
  soak    request rate and memory through a long run of the demo
  reports the time that `report` takes on 100,000 states and a million transitions
  check   time and peak memory of `check` on logs of three lengths
  examples  the embedded engine beside TLC, over the models in --examples
  peer    Schemathesis beside tlafuzz, with and without a model, on the demo and on Kinto
"""

import argparse
import subprocess
from collections.abc import Callable
from pathlib import Path

import check
import examples
import peer
import reports
import shop
import speed

ROOT = Path(__file__).resolve().parent.parent
ENGINES = ["embedded", "tlc"]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    parser.add_argument("--binary", type=Path, help="default: build a release")
    parser.add_argument("--engine", choices=ENGINES, help="for rate, huge and check (default: both)")
    parser.add_argument("--plot", type=Path, default=ROOT / "docs/strategies.svg", help="default: docs/strategies.svg")
    parser.add_argument("--examples", type=Path, metavar="DIR", help="a checkout of tlaplus/Examples")
    parser.add_argument("--library", type=Path, action="append", default=[], metavar="DIR", help="modules for them")
    for flag, default, meaning in [
        ("--seeds", 5, "for states and bugs"),
        ("--requests", 30_000, "for states and bugs"),
        ("--rate-seconds", 10, "for each client"),
        ("--huge-requests", 1_000_000, "for each engine"),
        ("--soak-seconds", 1_200, "the length of the soak"),
        ("--soak-every", 60, "the seconds between its samples"),
        ("--report-states", 100_000, "for reports, each with ten transitions"),
        ("--check-events", 1_000_000, "in the longest log"),
        ("--peer-seconds", 60, "for each of peer's eleven runs on a seed"),
        ("--peer-seeds", 3, "how many"),
    ]:
        parser.add_argument(flag, type=positive, default=default, metavar="N", help=f"{meaning} (default: {default})")
    args = parser.parse_args()

    binary = args.binary.resolve() if args.binary else ROOT / "target/release/tlafuzz"
    seeds, engines = range(1, args.seeds + 1), [args.engine] if args.engine else ENGINES
    parts: dict[str, Callable[[], None]] = {
        "states": lambda: shop.states(binary, seeds, args.requests, args.plot),
        "bugs": lambda: shop.bugs(binary, seeds, args.requests),
        "rate": lambda: speed.rate(binary, engines, args.rate_seconds),
        "huge": lambda: speed.huge(binary, engines, args.huge_requests),
        "soak": lambda: shop.soak(binary, args.soak_seconds, args.soak_every),
        "reports": lambda: reports.large_graph(binary, args.report_states),
        "check": lambda: check.growth(binary, engines, args.check_events),
        "examples": lambda: examples.survey(binary, args.examples, args.library),
        "peer": lambda: peer.compare(binary, args.peer_seconds, range(1, args.peer_seeds + 1)),
    }
    if unknown := [name for name in args.parts if name not in parts]:
        parser.error(f"there is no part {unknown[0]}: choose from {', '.join(parts)}")
    if not args.binary:
        subprocess.run(["cargo", "build", "--release", "--locked", "--target-dir", "target"], cwd=ROOT, check=True)
    elif not binary.is_file():
        parser.error(f"{binary} is not a file")
    for name in args.parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
