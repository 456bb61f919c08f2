"""No disruptive step is taken while work runs. The World fails a test in which one is."""

from unittest.mock import patch

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.plan import Impact
from ansible_collections.gpufleet.node.plugins.module_utils._maintenance import guard, store
from ansible_collections.gpufleet.node.plugins.module_utils._maintenance.record import LEASE, Phase
from rig.model.kubernetes import pod
from rig.model.runs import NEW, PIN, Run, at, kill

UNDRAINED = {**PIN, "gpu_drain": None}
ALLOWED = {"rocm_allow_busy_gpu": True}


def test_a_roll_waits_for_the_job_and_gives_the_node_back(world):
    world.scheduler.start_job()
    at(world, "wait", "empty", world.scheduler.end_jobs)

    host = Run(world, {**PIN, "gpu_maintenance_reason": "OPS-7"}).site()

    assert host.outcome == "changed"
    steps = [change.action for change in host.changes["gpu_maintenance"]]
    assert (steps[:2], steps[-1]) == (["drain", "wait for"], "give back")
    assert (world.scheduler.takes_work, world.record, world.paused) == (True, None, set())
    assert (host.state["rocm"]["before"], host.state["rocm"]["version"]) == ("6.2.4", NEW)


def test_a_run_that_changes_nothing_runs_one_module_after_detection(world):
    Run(world, PIN).site()
    world.modules.clear()

    assert Run(world, PIN).site().outcome == "ok"
    assert world.modules == ["_plan"]


def test_check_mode_changes_nothing(world):
    world.scheduler.start_job()

    host = Run(world, {**PIN, "rocm_reboot": True}, check=True).site()

    assert (host.outcome, host.is_drained_for_change) == ("would_change", True)
    assert str(host.changes["gpu_maintenance"][-1]) == "give back gpu1"
    assert (world.scheduler.takes_work, world.record) == (True, None)


def test_a_job_that_outlasts_the_wait(world):
    world.scheduler.start_job()

    host = Run(world, PIN).site()

    assert (host.outcome, world.installed["rocm"]) == ("waiting", "6.2.4")
    assert world.scheduler.words.removeprefix("gpufleet: ") == "changing rocm (GPUs: 2)"
    assert (world.record.phase, world.paused) == (Phase.WAITING, set())


def test_a_node_whose_pods_cannot_move_goes_back_to_work(new_world, monkeypatch):
    world = new_world("kubernetes")
    world.scheduler.pods.append(pod("serve"))
    monkeypatch.setattr(world.scheduler, "post", lambda *_any: {"code": 429, "message": "budget"})

    assert Run(world, PIN).site().outcome == "waiting"
    assert (world.scheduler.takes_work, world.record) == (True, None)


def test_without_a_drain_a_job_that_has_not_opened_its_gpu_refuses_the_change(world):
    world.services.clear()
    world.scheduler.start_job()

    host = Run(world, UNDRAINED).site()
    assert world.modules == ["_plan"]
    alone = Run(world, UNDRAINED).module("rocm_release", version=NEW)

    assert (host.outcome, alone["refused"]) == ("refused", True)
    assert "train" in host.problems[0]
    assert "train" in alone["msg"]
    assert world.scheduler.takes_work


def test_a_job_that_starts_after_the_plan_is_refused_too(world):
    world.services.clear()
    at(world, "task", "rocm_release", world.scheduler.start_job)

    assert Run(world, UNDRAINED).site().outcome == "refused"


@pytest.mark.parametrize(("reboots", "outcome"), [(False, "changed"), (True, "refused")])
def test_work_without_gpus_stands_only_in_the_way_of_a_reboot(world, reboots, outcome):
    world.services.clear()
    world.scheduler.start_job(gpu=False)

    assert Run(world, {**UNDRAINED, "rocm_reboot": reboots}).site().outcome == outcome


def test_the_harm_to_jobs_can_be_accepted_but_not_under_a_drain(world):
    world.scheduler.start_job()

    assert Run(world, {**PIN, **ALLOWED}).site().outcome == "waiting"
    world.put_back()
    assert Run(world, {**UNDRAINED, **ALLOWED}).site().outcome == "changed"


def test_a_process_on_the_gpu_refuses_the_change(world):
    assert "/dev/kfd is in use" in Run(world, UNDRAINED).site().problems[0]
    assert Run(world, UNDRAINED).module("rocm_release", version=NEW)["refused"]


def test_a_scheduler_that_is_silent_is_not_taken_for_idle(world):
    world.services.clear()
    world.scheduler.is_silent = True

    assert Run(world, UNDRAINED).site().outcome == "refused"
    assert Run(world, UNDRAINED).module("gpu_partition", compute="cpx")["failed"]


@pytest.mark.parametrize("task", ["rocm_release", "gpu_partition", "_reboot"])
def test_a_node_that_is_resumed_after_the_wait_is_drained_again(world, task):
    def resume():
        world.put_back()
        world.scheduler.start_job()
        at(world, "wait", task, world.scheduler.end_jobs)

    at(world, "task", task, resume)
    variables = {**PIN, "rocm_reboot": True, "gpu_partition_compute": "cpx"}

    assert Run(world, variables).site().outcome == "changed"
    assert not world.scheduler.work(gpu=False)


@pytest.mark.parametrize("has_job", [False, True])
def test_the_host_asks_slurm_again_inside_the_module(slurm, has_job):
    def resume():
        slurm.put_back()
        if has_job:
            slurm.scheduler.start_job(gpu=False)
        at(slurm, "wait", "rocm_release", slurm.scheduler.end_jobs)

    at(slurm, "module", "rocm_release", resume)

    assert Run(slurm, PIN).site().outcome == "changed"
    assert slurm.modules.count("rocm_release") == 2


def test_a_change_that_the_plan_did_not_foresee_drains_first(world):
    world.surprises = True
    world.scheduler.start_job(gpu=False)
    world.happen = lambda place: place == "wait" and world.scheduler.end_jobs()

    host = Run(world, {**PIN, "rocm_reboot": True}).site()

    assert (host.outcome, world.reboots, world.scheduler.takes_work) == ("changed", 1, True)
    assert str(host.changes["rocm"][-1]) == "reboot into the new driver"


def test_a_reboot_that_the_plan_did_not_foresee_is_refused_without_a_drain(world):
    world.surprises = True
    world.services.clear()
    world.scheduler.start_job(gpu=False)

    host = Run(world, {**UNDRAINED, "rocm_reboot": True}).site()

    assert (host.outcome, world.reboots) == ("failed", 0)
    assert "has work here" in host.problems[0]


@pytest.mark.parametrize("controller", ["a", "b"])
def test_a_second_run_is_refused_and_names_the_holder(world, controller):
    first, seconds = Run(world, PIN), []

    def intrude():
        seconds.append(Run(world, PIN, controller=controller).site().problems[0])
        seconds.append(Run(world, {}).module("gpu_partition", compute="cpx")["msg"])

    at(world, "task", "check", intrude)

    assert first.site().outcome == "changed"
    assert [f"the run {first.holder.run} of ops on a" in said for said in seconds] == [True] * 2


def test_a_second_run_that_planned_earlier_is_refused_too(world):
    def begin_elsewhere():
        at(world, "task", "check", kill)
        Run(world, PIN, controller="b").site()

    at(world, "task", "drain", begin_elsewhere)

    host = Run(world, PIN).site()

    assert (host.outcome, "of ops on b" in host.problems[0]) == ("refused", True)
    assert not world.scheduler.takes_work


def test_a_run_that_was_killed_elsewhere_is_finished_once_its_lease_is_over(world):
    at(world, "task", "check", kill)
    Run(world, PIN, controller="b").site()

    assert Run(world, PIN).site().outcome == "refused"
    world.now += LEASE
    assert (Run(world, PIN).site().outcome, world.scheduler.takes_work) == ("changed", True)


def test_a_long_wait_keeps_its_lease(world):
    world.scheduler.start_job()
    start, outcomes = world.now, []

    def happen(place):
        if place == "wait" and world.now > start + 2 * LEASE and len(world.runs) == 1:
            outcomes.append(Run(world, PIN, controller="b").site().outcome)
            world.scheduler.end_jobs()

    world.happen = happen

    assert Run(world, {**PIN, "gpu_maintenance_timeout": "1h"}).site().outcome == "changed"
    assert outcomes == ["refused"]


@pytest.mark.parametrize(
    ("place", "task"), [("task", "rocm_release"), ("module", "rocm_release"), ("task", "return")]
)
def test_a_run_that_has_lost_its_hold_changes_nothing_more(world, place, task):
    def overtake():
        world.now += LEASE
        world.failing.add("gpu_partition")
        Run(world, {"gpu_partition_compute": "cpx"}, controller="b").site()
        left.append((world.record, dict(world.installed), world.scheduler.words))

    left = []
    at(world, place, task, overtake)

    assert Run(world, PIN).site().problems == [guard.LOST]
    assert left == [(world.record, world.installed, world.scheduler.words)]


def test_a_change_that_outlives_its_run_is_waited_for(world):
    at(world, "task", "rocm_release", kill)
    Run(world, PIN).site()
    holder = world.record.holder

    with store.locked():
        assert "an earlier run's change" in Run(world, PIN).site().problems[0]
    assert world.record.holder == holder


@pytest.mark.parametrize("task", ["drain", "empty", "check", "return"])
def test_a_short_outage_fails_no_roll(world, task):
    def fall_silent():
        world.scheduler.is_silent = True
        at(world, "wait", task, world.mend)

    at(world, "task", task, fall_silent)

    assert Run(world, PIN).site().outcome == "changed"


def test_a_reboot_that_was_asked_of_slurm_goes_first_and_is_never_called_off(slurm):
    slurm.scheduler.flags.add("REBOOT_REQUESTED")
    assert "the reboot that was asked" in Run(slurm, PIN).site().problems[0]
    assert slurm.installed["rocm"] != NEW

    slurm.scheduler.flags.remove("REBOOT_REQUESTED")
    at(slurm, "task", "return", lambda: slurm.scheduler.flags.add("REBOOT_REQUESTED"))
    assert Run(slurm, PIN).site().outcome == "failed"
    assert "REBOOT_REQUESTED" in slurm.scheduler.flags


@pytest.mark.parametrize(
    ("settings", "outcome"),
    [
        ("SuspendTime = 300 sec", "refused"),
        ("SuspendTime = INFINITE", "changed"),
        ("SuspendTime = 300 sec\nSuspendExcNodes = gpu0,gpu1", "changed"),
        ("SuspendTime = 300 sec\nSuspendExcNodes = gpu1,gpu2:1", "refused"),
        ("SuspendTime = 300 sec\nSuspendExcParts = gpu", "changed"),
        ("SuspendTime = 300 sec\nSuspendExcStates = CLOUD,DRAIN", "changed"),
    ],
)
def test_a_node_that_power_saving_would_turn_off_is_refused(slurm, settings, outcome):
    slurm.scheduler.config = f"SuspendProgram = /usr/sbin/off\n{settings}\n"

    assert Run(slurm, PIN).site().outcome == outcome
    assert bool(Run(slurm, {}).node("drained").get("failed")) == (outcome == "refused")


@pytest.mark.parametrize(
    ("reason", "left"), [("Not responding", ""), ("bad fan", "bad fan")], ids=["silent", "admin's"]
)
def test_a_node_that_is_only_down_is_drained_as_well(slurm, reason, left):
    slurm.scheduler.update("DOWN", reason)
    at(slurm, "task", "rocm_release", lambda: flags.append(set(slurm.scheduler.flags)))
    flags = []

    Run(slurm, PIN).site()

    assert (flags, slurm.scheduler.words) == ([{"DOWN", "DRAIN"}], left)


def test_power_saving_that_is_turned_on_after_the_plan_is_refused_too(slurm):
    config = "SuspendProgram = /usr/sbin/off\nSuspendTime = 300 sec\n"
    at(slurm, "task", "drain", lambda: setattr(slurm.scheduler, "config", config))

    assert (Run(slurm, PIN).site().outcome, slurm.scheduler.log) == ("refused", [])


def test_a_run_that_is_overtaken_as_it_looks_at_the_cluster_gives_nothing_back(new_world):
    world = new_world("kubernetes")
    look, looks = world.scheduler.get, []

    def look_slowly(path):
        if len(world.runs) == 1 and world.runs[0].task == "return":
            looks.append(path)
            if len(looks) == 4:  # after the GPUs were examined
                world.now += LEASE
                world.failing.add("gpu_partition")
                Run(world, {"gpu_partition_compute": "cpx"}, controller="b").site()
        return look(path)

    world.scheduler.get = look_slowly

    assert Run(world, {**PIN, "gpu_maintenance_timeout": "1h"}).site().problems == [guard.LOST]
    assert not world.scheduler.takes_work


def test_the_host_does_not_take_a_drain_for_empty(slurm):
    def slip_a_job_in():
        words = slurm.scheduler.words
        slurm.put_back()
        slurm.scheduler.start_job()
        slurm.scheduler.update("DRAIN", words)

    at(slurm, "module", "rocm_release", slip_a_job_in)

    assert "still waiting for job 7" in Run(slurm, {**PIN, **ALLOWED}).site().problems[0]


def test_the_host_does_not_take_silence_for_empty(slurm):
    at(slurm, "module", "rocm_release", lambda: setattr(slurm.scheduler, "is_silent", True))

    Run(slurm, {**PIN, **ALLOWED}).site()

    assert slurm.installed["rocm"] != NEW


def test_where_slurm_hands_out_no_gpus_any_job_may_be_using_them(slurm, monkeypatch):
    slurm.services.clear()
    slurm.scheduler.start_job(gpu=False)
    shown = slurm.scheduler.shown().replace("gpu:mi210:0(IDX:N/A)", "")
    monkeypatch.setattr(slurm.scheduler, "shown", lambda: shown)

    assert Run(slurm, UNDRAINED).site().outcome == "refused"


def test_a_job_that_has_outlived_its_slurmd_counts(slurm):
    slurm.services.clear()

    with patch.multiple(guard, local_jobs=lambda: ["7"], find_node=lambda **_how: None):
        assert guard.busy(Impact.GPU) == "Slurm has work here: job 7."


def test_a_job_that_is_being_signalled_counts(slurm, monkeypatch):
    """squeue matches such a job only by that state: _filter_job in its print.c."""
    slurm.scheduler.start_job()
    answer = slurm.scheduler.attempt

    def attempt(*argv, **options):
        result = answer(*argv, **options)
        is_hidden = "squeue" in argv and "signaling" not in " ".join(argv)
        return result._replace(stdout="") if is_hidden else result

    monkeypatch.setattr(slurm.scheduler, "attempt", attempt)

    assert Run(slurm, PIN).site().outcome == "waiting"
