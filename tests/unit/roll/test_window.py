"""A roll across a fleet, with the real actions on the model's nodes."""

import pytest

from rig.model.fleet import CHANGE_SECONDS, DroppedOut, Fleet
from rig.model.runs import NEW, kill

DAY = 86400


@pytest.fixture
def fleet(new_world):
    return Fleet(new_world, 4)


def order(fleet):
    return list(fleet.when("out"))


def at(fleet, name, task, event):
    def happen(world, place):
        if (world.name, place, world.runs[-1].task) == (name, "task", task):
            fleet.happen = lambda _world, _place: None
            event()

    fleet.happen = happen


def hold(fleet, name):
    fleet[name].failing.add("rocm")
    assert fleet.site(limit=[name]) == {name: "failed"}


def test_idle_nodes_go_first_and_then_those_whose_work_ends_soonest(fleet):
    for name, seconds in {"gpu1": 90, "gpu2": 30, "gpu4": 60}.items():
        fleet.start_job(name, seconds)

    assert set(fleet.site().values()) == {"changed"}
    assert order(fleet) == ["gpu3", "gpu2", "gpu4", "gpu1"]


def test_the_order_follows_the_jobs_that_start_and_end_during_the_roll(fleet):
    fleet.change_seconds["gpu1"] = 30
    fleet.start_job("gpu4", 10, limit=5 * DAY)
    fleet.start_job("gpu3", 70)
    at(fleet, "gpu1", "rocm_release", lambda: fleet.start_job("gpu2", 100))

    fleet.site()

    assert order(fleet) == ["gpu1", "gpu4", "gpu3", "gpu2"]


def test_no_node_waits_for_another_in_the_window(fleet):
    fleet.change_seconds["gpu1"] = 100
    fleet.start_job("gpu4", 60)

    fleet.site(gpu_serial=2)

    out, back = fleet.when("out"), fleet.when("back")
    assert list(back) == ["gpu2", "gpu3", "gpu4", "gpu1"]
    assert back["gpu2"] < out["gpu3"] < back["gpu2"] + 1
    assert back["gpu3"] - out["gpu3"] < CHANGE_SECONDS + 1


def test_the_canary_is_back_before_the_second_node_is_drained(new_world):
    fleet = Fleet(new_world, 7)

    fleet.site(gpu_serial=[1, 2, "60%"])

    events = [what for _time, _name, what in fleet.log if what != "changed"]
    out = [events[: n + 1].count("out") - events[: n + 1].count("back") for n in range(len(events))]
    assert (out[:4], max(out)) == ([1, 0, 1, 2], 4)


def test_a_node_that_outlasts_its_timeout_does_not_end_the_roll(fleet):
    fleet.start_job("gpu1", DAY, limit=1)
    for name in ("gpu2", "gpu3", "gpu4"):
        fleet.start_job(name, 5)

    outcomes = fleet.site(gpu_serial=2, gpu_maintenance_timeout=8)

    assert outcomes == {"gpu1": "waiting", **dict.fromkeys(("gpu2", "gpu3", "gpu4"), "changed")}
    assert fleet.out() == ["gpu1"]


def test_an_overdue_node_is_changed_if_it_empties_while_the_roll_goes_on(fleet):
    fleet.change_seconds["gpu2"] = 100
    for name, seconds in {"gpu1": 30, "gpu3": 40, "gpu4": 50}.items():
        fleet.start_job(name, seconds)

    assert fleet.site(gpu_serial=2, gpu_maintenance_timeout=8)["gpu1"] == "changed"
    assert "  gpu1: overdue, waits for job 7 (train, of alice)" in fleet.said


@pytest.mark.parametrize("later", ["whole", "limited", "unreachable"])
def test_a_waiting_node_keeps_its_place_in_later_runs(fleet, later):
    fleet.start_job("gpu1", DAY)
    assert fleet.site(limit=["gpu1"], gpu_maintenance_timeout=0) == {"gpu1": "waiting"}
    fleet["gpu1"].is_reachable = later != "unreachable"

    outcomes = fleet.site(limit=["gpu2"] * (later == "limited"), gpu_maintenance_timeout=0)

    assert (outcomes["gpu2"], fleet.out(), fleet.changed()) == ("not_run", ["gpu1"], [])
    assert (
        fleet.hosts["gpu2"].problems[0].startswith("Not run, as the window of 1 is taken by gpu1.")
    )


@pytest.mark.parametrize(
    ("mark", "others"), [("changing rocm", "not_run"), ("failed: x", "changed")]
)
def test_a_node_without_a_record_keeps_its_place_unless_it_has_failed(fleet, mark, others):
    fleet.start_job("gpu1", DAY)
    fleet["gpu1"].scheduler.update("DRAIN", f"gpufleet: {mark} (GPUs: 2)")

    assert fleet.site(gpu_maintenance_timeout=0)["gpu2"] == others
    assert fleet["gpu1"].record.phase == "waiting"


def test_a_change_that_disturbs_no_job_needs_no_place(fleet):
    fleet.start_job("gpu1", DAY)
    fleet.site(limit=["gpu1"], gpu_maintenance_timeout=0)
    fleet["gpu2"].is_harmless = True

    assert fleet.site(gpu_maintenance_timeout=0)["gpu2"] == "changed"


def test_a_drain_that_the_plan_did_not_foresee_waits_for_a_place(fleet):
    fleet["gpu2"].surprises = True

    assert set(fleet.site().values()) == {"changed"}

    assert [what for *_, what in fleet.log if what != "changed"] == ["out", "back"] * 4


def test_nodes_left_draining_are_changed_only_after_the_canary(fleet):
    for name in fleet.worlds:
        fleet.start_job(name, 10)
        fleet[name].failing.add("rocm")
    fleet.site(gpu_serial=3, gpu_maintenance_timeout=0)
    fleet.wait(10)

    outcomes = fleet.site(gpu_serial=[1, 3])

    assert sorted(outcomes.values()) == ["failed", "not_run", "not_run", "not_run"]
    assert len(fleet.out()) == 1


@pytest.mark.parametrize("how", ["sick", "held", "drained"])
def test_an_unfit_node_neither_goes_first_nor_stops_the_others(fleet, how):
    if how == "held":
        hold(fleet, "gpu1")
    elif how == "drained":
        fleet["gpu1"].take_out()
    fleet["gpu1"].is_sick = how != "held"
    tried = []
    at(fleet, "gpu1", "rocm_release", lambda: tried.extend(fleet.when("back")))

    outcomes = fleet.site(gpu_serial=[1, 2])

    assert outcomes == {"gpu1": "failed", **dict.fromkeys(("gpu2", "gpu3", "gpu4"), "changed")}
    assert "gpu2" in tried


def test_a_fleet_that_is_all_sick_is_not_all_taken_out(fleet):
    for world in fleet.worlds.values():
        world.is_sick = True

    assert list(fleet.site().values()) == ["failed", "not_run", "not_run", "not_run"]


@pytest.mark.parametrize(("budget", "tried"), [(None, 1), (1, 2), (" '2' ", 3)])
def test_no_more_are_drained_once_the_budget_is_spent(fleet, budget, tried):
    for world in fleet.worlds.values():
        world.failing.add("rocm")

    outcomes = fleet.site(gpu_maintenance_max_failures=budget)

    assert list(outcomes.values()) == ["failed"] * tried + ["not_run"] * (4 - tried)
    assert "failed, and gpu_maintenance_max_failures is" in fleet.hosts["gpu4"].problems[0]


def test_a_budget_that_is_no_number_is_refused_before_any_drain(fleet):
    assert set(fleet.site(gpu_maintenance_max_failures="few").values()) == {"refused"}
    assert "gpu_maintenance_max_failures is 'few'" in fleet.hosts["gpu1"].problems[0]


def test_a_spent_budget_gives_back_the_nodes_that_are_not_yet_touched(fleet):
    fleet["gpu1"].failing.add("rocm")
    for name in ("gpu2", "gpu3", "gpu4"):
        fleet.start_job(name, DAY)

    outcomes = fleet.site(gpu_serial=3)

    assert outcomes == {"gpu1": "failed", **dict.fromkeys(("gpu2", "gpu3", "gpu4"), "not_run")}
    assert (sorted(order(fleet)), fleet.out()) == (["gpu1", "gpu2", "gpu3"], ["gpu1"])
    assert (fleet["gpu2"].record, fleet["gpu2"].scheduler.jobs) == (None, [True])


def test_giving_back_early_calls_off_no_reboot_that_was_asked_of_slurm(fleet):
    fleet["gpu1"].failing.add("rocm")
    fleet.start_job("gpu2", DAY)
    fleet["gpu2"].scheduler.flags.add("REBOOT_REQUESTED")

    assert fleet.site(limit=["gpu1", "gpu2"], gpu_serial=2)["gpu2"] == "not_run"

    assert "REBOOT_REQUESTED" in fleet["gpu2"].scheduler.flags


def test_a_host_that_drops_out_of_the_play_counts_as_failed(fleet):
    def drop():
        raise DroppedOut

    at(fleet, "gpu1", "rocm_release", drop)

    assert fleet.site() == dict.fromkeys(("gpu2", "gpu3", "gpu4"), "not_run")


def test_a_node_that_a_killed_run_has_left_goes_first(fleet):
    at(fleet, "gpu3", "check", kill)
    assert fleet.site(limit=["gpu3"]) is None

    fleet.site()

    assert fleet.log[0][1:] == ("gpu3", "back")


def test_progress_counts_the_nodes_and_says_what_each_waits_for(fleet):
    for name in ("gpu2", "gpu3", "gpu4"):
        fleet.start_job(name, 20)

    fleet.site(gpu_serial=2)

    assert "\n".join(
        [
            "Roll: 0 done, 2 out, 0 waiting, 2 to come.",
            "  gpu1: being changed",
            "  gpu2: draining, waits for job 7 (train, of alice)",
            "  Those to come wait for a place in the window of 2.",
        ]
    ) in "\n".join(fleet.said)
    assert fleet.said[-1] == "Roll: 4 done, 0 out, 0 waiting, 0 to come."


def test_a_check_gives_the_order_and_an_estimate(fleet):
    fleet["gpu1"].is_sick = True
    fleet.start_job("gpu2", 3 * 3600)
    fleet.start_job("gpu3", 600)

    fleet.site(check=True, gpu_serial=[1, 2])

    order, end, late = fleet.forecast
    assert order == (
        "Order: gpu4 (idle); gpu3 (empty in 10 min); gpu2 (empty in 3 h); "
        "gpu1 (sick, or drained by someone else)."
    )
    assert end.startswith("Estimated end: 2001-09-09 05:01 UTC, in 3 h,")
    assert late.endswith("be left waiting: gpu2.")
    assert (fleet.out(), fleet["gpu4"].installed["rocm"] == NEW) == ([], False)


def test_a_check_gives_no_end_for_work_without_a_limit(fleet):
    fleet.start_job("gpu2", DAY)
    fleet["gpu2"].scheduler.end = None

    fleet.site(check=True)

    assert "gpu2 (no time limit)" in fleet.forecast[0]
    assert fleet.forecast[1].startswith("The end cannot be estimated")
