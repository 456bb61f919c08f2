"""Judge the GPUs, and list what the role has to install or remove. Changes nothing."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from .._base.errors import GpuError
from .._base.plan import Action, Finding, Plan
from .._base.values import count, count_or_share, duration, is_unset, switch
from .._exporter.health import FILE as VERDICT
from .._hardware.count import counted_gpus
from .._hardware.watchdog import watched
from .._system import systemd
from .._system.deployment import Deployment, require_systemd_and_python
from .._system.files import ManagedFile
from .._system.footprint import tidy
from . import boot, cards, plan_schedulers, settings, store, units
from .check import check
from .settings import Settings
from .sight import detect
from .units import JOB, PROGRAM, TIMER
from .verdict import Fault


def plan_health(
    options: Mapping[str, Any], devices: Sequence[Mapping[str, Any]], sysroot: str
) -> Plan:
    plan = plan_setup(options, sysroot)
    plan.state = {"healthy": None, "findings": []}
    if plan.refusals:
        return plan
    chosen = _parse(options, sysroot, plan, _wish(options))
    verdict = check(sysroot, chosen.expected_gpus, chosen.ignore, devices)
    plan.state = {"healthy": verdict.healthy, "findings": verdict.as_dict()["findings"]}
    if _wish(options) != "off":
        reported = _reported_by_the_fleet(options, devices)
        plan.findings += [
            Finding(_kind_in_report(fault), "drift", fault.message)
            for fault in verdict.findings
            if fault.kind not in reported or fault.since
        ]
        for warning in verdict.warnings:
            plan.notice(warning.message)
        for error in verdict.errors:
            plan.notice(f"The GPUs' health is not known in full. {error}")
    return plan


def _kind_in_report(fault: Fault) -> str:
    return "gpu_count" if fault.kind == "missing" and not fault.remembered else "health"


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
    resumes, drained, acting = False, None, plan_schedulers.acting_now()
    if acting.slurm and (wish == "off" or (wish == "on" and not chosen.slurm)):
        with plan.refusing():
            resumes, drained = plan_schedulers.ask_slurm(plan)
    if wish == "on" and chosen.kubernetes:
        with plan.refusing():
            is_node = switch(options.get("is_kubernetes_node"), "is_kubernetes_node") == "on"
            plan_schedulers.plan_cordoning(plan, is_node=is_node)
    deployment = Deployment()
    if wish == "on":
        with plan.refusing():
            # After a refusal, the count may be what was refused.
            forget = not plan.refusals and _given(options) == 0
            deployment = _installed(plan, chosen, _cards_file(chosen.sysroot, forget=forget))
    elif wish == "off":
        files = [file.path for file in units.files(Settings())]
        folders = [*map(os.path.dirname, (VERDICT, cards.PATH)), store.FOLDER, PROGRAM.library]
        deployment = Deployment(
            obsolete=[*files, PROGRAM.path, *folders],
            units=(TIMER, JOB),
            after=partial(tidy, store.FOLDER),
        )
    uncordons = acting.kubernetes and (wish == "off" or not chosen.kubernetes)
    release = partial(_release, plan, resumes=resumes, uncordons=uncordons, then=deployment.before)
    deployment = replace(deployment, before=release)
    plan.changes += deployment.changes()
    if drained:
        plan.changes.append(deployment.change("resume", f"the Slurm node {drained}"))
    return plan


def _wish(options: Mapping[str, Any]) -> str:
    return switch(options.get("enabled"), "gpu_health_enabled")


def _parse(options: Mapping[str, Any], sysroot: str, plan: Plan, wish: str) -> Settings:
    """What is wrong becomes a refusal in `plan`."""
    chosen = Settings(os.path.abspath(sysroot))
    with plan.refusing():
        given = _given(options)
        chosen = chosen._replace(expected_gpus=_kept_count(wish) if given is None else given)
    with plan.refusing():
        ignore = settings.parse_ignore(options.get("ignore"), "gpu_health_ignore")
        chosen = chosen._replace(ignore=ignore)
    with plan.refusing():
        if not is_unset(options.get("interval")):
            seconds = duration(options["interval"], "gpu_health_interval", 10, 3600)
            chosen = chosen._replace(interval=seconds)
    with plan.refusing():
        chosen = chosen._replace(slurm=switch(options.get("slurm"), "gpu_health_slurm") != "off")
    with plan.refusing():
        cordons = switch(options.get("kubernetes"), "gpu_health_kubernetes") != "off"
        chosen = chosen._replace(kubernetes=cordons)
    with plan.refusing():
        if not is_unset(options.get("max_drained")):
            most = count_or_share(options["max_drained"], "gpu_health_max_drained")
            chosen = chosen._replace(max_drained=most)
    return chosen


def _given(options: Mapping[str, Any]) -> int | None:
    given = options.get("gpu_expected_gpus")
    return None if is_unset(given) else count(given, "gpu_expected_gpus")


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
            vendor = cards.vendor_of(watched(lambda: detect(sysroot, recorded)[0])) or recorded
    return ManagedFile(cards.PATH, f"{vendor}\n")


def _installed(plan: Plan, chosen: Settings, cards_file: ManagedFile) -> Deployment:
    require_systemd_and_python("The health check", "leave gpu_health_enabled unset")
    if not systemd.runs():
        plan.notice("systemd is not running, so the health check starts at the next boot.")
    return Deployment(
        programs=[PROGRAM],
        files=[cards_file, *units.files(chosen)],
        obsolete=[] if chosen.slurm else [units.DROP_IN],
        units=(TIMER, JOB),
        enabled=TIMER,
        keeps_running=True,
        before=_let_slurmd_pass if chosen.slurm else None,
        after=partial(_prove, plan, chosen),
    )


def _let_slurmd_pass() -> None:
    """Where the drop-in is new, jobs may be running, and the timer has this boot in hand."""
    if systemd.runs() and not os.path.exists(units.DROP_IN):
        boot.let_pass()


def _prove(plan: Plan, chosen: Settings) -> None:
    """The timer starts only once a run has given a verdict, whichever it is."""
    if not systemd.runs():
        return
    Path(VERDICT).unlink(missing_ok=True)
    started = systemd.try_to("start", JOB)
    if not os.path.exists(VERDICT):
        raise GpuError(
            f"{JOB} gives no verdict. Put right what its log names, then run again: "
            f"{systemd.log(JOB)}{started.stderr}"
        )
    if chosen.slurm:
        plan_schedulers.try_slurm(plan)


def _release(plan: Plan, *, resumes: bool, uncordons: bool, then: Action | None) -> None:
    if resumes:
        plan_schedulers.resume()
    if uncordons:
        plan_schedulers.uncordon(plan)
    if then:
        then()
