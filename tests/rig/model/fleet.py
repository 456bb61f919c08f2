"""Several Worlds in one Slurm cluster, under a run that goes as the free strategy does.

Each host has a thread, and one thread runs at a time: the one that the model's clock wakes next.
"""

import heapq
import itertools
import json
import threading

from ansible_collections.gpufleet.node.plugins.plugin_utils._fleet import closing
from ansible_collections.gpufleet.node.plugins.plugin_utils._inventory.host import recorded
from ansible_collections.gpufleet.node.plugins.plugin_utils._inventory.placement import Placement

from .runs import NEW, PIN, Run
from .world import Killed

CHANGE_SECONDS = 5
_LONGEST_RUN = 3000


class Fleet:
    def __init__(self, new_world, size):
        names = [f"gpu{number + 1}" for number in range(size)]
        self.worlds = {name: new_world("slurm", name) for name in names}
        self._enter, self.now = new_world.enter, 1e9
        self.happen = lambda _world, _place: None
        self.change_seconds = dict.fromkeys(names, CHANGE_SECONDS)
        self.log, self.said, self.forecast = [], [], []
        self._job_ends, self._order = {}, itertools.count()
        for name, world in self.worlds.items():
            world.scheduler.cluster = [each.scheduler for each in self.worlds.values()]
            world.said, world.sleep = self.said, self._sleep
            world.happen = lambda place, name=name: self._pass(name, place)

    def __getitem__(self, name):
        return self.worlds[name]

    def start_job(self, name, seconds, limit=None):
        scheduler = self[name].scheduler
        if scheduler.takes_work and not scheduler.jobs:
            scheduler.start_job()
            scheduler.end, self._job_ends[name] = self.now + (limit or seconds), self.now + seconds

    def wait(self, seconds):
        self.now += seconds
        for name, world in self.worlds.items():
            world.now = self.now
            if self._job_ends.get(name, 0) <= self.now:
                world.scheduler.end_jobs()

    def out(self):
        return [name for name, world in self.worlds.items() if not world.scheduler.takes_work]

    def changed(self):
        return [name for name, world in self.worlds.items() if world.installed["rocm"] == NEW]

    def when(self, event):
        """By host, the seconds into the last run at which it was `out`, `changed` or `back`."""
        return {name: time for time, name, what in self.log if what == event}

    def site(self, *, limit=None, check=False, **variables):
        """The outcomes as the table has them, or None if the run was killed."""
        given = {**PIN, "gpu_maintenance_timeout": 500, **variables}
        self.runs = runs = {
            name: Run(self[name], given, check=check) for name in limit or self.worlds
        }
        self.log, self._start, self._sleepers, self._error = [], self.now, None, None
        self._states = self._look()
        self.in_play, first = list(runs), next(iter(runs.values()))
        for name, run in runs.items():
            run.pid, run.holder = first.pid, first.holder
            run.variables["hostvars"] = {each: runs[each].variables for each in runs}
            run.variables.update(ansible_play_batch=list(runs), ansible_play_hosts=self.in_play)
            self[name].runs.append(run)
        try:
            return self._play(runs, first)
        except Killed:
            return None
        finally:
            for name in runs:
                self[name].runs.pop()

    def _play(self, runs, first):
        for run in runs.values():
            self._enter(run.world)
            run.survey("site")
        self._enter(first.world)
        preflight = first.preflight()
        self.forecast = preflight["forecast"]
        for run in runs.values():
            run.variables["__gpu_preflight"] = preflight
        self._run_together([runs[name] for name in preflight["hosts"].split(",") if name])
        self.hosts = {name: recorded(runs[name].variables) for name in self.in_play}
        for name, host in self.hosts.items():
            node = preflight["nodes"].get(name)
            host.take_fleet_step(preflight)
            closing.close_run(host, node and Placement.parse(json.loads(node)), check=first.check)
        return {name: host.outcome for name, host in self.hosts.items()}

    def _run_together(self, runs):
        self._sleepers, self._done = [], threading.Semaphore(0)
        threads = []
        for run in runs:
            threads.append(threading.Thread(target=self._work, args=[run, self._lie_down(0)]))
            threads[-1].start()
        self._wake_next()
        self._done.acquire()
        for thread in threads:
            thread.join()
        self._sleepers = None
        if self._error:
            raise self._error

    def _work(self, run, alarm):
        threading.current_thread().world = run.world
        try:
            self._await(alarm)
            run.take_turn()
        except DroppedOut:
            self.in_play.remove(run.world.name)
        except BaseException as error:
            self._error = self._error or error
        self._wake_next()

    def _pass(self, name, place):
        self._note()
        if place == "task" and self._sleepers is not None:
            is_changed = self.runs[name].tasks[-2:-1] == ["rocm_release"]
            self._sleep(self.change_seconds[name] if is_changed else 0.01)
        self.happen(self[name], place)

    def _look(self):
        return {n: (w.scheduler.takes_work, w.installed["rocm"]) for n, w in self.worlds.items()}

    def _note(self):
        before, self._states = self._states, self._look()
        for name, (takes_work, release) in self._states.items():
            if takes_work != before[name][0]:
                self.log.append((self.now - self._start, name, "back" if takes_work else "out"))
            if release == NEW != before[name][1]:
                self.log.append((self.now - self._start, name, "changed"))

    def _sleep(self, seconds):
        assert self.now - self._start < _LONGEST_RUN, "the run does not end"
        alarm = self._lie_down(seconds)
        self._wake_next()
        self._await(alarm)

    def _lie_down(self, seconds):
        alarm = threading.Semaphore(0)
        heapq.heappush(self._sleepers, (self.now + seconds, next(self._order), alarm))
        return alarm

    def _await(self, alarm):
        alarm.acquire()
        if self._error:
            raise Killed
        self._enter(threading.current_thread().world)

    def _wake_next(self):
        self._note()
        if not self._sleepers:
            self._done.release()
            return
        time, _order, alarm = heapq.heappop(self._sleepers)
        self.wait(0 if self._error else max(time - self.now, 0))
        alarm.release()


class DroppedOut(BaseException):
    """Ansible runs no further task on the host, as when it is lost in a user's own."""
