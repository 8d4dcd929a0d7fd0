"""What each strategy reaches and finds for its requests."""

import math
from pathlib import Path
from statistics import median

import campaign
import plot

STRATEGIES = ["planned", "mutate", "random"]


def strategies(subject: campaign.Subject) -> list[str]:
    return [STRATEGIES[0], "bursts", *STRATEGIES[1:]] if subject.has_nodes() else STRATEGIES


def states(binary: Path, subject: campaign.Subject, seeds: range, budget: int, picture: Path | None) -> None:
    marks = [budget * percent // 100 for percent in range(101)]
    finished: dict[str, list[int]] = {name: [] for name in strategies(subject)}

    def curve(strategy: str, seed: int) -> list[int]:
        flags = ["--strategy", strategy, "--seed", seed, "--max-requests", budget]
        run = campaign.run(binary, [*subject.fuzz(), *flags])
        timeline, total = run.timeline, run.summary["model"]["total_states"] or math.inf
        finished[strategy] += [point.requests for point in timeline if point.states >= 0.99 * total][:1]
        reached = [max((point.states for point in timeline if point.requests <= mark), default=0) for mark in marks]
        # The last trace may end a request past the budget.
        return [*reached[:-1], timeline[-1].states]

    curves = {name: list(zip(*(curve(name, seed) for seed in seeds))) for name in strategies(subject)}
    rows = (
        [f"{marks[at]:,}", *(f"{median(it[at]):,.0f} ({min(it[at]):,} to {max(it[at]):,})" for it in curves.values())]
        for at in (10, 25, 50, 100)
    )
    campaign.print_table(f"States reached: median (range) of {len(seeds)} seeds", ["requests", *strategies(subject)], rows)
    near_all = ([name, *(f"{it:,}" for it in sorted(requests))] for name, requests in finished.items() if requests)
    if any(finished.values()):
        campaign.print_table("Requests to 99% of the model's states", ["strategy", *("" for _ in seeds)], near_all)
    if picture:
        picture.write_text(plot.draw(marks, curves), encoding="utf-8")


def requests_to(binary: Path, subject: campaign.Subject, bug: str, flags: list[object], seeds: range) -> str:
    """The median, and how many seeds met the bug."""

    def first_request(seed: int) -> float:
        run = campaign.run(binary, [*subject.fuzz(), *flags, "--seed", seed, "--max-findings", 1], bug={subject.variable: bug})
        return min((float(finding["first_request"]) for finding in run.summary["findings"]), default=math.inf)

    firsts = [first_request(seed) for seed in seeds]
    found = [it for it in firsts if math.isfinite(it)]
    middle = f"{median(firsts):,.0f}" if math.isfinite(median(firsts)) else "missed"
    return f"{middle} ({len(found)}/{len(seeds)})"


def bugs(binary: Path, subject: campaign.Subject, seeds: range, budget: int) -> None:
    def cell(bug: str, strategy: str) -> str:
        return requests_to(binary, subject, bug, ["--strategy", strategy, "--max-requests", budget], seeds)

    rows = ([f"`{bug}`", *(cell(bug, strategy) for strategy in strategies(subject))] for bug in subject.bugs)
    title = f"Requests to each bug: median (seeds that found it in {budget:,})"
    campaign.print_table(title, ["bug", *strategies(subject)], rows)
