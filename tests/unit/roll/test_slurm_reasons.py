"""Whose a node is, in the states and with the reasons that Slurm 24.11 was seen to give it."""

from unittest import mock

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._maintenance.drain import marks_of
from ansible_collections.gpufleet.node.plugins.module_utils._maintenance.marks import Marks
from ansible_collections.gpufleet.node.plugins.module_utils._system import slurm
from ansible_collections.gpufleet.node.plugins.module_utils._system.commands import Result

MARK = "gpufleet: firmware"


@pytest.mark.parametrize(
    ("state", "next_state", "reason", "marks"),
    [
        ("IDLE", "", MARK, Marks()),
        ("DOWN+DRAIN", "", MARK, Marks(module=MARK)),
        ("DOWN", "", MARK, Marks(other="Node unexpectedly rebooted")),
        ("DOWN+NOT_RESPONDING", "", f"{MARK} : Not responding", Marks()),
        ("DOWN", "", f"{MARK} : reboot issued : reboot complete", Marks(other="reboot complete")),
        ("MIXED+REBOOT_REQUESTED", "", "reboot requested", Marks()),
        ("DOWN+REBOOT_ISSUED", "", "reboot requested : reboot issued", Marks()),
        ("MIXED+REBOOT_REQUESTED", "DOWN", "fan", Marks(other="fan")),
        ("DOWN+REBOOT_ISSUED", "DOWN", "fan : reboot issued", Marks(other="fan : reboot issued")),
        ("MIXED+DRAIN+REBOOT_REQUESTED", "UNDRAIN", "Reboot ASAP", Marks(other="Reboot ASAP")),
    ],
)
def test_the_holder(state, next_state, reason, marks):
    lines = [
        "NodeName=gpu1",
        f"State={state} ThreadsPerCore=1",
        *[f"NextState={next_state}"] * bool(next_state),
        f"Reason={reason} [root@1700000000]",
    ]
    with mock.patch.object(slurm, "attempt", return_value=Result(0, "\n   ".join(lines), "")):
        assert marks_of(slurm.Node("gpu1").status()) == marks
