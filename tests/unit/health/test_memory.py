"""What stays through a reboot, and how it ends."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._health import cli, settings, store
from ansible_collections.gpufleet.node.plugins.module_utils._health.check import check, remember
from rig import health, machines
from rig.health import ECC, FIRST, NO_ECC, SECOND, SERIAL, THIRD, aer

ALIVE = {"config": bytes.fromhex("0210a174 06041000")}


@pytest.mark.parametrize(
    ("sick", "well", "kind"),
    [
        (ECC, NO_ECC, "ecc"),
        (health.events(consumed=1), health.events(), "ecc"),
        ({"aer_dev_fatal": aer("FATAL", 1)}, {"aer_dev_fatal": aer("FATAL", 0)}, "pcie_errors"),
        ({"config": b"\xff" * 64}, ALIVE, "unresponsive"),
        (health.links(6, 1), health.links(7), "xgmi"),
        (health.hive(2), health.hive(1), "xgmi"),
    ],
)
def test_a_hardware_fault_outlasts_a_reboot_and_ends_with_its_gpu(host, sick, well, kind):
    host.write(SECOND, sick)
    (live,) = host.timer().findings
    host.write(SECOND, well)
    host.kernel.boot()

    (kept,) = host.timer().findings

    assert (kept.kind, kept.address, kept.serial_number) == (kind, SECOND, SERIAL)
    assert (live.remembered, kept.remembered, kept.since) == (False, True, live.since)
    host.write(SECOND, {"serial_number": "692251009999"})
    assert host.timer().healthy is True
    assert f"{SERIAL}) has been replaced" in store.load().history[-1]


def test_a_state_ends_by_itself_and_a_gpu_without_its_driver_is_not_a_new_one(host):
    host.write(SECOND, ECC)
    host.timer()
    host.write(SECOND, NO_ECC)
    hidden = [
        host.machine.device(SECOND) / name for name in ("driver", "serial_number", "unique_id")
    ]
    for path in hidden:
        path.rename(f"{path}~")
    assert host.found() == [("no_driver", SECOND), ("ecc", SECOND)]

    for path in hidden:
        Path(f"{path}~").rename(path)

    assert host.found() == [("ecc", SECOND)]


def test_replacing_another_gpu_cures_nothing(host):
    host.write(FIRST, {"serial_number": "1"})
    host.write(SECOND, ECC)
    host.timer()
    host.write(SECOND, NO_ECC)

    host.write(FIRST, {"serial_number": "2"})

    assert host.found() == [("ecc", SECOND)]


def test_a_lost_gpu_is_named_and_is_still_suspect_when_it_is_back(host, tmp_path):
    shutil.copytree(host.machine.sys, tmp_path / "sys", symlinks=True)
    health.lose(host.machine, SECOND)

    (lost,) = host.timer().findings
    assert (lost.kind, lost.address, lost.serial_number) == ("missing", SECOND, SERIAL)
    assert [fault.address for fault in check(host.root, 3).findings] == [SECOND]
    assert [fault.address for fault in check(host.root, 4).findings] == [None, SECOND]

    shutil.rmtree(host.machine.sys)
    (tmp_path / "sys").rename(host.machine.sys)
    assert "It is back" in host.timer().findings[0].message


def test_a_fault_follows_its_gpu_to_another_slot(host):
    host.write(THIRD, {"serial_number": "3"})
    host.write(SECOND, ECC)
    host.timer()

    host.write(SECOND, {**NO_ECC, "serial_number": "3", "unique_id": 0})
    host.write(THIRD, {"serial_number": SERIAL})

    assert host.found() == [("ecc", THIRD)]


def test_the_lost_gpu_is_named_when_the_buses_close_up(host):
    host.write(THIRD, {"serial_number": "3"})
    host.timer()

    host.write(SECOND, {"serial_number": "3", "unique_id": 0})
    health.lose(host.machine, THIRD)

    for _check in range(2):
        assert [(f.kind, f.serial_number) for f in host.timer().findings] == [("missing", SERIAL)]


def test_a_clouds_gpus_may_all_get_new_addresses(host):
    for domain in ("0001", "0002"):
        shutil.rmtree(host.machine.sys)
        machines.Machine(host.root).add(f"{domain}:00:00.0", "1002:74b5", "1200", driver="amdgpu")
        if domain == "0001":
            assert cli.main(["--clear"]) == 0

    assert host.timer().summary == "1 GPU"


def test_clear_takes_a_new_baseline_and_hides_nothing_that_is_still_there(host, capsys):
    health.lose(host.machine, THIRD)
    host.write(SECOND, ECC)
    host.timer()

    assert cli.main(["--clear"]) == 1
    assert capsys.readouterr().out.startswith(f"unhealthy: ecc {SECOND}\n")
    host.write(SECOND, NO_ECC)
    assert cli.main(["--clear"]) == 0

    health.lose(host.machine, FIRST)
    assert host.found() == [("missing", FIRST)]
    assert "gone from the PCI bus" in store.load().history[1]


def test_only_the_installed_checks_sysroot_has_the_memory(host, tmp_path, capsys):
    other = str(health.mi300x(tmp_path / "other", 1).root)
    before = Path(store.path()).read_text()

    assert remember(other, 0, ()).healthy is True
    assert cli.main(["--clear", "--sysroot", other]) == 2

    assert "Nothing is remembered" in capsys.readouterr().out
    assert Path(store.path()).read_text() == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: len(text) // 2],
        lambda text: "",
        lambda text: "[]",
        lambda text: text.replace(SECOND, THIRD),
        lambda text: text.replace('"format": 1', '"format": 2'),
    ],
)
def test_a_damaged_memory_is_unknown_and_is_kept(host, damage):
    path = Path(store.path())
    path.write_text(damaged := damage(path.read_text()))

    verdict = host.timer()

    assert (verdict.healthy, verdict.is_free_of_certain_faults) == (None, False)
    assert [str(path) in error for error in verdict.errors] == [True]
    host.write(SECOND, ECC)
    assert host.found() == [("ecc", SECOND)]
    assert path.read_text() == damaged
    host.write(SECOND, NO_ECC)
    assert cli.main(["--clear"]) == 0
    assert Path(f"{path}.damaged").read_text() == damaged


def test_a_full_disk_is_unknown_to_every_caller_and_tears_nothing(host, monkeypatch):
    real, before = os.replace, Path(store.path()).read_text()

    def replace(draft, path):
        if path == store.path():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real(draft, path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace)
        (error,) = remember(host.root, 0, ()).errors
        assert (host.timer().healthy, host.timer().errors) == (None, [error])

    assert "No space left" in error
    assert Path(store.path()).read_text() == before
    assert remember(host.root, 0, ()).healthy is check(host.root).healthy is True


def test_the_memory_stays_small(host):
    memory = store.load()
    for number in range(1000):
        memory.note(f"Event {number}.")
        memory.count(SECOND, "GPU reset", number, 3)
    store.save(memory)

    assert os.path.getsize(store.path()) < 20_000
    assert store.load().history[-1].endswith("Event 999.")


@pytest.mark.parametrize("host", [2], indirect=True)
def test_a_memory_in_format_1_opens_whole(host):
    """The format follows the names of fields, so renaming one needs a migration."""
    saved = Path(shutil.copy(Path(__file__).with_name("memory_1.json"), store.path())).read_text()

    assert store.load().as_dict() == json.loads(saved)["memory"]
    (fault,) = check(host.root).findings
    assert (fault.kind, fault.serial_number, bool(fault.repaired)) == ("ecc", SERIAL, True)


def test_the_settings_of_release_1_carry_over(host):
    old = {"sysroot": host.root, "expected_gpus": 9, "ignore": [], "interval": 60, "slurm": False}
    Path(settings.PATH).write_text(json.dumps({"#": "Managed by Ansible", **old}))

    assert settings.load() == settings.Settings(host.root, 9, slurm=False)
    Path(settings.PATH).write_text(json.dumps({"sysroot": host.root}))
    with pytest.raises(GpuError, match="expected_gpus"):
        settings.load()
