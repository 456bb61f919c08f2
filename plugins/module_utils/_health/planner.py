"""Judge the GPUs, and list what the role has to install or remove. Changes nothing."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from .._base.errors import GpuError
from .._base.plan import Change, Finding, Plan
from .._base.values import duration, is_unset, switch
from .._exporter.health import FILE as VERDICT
from .._hardware.count import counted_gpus
from .._hardware.watchdog import watched
from .._system.commands import attempt, has, systemd_runs
from .._system.files import ManagedFile, has_drifted
from .._system.program import PYTHON, read_interpreter
from .._system.slurm import find_node
from . import cards, settings, units
from .check import check, detect
from .settings import Settings
from .slurm import has_drained
from .units import PROGRAM, TIMER

_INTERVALS = range(10, 3601)


def plan_health(
    options: Mapping[str, Any], devices: Sequence[Mapping[str, Any]], sysroot: str
) -> Plan:
    plan = plan_setup(options, sysroot)
    plan.state = {"healthy": None, "faults": []}
    plan.steps["settings"] = dict(options)
    if plan.refusals:
        return plan
    chosen = _parse(options, sysroot, plan, _wish(options))
    verdict = check(sysroot, chosen.expected_gpus, chosen.ignore, devices)
    messages = [fault.message for fault in verdict.findings]
    plan.state = {"healthy": verdict.healthy, "faults": messages or verdict.errors}
    if _wish(options) != "off":
        reported = _reported_by_the_fleet(options, devices)
        plan.findings += [
            Finding("gpu_count" if fault.kind == "missing" else "health", "drift", fault.message)
            for fault in verdict.findings
            if fault.kind not in reported
        ]
        for error in verdict.errors:
            plan.notice(f"The GPUs' health is not known in full. {error}")
    return plan


def _reported_by_the_fleet(
    options: Mapping[str, Any], devices: Sequence[Mapping[str, Any]]
) -> list[str]:
    """It knows neither the count nor the cards that the host has kept."""
    is_short = len(counted_gpus({"vendor": "amd", "devices": devices})) < (_given(options) or 0)
    return ["no_driver", *["missing"] * is_short]


def plan_setup(options: Mapping[str, Any], sysroot: str) -> Plan:
    """The changes alone."""
    plan, wish = Plan(), "unset"
    with plan.refusing():
        wish = _wish(options)
    chosen = _parse(options, sysroot, plan, wish)
    if wish == "on":
        with plan.refusing():
            # After a refusal, the count may be what was refused.
            forget = not plan.refusals and _given(options) == 0
            _plan_install(plan, chosen, _cards_file(chosen.sysroot, forget=forget))
    elif wish == "off":
        files = [file.path for file in units.files(Settings())]
        folders = [os.path.dirname(VERDICT), os.path.dirname(cards.PATH), PROGRAM.library]
        _plan_removal(plan, [units.TIMER_LINK, *files, *folders])
    if wish == "off" or (wish == "on" and not chosen.slurm):
        with plan.refusing():
            _plan_resume(plan)
    return plan


def _wish(options: Mapping[str, Any]) -> str:
    return switch(options.get("enabled"), "gpu_health_enabled")


def _parse(options: Mapping[str, Any], sysroot: str, plan: Plan, wish: str) -> Settings:
    """What is wrong becomes a refusal in `plan`."""
    chosen = Settings(os.path.abspath(sysroot))
    with plan.refusing():
        count = _given(options)
        chosen = chosen._replace(expected_gpus=_kept_count(wish) if count is None else count)
    with plan.refusing():
        ignore = settings.parse_ignore(options.get("ignore"), "gpu_health_ignore")
        chosen = chosen._replace(ignore=ignore)
    with plan.refusing():
        if not is_unset(options.get("interval")):
            chosen = chosen._replace(interval=_interval(options["interval"]))
    with plan.refusing():
        if switch(options.get("slurm"), "gpu_health_slurm") == "off":
            chosen = chosen._replace(slurm=False)
    return chosen


def _given(options: Mapping[str, Any]) -> int | None:
    count = options.get("expected_gpus")
    return None if is_unset(count) else settings.parse_count(count, "gpu_expected_gpus")


def _kept_count(wish: str) -> int:
    """A run that lacks the variable must not make the check resume a node with a GPU missing."""
    try:
        return settings.load().expected_gpus
    except GpuError as error:
        if wish != "on":
            return 0
        raise GpuError(
            f"{settings.PATH} cannot be read, so the count of GPUs in it cannot be kept. "
            "Set gpu_expected_gpus, to 0 for no count."
        ) from error


def _cards_file(sysroot: str, *, forget: bool) -> ManagedFile:
    """By the program's own detection, which does not know amd_gpu_models."""
    vendor = cards.recorded_vendor()
    recorded = "" if forget else vendor
    if recorded != "amd":
        with suppress(GpuError):  # The verdict tells of it.
            vendor = cards.vendor_of(watched(lambda: detect(sysroot, recorded))) or recorded
    return ManagedFile(cards.PATH, f"{vendor}\n")


def _interval(value: object) -> int:
    if (seconds := duration(value, "gpu_health_interval")) in _INTERVALS:
        return seconds
    raise GpuError(
        f"gpu_health_interval is {value!r}. Give from {_INTERVALS[0]} to {_INTERVALS[-1]} "
        "seconds, such as 60 or 5m."
    )


def _plan_install(plan: Plan, chosen: Settings, cards_file: ManagedFile) -> None:
    cache_tag = read_interpreter().cache_tag
    if not (has("systemctl") and cache_tag):
        raise GpuError(
            f"The health check needs systemd and {PYTHON}, and this host lacks one. "
            "Install it, or leave gpu_health_enabled unset."
        )
    if PROGRAM.library_drift(cache_tag):
        plan.steps["library"] = True
        plan.changes.append(Change("write", PROGRAM.library))
    files = [cards_file, *units.files(chosen)]
    plan.steps["write"] = [file._asdict() for file in files if has_drifted(file)]
    plan.changes += [Change("write", file["path"]) for file in plan.steps["write"]]
    if not chosen.slurm:
        _plan_removal(plan, [units.DROP_IN])
    plan.steps["start"] = True
    if not os.path.exists(units.TIMER_LINK):
        plan.changes.append(Change("enable", TIMER))
    if not systemd_runs():
        plan.notice("systemd is not running, so the health check starts at the next boot.")
    elif attempt("systemctl", "is-active", TIMER).rc:
        plan.changes.append(Change("start", TIMER))


def _plan_removal(plan: Plan, paths: Sequence[str]) -> None:
    plan.steps["remove"] = [path for path in paths if os.path.lexists(path)]
    plan.changes += [Change("remove", path) for path in plan.steps["remove"]]


def _plan_resume(plan: Plan) -> None:
    """Nothing would lift the check's own drain later. Slurm is asked only if there can be one."""
    if not _may_have_drained():
        return
    plan.steps["resume"] = True  # Even with no drain yet: the timer still runs.
    node = None
    try:
        if (node := find_node()) and has_drained(node):
            plan.changes.append(Change("resume", f"the Slurm node {node.name}"))
    except GpuError as error:
        if node and node.is_running:
            raise GpuError(
                f"Cannot tell whether the health check has drained this node. {error} "
                "Run again when Slurm's controller answers."
            ) from error
        del plan.steps["resume"]
        plan.notice(
            "Slurm does not answer. If gpu-health has drained this node, resume it by hand."
        )


def _may_have_drained() -> bool:
    try:
        return os.path.exists(settings.PATH) and settings.load().slurm
    except GpuError:
        return True
