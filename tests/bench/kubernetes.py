"""The cluster step against `kubectl label`: `python -m bench.kubernetes [NODES ...]`, in tests/.

Our time is that of a whole ansible-playbook process that runs the step over an inventory of
8 x MI300X hosts. It leaves out detection, which is per host and which kubectl would need too.
CPU is what Ansible, the API server and etcd use together; other load on the machine moves it less.
"""

import json
import os
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from rig.shell import PROJECT

sys.path.append(str(PROJECT / ".collections"))

from rig.kubernetes import NODES, ControlPlane
from rig.kubernetes_requests import node, requests
from rig.machines import mi300x
from rig.playbook import play

KUBECTL_SAMPLE = 50
STEP = {"gpufleet.node._kubernetes_cluster": {"variable": "request"}, "run_once": True}


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def measure(folder, size):
    """Return a row of the table. Each size gets a new cluster."""
    names = [f"gpu{index}" for index in range(size)]
    sample = [f"sample{index}" for index in range(KUBECTL_SAMPLE)]
    labels = node(mi300x)["labels"]
    playbook = folder / "step.yml"
    playbook.write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": [STEP]}]))
    with ControlPlane(folder, controllers=False) as plane:
        plane.add_nodes(*names, *sample)
        kubeconfig = plane.kubeconfig()
        wishes = requests(kubeconfig, dict.fromkeys(names, mi300x))
        hosts = {name: {"request": json.dumps(request)} for name, request in wishes.items()}

        def kubectl(some):
            pairs = [f"{key}={value}" for key, value in labels.items()]
            for name in some:
                plane.kubectl("label", "--overwrite", "node", name, *pairs, kubeconfig=kubeconfig)

        def cpu_seconds():
            return plane.cpu_seconds() + os.times().children_user + os.times().children_system

        def step():
            plane.requests()
            before = cpu_seconds()
            seconds = timed(lambda: play(hosts, playbook=playbook))
            cpu = cpu_seconds() - before
            return seconds, cpu, Counter(verb for verb, path in plane.requests() if NODES in path)

        plane.kubectl("get", "node", names[0], kubeconfig=kubeconfig)  # fills its discovery cache
        # Half before and half after, so that a change in the machine's load hits both sides.
        theirs = timed(lambda: kubectl(sample[::2]))
        ours, cpu, sent = step()
        theirs += timed(lambda: kubectl(sample[1::2]))
        rerun, _cpu, resent = step()
        stored = plane.call("GET", NODES)["items"]
    if not all(item["metadata"]["labels"].items() >= labels.items() for item in stored):
        sys.exit("Some Nodes were not labelled, so the times mean nothing.")
    theirs, ours, rerun = theirs / KUBECTL_SAMPLE, ours / size, rerun / size
    times = (f"{seconds * 1000:.1f} ms" for seconds in (theirs, ours, cpu / size, rerun))
    return size, *times, f"{theirs / ours:.1f}", sent["list"], sent["patch"], resent["patch"]


def main(sizes):
    print("| Nodes | kubectl | Ours | CPU | Rerun | Speed-up | Pages | Writes | Rerun's writes |")
    print("| --- " * 9 + "|")
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            print("|", " | ".join(map(str, measure(Path(folder), size))), "|", flush=True)


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [1000, 5000])
