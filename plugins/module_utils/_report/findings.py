"""What is wrong with a host, each with its remedy, from what the roles have registered on it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

Variables = Mapping[str, Any]
Finding = tuple[str, str]  # kind and message
NOTICE = "notice"  # the one kind that is not drift

_ROLES = ("rocm", "gpu_access", "rocm_exporter", "gpu_kubernetes")
_MOST_STEPS = 3


def failures(variables: Variables) -> list[Finding]:
    messages = variables.get("__gpu_failures", [])
    return [
        ("failure", "Failed: " + str(message).strip().partition("\n")[0]) for message in messages
    ]


def of_hardware(gpu: Variables, devices: Sequence[Variables]) -> Iterator[Finding]:
    if unbound := sum(device["driver"] is None for device in devices):
        remedy = "Install or load it, and see dmesg."
        yield "no_driver", f"{unbound} of {len(devices)} GPUs have no driver. {remedy}"
    for warning in gpu["warnings"]:
        yield NOTICE, warning


def of_run(variables: Variables, vendor: str) -> Iterator[Finding]:
    """After site.yml."""
    begun = "__amd_gpu_begun" in variables or "__gpu_failures" in variables
    if vendor == "amd" and not begun:
        yield "failure", "Not run, as an earlier batch failed."
    for role in _ROLES:
        for note in variables.get(f"__{role}_attention", {}).get("msg", []):
            yield NOTICE, note


def of_survey(variables: Variables, found: int) -> Iterator[Finding]:
    """After the report's look, which has changed nothing."""
    expected = int(variables["__gpu_report_expected"])  # text, under ansible-core 2.16
    if found < expected:
        remedy = "Check lspci and the BMC's log, or correct gpu_report_expected_gpus."
        yield "gpu_count", f"{found} GPUs found, {expected} expected. {remedy}"
    host = variables.get("__gpu_report_look", {}).get("host", {})
    if len(releases := host.get("rocm_releases", [])) > 1:
        remedy = "Pin one in rocm_version and run site.yml."
        yield "mixed_rocm", f"Packages of ROCm {' and '.join(releases)} are mixed. {remedy}"
    if host.get("reboot_required"):
        yield "reboot", "A new driver waits for a reboot. Drain the host and reboot it."
    rocm = variables.get("__rocm_state", {})
    access = variables.get("__gpu_access_state", {})
    exporter = variables.get("__rocm_exporter_host", {}).get("plan", {})
    for kind, subject, steps in (
        ("rocm", "ROCm", rocm.get("drift")),
        ("device_access", "Device access", access.get("drift")),
        ("exporter", "The exporter", exporter.get("reasons")),
    ):
        if steps:
            more = f"; and {len(steps) - _MOST_STEPS} more" if len(steps) > _MOST_STEPS else ""
            yield (
                kind,
                f"{subject} has drifted: {'; '.join(steps[:_MOST_STEPS])}{more}. Run site.yml.",
            )
    for state in (host, rocm, access, exporter):
        for note in state.get("attention", []):
            yield NOTICE, note
