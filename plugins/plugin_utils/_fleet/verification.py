"""Judge a host after its roles were applied: the plan, made again, must be empty."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ...module_utils._base.plan import Change
from ...module_utils._maintenance.record import MAINTAIN
from .._controller.task import Result, failure_message
from .._inventory.host import Host
from .._roll.machine import lost_gpus


def verify(
    before: Host, after: Host, applied: Mapping[str, Result], failure: Result | None, *, check: bool
) -> None:
    """Gives `after` its outcome. `applied` has the results of the action _apply, by step."""
    after.pending = []
    if before.job == MAINTAIN and (failure or check):  # Its patches are not looked up again.
        after.changes, after.impact = before.changes, before.impact
    if "rocm" in before.state and "rocm" in after.state:
        old = before.state["rocm"]
        after.state["rocm"]["before"] = old.get("before", old.get("version"))
    for result in applied.values():
        # What only the change could tell, such as who must log in again.
        for finding in result.get("plan", {}).get("findings", []):
            if finding["kind"] == "notice":
                after.notice(finding["message"])
        if check and result.get("download_bytes", 0) != 0:  # None, where it is not known
            after.notice(result["download"])
    if after.outcome == "unreachable":
        return
    has_changed = any(result.get("changed") for result in applied.values())
    if failure:
        after.stop(_outcome(before, failure, has_changed=has_changed), failure_message(failure))
    elif check:
        after.outcome = "failed" if after.problems else "would_change" if after.changes else "ok"
    elif harm := " ".join(_harm(before, after, applied.get("rocm", {}))):
        after.stop("failed", harm)
    elif after.problems:
        after.outcome = "failed"
    elif after.changes:
        remedy = "Look for a hold, a pin or another tool that works against this one."
        after.stop("failed", f"The host is still not as asked after the change. {remedy}")
    elif before.changes or has_changed:
        after.outcome, after.changes = "changed", before.changes
        if reboots := _reboots(applied.get("rocm", {})):
            after.changes["rocm"] = list(dict.fromkeys((*after.changes.get("rocm", []), *reboots)))


def _outcome(before: Host, failure: Result, *, has_changed: bool) -> str:
    is_untouched = before.next_step in ("", "drain") and not has_changed
    if is_untouched and failure.get("timed_out"):
        return "waiting"
    if is_untouched and failure.get("called_off"):
        return "not_run"
    return "refused" if is_untouched and failure.get("refused") else "failed"


def _harm(before: Host, after: Host, rocm: Result) -> Iterator[str]:
    """What the change has done to the GPUs."""
    if after.vendor is None:
        return
    yield from lost_gpus(before.cards, set(after.cards))
    state = after.state.get("rocm", {})
    should_load = state.get("wanted") and not state.get("is_blacklisted")
    if _reboots(rocm) and should_load and after.cards and not after.drivers:
        yield "After the reboot, no GPU has a driver. See dmesg."


def _reboots(rocm: Result) -> list[Change]:
    """Only the plan that the module makes afterwards knows whether a new driver needs one."""
    left = (Change(**each) for each in rocm.get("plan", {}).get("changes", []))
    return [change for change in left if change.action == "reboot"]
