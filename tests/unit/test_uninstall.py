"""The playbook uninstall takes only the hosts that were named. The slow tests let it remove."""

import re

import pytest

from rig.playbook import play

INVENTORY = """
[retired]
old[1:2]
[busy]
gpu1
[all:vars]
ansible_ssh_executable=/bin/false
"""


def uninstall(*arguments):
    """No host can be reached, so each that the run takes fails."""
    return play(INVENTORY, *arguments, playbook="gpufleet.node.uninstall", fails=True)


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["--skip-tags=always"],
        ["--tags=rocm"],
        ["--limit="],
        ["-e", "gpu_uninstall_group=all"],
        ["-e", "gpu_uninstall_group=retierd", "--limit=old1"],
    ],
)
def test_without_named_hosts_none_is_contacted(arguments):
    run = uninstall(*arguments)
    assert '"msg": "Name the hosts with --limit' in run.text
    assert "Detect GPUs" not in run.output


def test_tags_that_skip_the_refusal_take_no_host():
    run = play(INVENTORY, "--tags=rocm", "--skip-tags=always", playbook="gpufleet.node.uninstall")
    assert "TASK" not in run.output


@pytest.mark.parametrize("named", ["--limit=retired", "--extra-vars=gpu_uninstall_group=retired"])
def test_only_the_named_hosts_are_taken(named):
    run = uninstall(named)
    assert re.findall(r"^(\w+) +: ok=", run.output, re.M) == ["old1", "old2"]
    assert "gpu1" not in run.output


def test_a_group_that_the_inventory_names_is_refused():
    """A play's pattern cannot see it, so the run would take no host and pass."""
    inventory = f"{INVENTORY}\n[all:vars]\ngpu_uninstall_group=retired\n"
    run = play(inventory, playbook="gpufleet.node.uninstall", fails=True)
    assert "Name the hosts with --limit" in run.text
    assert "Detect GPUs" not in run.text
