"""A task, as our action plugins see it. Ansible gives a plugin these as underscored members."""

from __future__ import annotations

import gc
from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase

from ...module_utils._base.errors import GpuError
from .variables import Variables

Result = Mapping[str, Any]


class Task:
    def __init__(self, action: ActionBase, task_vars: Any) -> None:
        # Ansible has forked this process. Unfrozen, collecting garbage would copy all that it has.
        gc.freeze()
        self._action, self.own, self.vars = action, action._task, task_vars
        self.variables = Variables(task_vars, action._templar)
        self.check: bool = self.own.check_mode
        self.step: str = self.own.args.get("step", "")
        self.given: Mapping[str, Any] = self.own.args.get("given", {})
        given = self.own.environment or []
        self._environment = given if isinstance(given, list) else [given]

    @property
    def host_name(self) -> str:
        return str(self.vars["inventory_hostname"])

    @property
    def is_limited(self) -> bool:
        return bool(self.vars.get("ansible_limit"))

    @property
    def may_run_elsewhere(self) -> bool:
        """Than on the host that it is for."""
        return bool(self.own.delegate_to) or self._action._connection.transport == "local"

    def tell_host(self, environment: Mapping[str, str]) -> None:
        """For the modules that run from here on."""
        self.own.environment = [*self._environment, environment]

    def run(self, module: str, step: str, given: Result, secret: str | None = None) -> Result:
        """One of our internal modules. It raises what Ansible does."""
        arguments = {"step": step, "given": given, "secret": secret}
        return dict(
            self._action._execute_module(f"gpufleet.node.{module}", arguments, None, self.vars)
        )

    def attempt(self, module: str, step: str, given: Result, secret: str | None = None) -> Result:
        """For a host that must stay in the play whatever happens."""
        try:
            return self.run(module, step, given, secret)
        except AnsibleConnectionFailure:
            return {"unreachable": True}
        except AnsibleError as error:  # such as a missing sudo password
            return {"failed": True, "msg": str(error)}


class Action(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        try:
            return dict(self.work(Task(self, task_vars)))
        except GpuError as error:
            return failed(error)

    def work(self, task: Task) -> Result:
        raise NotImplementedError


def failed(error: GpuError) -> dict[str, Any]:
    return {"failed": True, "msg": str(error), **error.details}


def failure_message(result: Result) -> str:
    """A module that could not start, as when sudo refuses, leaves the cause in its output."""
    parts = (result.get(key) for key in ("msg", "module_stdout", "module_stderr"))
    return "\n".join(str(part).strip() for part in parts if part) or "A task failed. See above."
