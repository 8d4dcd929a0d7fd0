"""Runs Schemathesis, and traces its findings to planted bugs."""

import http.client
import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from . import arena
from .arena import Report, Result, Service

VERSION = "4.32.5"
# docs/results/comparison.md gives the reason for each.
FLAGS = "--continue-on-failure --no-shrink --suppress-health-check all --max-redirects 0 --max-examples 5".split()
UNICODE_TABLES = ".hypothesis/unicode_data"
CUSTOMERS = ["alice", "bob"]
ORDER_ID = re.compile(r"ord_[0-9a-f]{16}")

Line = dict[str, Any]
# An operation, and a status, "timeout" or "no answer".
Symptom = tuple[str, str]


def install() -> Path:
    """Also has Hypothesis build its Unicode tables, which would cost every run seconds and 200 MB."""
    programs = arena.install("schemathesis", VERSION)
    code = "from hypothesis import strategies; strategies.characters(codec='utf-8').validate()"
    subprocess.run([programs / "python", "-c", code], cwd=programs.parent, check=True)
    return programs


def configure(service: Service, folder: Path) -> None:
    users = service.authorizations()
    entries = [
        {"name": name, "fixedHeaders": [{"name": "Authorization", "value": users[name]}]}
        for name in sorted(users, key=lambda name: name not in CUSTOMERS)
    ]
    (folder / "auth.json").write_text(json.dumps({"auth": entries}))
    # After a 403 it moves an operation on to the next user. Where all have one role, that only loses it its things.
    pin = f'user = "{CUSTOMERS[0]}"\n' if list(users) == CUSTOMERS else ""
    (folder / "schemathesis.toml").write_text(f'[auth.wfc]\npath = "auth.json"\npeers = {json.dumps(CUSTOMERS)}\n{pin}')


def run(programs: Path, service: Service, folder: Path, seconds: int, seed: int) -> Result:
    configure(service, folder)
    shutil.copytree(programs.parent / UNICODE_TABLES, folder / UNICODE_TABLES)
    environment = {**service.environment, "SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("hooks.py"))}
    with arena.serve(service, folder / "service") as url:
        command = [programs / "st", "run", service.document(url), "--url", url, *FLAGS, "--max-time", seconds]
        command += ["--seed", seed, "--request-timeout", service.timeout_s, "--report-json-path", "report.json"]
        command += ["--include-path-regex", f"^{service.prefix}"] if service.prefix else []
        elapsed, peak = arena.measure(command, folder, environment)
    verdict = json.loads((folder / "report.json").read_bytes())
    lines = [json.loads(line) for line in (folder / "history.jsonl").read_bytes().splitlines()]
    sent, noted = [line for line in lines if "path" in line], [line for line in lines if "kind" in line]
    symptoms = {(line["operation"], line["answer"]) for line in noted}
    causes = attribute(service, sent, symptoms) if service.bugs else {}
    reports: dict[Report, set[str]] = {}
    for line in noted:
        report = Report(line["kind"], line["operation"], True, f"{line['answer']} {line['said']}".strip())
        reports.setdefault(report, set()).update(causes.get((line["operation"], line["answer"]), ()))
    base = urlsplit(url).path
    reached = {request_line(line, base) for line in sent if line["answer"].startswith("2")}
    return Result(len(sent) / elapsed, peak, reached, reports, list(remarks(verdict)))


def remarks(verdict: dict[str, Any]) -> Iterator[str]:
    if verdict["stop_reason"] != "max_time":
        yield f"it stopped after {verdict['running_time']:.0f} s ({verdict['stop_reason']})"
    if (stateful := verdict["phases"]["stateful"])["status"] == "skip":
        yield f"its stateful phase did not run ({stateful['skip_reason']})"
    yield from (f"it met errors: {error['title']} ({error['count']})" for error in verdict["errors"])


def request_line(line: Line, base: str = "") -> str:
    return f"{line['method']} {line['path'].partition('?')[0].removeprefix(base)}"


def showing(line: Line, answer: str, symptoms: set[Symptom]) -> set[Symptom]:
    return {it for it in symptoms if it[1] == answer and arena.fits(request_line(line), it[0])}


def is_write(line: Line) -> bool:
    return line["method"] in ("POST", "DELETE") and line["answer"].startswith("2")


def attribute(service: Service, sent: Sequence[Line], symptoms: set[Symptom]) -> dict[Symptom, set[str]]:
    """A bug causes a symptom if the same requests show it with that bug alone, and never with no bug."""
    sent = [line for line in sent if is_write(line) or showing(line, line["answer"], symptoms)]
    suspect = symptoms - replay(replace(service, bugs=()), sent, symptoms)
    shown = {bug: replay(replace(service, bugs=[bug]), sent, suspect) for bug in service.bugs if suspect}
    return {symptom: {bug for bug in shown if symptom in shown[bug]} for symptom in suspect}


def replay(shop: Service, sent: Iterable[Line], wanted: set[Symptom]) -> set[Symptom]:
    """Sends a run's requests to a fresh shop, with its ids for the recorded ones. Gives the symptoms that show."""
    seen: set[Symptom] = set()
    ids: dict[str, str] = {}
    with tempfile.TemporaryDirectory() as scratch, arena.serve(shop, Path(scratch, "shop")) as url:
        port = urlsplit(url).port or 80
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=shop.timeout_s)) as connection:
            for line in sent:
                path = ORDER_ID.sub(lambda found: ids.get(found[0], found[0]), line["path"])
                answer, text = exchange(connection, line, path)
                ids.update(zip(ORDER_ID.findall(line["created"]), ORDER_ID.findall(text)))
                seen |= showing(line, answer, wanted)
                if seen == wanted:
                    break
    return seen


def exchange(connection: http.client.HTTPConnection, line: Line, path: str) -> tuple[str, str]:
    headers = {"Authorization": line["authorization"]} if line["authorization"] else {}
    try:
        connection.request(line["method"], path, line["body"].encode("latin-1"), headers)
        response = connection.getresponse()
        return str(response.status), response.read().decode(errors="replace")
    except OSError as error:
        connection.close()
        arena.await_port(connection.port)
        return "timeout" if isinstance(error, TimeoutError) else "no answer", ""
