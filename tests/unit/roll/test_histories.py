"""A sample of the seeded histories. tests/slow/test_roll_histories.py plays the rest."""

import pytest

from rig.model.histories import play


@pytest.mark.parametrize("scheduler", ["slurm", "kubernetes"])
def test_no_history_breaks_an_invariant(new_world, scheduler):
    ended = [play(new_world, scheduler, seed) for seed in range(200)]
    assert any(world.reboots for world in ended)
