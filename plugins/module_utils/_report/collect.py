"""One report of the fleet. Its form is the JSON that docs/report.md promises."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from . import findings
from .findings import Variables

FORMAT_VERSION = 1


def fleet_report(
    names: Iterable[str], hostvars: Mapping[str, Variables], in_play: Collection[str]
) -> dict[str, Any]:
    in_play = set(in_play)
    hosts = [_host(name, hostvars[name], name in in_play) for name in names]
    drift = any(host["drift"] for host in hosts)
    return {"format_version": FORMAT_VERSION, "drift": drift, "hosts": hosts}


def _host(name: str, variables: Variables, in_play: bool) -> dict[str, Any]:
    reachable = in_play and not variables.get("__gpu_unreachable")
    # Without a detection in this run, the fact can only be a cached one.
    detected = reachable and "__gpu_undetected" not in variables
    gpu = variables["ansible_facts"]["gpu"] if detected else {}
    devices = _devices(gpu)
    found = findings.failures(variables)
    if not reachable:
        found.append(("unreachable", "Unreachable. Check that it is up and that SSH lets you in."))
    if detected:
        found += findings.of_hardware(gpu, devices)
        if "__gpu_report_expected" in variables:
            found += findings.of_survey(variables, len(devices))
        else:
            found += findings.of_run(variables, gpu["vendor"])
    rocm = variables.get("__rocm_state", {})
    look = variables.get("__gpu_report_look", {}).get("host", {})
    drivers = {" ".join(filter(None, (d["driver"], d["driver_version"]))) for d in devices}
    return {
        "host": name,
        "reachable": reachable,
        "vendor": gpu.get("vendor"),
        "gpus": len(devices) if detected else None,
        "models": dict(Counter(device["product_name"] for device in devices)),
        "drivers": sorted(drivers - {""}),
        "rocm_wanted": rocm.get("wanted"),
        "rocm_installed": look.get("rocm_installed", rocm.get("version")),
        "device_access": look.get("device_access"),
        "exporter": _exporter(variables) if look else None,
        "metrics_age_seconds": look.get("metrics_age_seconds"),
        "reboot_required": look.get("reboot_required"),
        "drift": any(kind != findings.NOTICE for kind, _message in found),
        "findings": [{"kind": kind, "message": text} for kind, text in dict.fromkeys(found)],
    }


def _devices(gpu: Variables) -> list[Variables]:
    """The GPUs that make the node what it is, so not the graphics in its processor."""
    devices = [] if gpu.get("vendor") == "cpu" else gpu.get("devices", [])
    return [device for device in devices if not device["integrated"]] or list(devices)


def _exporter(variables: Variables) -> str | None:
    plan = variables.get("__rocm_exporter_host", {}).get("plan", {})
    if not plan.get("service"):
        return None
    if plan["url"]:
        return "drifted" if plan["reasons"] else "serving"
    return (
        "stale"
        if any(reason.startswith(plan["outfile"]) for reason in plan["reasons"])
        else "fresh"
    )
