"""Learns a model of the correct service, and holds the correct and the faulty service to it."""

import dataclasses
import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import campaign
import search


def learn(binary: Path, subject: campaign.Subject, seeds: range, engines: Sequence[str], budgets: tuple[int, int]) -> None:
    budget, clean = budgets
    with tempfile.TemporaryDirectory() as scratch:

        def learnt(seed: int) -> campaign.Subject:
            return dataclasses.replace(subject, config=Path(scratch, str(seed), "tlafuzz.toml"))

        def row(seed: int) -> list[str]:
            flags = ["--seed", seed, "--max-requests", budget, "--out", seed]
            command = [str(word) for word in (binary, "learn", "-c", subject.config, *flags)]
            said = subprocess.run(command, cwd=scratch, check=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
            actions, requests, seconds = re.findall(r"Learnt (\d+) actions from ([\d,]+) requests in (\d+) s", said.stdout)[0]
            inexact = learnt(seed).config.read_text(encoding="utf-8").count("\nmay_refuse = true")
            # A false alarm ends the benchmark.
            runs = [campaign.run(binary, [*learnt(seed).fuzz(it), "--seed", seed, "--max-requests", clean]) for it in engines]
            passed = (f"{run.summary['requests']:,}" for run in runs)
            return [str(seed), requests, seconds, f"{int(actions) - inexact} of {actions}", *passed]

        head = ["seed", "requests", "seconds", "exact guards", *(f"passed on {engine}" for engine in engines)]
        campaign.print_table("Learning", head, map(row, seeds))

        def cell(bug: str, seed: int) -> str:
            return search.requests_to(binary, learnt(seed), bug, ["--max-requests", budget], range(seed, seed + 1)).split()[0]

        rows = ([f"`{bug}`", *(cell(bug, seed) for seed in seeds)] for bug in subject.bugs)
        campaign.print_table("Requests to each bug", ["bug", *(f"seed {seed}" for seed in seeds)], rows)
