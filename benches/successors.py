"""The embedded engine beside plain TLC with one worker, each searching the same models breadth first."""

import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import campaign

ROOT = Path(__file__).resolve().parent.parent
SECTIONS = "CONSTANTS?|INIT|NEXT|SPECIFICATION|(?:ACTION_)?CONSTRAINTS?|INVARIANTS?|PROPERTY|PROPERTIES|VIEW|SYMMETRY|ALIAS|POSTCONDITIONS?|CHECK_DEADLOCK"
KEPT = ("CONSTANT", "INIT", "NEXT", "SPECIFICATION", "CONSTRAINT")


def only_steps(cfg: Path) -> str:
    """The cfg without what is checked, and without what merges states."""
    text = re.sub(r"\(\*.*?\*\)|\\\*[^\n]*", "", cfg.read_text(), flags=re.S)
    return "\n".join(part for part in re.split(rf"\b(?=(?:{SECTIONS})\b)", text) if part.startswith(KEPT))


def plain_tlc(spec: Path, cfg: Path, seconds: int) -> tuple[int, int, float]:
    """The states that it generated and expanded, and the time from its last initial state."""
    # With this home folder, TLC finds no consent to send statistics.
    java = ["java", "-XX:+UseParallelGC", "-Xmx4g", f"-Duser.home={cfg.parent}", f"-Dtlc2.TLC.stopAfter={seconds}"]
    tlc = ["-cp", os.environ["TLA2TOOLS_JAR"], "tlc2.TLC", "-workers", "1", "-deadlock", "-metadir", str(cfg.with_name("states"))]
    started, said = 0.0, ""
    with subprocess.Popen([*java, *tlc, "-config", str(cfg), spec.name], cwd=spec.parent, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or []:
            said += line
            if line.startswith("Finished computing initial states"):
                started = time.monotonic()
            if counts := re.match(r"(\d+) states generated, (\d+) distinct states found, (\d+) states left", line):
                generated, distinct, left = map(int, counts.groups())
                return generated, distinct - left, time.monotonic() - started
    raise SystemExit(f"TLC did not search {spec}:\n{said}")


def compare(models: Sequence[Path], seconds: int) -> None:
    if not models:
        print("Successors are not measured: give --model.\n")
        return
    subprocess.run(["cargo", "build", "--release", "--locked", "--example", "search"], cwd=ROOT, check=True)
    rows, ratios = [], []
    for model in models:
        spec = model.resolve().with_suffix(".tla")
        with tempfile.TemporaryDirectory() as scratch:
            cfg = Path(scratch, model.name)
            cfg.write_text(only_steps(model))
            generated, expanded, tlc_time = plain_tlc(spec, cfg, seconds)
            search = [str(word) for word in (ROOT / "target/release/examples/search", spec, cfg, expanded)]
            own_expanded, _, own_time = subprocess.run(search, check=True, stdout=subprocess.PIPE, text=True).stdout.split()
        if int(own_expanded) != expanded:
            raise SystemExit(f"{model} has {own_expanded} states on the embedded engine, and TLC expanded {expanded}")
        ratios.append(tlc_time / float(own_time))
        times = [f"{tlc_time:.1f} s", f"{float(own_time):.1f} s"]
        rows.append([model.stem, f"{expanded:,}", f"{generated:,}", *times, f"{ratios[-1]:.1f}"])
    rows.append(["geometric mean", "", "", "", "", f"{statistics.geometric_mean(ratios):.1f}"])
    campaign.print_table("Successors", ["model", "states expanded", "successors", "TLC", "embedded", "ratio"], rows)
