"""Compare the GPUs' modes and the boot unit with the settings, and carry that out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from .._access import cdi_setup
from .._base.plan import Change, Finding, Impact, Plan
from .._base.values import is_unset
from .._exporter import units as exporter
from .._hardware.count import Device
from .._hardware.facts import detect
from .._maintenance import guard
from .._system import systemd
from .._system.converge import Converged, converge
from . import driver, unit
from .gpus import Gpu, grouped, read_gpus, select
from .moves import Move, moves, objections
from .settings import Settings, parse_settings

_LISTINGS = {cdi_setup.SERVICE: cdi_setup.SERVICE, exporter.TIMER: exporter.JOB}


def converge_partition(options: Mapping[str, Any], sysroot: str, *, check: bool) -> Converged:
    """The GPUs are detected for each plan, as the modes decide which there are."""
    if not check:
        unit.await_boot()
    return converge(
        lambda: plan_partition(options, detect(sysroot, None, None)["devices"], sysroot),
        check=check,
    )


def plan_partition(options: Mapping[str, Any], devices: Sequence[Device], sysroot: str) -> Plan:
    """Beside the role's variables, `options` can have two flags.

    `persistent`, if false, leaves the boot unit alone. `new_driver` says that this run replaces
    amdgpu first, so that what the present one offers does not count.
    """
    gpus = read_gpus(devices, sysroot)
    plan = Plan(state={"modes": dict(Counter(g.modes for g in gpus if g.compute and g.memory))})
    plan.remedy = "Look for another tool that sets partition modes."
    persistent = options.get("persistent", True)
    # An unset variable takes nothing from the boot unit, and brings in no GPU that was left out.
    given = {name: value for name, value in options.items() if not is_unset(value)}
    kept = unit.kept() if persistent else {}
    settings = parse_settings({"devices": kept.get("devices"), **given}, plan)
    if plan.refusals or not (settings.compute.mode or settings.memory.mode):
        return plan
    with plan.refusing():
        chosen = select(gpus, settings.devices)
        ready, waiting = _sort_out(plan, chosen, settings)
        if options.get("new_driver") and objections(ready, settings._replace(reload_driver=True)):
            ready, waiting = [], [*ready, *waiting]
        _plan_modes(plan, ready, [gpu for gpu in gpus if gpu not in chosen], settings, sysroot)
        if waiting and settings.keeps_modes:
            _report_waiting(plan, waiting, persistent=persistent)
        if persistent:
            # After the modes: a pair that fails must not be tried again at every boot.
            addresses = [gpu.address for gpu in chosen]
            at_boot = parse_settings({**kept, **given}, plan)
            plan.changes += unit.deployment(at_boot, addresses, sysroot).changes()
    return plan


def _sort_out(plan: Plan, chosen: list[Gpu], settings: Settings) -> tuple[list[Gpu], list[Gpu]]:
    """Those that can be set now, and those that lack a driver. `false` passes over the rest."""
    able = [gpu for gpu in chosen if not gpu.obstacle]
    if settings.keeps_modes:
        if not chosen:
            plan.refuse("This host has no AMD GPU to partition. Leave it out of this run.")
        remedy = "Name the others in gpu_partition_devices" if able else "Unset the modes here"
        for reason, addresses in grouped(chosen, lambda gpu: gpu.obstacle).items():
            plan.refuse(f"{addresses} cannot be partitioned: {reason}. {remedy}.")
    else:
        able = [gpu for gpu in able if gpu.compute_modes]
    if down := [gpu.address for gpu in able if gpu.has_files and not gpu.is_up]:
        plan.refuse(
            f"{', '.join(down)} cannot be partitioned while in reset, asleep or unknown to KFD. "
            "See dmesg, then run again."
        )
    return [gpu for gpu in able if gpu.is_up], [gpu for gpu in able if not gpu.has_files]


def _plan_modes(
    plan: Plan, ready: list[Gpu], others: list[Gpu], settings: Settings, sysroot: str
) -> None:
    for objection in objections(ready, settings):
        plan.refuse(objection)
    found, steps = moves(ready, settings), []
    if memories := sum(bool(move.memory) for move in found):
        if left_out := [gpu.address for gpu in others if gpu.memory_modes]:
            plan.refuse(
                f"A new memory mode would change {', '.join(left_out)} too: linked GPUs share it, "
                "and the reload resets all compute modes. Set it without gpu_partition_devices."
            )
        steps += [_setting(settings.memory.mode, memories), ("reload", "amdgpu")]
    if computes := sum(bool(move.compute) for move in found):
        steps.append(_setting(settings.compute.mode, computes))
    switch = partial(_switch, [gpu.address for gpu in ready], settings, sysroot)
    details = [_in_words(move) for move in found]
    for step in steps:
        plan.changes.append(Change(*step, disruptive=True, do=switch, details=details))
        details = []
    guard.note_if_busy(plan)


def _switch(addresses: Sequence[str], settings: Settings, sysroot: str) -> None:
    gpus = driver.await_gpus(addresses, sysroot)
    guard.refuse_if_busy(Impact.GPU)
    try:
        driver.set_modes(gpus, settings, sysroot)
    finally:
        # The CDI file and the metrics, where they are kept. Their own roles report a failure.
        for enabled, service in _LISTINGS.items():
            if systemd.is_enabled(enabled):
                systemd.try_to("restart", service)
    systemd.try_to("reset-failed", unit.UNIT)  # What failed at boot has been put right.


def _setting(mode: str | None, count: int) -> tuple[str, str]:
    return "set", f"{mode} on {count} GPU{'s' * (count > 1)}"


def _in_words(move: Move) -> str:
    compute = move.compute or "(the driver's choice)"
    return f"{move.gpu.address}: {move.gpu.modes} -> {compute}/{move.memory or move.gpu.memory}"


def _report_waiting(plan: Plan, waiting: list[Gpu], *, persistent: bool) -> None:
    cause = f"No driver can set the modes of {', '.join(gpu.address for gpu in waiting)} yet."
    if persistent:
        remedy = "Load a recent amdgpu and run again, or reboot into one."
        plan.findings.append(Finding("partition", "drift", f"{cause} {remedy}"))
    else:
        plan.refuse(f"{cause} Load a recent amdgpu, then run again.")
