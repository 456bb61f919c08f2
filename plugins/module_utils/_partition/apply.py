"""Carry out the plan for the partition modes."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from .._base.plan import Plan
from .._exporter import units as exporter
from .._hardware.facts import detect
from .._maintenance import guard
from .._system.commands import attempt
from .._system.converge import converge, verified
from . import driver, unit
from .planner import plan_partition
from .settings import parse_settings

_CDI = "gpufleet-cdi.service"


def converge_partition(options: Mapping[str, Any], *, check: bool) -> dict[str, Any]:
    if not check:
        unit.await_boot()
    return converge(_plan(options), partial(_apply, options), check=check)


def _plan(options: Mapping[str, Any]) -> Plan:
    sysroot = options["sysroot"]
    return plan_partition(options, detect(sysroot, None, None)["devices"], sysroot)


def _refresh_listings() -> None:
    """The CDI file and the metrics, where they are kept. Their own roles report a failure."""
    for enabled, service in ((_CDI, _CDI), (exporter.TIMER, exporter.JOB)):
        if not attempt("systemctl", "is-enabled", enabled).rc:
            attempt("systemctl", "restart", service)


def _apply(options: Mapping[str, Any], plan: Plan) -> Plan:
    # The modes first: a pair that fails must not be tried again at every boot.
    if addresses := plan.steps.get("switch"):
        gpus = driver.await_gpus(addresses, options["sysroot"])
        guard.refuse_if_busy(plan.impact)
        try:
            driver.set_modes(gpus, parse_settings(options, plan), options["sysroot"])
        finally:
            _refresh_listings()
    if options["persistent"]:
        unit.apply(plan)
    return verified(_plan(options), "Look for another tool that sets partition modes.")
