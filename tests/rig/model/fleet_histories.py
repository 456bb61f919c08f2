"""Seeded histories of a fleet: a series of runs, some killed, that must keep to the window."""

import random

from ansible_collections.gpufleet.node.plugins.module_utils._maintenance.record import LEASE

from .fleet import DroppedOut, Fleet
from .world import Killed

_RAMPS = ([1], [2], [3], [1, 2], [1, 3], [1, 1, 2])


class FleetHistory:
    def __init__(self, new_world, seed):
        self.random, self.events = random.Random(seed), []
        self.fleet = Fleet(new_world, self.random.randint(3, 6))
        self.ramp, self.budget = self.random.choice(_RAMPS), self.random.choice((0, 0, 1, 2))
        self.held = set()  # Their change has failed, and they have not been back since.
        self.most_out = 0
        for world in self.fleet.worlds.values():
            world.scheduler.on_drain = lambda world=world: self._on_drain(world)

    def play(self):
        fleet, pick = self.fleet, self.random
        for _run in range(pick.randint(1, 4)):
            for _event in range(pick.randint(0, 6)):
                self._happen()
            names = list(fleet.worlds)
            limit = sorted(pick.sample(names, 2)) if pick.random() < 0.2 else None
            self._run(pick.choice((0, 0.02, 0.05)), limit, pick.choice((0, 10, 100)))
            fleet.wait(pick.choice((1, 30)))
        for world in fleet.worlds.values():
            world.mend()
        fleet.wait(LEASE)
        assert set(self._run(0, None, 500).values()) <= {"ok", "changed"}
        assert fleet.changed() == list(fleet.worlds)
        assert all(fleet[name].holders for name in fleet.out()), "left out by nobody"

    def _run(self, unrest, limit, timeout):
        self._unrest, self._is_clean = unrest, timeout == 500
        self._fit = {n for n, w in self.fleet.worlds.items() if not (w.is_sick or w.holders)}
        self._fit -= self.held
        self._failed, self.fleet.happen = set(), self._maybe
        self.events.append(("run", limit, timeout))
        outcomes = self.fleet.site(
            limit=limit,
            gpu_serial=self.ramp,
            gpu_maintenance_timeout=timeout,
            gpu_maintenance_max_failures=self.budget,
        )
        self.events.append(("ended", outcomes, self.fleet.log))
        return outcomes

    def _on_drain(self, world):
        """A run is about to take a node out that is in service."""
        fleet = self.fleet
        self.held.discard(world.name)
        ours = [name for name in fleet.out() if not (fleet[name].holders or name in self.held)]
        back, allowed = len(fleet.when("back").keys() & fleet.when("changed")), self.ramp[-1]
        for step in reversed(range(len(self.ramp))):
            allowed = self.ramp[step] if back < sum(self.ramp[: step + 1]) else allowed
        assert len(ours) < allowed, f"drained {world.name} while {ours} were out"
        assert len(self._failed & self._fit) <= self.budget, "drained with the budget spent"
        self.most_out = max(self.most_out, len(ours) + 1)

    def _maybe(self, world, place):
        run = world.runs[-1]
        if place == "task" and run.task == "hold" and (world.debts or world.is_sick):
            self.held.add(world.name)
        if world.scheduler.takes_work:
            self.held.discard(world.name)
        if place == "task" and run.task == "leave" and world.name in self.held:
            self._failed.add(world.name)
        if place == "task" and self.random.random() < self._unrest:
            self._disturb(world, run)

    def _disturb(self, world, run):
        event = self.random.choice(("kill", "job", "job", "drop"))
        self.events.append((event, world.name, run.task))
        if event == "kill":
            raise Killed
        if event == "job":
            self._job(self.random.choice(list(self.fleet.worlds)))
        elif run.task == "rocm_release":
            self.held.add(world.name)
            raise DroppedOut

    def _happen(self):
        name = self.random.choice(list(self.fleet.worlds))
        event = self.random.choice(("job",) * 5 + ("sick", "breaks", "mend", "admin", "resume"))
        self.events.append((event, name))
        world = self.fleet[name]
        {
            "job": lambda: self._job(name),
            "sick": lambda: setattr(world, "is_sick", True),
            "breaks": lambda: world.failing.add("rocm"),
            "mend": world.mend,
            "admin": world.take_out,
            "resume": world.put_back,
        }[event]()

    def _job(self, name):
        seconds = self.random.choice((3, 15, 60))
        self.fleet.start_job(name, seconds, seconds * self.random.choice((1, 3)))


def play_fleet(new_world, seed):
    history = FleetHistory(new_world, seed)
    try:
        history.play()
    except AssertionError as error:
        told = "\n".join(map(str, history.events))
        settings = f"seed {seed}, {history.ramp}, {history.budget} failures"
        raise AssertionError(f"{settings}: {error}\n{told}") from error
    return history
