"""A node comes back only when it owes nothing, and only by the hand that took it out."""

import re

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._maintenance import drain
from ansible_collections.gpufleet.node.plugins.module_utils._maintenance.record import Phase
from rig.model.runs import NEW, PIN, Run, at, kill
from rig.model.slurm import TOO_FEW
from rig.model.world import AGENT, GPUS

CPX = {"gpu_partition_compute": "cpx"}


def fail(world, what, variables):
    world.failing.add(what)
    assert Run(world, variables).site().outcome == "failed"
    world.mend()


def kinds(host):
    return [finding.kind for finding in host.findings if finding.level != "notice"]


def test_a_failure_holds_the_node_and_says_why(world):
    fail(world, "rocm", {**PIN, "gpu_maintenance_reason": "OPS-7"})

    assert world.scheduler.words.endswith("failed: rocm broke off half way, for OPS-7 (GPUs: 2)")
    assert (world.record.phase, world.record.owed, world.paused) == (Phase.HELD, ("rocm",), set())


@pytest.mark.parametrize(
    ("role", "variables", "later", "tags"),
    [
        ("rocm", PIN, {}, ["rocm"]),
        ("rocm", PIN, {"rocm_state": "unmanaged"}, ["rocm"]),
        ("rocm", PIN, CPX, ["rocm", "gpu_partition"]),
        ("gpu_partition", {**PIN, **CPX}, {**PIN, **CPX}, ["rocm"]),
    ],
)
def test_a_run_that_does_not_check_the_debt_leaves_the_node_out(
    world, role, variables, later, tags
):
    fail(world, role, variables)

    host = Run(world, later, tags=tags).site()

    assert (host.outcome, kinds(host)) == ("failed", ["out_of_service"])
    assert f"variables and tags of {role} " in host.findings[-1].message
    assert not world.scheduler.takes_work
    assert Run(world, {**variables, "gpu_drain": None}).site().outcome == "changed"
    assert world.scheduler.takes_work


def test_a_quiet_change_to_a_drained_node_is_owed_too(world):
    at(world, "task", "check", kill)
    Run(world, CPX).site()
    world.surprises = True
    at(world, "module", "rocm_release", kill)
    Run(world, {**PIN, **CPX}).site()

    assert "rocm" in world.record.owed


def test_an_acceptance_test_stays_owed_and_is_owed_again_after_a_change(world):
    fail(world, "acceptance", {**PIN, "gpu_maintenance_acceptance": True})
    world.failing.add("acceptance")
    assert "wrong answer" in Run(world, {}).site().problems[0]

    world.mend()
    at(world, "task", "return", kill)
    Run(world, {}).site()
    fail(world, "acceptance", CPX)


def test_a_person_may_resume_a_held_node(world):
    at(world, "task", "rocm_release", kill)
    Run(world, PIN).site()
    world.put_back()

    assert Run(world, {}).site().outcome == "ok"
    assert (world.record, world.paused, world.scheduler.takes_work) == (None, set(), True)


def test_a_node_that_fails_after_a_resume_is_drained_again(world):
    world.failing.add("rocm")
    at(world, "task", "hold", world.put_back)

    Run(world, PIN).site()

    assert "failed: rocm" in world.scheduler.words


def test_a_failure_is_recorded_though_the_scheduler_is_down(world):
    world.failing.add("rocm")
    at(world, "task", "hold", lambda: setattr(world.scheduler, "is_silent", True))

    assert kinds(Run(world, PIN).site())[-1] == "out_of_service"
    assert (world.record.phase, world.record.cause) == (Phase.HELD, "rocm broke off half way.")


def test_the_roll_and_the_module_each_lift_only_their_own_drain(world):
    Run(world, {}).node("drained", reason="firmware")

    host = Run(world, PIN).site()
    assert (host.outcome, kinds(host)) == ("changed", ["out_of_service"])
    assert "give back" not in str(host.changes)
    assert world.scheduler.words.removeprefix("gpufleet: ") == "firmware"

    fail(world, "gpu_partition", CPX)
    assert Run(world, {}).node("schedulable")["held_by_other"]
    assert world.scheduler.words.removeprefix("gpufleet: ").startswith("failed: ")


@pytest.mark.parametrize("check", [False, True])
def test_an_administrators_drain_stays_and_is_not_called_given_back(world, check):
    world.take_out()

    host = Run(world, PIN, check=check).site()

    assert [str(change) for change in host.changes["gpu_maintenance"]] == ["drain gpu1"]
    assert (host.scheduler["holder"], kinds(host)) == ("other", [])
    assert (world.scheduler.takes_work, world.record) == (False, None)


def test_a_node_that_failed_under_an_administrators_drain_still_owes(world):
    world.take_out()
    fail(world, "rocm", PIN)

    assert kinds(Run(world, {}).site()) == ["out_of_service"]


@pytest.mark.parametrize("task", ["rocm_release", "return"])
def test_a_lost_gpu_is_named_in_every_later_run(world, task):
    at(world, "task", task, world.lose_gpu)

    for variables in (PIN, PIN, {**PIN, "gpu_expected_gpus": 1}):
        host = Run(world, variables).site()
        assert f"The GPU at {GPUS[1]} (serial number SN83) is gone." in host.problems[0]

    world.lost.clear()
    assert Run(world, {**PIN, "gpu_health_ignore": GPUS[1]}).site().outcome == "changed"


def test_a_gpu_that_is_lost_without_a_drain_fails_the_host(world):
    world.services.clear()
    at(world, "change", "rocm_release", world.lose_gpu)

    assert GPUS[1] in Run(world, {**PIN, "gpu_drain": None}).site().problems[0]


def test_the_count_of_one_run_holds_for_the_next(world):
    assert Run(world, {**PIN, "gpu_expected_gpus": 3}).site().outcome == "failed"
    assert Run(world, PIN).site().problems == ["Too few GPUs."]


@pytest.mark.parametrize("on_purpose", [False, True])
def test_a_reboot_that_leaves_no_driver_fails_the_host(world, on_purpose):
    world.is_blacklisted = on_purpose
    world.services.clear()
    at(world, "task", "_reboot", lambda: setattr(world, "has_driver", False))

    host = Run(world, {**PIN, "gpu_drain": None, "rocm_reboot": True}).site()

    assert host.problems == ["After the reboot, no GPU has a driver. See dmesg."] * (not on_purpose)


def test_the_gpus_are_checked_again_after_a_wait(world):
    def hesitate():
        world.happen = recover
        if world.scheduler.name == "slurm":
            world.scheduler.flags.add("NOT_RESPONDING")
        else:
            world.scheduler.status["conditions"][0]["status"] = "False"

    def recover(place):
        if place == "wait":
            world.is_sick = True
            getattr(world.scheduler, "flags", set()).discard("NOT_RESPONDING")
            getattr(world.scheduler, "status", {}).pop("conditions", None)

    at(world, "task", "return", hesitate)

    assert Run(world, PIN).site().problems == ["It has ECC errors."]


@pytest.mark.parametrize("trouble", [{"is_sick": True}, {"gpus": set()}])
def test_the_module_gives_back_no_sick_node(world, trouble):
    Run(world, {}).node("drained", reason="firmware")
    vars(world).update(trouble)

    assert "It stays out of service." in Run(world, {}).node("schedulable")["msg"]
    world.mend()
    assert Run(world, {}).node("schedulable")["changed"]
    assert world.scheduler.takes_work


def test_services_that_one_run_paused_are_paused_by_the_next(world):
    fail(world, "rocm", {**PIN, "gpu_maintenance_services": "rdc"})
    at(world, "change", "rocm_release", lambda: paused.extend(world.paused))
    paused = []

    Run(world, PIN).site()

    assert (sorted(paused), world.paused) == ([AGENT, "rdc.service"], set())


@pytest.mark.parametrize("is_enabled", [True, False])
def test_the_health_checks_drain_is_handed_back_only_while_it_acts(slurm, is_enabled):
    slurm.scheduler.update("DRAIN", "gpu-health: ecc")
    if is_enabled:
        slurm.enable_health()

    host = Run(slurm, PIN).site()

    assert slurm.scheduler.words == "gpu-health: ecc" * is_enabled
    assert kinds(host) == ["out_of_service"] * is_enabled


@pytest.mark.parametrize("earlier", ["", "bad fan", "gpufleet: firmware"])
def test_a_reason_that_slurm_has_overwritten_is_still_ours(slurm, earlier):
    if earlier:
        slurm.scheduler.update("DRAIN", earlier)
    at(slurm, "change", "rocm_release", lambda: slurm.scheduler.register(valid=False))

    assert TOO_FEW in Run(slurm, PIN).site().problems[0]
    assert Run(slurm, {}).report().scheduler["holder"] == "roll"
    slurm.mend()
    assert Run(slurm, {}).node("drained")["refused"]
    assert Run(slurm, {}).node("schedulable")["failed"]
    assert Run(slurm, PIN).site().outcome in ("changed", "ok")
    assert (slurm.scheduler.words, slurm.record) == (earlier, None)


def test_a_reason_that_lingers_on_a_node_in_service_means_nothing(slurm):
    slurm.take_out()
    slurm.put_back()

    assert Run(slurm, PIN).site().scheduler["state"] == "in_service"


def test_a_report_finds_a_node_that_was_left_out(world):
    assert Run(world, {}).report().scheduler["state"] == "in_service"
    fail(world, "rocm", PIN)

    host = Run(world, {"gpu_drain": None}).report()

    assert kinds(host) == ["out_of_service"]
    assert host.scheduler["reason"].startswith("gpufleet: failed: rocm")
    assert [host.scheduler[key] for key in ("state", "holder", "since")] == [
        "drained",
        "roll",
        "2001-09-09T01:46:40Z",
    ]
    world.scheduler.is_silent = True
    assert "out_of_service" in kinds(Run(world, {"gpu_drain": None}).report())


def test_a_report_passes_a_node_without_a_record_whose_scheduler_is_out_of_reach(world):
    world.scheduler.is_silent = True

    [finding] = Run(world, {}).report().findings

    assert (finding.kind, "state is not known" in finding.message) == ("notice", True)


def test_a_node_of_kubernetes_is_not_forgotten_without_its_kubeconfig(new_world):
    fail(world := new_world("kubernetes"), "rocm", PIN)

    host = Run(world, {**PIN, "gpu_drain": None, "gpu_kubernetes_kubeconfig": None}).site()

    assert (host.outcome, "Set gpu_kubernetes_kubeconfig" in host.problems[0]) == ("refused", True)


@pytest.mark.parametrize("was_held", [False, True])
def test_a_slurm_node_without_rocm_is_retired(slurm, was_held):
    if was_held:
        fail(slurm, "gpu_partition", CPX)

    host = Run(slurm, {"rocm_state": "absent", "gpu_drain": None}).site()

    assert (host.outcome, slurm.scheduler.words) == ("changed", "ROCm was removed")
    assert (slurm.record, slurm.paused) == (None, set())


def test_a_node_that_never_had_rocm_is_not_retired(slurm):
    slurm.installed["rocm"] = "nothing"

    Run(slurm, {"rocm_state": "absent", **CPX}).site()

    assert slurm.scheduler.takes_work


@pytest.mark.parametrize(
    ("reason", "owed"),
    [("changing gpu_partition (GPUs: 2)", "gpu_partition"), ("failed: a : b (GPUs: 2)", "rocm")],
)
def test_a_node_that_was_left_without_a_record_owes_what_its_reason_says(slurm, reason, owed):
    slurm.scheduler.update("DRAIN", f"gpufleet: {reason}")
    slurm.paused.add(AGENT)

    assert f"tags of {owed} " in Run(slurm, {}).site().findings[-1].message
    slurm.lose_gpu()
    assert Run(slurm, {**PIN, **CPX}).site().problems == ["Too few GPUs."]
    slurm.mend()
    assert Run(slurm, {**PIN, **CPX}).site().outcome == "changed"
    assert (slurm.scheduler.takes_work, slurm.paused, slurm.installed["rocm"]) == (True, set(), NEW)


@pytest.mark.parametrize(
    "bad",
    [
        {"gpu_health_ignore": "everything"},
        {"gpu_acceptance_timeout": 0},
        {"gpu_expected_gpus": "many"},
        {"gpu_maintenance_acceptance": True, "gpu_acceptance_user": "root"},
    ],
)
def test_bad_settings_of_the_gate_are_refused_before_the_drain(world, bad):
    host = Run(world, {**PIN, **bad}).site()

    assert (host.outcome, list(bad)[-1] in host.problems[0]) == ("refused", True)
    assert world.scheduler.log == []


def test_the_acceptance_test_keeps_its_user_and_runs_beside_the_daemons(world):
    asked = {"gpu_maintenance_acceptance": True, "gpu_acceptance_user": "daemon"}
    fail(world, "acceptance", {**PIN, **asked})

    Run(world, {}).site()

    assert world.proofs == [("daemon", [])] * 2


def test_a_gpu_that_the_acceptance_test_breaks_stops_all_that_would_follow(world):
    at(world, "proof", "check", lambda: setattr(world, "is_sick", True))
    run = Run(world, {**PIN, "gpu_maintenance_acceptance": True})

    assert run.site().problems == ["It has ECC errors."]
    assert "return" not in run.tasks


def test_a_removal_that_broke_off_is_not_forgiven(slurm):
    fail(slurm, "rocm", {"rocm_state": "absent"})

    assert Run(slurm, CPX).site().outcome == "failed"
    assert slurm.record.owed == ("rocm",)


def test_daemons_that_were_left_paused_without_a_record_start_again(world):
    world.paused.add(AGENT)

    assert Run(world, {}).site().outcome == "ok"
    assert world.paused == set()


def test_a_module_that_times_out_keeps_an_earlier_drain(world):
    world.scheduler.start_job()
    assert Run(world, {}).node("drained", reason="firmware")["timed_out"]
    assert world.scheduler.takes_work == (world.scheduler.name == "kubernetes")

    if world.scheduler.takes_work:
        Run(world, {}).node("drained", reason="firmware", evict="none")
    assert Run(world, {}).node("drained", reason="firmware")["timed_out"]
    assert not world.scheduler.takes_work


def test_a_node_is_resumed_only_once_slurmd_has_told_of_its_boot(slurm, monkeypatch):
    Run(slurm, {}).node("drained", reason="firmware")
    shown = re.sub(r"BootTime=\d+", "BootTime=1", slurm.scheduler.shown())
    monkeypatch.setattr(slurm.scheduler, "shown", lambda: shown)

    assert Run(slurm, {}).node("schedulable")["waiting_for"] == "its slurmd to register"
    assert not slurm.scheduler.takes_work


def test_the_health_checks_own_count_holds_where_a_run_has_none(world):
    Run(world, {}).node("drained", reason="firmware")
    world.enable_health(expected_gpus=3)

    assert "Too few GPUs." in Run(world, {}).node("schedulable")["msg"]


def test_a_drain_that_is_set_just_before_ours_is_left_untouched(slurm):
    slurm.take_out("bad fan", "FAIL")
    before = slurm.scheduler.shown()

    drain.drain(drain.reach(None)[0], "roll", "changing rocm (GPUs: 2)")

    assert slurm.scheduler.shown() == before


def test_a_mark_that_a_resume_left_behind_does_not_make_a_crashed_node_ours(slurm):
    Run(slurm, PIN).site()
    slurm.boot()
    assert slurm.scheduler.reason.startswith("gpufleet: changing")

    host = Run(slurm, PIN).site()

    assert (host.outcome, host.scheduler["holder"]) == ("ok", "other")
    assert not slurm.scheduler.takes_work


def test_a_node_that_is_resumed_before_its_check_takes_no_work_until_it_has_passed(world):
    def resume():
        world.put_back()
        at(world, "task", "return", lambda: states.append(world.scheduler.takes_work))

    states = []
    at(world, "task", "check", resume)

    assert Run(world, PIN).site().outcome == "changed"
    assert (states, world.scheduler.takes_work) == ([False], True)
