"""What the two trials share."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
ROOT = Path(__file__).resolve().parents[2]
WORK = Path(sys.argv[1])


def run(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True, timeout=120).strip()


def serve(name: str, *command: object) -> None:
    """It ends with the namespace."""
    with (WORK / f"{name}.log").open("w") as log:
        subprocess.Popen([str(word) for word in command], stdout=log, stderr=log)


def until(what: str, probe: Callable[[], T | None], seconds: int = 240) -> T:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if found := probe():
            return found
        time.sleep(0.3)
    for log in WORK.rglob("*log*"):
        if log.is_file():
            print(f"== {log.name}", *log.read_text(errors="replace").splitlines()[-8:], sep="\n")
    raise SystemExit(f"FAILED: still waiting for {what}")


def check(claim: str, holds: bool, evidence: object = "") -> None:
    if not holds:
        raise SystemExit(f"FAILED: {claim}\n{evidence}")
    print(f"ok  {claim}", flush=True)


def summary(folder: Path) -> Any:
    """One with no requests while there is none."""
    path = folder / "summary.json"
    return json.loads(path.read_text()) if path.exists() else {"requests": 0}
