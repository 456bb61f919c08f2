import errno
import os
import shutil

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._hardware.scan import scan
from ansible_collections.gpufleet.node.plugins.module_utils._health.check import check
from ansible_collections.gpufleet.node.plugins.module_utils._health.settings import parse_ignore
from ansible_collections.gpufleet.node.plugins.module_utils._health.verdict import REMEDIES
from rig import health, machines
from rig.health import ECC, FIRST, SECOND, THIRD, aer

HWMON = "hwmon/hwmon0"
PAGE = "0x00000001 : 0x00001000 : "


def found(machine, *arguments):
    return [(fault.kind, fault.address) for fault in check(str(machine.root), *arguments).findings]


def test_a_captured_machine_lacks_nothing_but_the_driver_that_it_was_captured_without(
    captured_machine,
):
    root, expect = captured_machine
    unbound = [gpu for gpu in scan(str(root)).devices if gpu.vendor == "amd" and not gpu.driver]
    awaits_driver = expect["vendor"] == "amd" and not (root / "sys/class/kfd").exists()

    verdict = check(str(root), ignore=["no_driver"] * awaits_driver)

    assert (verdict.healthy, verdict.findings, verdict.errors) == (True, [], [])
    assert len(verdict.ignored) == len(unbound) * awaits_driver


@pytest.mark.parametrize(
    ("files", "kind", "words"),
    [
        (ECC, "ecc", "2 in umc"),
        ({"ras/hdp_err_count": "ue: 1\nce: 0"}, "ecc", "1 in hdp"),
        ({"ras/gpu_vram_bad_pages": f"{PAGE}R\n{PAGE}P"}, "bad_pages", "1 pending"),
        ({"aer_dev_fatal": aer("FATAL", 3)}, "pcie_errors", ": 3 "),
        ({"current_link_width": 8}, "pcie_width", "x8, and another of its model has x16"),
        ({"config": b"\xff" * 64, **ECC}, "unresponsive", "stopped answering"),
        ({f"{HWMON}/temp2_input": 511000, **ECC}, "unresponsive", "temperature"),
        ({"power/runtime_status": "error"}, "unresponsive", "resume"),
    ],
)
def test_a_fault_names_its_gpu_and_the_remedy(machine, files, kind, words):
    machine.write(SECOND, files)

    verdict = check(str(machine.root), 3)

    (fault,) = verdict.findings
    assert verdict.healthy is False
    assert (fault.kind, fault.address) == (kind, SECOND)
    assert (fault.serial_number, fault.unique_id) == (health.SERIAL, health.UNIQUE_ID)
    for part in (SECOND, health.SERIAL, words, REMEDIES[kind]):
        assert part in fault.message


@pytest.mark.parametrize(
    "files",
    [
        {"current_link_speed": "2.5 GT/s PCIe"},
        {
            "current_link_width": 1,
            "pp_dpm_pcie": "0: 2.5GT/s, x1 310Mhz *\n1: 16.0GT/s, x16 619Mhz",
        },
        {"current_link_width": 0},
        {"current_link_width": 8, "device": "0x740f"},
        {"ras/aca_umc": "ue: 0\nce: 90000\nde: 4", "ras/gpu_vram_bad_pages": f"{PAGE}R"},
        {"aer_dev_correctable": aer("COR", 50), "aer_dev_nonfatal": aer("NONFATAL", 2)},
        {"config": bytes.fromhex("ffffffff 04001000").ljust(64, b"\0")},  # a virtual function
        {"power/runtime_status": "suspended", "config": b"\xff" * 64, "current_link_width": 1},
        {f"{HWMON}/temp3_input": "garbled"},
    ],
    ids=str,
)
def test_what_only_looks_like_a_fault_passes(machine, files):
    machine.write(SECOND, files)

    assert check(str(machine.root), 3).healthy is True


def test_a_gpu_without_ras_files_and_one_given_to_a_guest_pass(machine):
    shutil.rmtree(machine.device(SECOND) / "ras")
    machine.add("0000:0b:00.0", "1002:74a1", "1200", driver="vfio-pci")

    assert check(str(machine.root), 4).healthy is True


def test_a_processors_graphics_are_neither_judged_nor_counted_beside_cards(machine):
    machine.add("0000:0e:00.0", "1002:164e", "0300")

    assert found(machine, 4) == [("missing", None)]


def test_a_missing_gpu_is_told_by_those_that_are_left(tmp_path):
    (partitioned,) = check(str(machines.mi300x(tmp_path / "a", 2, 8).root), 3).findings
    (last,) = check(str(machines.cpu(tmp_path / "b").root), 1).findings

    assert partitioned.message.startswith(f"2 of 3 GPUs are on the PCI bus, at {FIRST}, {SECOND}.")
    assert last.message.startswith("0 of 1 GPUs")


def test_no_driver_and_no_place_in_kfd(tmp_path):
    assert found(machines.mi50(tmp_path / "a")) == [("no_driver", "0000:43:00.0")]
    assert found(machines.rx570_pair(tmp_path / "b")) == [("no_compute", "0000:04:00.0")]


def test_the_link_that_counts_is_the_one_to_the_slot(machine):
    upstream, slot = health.behind_switch(machine, SECOND)
    machines.write(upstream / "current_link_width", 4)
    machines.write(slot / "aer_dev_fatal", aer("FATAL", 1))
    assert found(machine) == [("pcie_errors", SECOND), ("pcie_width", SECOND)]

    machines.write(slot / "max_link_width", 4)
    assert found(machine) == [("pcie_errors", SECOND)]


@pytest.mark.parametrize(
    ("code", "healthy"), [(errno.EPERM, None), (errno.EIO, False), (errno.EOPNOTSUPP, True)]
)
def test_why_the_sensors_fail_decides(machine, monkeypatch, code, healthy):
    real = os.open

    def refuse(path, *arguments):
        if f"{SECOND}/hwmon" in path and path.endswith("_input"):
            raise OSError(code, os.strerror(code))
        return real(path, *arguments)

    monkeypatch.setattr(os, "open", refuse)

    assert check(str(machine.root)).healthy is healthy


@pytest.mark.parametrize("text", ["garbled", "Query currently inaccessible"])
@pytest.mark.parametrize(
    "file", ["ras/aca_umc", "ras/gpu_vram_bad_pages", "ras/event_state", "aer_dev_fatal"]
)
def test_a_counter_that_cannot_be_read_vouches_for_nothing(machine, file, text):
    machine.write(SECOND, {file: text})

    verdict = check(str(machine.root))

    assert verdict.healthy is None
    assert f"{SECOND}/{file}" in verdict.errors[0]
    assert check(str(machine.root), ignore=[SECOND]).healthy is True


def test_a_wrong_sysroot_is_not_a_healthy_host(tmp_path):
    assert check(str(tmp_path)).healthy is None
    assert check(str(tmp_path / "absent")).healthy is None


def test_no_read_clears_a_counter_or_wakes_a_gpu(machine):
    machine.write(THIRD, {"power/runtime_status": "suspended"})
    for file in ("xgmi_error", "pcie_bw"):
        health.wedge(machine.device(SECOND) / file)
    for file in ("config", "gpu_metrics", "ras/aca_umc", "current_link_width"):
        health.wedge(machine.device(THIRD) / file)

    assert check(str(machine.root)).healthy is True


def test_a_hung_gpu_hides_no_other_and_can_be_accepted(machine, impatient):
    health.wedge(machine.device(SECOND) / "ras/aca_gfx")
    machine.write(THIRD, ECC)

    hung, sick = check(str(machine.root)).findings
    accepted = check(str(machine.root), 3, [SECOND])

    assert (hung.kind, hung.serial_number, sick.address) == ("unresponsive", health.SERIAL, THIRD)
    assert (accepted.findings, accepted.ignored) == ([sick], [])


def test_a_hang_during_detection_is_a_verdict(machine, impatient):
    health.wedge(machine.device(SECOND) / "vendor")

    assert found(machine, 3) == [("unresponsive", SECOND)]


def test_a_check_that_hangs_cut_short_is_never_healthy(machine, impatient):
    for address in (FIRST, SECOND, THIRD):
        health.wedge(machine.device(address) / "gpu_metrics")

    verdict = check(str(machine.root), ignore=["unresponsive"])

    assert verdict.healthy is None
    assert [fault.address for fault in verdict.ignored] == [FIRST, SECOND]


@pytest.mark.parametrize(
    "typed", [["ECC ", "C5:00.0"], "ecc, 0000:c5:00.0\r\n", "['ecc', \"0000:C5:00.0\"]"]
)
def test_ignore_as_people_type_it(typed):
    assert parse_ignore(typed, "ignore") == ("0000:c5:00.0", "ecc")


@pytest.mark.parametrize("typed", [["eccc"], [300.0], {"ecc": True}, True])
def test_ignore_refuses_what_would_match_nothing(typed):
    with pytest.raises(GpuError, match=r"pcie_width.*in quotes"):
        parse_ignore(typed, "ignore")
