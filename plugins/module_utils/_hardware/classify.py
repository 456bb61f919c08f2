"""Tell GPUs from their look-alikes by vendor ID and class, so that new models need no entry."""

from __future__ import annotations

import os

from .pci import PciDevice

AMD, NVIDIA, INTEL = 0x1002, 0x10DE, 0x8086
_AMD_CHIPSET, _MICROSOFT = 0x1022, 0x1414

_GPU_VENDORS = {AMD: "amd", NVIDIA: "nvidia", INTEL: "intel"}
_ACCELERATOR_VENDORS = {
    0x1DA3: "habana",
    0x1E36: "enflame",
    0x1E3E: "iluvatar",
    0x1E52: "tenstorrent",
    0x1ED5: "moore_threads",
    0x9999: "metax",
    0xCABC: "cambricon",
}
_AMAZON, _NEURON_IDS = 0x1D0F, (0x7064, 0x7164, 0x7264, 0x7364)
_WSL_IDS = (0x008A, 0x008E)

_DISPLAY = (0x0300, 0x0302, 0x0380)
_RENDER_ONLY, _CO_PROCESSOR, _ACCELERATOR = 0x0302, 0x0B40, 0x1200

# ATI's Rage, Radeon 7000 and ES1000, which servers used for their console.
_ATI_CONSOLE_IDS = (*range(0x4742, 0x475B), 0x5159, 0x515A, 0x515E, 0x5969)
# Class 1200 from a CPU maker is an NPU or a compression engine: Intel, AMD, HiSilicon's a2xx.
_NPU_VENDORS = (INTEL, _AMD_CHIPSET)
_HISILICON, _HISILICON_ENGINE_IDS = 0x19E5, range(0xA200, 0xA300)
# Max, Flex and Arc. A hypervisor puts them on bus 00, where integrated graphics sit.
_INTEL_DISCRETE_FAMILIES = (0x0B, 0x56, 0xE2)
_GPU_DRIVERS = ("amdgpu", "radeon", "gim", "nvidia", "nouveau", "i915", "xe", "dxgkrnl")


def vendor_name(device: PciDevice) -> str:
    names = {**_GPU_VENDORS, **_ACCELERATOR_VENDORS, _AMAZON: "amazon"}
    return names.get(device.vendor_id, "unknown")


def is_gpu(device: PciDevice, *, listed: bool) -> bool:
    """`listed` says that the model table knows the device; it decides only without a class."""
    vendor, ident, pci_class = device.vendor_id, device.device_id, device.pci_class
    if vendor == AMD and ident in _ATI_CONSOLE_IDS:
        return False
    if vendor == _AMAZON:
        return ident in _NEURON_IDS
    if vendor == _MICROSOFT:
        return ident in _WSL_IDS or pci_class == _RENDER_ONLY
    if pci_class is None:
        return listed or device.driver in _GPU_DRIVERS
    if pci_class == _ACCELERATOR:
        on_the_cpu = vendor == _HISILICON and ident in _HISILICON_ENGINE_IDS
        return vendor not in _NPU_VENDORS and not on_the_cpu
    if vendor in _ACCELERATOR_VENDORS:
        return pci_class in (*_DISPLAY, _CO_PROCESSOR)
    # Anyone else's VGA or "other display" device is a console chip or a virtual screen.
    return pci_class in _DISPLAY if vendor in _GPU_VENDORS else pci_class == _RENDER_ONLY


def is_hosted_vf(device: PciDevice) -> bool:
    """A virtual function seen from the SR-IOV host, where its physical function is the GPU."""
    return device.path is not None and os.path.lexists(f"{device.path}/physfn")


def looks_integrated(device: PciDevice, bus: list[PciDevice]) -> bool:
    """For a GPU that the model table does not know."""
    if device.vendor_id == INTEL:
        discrete = (device.device_id or 0) >> 8 in _INTEL_DISCRETE_FAMILIES
        return device.address.bus == 0 and not discrete
    # An APU's graphics share their slot with the processor's USB and security functions.
    return device.vendor_id == AMD and any(
        other.vendor_id == _AMD_CHIPSET and other.address[:3] == device.address[:3] for other in bus
    )
