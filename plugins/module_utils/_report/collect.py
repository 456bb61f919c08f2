"""Turn what the roles have registered on each host into one report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

_ROLES = ("rocm", "gpu_access", "rocm_exporter", "gpu_kubernetes")
Variables = Mapping[str, Any]


def fleet_report(
    names: Iterable[str], hostvars: Mapping[str, Variables], reachable: Collection[str]
) -> dict[str, Any]:
    reachable = set(reachable)
    return {"hosts": [_host(name, hostvars[name], name in reachable) for name in names]}


def _host(name: str, variables: Variables, reachable: bool) -> dict[str, Any]:
    failure = variables.get("__site_undetected") or variables.get("__site_failure")
    # Without a detection in this run, the fact can only be a cached one.
    detected = reachable and "__site_undetected" not in variables
    gpu = variables["ansible_facts"]["gpu"] if detected else {}
    devices = _devices(gpu)
    notes = [*gpu.get("warnings", []), *_driver_notes(devices)]
    for role in _ROLES:
        notes += variables.get(f"__{role}_attention", {}).get("msg", [])
    if not reachable:
        notes = ["Unreachable."]
    elif failure:
        notes.insert(0, f"Failed: {str(failure).splitlines()[0]}")
    elif gpu["vendor"] == "amd" and "__amd_gpu_begun" not in variables:
        notes.insert(0, "Not run, as an earlier batch failed.")
    return {
        "host": name,
        "vendor": gpu.get("vendor"),
        "gpus": len(devices) if detected else None,
        "models": dict(Counter(device["product_name"] for device in devices)),
        "rocm": variables.get("__rocm_state", {}).get("version"),
        "attention": notes,
    }


def _devices(gpu: Variables) -> list[Variables]:
    """The GPUs that make the node what it is, so not the graphics in its processor."""
    devices = [] if gpu.get("vendor") == "cpu" else gpu.get("devices", [])
    return [device for device in devices if not device["integrated"]] or list(devices)


def _driver_notes(devices: list[Variables]) -> list[str]:
    unbound = sum(device["driver"] is None for device in devices)
    return [f"{unbound} of {len(devices)} GPUs have no driver; see dmesg."] if unbound else []
