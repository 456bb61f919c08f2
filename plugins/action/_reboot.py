# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The one place where a host is rebooted. The guard is in the same task, so no wait parts them."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action.reboot import ActionModule as Reboot

from ..module_utils._base.errors import GpuError
from ..module_utils._base.plan import Impact
from ..module_utils._base.values import switch
from ..module_utils._maintenance.record import MAINTAIN
from ..plugin_utils._controller.task import Task, failed
from ..plugin_utils._roll.clearance import Clearance
from ..plugin_utils._roll.machine import Goal
from ..plugin_utils._roll.remote import Remote


class ActionModule(Reboot):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        task = Task(self, task_vars)
        try:
            if not task.check:
                _guard(task)
        except GpuError as error:
            return failed(error)
        return dict(super().run(tmp, task_vars))


def _guard(task: Task) -> None:
    debt = task.vars.get("__gpu_job", "rocm")
    accepts_harm = switch(task.variables["rocm_allow_busy_gpu"], "rocm_allow_busy_gpu") == "on"
    allowed = accepts_harm and debt == "rocm"
    Clearance(task).clear(Impact.REBOOT, debt, allowed=allowed, goal=Goal.REBOOT)
    Remote(task, fenced=False).do("guard_reboot", allowed=allowed, tries=debt == MAINTAIN)
