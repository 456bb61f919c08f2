"""Neither a forgotten variable nor a GPU of another kind hides a lost card."""

from pathlib import Path

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._hardware.facts import detect
from ansible_collections.gpufleet.node.plugins.module_utils._health import (
    cards,
    plan_schedulers,
    planner,
    settings,
)
from ansible_collections.gpufleet.node.plugins.module_utils._health.check import check
from ansible_collections.gpufleet.node.plugins.module_utils._system import systemd
from rig import health, machines
from rig.health import FIRST, SECOND, lose

INTEGRATED = {"address": "0000:0e:00.0", "ids": "1002:164e", "pci_class": "0300"}
NVIDIA = {"address": "0000:0f:00.0", "ids": "10de:2330", "pci_class": "0302", "driver": "nvidia"}


@pytest.fixture
def role(tmp_path, monkeypatch):
    """Plans the role, and writes the two files that the check reads."""
    monkeypatch.setattr(settings, "PATH", str(tmp_path / "gpu-health.json"))
    monkeypatch.setattr(cards, "PATH", str(tmp_path / "state/cards"))
    monkeypatch.setattr(systemd, "is_installed", lambda: True)
    monkeypatch.setattr(systemd, "runs", lambda: False)
    monkeypatch.setattr(plan_schedulers, "find_node", lambda: None)

    def role(machine, **options):
        root = str(machine.root)
        devices = detect(root, None, None)["devices"]
        plan = planner.plan_health({"enabled": True, **options}, devices, root)
        for change in plan.changes:
            if change.content and change.subject in (settings.PATH, cards.PATH):
                machines.write(Path(change.subject), change.content.encode())
        return plan

    return role


def timers_verdict():
    chosen = settings.load()
    return check(chosen.sysroot, chosen.expected_gpus, chosen.ignore).summary


def counts_reported(plan):
    return [each.message[:11] for each in plan.findings if each.kind == "gpu_count"]


@pytest.mark.parametrize("unset", [None, ""])
def test_a_run_without_the_count_keeps_it_and_reports_the_loss(role, tmp_path, unset):
    machine = health.mi300x(tmp_path / "host", 2)
    role(machine, gpu_expected_gpus=2)
    lose(machine, SECOND)

    assert counts_reported(role(machine, gpu_expected_gpus=unset, interval=30)) == ["1 of 2 GPUs"]
    assert counts_reported(role(machine, enabled=None)) == ["1 of 2 GPUs"]
    assert timers_verdict() == "missing GPU"


@pytest.mark.parametrize("count", [0, "0", 1])
def test_a_count_that_is_given_replaces_it(role, tmp_path, count):
    machine = health.mi300x(tmp_path / "host", 1)
    role(machine, gpu_expected_gpus=2)

    role(machine, gpu_expected_gpus=count)

    assert (settings.load().expected_gpus, timers_verdict()) == (int(count), "1 GPU")


def test_a_count_that_cannot_be_read_is_not_taken_for_none(role, tmp_path):
    machine = health.mi300x(tmp_path / "host", 1)
    Path(settings.PATH).write_text("{")

    (refusal,) = role(machine).refusals

    assert "Set gpu_expected_gpus" in refusal
    assert not role(machine, enabled=False).refusals
    assert not role(machine, gpu_expected_gpus=1).refusals
    assert timers_verdict() == "1 GPU"


@pytest.mark.parametrize("other", [INTEGRATED, NVIDIA], ids=["integrated", "nvidia"])
@pytest.mark.parametrize(("count", "summary"), [(1, "missing GPU"), (None, "0 GPUs")])
def test_no_other_gpu_stands_in_for_the_last_card(role, tmp_path, other, count, summary):
    machine = health.mi300x(tmp_path / "host", 1)
    machine.add(**other)
    role(machine, gpu_expected_gpus=count, ignore=other["address"])
    assert timers_verdict() == "1 GPU"

    lose(machine, FIRST)

    assert timers_verdict() == summary
    role(machine, gpu_expected_gpus=count, ignore=other["address"])
    assert timers_verdict() == summary


def test_the_role_reports_a_loss_that_the_fleets_count_misses(role, tmp_path):
    machine = health.mi300x(tmp_path / "host", 1)
    machine.add(**INTEGRATED)
    role(machine, gpu_expected_gpus=1)
    lose(machine, FIRST)

    assert counts_reported(role(machine, gpu_expected_gpus=1)) == ["0 of 1 GPUs"]
    assert counts_reported(role(machine, gpu_expected_gpus=2)) == []


def test_a_host_without_a_card_counts_its_processors_graphics(role, tmp_path):
    machine = health.mi300x(tmp_path / "host", 1)
    machine.add(**INTEGRATED)
    role(machine, gpu_expected_gpus=1)
    lose(machine, FIRST)

    role(machine, gpu_expected_gpus=0)
    role(machine, gpu_expected_gpus=1, ignore="no_driver")

    assert timers_verdict() == "1 GPU"


def test_another_vendors_host_counts_its_own_cards_alone(role, tmp_path):
    machine = machines.cpu(tmp_path / "host")
    for device in (INTEGRATED, NVIDIA):
        machine.add(**device)
    role(machine, gpu_expected_gpus=1, ignore="no_driver")
    assert timers_verdict() == "1 GPU"

    lose(machine, NVIDIA["address"])

    assert timers_verdict() == "missing GPU"


def test_turning_the_check_off_forgets_the_cards(role, tmp_path):
    machine = health.mi300x(tmp_path / "host", 1)
    role(machine)

    assert f"remove {Path(cards.PATH).parent}" in map(str, role(machine, enabled=False).changes)
