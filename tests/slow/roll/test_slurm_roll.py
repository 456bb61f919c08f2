"""site.yml with gpu_drain: slurm, and slurm_node. The tests share two hosts, and run in order."""

from functools import partial

import pytest

from rig import machines
from rig.hosts import SYSROOT
from rig.kubernetes import eventually
from rig.playbook import kill_at, write_play
from rig.roll import NEW, OLD

pytestmark = pytest.mark.xdist_group("roll")


@pytest.fixture(scope="module")
def site(nodes):
    nodes.play(playbook="gpufleet.node.hpc_cluster")
    for name, host in nodes.items():
        if nodes.release(name) != NEW:
            host.release(NEW, allow_busy_gpu=True)
    return partial(nodes.play, gpu_drain="slurm", rocm_version=OLD)


@pytest.fixture
def slurm_node(nodes, site, tmp_path):
    def run(*args, fails=False, **options):
        playbook = write_play(tmp_path, {"tasks": [{"gpufleet.node.slurm_node": options}]})
        return nodes.play("--limit=gpu1", "-v", *args, playbook=playbook, fails=fails)

    return run


def test_a_job_runs_through_the_whole_roll(nodes, site):
    job = nodes.start_job("gpu1")

    plan = site("--check")
    assert f"drain gpu1; wait for job {job} (train, of root)" in plan.summary
    assert nodes.slurm_state("gpu2") == "idle none"

    first = site(gpu_maintenance_timeout=0, fails=True)
    assert "Hosts: 1 waiting, 1 changed" in first.summary
    assert f"job {job} (train, of root)" in first.summary
    assert [nodes.release(name) for name in nodes] == [NEW, OLD]
    assert nodes.slurm_state("gpu1") == "draining gpufleet: changing rocm (GPUs: 2)"

    ends = []

    def let_it_end(line):
        if "gpu1: waiting up to" in line and not ends:
            ends.append(nodes.finish_job("gpu1", job))

    site(watch=let_it_end)
    assert ends == [["COMPLETED", "ROCm", NEW]]
    assert nodes.release("gpu1") == OLD
    assert [nodes.slurm_state(name).split()[1] for name in nodes] == ["none", "none"]
    assert site().changed == 0


def test_a_killed_run_and_a_reboot_leave_no_node_down(nodes, site):
    site("--limit=gpu1", rocm_version=NEW, watch=kill_at("Verify that nothing"), fails=True)
    # With -b, slurmd reports that its host has just booted.
    nodes["gpu1"].sh("""
        systemctl stop slurmd; sleep 2
        echo SLURMD_OPTIONS=-b > /etc/default/slurmd; systemctl start slurmd; rm /etc/default/slurmd
    """)
    eventually(lambda: "DOWN" in nodes["gpu1"].sh("scontrol show node gpu1"), "the reboot's DOWN")

    site("--limit=gpu1", rocm_version=NEW)

    assert nodes["gpu1"].sh("cd /tmp; srun -w gpu1 -I60 systemctl is-active gpuagent") == "active\n"


def test_anothers_drain_is_neither_reworded_nor_lifted(nodes, slurm_node):
    nodes["gpu1"].sh("scontrol update NodeName=gpu1 State=DRAIN Reason='bad fan [row 3]'")

    for state in ("drained", "schedulable"):
        run = slurm_node(state=state)
        assert (run.changed, '"held_by_other": "bad fan [row 3]"' in run.text) == (0, True)

    assert nodes.slurm_state("gpu1") == "drained bad fan [row 3]"
    nodes["gpu1"].sh("scontrol update NodeName=gpu1 State=RESUME")


def test_a_drain_by_the_health_check_is_held_and_handed_back(nodes, slurm_node):
    nodes["gpu1"].sh("scontrol update NodeName=gpu1 State=DRAIN Reason='gpu-health: ECC errors'")

    slurm_node(state="drained")
    assert nodes.slurm_state("gpu1") == "drained gpufleet: maintenance; gpu-health: ECC errors"
    slurm_node(state="schedulable")
    assert nodes.slurm_state("gpu1") == "drained gpu-health: ECC errors"

    nodes["gpu1"].sh("scontrol update NodeName=gpu1 State=RESUME")


def test_the_module_in_check_mode_and_with_awkward_text(nodes, slurm_node):
    assert slurm_node("--check", state="drained").changed == 1
    assert "drain" not in nodes.slurm_state("gpu1")
    assert "cannot use 'ALL'" in slurm_node(state="drained", name="ALL", fails=True).text

    slurm_node(state="drained", reason='new "BIOS"\nState=DOWN; $(id)')
    assert nodes.slurm_state("gpu1") == "drained gpufleet: new 'BIOS' State=DOWN; $(id)"


def test_gres_follows_before_the_node_returns(nodes, site):
    """The test above has left gpu1 drained. The controller is outside the limit, and has a job."""
    job = nodes.start_job("gpu2")
    nodes["gpu1"].sh(f"rm -r {SYSROOT}")
    nodes["gpu1"].host.upload(partial(machines.mi300x, gpus=2, partitions=8), SYSROOT)

    own_slurm = site("--limit=gpu1", "-e", "slurm_controller=", rocm_version=NEW, fails=True)
    assert "Set Gres=gpu:mi300x_cpx:16 in slurm.conf" in own_slurm.summary
    assert nodes.slurm_state("gpu1").startswith("drained gpufleet: failed: Slurm has Gres=")

    site("--limit=gpu1", "--tags=rocm", rocm_version=NEW)

    devices = "srun -I60 --gres=gpu:mi300x_cpx:16 printenv ROCR_VISIBLE_DEVICES"
    assert nodes["gpu1"].sh(f"cd /tmp; {devices}").count(",") == 15
    assert nodes.finish_job("gpu2", job)[0] == "COMPLETED"
