"""Runs Schemathesis and tlafuzz for the same time on the demo shop and on Kinto."""

import json
import shutil
import subprocess
import sys
import textwrap
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import campaign
import shop

from . import arena, ours, theirs
from .arena import Report, Result, Service

KINTO_VERSION = "26.5.0"
OUT = arena.ROOT / "target/peer"

Tool = Callable[[Service, Path, int, int], Result]
Results = Mapping[str, Result]
# By tool, a result for each seed.
Contest = Mapping[str, list[Result]]


def operations(service: Service) -> list[str]:
    with arena.serve(service, OUT / f"{service.name}-document") as url:
        filters = ["--include", service.prefix] if service.prefix else []
        command = [str(service.binary), "sample", "--openapi", service.document(url), *filters]
        samples = subprocess.check_output(command, text=True).splitlines()
    return [f"{sample['method']} {sample['template']}" for sample in map(json.loads, samples)]


def count(reports: Collection[Report]) -> str:
    """The tools group findings differently, so each kind counts once for an operation."""
    every = {(report.kind, report.operation) for report in reports}
    failing = {(report.kind, report.operation) for report in reports if report.fails_run}
    return f"{len(every)} ({len(failing)})" if every else "0"


def found(result: Result) -> set[str]:
    return {bug for bugs in result.reports.values() for bug in bugs}


def row(label: str, contest: Contest, measure: Callable[[Result], str]) -> list[str]:
    return [label, *(" / ".join(measure(result) for result in runs) for runs in contest.values())]


def figures(label: str, contest: Contest, documented: list[str]) -> Iterator[list[str]]:
    def reached(result: Result) -> str:
        return str(sum(any(arena.fits(request, operation) for request in result.reached) for operation in documented))

    yield row(f"{label}: requests a second", contest, lambda it: f"{it.rate:,.0f}")
    yield row(f"{label}: operations with a 2xx, of {len(documented)}", contest, reached)
    yield row(f"{label}: peak memory, MB", contest, lambda it: f"{it.peak_mb:,.0f}")


def hits(bugs: Collection[str], contest: Contest) -> Iterator[list[str]]:
    for bug in bugs:
        yield [f"`{bug}`", *(str(sum(bug in found(it) for it in runs) or "-") for runs in contest.values())]


def unexplained(label: str, results: Results) -> Iterator[str]:
    """What no planted bug causes alone, with like reports on one line."""
    for tool, result in results.items():
        places: dict[str, list[str]] = {}
        for report in sorted(report for report, bugs in result.reports.items() if not bugs):
            detail = textwrap.shorten(report.detail.replace("`", "'"), 110)
            heading = f"**{report.kind}**{'' if report.fails_run else ' (does not fail the run)'}, `{detail}`"
            places.setdefault(heading, []).append(f"`{report.operation}`")
        for heading, (first, *others) in places.items():
            yield f"{label}, {tool}: {heading}, on {first}{f' and {len(others)} more' if others else ''}"
        yield from (f"{label}, {tool}: {remark}" for remark in result.remarks)


def compare(binary: Path, seconds: int, seeds: range) -> None:
    arena.install("kinto", KINTO_VERSION)
    without_model: dict[str, Tool] = {
        "Schemathesis": partial(theirs.run, theirs.install()),
        "tlafuzz, no model": partial(ours.run, False),
    }
    tools: dict[str, Tool] = {**without_model, "tlafuzz, model": partial(ours.run, True)}
    shutil.rmtree(OUT, ignore_errors=True)

    def contest(label: str, service: Service, entrants: Mapping[str, Tool]) -> Contest:
        def run(name: str, seed: int) -> Result:
            folder = OUT / label / "-".join([*name.lower().replace(",", "").split(), str(seed)])
            folder.mkdir(parents=True)
            print(f"Running {name} into {folder}", file=sys.stderr)
            return entrants[name](service, folder, seconds, seed)

        return {name: [run(name, seed) for seed in seeds] for name in entrants}

    demo, kinto = Service("shop", binary, timeout_s=1), Service("kinto", binary, timeout_s=10, prefix="/buckets")
    bugs, law_bugs = list(shop.planted()), shop.law_bugs()
    lawless = contest("shop-laws", replace(demo, bugs=law_bugs), without_model)
    planted = contest("shop-bugs", replace(demo, bugs=bugs), tools)
    clean, real = contest("shop", demo, tools), contest("kinto", kinto, tools)
    rows = [
        *figures("shop", clean, operations(demo)),
        row("shop: false alarms (that fail the run)", clean, lambda it: count(it.reports)),
        row(f"shop: planted bugs found, of {len(bugs)}", planted, lambda it: str(len(found(it)))),
        [*row(f"shop: law bugs found, of {len(law_bugs)}", lawless, lambda it: str(len(found(it)))), "not run"],
        *figures("Kinto", real, operations(kinto)),
        row("Kinto: reports (that fail the run)", real, lambda it: count(it.reports)),
    ]
    campaign.print_table(f"Results: {seconds} s a run, seed by seed", ["measure", *tools], rows)
    campaign.print_table("Planted bugs: the seeds that found each", ["bug", *tools], hits(bugs, planted))
    campaign.print_table("Law bugs", ["bug", *without_model], hits(law_bugs, lawless))
    print("\n## Reports that no single planted bug explains\n")
    for label, all_runs in {"Shop with law bugs": lawless, "Shop with bugs": planted, "Shop": clean, "Kinto": real}.items():
        results = {f"{tool}, seed {seed}": it for tool, runs in all_runs.items() for seed, it in zip(seeds, runs)}
        for line in unexplained(label, results):
            print("-", "\n  ".join(textwrap.wrap(line, 118, break_long_words=False, break_on_hyphens=False)))
