"""Seeded histories of one node. The World asserts three of the five invariants as they happen."""

import random

from ansible_collections.gpufleet.node.plugins.module_utils._maintenance.marks import read_marks
from ansible_collections.gpufleet.node.plugins.module_utils._maintenance.record import LEASE

from .runs import NEW, Run
from .world import AGENT, Killed

AS_ASKED = ("ok", "changed", "would_change")
_EVERYTHING = {"rocm_version": NEW, "gpu_partition_compute": "cpx"}
_OPTIONAL = {
    "gpu_maintenance_acceptance": True,
    "gpu_maintenance_services": "rdc",
    "gpu_maintenance_reason": "OPS-1; gpufleet: changing (GPUs: 0)",
    "rocm_reboot": True,
    "gpu_drain": None,
}


class History:
    def __init__(self, world, seed):
        self.world, self.random, self.events = world, random.Random(seed), []
        self._unrest = self.random.choice((0.05, 0.15, 0.3))
        self._runs = 0

    def play(self):
        world = self.world
        world.happen, world.surprises = self._maybe, self.random.random() < 0.15
        if self.random.random() < 0.5:
            world.services.discard(AGENT)
        for _turn in range(self.random.randint(1, 3)):
            for _event in range(self.random.randint(0, 3)):
                self._happen(self._between_tasks())
            self._run()
        self._finish()

    def _run(self):
        world, pick = self.world, self.random
        variables = {name: value for name, value in _EVERYTHING.items() if pick.random() < 0.7}
        variables |= {name: value for name, value in _OPTIONAL.items() if pick.random() < 0.25}
        tags = pick.choice([("rocm", "gpu_partition")] * 4 + [("rocm",), ("gpu_partition",)])
        controller, number = pick.choice("aab"), self._runs + 1
        self._runs = number
        self.events.append(("run", controller, tags, variables))
        host = Run(world, variables, tags=tags, controller=controller).site()
        self.events.append(("ended", host and (host.outcome, host.problems)))
        if host and host.outcome in AS_ASKED and self._runs == number and not self._is_blind(host):
            assert "(GPUs:" not in world.scheduler.words, "exit 0 with our node left out"
            assert not world.debts | world.paused, "exit 0 with our node unfinished"

    def _is_blind(self, host):
        """Without gpu_drain or a record, a scheduler that is down is no concern of the run's."""
        return host.scheduler is None and not self.world.record

    def _finish(self):
        world = self.world
        world.mend()
        world.happen = lambda place: place == "wait" and world.scheduler.end_jobs()
        world.now += LEASE
        self.events.append(("clean run",))
        host = Run(world, _EVERYTHING).site()
        assert host.outcome in AS_ASKED, host.problems
        assert world.installed == {"rocm": NEW, "gpu_partition": "cpx"}
        assert (world.record, world.paused, world.debts) == (None, set(), set())
        assert world.scheduler.takes_work or world.holders, "left out by nobody"
        assert "(GPUs:" not in world.scheduler.words
        assert "train" not in getattr(world.scheduler, "evicted", ()), "evicted a job"

    def _maybe(self, place):
        if place == "wait" and self.random.random() < 0.3:
            self._happen([self.job_ends, self.outage_ends])
        elif place == "change" and self.random.random() < 0.3:
            self._happen([self.kill, self.gpu_lost, self.gpu_sick, self.invalid_registration])
        elif place == "call" and self.random.random() < self._unrest / 8:
            # Within a task, only Slurm is asked again on the host.
            racing = [self.resume, self.admin_drains] * (self.world.scheduler.name == "slurm")
            self._happen([self.kill, self.outage, *racing])
        elif place in ("task", "wait") and self.random.random() < self._unrest / (
            1 + (place == "wait")
        ):
            self._happen([self.kill, self.second_run, self.stall, *self._between_tasks()])

    def _between_tasks(self):
        return [
            *(self.job_starts, self.job_starts, self.job_ends, self.admin_drains, self.resume),
            *(self.module_drains, self.module_gives_back, self.gpu_lost, self.gpu_sick, self.mend),
            *(self.outage, self.outage_ends, self.host_down, self.reboot, self.something_breaks),
        ]

    def _happen(self, events):
        event = self.random.choice(events)
        self.events.append((event.__name__, self.world.runs and self.world.runs[-1].task))
        event()

    def kill(self):
        raise Killed

    def second_run(self):
        if len(self.world.runs) == 1:
            self._run()

    def stall(self):
        self.world.now += LEASE
        self.second_run()

    def job_starts(self):
        self.world.scheduler.start_job(gpu=self.random.random() < 0.7)

    def job_ends(self):
        self.world.scheduler.end_jobs()

    def admin_drains(self):
        is_slurm = self.world.scheduler.name == "slurm"
        state = self.random.choice(("DRAIN", "DRAIN", "FAIL"))
        self.world.take_out(*("Low fan speed", state) * is_slurm)

    def resume(self):
        self.world.put_back()
        for run in self.world.runs:
            run.was_resumed = True
        if self.random.random() < 0.7:
            self.job_starts()

    def module_drains(self):
        self._undisturbed(lambda: Run(self.world, {}).node("drained", reason="firmware"))

    def module_gives_back(self):
        self._undisturbed(lambda: Run(self.world, {}).node("schedulable"))

    def _undisturbed(self, act):
        happen, self.world.happen = self.world.happen, lambda _place: None
        act()
        self.world.happen = happen

    def gpu_lost(self):
        """Only a GPU that a roll has seen can be missed without gpu_expected_gpus."""
        record = self.world.record
        if record and len(record.gpus) == 2 and "(GPUs:" in self.world.scheduler.words:
            self.world.lose_gpu()

    def invalid_registration(self):
        """A drain that Slurm overwrites before any run has seen it is lost to everyone."""
        world, record = self.world, self.world.record
        if world.scheduler.name == "slurm" and record and not world.scheduler.takes_work:
            others = read_marks(world.scheduler.words).less("roll")
            if str(others) == record.others:
                world.scheduler.register(valid=False)

    def gpu_sick(self):
        self.world.is_sick = True

    def mend(self):
        self.world.mend()

    def something_breaks(self):
        self.world.failing.add(self.random.choice(("rocm", "gpu_partition", "acceptance")))

    def outage(self):
        self.world.scheduler.is_silent = True

    def host_down(self):
        self.world.is_reachable = False

    def outage_ends(self):
        self.world.scheduler.is_silent, self.world.is_reachable = False, True

    def reboot(self):
        if not self.world.scheduler.work(gpu=False):
            self.world.boot()


def play(new_world, scheduler, seed):
    history = History(new_world(scheduler), seed)
    try:
        history.play()
    except AssertionError as error:
        told = "\n".join(map(str, history.events))
        raise AssertionError(f"{scheduler}, seed {seed}: {error}\n{told}") from error
    return history.world
