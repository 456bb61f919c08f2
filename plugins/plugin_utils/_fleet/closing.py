"""A host's outcome and its node's state, once the whole run is over."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timezone

from ...module_utils._base.plan import Change, Finding
from ...module_utils._maintenance.drain import RETIRED
from ...module_utils._maintenance.record import JOBS
from .._inventory.host import Host, NodeState
from .._inventory.maintenance import ROLE
from .._inventory.placement import Placement
from .._kubernetes.report import Report
from .._report.document import TIME_FORMAT
from .._roll import course
from .._roll.preflight import look

_KIND = "out_of_service"
_LEFT_BY = {
    "module": "A play has drained it with {module} or for a burn-in, and has not given it back.",
    "health": "gpu-health keeps it out of service.",
}
_MODULES = {"slurm": "slurm_node", "kubernetes": "gpu_kubernetes_node"}


def close_run(host: Host, looked: Placement | None, *, check: bool) -> None:
    """`looked` is the node as the preflight found it."""
    node = host.node or looked
    was_due = looked is not None and course.can_advance(host, looked) and not host.problems
    if (host.pending and host.changes) or (was_due and not host.node):
        host.outcome = "not_run"
        host.add(Finding("failure", "drift", "Not run, as an earlier batch did not finish."))
    elif node and not host.problems:
        _list_steps(host, node, check=check)
    would_return = check and node is not None and _would_return(host, node)
    if node and node.is_out and not (would_return or host.problems or host.outcome == "not_run"):
        host.outcome = "failed"
    _show_node(host, node, would_return=would_return)
    # Only now: the changes, the health check among them, are still made on such a host.
    if not host.problems and any(finding.kind == "gpu_count" for finding in host.findings):
        host.outcome = "failed"


def close_report(hosts: Sequence[Host]) -> None:
    """Without a scheduler's answer, the record still shows a node that a roll has left out."""
    report = Report()
    nodes = look(hosts, report)
    for host in hosts:
        _show_node(host, nodes.get(host.name))
        if cause := report.failures.get(host.name):
            host.notice(f"Its scheduler's state is not known. {cause}")


def _show_node(host: Host, node: Placement | None, *, would_return: bool = False) -> None:
    if not node:
        return
    host.scheduler = _state(node)
    marks = node.standing.marks if node.standing else None
    if node.is_out and not would_return:
        host.add(Finding(_KIND, "drift", _what_it_owes(node)))
    elif node.standing and node.standing.is_overwritten and not node.is_out:
        host.add(Finding(_KIND, "drift", "Slurm has drained it. Put that right, and resume it."))
    elif marks and marks.other == RETIRED:
        host.notice("It stays drained, as ROCm was removed. Resume it once it is fit for jobs.")
    elif marks and marks.other and (node.has_held or host.is_drained_for_change):
        host.notice("Someone else has taken it out of service, and it stays so.")
    for kind, message in _LEFT_BY.items():
        if marks and getattr(marks, kind):
            host.add(Finding(_KIND, "drift", message.format(module=_MODULES[node.scheduler])))


def _would_return(host: Host, node: Placement) -> bool:
    return not host.problems and course.verifiable(host).issuperset(node.owed)


def _list_steps(host: Host, node: Placement, *, check: bool) -> None:
    is_drained = host.is_drained_for_change
    steps = [Change("drain", node.name), *node.work] if is_drained else []
    marks = node.standing and node.standing.marks
    if check:
        is_taken = is_drained or node.is_out
        is_free = not (marks and any(marks.less("roll")))
        retires = node.scheduler == "slurm" and course.loses_rocm(host)
        returns = is_taken and is_free and _would_return(host, node) and not retires
    else:
        returns = node.has_held and not node.is_out and not (marks and any(marks))
    if steps := [*steps, *[Change("give back", node.name)] * bool(returns)]:
        host.changes[ROLE] = steps
        host.outcome = "would_change" if check else "changed"


def _what_it_owes(node: Placement) -> str:
    if node.other_run:
        return f"It is out of service for {node.other_run}, which is still at work."
    roles = [debt for debt in node.owed if debt not in JOBS]
    jobs = " and ".join(f"gpufleet.node.{debt}" for debt in node.owed if debt in JOBS)
    if jobs and not roles:
        return f"A roll has left it out of service. Once the cause is mended, run {jobs} again."
    run = f"site.yml with the variables and tags of {' and '.join(roles)}"
    run += f", and then {jobs}," * bool(jobs)
    return (
        f"A roll has left it out of service. Run {run if node.owed else 'site.yml'} to check it "
        "and give it back, or put it back in service yourself."
    )


def _state(node: Placement) -> NodeState | None:
    if not (standing := node.standing):
        return None
    holder = "roll" if node.is_out and standing.is_overwritten else standing.marks.holder
    if not standing.reason:
        return {"state": "in_service", "holder": None, "reason": None, "since": None}
    since = node.since and datetime.fromtimestamp(node.since, timezone.utc)
    return {
        "state": "draining" if standing.has_work else "drained",
        "holder": holder or "other",
        "reason": standing.reason,
        "since": since.strftime(TIME_FORMAT) if since else None,
    }
