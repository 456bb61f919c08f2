"""`make demo-roll`: upgrade two Slurm nodes around a job, and then repair a sick GPU."""

import os
import sys
import tempfile

from rig import repair
from rig.kubernetes import eventually
from rig.playbook import KILL
from rig.roll import IN_SERVICE, NEW, OLD, own_inventory, two_nodes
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


def upgrade(nodes):
    nodes.play(playbook="gpufleet.node.hpc_cluster")
    job = nodes.start_job("gpu1")
    say(nodes, f"Job {job} runs on gpu1, so the idle gpu2 goes first.")
    os.environ["ANSIBLE_DISPLAY_SKIPPED_HOSTS"] = "false"
    ends = []

    def kill_half_way(line):
        show(line)
        return KILL if line.startswith("TASK") and "Move ROCm to the pin" in line else None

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


def fault_and_repair(nodes, evidence):
    def is_out():
        return nodes.slurm_state("gpu1").startswith("drain")

    def mend(**options):
        settings = {"gpu_maintenance_reboot": True, "gpu_evidence_dir": evidence}
        nodes.play(playbook="gpufleet.node.repair", watch=show, **settings, **options)

    gpu1 = nodes["gpu1"]
    repair.equip(gpu1)
    nodes.play("--tags=gpu_health", gpu_health_enabled=True, gpu_health_interval=10)
    job = nodes.start_job("gpu1")
    repair.fail(gpu1)
    eventually(is_out, "the health check's drain")
    say(nodes, f"With the health check on, a GPU has an uncorrectable error under job {job}.")
    require(nodes.finish_job("gpu1", job)[0] == "COMPLETED", f"job {job} was disturbed")

    repair.reboot(gpu1)
    repair.check(gpu1)
    say(nodes, "The job has completed. A stand-in for a reboot has cleared the GPU's counters.")
    require(is_out(), "the reboot has returned gpu1")

    mend()
    say(nodes, "The repair has proven the GPUs.")
    require(nodes.slurm_state("gpu1") == IN_SERVICE, "gpu1 is not back")

    repair.fail(gpu1)
    eventually(is_out, "the health check's drain")
    mend(fails=True)
    say(nodes, "The fault has come back, so gpu1 stays out until that GPU is replaced.")
    require(is_out(), "gpu1 was repaired twice")


print("Starting two Slurm nodes with replayed GPUs. AMD's packages are stand-ins.", flush=True)
try:
    inventory = own_inventory("demo-roll", "debian12_hip")
    with two_nodes(inventory) as started, tempfile.TemporaryDirectory() as folder:
        upgrade(started)
        fault_and_repair(started, folder)
except (RigError, AssertionError) as error:
    sys.exit(str(error))
