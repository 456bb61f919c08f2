# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Make the copy. As an action, it can say the size first and show its progress."""

from __future__ import annotations

import json
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._base.errors import GpuError
from ..plugin_utils._controller.terminal import show
from ..plugin_utils._mirror.folder import carry_out
from ..plugin_utils._mirror.needs import REGISTER, Needs
from ..plugin_utils._mirror.planner import plan_copy
from ..plugin_utils._mirror.request import make_request


class ActionModule(ActionBase):  # type: ignore[misc]
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        noted = {n: task_vars["hostvars"][n][REGISTER] for n in task_vars["ansible_play_batch"]}
        hosts = {name: Needs(**json.loads(each["record"])) for name, each in noted.items()}
        warnings = [warning for each in noted.values() for warning in each["misspelt"]]
        try:
            request = make_request(hosts)
            survey = plan_copy(request)
            work, warnings = survey.work, warnings + survey.warnings
            result = {
                "changed": bool(work.paths),
                "diff": {"prepared": "\n".join(work.paths)} if self._task.diff else {},
                "download_bytes": work.bytes_to_fetch(),
                "total_bytes": survey.total_bytes,
            }
            show(survey.lines)
            if work.paths and not self._task.check_mode:
                carry_out(work, request.origin, lambda line: show([line]))
        except GpuError as error:
            result = {"failed": True, "msg": str(error)}
        except OSError as error:
            result = {"failed": True, "msg": f"{error}. Put that right, then run again."}
        return {**result, "warnings": list(dict.fromkeys(warnings))}
