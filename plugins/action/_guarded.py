# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Run a module that changes a host, once the way is clear. meta/runtime.yml says which."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.action.normal import ActionModule as Normal

from ..module_utils._base.errors import GpuError, RefusedError
from ..module_utils._base.plan import Impact
from ..plugin_utils._roll.clearance import Clearance
from ..plugin_utils._roll.session import failed

_ROLES = {"rocm_release": "rocm"}  # The other modules are named after theirs.
_MOST_RUNS = 4  # One for each impact, and two for a drain that someone lifts in between.


class ActionModule(Normal):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        module, args = self._task.action.rpartition(".")[2], self._task.args
        role = _ROLES.get(module, module.lstrip("_"))
        allowed = boolean(args.get("allow_busy_gpu"), strict=False)
        try:
            clearance = Clearance(self, task_vars)
            clearance.begin(role)
            if self._task.async_val:  # Its result comes too late to run it again.
                reboots = boolean(args.get("reboot"), strict=False)
                impact = Impact.REBOOT if reboots else Impact.GPU
                with suppress(RefusedError):  # The host then stops, if it has a change to make.
                    clearance.clear(impact, role, allowed=allowed)
            for _run in range(_MOST_RUNS):
                result = dict(super().run(tmp, task_vars))
                if not (uncleared := result.pop("uncleared", None)):
                    break
                clearance.clear(Impact(uncleared), role, allowed=allowed)
        except GpuError as error:
            return failed(error)
        return result
