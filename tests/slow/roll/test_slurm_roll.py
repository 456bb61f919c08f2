"""site.yml with gpu_drain: slurm, around running jobs and whatever else gets in its way."""

from functools import partial

from rig import machines
from rig.hosts import SYSROOT
from rig.kubernetes import eventually
from rig.playbook import kill_at
from rig.roll import IN_SERVICE, cued
from rig.slurm_versions import on_slurm

DRAINING = "draining gpufleet: changing rocm, for OPS-7 (GPUs: 2)"


@on_slurm("22.05", "24.11")
def test_jobs_outlast_a_roll_a_second_run_an_outage_and_a_resume(slurm, roll):
    old, new = slurm.release("gpu1"), slurm.other_release("gpu1")
    if slurm.release("gpu2") != old:
        slurm["gpu2"].release(old, allow_busy_gpu=True)
    site = partial(slurm.play, gpu_drain="slurm", rocm_version=new)
    job = slurm.start_job("gpu1")

    plan = roll("--check", rocm_version=new)
    assert f"drain gpu1; wait for job {job} (train, of root)" in plan.summary
    assert (slurm.slurm_state("gpu1"), slurm.leftovers("gpu1")) == (IN_SERVICE, [])

    first = site(gpu_maintenance_timeout=0, gpu_maintenance_reason="OPS-7", fails=True)
    assert "Hosts: 1 waiting, 1 changed" in first.summary
    assert f"job {job} (train, of root)" in first.summary
    assert slurm.slurm_state("gpu1") == DRAINING
    slurm.assert_back("gpu2", new)

    def meanwhile():
        yield "gpu1: waiting up to"
        holder = slurm.record("gpu1")["holder"]
        second = roll(rocm_version=old, fails=True).summary
        assert "Hosts: 1 refused" in second
        assert "the run {run} of {user} on {controller}".format(**holder) in second
        assert "put it back in service yourself" not in second

        slurm["gpu2"].sh("systemctl stop slurmctld")
        yield "Unable to contact slurm controller"
        slurm["gpu2"].sh("systemctl start slurmctld")

        with slurm.suspended("gpu1"):
            assert slurm.finish_job("gpu1", job) == ["COMPLETED", "ROCm", old]
            eventually(lambda: slurm.record("gpu1")["phase"] == "empty", "the wait's end")
            slurm.update("gpu1", "State=RESUME")
            late_job = slurm.start_job("gpu1")
        yield f"for job {late_job} "
        assert slurm.slurm_state("gpu1") == DRAINING
        assert slurm.finish_job("gpu1", late_job) == ["COMPLETED", "ROCm", old]

    with cued(meanwhile()) as watch:
        site(gpu_maintenance_timeout="5m", watch=watch)

    slurm.assert_back("gpu1", new)
    assert site().changed == 0


@on_slurm("22.05")
def test_a_killed_run_and_a_reboot_leave_no_node_down(slurm, roll):
    """24.11 does not set a drained node DOWN for a reboot."""
    new = slurm.other_release("gpu1")
    roll(rocm_version=new, watch=kill_at("Move ROCm to the pin"), fails=True)
    slurm.boot_into_down("gpu1")

    roll(rocm_version=new)

    slurm.assert_back("gpu1", new)
    assert slurm["gpu1"].sh("cd /tmp; srun -w gpu1 -I60 hostname") == "gpu1\n"


@on_slurm("22.05")
def test_gres_follows_before_the_node_returns(slurm, roll):
    """The controller is outside the limit, and has a job."""
    new, job = slurm.other_release("gpu1"), slurm.start_job("gpu2")
    slurm["gpu1"].sh(f"rm -r {SYSROOT}")
    slurm["gpu1"].host.upload(partial(machines.mi300x, gpus=2, partitions=8), SYSROOT)

    own_slurm = roll("-e", "slurm_controller=", rocm_version=new, fails=True)
    assert "Set Gres=gpu:mi300x_cpx:16 in slurm.conf" in own_slurm.summary
    assert slurm.slurm_state("gpu1").startswith("drained gpufleet: failed: Slurm has Gres=")

    roll("--tags=rocm", rocm_version=new)

    devices = "srun -I60 --gres=gpu:mi300x_cpx:16 printenv ROCR_VISIBLE_DEVICES"
    assert slurm["gpu1"].sh(f"cd /tmp; {devices}").count(",") == 15
    assert slurm.finish_job("gpu2", job)[0] == "COMPLETED"
