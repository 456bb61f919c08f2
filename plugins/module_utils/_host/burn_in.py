"""What a burn-in asks of a host."""

from __future__ import annotations

import json
from contextlib import suppress
from functools import partial
from typing import Any

from .._acceptance.proof import prepare
from .._burn_in.company import alone
from .._burn_in.trial import BurnIn
from .._health import trial
from .._health.check import check
from .._health.kubelet import has_kubelet
from .._system.slurm import UnknownNodeError, find_node
from .gate import Gate


def survey(request: dict[str, Any]) -> dict[str, Any]:
    """Its refusals, and who might start work here."""
    prepare(**request["proof"])
    with alone(request["run"], request["daemons"]):
        return {"has_kubelet": has_kubelet(), "has_slurm": _has_slurm()}


def run(request: dict[str, Any]) -> dict[str, Any]:
    gate, proof = Gate(**request["gate"]).completed(), prepare(**request["proof"])
    examine = partial(gate.verdict, trial.check if request["is_repair"] else check)
    server = (request["proof"]["gpu"].get("firmware") or {}).get("server_model")
    with alone(request["run"], request["daemons"]):
        result = BurnIn(
            proof,
            request["kernels"],
            gate.sysroot,
            server,
            request["daemons"],
            examine,
            gate.ignore,
        ).run(request["seconds"], request["only"])
    # As JSON, because hostvars would search every part of a structure for templates.
    return {"result": json.dumps(result.as_dict())}


def _has_slurm() -> bool:
    with suppress(UnknownNodeError):  # A new node may run its slurmd before it is in slurm.conf.
        return bool((node := find_node(running_only=True)) and node.status())
    return False
