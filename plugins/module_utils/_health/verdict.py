"""What the health check can find, and what it concludes from that."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

from .._hardware.count import Device

# The kinds of finding, which are a public interface, and what to do about each.
REMEDIES = {
    "missing": "Check lspci and the BMC's log, power-cycle the host, or correct gpu_expected_gpus.",
    "unresponsive": "See dmesg, then reset the GPU or power-cycle the host.",
    "no_driver": "Install or load amdgpu, and see dmesg.",
    "no_compute": "Look for kfd in dmesg, then reload amdgpu or reboot the host.",
    "ecc": "Reboot the host, and have the GPU replaced if they come back.",
    "bad_pages": "Reboot the host to retire them, and have the GPU replaced if they stay.",
    "pcie_errors": "See dmesg, reseat the GPU and its riser, then reboot the host.",
    "pcie_width": "Power-cycle the host. If it stays narrow, reseat the GPU and its riser.",
}


class Fault(NamedTuple):
    kind: str
    address: str | None
    message: str
    serial_number: str | None = None
    unique_id: str | None = None


def fault_of(gpu: Device, kind: str, problem: str) -> Fault:
    serial, unique = gpu.get("serial_number"), gpu.get("unique_id")
    identity = f" (serial number {serial})" if serial else f" (unique ID {unique})" * bool(unique)
    message = f"The {gpu['product_name']} at {gpu['address']}{identity} {problem}. {REMEDIES[kind]}"
    return Fault(kind, gpu["address"], message, serial, unique)


class Verdict(NamedTuple):
    gpus: int | None  # None, if they could not be listed
    findings: list[Fault]
    ignored: list[Fault]
    errors: list[str]  # what could not be checked

    @property
    def healthy(self) -> bool | None:
        return False if self.findings else None if self.errors else True

    @property
    def word(self) -> str:
        return {True: "healthy", False: "unhealthy", None: "unknown"}[self.healthy]

    @property
    def summary(self) -> str:
        """One line, which stays the same while counts of errors grow."""
        places: dict[str, list[str]] = {}
        for fault in self.findings:
            places.setdefault(fault.kind, []).append(fault.address or "GPU")
        found = "; ".join(f"{kind} {', '.join(where)}" for kind, where in places.items())
        if self.errors:
            return found or "the GPUs could not be checked"
        return found or f"{self.gpus} GPU{'s' * (self.gpus != 1)}"

    def ignoring(self, accepted: Collection[str]) -> Verdict:
        ignored = [f for f in self.findings if f.kind in accepted or f.address in accepted]
        return self._replace(
            findings=[fault for fault in self.findings if fault not in ignored], ignored=ignored
        )

    def as_dict(self) -> dict[str, Any]:
        return {
            "healthy": self.healthy,
            "gpus": self.gpus,
            "findings": [fault._asdict() for fault in self.findings],
            "ignored": [fault._asdict() for fault in self.ignored],
            "errors": self.errors,
        }
