# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Note what a host needs of the copy. As an action, it contacts the host only if it must."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase

from ..module_utils._base.errors import GpuError
from ..module_utils._base.values import is_unset
from ..plugin_utils._controller.variables import Variables
from ..plugin_utils._mirror.needs import read_needs
from ..plugin_utils._roll.remote import failure_message

_ARGUMENTS = {"sysroot": "gpu_sysroot", "vendor": "gpu_vendor", "models": "amd_gpu_models"}
_REMEDY = "To make the copy without asking the hosts, set rocm_mirror_copy_platforms."


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        variables = Variables(task_vars, self._templar)
        needs = read_needs(variables, partial(self._ask_host, task_vars, variables))
        record = json.dumps(asdict(needs), default=str)
        return {"changed": False, "record": record, "misspelt": list(variables.misspellings())}

    def _ask_host(self, task_vars: Any, variables: Variables) -> Mapping[str, Any]:
        given = {option: variables[name] for option, name in _ARGUMENTS.items()}
        arguments = {option: value for option, value in given.items() if not is_unset(value)}
        try:
            result: Mapping[str, Any] = self._execute_module(
                "gpufleet.node._mirror_needs", arguments, None, task_vars
            )
        except AnsibleConnectionFailure:
            result = {"unreachable": True}
        except AnsibleError as error:  # such as a missing sudo password
            result = {"failed": True, "msg": str(error)}
        if result.get("unreachable"):
            raise GpuError(f"Unreachable. {_REMEDY}")
        if result.get("failed"):
            raise GpuError(f"{failure_message(result)} {_REMEDY}")
        return result
