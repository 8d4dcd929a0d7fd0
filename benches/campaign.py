"""Runs tlafuzz, and reads what it leaves behind."""

import json
import os
import subprocess
import tempfile
import time
import tomllib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Point:
    elapsed_s: float
    requests: int
    states: int


@dataclass(frozen=True)
class Campaign:
    summary: dict[str, Any]
    timeline: list[Point]


@dataclass(frozen=True)
class Subject:
    """A service that its config starts, and the variable that plants each of its bugs."""

    config: Path
    variable: str
    bugs: Sequence[str]

    def has_nodes(self) -> bool:
        return "nodes" in tomllib.loads(self.config.read_text())

    def fuzz(self, engine: str = "embedded") -> list[object]:
        return ["fuzz", "-c", self.config, "--engine", engine]


def run(
    binary: Path, args: Sequence[object], watch: Callable[[int, Path], None] | None = None, bug: dict[str, str] | None = None
) -> Campaign:
    """Runs one campaign. `watch` gets its process id and its folder twenty times a second. `bug` is a variable to set."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as log:
        out = Path(scratch) / "out"
        command = [str(word) for word in (binary, *args, "--out", out)]
        with subprocess.Popen(command, stdout=log, stderr=log, env={**os.environ, **(bug or {})}) as process:
            while watch and process.poll() is None:
                watch(process.pid, out)
                time.sleep(0.05)
        # A finding is an error unless bugs were planted.
        has_bugs = bug or "--bugs" in args and "none" not in args
        if process.returncode not in ((0, 1) if has_bugs else (0,)):
            log.seek(0)
            raise SystemExit(f"{' '.join(command)} exited {process.returncode}:\n{log.read()}")
        points = json.loads((out / "timeline.json").read_bytes())["points"]
        return Campaign(summary(out), [Point(it["elapsed_s"], it["requests"], it["states"]) for it in points])


def summary(folder: Path) -> dict[str, Any]:
    fields: dict[str, Any] = json.loads((folder / "summary.json").read_bytes())
    return fields


def megabytes(pid: int, field: str) -> float:
    """A figure from the process's status, such as VmRSS, or 0 if it has ended."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return 0
    return sum(int(line.split()[1]) * 1024 / 1e6 for line in lines if line.startswith(f"{field}:"))


def cpu_seconds(pid: int) -> float:
    """Its own, without its children's, or 0 if it has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return 0
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def children(pid: int) -> list[int]:
    try:
        return [int(child) for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()]
    except OSError:
        return []


def print_table(title: str, head: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints Markdown, each row as soon as it is measured."""
    print(f"\n## {title}\n\n| {' | '.join(head)} |\n|---|{'---:|' * (len(head) - 1)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
