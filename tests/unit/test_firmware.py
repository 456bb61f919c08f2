"""Reading the firmware of the server, its GPUs and its NICs."""

import os
import sys
from types import SimpleNamespace

import pytest
import yaml

from ansible_collections.gpufleet.node.plugins.module_utils._hardware import watchdog
from ansible_collections.gpufleet.node.plugins.module_utils._hardware.firmware import read_firmware
from ansible_collections.gpufleet.node.plugins.module_utils._hardware.scan import scan
from ansible_collections.gpufleet.node.plugins.modules import gpu_facts
from ansible_collections.gpufleet.node.plugins.plugin_utils._inventory.host import Host
from rig import firmware, health, machines

FIRST, SECOND = "0000:05:00.0", "0000:07:00.0"
VERSIONS = {"vbios": firmware.VBIOS, **firmware.PARTS}


@pytest.fixture
def server(tmp_path):
    return firmware.server(tmp_path, gpus=2, nics=2)


def read(root):
    return read_firmware(str(root), [vars(gpu) for gpu in scan(str(root)).devices])


def facts(machine):
    params = {"sysroot": str(machine.root), "vendor": None, "models": []}
    module = SimpleNamespace(params=params, warn=lambda _text: None)
    return gpu_facts.gather(module)["ansible_facts"]["gpu"]


def test_like_devices_share_an_entry_with_the_documented_keys(server):
    found = facts(server)["firmware"]
    gpu = {"pci_id": "1002:74a1", "revision": "00", "board_id": "1002:74a1", "versions": VERSIONS}
    nic = {"pci_id": "15b3:1021", "revision": "00", "board_id": firmware.NIC_BOARD}
    nic["versions"] = {"firmware": firmware.NIC_FIRMWARE}
    assert found == {
        "server_model": firmware.SERVER,
        "bios_version": firmware.BIOS,
        "gpus": [{**gpu, "addresses": [FIRST, SECOND]}],
        "nics": [{**nic, "addresses": [health.nic_address(0), health.nic_address(1)]}],
    }
    documented = yaml.safe_load(gpu_facts.RETURN)["ansible_facts"]["contains"]["gpu"]["contains"]
    keys = documented["firmware"]["contains"]
    assert (set(keys), set(keys["gpus"]["contains"])) == (set(found), set(found["gpus"][0]))


@pytest.mark.parametrize("file", ["vbios_build", "fw_version/smc_fw_version", "subsystem_device"])
def test_a_gpu_that_differs_has_its_own_entry(server, file):
    server.write(SECOND, {file: "0x0001"})
    assert [each["addresses"] for each in read(server.root)["gpus"]] == [[FIRST], [SECOND]]


def test_a_sleeping_gpu_is_read_from_memory_and_looks_like_the_others(server):
    server.write(FIRST, {"power/runtime_status": "suspended"})
    gpus, opened = [vars(gpu) for gpu in scan(str(server.root)).devices], []
    sys.addaudithook(lambda event, args: event == "open" and opened.append(str(args[0])))
    [both] = read_firmware(str(server.root), gpus)["gpus"]
    names = {path.split(f"{FIRST}/")[1].split("/")[0] for path in opened if FIRST in path}
    from_memory = {"vbios_version", "vbios_build", "fw_version"}
    assert names == {*from_memory, "subsystem_vendor", "subsystem_device"}
    assert both["versions"] == VERSIONS


@pytest.mark.parametrize("text", ["0x00000000", "xxx-xxx-xxx", "", b"\xff\xfe", "\x1b[2J"])
def test_a_version_that_says_nothing_is_left_out(server, text):
    server.write(FIRST, {"vbios_version": text, "fw_version/asd_fw_version": text})
    assert read(server.root)["gpus"][0]["versions"] == firmware.PARTS


@pytest.mark.parametrize("text", ["To Be Filled By O.E.M.", "Default string", "Super Server", " "])
def test_a_placeholder_gives_way_to_the_boards_name(server, text):
    firmware.write_dmi(server, product_name=text, board_name=text)
    assert read(server.root)["server_model"] is None
    firmware.write_dmi(server, board_vendor="Supermicro", board_name="H12SSL-i")
    assert read(server.root)["server_model"] == "Supermicro H12SSL-i"


def test_a_nic_without_a_board_id_goes_by_its_subsystem_and_a_dead_one_has_no_version(server):
    os.unlink(server.sys / "class/infiniband/mlx5_0/board_id")
    server.write(
        health.nic_address(0), {"subsystem_vendor": "0x15b3", "subsystem_device": "0x0041"}
    )
    firmware.write_nic(server, 1, fw_ver="65535.65535.65535")
    first, second = read(server.root)["nics"]
    assert (first["board_id"], second["versions"]) == ("15b3:0041", {})


def test_a_hosts_virtual_functions_and_soft_roce_are_no_nics(server):
    physical, virtual = (server.device(health.nic_address(number)) for number in (0, 1))
    machines.link(virtual / "physfn", physical)
    machines.write(server.sys / "class/infiniband/rxe0/fw_ver", "1.0")
    assert [each["addresses"] for each in read(server.root)["nics"]] == [[physical.name]]


def test_a_read_that_hangs_costs_only_the_firmware(server, monkeypatch):
    monkeypatch.setattr(watchdog, "PATIENCE", 0.5)
    os.mkfifo(server.device(FIRST) / "vbios_build")
    gpu = facts(server)
    assert (gpu["firmware"], gpu["counts"]) == (None, {"amd": 2})
    assert "vbios_build hangs" in gpu["warnings"][0]


def test_only_the_report_carries_it_in_the_record(server):
    gpu, hosts = facts(server), [Host("gpu1", scope) for scope in ("site", "gpu_report")]
    for host in hosts:
        host.take_hardware(gpu)
    assert [firmware.VBIOS in host.as_result()["record"] for host in hosts] == [False, True]


def test_every_captured_gpu_is_listed_once_with_its_vbios(captured_machine):
    root, expect = captured_machine
    entries = read(root)["gpus"]
    listed = [(address, each["versions"]) for each in entries for address in each["addresses"]]
    assert len(dict(listed)) == len(listed) == sum(expect["counts"].values())
    for address, versions in listed:
        file = root / "sys/bus/pci/devices" / address / "vbios_version"
        assert versions.get("vbios") == (file.read_text().strip() if file.exists() else None)
