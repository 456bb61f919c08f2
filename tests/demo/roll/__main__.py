"""`make demo-roll`: upgrade two Slurm nodes around a job, kill the run, and finish with another."""

import os
import sys

from rig.playbook import KILL
from rig.roll import NEW, OLD, two_nodes
from rig.shell import RigError


def show(line):
    print(line.rstrip() and line, end="", flush=True)


def say(nodes, text):
    print(f"\n==> {text}")
    for name in nodes:
        print(f"    {name}: ROCm {nodes.release(name)}, {nodes.slurm_state(name)}", flush=True)


def require(holds, what):
    if not holds:
        sys.exit(f"The demo has failed: {what}.")


def demo(nodes):
    nodes.play(playbook="gpufleet.node.hpc_cluster")
    job = nodes.start_job("gpu1")
    say(nodes, f"Job {job} runs on gpu1, so the idle gpu2 goes first.")
    os.environ["ANSIBLE_DISPLAY_SKIPPED_HOSTS"] = "false"
    ends = []

    def kill_half_way(line):
        show(line)
        return KILL if line.startswith("TASK") and "Verify that nothing" in line else None

    def let_the_job_end(line):
        show(line)
        if "gpu1: waiting up to" in line and not ends:
            say(nodes, f"The run waits for job {job}, which now comes to its end.")
            ends.append(nodes.finish_job("gpu1", job))

    nodes.play(gpu_drain="slurm", rocm_version=NEW, watch=kill_half_way, fails=True)
    say(nodes, "The playbook was killed before it had checked gpu2. The same command runs again.")
    require(nodes.slurm_state("gpu2").startswith("drained"), "the unchecked gpu2 takes jobs")
    require(nodes.release("gpu1") == OLD, "gpu1 was changed under its job")

    nodes.play(gpu_drain="slurm", rocm_version=NEW, watch=let_the_job_end)
    require(ends == [["COMPLETED", "ROCm", OLD]], f"job {job} ended with {ends}")
    for name in nodes:
        nodes.assert_back(name, NEW)
    say(nodes, f"Job {job} has completed, with ROCm {OLD} to its end.")


print("Starting two Slurm nodes with replayed GPUs. AMD's packages are stand-ins.", flush=True)
try:
    with two_nodes() as started:
        demo(started)
except (RigError, AssertionError) as error:
    sys.exit(str(error))
