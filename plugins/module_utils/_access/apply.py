"""Carry out the plan for device access."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from .._base.errors import GpuError
from .._base.plan import Plan
from .._maintenance import guard
from .._system import installer
from .._system.commands import run
from .._system.converge import accepted, verified
from .._system.files import ManagedFile, write_file
from . import cdi_setup, udev
from .planner import plan_access


def plan_with_index(options: Mapping[str, Any]) -> Plan:
    """Fetch the package index first, where it may have come to offer the device plugin."""
    plan = accepted(plan_access(options))
    if not plan.steps.get("refresh_index"):
        return plan
    installer.refresh_index()
    return plan_access(options)


def apply_access(options: Mapping[str, Any], plan: Plan) -> Plan:
    guard.refuse_if_busy(plan.impact)
    steps = plan.steps
    if "uninstall" in steps:  # while the plugin can still reach its GPUs
        installer.remove(steps["uninstall"])
    for file in steps.get("write", []):
        write_file(ManagedFile(**file))
    for path in steps.get("remove", []):
        os.unlink(path)
    if "cdi" in steps:
        cdi_setup.apply(steps["cdi"])
    if steps.get("replay"):
        udev.replay()
    for group in steps.get("groups", []):
        run("groupadd", "--system", group)
    # Unlike usermod, gpasswd also takes accounts from LDAP.
    for user, group in steps.get("joins", []):
        run("gpasswd", "--add", user, group)
    if "install" in steps:
        installer.install(steps["install"])

    after = _verified(plan_access(options))
    if joined := dict.fromkeys(user for user, _group in steps.get("joins", [])):
        after.notice(f"Must log in again to use the GPU: {', '.join(joined)}.")
    return after


def _verified(plan: Plan) -> Plan:
    if shut := [change.subject for change in plan.changes if change.action == "open"]:
        raise GpuError(
            f"The rules are in place, but {', '.join(shut)} did not get mode 0666. "
            "A later udev rule overrides them; `udevadm test` on the device shows which."
        )
    return verified(
        plan,
        "Check whether another tool manages it, or a cache such as nscd's is stale. "
        "For a device node, `udevadm test` shows the rule that sets its mode.",
    )
