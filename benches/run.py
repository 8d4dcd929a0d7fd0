"""Runs tlafuzz's benchmarks on Linux, and prints Markdown tables.

parts:
  states  states against requests, for each strategy
  bugs    requests to each sequential bug, for each strategy
  learn   what a learnt model passes and catches
  slow    the cost of resets by restart, with 30 ms added to each request
  laws    CPU time for each request, with no model
  operations  the same, against the number of operations in the document
  wide    request rate against the combinations of arguments, on nginx
  rate    requests a second beside wrk, on nginx
  huge    start-up time and peak memory with a model of 10^10 states, on nginx
  soak    request rate and memory through a long run of the demo
  reports the time that `report` takes on 100,000 states and a million transitions
  check   time and peak memory of `check` on logs of three lengths
  examples  the embedded engine beside TLC, over the models in --examples
  successors  the embedded engine's speed beside plain TLC's, on each --model
  nodes   steps a second beside a bare loop, on the nodes of --config
  cluster the requests to each of the --bugs of a cluster, and how often its reproducer fails
  peer    Schemathesis beside tlafuzz, with and without a model, on the demo and on Kinto

The first five run on the demo shop, or on the service of --config.
"""

import argparse
import subprocess
from collections.abc import Callable
from pathlib import Path

import campaign
import check
import cluster
import examples
import learning
import nodes
import operations
import peer
import reports
import search
import shop
import slow
import speed
import successors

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
    parser.add_argument("--engine", choices=ENGINES, help="for learn, wide, rate, huge and check (default: both)")
    parser.add_argument("--config", type=Path, metavar="FILE", help="a config that starts another service")
    parser.add_argument("--bugs", default="", metavar="VARIABLE=A,B", help="the bugs that it can be started with")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="where to draw the states, as SVG")
    parser.add_argument("--examples", type=Path, metavar="DIR", help="a checkout of tlaplus/Examples")
    parser.add_argument("--library", type=Path, action="append", default=[], metavar="DIR", help="modules for them")
    parser.add_argument("--model", type=Path, action="append", default=[], metavar="CFG", help="beside its spec")
    for flag, default, meaning in [
        ("--seeds", 5, "for states, bugs and learn"),
        ("--requests", 30_000, "for states, bugs, learn, laws, operations, nodes and cluster"),
        ("--rate-seconds", 10, "for each client"),
        ("--rate-rounds", 5, "how many turns each gets"),
        ("--clean-requests", 100_000, "that a learnt model must pass"),
        ("--huge-requests", 1_000_000, "for each engine"),
        ("--soak-seconds", 1_200, "the length of the soak"),
        ("--soak-every", 60, "the seconds between its samples"),
        ("--report-states", 100_000, "for reports, each with ten transitions"),
        ("--check-events", 1_000_000, "in the longest log"),
        ("--tlc-seconds", 30, "for which TLC searches each model"),
        ("--peer-seconds", 60, "for each of peer's eleven runs on a seed"),
        ("--peer-seeds", 3, "how many"),
    ]:
        parser.add_argument(flag, type=positive, default=default, metavar="N", help=f"{meaning} (default: {default})")
    args = parser.parse_args()

    binary = args.binary.resolve() if args.binary else ROOT / "target/release/tlafuzz"
    seeds, engines = range(1, args.seeds + 1), [args.engine] if args.engine else ENGINES
    variable, _, bugs = args.bugs.partition("=")
    subject = campaign.Subject(args.config.resolve(), variable, bugs.split(",") if bugs else []) if args.config else shop.subject()
    parts: dict[str, Callable[[], None]] = {
        "states": lambda: search.states(binary, subject, seeds, args.requests, args.plot),
        "bugs": lambda: search.bugs(binary, subject, seeds, args.requests),
        "learn": lambda: learning.learn(binary, subject, seeds, engines, (args.requests, args.clean_requests)),
        "slow": lambda: slow.restarts(binary, subject),
        "laws": lambda: speed.laws(binary, subject, args.requests),
        "operations": lambda: operations.cpu_time(binary, args.requests),
        "wide": lambda: speed.wide(binary, engines, args.rate_seconds),
        "rate": lambda: speed.rate(binary, engines, args.rate_seconds, args.rate_rounds),
        "huge": lambda: speed.huge(binary, engines, args.huge_requests),
        "soak": lambda: shop.soak(binary, args.soak_seconds, args.soak_every),
        "reports": lambda: reports.large_graph(binary, args.report_states),
        "check": lambda: check.growth(binary, engines, args.check_events),
        "examples": lambda: examples.survey(binary, args.examples, args.library),
        "successors": lambda: successors.compare(args.model, args.tlc_seconds),
        "nodes": lambda: nodes.rate(binary, subject, args.requests, args.rate_rounds),
        "cluster": lambda: cluster.bugs(binary, subject, seeds, args.requests),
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
