"""The record on disk, its fence, and whether its holder lives."""

import json
import subprocess
from dataclasses import replace

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._host import roll
from ansible_collections.gpufleet.node.plugins.module_utils._maintenance import store
from ansible_collections.gpufleet.node.plugins.module_utils._maintenance.record import (
    Holder,
    Phase,
    Record,
)
from ansible_collections.gpufleet.node.plugins.plugin_utils._roll import identity

FORMAT_1 = {
    "format": 1,
    "holder": {"run": "41abc", "controller": "ctl", "user": "ops", "process": ""},
    "scheduler": "slurm",
    "node": "gpu1",
    "phase": "held",
    "since": 1,
    "last_step": 2,
    "gpus": {"0000:03:00.0": "692251001124"},
    "expected_gpus": 1,
    "asked": ["rocm", "acceptance"],
    "owed": ["acceptance"],
    "acceptance_user": "alice",
    "burn_in": 600,
    "services": ["gpuagent.service"],
    "others": "gpu-health: ecc",
    "note": "OPS-7",
    "cause": "The kernel hung.",
    "is_touched": True,
    "leaves": False,
}


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "RECORD", str(tmp_path / "gpufleet/maintenance.json"))
    monkeypatch.setattr(store, "_LOCK", str(tmp_path / "lock"))
    return tmp_path / "gpufleet/maintenance.json"


def save(record, expected):
    return roll.serve("save", {"record": record}, {"record": expected}, None)


def test_format_1_opens_whole_and_leaves_nothing_behind(path):
    store.save(Record.parse(FORMAT_1))

    assert {**json.loads(path.read_text()), "last_step": 2} == FORMAT_1
    store.save(None)
    assert not path.parent.exists()


def test_a_record_from_before_the_burn_in_asks_for_none():
    earlier = {key: value for key, value in FORMAT_1.items() if key != "burn_in"}

    assert Record.parse(earlier).as_dict() == Record.parse({**earlier, "burn_in": 0}).as_dict()


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1}', json.dumps({**FORMAT_1, "format": 2})])
def test_a_record_that_cannot_be_read_is_never_taken_for_none(path, text):
    path.parent.mkdir()
    path.write_text(text)

    with pytest.raises(GpuError, match=r"Cannot use .*maintenance\.json"):
        store.load()


def test_of_two_runs_that_saw_no_record_only_one_makes_it(path):
    first = save(FORMAT_1, None)
    second = save({**FORMAT_1, "note": "later"}, None)

    assert ("is_stale" in first, second["is_stale"]) == (False, True)
    assert store.load().note == "OPS-7"
    save({**FORMAT_1, "phase": "draining"}, second["view"]["record"])
    assert store.load().phase is Phase.DRAINING


def test_a_holder_on_this_controller_lives_as_long_as_its_process():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        holder = Holder("run", "here", "ops", identity._process(process.pid))
        assert identity.is_alive(holder, lease_left=0)
        assert not identity.is_alive(replace(holder, process=f"{holder.process}0"), lease_left=9)
    assert not identity.is_alive(holder, lease_left=9)


@pytest.mark.parametrize("process", ["", "elsewhere 1 1"])
def test_a_holder_elsewhere_lives_as_long_as_its_lease(process):
    holder = Holder("run", "there", "ops", process)

    assert [identity.is_alive(holder, left) for left in (1, 0)] == [True, False]
