"""The playbook uninstall, on Slurm nodes."""

from rig.playbook import kill_at
from rig.roll import OLD
from rig.slurm_versions import on_slurm

UNINSTALL = {"playbook": "gpufleet.node.uninstall"}


@on_slurm("22.05")
def test_a_held_node_and_a_working_one_are_left_drained_and_bare(slurm, roll, request):
    for host in slurm.values():
        request.addfinalizer(lambda host=host: host.release(OLD, allow_busy_gpu=True))
    new = slurm.other_release("gpu1")
    roll(rocm_version=new, watch=kill_at("Move ROCm to the pin"), fails=True)
    assert len(slurm.leftovers("gpu1")) == 2

    run = slurm.play("--limit=gpu*", gpu_drain="slurm", rocm_version=new, **UNINSTALL)

    assert "It stays drained, as ROCm was removed" in run.summary
    assert "give back" not in run.summary
    for name, host in slurm.items():
        assert slurm.slurm_state(name) == "drained ROCm was removed"
        assert (host.amd_packages(), slurm.leftovers(name)) == ({}, [])
    assert slurm.play("--limit=gpu*", **UNINSTALL).changed == 0
