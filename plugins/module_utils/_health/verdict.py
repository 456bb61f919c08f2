"""What the health check can find, and what it concludes from that."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from .._hardware import partitions

_REPAIR = "Run gpufleet.node.repair"
# The kinds of finding, which are a public interface, and what to do about each.
REMEDIES = {
    "missing": "Check lspci and the BMC's log, and power-cycle the host. If it is meant to have "
    "fewer GPUs, correct gpu_expected_gpus and run gpu-health --clear.",
    "unresponsive": f"See dmesg. {_REPAIR}, after a power cycle if a reboot does not help.",
    "no_driver": "Install or load amdgpu, and see dmesg.",
    "no_compute": "Look for kfd in dmesg, then reload amdgpu or reboot the host.",
    "ecc": f"{_REPAIR}, and have the GPU replaced if they come back.",
    "bad_pages": "Reboot the host to retire them, and have the GPU replaced if they stay.",
    "pcie_errors": f"See dmesg, and reseat the GPU and its riser. {_REPAIR}.",
    "pcie_width": "Power-cycle the host. If it stays narrow, reseat the GPU and its riser.",
    "kernel_log": f"See journalctl --dmesg. {_REPAIR}.",
    "xgmi": f"Power-cycle the host, and have the GPUs' board checked if it stays. {_REPAIR}.",
    "rdma": "Check its cable and its switch. If that is as intended, run gpu-health --clear.",
}
# These take no node out.
WARNINGS = {
    "clock": "If it stays so under load, reboot the host, and have its power supply checked.",
    "partitions": partitions.REMEDY,
    "deferred": "No job has used that memory yet. Watch whether there are more.",
    "failed_pages": "Drivers before 6.10 say so of every retired page. A newer one can tell.",
    "no_kernel_log": "Run the check as root, with CAP_SYSLOG.",
}
# A reboot hides these and cures nothing. Any other kind ends with its cause.
LASTING = ("missing", "unresponsive", "ecc", "pcie_errors", "kernel_log", "xgmi")
MAY_BE_INFERRED = ("kernel_log", "rdma")


class Problem(NamedTuple):
    """A finding or a warning, before it is put in words."""

    kind: str
    address: str | None
    text: str  # It follows the name of the device, or of the host if there is no address.
    cause: str = ""  # tells two problems of one kind and address apart
    is_inferred: bool = False
    is_shared: bool = False  # Another GPU than the one that shows it may be to blame.
    is_past: bool = False


class Fault(NamedTuple):
    kind: str
    address: str | None
    message: str
    serial_number: str | None = None
    unique_id: str | None = None
    inferred: bool = False
    remembered: bool = False  # The host no longer shows it, or it is a past event.
    since: str | None = None
    repaired: str | None = None  # when, if it has come back after that


def is_ignored(found: Problem | Fault, accepted: Collection[str]) -> bool:
    return found.kind in accepted or found.address in accepted


class Verdict(NamedTuple):
    gpus: int | None  # None, if they could not be listed
    findings: list[Fault]
    ignored: list[Fault]
    errors: list[str]  # what could not be checked
    warnings: Sequence[Fault] = ()

    @property
    def healthy(self) -> bool | None:
        return False if self.findings else None if self.errors else True

    @property
    def is_inferred(self) -> bool:
        """Whether it is unhealthy, and no finding is certain."""
        return bool(self.findings) and all(fault.inferred for fault in self.findings)

    @property
    def is_free_of_certain_faults(self) -> bool:
        """Whether that is known, and there is a GPU to work with."""
        return bool(self.gpus) and not self.errors and all(f.inferred for f in self.findings)

    @property
    def causes(self) -> list[str]:
        """Why it is not healthy."""
        return [fault.message for fault in self.findings] or self.errors

    @property
    def word(self) -> str:
        return {True: "healthy", False: "unhealthy", None: "unknown"}[self.healthy]

    @property
    def summary(self) -> str:
        """One line, which stays the same while counts of errors grow."""
        places: dict[str, dict[str, None]] = {}
        for fault in self.findings:
            places.setdefault(fault.kind, {})[fault.address or "GPU"] = None
        found = "; ".join(f"{kind} {', '.join(where)}" for kind, where in places.items())
        if self.errors:
            return found or "the GPUs could not be checked"
        return found or f"{self.gpus} GPU{'s' * (self.gpus != 1)}"

    def ignoring(self, accepted: Collection[str]) -> Verdict:
        return self._replace(
            findings=[fault for fault in self.findings if not is_ignored(fault, accepted)],
            ignored=[fault for fault in self.findings if is_ignored(fault, accepted)],
            warnings=[each for each in self.warnings if not is_ignored(each, accepted)],
        )

    def as_dict(self) -> dict[str, Any]:
        return {
            "healthy": self.healthy,
            "gpus": self.gpus,
            "findings": [fault._asdict() for fault in self.findings],
            "ignored": [fault._asdict() for fault in self.ignored],
            "errors": self.errors,
            "warnings": [each.message for each in self.warnings],
        }
