"""XGMI's hives and links, and RDMA's ports."""

import shutil
import time

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._health import cli
from ansible_collections.gpufleet.node.plugins.module_utils._health.check import check
from ansible_collections.gpufleet.node.plugins.module_utils._health.memory import DAY
from rig import health, machines
from rig.health import SECOND
from rig.machines import write

GPUS = [f"0000:{5 + index * 2:02x}:00.0" for index in range(8)]
PORT = [("rdma", health.nic_address(1))]


@pytest.mark.parametrize(
    ("device", "hives", "blamed"),
    [
        ("0x74a1", "11111111", []),
        ("0x74a1", "12111111", [SECOND]),
        ("0x74a1", "1-111111", [SECOND]),
        ("0x74a1", "11112222", [None]),
        ("0x74a1", "--------", []),  # passed to a guest one by one
        ("0x74b5", "11112222", []),  # virtual functions
        ("0x740f", "11112222", []),  # MI210 with two bridges
        ("0x740f", "11------", []),
    ],
)
def test_hives_without_a_baseline(tmp_path, device, hives, blamed):
    machine = health.mi300x(tmp_path, 8)
    for address, hive in zip(GPUS, hives):
        shutil.rmtree(machine.device(address) / "xgmi_hive_info")
        machine.write(
            address, {"device": device, **({} if hive == "-" else health.hive(int(hive)))}
        )

    found = check(str(tmp_path)).findings

    assert [(fault.kind, fault.address) for fault in found] == [("xgmi", each) for each in blamed]


@pytest.mark.parametrize("host", [8], indirect=True)
def test_a_bridged_hive_that_loses_a_member(host):
    for index, address in enumerate(GPUS):
        host.write(address, {"device": "0x740f", **health.hive(index // 4)})
    assert cli.main(["--clear"]) == 0
    for index, address in enumerate(GPUS):
        host.write(address, health.hive(5 + index // 4))
    assert host.timer().healthy is True, "a hive may get another ID"

    shutil.rmtree(host.machine.device(SECOND) / "xgmi_hive_info")

    assert host.found() == host.found() == [("xgmi", SECOND)]


def test_a_gpu_that_is_given_to_a_guest_leaves_its_hive_in_peace(host):
    device = host.machine.device(SECOND)
    shutil.rmtree(device / "xgmi_hive_info")
    (device / "driver").unlink()
    machines.link(device / "driver", host.machine.sys / "bus/pci/drivers/vfio-pci")
    host.write(GPUS[0], health.links(6, 1))

    assert host.timer().healthy is True


@pytest.mark.parametrize(("gpus", "up", "healthy"), [(8, 6, False), (2, 1, True)])
def test_a_link_that_is_down_counts_if_it_leads_to_a_gpu_here(tmp_path, gpus, up, healthy):
    health.mi300x(tmp_path, gpus).write(SECOND, health.links(up, 7 - up))

    assert check(str(tmp_path)).healthy is healthy


@pytest.mark.parametrize(
    ("file", "bad", "words"),
    [
        ("state", "1: DOWN", "was up, and is DOWN"),
        ("state", "2: INIT", "was up, and is INIT"),
        ("rate", "12.5 Gb/sec (1X FDR)", "has had 400 Gb/s, and has 12.5"),
    ],
)
def test_a_port_is_an_inferred_fault_for_as_long_as_it_is_worse(host, file, bad, words):
    good = (host.ports[1] / file).read_text().strip()
    write(host.ports[1] / file, bad)
    host.timer()
    host.kernel.boot()

    verdict = host.timer()

    assert (host.found(), verdict.is_inferred) == (PORT, True)
    assert f"mlx5_1/1, which {words}" in verdict.findings[0].message
    write(host.ports[1] / file, good)
    assert host.timer().healthy is True


def test_a_port_may_get_another_name_and_not_go(host):
    listed = host.machine.sys / "class/infiniband"
    (listed / "mlx5_1").rename(listed / "rocep161s0")
    assert host.timer().healthy is True

    (listed / "rocep161s0").unlink()

    assert host.found() == PORT
    assert host.found(health.nic_address(1)) == []


def test_a_port_without_a_cable_and_a_pods_function_are_left_alone(host, impatient):
    unused, function = (health.add_nic(host.machine, number) for number in (2, 3))
    write(unused / "state", "1: DOWN")
    health.wedge(unused / "counters/link_downed")
    machines.link(function / "../../device/physfn", host.machine.device(health.nic_address(0)))
    assert host.timer().healthy is True

    (host.machine.sys / "class/infiniband/mlx5_3").unlink()

    assert host.timer().healthy is True


def by_counter(host, number):
    write(host.ports[1] / "counters/link_downed", number)


def by_carrier(host, number):
    """Broadcom's driver has no counters."""
    shutil.rmtree(host.ports[1] / "counters", ignore_errors=True)
    write(host.ports[1] / "link_layer", "Ethernet")
    host.write(health.nic_address(1), {"net/ens1/carrier_changes": 1 + 2 * number})


def by_sight(host, number):
    write(host.ports[1] / "state", "1: DOWN")
    host.timer()
    write(host.ports[1] / "state", "4: ACTIVE")


@pytest.mark.parametrize("flap", [by_counter, by_carrier, by_sight])
def test_a_port_that_flaps_is_a_fault_until_it_has_been_quiet_for_a_day(host, monkeypatch, flap):
    seen = []
    for number in (1, 2, 3):
        flap(host, number)
        seen.append(host.found())
    host.kernel.boot()

    assert [*seen, host.found()] == [[], [], PORT, PORT]
    later = time.time() + DAY + 60
    monkeypatch.setattr(time, "time", lambda: later)
    assert host.timer().healthy is True


def test_reboots_are_no_flaps(host):
    for _boot in range(4):
        host.kernel.boot()
        by_sight(host, 0)
        assert host.timer().healthy is True


def test_a_nic_that_hangs_is_inferred_and_hides_no_gpu(host, impatient):
    health.wedge(host.ports[0] / "counters/link_downed")
    host.write(SECOND, health.ECC)

    found = [(fault.kind, fault.inferred) for fault in check(host.root).findings]

    assert found == [("rdma", True), ("ecc", False)]
