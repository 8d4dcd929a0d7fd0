"""Runs tlafuzz, and traces its findings to planted bugs."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import campaign

from . import arena
from .arena import Report, Result, Service


def run(has_model: bool, service: Service, folder: Path, seconds: int, seed: int) -> Result:
    config = shutil.copytree(service.folder, folder / "spec") / "tlafuzz.toml"
    text = config.read_text(encoding="utf-8")
    config.write_text(text.replace("[target]\n", f'[target]\ntimeout = "{service.timeout_s}s"\n'), encoding="utf-8")
    flags: list[object] = ["-c", config, *(["--engine", "embedded"] if has_model else ["--no-model"])]
    if not has_model and service.prefix:
        flags += ["--include", service.prefix]
    # Kinto keeps its data in memory here, so a restart would rightly lose it.
    hazards = ["--concurrency", 2, "--restarts"] if service.name == "shop" else []
    command = [service.binary, "fuzz", *flags, *hazards, "--time", f"{seconds}s", "--seed", seed, "--out", "out"]
    elapsed, peak = arena.measure(command, folder, service.environment)
    summary = campaign.summary(folder / "out")
    causes = attribute(service, flags, folder) if service.bugs and any(folder.glob("out/findings/*")) else {}
    reports: dict[Report, set[str]] = {}
    for finding in (member for it in summary["findings"] for member in it.get("members", [it])):
        fails_run = finding["severity"] == summary["fail_on"]
        report = Report(finding["kind"], finding["action"], fails_run, finding["message"])
        bugs = causes.get((f"out/{finding.get('reproducer')}", finding["kind"]), set())
        reports.setdefault(report, set()).update(bugs)
    reached = {endpoint for endpoint, counts in summary["endpoints"].items() if counts["ok"]}
    return Result((summary["requests"] + summary["shrink_requests"]) / elapsed, peak, reached, reports)


def attribute(service: Service, flags: list[object], folder: Path) -> dict[tuple[str, str], set[str]]:
    """A bug causes a finding if its reproducer fails in the same way with that bug alone, and not with no bug."""

    def failures(bug: str) -> set[tuple[str, str]]:
        place = folder / "replays" / bug
        place.mkdir(parents=True)
        (place / "out").symlink_to("../../out")
        command = [service.binary, "replay", "out/findings", *flags, "--fail-on", "info", "--junit", "replay.xml"]
        arena.measure(command, place, replace(service, bugs=[bug]).environment)
        cases = ElementTree.parse(place / "replay.xml").iter("testcase")
        return {(case.attrib["name"], failure.attrib["type"]) for case in cases for failure in case.iter("failure")}

    with ThreadPoolExecutor(2) as pool:
        innocent, *shown = pool.map(failures, ["none", *service.bugs])
    causes: dict[tuple[str, str], set[str]] = {}
    for bug, failed in zip(service.bugs, shown):
        for failure in failed - innocent:
            causes.setdefault(failure, set()).add(bug)
    return causes
