"""One host's dealings with the window of its run."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from ...module_utils._base.errors import CalledOffError
from ...module_utils._maintenance.marks import Prospect
from .._controller.progress import Wait
from .._controller.task import Task
from .._controller.worker import leave_fork
from .._inventory.host import Host
from . import seating
from .board import Board
from .identity import is_this_run_alive
from .window import BEGUN, Seat, Stage, Window

_FRESH_SECONDS = 10  # for which a look at the cluster serves
_PAUSE = 0.5


class Place:
    def __init__(self, task: Task, folder: str) -> None:
        self._task, self._host, self._board = task, task.host_name, Board(folder)

    @classmethod
    def of(cls, task: Task) -> Place | None:
        folder = task.vars.get("__gpu_preflight", {}).get("window")
        return cls(task, folder) if folder else None

    def await_turn(self, look: Callable[[], Mapping[str, Prospect]] | None, patience: int) -> bool:
        """False, if the task is to be run again.

        A host that Ansible drops in the middle of its change gives up no place, and only a new task
        can see that it is gone. So the next in the queue comes back after `patience` seconds.
        """
        while True:
            with self._seat() as (_window, seat):
                if seat.stage is Stage.CALLED and self._is_confirmed(seat, can_look=bool(look)):
                    seat.stage = Stage.DRAINING if look else Stage.CHANGING
                    return True
            if seat.stage is Stage.PASSED:
                raise CalledOffError(seat.awaited)
            if seat.stage is Stage.CALLED and look:
                outlook = look()
                with self._seat() as (window, seat):
                    window.see(outlook, now := time.time())
                    seat.seen_at = now
            elif not self._await_call(patience):
                return False

    def claim(self) -> bool:
        """Whether the node may be taken out of service."""
        with self._seat() as (window, seat):
            seat.needs_place = True
        _refuse_if_stopped(window, seat)
        return seat.has_place

    def wait(self, node: str, timeout: int, has_jobs: Callable[[], bool]) -> Wait:
        """For the node to empty."""
        return _Draining(node, timeout, lambda awaited, late: self._tell(awaited, late, has_jobs()))

    def begin_change(self, host: Host, wait: Wait) -> None:
        while True:
            with self._seat() as (window, seat):
                # It may have fallen sick in the days that it was queued.
                seat.fitness = max(seat.fitness, seating.fitness(host, None))
                if seat.fitness not in window.stopped() and window.may_change(seat):
                    seat.stage = Stage.CHANGING
                    return
            wait.pause("the first nodes to be back")

    def take_floor(self, wait: Wait) -> None:
        """It keeps the floor until it leaves."""
        while True:
            with self._seat() as (window, _seat):
                window.floor = window.floor or self._host
            if window.floor == self._host:
                return
            self.leave_fork()
            wait.pause(f"{window.floor} to be through with slurm.conf")

    def leave(self, host: Host) -> None:
        with self._seat() as (window, _seat):
            seating.settle(window, host)

    def leave_fork(self) -> None:
        leave_fork(is_this_run_alive)

    @contextmanager
    def _seat(self) -> Iterator[tuple[Window, Seat]]:
        with self._board.open() as window:
            in_play = set(self._task.vars["ansible_play_hosts"])
            for seat in window.at(Stage.QUEUED, *BEGUN):
                if seat.host not in in_play:
                    window.leave(seat, Stage.FAILED)
            yield window, window.seats[self._host]

    def _is_confirmed(self, seat: Seat, *, can_look: bool) -> bool:
        is_fresh = time.time() - seat.seen_at < _FRESH_SECONDS
        return is_fresh or seat.was_out or not (can_look and seat.needs_place)

    def _await_call(self, patience: int) -> bool:
        self.leave_fork()
        watched = 0.0
        while not self._board.is_called(self._host):
            watched = watched + _PAUSE if self._board.is_watcher(self._host) else 0
            if watched > patience:
                return False
            time.sleep(_PAUSE)
        return True

    def _tell(self, awaited: str, is_late: bool, has_jobs: bool) -> bool:
        """Whether to wait on past the timeout. The node would be idle until the next run."""
        self.leave_fork()
        with self._seat() as (window, seat):
            seat.awaited = awaited
            if is_late and seat.stage is Stage.DRAINING:
                seat.stage = Stage.OVERDUE
        _refuse_if_stopped(window, seat)
        return is_late and has_jobs and window.goes_on()


def _refuse_if_stopped(window: Window, seat: Seat) -> None:
    if seat.fitness in window.stopped():
        raise CalledOffError(window.why_stopped())


class _Draining(Wait):
    def __init__(self, node: str, timeout: int, tell: Callable[[str, bool], bool]) -> None:
        super().__init__(node, timeout)
        self._tell = tell

    def pause(self, awaited: str) -> None:
        if self._tell(awaited, not self.seconds_left):
            time.sleep(self.interval)
        else:
            super().pause(awaited)
