"""AMD's host settings, a row for each. docs/reference/tuning.md says why some are only reported.

A source is a page of AMD's acceptance guide, under docs/ in ROCm/system-acceptance-docs.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from .._hardware.classify import AMD
from .._hardware.count import Device
from .._hardware.models import MODELS
from .arguments import Argument


class Level(IntEnum):
    NONE = 0
    REPORTED = 1
    RECOMMENDED = 2
    REQUIRED = 3


class Setting(NamedTuple):
    name: str
    levels: tuple[Level, Level, Level]  # by family
    source: str
    wanted: str  # as the report shows it
    argument: Argument | None = None
    file: str = ""  # through which the running kernel shows and takes it
    content: str = ""
    in_vm: bool = False
    cpu: str = ""  # the only vendor for whose processors it is
    serves: str = ""  # the setting without which it must not be applied

    @property
    def sysctl(self) -> str | None:
        key = self.file.removeprefix("proc/sys/")
        return key.replace("/", ".") if key != self.file else None

    @property
    def is_settable(self) -> bool:
        return bool(self.argument or self.file)


# By the first word of a model's name. AMD's guide has no page for the MI308X, an MI300X in kind.
FAMILIES = (
    ("MI100", "MI210", "MI250", "MI250X", "MI300X", "MI308X"),
    ("MI325X", "MI350X", "MI355X"),
    ("MI300A",),
)

_NO, _SHOWN, _ADVISED, _MUST = Level
_ONLY_SHOWN = (_SHOWN, _SHOWN, _SHOWN)
_PARAMETERS, _OS, _APU = "common/kernel-parameters.md", "common/os-tuning.md", "gpus/mi300a.md"

SETTINGS = (
    Setting(
        *("pci_realloc", (_MUST, _MUST, _MUST), _PARAMETERS, "off"),
        Argument("pci=realloc=off", {"off": "pci=realloc=off", "on": "pci=realloc(=on)?"}),
    ),
    Setting(
        *("iommu", (_MUST, _MUST, _NO), _PARAMETERS, "pt"),
        Argument(
            "iommu=pt",
            {
                "pt": r"iommu=pt|iommu\.passthrough=([1yYtT].*|[oO][nN])",
                "nopt": r"iommu=nopt|iommu\.passthrough=.*",
                "off": "(amd_)?iommu=off",
            },
            final="off",
        ),
    ),
    Setting(
        *("intel_iommu", (_MUST, _MUST, _NO), _PARAMETERS, "on"),
        Argument("intel_iommu=on", {"on": "intel_iommu=on", "off": "intel_iommu=off"}),
        cpu="GenuineIntel",
        serves="iommu",  # Alone, it would start the translation that iommu=pt is there to end.
    ),
    Setting(
        *("numa_balancing", (_ADVISED, _MUST, _MUST), _OS, "off"),
        Argument(
            "numa_balancing=disable",
            {
                "off": r"numa_balancing=disable|sysctl\.kernel\.numa_balancing=0",
                "on": r"numa_balancing=enable|sysctl\.kernel\.numa_balancing=.*",
            },
        ),
        *("proc/sys/kernel/numa_balancing", "0"),
        in_vm=True,
    ),
    Setting(
        *("max_cstate", (_ADVISED, _ADVISED, _ADVISED), _OS, "C1"),
        Argument(  # The kernel takes 0 for 1.
            "processor.max_cstate=0",
            {"C1": r"processor\.max_cstate=[01]", "deeper": r"processor\.max_cstate=.*"},
        ),
        cpu="AuthenticAMD",  # intel_idle does not heed it.
    ),
    Setting(
        *("transparent_hugepage", (_SHOWN, _SHOWN, _MUST), _APU, "always"),
        Argument(
            "transparent_hugepage=always",
            {mode: f"transparent_hugepage={mode}" for mode in ("always", "madvise", "never")},
        ),
        *("sys/kernel/mm/transparent_hugepage/enabled", "always"),
        in_vm=True,
    ),
    Setting(
        *("compaction_proactiveness", (_NO, _NO, _MUST), _APU, "20", None),
        *("proc/sys/vm/compaction_proactiveness", "20"),
        in_vm=True,
    ),
    Setting(
        *("compact_unevictable", (_NO, _NO, _MUST), _APU, "on", None),
        *("proc/sys/vm/compact_unevictable_allowed", "1"),
        in_vm=True,
    ),
    # Without an argument or a file, these three are never set. kernel.py has a reader for each.
    Setting("iommu_mode", (_SHOWN, _SHOWN, _MUST), _APU, "off"),
    Setting("acs", (_ADVISED, _ADVISED, _ADVISED), "network/rdma-benchmarking.md", "off"),
    Setting("idle_state", _ONLY_SHOWN, _OS, "C1"),
    Setting(
        *("pci_bfsort", _ONLY_SHOWN, _PARAMETERS, "on"),
        Argument("pci=bfsort", {"on": "pci=bfsort", "off": "pci=nobfsort"}),
    ),
    Setting(
        *("pcie_aspm", _ONLY_SHOWN, _PARAMETERS, "off"),
        Argument("pcie_aspm=off", {"off": "pcie_aspm=off", "force": "pcie_aspm=force"}),
    ),
    Setting(
        *("amdgpu_blacklist", _ONLY_SHOWN, _PARAMETERS, "on"),
        Argument("modprobe.blacklist=amdgpu", {"on": r"modprobe\.blacklist=amdgpu"}),
        in_vm=True,
    ),
    Setting(
        *("mitigations", _ONLY_SHOWN, _PARAMETERS, "off"),
        Argument("mitigations=off", {"off": "mitigations=off", "auto": "mitigations=auto"}),
        in_vm=True,
    ),
)


def family_of(device: Device) -> int | None:
    """By its IDs, as the name that a GPU or an inventory gives can be any text."""
    ids = (device["vendor_id"], device["device_id"])
    rows = (row for row in MODELS if (f"{AMD:04x}", f"{row.device_id:04x}") == ids)
    model = next((row.name.removeprefix("AMD Instinct ").split()[0] for row in rows), None)
    return next((number for number, names in enumerate(FAMILIES) if model in names), None)


def level_of(setting: Setting, gpus: Sequence[Device]) -> Level:
    families = (family for gpu in gpus if (family := family_of(gpu)) is not None)
    return max((setting.levels[family] for family in families), default=Level.NONE)
