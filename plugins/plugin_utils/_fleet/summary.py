"""End a run: print the fleet's table and write its JSON, or say how one host stands."""

from __future__ import annotations

import json
from itertools import chain
from typing import Any

from ...module_utils._base.errors import GpuError
from .._controller.playbook import unparsed_sources
from .._controller.task import Result, Task
from .._controller.terminal import plain, show
from .._inventory.host import AS_ASKED, REGISTER, Host, recorded
from .._inventory.placement import Placement
from .._report.comparison import compare
from .._report.destination import writer
from .._report.document import document
from .._report.table import table, totals, wrap
from . import tags
from .closing import close_report, close_run
from .settings import is_strict, json_path, read_settings

_NOTHING_ASKED = (
    "Nothing but the hardware was checked, as no variable asks anything of an AMD host. If your "
    "settings are role parameters, give them to gpu_report too, or move them to the inventory."
)
_NOTHING_ASKED_OF_TAGS = (
    "Nothing but the hardware was checked, as no variable asks for a role that the tags select."
)
_NOTHING_SELECTED = "The tags select no role of gpufleet.node, so nothing was checked for drift."


def sum_up(task: Task) -> Result:
    is_report = bool(task.given.get("report"))
    if _awaits_later_batch(task.vars):
        return {"skipped": True}
    hosts = _hosts(task.vars, task.given.get("steps", []), is_report=is_report)
    comparison = compare(hosts if is_report else [])
    report = document(comparison.in_full(hosts))
    hosts = comparison.in_brief(hosts)
    selection = _selection(task.vars)
    if selection.get("selected") == []:
        show(wrap(_NOTHING_SELECTED))
        # site.yml looks at the hosts all the same, and may have found or finished something.
        if is_report or all(entry["outcome"] == "ok" for entry in report["hosts"]):
            return {"not_as_asked": []}
    rows = table(hosts, details=is_report) if hosts else []
    rows += comparison.split_lines()
    forecast = [each for step in task.given.get("steps", []) for each in step.get("forecast", [])]
    show([*rows, *totals(hosts), *chain(*map(wrap, forecast)), f"Time: {report['time']}"])
    if left_out := selection.get("left_out"):
        show(wrap(f"Not checked, because of the tags: {', '.join(left_out)}"))
    if not is_report:
        return _close_site(hosts, report)
    amd_hosts = [host for host in hosts if host.vendor == "amd"]
    if amd_hosts and not any(host.checked for host in amd_hosts):
        show(wrap(_NOTHING_ASKED_OF_TAGS if left_out else _NOTHING_ASKED))
    holders = hosts or [_controller(task)]
    _write(holders, report)
    if is_strict(holders):
        _judge(report, task)
    return {}


def show_outcome(task: Task) -> Result:
    """End a host's run: say what needs attention, and fail the host unless it is as asked."""
    if not (host := recorded(task.vars)):
        return {"skipped": True}
    status = "unreachable" if host.outcome == "unreachable" else "failed"
    if task.given.get("summed_up"):
        return {status: True, "msg": "See the table above."}
    for step in task.given.get("steps", []):
        host.take_fleet_step(step)
    notes = (found.message for found in host.findings if found.level != "refusal")
    show(plain(f"{host.name}: {note}") for note in notes)
    return {status: True, "msg": "\n".join(host.problems)} if host.problems else {}


def _controller(task: Task) -> Host:
    """Where the inventory has no host, the settings of `all` and of the command line hold."""
    return Host("localhost", fleet_settings=read_settings("gpu_report", task.variables))


def _judge(report: dict[str, Any], task: Task) -> None:
    if broken := unparsed_sources(task):
        raise GpuError(f"The inventory {', '.join(broken)} did not parse. See the warnings.")
    if not report["hosts"]:
        raise GpuError("The inventory has no hosts, so nothing was checked. Check its source.")
    if report["drift"]:
        raise GpuError("The fleet has drifted. See the table above.")


def _close_site(hosts: list[Host], report: dict[str, Any]) -> dict[str, Any]:
    failing = [host.name for host in hosts if host.outcome not in AS_ASKED]
    try:
        _write(hosts, report)
    except GpuError as error:  # The next task fails the run, as Ansible drops a failed one's stats.
        show(wrap(f"The JSON was not written. {error}"))
        failing = [host.name for host in hosts]
    outcomes = {entry["host"]: entry["outcome"] for entry in report["hosts"]}
    stats = {"data": {"gpu_outcomes": outcomes}, "per_host": False, "aggregate": True}
    return {"not_as_asked": failing, "ansible_stats": stats}


def _write(hosts: list[Host], report: dict[str, Any]) -> None:
    if path := json_path(hosts):
        writer(path)(f"{json.dumps(report, indent=4)}\n")
        show([f"The report is in {path}"])


def _selection(task_vars: Any) -> dict[str, Any]:
    """What the action _tags returned, on a host that no condition kept it from."""
    names = task_vars["ansible_play_batch"]
    results = (task_vars["hostvars"][name].get(tags.REGISTER, {}) for name in names)
    return next((result for result in results if "selected" in result), {})


def _awaits_later_batch(task_vars: Any) -> bool:
    """Under `serial`, the last batch reports for all."""
    for name in set(task_vars["ansible_play_hosts"]) - set(task_vars["ansible_play_batch"]):
        variables = task_vars["hostvars"][name]
        host = recorded(variables)
        if REGISTER not in variables or (host and host.play != task_vars["ansible_play_name"]):
            return True
    return False


def _hosts(task_vars: Any, steps: list[dict[str, Any]], *, is_report: bool) -> list[Host]:
    hosts, in_play = [], set(task_vars["ansible_play_hosts"])
    nodes = {name: node for step in steps for name, node in step.get("nodes", {}).items()}
    for name in task_vars["ansible_play_hosts_all"]:
        host = recorded(task_vars["hostvars"][name])
        if name not in in_play:
            host = Host(name)
            host.stop("unreachable", "Unreachable, or failed earlier. See Ansible's message above.")
        if not host:  # A condition has kept the role from it.
            continue
        for step in steps:
            host.take_fleet_step(step)
        if not is_report:
            node = Placement.parse(json.loads(nodes[name])) if name in nodes else None
            close_run(host, node, check=task_vars["ansible_check_mode"])
        hosts.append(host)
    if is_report:
        close_report(hosts)
    return hosts
