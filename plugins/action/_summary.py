# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Print the fleet's table, and write its JSON."""

from __future__ import annotations

import json
import os
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._core.errors import GpuError
from ..module_utils._core.files import replace_file
from ..module_utils._core.plan import Finding
from ..plugin_utils._fleet import roll
from ..plugin_utils._fleet.host import REGISTER, Host, recorded
from ..plugin_utils._fleet.settings import is_strict, json_path, read_settings
from ..plugin_utils._fleet.variables import Variables
from ..plugin_utils._report.document import document
from ..plugin_utils._report.table import table, totals, wrap
from ..plugin_utils._report.terminal import show

_AS_ASKED = ("ok", "changed", "would_change")
_NOTHING_ASKED = (
    "Nothing but the hardware was checked, as no variable asks anything of an AMD host. If your "
    "settings are role parameters, give them to gpu_report too, or move them to the inventory."
)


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
        show([*(table(hosts, details=args["report"]) if hosts else ()), *totals(hosts)])
        if not args["report"]:
            return {"not_as_asked": [h.name for h in hosts if h.outcome not in _AS_ASKED]}
        try:
            self._close_report(hosts, task_vars)
        except GpuError as error:
            return {"failed": True, "msg": str(error)}
        return {}

    def _close_report(self, hosts: list[Host], task_vars: Any) -> None:
        amd_hosts = [host for host in hosts if host.vendor == "amd"]
        if amd_hosts and not any(host.checked for host in amd_hosts):
            show(wrap(_NOTHING_ASKED))
        report, holders = document(hosts), hosts or [self._controller(task_vars)]
        if path := json_path(holders):
            replace_file(path, f"{json.dumps(report, indent=4)}\n".encode(), 0o644)
            show([f"The report is in {path}"])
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
            _close_run(host, nodes.get(name, {}), check=task_vars["ansible_check_mode"])
        hosts.append(host)
    return hosts


def _close_run(host: Host, node: dict[str, Any], *, check: bool) -> None:
    is_still_drained = node.get("unfinished") and not (host.roll or host.problems)
    if (host.pending and host.changes) or is_still_drained:
        host.outcome = "not_run"
        host.add(Finding("failure", "drift", "Not run, as an earlier batch did not finish."))
    elif not host.problems:
        roll.record(host, node, check=check)
    # Only now: the changes, the health check among them, are still made on such a host.
    if not host.problems and any(finding.kind == "gpu_count" for finding in host.findings):
        host.outcome = "failed"
