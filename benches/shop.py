"""Benchmarks on the demo shop."""

import math
import re
from pathlib import Path
from statistics import median

import campaign
import plot

STRATEGIES = ["planned", "mutate", "random"]
README = Path(__file__).resolve().parent.parent / "specs/shop/README.md"
DEMO = ["demo", "--engine", "embedded"]


def planted() -> dict[str, str]:
    """Each bug, and its shortest trace."""
    return dict(re.findall(r"^\| `([a-z-]+)` \|.*\| (.+) \| \d+ \|$", README.read_text(encoding="utf-8"), re.MULTILINE))


def law_bugs() -> list[str]:
    """Those that `--bugs laws` plants."""
    return re.findall(r"^\| `([a-z-]+)` \|", README.read_text(encoding="utf-8").partition("## With no model")[2], re.MULTILINE)


def states(binary: Path, seeds: range, budget: int, picture: Path) -> None:
    marks = [budget * percent // 100 for percent in range(101)]

    def curve(strategy: str, seed: int) -> list[int]:
        flags = ["--bugs", "none", "--strategy", strategy, "--seed", seed, "--max-requests", budget]
        timeline = campaign.run(binary, [*DEMO, *flags]).timeline
        reached = [max((point.states for point in timeline if point.requests <= mark), default=0) for mark in marks]
        # The last trace may end a request past the budget.
        return [*reached[:-1], timeline[-1].states]

    curves = {name: list(zip(*(curve(name, seed) for seed in seeds))) for name in STRATEGIES}
    rows = (
        [f"{marks[at]:,}", *(f"{median(it[at]):,.0f} ({min(it[at]):,} to {max(it[at]):,})" for it in curves.values())]
        for at in (10, 25, 50, 100)
    )
    campaign.print_table(f"States reached: median (range) of {len(seeds)} seeds", ["requests", *STRATEGIES], rows)
    picture.write_text(plot.draw(marks, curves), encoding="utf-8")


def bugs(binary: Path, seeds: range, budget: int) -> None:
    def first_request(bug: str, strategy: str, seed: int) -> float:
        flags = ["--bugs", bug, "--strategy", strategy, "--seed", seed, "--max-requests", budget, "--max-findings", 1]
        findings = campaign.run(binary, [*DEMO, *flags]).summary["findings"]
        return min((float(finding["first_request"]) for finding in findings), default=math.inf)

    def cell(bug: str, strategy: str) -> str:
        firsts = [first_request(bug, strategy, seed) for seed in seeds]
        middle = f"{median(firsts):,.0f}" if math.isfinite(median(firsts)) else "missed"
        return f"{middle} ({sum(map(math.isfinite, firsts))}/{len(seeds)})"

    # A race or a restart turns on another search, whose cost is not in its requests.
    names = [bug for bug, trace in planted().items() if not re.search(r"\b(together|restart)\b", trace)]
    rows = ([f"`{bug}`", *(cell(bug, strategy) for strategy in STRATEGIES)] for bug in names)
    title = f"Requests to each bug: median (seeds that found it in {budget:,})"
    campaign.print_table(title, ["bug", *STRATEGIES], rows)


def soak(binary: Path, seconds: int, every: int) -> None:
    rows: list[list[str]] = []
    last_time, last_requests = 0.0, 0

    def sample(pid: int, folder: Path) -> None:
        nonlocal last_time, last_requests
        if len(rows) >= seconds // every or not (folder / "summary.json").exists():
            return
        now = campaign.summary(folder)
        if now["stopped_by"] == "running" and now["elapsed_s"] >= (len(rows) + 1) * every:
            rate = (now["requests"] - last_requests) / (now["elapsed_s"] - last_time)
            memory = campaign.megabytes(pid, "VmRSS")
            rows.append([f"{now['elapsed_s']:.0f}", f"{rate:,.0f}", f"{memory:.0f}", f"{now['model']['states']:,}"])
            last_time, last_requests = now["elapsed_s"], now["requests"]

    # The extra seconds let the last sample see a campaign that still runs.
    campaign.run(binary, [*DEMO, "--bugs", "none", "--seed", 1, "--time", f"{seconds + 3}s"], sample)
    campaign.print_table("Soak", ["second", "requests a second", "RSS, MB", "states"], rows)
