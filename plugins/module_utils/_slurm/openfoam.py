"""Judge an OpenFOAM run by its logs. An exit code of 0 does not show that a solver ran."""

from __future__ import annotations

import re
from collections.abc import Mapping

from .._base.errors import GpuError

SOLVER_LOG = "log.simpleFoam"
LOGS = ("slurm.out", "log.blockMesh", "log.decomposePar", SOLVER_LOG)  # in the order of writing
_EXCERPT_LINES = 20


def judge(logs: Mapping[str, str], *, exit_code: int, ranks: int, iterations: int) -> str:
    """Say what was solved, or raise with the tool's own words."""
    for name, text in logs.items():
        if fatal := re.search(r"^.*FOAM FATAL", text, re.MULTILINE):
            excerpt = _lines(text[fatal.start() :])[:_EXCERPT_LINES]
            raise GpuError("\n".join([f"{name} reports:", *excerpt]))
    solver = logs.get(SOLVER_LOG, "")
    steps = re.findall(r"^Time = ([0-9]+)", solver, re.MULTILINE)
    last = int(steps[-1]) if steps else 0
    processes = re.search(r"^nProcs\s*: ([0-9]+)", solver, re.MULTILINE)
    converged = last > 0 and "solution converged in" in solver
    if exit_code:
        problem = f"The job ended with exit code {exit_code}."
    elif not processes:
        problem = "simpleFoam did not start."
    elif int(processes[1]) != ranks:
        problem = f"simpleFoam ran on {processes[1]} of {ranks} ranks."
    elif not (converged or last >= iterations) or "End" not in _lines(solver):
        problem = f"simpleFoam broke off at iteration {last} of {iterations}."
    else:
        return f"simpleFoam ran {last} iterations on {ranks} ranks."
    written = [name for name in LOGS if logs.get(name, "").strip()]
    ends = (
        line
        for name in dict.fromkeys(written[:1] + written[-1:])
        for line in (f"{name} ends:", *_lines(logs[name])[-_EXCERPT_LINES:])
    )
    raise GpuError("\n".join([problem, *ends]))


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.splitlines() if line.strip()]
