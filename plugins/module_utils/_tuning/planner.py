"""Compare a host with AMD's settings for its GPUs. Nothing here reboots, or disturbs a job."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._base.errors import GpuError
from .._base.plan import Finding, Plan
from .._base.values import choice, switch, words
from .._hardware.count import Device
from .._system import reboot
from .._system.deployment import one_file
from .._system.footprint import tidy
from . import record
from .boot import plan_boot
from .kernel import Kernel
from .live import plan_live
from .table import SETTINGS, Level, Setting, family_of, level_of

_ROLE = "gpu_tuning"


def plan_tuning(options: Mapping[str, Any], devices: Sequence[Device], sysroot: str) -> Plan:
    plan, enabled, skipped = Plan(), "unset", []
    plan.remedy = "Look for a script or another tool that sets the same, or use gpu_tuning_skip."
    with plan.refusing():
        enabled = switch(options.get("enabled"), "gpu_tuning_enabled")
    for word in words(options.get("skip")):
        with plan.refusing():
            names = [each.name for each in SETTINGS]
            skipped.append(choice(word, "An item of gpu_tuning_skip", names))

    gpus = [device for device in devices if family_of(device) is not None]
    kernel, noted = Kernel(sysroot, gpus), reboot.noted(_ROLE)
    levels = {
        each.name: level_of(each, gpus)
        for each in SETTINGS
        if kernel.suits(each) and {each.name, each.serves}.isdisjoint(skipped)
    }
    settings = [each for each in SETTINGS if levels.get(each.name)]
    shown = {each.name: value for each in settings if (value := kernel.shows(each))}
    plan.state = {"settings": shown, "reboot_required": bool(noted)}
    if noted:
        plan.findings.append(reboot.finding(noted))
    if plan.refusals:
        return plan

    advised = [each for each in settings if levels[each.name] >= Level.RECOMMENDED]
    unmet = [each for each in advised if shown.get(each.name, each.wanted) != each.wanted]
    if enabled == "unset":
        _name_missing(plan, [each for each in unmet if levels[each.name] is Level.REQUIRED], noted)
    elif kernel.is_borrowed(SETTINGS):
        if enabled == "on":
            plan.notice("A container or a chroot has its host's kernel, and is not tuned.")
    elif enabled == "on" and not gpus:
        plan.notice("AMD has no host settings for this host's GPUs, so nothing is tuned.")
    else:
        wanted = [each for each in advised if each.is_settable and enabled == "on"]
        with plan.refusing():
            _plan_changes(plan, kernel, [e for e in wanted if e.name in shown or not e.file], noted)
        if unknown := [each.name for each in wanted if each.name not in shown]:
            plan.notice(f"Not tuned, as the kernel does not show them: {', '.join(unknown)}.")
        if enabled == "on":
            _name_the_rest(plan, shown, [each for each in unmet if not each.is_settable])
    return plan


def _in_words(setting: Setting) -> str:
    if setting.sysctl:
        return f"{setting.sysctl}={setting.content}"
    return setting.argument.text if setting.argument else f"{setting.name} {setting.wanted}"


def _name_missing(plan: Plan, missing: Sequence[Setting], noted: Sequence[str]) -> None:
    if names := [name for name in map(_in_words, missing) if name not in noted]:
        plan.notice(
            f"It lacks what AMD requires: {', '.join(names)}. See gpu_tuning_enabled and "
            "gpu_tuning_skip."
        )


def _name_the_rest(plan: Plan, shown: Mapping[str, str], left: Sequence[Setting]) -> None:
    if left:
        plan.notice(
            f"AMD also asks for {' and '.join(map(_in_words, left))}. That ends the isolation of "
            "devices, so it is yours to set in the BIOS, or to add to gpu_tuning_skip."
        )
    if shown.get("iommu") == "pt" and "translated" in shown.get("iommu_mode", ""):
        message = (
            "The IOMMU translates for a GPU in spite of iommu=pt. Look for iommu in dmesg, or add "
            "iommu to gpu_tuning_skip."
        )
        plan.findings.append(Finding("tuning", "drift", message))


def _plan_changes(
    plan: Plan, kernel: Kernel, settings: Sequence[Setting], noted: Sequence[str]
) -> None:
    before = record.load()
    edit, added, asked, due = plan_boot(plan, kernel, settings, before, noted)
    theirs = list(edit.theirs.values()) if edit else []
    live = plan_live(plan, kernel, settings, before.former, theirs)
    after = record.Record(added, asked, live.former)
    note, old_note = (
        one_file(reboot.NOTE.format(_ROLE), "".join(f"{cause}\n" for cause in causes))
        for causes in (due, noted)
    )
    edits, final = edit.changes if edit else [], one_file(record.PATH, after.text)

    def apply() -> None:
        """The record and the note come first, so that the next run can finish a killed one."""
        one_file(record.PATH, before.joined(after).text).apply()
        note.apply()
        try:
            if edit and edits:
                edit.do()
        except GpuError:
            old_note.apply()
            raise
        Plan(changes=live.changes).apply()
        final.apply()
        tidy(record.PATH)

    changes = (*edits, *live.changes, *note.changes(), *final.changes())
    plan.changes = [replace(change, do=apply) for change in changes]
    if set(due) - set(noted):
        plan.notice("These changes make a reboot due, which is left to gpufleet.node.maintain.")
