"""A node that is out of service stays so until it is proven, and no run hides that."""

from datetime import datetime, timezone

from rig.roll import IN_SERVICE, LOSE_GPU, LOST
from rig.slurm_versions import on_slurm

REPORT = {"playbook": "gpufleet.node.report", "gpu_report_strict": True}


def kinds(host):
    return {finding["kind"] for finding in host["findings"]}


@on_slurm("22.05")
def test_a_failed_install_keeps_the_node_out_and_in_sight(slurm, roll, roll_json):
    new, start = slurm.other_release("gpu1"), datetime.now(timezone.utc)
    slurm.after_dpkg("gpu1", "false")
    assert "Hosts: 1 failed" in roll(rocm_version=new, fails=True).summary
    reason = slurm.slurm_state("gpu1").removeprefix("drained ")
    assert reason.startswith("gpufleet: failed: ")

    forgetful, report = roll_json(), roll_json(**REPORT)

    assert slurm.slurm_state("gpu1") == f"drained {reason}"
    assert forgetful["outcome"] == "failed"
    for host in (forgetful, report):
        since = host["scheduler"].pop("since")
        assert start.strftime("%FT%TZ") <= since <= datetime.now(timezone.utc).strftime("%FT%TZ")
        assert host["scheduler"] == {"state": "drained", "holder": "roll", "reason": reason}
        assert "out_of_service" in kinds(host)

    roll(rocm_version=new)
    slurm.assert_back("gpu1", new)


@on_slurm("24.11")
def test_a_failed_acceptance_test_is_owed_until_a_person_resumes_the_node(slurm, roll, roll_json):
    """These hosts cannot run a kernel. The resume leaves our mark on the node."""
    new = slurm.other_release("gpu1")
    roll(rocm_version=new, gpu_maintenance_acceptance=True, fails=True)

    forgetful = roll_json(gpu_drain="slurm", rocm_version=new)
    assert (forgetful["outcome"], forgetful["scheduler"]["holder"]) == ("failed", "roll")
    assert slurm.record("gpu1")["owed"] == ["acceptance"]

    slurm.update("gpu1", "State=RESUME")
    roll(rocm_version=new)
    slurm.assert_back("gpu1", new)


@on_slurm("22.05")
def test_a_lost_gpu_is_named_and_gres_is_not_lowered(slurm, roll):
    new = slurm.other_release("gpu1")
    slurm.after_dpkg("gpu1", LOSE_GPU)

    assert f"The GPU at {LOST} is gone" in roll(rocm_version=new, fails=True).summary
    assert f"The GPU at {LOST} is gone" in roll(rocm_version=new, fails=True).summary

    assert slurm.slurm_state("gpu1").startswith(f"drained gpufleet: failed: The GPU at {LOST}")
    for host in slurm.values():
        host.sh("diff -r /etc/slurm /srv/slurm")
    assert slurm["gpu1"].sh("sinfo -h -n gpu1 -o %G") == "gpu:mi210:2\n"


@on_slurm("24.11")
def test_a_node_whose_reason_slurm_replaced_is_still_ours(slurm, roll, roll_json):
    """With a gres.conf of the site's own, which the roll does not put right."""
    new = slurm.other_release("gpu1")
    register = "tail -n {} /srv/slurm/gres.conf > /etc/slurm/gres.conf; systemctl restart slurmd"
    slurm.after_dpkg("gpu1", register.format(1))

    host = roll_json(gpu_drain="slurm", rocm_version=new)
    assert (host["outcome"], host["scheduler"]["holder"]) == ("failed", "roll")
    assert "slurmctld rejects what gpu1 reports" in str(host["findings"])
    assert slurm.slurm_state("gpu1").startswith("inval gres/gpu count reported lower")

    slurm["gpu1"].sh(register.format(2))
    slurm.await_flag("gpu1", "INVALID_REG", present=False)
    assert slurm.slurm_state("gpu1") != IN_SERVICE
    roll(rocm_version=new)
    slurm.assert_back("gpu1", new)
