"""A service that takes 30 ms for a request, and that is reset by a restart."""

import json
import re
import shutil
import sys
import tempfile
import tomllib
from pathlib import Path

import campaign

SECONDS = 150


def restarts(binary: Path, subject: campaign.Subject) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        config = shutil.copytree(subject.config.parent, Path(scratch, "service")) / subject.config.name
        text = config.read_text(encoding="utf-8")
        inner = [word.replace("{{ port }}", "{{ port2 }}") for word in tomllib.loads(text)["target"]["start"]]
        start = [sys.executable, str(Path(__file__).with_name("delay.py")), "{{ port }}", "{{ port2 }}", *inner]
        text = re.sub(r"(?m)^start = .*$", lambda _: f"start = {json.dumps(start)}", text)
        config.write_text(re.sub(r"(?m)^reset = .*$", 'reset = "restart"', text), encoding="utf-8")

        def row(command: str) -> list[str]:
            summary = campaign.run(binary, [command, "-c", config, "--workers", 1, "--seed", 1, "--time", f"{SECONDS}s"]).summary
            # What `explore` repeats to get back to a state is no step of its summary.
            steps = sum(counts["ok"] + counts["refused"] + counts["unknown"] for counts in summary["actions"].values())
            shares = [summary["start_wait_s"] / summary["elapsed_s"], 1 - steps / summary["requests"]]
            return [f"`{command}`", f"{summary['requests']:,}", *(f"{share:.0%}" for share in shares)]

        head = ["command", "requests", "time waiting for a start", "requests that try no step"]
        campaign.print_table(f"Resets by restart, for {SECONDS} s", head, map(row, ["fuzz", "explore"]))
