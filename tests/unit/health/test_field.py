"""Machines as users have reported them, and the other cases of their kinds."""

import shutil

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._hardware.facts import detect
from ansible_collections.gpufleet.node.plugins.module_utils._health.check import check
from ansible_collections.gpufleet.node.plugins.module_utils._slurm import gres
from ansible_collections.gpufleet.node.plugins.plugin_utils._kubernetes.labels import node_labels
from rig import health, machines
from rig.health import FIRST, SECOND, THIRD


def judged(machine):
    verdict = check(str(machine.root))
    return verdict.healthy, [(f.kind, f.address) for f in (*verdict.findings, *verdict.warnings)]


def facts(machine):
    return detect(str(machine.root), None, None)


@pytest.mark.parametrize(
    ("busy", "levels", "is_named"),
    [
        (100, "S: 62Mhz *\n0: 500Mhz\n1: 2100Mhz", True),
        (0, "S: 62Mhz *\n0: 500Mhz\n1: 2100Mhz", False),
        (100, "0: 500Mhz *\n1: 2100Mhz", False),
        (100, "0: 500Mhz\n1: 1400Mhz *\n2: 2100Mhz", False),
    ],
)
def test_a_busy_gpu_far_below_its_lowest_clock_is_a_warning(machine, busy, levels, is_named):
    machine.write(SECOND, {"gpu_busy_percent": busy, "pp_dpm_sclk": levels})

    assert judged(machine) == (True, [("clock", SECOND)] * is_named)


@pytest.mark.parametrize("event", ["fatal", "consumed"])
def test_a_hives_event_blames_the_gpu_that_has_errors_or_else_none(machine, event):
    for address in (FIRST, SECOND, THIRD):
        machine.write(address, health.events(**{event: 1}))
    assert judged(machine) == (False, [("ecc", None)])

    machine.write(THIRD, health.ECC)

    assert judged(machine) == (False, [("ecc", THIRD)])


def test_poison_that_no_job_has_read_is_a_warning(machine):
    machine.write(SECOND, {**health.events(created=1), "ras/aca_umc": "ue: 0\nce: 0\nde: 1"})

    assert judged(machine) == (True, [("deferred", SECOND)])


@pytest.mark.parametrize(
    ("kernel", "module", "kind"),
    [
        ("6.8.0-45-generic", None, "failed_pages"),
        ("6.12.9+bpo-amd64", "6.8.5", "failed_pages"),
        (None, None, "failed_pages"),
        ("6.12.9+bpo-amd64", None, "bad_pages"),
        ("5.15.0-122-generic", "6.10.5", "bad_pages"),
    ],
)
def test_a_failed_page_counts_only_from_a_driver_that_can_tell(machine, kernel, module, kind):
    machine.write(SECOND, {"ras/gpu_vram_bad_pages": "0x00000001 : 0x00001000 : F"})
    for path, text in (
        ("proc/sys/kernel/osrelease", kernel),
        ("sys/module/amdgpu/version", module),
    ):
        machines.write(machine.root / path, text or "")

    assert judged(machine) == (kind == "failed_pages", [(kind, SECOND)])


@pytest.mark.parametrize("device", ["0x1500", "0x14c7"])
def test_an_instincts_own_switch_is_not_its_slot(machine, device):
    upstream, slot = health.behind_switch(machine, SECOND)
    machines.write(upstream / "vendor", "0x1022")
    machines.write(upstream / "device", device)
    machines.write(slot / "aer_dev_fatal", health.aer("FATAL", 1))

    assert judged(machine) == (False, [("pcie_errors", SECOND)])


@pytest.mark.parametrize(
    ("ids", "driver"), [("1002:75a3", "vfio-pci"), ("1002:75a3", "gim"), ("10de:1e30", "nvidia")]
)
@pytest.mark.parametrize("power", ["active", "suspended"])
def test_a_gpu_that_reads_all_ones_is_dead_whoever_drives_it(tmp_path, ids, driver, power):
    files = {"config": b"\xff" * 64, "power/runtime_status": power}
    machine = machines.cpu(tmp_path).add(SECOND, ids, "0302", driver=driver, attributes=files)

    assert judged(machine)[1] == [("unresponsive", SECOND)] * (power == "active")


@pytest.mark.parametrize(
    ("device", "mode", "gpus"), [("0x74a1", "CPX", 1), ("0x7fff", "CPX", 2), ("0x74a1", "", 2)]
)
def test_a_gpu_that_lacks_a_partition_is_named_with_the_remedy(tmp_path, device, mode, gpus):
    machine = health.mi300x(tmp_path, gpus, 8)
    last = (FIRST, SECOND)[gpus - 1]
    for address in (FIRST, last):
        machine.write(address, {"device": device, "current_compute_partition": mode})
    assert facts(machine)["warnings"] == []

    shutil.rmtree(machine.topology / str(8 * gpus))

    (warning,) = facts(machine)["warnings"]
    assert judged(machine) == (True, [("partitions", last)])
    assert all(words in warning for words in (last, "7 of the 8", "ast or mgag200"))


@pytest.mark.parametrize(("ids", "module"), [("1002:74a0", "amdgpu"), ("10de:2330", "nvidia")])
@pytest.mark.parametrize(("state", "count"), [(None, "1"), ("coming", "1"), ("live", "0")])
def test_the_label_counts_no_gpu_that_its_driver_has_passed_over(
    tmp_path, ids, module, state, count
):
    machine = machines.cpu(tmp_path).add(SECOND, ids, "0302")
    if state:
        machines.write(machine.sys / f"module/{module}/initstate", state)

    assert node_labels(facts(machine))["gpufleet.node/gpu-count"] == count


def nvidia(root, ids, model):
    machine = machines.cpu(root).add(SECOND, ids, "0302", driver="nvidia")
    told = f"Model: \t\t {model}\nBus Location: \t {SECOND}\nDevice Minor: \t 3"
    machines.write(root / f"proc/driver/nvidia/gpus/{SECOND}/information", told)
    return machine


@pytest.mark.parametrize(
    ("model", "label", "kind"),
    [
        ("NVIDIA A10-4Q", "NVIDIA_A10-4Q", "a10_4q"),
        ("GRID A100-1-5C", "GRID_A100-1-5C", "grid_a100_1_5c"),
        ("NVIDIA A10", "NVIDIA_A10", "a10"),
        ("Unknown", "NVIDIA_A10", "a10"),
    ],
)
def test_a_vgpu_is_not_named_as_its_whole_card(tmp_path, model, label, kind):
    gpu = facts(nvidia(tmp_path, "10de:2236", model))

    assert node_labels(gpu)["gpufleet.node/product-name"] == label
    assert gres.node_gres(gres.resources(gpu)) == f"gpu:{kind}:1"


def test_gres_offers_no_gpu_that_mig_has_split(tmp_path):
    machine = nvidia(tmp_path, "10de:20b0", "NVIDIA A100-SXM4-40GB")
    instances = tmp_path / "proc/driver/nvidia/capabilities/gpu3/mig"
    instances.mkdir(parents=True)
    assert len(gres.resources(facts(machine))) == 1

    machines.write(instances / "gi7/access", "DeviceFileMinor: 66")

    with pytest.raises(GpuError, match=f"MIG has split the GPUs at {SECOND}.*AutoDetect=nvml"):
        gres.resources(facts(machine))
