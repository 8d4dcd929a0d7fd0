"""Steps a second on the nodes of a protocol, beside a loop that does nothing but feed them."""

import contextlib
import json
import os
import random
import statistics
import subprocess
import time
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import campaign

STEPS_OF_A_TRACE = 200
Pipes = tuple[int, int]


@contextlib.contextmanager
def started(config: Path, table: dict[str, Any]) -> Iterator[dict[str, Pipes]]:
    with contextlib.ExitStack() as stack:
        pipes = {}
        for name in table["names"]:
            node = stack.enter_context(subprocess.Popen(table["command"], cwd=config.parent, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            assert node.stdin and node.stdout
            pipes[name] = (node.stdin.fileno(), node.stdout.fileno())
        yield pipes


def ask(pipes: Pipes, line: bytes) -> bytes:
    os.write(pipes[0], line)
    answer = os.read(pipes[1], 1 << 16)
    while not answer.endswith(b"\n"):
        answer += os.read(pipes[1], 1 << 16)
    return answer


def record(table: dict[str, Any], pipes: dict[str, Pipes], rng: random.Random) -> Iterator[tuple[str, bytes]]:
    """The inputs of one random trace, in which most steps deliver a message."""
    names = table["names"]
    waiting = [(name, {"op": "start", "node": name, "nodes": names, "disk": None}) for name in names]
    timers: dict[tuple[str, str], float | None] = {}
    for number in range(STEPS_OF_A_TRACE):
        armed = [timer for timer, length in timers.items() if length is not None]
        if waiting and (number < len(names) or rng.random() < 0.8):
            node, line = waiting.pop(0)
        elif armed and rng.random() < 0.5:
            node, name = rng.choice(armed)
            line, timers[node, name] = {"op": "timer", "name": name}, None
        else:
            node, line = rng.choice(names), {"op": "request", "id": number, "body": rng.choice(table["requests"])}
        text = json.dumps(line, separators=(",", ":")).encode() + b"\n"
        answer = json.loads(ask(pipes[node], text))
        timers.update({(node, name): length for name, length in answer.get("timers", {}).items()})
        waiting += [(it["to"], {"op": "recv", "from": node, "msg": it["msg"]}) for it in answer.get("send", [])]
        yield node, text


def bare_rate(config: Path, steps: int) -> float:
    """The timed loop has its lines ready, and does not parse the answers."""
    table = tomllib.loads(config.read_text())["nodes"]
    with started(config, table) as pipes:
        rng = random.Random(1)
        lines = [(pipes[node], line) for _ in range(steps // STEPS_OF_A_TRACE) for node, line in record(table, pipes, rng)]
        start = time.monotonic()
        for node_pipes, line in lines:
            ask(node_pipes, line)
        return len(lines) / (time.monotonic() - start)


def rate(binary: Path, subject: campaign.Subject, steps: int, rounds: int) -> None:
    if not subject.has_nodes():
        print("Nodes are not measured: give a --config with [nodes], whose command is a list with no template.\n")
        return
    rows = []
    for seed in range(1, rounds + 1):
        bare = bare_rate(subject.config, steps)
        summary = campaign.run(binary, [*subject.fuzz(), "--seed", seed, "--max-requests", steps]).summary
        rows.append((bare, summary["requests"] / summary["elapsed_s"]))
    share = statistics.median(own / bare for bare, own in rows)
    table = [[str(seed), f"{bare:,.0f}", f"{own:,.0f}", f"{own / bare:.0%}"] for seed, (bare, own) in enumerate(rows, 1)]
    campaign.print_table("Steps a second", ["round", "bare loop", "tlafuzz", "share"], [*table, ["median", "", "", f"{share:.0%}"]])
