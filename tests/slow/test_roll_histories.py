"""More seeded histories of one node, beyond the sample that the unit tests play."""

import pytest

from rig.model.histories import play
from rig.model.runs import worlds


@pytest.mark.parametrize("scheduler", ["slurm", "kubernetes"])
def test_no_history_breaks_an_invariant(tmp_path, scheduler):
    with worlds(tmp_path) as new_world:
        reboots = sum(play(new_world, scheduler, seed).reboots for seed in range(200, 1000))
    assert reboots
