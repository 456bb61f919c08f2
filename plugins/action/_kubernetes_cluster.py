# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The cluster step. As an action it runs in Ansible's own Python, whatever the inventory says."""

from __future__ import annotations

import json
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._kubernetes.fleet import converge


class ActionModule(ActionBase):  # type: ignore[misc]
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        _result, args = self.validate_argument_spec({"variable": {"type": "str", "required": True}})
        # The batch has no host that failed or was unreachable, so their Nodes stay as they are.
        found = {
            host: task_vars["hostvars"][host].get(args["variable"])
            for host in task_vars["ansible_play_batch"]
        }
        requests = {host: json.loads(text) for host, text in found.items() if text}
        report = converge(
            requests, check=self._task.check_mode, limited=bool(task_vars.get("ansible_limit"))
        )
        return {
            "changed": bool(report.diffs),
            "diff": report.diffs if self._task.diff else [],
            "notes": report.notes,
            "failures": report.failures,
        }
