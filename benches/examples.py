"""Holds the embedded engine against TLC, over a folder of models such as tlaplus/Examples."""

import json
import random
import subprocess
import urllib.error
import urllib.request
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import campaign

STEPS = 60
PATIENCE_S = 20


class Refusal(Exception):
    """An engine gave no answer."""


class Engine:
    def __init__(self, url: str) -> None:
        self.url = url

    def ask(self, route: str, question: object = None) -> Any:
        body = None if question is None else json.dumps(question).encode()
        try:
            with urllib.request.urlopen(self.url + route, body, timeout=PATIENCE_S) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as error:
            raise Refusal(json.load(error)["error"]) from None
        except OSError as error:
            raise Refusal(str(error)) from None


@contextmanager
def served(binary: Path, cfg: Path, engine: str, libraries: Sequence[Path]) -> Iterator[Engine]:
    command = [binary, "serve", "--spec", cfg.with_suffix(".tla"), "--engine", engine, "--port", "0"]
    command += [f"--library={library}" for library in libraries]
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            said = []
            for line in process.stdout or []:
                said += line.split()
                if line.startswith("Serving"):
                    break
            else:
                raise Refusal(" ".join(said))
            yield Engine(said[-1])
        finally:
            process.terminate()


def walk(tlc: Engine) -> list[tuple[object, object]]:
    """Questions about the states on a seeded walk, with TLC's answers."""
    model, chance = tlc.ask("/model"), random.Random(1)
    if not model["next"]:
        raise Refusal("the next-state relation has no name")
    asked: list[tuple[object, object]] = []

    def ask(**question: object) -> Any:
        answer = tlc.ask("/query", question)
        asked.append((question, answer))
        return answer

    facts = [{"operator": name} for name in model["invariants"] + model["constraints"]]
    initial = ask(ask="initial")
    states: list[Any] = []
    for _ in range(STEPS):
        state = chance.choice(states or initial)
        ask(ask="evaluate", states=[state], calls=facts)
        (states,) = ask(ask="successors", state=state, calls=[{"operator": model["next"]}])
        ask(ask="properties", before=state, states=states[:5])
    return asked


def outcome(binary: Path, cfg: Path, libraries: Sequence[Path]) -> tuple[str, str]:
    try:
        with served(binary, cfg, "tlc", libraries) as tlc:
            model, asked = tlc.ask("/model"), walk(tlc)
    except Refusal as refusal:
        return "TLC does not step it", str(refusal)
    try:
        with served(binary, cfg, "embedded", libraries) as embedded:
            own = embedded.ask("/model")
            if unequal := [key for key in model if key != "engine" and own[key] != model[key]]:
                return "another answer", f"/model: {unequal}"
            for question, answer in asked:
                if embedded.ask("/query", question) != answer:
                    return "another answer", json.dumps(question)
    except Refusal as refusal:
        return "refused", str(refusal)
    return "the same answers", ""


def survey(binary: Path, folder: Path | None, libraries: Sequence[Path]) -> None:
    if not folder:
        print("The examples are not surveyed: give --examples.\n")
        return
    counts: Counter[str] = Counter()
    for cfg in sorted(cfg for cfg in folder.rglob("*.cfg") if cfg.with_suffix(".tla").exists()):
        result, detail = outcome(binary, cfg, libraries)
        counts[result] += 1
        print(f"{cfg.relative_to(folder)}: {result} {detail.replace(str(folder), '')[:400]}", flush=True)
    campaign.print_table("The embedded engine beside TLC", ["result", "models"], [[*map(str, row)] for row in counts.items()])
