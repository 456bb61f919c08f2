"""More seeded histories of one node, beyond the sample that the unit tests play."""

import pytest

from rig.model.fleet_histories import play_fleet
from rig.model.histories import play
from rig.model.runs import worlds


@pytest.mark.parametrize("scheduler", ["slurm", "kubernetes"])
def test_no_history_breaks_an_invariant(tmp_path, scheduler):
    with worlds(tmp_path) as new_world:
        reboots = sum(play(new_world, scheduler, seed).reboots for seed in range(200, 1000))
    assert reboots


def test_no_series_of_runs_has_more_nodes_out_than_the_window_allows(tmp_path):
    with worlds(tmp_path) as new_world:
        assert max(play_fleet(new_world, seed).most_out for seed in range(25, 150)) == 3
