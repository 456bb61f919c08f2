"""Which nodes a repair takes, and what it leaves alone."""

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._maintenance.record import Phase
from rig.model.runs import PIN, Run, at, kill

REBOOT = {"gpu_maintenance_reboot": True}


def repair(world, **variables):
    return Run(world, {"__gpu_job": "repair", "gpu_drain": None, **variables})


def hold(world, what="acceptance"):
    world.failing.add(what)
    assert Run(world, {**PIN, "gpu_maintenance_acceptance": True}).site().outcome == "failed"
    world.failing.clear()
    world.proofs.clear()


@pytest.mark.parametrize(("allowed", "reboots"), [("no", 0), (" True", 1), ("Always", 1)])
def test_it_proves_a_sick_node_and_reboots_only_by_leave(world, allowed, reboots):
    world.is_sick = True

    host = repair(world, gpu_maintenance_reboot=allowed, rocm_version="7.2.2").site()

    assert (host.outcome, world.reboots, len(world.proofs)) == ("changed", reboots, 1)
    assert (world.scheduler.takes_work, world.record, world.installed["rocm"]) == (
        True,
        None,
        "6.2.4",
    )


def test_a_wrong_value_is_refused_before_the_drain(world):
    world.is_sick = True

    (problem,) = repair(world, gpu_maintenance_reboot="soon").site().problems

    assert ("true, false or always" in problem, world.scheduler.takes_work) == (True, True)


def test_a_healthy_node_is_not_touched(world):
    run = repair(world, **REBOOT)

    assert (run.site().outcome, run.tasks) == ("ok", ["_plan", "_fleet"])


def test_a_fault_that_has_come_back_is_not_tried_again(world):
    world.is_sick, first = True, world.check

    def again(*gate):
        verdict = first(*gate)
        return verdict._replace(findings=[verdict.findings[0]._replace(repaired="yesterday")])

    world.check = again

    assert repair(world, **REBOOT).site().outcome == "refused"
    assert (world.reboots, world.proofs, world.is_sick) == (0, [], True)


def test_a_held_node_is_proven_and_given_back(world):
    hold(world)

    assert repair(world, **REBOOT).site().outcome == "changed"
    assert (world.reboots, world.scheduler.takes_work) == (1, True)


def test_but_not_once_a_person_has_put_it_back(world):
    hold(world)
    world.put_back()

    assert repair(world, **REBOOT).site().outcome == "ok"
    assert (world.reboots, world.proofs, world.record) == (0, [], None)


def test_nor_while_it_owes_a_change(world):
    hold(world, "rocm")

    host = repair(world, **REBOOT, **PIN).site()

    assert (host.outcome, world.reboots, world.scheduler.takes_work) == ("failed", 0, False)
    assert "Run site.yml" in host.findings[-1].message


def test_a_job_is_waited_for_whatever_rocm_may_do(world):
    world.is_sick = True
    world.scheduler.start_job()

    host = repair(world, **REBOOT, rocm_allow_busy_gpu=True).site()

    assert (host.outcome, world.reboots, world.proofs) == ("waiting", 0, [])


@pytest.mark.parametrize("was_out", [True, False])
def test_a_failed_repair_holds_the_node(world, was_out):
    if was_out:
        hold(world)
    world.is_sick = True
    world.failing.add("acceptance")

    assert repair(world).site().outcome == "failed"

    assert (world.record.phase, world.is_sick) == (Phase.HELD, True)


@pytest.mark.parametrize("task", ["empty", "begin_repair", "_reboot", "finish_repair", "check"])
def test_only_a_repair_finishes_one_that_was_killed(world, task):
    world.is_sick = True
    at(world, "task", task, kill)
    assert repair(world, **REBOOT).site() is None

    assert Run(world, {}).site().outcome == "failed"
    assert not world.scheduler.takes_work
    assert repair(world, **REBOOT).site().outcome == "changed"
    assert world.scheduler.takes_work


def test_a_gpu_that_hangs_detection_gets_its_reboot(world):
    world.is_sick, sound = True, world.detection
    world.detection = lambda: sound() if world.reboots else {"failed": True, "msg": "It hangs."}

    assert repair(world, **REBOOT).site().outcome == "changed"
