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
from .._base.plan import Finding, Plan
from .._base.values import count, duration, is_unset, switch
from .._exporter.health import FILE as VERDICT
from .._hardware.count import counted_gpus
from .._hardware.watchdog import watched
from .._system import systemd
from .._system.deployment import Deployment, require_systemd_and_python
from .._system.files import ManagedFile
from .._system.slurm import find_node
from . import boot, cards, settings, units
from .check import check, detect
from .settings import Settings
from .slurm import has_drained
from .units import JOB, PROGRAM, TIMER


def plan_health(
    options: Mapping[str, Any], devices: Sequence[Mapping[str, Any]], sysroot: str
) -> Plan:
    plan = plan_setup(options, sysroot)
    plan.state = {"healthy": None, "faults": []}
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
    resumes, drained = False, None
    if wish == "off" or (wish == "on" and not chosen.slurm):
        with plan.refusing():
            resumes, drained = _ask_slurm(plan)
    deployment = Deployment()
    if wish == "on":
        with plan.refusing():
            # After a refusal, the count may be what was refused.
            forget = not plan.refusals and _given(options) == 0
            deployment = _installed(plan, chosen, _cards_file(chosen.sysroot, forget=forget))
    elif wish == "off":
        files = [file.path for file in units.files(Settings())]
        folders = [os.path.dirname(VERDICT), os.path.dirname(cards.PATH), PROGRAM.library]
        deployment = Deployment(obsolete=[*files, PROGRAM.path, *folders], units=(TIMER, JOB))
    if resumes:
        deployment = replace(deployment, before=_resume)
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
        if switch(options.get("slurm"), "gpu_health_slurm") == "off":
            chosen = chosen._replace(slurm=False)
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
            vendor = cards.vendor_of(watched(lambda: detect(sysroot, recorded))) or recorded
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
    try:
        if chosen.slurm and (node := find_node()):
            node.status()
    except GpuError as error:
        plan.parting.append(
            f"The health check cannot drain this node yet. {error} "
            "Put that right, or set gpu_health_slurm to false."
        )


def _resume() -> None:
    """Nothing would lift the check's own drain later."""
    if (node := find_node()) and has_drained(node):
        node.resume()


def _ask_slurm(plan: Plan) -> tuple[bool, str | None]:
    """Whether to look for our drain once the timer has stopped, and the node that has it now."""
    if not _may_have_drained():
        return False, None
    node = None
    try:
        return True, node.name if (node := find_node()) and has_drained(node) else None
    except GpuError as error:
        if node and node.is_running:
            raise GpuError(
                f"Cannot tell whether the health check has drained this node. {error} "
                "Run again when Slurm's controller answers."
            ) from error
    plan.notice("Slurm does not answer. If gpu-health has drained this node, resume it by hand.")
    return False, None


def _may_have_drained() -> bool:
    try:
        return os.path.exists(settings.PATH) and settings.load().slurm
    except GpuError:
        return True
