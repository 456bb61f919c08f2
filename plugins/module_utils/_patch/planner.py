"""What the playbook maintain would do to this host."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from .._base.plan import Change, Plan
from .._maintenance import store
from .._maintenance.record import MAINTAIN
from .._rocm.driver import amdgpu
from .._system.platform import supported_platform
from . import apt, dnf, ledger, outlook

REBOOT = "a reboot"  # in the ledger, beside the names of task files


class Wish(NamedTuple):
    tasks: str | None  # the file's name
    patch: bool
    reboot: str  # true, false or always
    reason: str

    def left(self) -> Wish:
        """Without what the host has passed for this reason. All else is read from the host."""
        passed = ledger.load()
        if self.tasks and not (passed.has(self.reason, self.tasks) and not store.owed_tasks()):
            return self
        is_done = self.reboot == "always" and passed.has(self.reason, REBOOT)
        return self._replace(tasks=None, reboot="true" if is_done else self.reboot)


class Manager(Protocol):
    def pending(self, *, check: bool) -> list[str]:
        """The packages that an upgrade would install."""

    def download(self) -> None:
        """Into the package manager's own cache."""

    def upgrade(self) -> None:
        """By the index that `pending` has fetched."""


def manager() -> Manager:
    return apt if supported_platform().manager == "apt" else dnf


def reboot_causes(seen: outlook.Outlook) -> list[str]:
    driver_waits = amdgpu.is_outdated(dkms=True) and amdgpu.changed_since_boot(seen.running)
    return [*seen.reboot_causes(), *["amdgpu"] * (amdgpu.is_loaded() and driver_waits)]


def plan_maintenance(asked: Wish, *, check: bool, before: str | None) -> Plan:
    """`before` names the plan that has just been carried out, or has failed."""
    plan = Plan()
    with plan.refusing():
        if before and ledger.load().last_plan == before:
            return plan
        wish, seen, record = asked.left(), outlook.look(), store.load()
        patches = manager().pending(check=check) if wish.patch and not before else []
        steps = [("run", wish.tasks)] if wish.tasks else []
        steps += [("upgrade", name) for name in patches]
        if (wish.patch or wish.reboot != "false") and seen.why_unfit(seen.wanted):
            steps.append(("prepare", f"kernel {seen.wanted}"))
        if wish.reboot == "always":
            steps.append(("reboot", "the host"))
        elif wish.reboot == "true" and (causes := reboot_causes(seen)):
            steps.append(("reboot", f"for {', '.join(causes)}"))
        elif wish.reboot == "true" and steps:
            steps.append(("reboot", "if that makes one due"))
        plan.state = {"wish": wish._asdict(), "owed_tasks": store.owed_tasks()}
        plan.state["only_owes"] = not (steps or seen.is_kept)
        if not steps and (seen.is_kept or (record and MAINTAIN in record.owed)):
            steps.append(("finish", "an earlier run's work"))
        plan.changes = [Change(*step, disruptive=True) for step in steps]
        plan.may_reboot, plan.downloads = bool(steps), bool(patches)
    return plan
