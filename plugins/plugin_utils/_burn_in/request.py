"""What the steps `acceptance` and `burn_in` are given, and what the second one answers."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ...module_utils._burn_in.result import HostResult
from ...module_utils._health.memory import as_time
from .._controller.task import Result, failure_message
from .._inventory.maintenance import Settings

_KERNELS = Path(__file__).parents[3] / "roles/gpu_acceptance/files"
_SILENT = "The host stopped answering in the burn-in. Look at its console and the BMC's log."
_UNFINISHED = "The burn-in never ended. The host may have rebooted in it: see its journal."


def for_proof(settings: Settings, gpu: Mapping[str, Any] | None) -> dict[str, Any]:
    """`gpu` is ansible_facts.gpu."""
    return {
        "gpu": gpu,
        "kernel": (_KERNELS / "kernel.hip").read_text(),
        "user": settings.acceptance_user,
        "timeout": settings.acceptance_timeout,
        "expected_gpus": settings.gate.expected_gpus,
    }


def for_burn_in(settings: Settings, gpu: Mapping[str, Any] | None) -> dict[str, Any]:
    return {
        "proof": for_proof(settings, gpu),
        "kernels": (_KERNELS / "burn_in.hip").read_text(),
        "seconds": settings.burn_in,
        "gate": asdict(settings.gate),
        "daemons": settings.services,
    }


def answered(host: str, answer: Result) -> HostResult:
    """Also where the step has failed, or its host has gone."""
    if "result" in answer:
        return HostResult.parse({**json.loads(answer["result"]), "host": host})
    cause = failure_message(answer) if answer.get("finished", True) else _UNFINISHED
    cause = _SILENT if answer.get("unreachable") else cause
    return HostResult(host, as_time(time.time()), 0, [cause])
