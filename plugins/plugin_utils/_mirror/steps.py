"""The two tasks of the role rocm_mirror_copy."""

from __future__ import annotations

import json
from dataclasses import asdict
from functools import partial

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import is_unset
from .._controller.task import Result, Task, failure_message
from .._controller.terminal import show
from .folder import carry_out
from .needs import REGISTER, Needs, read_needs
from .planner import plan_copy
from .request import make_request

_ARGUMENTS = {"sysroot": "gpu_sysroot", "vendor": "gpu_vendor", "models": "amd_gpu_models"}
_REMEDY = "To make the copy without asking the hosts, set rocm_mirror_copy_platforms."


def note_needs(task: Task) -> Result:
    """The host is contacted only if its variables do not say it all."""
    needs = read_needs(task.variables, partial(_ask_host, task))
    record = json.dumps(asdict(needs), default=str)
    return {"changed": False, "record": record, "misspelt": list(task.variables.misspellings())}


def _ask_host(task: Task) -> Result:
    given = {option: task.variables[name] for option, name in _ARGUMENTS.items()}
    given = {option: value for option, value in given.items() if not is_unset(value)}
    result = task.attempt("_step", "mirror_survey", given)
    if result.get("unreachable"):
        raise GpuError(f"Unreachable. {_REMEDY}")
    if result.get("failed"):
        raise GpuError(f"{failure_message(result)} {_REMEDY}")
    return result


def copy(task: Task) -> Result:
    noted = {n: task.vars["hostvars"][n][REGISTER] for n in task.vars["ansible_play_batch"]}
    hosts = {name: Needs(**json.loads(each["record"])) for name, each in noted.items()}
    warnings = [warning for each in noted.values() for warning in each["misspelt"]]
    try:
        request = make_request(hosts)
        survey = plan_copy(request)
        work, warnings = survey.work, warnings + survey.warnings
        result = {
            "changed": bool(work.paths),
            "diff": {"prepared": "\n".join([*work.paths, ""])} if task.own.diff else {},
            "download_bytes": work.bytes_to_fetch(),
            "total_bytes": survey.total_bytes,
        }
        show(survey.lines)
        if work.paths and not task.check:
            carry_out(work, request.origin, lambda line: show([line]))
    except GpuError as error:
        result = {"failed": True, "msg": str(error)}
    except OSError as error:
        result = {"failed": True, "msg": f"{error}. Put that right, then run again."}
    return {**result, "warnings": list(dict.fromkeys(warnings))}
