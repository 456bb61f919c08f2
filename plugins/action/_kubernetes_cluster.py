# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The cluster step. As an action it runs in Ansible's own Python, whatever the inventory says."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils._inventory.host import recorded_hosts
from ..plugin_utils._kubernetes.fleet import converge


class ActionModule(ActionBase):  # type: ignore[misc]
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        _result, args = self.validate_argument_spec({"refused": {"type": "dict", "default": {}}})
        # The Node of a host that is not as asked stays as it is.
        requests = {
            host.name: host.cluster_request
            for host in recorded_hosts(task_vars)
            if host.cluster_request and host.is_settled and host.name not in args["refused"]
        }
        check = self._task.check_mode
        report = converge(requests, check=check, limited=bool(task_vars.get("ansible_limit")))
        return {
            "changed": bool(report.diffs),
            "diff": report.diffs if self._task.diff else [],
            "outcome": "would_change" if check else "changed",
            "changes": report.changes,
            "notes": report.notes,
            "failures": report.failures,
        }
