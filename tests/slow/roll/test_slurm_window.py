"""The window on real Slurm, with fewer forks than it has places."""

import os
import signal
import subprocess
from functools import partial

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._system.slurm import expand
from rig import cores
from rig.kubernetes import eventually
from rig.playbook import KILL
from rig.roll import IN_SERVICE, LOSE_GPU, cued
from rig.slurm_versions import on_slurm


@pytest.fixture
def site(slurm):
    """A roll of both nodes to the release that neither has."""
    if slurm.release("gpu2") != slurm.release("gpu1"):
        slurm["gpu2"].release(slurm.release("gpu1"), allow_busy_gpu=True)
    new = slurm.other_release("gpu1")
    return partial(slurm.play, "--forks=1", gpu_drain="slurm", rocm_version=new)


def workers(slurm, name):
    """The processes of the run that holds the node. All have its inventory on their command."""
    pid = slurm.record(name)["holder"]["process"].split()[1]
    with open(f"/proc/{pid}/cmdline") as command:
        inventory = next(word for word in command.read().split("\0") if word.endswith(".json"))
    return int(pid), lambda: subprocess.run(["pgrep", "-f", inventory], capture_output=True).stdout


@on_slurm("24.11")
@pytest.mark.parametrize("core", ["2.16", "newest"])
def test_a_node_returns_while_another_drains_and_keeps_its_place(slurm, site, core, monkeypatch):
    monkeypatch.setenv("PATH", str(cores.ensure(core)), prepend=os.pathsep)
    old, new = slurm.release("gpu1"), slurm.other_release("gpu1")
    jobs = {name: slurm.start_job(name) for name in slurm}

    def meanwhile():
        yield "gpu2: waiting up to"
        eventually(lambda: slurm.slurm_state("gpu1").startswith("draining"), "both drains")
        assert slurm.finish_job("gpu2", jobs["gpu2"]) == ["COMPLETED", "ROCm", old]
        yield "Roll: 1 done, 1 out, 0 waiting, 0 to come."
        slurm.assert_back("gpu2", new)
        pid, alive = workers(slurm, "gpu1")
        assert len(alive().split()) > 2
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: not alive(), "the waiting worker to end with its run")

    with cued(meanwhile()) as watch:
        site(gpu_serial=2, watch=watch, fails=True)

    later = site("--limit=gpu2", rocm_version=old, fails=True)
    assert "Not run, as the window of 1 is taken by gpu1." in later.summary
    assert slurm.slurm_state("gpu2") == IN_SERVICE
    assert slurm.finish_job("gpu1", jobs["gpu1"]) == ["COMPLETED", "ROCm", old]


@on_slurm("22.05", "24.11")
def test_the_order_is_that_of_slurms_end_times(slurm, site):
    for name, limit in {"gpu1": "5-0", "gpu2": "10"}.items():
        slurm[name].sh(f"scontrol update JobId={slurm.start_job(name)} TimeLimit={limit}")

    plan = site("--check").summary
    assert "Order: gpu2 (empty in 10 min); gpu1 (empty in 5 days)." in plan
    assert "UTC, in 5 days, if each job runs to its limit" in plan

    site(watch=lambda line: KILL if "waiting up to" in line else None, fails=True)
    assert slurm.slurm_state("gpu1") == IN_SERVICE
    assert slurm.slurm_state("gpu2").startswith("draining gpufleet:")


@on_slurm("22.05")
def test_a_failure_gives_back_the_node_that_still_drains(slurm, site):
    job = slurm.start_job("gpu1")
    slurm.after_dpkg("gpu2", LOSE_GPU)

    run = site(gpu_serial=2, fails=True)

    assert "Not run, as gpu2 failed, and gpu_maintenance_max_failures is 0." in run.summary
    assert "gpu1: draining, waits for job" in run.text
    assert (slurm.slurm_state("gpu1"), slurm.leftovers("gpu1")) == (IN_SERVICE, [])
    assert slurm.finish_job("gpu1", job)[0] == "COMPLETED"


@on_slurm("22.05")
def test_host_lists_expand_as_in_slurm(slurm):
    listed = "a,gpu[08-11,20],b7,r[1-2]n[9-10],x-[0099-0101]"
    assert expand(listed) == slurm["gpu1"].sh(f"scontrol show hostnames '{listed}'").split()
