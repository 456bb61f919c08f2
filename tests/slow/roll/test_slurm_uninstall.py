"""The uninstall command of docs/site.md, as it is printed there."""

import re
import shlex

from rig.playbook import kill_at
from rig.roll import OLD
from rig.shell import PROJECT
from rig.slurm_versions import on_slurm


def documented_options():
    section = (PROJECT / "docs/site.md").read_text().partition("## Take it all off a host")[2]
    command = re.search(r"--limit \S+(.*?)```", section, re.S)[1]
    return shlex.split(command.replace("\\\n", " "))


@on_slurm("22.05")
def test_a_held_node_and_a_working_one_are_left_drained_and_bare(slurm, roll, request):
    for host in slurm.values():
        request.addfinalizer(lambda host=host: host.release(OLD, allow_busy_gpu=True))
    new = slurm.other_release("gpu1")
    roll(rocm_version=new, watch=kill_at("Move ROCm to the pin"), fails=True)
    assert len(slurm.leftovers("gpu1")) == 2

    run = slurm.play(*documented_options(), gpu_drain="slurm", rocm_version=new)

    assert "It stays drained, as ROCm was removed" in run.summary
    assert "give back" not in run.summary
    for name, host in slurm.items():
        assert slurm.slurm_state(name) == "drained ROCm was removed"
        assert (host.amd_packages(), slurm.leftovers(name)) == ({}, [])
    assert slurm.play(*documented_options()).changed == 0
