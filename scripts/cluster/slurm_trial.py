"""Four shards on two nodes. One is killed and another preempted, and the merge must lose nothing."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

from trial import ROOT, WORK, check, run, serve, summary, until

REQUESTS = 8_000


def start_cluster() -> None:
    key = WORK / "munge.key"
    key.write_bytes(os.urandom(128))
    key.chmod(0o600)
    files = (f"--{name}-file={WORK}/munge.{name}" for name in ("key", "pid", "log", "seed"))
    serve("munged", "munged", "--foreground", "--force", f"--socket={WORK}/munge.socket", *files)
    until("munge", (WORK / "munge.socket").exists)
    settings = f"""ClusterName=trial SlurmctldHost=localhost(127.0.0.1) SlurmUser=root
        AuthInfo=socket={WORK}/munge.socket,cred_expire=10 StateSaveLocation={WORK}/state SlurmctldPidFile={WORK}/ctld.pid
        SlurmdSpoolDir={WORK}/spool-%n SlurmdPidFile={WORK}/%n.pid SlurmdParameters=config_overrides MpiDefault=none
        ProctrackType=proctrack/linuxproc TaskPlugin=task/none SelectType=select/cons_tres SelectTypeParameters=CR_CPU
        SchedulerParameters=sched_interval=2 MailProg=/bin/true""".split()
    nodes = [f"NodeName=n{it} NodeHostname=localhost NodeAddr=127.0.0.1 Port={17000 + it} CPUs=2" for it in (1, 2)]
    (WORK / "slurm.conf").write_text("\n".join([*settings, *nodes, "PartitionName=all Nodes=ALL Default=YES", ""]))
    os.environ["SLURM_CONF"] = str(WORK / "slurm.conf")
    serve("slurmctld", "slurmctld", "-D")
    for node in ("n1", "n2"):
        (WORK / f"spool-{node}").mkdir()
        serve(node, "slurmd", "-D", "-N", node)
    until("two idle nodes", lambda: run("sinfo", "--noheader", "--format", "%D %t") == "2 idle", 60)


def exit_code(job: str) -> int:
    ended = r"JobState=(?:COMPLETED|FAILED).*?ExitCode=(\d+)"
    return int(until("the merge", lambda: re.search(ended, run("scontrol", "show", "job", job), re.DOTALL))[1])


def fuzzer_of(folder: Path) -> int:
    return int(run("pgrep", "--full", f"^tlafuzz fuzz .* {folder} "))


def main() -> None:
    start_cluster()
    print(run("sinfo", "--version"))
    night, config = WORK / "night", ROOT / "specs/shop/tlafuzz.toml"
    shards = [night / f"shard-{index}" for index in range(4)]
    os.environ["SHOP_BUGS"] = "late-cancel"
    flags = ["-c", config, "--engine", "embedded", "--seed", 1, "--max-requests", REQUESTS]
    merge = run(ROOT / "deploy/slurm/submit", night, *flags)

    until("two shards to be under way", lambda: all(summary(it)["requests"] > 500 for it in shards[1:3]))
    before = [summary(it) for it in shards[1:3]]
    traces = {path.name for it in shards[1:3] for path in it.glob("corpus/*.json")}
    os.kill(fuzzer_of(shards[1]), signal.SIGKILL)
    array = run("squeue", "--noheader", "--name", "tlafuzz-shard", "--format", "%F").split()[0]
    run("scontrol", "requeue", f"{array}_2")

    code, merged, parts = exit_code(merge), summary(night / "merged"), [summary(it) for it in shards]
    logs = [(night / f"log-{index}").read_text() for index in range(4)]
    check("the killed and the preempted shard were resumed", ["Resuming" in it for it in logs] == [False, True, True, False], logs)
    check("each shard did its share once", all(REQUESTS <= it["requests"] < REQUESTS + 100 for it in parts), logs)
    check("the merge is whole", merged["untested"] is None and merged["requests"] == sum(it["requests"] for it in parts))
    ids = {finding["id"] for it in [*before, *parts] for finding in it["findings"]}
    kinds = [(it["kind"], it["action"]) for it in merged["findings"]]
    check("it has the planted bug, and no other", (code, kinds) == (1, [("accepted_but_forbidden", "Cancel")]), kinds)
    kept = {path.name for path in night.glob("merged/corpus/*.json")}
    check("no finding or trace was lost", ids == {it["id"] for it in merged["findings"]} and traces <= kept, ids)
    check("there is one report", (night / "merged/report.html").is_file())

    shutil.rmtree(shards[3])
    flags = ["--baseline", night / "merged/summary.json", "--out", WORK / "short"]
    short = subprocess.run(["tlafuzz", "merge", *map(str, [*shards[:3], *flags])], capture_output=True, text=True, check=False)
    check("without one folder it exits 3", short.returncode == 3 and "shard 3/4 is missing" in short.stdout, short)


if __name__ == "__main__":
    main()
