"""The report as data: the JSON that docs/reference/report.md promises."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import datetime, timezone
from typing import Any

from ...module_utils._base.plan import Finding
from ...module_utils._host.roles import ROLES
from .._inventory.host import Host

FORMAT_VERSION = 1
TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"


def document(hosts: Sequence[Host]) -> dict[str, Any]:
    entries = [_entry(host) for host in hosts]
    drift = any(entry["drift"] for entry in entries)
    time = datetime.now(timezone.utc).strftime(TIME_FORMAT)
    return {"format_version": FORMAT_VERSION, "time": time, "drift": drift, "hosts": entries}


def has_drifted(host: Host) -> bool:
    return any(finding.level != "notice" for finding in _findings(host))


def outcome(host: Host) -> str:
    return "drifted" if host.outcome == "ok" and has_drifted(host) else host.outcome


def _entry(host: Host) -> dict[str, Any]:
    rocm, exporter = host.state.get("rocm", {}), host.state.get("rocm_exporter", {})
    tuning = host.state.get("gpu_tuning", {})
    reboots = [state["reboot_required"] for state in (rocm, tuning) if "reboot_required" in state]
    return {
        "host": host.name,
        "reachable": host.outcome != "unreachable",
        "vendor": host.vendor,
        "gpus": host.gpus if host.vendor else None,
        "models": host.models,
        "drivers": host.drivers,
        "rocm_wanted": rocm.get("wanted"),
        "rocm_installed": rocm.get("version"),
        "device_access": host.state.get("gpu_access", {}).get("device_access"),
        "exporter": exporter.get("exporter"),
        "metrics_age_seconds": exporter.get("metrics_age_seconds"),
        "rocm_versions": rocm.get("versions"),
        "partition_modes": host.state.get("gpu_partition", {}).get("modes"),
        "cdi": host.state.get("gpu_access", {}).get("cdi"),
        "healthy": host.state.get("gpu_health", {}).get("healthy"),
        "health_findings": host.state.get("gpu_health", {}).get("findings"),
        "reboot_required": any(reboots) if reboots else None,
        "drift": has_drifted(host),
        "findings": [{"kind": found.kind, "message": found.message} for found in _findings(host)],
        "outcome": outcome(host),
        "checked": host.checked,
        "changes": [
            {"role": role, **asdict(change)}
            for role, changes in host.changes.items()
            for change in changes
        ],
        "scheduler": host.scheduler,
        "kernel": host.state.get("kernel") or None,
        "firmware": host.firmware,
        "tuning": tuning.get("settings"),
    }


def _findings(host: Host) -> Iterator[Finding]:
    yield from host.findings
    for name, role in ROLES.items():
        if name in host.changes and host.outcome != "changed":
            steps = "; ".join(map(str, host.changes[name]))
            yield Finding(
                role.drift_kind, "drift", f"{role.title} has drifted: {steps}. Run site.yml."
            )
