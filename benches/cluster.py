"""What it takes to find each bug of a cluster, and how dependably its reproducer fails."""

import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import campaign

REPLAYS = 10


def measure(binary: Path, subject: campaign.Subject, bug: str, seed: int, requests: int) -> list[str]:
    def exit_of(args: list[object], value: str) -> int:
        command = [str(word) for word in (binary, *args)]
        ran = subprocess.run(command, env={**os.environ, subject.variable: value}, capture_output=True, text=True, check=False)
        if ran.returncode not in (0, 1):
            print(f"{' '.join(command)} exited {ran.returncode}:\n{ran.stderr}", file=sys.stderr)
        return ran.returncode

    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "out"
        exit_of([*subject.fuzz(), "--faults", "--seed", seed, "--max-requests", requests, "--max-findings", 1, "--out", out], bug)
        summary = campaign.summary(out)
        if not summary["findings"]:
            return [f"`{bug}`", str(seed), "missed", "", "", "", ""]
        finding, replay = summary["findings"][0], ["replay", "-c", subject.config, "--engine", "embedded", out / "findings"]
        failed = sum(exit_of(replay, bug) == 1 for _ in range(REPLAYS))
        without = "passes" if exit_of(replay, "") == 0 else "does not pass"
        figures = [finding["first_request"], finding["steps"], f"{summary['elapsed_s']:.0f}", f"{failed} of {REPLAYS}", without]
        return [f"`{bug}`", str(seed), *map(str, figures)]


def bugs(binary: Path, subject: campaign.Subject, seeds: range, requests: int) -> None:
    if "cluster" not in tomllib.loads(subject.config.read_text()):
        print("No cluster is measured: give a --config with [cluster], and its --bugs.\n")
        return
    head = ["bug", "seed", "requests", "steps", "seconds, with shrinking", "replays that fail", "without the bug"]
    campaign.print_table("Bugs of a cluster", head, (measure(binary, subject, bug, seed, requests) for bug in subject.bugs for seed in seeds))
