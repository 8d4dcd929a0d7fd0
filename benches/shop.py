"""The demo shop's planted bugs, and a long run on it."""

import re
from pathlib import Path

import campaign

FOLDER = Path(__file__).resolve().parent.parent / "specs/shop"
README = FOLDER / "README.md"


def planted() -> dict[str, str]:
    """Each bug, and its shortest trace."""
    return dict(re.findall(r"^\| `([a-z-]+)` \|.*\| (.+) \| \d+ \|$", README.read_text(encoding="utf-8"), re.MULTILINE))


def law_bugs() -> list[str]:
    """Those that `--bugs laws` plants."""
    return re.findall(r"^\| `([a-z-]+)` \|", README.read_text(encoding="utf-8").partition("## With no model")[2], re.MULTILINE)


def subject() -> campaign.Subject:
    # A race or a restart turns on another search, whose cost is not in its requests.
    bugs = [bug for bug, trace in planted().items() if not re.search(r"\b(together|restart)\b", trace)]
    return campaign.Subject(FOLDER / "tlafuzz.toml", "SHOP_BUGS", bugs)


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
    campaign.run(binary, ["demo", "--engine", "embedded", "--bugs", "none", "--seed", 1, "--time", f"{seconds + 3}s"], sample)
    campaign.print_table("Soak", ["second", "requests a second", "RSS, MB", "states"], rows)
