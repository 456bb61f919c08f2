# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The one place where a host is rebooted. The guard is in the same task, so no wait parts them."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action.reboot import ActionModule as Reboot

from ..module_utils._base.errors import GpuError
from ..module_utils._base.plan import Impact
from ..module_utils._base.values import switch
from ..plugin_utils._controller.variables import Variables
from ..plugin_utils._roll.clearance import Clearance
from ..plugin_utils._roll.machine import Goal
from ..plugin_utils._roll.remote import Remote
from ..plugin_utils._roll.session import failed, module_runner


class ActionModule(Reboot):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        try:
            if not self._task.check_mode:
                self._guard(task_vars)
        except GpuError as error:
            return failed(error)
        return dict(super().run(tmp, task_vars))

    def _guard(self, task_vars: Any) -> None:
        name = "rocm_allow_busy_gpu"
        allowed = switch(Variables(task_vars, self._templar)[name], name) == "on"
        Clearance(self, task_vars).clear(Impact.REBOOT, "rocm", allowed=allowed, goal=Goal.REBOOT)
        Remote(module_runner(self, task_vars), fenced=False).do("guard_reboot", allowed=allowed)
