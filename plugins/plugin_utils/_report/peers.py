"""Sort hosts into groups that should be alike, each for one subject."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from ...module_utils._hardware.count import COMPUTE_DRIVERS
from ...module_utils._hardware.firmware import Alike, Firmware
from .._inventory.host import Host
from .majority import Unit, majority


class Subject(Enum):
    GPU = "GPU"
    NIC = "RDMA NIC"
    BIOS = "BIOS"
    KERNEL = "kernel"
    TUNING = "tuning"


@dataclass
class Peers:
    subject: Subject
    title: str  # what they have in common
    qualifier: str  # tells these devices from a host's others
    units: dict[str, list[Unit]] = field(default_factory=dict)  # by host
    excused: set[str] = field(default_factory=set)  # They vote, and are not named.


class _Reading(NamedTuple):
    subject: Subject
    unit: Unit
    # What its peers must share, besides their hosts' likeness.
    model: Hashable = None
    details: tuple[str, ...] = ()
    qualifier: str = ""


def peer_groups(hosts: Iterable[Host]) -> list[Peers]:
    groups: dict[Hashable, Peers] = {}
    next_kernels = {}
    for host in hosts:
        if not (firmware := host.firmware) or not host.cards or host.outcome == "unreachable":
            continue
        # Nothing says that two servers without a model are alike, so each stands alone.
        server = firmware["server_model"] or (host.name,)
        models = frozenset((each["pci_id"], each["revision"]) for each in _gpus(host, firmware))
        driver = _driver(host)
        common = [firmware["server_model"], *host.models, driver or "no driver"]
        for subject, unit, model, details, qualifier in _readings(host, firmware):
            peers = Peers(subject, ", ".join(filter(None, [*common, *details])), qualifier)
            peers = groups.setdefault((server, models, driver, subject, model, *details), peers)
            peers.units.setdefault(host.name, []).append(unit)
        if kernel := host.state.get("kernel"):
            next_kernels[host.name] = kernel["next"] or kernel["running"]
    for peers in groups.values():
        if peers.subject is Subject.KERNEL:
            peers.excused = _converging({name: next_kernels[name] for name in peers.units})
    return list(groups.values())


def _readings(host: Host, firmware: Firmware) -> Iterator[_Reading]:
    for gpu in _gpus(host, firmware):
        unit = Unit(gpu["versions"], gpu["addresses"])
        qualifier = f" of type {gpu['pci_id']}" if len(host.models) > 1 else ""
        yield _Reading(Subject.GPU, unit, _model(gpu), tuple(_loaded_by(host)), qualifier)
    for nic in firmware["nics"]:
        if board := nic["board_id"] or nic["pci_id"]:
            unit = Unit(nic["versions"], nic["addresses"])
            yield _Reading(Subject.NIC, unit, _model(nic), (f"NIC {board}",), f" of type {board}")
    if bios := firmware["bios_version"]:
        yield _Reading(Subject.BIOS, Unit({"BIOS": bios}))
    if kernel := host.state.get("kernel"):
        yield _Reading(Subject.KERNEL, Unit({"kernel": kernel["running"]}))
    if settings := _settled_tuning(host):
        yield _Reading(Subject.TUNING, Unit(settings))


def _loaded_by(host: Host) -> Iterator[str]:
    """Much of a GPU's firmware loads with the driver, whose version does not tell which."""
    rocm, kernel = host.state.get("rocm", {}), host.state.get("kernel", {})
    if release := rocm.get("version"):  # Patch releases bring firmware, and keep that version.
        yield f"ROCm {release}"
    if kernel and "amdgpu" in host.drivers:  # The kernel's own has none.
        yield f"kernel {kernel['running']}"
    due_for = kernel.get("reboot_due_for", ())
    if rocm.get("reboot_required") or any("firmware" in package for package in due_for):
        yield "before a reboot"


def _gpus(host: Host, firmware: Firmware) -> list[Alike]:
    """Those that count, which a processor's graphics beside them do not."""
    return [each for each in firmware["gpus"] if each["addresses"][0] in host.cards]


def _model(device: Alike) -> Hashable:
    return device["pci_id"], device["revision"], device["board_id"]


def _driver(host: Host) -> str:
    """One GPU in vfio does not make the host another kind."""
    computing = [each for each in host.drivers if each.split()[0] in COMPUTE_DRIVERS.values()]
    return " and ".join(computing or host.drivers)


def _settled_tuning(host: Host) -> Mapping[str, str] | None:
    """A host with drift of its own is named for that, and must not outvote one that is tuned."""
    state = host.state.get("gpu_tuning", {})
    has_drift = "gpu_tuning" in host.changes or any(f.kind == "tuning" for f in host.findings)
    return None if has_drift or state.get("reboot_required") else state.get("settings")


def _converging(next_kernels: Mapping[str, str]) -> set[str]:
    """Those that will agree with most after the reboots that are due, which have their findings."""
    usual = majority(Counter(next_kernels.values()))
    return {name for name, kernel in next_kernels.items() if usual and kernel == usual.value}
