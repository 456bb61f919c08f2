"""A drain is lifted only by whoever made it: a play's slurm_node, gpu-health or a person."""

import pytest

from rig.hosts import SYSROOT
from rig.roll import IN_SERVICE, WITHOUT_STAR
from rig.slurm_versions import on_slurm

ERRORS = f"{SYSROOT}/sys/bus/pci/devices/0000:83:00.0/ras/umc_err_count"
CHECK_HEALTH = "systemctl start gpu-health || :"


def node(state, **options):
    return {"gpufleet.node.slurm_node": {"state": state, **options}}


def expect(state):
    """A task, so that one playbook can take several steps."""
    return {
        "ansible.builtin.shell": f"sinfo -h -n gpu1 -o '%T %E' | {WITHOUT_STAR}",
        "register": "shown",
        "vars": {"expected": state},
        "changed_when": False,
        "failed_when": "shown.stdout != expected",
    }


@pytest.fixture
def health(slurm):
    """Installed on gpu1. It runs only when a test starts it."""
    slurm.play("--limit=gpu1", gpu_health_enabled=True)
    slurm["gpu1"].sh("systemctl stop gpu-health.timer gpu-health")
    yield
    if slurm["gpu1"].sh("systemctl list-unit-files --no-legend 'gpu-health*' || :"):
        slurm.play("--limit=gpu1", gpu_health_enabled=False)


@on_slurm("22.05")
def test_a_persons_drain_is_neither_reworded_nor_lifted(slurm, own_play):
    slurm.update("gpu1", "State=DRAIN Reason='bad fan [row 3]'")

    run = own_play(node("drained"), node("schedulable"))

    assert (run.changed, run.text.count('"held_by_other": "bad fan [row 3]"')) == (0, 2)
    assert slurm.slurm_state("gpu1") == "drained bad fan [row 3]"


@on_slurm("22.05")
def test_a_plays_drain_outlasts_a_roll_and_is_reported(slurm, roll, roll_json, own_play):
    new, mark = slurm.other_release("gpu1"), "gpufleet: new 'BIOS' State=DOWN; $(id)"
    run = own_play(
        {**node("drained"), "check_mode": True},
        expect("idle none"),
        node("drained", reason='new "BIOS"\nState=DOWN; $(id)'),
        node("drained", name="ALL"),
        fails=True,
    )
    assert (run.changed, "cannot use 'ALL'" in run.text) == (2, True)

    assert "A play has drained it with slurm_node" in roll(rocm_version=new).summary
    assert (slurm.release("gpu1"), slurm.slurm_state("gpu1")) == (new, f"drained {mark}")
    report = roll_json(playbook="gpufleet.node.report", gpu_report_strict=True)
    assert (report["scheduler"]["holder"], report["scheduler"]["reason"]) == ("module", mark)
    assert [finding["kind"] for finding in report["findings"]] == ["out_of_service"]

    own_play(node("schedulable"))
    slurm.assert_back("gpu1", new)


@on_slurm("22.05")
def test_the_mark_of_a_health_check_that_is_not_there_is_dropped(slurm, own_play):
    slurm.update("gpu1", "State=DRAIN Reason='gpu-health: ECC errors'")

    own_play(node("drained"), node("schedulable"))

    assert slurm.slurm_state("gpu1") == IN_SERVICE


@on_slurm("24.11")
def test_the_health_checks_drain_is_handed_back_until_it_is_turned_off(
    slurm, health, roll, own_play
):
    host, new = slurm["gpu1"], slurm.other_release("gpu1")
    sicken = f"mkdir -p $(dirname {ERRORS}); printf 'ue: 1\\nce: 0\\n' > {ERRORS}; {CHECK_HEALTH}"
    # A resume leaves the reason, which must not pass for a drain.
    slurm.update("gpu1", "State=DRAIN Reason='bad fan'")
    slurm.update("gpu1", "State=RESUME")
    assert "Reason=bad fan" in host.sh("scontrol show node gpu1")

    host.sh(f"{sicken}; rm {ERRORS}; gpu-health --clear")
    mark = slurm.slurm_state("gpu1").removeprefix("drained ")
    assert mark.startswith("gpu-health: ")

    own_play(
        node("drained"),
        {"ansible.builtin.shell": CHECK_HEALTH},
        expect(f"drained gpufleet: maintenance; {mark}"),
        node("schedulable"),
        expect(f"drained {mark}"),
    )
    host.sh(CHECK_HEALTH)
    assert slurm.slurm_state("gpu1") == IN_SERVICE

    host.sh(f"{sicken}; rm {ERRORS}")
    assert slurm.slurm_state("gpu1") == f"drained {mark}"
    roll(rocm_version=new, gpu_health_enabled=False)
    slurm.assert_back("gpu1", new)
