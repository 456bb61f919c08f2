# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Between planning the fleet and changing it: what only a look at all hosts can refuse."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._base.errors import GpuError
from ..plugin_utils._controller.terminal import show
from ..plugin_utils._fleet.settings import batch_sizes, json_path
from ..plugin_utils._inventory.host import recorded_hosts
from ..plugin_utils._kubernetes.fleet import converge, preflight
from ..plugin_utils._kubernetes.report import Report
from ..plugin_utils._report.table import table
from ..plugin_utils._roll.course import can_advance
from ..plugin_utils._roll.preflight import in_order, look


class ActionModule(ActionBase):  # type: ignore[misc]
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        hosts = recorded_hosts(task_vars)
        requests = {host.name: host.cluster_request for host in hosts if host.cluster_request}
        check, limited = self._task.check_mode, bool(task_vars.get("ansible_limit"))
        # The preflight tries the rights to write, which a dry run does not need.
        cluster = converge(requests, check, limited) if check else preflight(requests, limited)
        nodes = look(hosts, Report(failures=cluster.failures))
        refused = {name: message.splitlines() for name, message in cluster.failures.items()}
        try:
            json_path(hosts)  # for its refusals
            serial = batch_sizes(hosts)
        except GpuError as error:  # These settings hold for the whole run.
            serial = []
            for host in (host for host in hosts if host.outcome != "unreachable"):
                refused.setdefault(host.name, []).append(str(error))
        for host in hosts:
            host.take_fleet_step({"refused": refused})

        unfinished = {
            host.name
            for host in hosts
            if host.name in nodes and not host.problems and can_advance(host, nodes[host.name])
        }
        changing = [
            host.name for host in in_order(hosts, nodes) if host.pending or host.name in unfinished
        ]
        rolls_out = changing and not check
        if rolls_out and (left_out := [host for host in hosts if host.problems]):
            show(["These hosts are left as they are:", *table(left_out)])
        return {
            "refused": refused,
            # As JSON, because Ansible would search a reason for templates.
            "nodes": {name: json.dumps(asdict(node)) for name, node in nodes.items()},
            # With a comma, Ansible splits a pattern at nothing else.
            "hosts": "".join(f"{name}," for name in changing),
            "serial": serial if rolls_out else 0,
            "has_cluster": bool(requests),
        }
