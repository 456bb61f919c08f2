"""Plan the kernel's command line, and tell what awaits a reboot from what one has missed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .._base.plan import Finding, Plan
from .._patch.menu import is_grubs, menu_on_disk
from . import grubby, others, update_grub
from .arguments import Argument, split
from .edit import Edit
from .kernel import Kernel
from .record import Record
from .table import SETTINGS, Setting

_UNKNOWN = "The boot loader shows no default entry by update-grub or grubby, and is left alone."


class Boot(NamedTuple):
    edit: Edit | None  # None, where the boot loader is left alone
    added: Sequence[str]
    asked: Sequence[str]
    due: Sequence[str]  # the causes of a reboot, once the edit is made


def plan_boot(
    plan: Plan, kernel: Kernel, settings: Sequence[Setting], record: Record, noted: Sequence[str]
) -> Boot:
    """`noted` are the causes for which a reboot has been asked since the last one."""
    wanted = {each.name: each.argument for each in settings if each.argument}
    added = list(dict.fromkeys((*record.added, *update_grub.written())))
    edit = _edit(kernel, list(wanted.values()), added) if wanted or added else None
    if not edit:
        _leave_alone(plan, kernel, settings, added)
        return Boot(None, record.added, record.asked if wanted else (), noted)
    _refuse_rivals(plan, wanted, {**edit.theirs, **others.tuned_arguments(kernel)}, edit.origins)
    for obstacle in edit.obstacles if edit.changes else ():
        plan.refuse(obstacle)

    running = kernel.command_line or ""
    asked = _only_at_boot(settings)
    lacking = [each.text for each in asked if not each.is_in(running)]
    due = [each for each in lacking if each in (*noted, *edit.adds) or each not in record.asked]
    if missed := [each for each in lacking if each not in due]:
        _drift(
            plan,
            f"The host has rebooted without {' '.join(missed)}, though GRUB's menu has it. See "
            "whether it boots from another menu or from the network, then reboot it.",
        )
    for each in _only_at_boot(SETTINGS):
        cause = f"the removal of {each.text}"
        is_kept = each in asked or any(map(each.is_in, edit.theirs.values()))
        if each.text in split(running) and not is_kept:
            due += [cause] * (each.text in edit.removes or cause in noted)
    return Boot(edit, edit.ours, [each.text for each in asked], due)


def _edit(kernel: Kernel, wanted: Sequence[Argument], added: Sequence[str]) -> Edit | None:
    menu = menu_on_disk() if is_grubs(kernel.command_line) else None
    if menu and (entry := menu.entry_of(menu.default)):
        if grubby.makes(entry):
            return grubby.edit(menu, entry, wanted, added)
        if update_grub.makes(entry):
            return update_grub.edit(menu, entry, wanted, added)
    return None


def _only_at_boot(settings: Sequence[Setting]) -> list[Argument]:
    return [each.argument for each in settings if each.argument and not each.file]


def _refuse_rivals(
    plan: Plan, wanted: Mapping[str, Argument], lines: Mapping[str, str], origins: Mapping[str, str]
) -> None:
    for name, argument in wanted.items():
        places: dict[str | None, str] = {}
        for place, line in lines.items():
            places.setdefault(argument.rival_in(line), place)
        for word in filter(None, places):
            plan.refuse(
                f"{word} in {origins.get(word, places[word])} contradicts {argument.text}. Take it "
                f"out, or add {name} to gpu_tuning_skip."
            )


def _leave_alone(
    plan: Plan, kernel: Kernel, settings: Sequence[Setting], added: Sequence[str]
) -> None:
    running = kernel.command_line
    wanted = {each.name: each.argument for each in settings if each.argument}
    if spare := [each for each in added if each not in (a.text for a in wanted.values())]:
        _drift(plan, f"{_UNKNOWN} Take out {' '.join(spare)} yourself, which this role has added.")
    if running is None:
        return
    live = {each.name: wanted[each.name] for each in settings if each.file and each.argument}
    _refuse_rivals(plan, live, {kernel.path("proc/cmdline"): running}, {})
    # Without its argument, a setting that sysctl.d cannot keep is lost at the next boot.
    needed = (each.argument for each in settings if each.argument and not each.sysctl)
    if lacking := [each.text for each in needed if not each.is_in(running)]:
        _drift(plan, f"{_UNKNOWN} Add {' '.join(lacking)} to the kernel's command line yourself.")


def _drift(plan: Plan, message: str) -> None:
    plan.findings.append(Finding("tuning", "drift", message))
