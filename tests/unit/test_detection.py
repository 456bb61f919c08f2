"""The hardware reader, on machines that the tests describe themselves."""

import gzip
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._hardware.kfd import gfx_target
from ansible_collections.gpufleet.node.plugins.module_utils._hardware.models import MODELS, Model
from ansible_collections.gpufleet.node.plugins.module_utils._hardware.scan import scan
from rig import machines
from rig.machines import GIB, Machine, link, write


def found(machine, **options):
    return scan(str(machine.root), **options)


def holding(root, *devices):
    """Each device is 'ADDRESS IDS CLASS'."""
    machine = Machine(root)
    for device in devices:
        address, ids, pci_class = device.split()
        machine.add(address if address.count(":") == 2 else f"0000:{address}", ids, pci_class)
    return machine


@pytest.mark.parametrize(
    ("devices", "vendor", "counts"),
    [
        (["02:00.0 1a03:2000 0300", "03:00.0 102b:0536 0300"], "cpu", {}),
        (["00:02.0 1234:1111 0300", "00:03.0 1af4:1050 0380", "00:04.0 1d0f:1111 0300"], "cpu", {}),
        (["01:03.0 1002:515e 0300", "01:04.0 1002:4752 0300", "01:05.0 1002:5159 0300"], "cpu", {}),
        (["01:00.0 1002:1478 0604", "01:00.1 1002:ab28 0403", "00:11.0 1002:4391 0106"], "cpu", {}),
        (["05:00.0 10de:22a3 0680", "06:00.0 10de:05b1 0604"], "cpu", {}),
        (["00:0b.0 8086:7d1d 1200", "c5:00.1 1022:17f0 1180", "75:00.0 19e5:a250 1200"], "cpu", {}),
        (["3d:00.0 8086:37c8 0b40", "00:08.0 1414:5353 0300"], "cpu", {}),
        (["10000:01:00.0 8086:0a54 0108"], "cpu", {}),
        (["00:02.0 8086:7d55 0300"], "cpu", {"intel": 1}),
        (["00:02.0 8086:a7a8 0300", "01:00.0 10de:28a0 0300"], "nvidia", {"intel": 1, "nvidia": 1}),
        (["00:05.0 8086:0bd5 0380"], "unknown", {"intel": 1}),
        (["03:00.0 8086:56a0 0300"], "unknown", {"intel": 1}),
        (["c4:00.0 1002:1114 0380"], "amd", {"amd": 1}),
        (["0e:00.0 1002:164e 0300", "01:00.0 10de:2684 0300"], "nvidia", {"amd": 1, "nvidia": 1}),
        (
            ["0e:00.0 1002:1fff 0300", "0e:00.2 1022:1649 1080", "01:00.0 10de:2684 0300"],
            "nvidia",
            {"amd": 1, "nvidia": 1},
        ),
        (["05:00.0 1002:7fff 1200", "10000:05:00.0 1002:7fff 1200"], "amd", {"amd": 2}),
        (["19:00.0 1da3:1020 1200"], "unknown", {"habana": 1}),
        (["00:1e.0 1d0f:7264 0880", "00:05.0 1d0f:ec20 0200"], "unknown", {"amazon": 1}),
        (["19:00.0 abcd:0001 1200"], "unknown", {"unknown": 1}),
        (["c941:00:00.0 1414:008e 0302"], "unknown", {"unknown": 1}),
    ],
)
def test_vendor_and_counts(tmp_path, devices, vendor, counts):
    result = found(holding(tmp_path, *devices))
    assert (result.vendor, result.counts, result.warnings) == (vendor, counts, [])


@pytest.mark.parametrize(("nvidia", "vendor"), [(1, "amd"), (2, "nvidia")])
def test_of_two_vendors_the_more_numerous_wins_with_a_warning(tmp_path, nvidia, vendor):
    cards = [f"0{bus + 2}:00.0 10de:2330 0302" for bus in range(nvidia)]
    machine = holding(tmp_path, "01:00.0 1002:740f 0380", *cards)
    assert found(machine).vendor == vendor
    assert "Set gpu_vendor" in found(machine).warnings[0]
    chosen = found(machine, vendor="cpu")
    assert (chosen.vendor, chosen.warnings) == ("cpu", [])


def test_azure_vfs_get_a_name_and_a_target_without_a_driver(tmp_path):
    gpus = found(machines.azure_mi300x_vf(tmp_path)).devices
    assert [gpu.address for gpu in gpus] == [f"00{n}1:00:00.0" for n in range(1, 9)]
    assert {
        (g.product_name, g.product_name_source, g.gfx_target, g.virtual_function, g.driver)
        for g in gpus
    } == {("AMD Instinct MI300X VF", "table", "gfx942", True, None)}
    assert (gpus[0].vram_bytes, gpus[0].numa_node, gpus[0].render_nodes) == (None, None, [])


def test_an_sriov_host_counts_the_pf_only(tmp_path):
    machine = holding(tmp_path, "85:00.0 1002:74a1 1200", "85:02.0 1002:74b5 1200")
    link(machine.device("0000:85:02.0") / "physfn", machine.device("0000:85:00.0"))
    assert [gpu.device_id for gpu in found(machine).devices] == ["74a1"]


def test_partitions_add_up_to_one_gpu_and_placeholders_do_not_count(tmp_path):
    machine = machines.mi300x(tmp_path, gpus=2, partitions=8)
    machine.add_drm(machine.sys / "devices/platform/amdgpu_xcp_placeholder", 190)
    first, second = found(machine).devices
    assert (first.compute_units, first.vram_bytes) == (304, 192 * GIB)
    assert (first.compute_partition, first.partitions[0].compute_units) == ("CPX", 38)
    assert second.render_nodes == [f"/dev/dri/renderD{minor}" for minor in range(136, 144)]


def test_kfd_nodes_go_to_the_gpu_in_their_own_domain(tmp_path):
    machine = holding(tmp_path, "0000:02:00.0 1002:74a0 1200", "0001:02:00.0 1002:74a0 1200")
    machine.add_kfd("0001:02:00.0", 136, gfx=90402, compute_units=228, vram=GIB, partitions=6)
    assert [len(gpu.render_nodes) for gpu in found(machine).devices] == [0, 6]


def test_an_old_kernel_without_domain_or_target_still_answers(tmp_path):
    machine = holding(tmp_path, "19:00.0 1002:6860 0300")
    machine.add_kfd("0000:19:00.0", 128, gfx=0, compute_units=64, vram=16 * GIB)
    properties = machine.topology / "1/properties"
    properties.write_text(properties.read_text().replace("domain 0\n", ""))
    [gpu] = found(machine).devices
    assert (gpu.gfx_target, gpu.compute_units) == ("gfx900", 64)


@pytest.mark.parametrize(
    ("version", "name"), [(90010, "gfx90a"), (90402, "gfx942"), (100302, "gfx1032")]
)
def test_gfx_target(version, name):
    assert gfx_target(version) == name


@pytest.mark.parametrize(
    ("ids", "revision", "sysfs", "name", "source"),
    [
        ("1002:74a1", "00", " AMD Instinct MI300X OAM", "AMD Instinct MI300X OAM", "sysfs"),
        ("1002:74a1", "00", "", "AMD Instinct MI300X", "table"),
        ("1002:74a1", "00", b"\xff\xfe\x01", "AMD Instinct MI300X", "table"),
        ("1002:744c", "cc", "", "AMD Radeon RX 7900 XT", "table"),
        ("1002:744c", "99", "", "AMD Radeon RX 7900 Series", "table"),
        ("1002:67df", "e7", "", "RX 580 Series", "amdgpu.ids"),
        ("1002:67df", "99", "", "AMD Radeon RX 470/480/570/570X/580/580X/590", "pci.ids"),
        ("10de:0a65", "a2", "", "NVIDIA GeForce 210", "pci.ids"),
        ("1002:7fff", "00", "", "AMD GPU 1002:7fff", "ids"),
    ],
)
def test_names_fall_back_in_order(tmp_path, ids, revision, sysfs, name, source):
    """The ID files here are Debian's own, under the real root."""
    machine = Machine(tmp_path)
    machine.add("0000:03:00.0", ids, "0300", revision=revision, attributes={"product_name": sysfs})
    [gpu] = found(machine).devices
    assert gpu.product_name.endswith(name)
    assert gpu.product_name_source == source


def test_a_compressed_pci_ids_under_the_sysroot_is_read_by_vendor(tmp_path):
    text = b"1001  Other\n\t7fff  Wrong\n1002  AMD\n# note\n\t7fff  Chip [Instinct Next]\n"
    write(tmp_path / "usr/share/hwdata/pci.ids.gz", gzip.compress(text))
    [gpu] = found(holding(tmp_path, "03:00.0 1002:7fff 1200")).devices
    assert gpu.product_name == "AMD Instinct Next"


def test_a_users_row_goes_before_the_table(tmp_path):
    machine = holding(tmp_path, "03:00.0 1002:6860 0300")
    [gpu] = found(machine, extra_models=[Model(0x1002, 0x6860, "Ours", "gfx999")]).devices
    assert (gpu.product_name, gpu.gfx_target) == ("Ours", "gfx999")


def test_every_listed_id_has_one_row_for_unlisted_revisions():
    keys = [(model.vendor_id, model.device_id, model.revision) for model in MODELS]
    assert len(set(keys)) == len(keys)
    assert {(*key[:2], None) for key in keys} <= set(keys)


def test_proc_is_the_coarser_fallback(tmp_path):
    def line(ids, driver=""):
        return "\t".join(["0000", ids, "0", *[f"{0:16x}"] * 14, driver])

    devices = [line("100274b5"), line("100274b5"), line("10027fff", "amdgpu"), line("10021478")]
    write(tmp_path / "proc/bus/pci/devices", "\n".join([*devices, line("1a032000", "ast")]))
    result = scan(str(tmp_path))
    assert (result.vendor, result.counts, result.source) == ("amd", {"amd": 3}, "proc")
    assert "coarser" in result.warnings[0]


def test_a_host_without_pci_is_cpu(tmp_path):
    (tmp_path / "sys/bus").mkdir(parents=True)
    result = scan(str(tmp_path))
    assert (result.vendor, result.source, result.warnings) == ("cpu", None, [])


def test_a_jetson_is_not_silently_cpu(tmp_path):
    machine = holding(tmp_path, "0001:00:00.0 10de:229e 0604")
    board = b"nvidia,p3737-0000+p3701-0000\0nvidia,p3701-0000\0nvidia,tegra234\0"
    write(machine.sys / "firmware/devicetree/base/compatible", board)

    assert "Jetson" in found(machine).warnings[0]
    assert found(machine, vendor="nvidia").warnings == []


def test_a_gpu_that_kfd_skipped_is_named(tmp_path):
    result = found(machines.rx570_pair(tmp_path))

    assert [gpu.fault for gpu in result.devices] == [None, "no_compute"]
    [warning] = result.warnings
    assert "0000:04:00.0 cannot compute: KFD does not list it" in warning


@pytest.mark.parametrize(
    ("damage", "faults"),
    [
        (lambda topology: shutil.rmtree(topology / "1"), ["no_compute", "no_compute"]),
        (lambda topology: (topology / "1/properties").unlink(), [None, None]),
        (shutil.rmtree, [None, None]),
    ],
    ids=["only the processor is listed", "a node is hidden", "no topology"],
)
def test_only_a_whole_topology_shows_that_a_gpu_was_skipped(tmp_path, damage, faults):
    machine = machines.rx570_pair(tmp_path)
    damage(machine.topology)

    assert [gpu.fault for gpu in found(machine).devices] == faults


def test_a_fault_in_graphics_that_do_not_count_is_no_warning(tmp_path):
    machine = machines.mi210(tmp_path).add("0000:0e:00.0", "1002:164e", "0300", driver="amdgpu")
    result = found(machine)

    assert (result.devices[0].fault, result.warnings) == ("no_compute", [])


def test_serial_numbers_and_unique_ids(tmp_path):
    machine = machines.mi210(tmp_path)
    machine.write(
        "0000:23:00.0", {"serial_number": "692251001124", "unique_id": "0b1c2d3e4f5a6978"}
    )
    machine.write("0000:83:00.0", {"serial_number": "", "unique_id": "0" * 16})

    assert [(gpu.serial_number, gpu.unique_id) for gpu in found(machine).devices] == [
        ("692251001124", "0b1c2d3e4f5a6978"),
        (None, None),
    ]


def test_a_missing_sysroot_is_an_error(tmp_path):
    with pytest.raises(GpuError, match="not a folder"):
        scan(str(tmp_path / "typo"))


@pytest.mark.parametrize("closed", ["sys", "sys/bus/pci/devices", "sys/devices/pci0000:23"])
def test_an_unreadable_tree_is_an_error_and_a_readable_one_needs_no_root(closed):
    user = os.geteuid()
    with tempfile.TemporaryDirectory() as root:
        os.chmod(root, 0o755)
        machines.mi210(root)
        try:
            os.seteuid(user or 65534)
            assert scan(root).counts == {"amd": 2}
            os.seteuid(user)
            Path(root, closed).chmod(0)
            os.seteuid(user or 65534)
            with pytest.raises(GpuError, match="Permission denied"):
                scan(root)
        finally:
            os.seteuid(user)
            Path(root, closed).chmod(0o755)


def test_a_garbled_id_is_taken_from_uevent_and_a_vanished_device_is_named(tmp_path):
    machine = machines.mi210(tmp_path)
    machine.write("0000:23:00.0", {"vendor": "0x1", "uevent": "PCI_ID=1002:740F"})
    shutil.rmtree(machine.device("0000:83:00.0"))
    result = found(machine)
    assert result.counts == {"amd": 1}
    assert "0000:83:00.0" in result.warnings[0]


def test_a_sleeping_gpu_is_read_only_where_the_kernel_answers_from_memory(tmp_path):
    machine = machines.mi300x(tmp_path, gpus=1)
    machine.write("0000:05:00.0", {"power/runtime_status": "suspended"})
    opened = []
    sys.addaudithook(lambda event, args: event == "open" and opened.append(str(args[0])))
    assert found(machine).counts == {"amd": 1}
    read = {path.split("0000:05:00.0/")[1] for path in opened if "0000:05:00.0/" in path}
    identity = {"vendor", "device", "class", "revision", "numa_node", "product_name"}
    identity |= {"serial_number", "unique_id"}
    assert read == {*identity, "power/runtime_status", "driver/module/version"}


@settings(max_examples=60)
@given(data=st.data())
def test_no_single_damaged_attribute_loses_a_gpu_or_a_name(data):
    with tempfile.TemporaryDirectory() as root:
        machines.mi300x(root, gpus=1, partitions=2)
        files = sorted(p for p in Path(root).rglob("*") if p.is_file() and p.name != "vendor")
        victim = files[data.draw(st.integers(0, len(files) - 1))]
        damage = data.draw(st.none() | st.binary(max_size=20) | st.text(max_size=9).map(str.encode))
        victim.unlink() if damage is None else victim.write_bytes(damage)
        [gpu] = scan(root).devices
        assert gpu.product_name.strip()
        assert gpu.product_name.isprintable()
