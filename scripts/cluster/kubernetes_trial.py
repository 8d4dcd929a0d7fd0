"""The jobs on a real API server and Job controller. There is no node: this script runs each pod's command."""

import json
import os
import shutil
import subprocess
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trial import ROOT, WORK, check, run, serve, summary, until

VOLUME = WORK / "campaigns"


def start_cluster() -> None:
    key, token, server = WORK / "accounts.key", os.urandom(16).hex(), "https://127.0.0.1:6443"
    run("openssl", "genrsa", "-out", key, 2048)
    (WORK / "tokens").write_text(f"{token},trial,trial,system:masters\n")
    serve("etcd", "etcd", "--data-dir", WORK / "etcd")
    serve("apiserver", "kube-apiserver", *f"""--etcd-servers=http://127.0.0.1:2379 --cert-dir={WORK} --bind-address=127.0.0.1
        --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --token-auth-file={WORK}/tokens
        --service-account-issuer={server} --service-account-key-file={key} --service-account-signing-key-file={key}
        --service-cluster-ip-range=10.0.0.0/24""".split())
    os.environ.update(KUBECONFIG=str(WORK / "kubeconfig"), KUBECACHEDIR=str(WORK / "cache"))
    run("kubectl", "config", "set-cluster", "trial", f"--server={server}", "--insecure-skip-tls-verify")
    run("kubectl", "config", "set-credentials", "trial", f"--token={token}")
    run("kubectl", "config", "set-context", "trial", "--cluster=trial", "--user=trial")
    run("kubectl", "config", "use-context", "trial")
    is_there = ["kubectl", "get", "namespace/default"]
    until("the API server", lambda: subprocess.run(is_there, capture_output=True, check=False).returncode == 0)
    controllers = "--controllers=job,serviceaccount,garbagecollector"
    serve("controller", "kube-controller-manager", f"--kubeconfig={WORK}/kubeconfig", controllers, "--leader-elect=false", "--secure-port=0")
    run("kubectl", "label", "namespace/default", "pod-security.kubernetes.io/enforce=restricted")


@dataclass
class Pod:
    name: str
    # None in the merge.
    index: str | None
    processes: list[subprocess.Popen[bytes]]
    has_ended: bool = False


def start(pod: Any, index: str | None, flags: str) -> subprocess.Popen[bytes]:
    container = pod["spec"]["containers"][0]
    env = json.loads(run("kubectl", "get", "configmap/tlafuzz", "--output", "json"))["data"]
    script = container["args"][0].replace("/campaigns", str(VOLUME)).replace("--time 8h", f"--engine embedded {flags}")
    with (WORK / "pods.log").open("a") as log:
        variables = {**os.environ, **env, "JOB_COMPLETION_INDEX": index or "", "TINI_SUBREAPER": "1"}
        return subprocess.Popen([*container["command"], script], cwd=ROOT, env=variables, stdout=log, stderr=log)


def report(pod: Pod, code: int) -> None:
    """As a kubelet would."""
    state = {"terminated": {"exitCode": code, "finishedAt": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())}}
    container = {"name": "tlafuzz", "image": "tlafuzz", "imageID": "", "ready": False, "restartCount": 0, "state": state}
    status = {"status": {"phase": "Failed" if code else "Succeeded", "containerStatuses": [container]}}
    run("kubectl", "patch", f"pod/{pod.name}", "--subresource=status", "--type=merge", "--patch", json.dumps(status))


def night(is_disturbed: bool, untested: str | None) -> tuple[int, Path, Counter[str | None]]:
    """Gives the exit code of deploy/kubernetes/run, the night's folder, and how many pods each index had."""
    shutil.rmtree(VOLUME, ignore_errors=True)
    pods: dict[str, Pod] = {}
    earlier = set(run("kubectl", "get", "pods", "--output", "jsonpath={.items[*].metadata.name}").split())
    to_evict = ["1"] if is_disturbed else []
    driver = subprocess.Popen([ROOT / "deploy/kubernetes/run"], env={**os.environ, "POLL_SECONDS": "2"})

    def tend() -> bool:
        for item in json.loads(run("kubectl", "get", "pods", "--output", "json"))["items"]:
            name, index = item["metadata"]["name"], item["metadata"]["labels"].get("batch.kubernetes.io/job-completion-index")
            if name not in pods and name not in earlier:
                flags = "--max-requests 3000" + (" --min-states 99999" if index == untested else "")
                starts = 2 if is_disturbed and index == "0" else 1
                pods[name] = Pod(name, index, [start(item, index, flags) for _ in range(starts)])
        for pod in pods.values():
            codes = [code for process in pod.processes if (code := process.poll()) is not None]
            if pod.index in to_evict and any(summary(it)["requests"] for it in VOLUME.glob(f"*/shard-{pod.index}")):
                to_evict.clear()
                pod.processes[0].terminate()
            if len(codes) == len(pod.processes) and not pod.has_ended:
                pod.has_ended = True
                report(pod, max(codes))
        return driver.poll() is not None

    until("the night to end", tend)
    return driver.returncode, next(VOLUME.iterdir()), Counter(pod.index for pod in pods.values())


def main() -> None:
    start_cluster()
    print(run("kube-apiserver", "--version"))
    code, folder, pods = night(is_disturbed=True, untested="none")
    merged = summary(folder / "merged")
    check("the pods pass `restricted`, and only the evicted one is replaced", pods == {"0": 1, "1": 2, "2": 1, "3": 1, None: 1}, pods)
    check("a pod that starts twice does its work once", 12_000 <= merged["requests"] < 12_400, merged["requests"])
    check("a whole night passes", code == 0 and merged["untested"] is None, merged["untested"])

    code, folder, pods = night(is_disturbed=False, untested="2")
    check("exit 3 is not tried again, and the other shards go on", set(pods.values()) == {1} and len(pods) == 5, pods)
    check("the night fails, and names that shard", code == 1 and "shard-2 is no pass" in summary(folder / "merged")["untested"])


if __name__ == "__main__":
    main()
