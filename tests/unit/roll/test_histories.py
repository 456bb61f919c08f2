"""A sample of the seeded histories. tests/slow/test_roll_histories.py plays the rest."""

import pytest

from rig.model.fleet_histories import play_fleet
from rig.model.histories import play


@pytest.mark.parametrize("scheduler", ["slurm", "kubernetes"])
def test_no_history_breaks_an_invariant(new_world, scheduler):
    ended = [play(new_world, scheduler, seed) for seed in range(200)]
    assert any(world.reboots for world in ended)


def test_no_series_of_runs_has_more_nodes_out_than_the_window_allows(new_world):
    histories = [play_fleet(new_world, seed) for seed in range(25)]
    assert max(history.most_out for history in histories) == 3
