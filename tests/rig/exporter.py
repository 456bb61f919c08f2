"""Machines with every sensor, and the exporter installed in a folder as the role installs it."""

import sys
from dataclasses import replace
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from . import machines
from .exporter_tables import table
from .shell import PROJECT

sys.path.append(str(PROJECT / ".collections"))

from ansible_collections.gpufleet.node.plugins.module_utils._exporter import units

_LINK = {
    "current_link_width": 16,
    "max_link_width": 16,
    "current_link_speed": "32.0 GT/s PCIe",
    "max_link_speed": "32.0 GT/s PCIe",
}
_HWMON = {
    "temp2_crit": 100_000,
    "temp2_emergency": 110_000,
    "temp3_crit": 95_000,
    "temp3_emergency": 105_000,
    "power1_label": "PPT",
    "power1_cap": 750_000_000,
    "freq1_input": 2_100_000_000,
    "freq2_input": 1_300_000_000,
}
_BLOCKS = ("umc", "gfx", "sdma", "mmhub", "xgmi_wafl", "vcn", "jpeg")


def _equip(machine, attributes, hwmon):
    hwmon = {f"hwmon/hwmon0/{name}": value for name, value in {**_HWMON, **hwmon}.items()}
    common = {**_LINK, "vbios_version": "113-TEST-001", "mem_busy_percent": 25}
    for device in (machine.sys / "bus/pci/drivers/amdgpu").glob("0000:*"):
        machine.write(device.name, {**common, **hwmon, **attributes})
    return machine


def mi300x(root, gpus=8, partitions=1):
    attributes = {
        "gpu_metrics": table(8),
        "pcie_replay_count": 3,
        "ras/gpu_vram_bad_pages": b"",
        **{f"ras/aca_{block}": "ue: 0\nce: 2\nde: 0" for block in _BLOCKS},
    }
    return _equip(machines.mi300x(root, gpus, partitions), attributes, {})


def mi210(root):
    """Two GPUs whose DRM numbers run against their PCI order."""
    attributes = {
        "gpu_metrics": table(3),
        "pcie_replay_count": 3,
        "ras/umc_err_count": "ue: 1\nce: 12",
        "ras/features": "feature mask: 0x3fb",
        "ras/gpu_vram_bad_pages": "0x00000001 : 0x00001000 : R\n0x00000002 : 0x00001000 : P",
    }
    machine = _equip(machines.mi210(root), attributes, {})
    machine.write("0000:83:00.0", {"gpu_busy_percent": 97, "hwmon/hwmon0/temp1_input": 71_000})
    return machine


def radeon(root):
    address, vram = "0000:03:00.0", 24 * machines.GIB
    hwmon = {"temp1_label": "edge", "temp1_input": 44_000, "power1_average": 41_045_000}
    hwmon |= {"pwm1": 77, "pwm1_max": 255, "fan1_input": 900, **machines.JUNCTION_AND_MEMORY}
    machine = machines.cpu(root)
    machine.add(
        address, "1002:744c", "0300", driver="amdgpu", attributes=machines.sensors(vram, hwmon)
    )
    machine.add_kfd(address, 128, gfx=110000, compute_units=96, vram=vram)
    return _equip(machine, {}, {})


def every_sensor(root):
    """No real server mixes these, but this one has a sample of every metric."""
    machine = mi300x(root, gpus=2)
    fan = {"hwmon/hwmon0/pwm1": 77, "hwmon/hwmon0/pwm1_max": 255}
    machine.write("0000:07:00.0", {"gpu_metrics": table(3), **fan})
    machines.write(machine.root / "opt/rocm/.info/version", "6.4.1-83")
    machines.write(
        machine.root / "run/gpu-health/verdict", "unhealthy 9999999999\nmissing \n?clock "
    )
    return machine


def install(folder, python=sys.executable, original=units.EXPORTER):
    """Return the path of the program."""
    moved = replace(original, library=f"{folder}/library", python=python)
    moved.install_library()
    launcher = Path(folder) / Path(original.path).name
    launcher.write_text(moved.launcher().content)
    launcher.chmod(0o555)
    return launcher


def parse(text):
    """Samples by `name{label="value",...}`, with the labels sorted. None may come twice."""
    samples = {}
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            labels = ",".join(f'{key}="{value}"' for key, value in sorted(sample.labels.items()))
            series = f"{sample.name}{{{labels}}}" if labels else sample.name
            assert series not in samples
            samples[series] = sample.value
    return samples
