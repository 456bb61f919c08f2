"""`make demo-roll`: upgrade ROCm on two Slurm nodes while a job runs, then remove them."""

import os
import sys

from rig.roll import NEW, OLD, two_nodes
from rig.shell import RigError


def demo(nodes):
    nodes.play(playbook="gpufleet.node.hpc_cluster")
    job = nodes.start_job("gpu1")
    print(f"Both have ROCm {OLD}. Job {job} runs on gpu1, and ends once the roll waits for it.")
    ends = []

    def show(line):
        print(line.rstrip() and line, end="", flush=True)
        if "gpu1: waiting up to" in line and not ends:
            ends.append(nodes.finish_job("gpu1", job))

    os.environ["ANSIBLE_DISPLAY_SKIPPED_HOSTS"] = "false"
    nodes.play(gpu_drain="slurm", rocm_version=NEW, watch=show)
    [(state, _rocm, release)] = ends
    print(f"Job {job} is {state}, and had ROCm {release} to its end.")
    print(nodes["gpu1"].sh("sinfo"), end="")


print("Starting two Slurm nodes with replayed GPUs. AMD's packages are stand-ins.", flush=True)
try:
    with two_nodes() as started:
        demo(started)
except (RigError, AssertionError) as error:
    sys.exit(str(error))
