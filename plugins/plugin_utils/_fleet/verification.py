"""Judge a host after its roles were applied: the plan, made again, must be empty."""

from __future__ import annotations

from collections.abc import Mapping

from .host import Host
from .planning import Result, failure_message


def verify(
    before: Host, after: Host, applied: Mapping[str, Result], failure: Result | None, *, check: bool
) -> None:
    """Gives `after` its outcome. `applied` has, by role, the result of the module that changes."""
    after.pending = []
    for result in applied.values():
        # What only the change could tell, such as who must log in again.
        for finding in result.get("plan", {}).get("findings", []):
            if finding["kind"] == "notice":
                after.notice(finding["message"])
        if check and result.get("download"):
            after.notice(result["download"])
    if after.outcome == "unreachable":
        return
    if failure:
        is_draining = failure.get("timed_out") and before.next_step == "drain"
        after.stop("waiting" if is_draining else "failed", failure_message(failure))
    elif after.problems:
        after.outcome = "failed"
    elif check:
        after.outcome = "would_change" if after.changes else "ok"
    elif after.changes:
        remedy = "Look for a hold, a pin or another tool that works against this one."
        after.stop("failed", f"The host is still not as asked after the change. {remedy}")
    elif before.changes or any(result.get("changed") for result in applied.values()):
        after.outcome, after.changes = "changed", before.changes
