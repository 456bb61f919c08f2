"""The verdict on an OpenFOAM run."""

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._slurm.openfoam import judge

STEPS = "nProcs : 2\n\nTime = 1\n\ntime step continuity errors : 0.1\n\nTime = 2\n\n"


def verdict(solver, exit_code=0, ranks=2, iterations=2):
    logs = {"slurm.out": "from Slurm", "log.decomposePar": "End\n", "log.simpleFoam": solver}
    return judge(logs, exit_code=exit_code, ranks=ranks, iterations=iterations)


def test_a_run_to_its_end_passes():
    assert verdict(f"{STEPS}End\n") == "simpleFoam ran 2 iterations on 2 ranks."


def test_converging_early_passes():
    log = f"{STEPS}SIMPLE solution converged in 2 iterations\nEnd\n"

    assert verdict(log, iterations=500) == "simpleFoam ran 2 iterations on 2 ranks."


@pytest.mark.parametrize(
    ("solver", "changes", "message"),
    [
        ("", {}, "did not start"),
        (STEPS, {}, "broke off at iteration 2"),
        ("nProcs : 2\nEnd\n", {}, "broke off at iteration 0"),
        (f"{STEPS}End\n", {"iterations": 3}, "broke off at iteration 2 of 3"),
        (f"{STEPS}End\n", {"ranks": 4}, "on 2 of 4 ranks"),
        (f"{STEPS}End\n", {"exit_code": 1}, "(?s)exit code 1.*from Slurm.*Time = 2"),
        (f"{STEPS}[1] --> FOAM FATAL ERROR:\n[1] no such patch\n", {}, "no such patch"),
    ],
)
def test_anything_less_fails(solver, changes, message):
    with pytest.raises(GpuError, match=message):
        verdict(solver, **changes)
