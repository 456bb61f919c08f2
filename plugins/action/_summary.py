# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Print the fleet's table, and write its JSON."""

from __future__ import annotations

import json
import os
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._base.errors import GpuError
from ..plugin_utils._controller.terminal import show
from ..plugin_utils._controller.variables import Variables
from ..plugin_utils._fleet import tags
from ..plugin_utils._fleet.closing import close_report, close_run
from ..plugin_utils._fleet.settings import is_strict, json_path, read_settings
from ..plugin_utils._inventory.host import REGISTER, Host, recorded
from ..plugin_utils._inventory.placement import Placement
from ..plugin_utils._report.destination import writer
from ..plugin_utils._report.document import document
from ..plugin_utils._report.table import table, totals, wrap

_AS_ASKED = ("ok", "changed", "would_change")
_NOTHING_ASKED = (
    "Nothing but the hardware was checked, as no variable asks anything of an AMD host. If your "
    "settings are role parameters, give them to gpu_report too, or move them to the inventory."
)
_NOTHING_ASKED_OF_TAGS = (
    "Nothing but the hardware was checked, as no variable asks for a role that the tags select."
)
_NOTHING_SELECTED = "The tags select no role of gpufleet.node, so nothing was checked for drift."


class ActionModule(ActionBase):  # type: ignore[misc]
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        _result, args = self.validate_argument_spec(
            {
                "report": {"type": "bool", "default": False},
                "steps": {"type": "list", "elements": "dict", "default": []},
            }
        )
        if _awaits_later_batch(task_vars):
            return {"skipped": True}
        hosts = _hosts(task_vars, args["steps"], is_report=args["report"])
        report = document(hosts)
        selection = _selection(task_vars)
        if selection.get("selected") == []:
            show(wrap(_NOTHING_SELECTED))
            # site.yml looks at the hosts all the same, and may have found or finished something.
            if args["report"] or all(entry["outcome"] == "ok" for entry in report["hosts"]):
                return {"not_as_asked": []}
        rows = table(hosts, details=args["report"]) if hosts else []
        show([*rows, *totals(hosts), f"Time: {report['time']}"])
        if left_out := selection.get("left_out"):
            show(wrap(f"Not checked, because of the tags: {', '.join(left_out)}"))
        if not args["report"]:
            return _close_site(hosts, report)
        amd_hosts = [host for host in hosts if host.vendor == "amd"]
        if amd_hosts and not any(host.checked for host in amd_hosts):
            show(wrap(_NOTHING_ASKED_OF_TAGS if left_out else _NOTHING_ASKED))
        try:
            self._close_report(hosts, report, task_vars)
        except GpuError as error:
            return {"failed": True, "msg": str(error)}
        return {}

    def _close_report(self, hosts: list[Host], report: dict[str, Any], task_vars: Any) -> None:
        holders = hosts or [self._controller(task_vars)]
        _write(holders, report)
        if is_strict(holders):
            self._judge(report, task_vars)

    def _controller(self, task_vars: Any) -> Host:
        """Where the inventory has no host, the settings of `all` and of the command line hold."""
        variables = Variables(task_vars, self._templar)
        return Host("localhost", fleet_settings=read_settings("gpu_report", variables))

    def _judge(self, report: dict[str, Any], task_vars: Any) -> None:
        # Ansible only warns of a source that it cannot parse, and tells plugins no other way.
        parsed = task_vars["hostvars"]._inventory._inventory.processed_sources
        sources = task_vars["ansible_inventory_sources"]
        if broken := [each for each in sources if each not in parsed and not os.path.isdir(each)]:
            raise GpuError(f"The inventory {', '.join(broken)} did not parse. See the warnings.")
        if not report["hosts"]:
            raise GpuError("The inventory has no hosts, so nothing was checked. Check its source.")
        if report["drift"]:
            raise GpuError("The fleet has drifted. See the table above.")


def _close_site(hosts: list[Host], report: dict[str, Any]) -> dict[str, Any]:
    failing = [host.name for host in hosts if host.outcome not in _AS_ASKED]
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
