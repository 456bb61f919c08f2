"""A burn-in as a part of a roll's proof, and of a repair's."""

import json

import pytest

from rig.burn_in import ADDRESSES, MEMORY
from rig.model.runs import PIN, Run, at

SLOW = {("gpu1", ADDRESSES[2], MEMORY): 0.9}


@pytest.fixture
def burn_in(tmp_path):
    return {"gpu_acceptance_burn_in": "10m", "gpu_acceptance_dir": str(tmp_path / "results")}


def repair(world, variables):
    return Run(world, {"__gpu_job": "repair", "gpu_drain": None, **variables}).site()


def test_setting_it_is_enough_and_its_results_are_kept(world, burn_in, tmp_path):
    assert Run(world, {**PIN, **burn_in}).site().outcome == "changed"

    (host,) = json.loads((tmp_path / "results/burn-in.json").read_text())["hosts"]
    assert (world.burn_ins, host["passed"], world.scheduler.takes_work) == ([600], True, True)


@pytest.mark.parametrize(
    "off", [{"gpu_maintenance_acceptance": False}, {"gpu_acceptance_burn_in": "False"}]
)
def test_false_leaves_it_out(world, burn_in, off):
    Run(world, {**PIN, **burn_in, **off}).site()

    assert (world.burn_ins, world.proofs, world.scheduler.takes_work) == ([], [], True)


def test_a_slow_node_is_held_and_owes_a_burn_in_to_a_run_that_forgets_it(world, burn_in):
    world.figures.slow = SLOW
    forgetful = {"gpu_acceptance_dir": burn_in["gpu_acceptance_dir"]}

    for variables in ({**PIN, **burn_in}, forgetful):
        assert "slow in memory bandwidth" in Run(world, variables).site().problems[0]
    assert "slow in memory bandwidth" in repair(world, forgetful).problems[0]
    assert not world.scheduler.takes_work

    world.figures.slow = {}
    assert Run(world, forgetful).site().outcome == "failed"  # It owes the repair by now.
    assert repair(world, forgetful).outcome == "changed"
    assert (world.scheduler.takes_work, world.record) == (True, None)


def test_a_repair_runs_it_once(world, burn_in):
    world.is_sick = True

    assert repair(world, burn_in).outcome == "changed"
    assert (world.burn_ins, world.scheduler.takes_work) == ([600], True)


@pytest.mark.parametrize(("job", "task"), [("", "check"), ("repair", "finish_repair")])
def test_no_load_meets_a_job_on_a_node_that_someone_has_put_back(world, burn_in, job, task):
    world.is_sick = bool(job)
    at(world, "task", task, lambda: (world.put_back(), world.scheduler.start_job()))

    Run(world, {**PIN, **burn_in, "__gpu_job": job}).site()

    assert (world.burn_ins, world.scheduler.takes_work) == ([], False)
    assert world.scheduler.work(gpu=True)


def test_a_host_that_goes_silent_under_load_gets_no_second_try(world, burn_in):
    at(world, "proof", "check", world.drop_connection)

    assert "stopped answering in the burn-in" in Run(world, {**PIN, **burn_in}).site().problems[0]
    assert (world.burn_ins, world.scheduler.takes_work) == ([600], False)


@pytest.mark.parametrize(
    "bad", [{"gpu_acceptance_burn_in": True}, {"gpu_acceptance_dir": "/dev/null/results"}]
)
def test_bad_settings_are_refused_before_the_drain(world, burn_in, bad):
    host = Run(world, {**PIN, **burn_in, **bad}).site()

    assert (host.outcome, next(iter(bad)) in host.problems[0]) == ("refused", True)
    assert world.scheduler.log == []
