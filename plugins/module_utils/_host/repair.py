"""What a repair asks of a host."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from .._acceptance.proof import has_rocm
from .._acceptance.user import find_user
from .._base.plan import Plan
from .._health import trial
from .._health.check import check
from .._health.kubelet import has_kubelet
from .._health.units import JOB, PROGRAM
from .._maintenance import drain, store
from .._system import systemd
from .gate import Gate

_NO_ROCM = (
    "Nothing here can prove the GPUs, as the host has no ROCm. Install that with rocm_version, or "
    "test them in your own way and run gpu-health --clear."
)


def survey_repair(options: Mapping[str, Any]) -> Plan:
    """Its refusals count only if the controller finds that the node needs a repair."""
    plan = Plan()
    with plan.refusing():
        plan.state = check(*Gate(**options["gate"]).completed()).as_dict()
        plan.state["has_kubelet"] = has_kubelet()
        find_user(options["acceptance_user"], [])
        if not has_rocm():
            plan.refuse(_NO_ROCM)
    return plan


def begin(**gate: Any) -> None:
    sysroot, _expected, ignore = Gate(**gate).completed()
    trial.begin(sysroot, ignore)


def examine(**gate: Any) -> None:
    trial.require_health(Gate(**gate).completed().verdict(trial.check))


def acquit(**gate: Any) -> None:
    """The health check lets go of the node now, so that it returns with the roll's own step."""
    trial.acquit(*Gate(**gate).completed())
    if (record := store.load()) and record.scheduler == "slurm":
        drain.drop_health(drain.reach(record.node)[0])
    if os.path.exists(PROGRAM.path):
        systemd.try_to("restart", JOB)
