"""What keeps a change away from a node's jobs, and from Slurm's own designs on the node."""

import json

from rig.roll import IN_SERVICE, cued
from rig.slurm_versions import on_slurm

CAN_REBOOT = "echo RebootProgram=/bin/true >> slurm.conf"
POWER_SAVING = "SuspendProgram=/bin/true\\nResumeProgram=/bin/true\\nSuspendTime=3600"
WOULD_TURN_OFF = "power saving would turn gpu1 off"


@on_slurm("22.05")
def test_without_a_drain_only_a_job_with_gpus_is_in_the_way(slurm):
    host, old, new = slurm["gpu1"], slurm.release("gpu1"), slurm.other_release("gpu1")
    host.sh("systemctl stop gpuagent")
    job = slurm.start_job("gpu1")

    run = slurm.play("--limit=gpu1", rocm_version=new, fails=True)
    assert "Hosts: 1 refused" in run.summary
    assert f"job {job} (train, of root)" in run.summary
    assert f"job {job} (train, of root)" in host.release(new, fails=True)["msg"]
    assert slurm.finish_job("gpu1", job) == ["COMPLETED", "ROCm", old]

    job = slurm.start_job("gpu1", gpu=False)
    host.release(new)
    assert slurm.finish_job("gpu1", job) == ["COMPLETED", "ROCm", new]


@on_slurm("22.05", "24.11")
def test_a_node_that_slurm_does_not_know_is_refused_in_plain_words(slurm, roll):
    new = slurm.other_release("gpu1")

    run = roll(rocm_version=new, gpu_maintenance_slurm_node="gpu9", fails=True)

    assert "Hosts: 1 refused" in run.summary
    assert "Slurm has no node named gpu9. Add it to slurm.conf" in run.summary


@on_slurm("24.11")
def test_a_reboot_asked_of_slurm_comes_before_the_change(slurm, roll):
    old, new = slurm.release("gpu1"), slurm.other_release("gpu1")
    slurm.configure(CAN_REBOOT)
    job = slurm.start_job("gpu1")
    slurm["gpu1"].sh("scontrol reboot gpu1")

    def meanwhile():
        yield "the reboot that was asked of Slurm"
        slurm.finish_job("gpu1", job)
        slurm.await_flag("gpu1", "REBOOT_ISSUED")
        assert (slurm.release("gpu1"), slurm.record("gpu1")["is_touched"]) == (old, False)
        slurm.boot("gpu1")

    with cued(meanwhile()) as watch:
        roll(rocm_version=new, gpu_maintenance_timeout="3m", watch=watch)

    slurm.assert_back("gpu1", new)


@on_slurm("22.05", "24.11")
def test_a_reboot_by_slurm_ends_as_it_was_asked_to(slurm, own_play):
    """The first is under way when the drain comes. The second is to leave the node DOWN."""
    drain = {"gpufleet.node.slurm_node": {"state": "drained", "wait": False}}
    give_back = {"gpufleet.node.slurm_node": {"state": "schedulable"}}

    def finish_reboot():
        slurm.await_flag("gpu1", "REBOOT_ISSUED")
        slurm.boot("gpu1")
        slurm.await_flag("gpu1", "REBOOT_ISSUED", present=False)
        own_play(give_back)

    slurm.configure(CAN_REBOOT)
    slurm["gpu1"].sh("scontrol reboot gpu1")
    slurm.await_flag("gpu1", "REBOOT_ISSUED")
    own_play(drain)
    finish_reboot()
    assert slurm.slurm_state("gpu1") == IN_SERVICE

    job = slurm.start_job("gpu1")
    slurm["gpu1"].sh("scontrol reboot nextstate=DOWN reason=fan gpu1")
    own_play(drain)
    slurm.finish_job("gpu1", job)
    finish_reboot()
    assert slurm.slurm_state("gpu1").split()[:2] in (["down", "fan"], ["drained", "fan"])


@on_slurm("22.05")
def test_power_saving_refuses_a_node_unless_it_is_exempt(slurm, roll, own_play):
    slurm.configure(f"printf '{POWER_SAVING}\\nSuspendExcNodes=gpu2\\n' >> slurm.conf")

    run = roll(rocm_version=slurm.other_release("gpu1"), fails=True)
    assert "Hosts: 1 refused" in run.summary
    assert WOULD_TURN_OFF in run.summary
    assert (slurm.slurm_state("gpu1"), slurm.leftovers("gpu1")) == (IN_SERVICE, [])

    slurm.configure("sed -i 's/^SuspendExcNodes=.*/SuspendExcNodes=gpu[1-2]/' slurm.conf")
    own_play({"gpufleet.node.slurm_node": {"state": "drained"}})


@on_slurm("24.11")
def test_hpc_cluster_exempts_its_fixed_nodes_from_power_saving(slurm, own_play, tmp_path):
    (tmp_path / "program").write_text("#!/bin/sh\n")
    cloud = {"max_nodes": 1, "cpus": 1, "memory_mib": 500}
    cluster = {
        "slurm_partitions": [{"name": "gpu", "nodes": list(slurm), "cloud": cloud}],
        "slurm_cloud_start_program": str(tmp_path / "program"),
        "slurm_cloud_stop_program": str(tmp_path / "program"),
    }
    slurm.play("-e", json.dumps(cluster), playbook="gpufleet.node.hpc_cluster")
    drain = {"gpufleet.node.slurm_node": {"state": "drained"}}

    own_play(drain)

    slurm["gpu1"].sh("scontrol update SuspendExcNodes-=gpu1")
    assert WOULD_TURN_OFF in own_play(drain, fails=True).text
    slurm["gpu1"].sh("scontrol update SuspendExcStates=DRAIN")
    own_play(drain)


@on_slurm("24.11")
def test_a_mark_that_outlasts_its_drain_does_not_make_a_crashed_node_ours(slurm, roll):
    slurm.update("gpu1", "State=DRAIN Reason='gpufleet: changing rocm (GPUs: 2)'")
    slurm.update("gpu1", "State=RESUME")
    slurm.await_flag("gpu1", "NOT_RESPONDING", present=False)
    slurm.boot_into_down("gpu1")

    run = roll(rocm_version=slurm.release("gpu1"))

    assert slurm.slurm_state("gpu1") == "down gpufleet: changing rocm (GPUs: 2)"
    assert "holder: other" in run.summary


@on_slurm("22.05")
def test_a_node_that_was_only_silent_is_drained_as_ours(slurm, roll):
    new = slurm.other_release("gpu1")
    slurm.configure("echo SlurmdTimeout=10 >> slurm.conf")
    slurm["gpu1"].sh("systemctl stop slurmd")
    slurm.await_flag("gpu1", "DOWN")
    assert slurm.slurm_state("gpu1") == "down* Not responding"
    slurm.after_dpkg("gpu1", "systemctl start slurmd; sleep 3; sinfo -h -n gpu1 -o %T > /tmp/state")

    roll(rocm_version=new)

    assert slurm["gpu1"].sh("cat /tmp/state") == "drained\n"
    slurm.assert_back("gpu1", new)
