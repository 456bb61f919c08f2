"""Nodes that the last release without a record left behind. It runs here as it was."""

import pytest

from rig.playbook import kill_at
from rig.releases import unpack_first
from rig.slurm_versions import on_slurm


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    return unpack_first(tmp_path_factory.mktemp("earlier"))


@on_slurm("22.05")
def test_a_node_left_draining_and_one_left_paused_are_finished(slurm, earlier):
    new = {name: slurm.other_release(name) for name in slurm}
    job = slurm.start_job("gpu1")
    options = {"gpu_drain": "slurm", "gpu_maintenance_timeout": 0, "cwd": earlier, "fails": True}
    slurm.play("--limit=gpu1", rocm_version=new["gpu1"], **options)
    killed = kill_at("Verify that nothing")
    slurm.play("--limit=gpu2", rocm_version=new["gpu2"], watch=killed, **options)
    assert slurm.slurm_state("gpu1") == "draining gpufleet: changing rocm (GPUs: 2)"
    assert slurm.slurm_state("gpu2") == "drained gpufleet: changing rocm (GPUs: 2)"
    assert (slurm.record("gpu1"), slurm.record("gpu2")) == (None, None)
    assert "gpuagent" in slurm.leftovers("gpu2")[0]
    slurm.finish_job("gpu1", job)

    slurm.play(gpu_drain="slurm", pins=new, rocm_version="{{ pins[inventory_hostname] }}")

    for name in slurm:
        slurm.assert_back(name, new[name])


@on_slurm("24.11")
def test_a_node_left_failed_is_finished_only_by_a_run_with_the_pin(slurm, roll, earlier):
    new = slurm.other_release("gpu1")
    slurm.after_dpkg("gpu1", "false")
    roll(rocm_version=new, cwd=earlier, fails=True)
    left = slurm.slurm_state("gpu1")
    assert (left.startswith("drained gpufleet: failed: "), slurm.record("gpu1")) == (True, None)

    assert "A roll has left it out of service" in roll(fails=True).summary
    assert slurm.slurm_state("gpu1").startswith("drained gpufleet: failed: ")

    roll(rocm_version=new)
    slurm.assert_back("gpu1", new)
