"""Observe, ask the machine for the next step, save its record and take it, until a goal is met."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ...module_utils._base.errors import GpuError, OutageError, RefusedError
from ...module_utils._maintenance.marks import Standing
from ...module_utils._maintenance.record import LEASE, Record
from .._controller.progress import Wait
from .identity import is_alive
from .machine import Action, Examination, Goal, Observation, Request, Step, next_step
from .reasons import adopted, reason_for
from .remote import Remote, StaleError
from .scheduler import WAIT_FOR, Scheduler

_RENEWAL = 60  # seconds between two signs of life in a long wait
_CLEARING = (Goal.EMPTY, Goal.CHANGE, Goal.REBOOT)
# Kubernetes is not reached through the host, so a save first shows that the node is still ours.
_FENCED = (Action.DRAIN, Action.GIVE_BACK)


@dataclass
class Roll:
    remote: Remote
    scheduler: Scheduler
    examine: Callable[[Record], Examination]
    prove: Callable[[Record], None]
    suspects: Sequence[str] = ()  # for a node that was left without a record
    claim_place: Callable[[], bool] = lambda: True  # in the run's window

    # How things stand afterwards, also after an error.
    record: Record | None = None
    standing: Standing | None = None
    saw: bool = False  # whether the two above were ever read
    holds: bool = False
    has_jobs: bool = False
    changed: bool = False

    def pursue(self, request: Request, wait: Wait) -> None:
        self.holds = request.has_held
        self._examination: Examination | None = None
        self._is_proven = self._has_place = False
        self._drains = 0
        self.remote.forget()
        request = replace(request, returns_untouched=self.scheduler.returns_untouched)
        while True:
            try:
                record, seen = self._observe(replace(request, has_held=self.holds), wait)
                if self._take(next_step(record, seen), seen, wait):
                    return
            except OutageError as error:
                self._wait(wait, error.awaited)
            except StaleError:
                self._wait(wait, "another run to let go of the host")

    def _observe(self, request: Request, wait: Wait) -> tuple[Record | None, Observation]:
        view = self.remote.look()
        record = self.record = view.record
        self.saw = True
        self._needs_renewal = view.lease_left < LEASE - _RENEWAL
        is_ours = record is not None and record.is_held_by(request.claim.holder.run)
        seen = Observation(
            request,
            None,
            is_holder_alive=record is not None and is_alive(record.holder, view.lease_left),
            has_place=self._has_place,
            is_locked=view.is_locked,
            running=tuple(view.running),
            is_paused=bool(view.paused),
            examination=self._examination,
            is_proven=self._is_proven,
            is_late=not wait.seconds_left,
        )
        try:
            standing = self.standing = self.scheduler.observe()
            if is_ours and (request.goal in _CLEARING or request.has_timed_out):
                work = self.scheduler.work_on(request.impact)
                self.has_jobs = any(each.action == WAIT_FOR for each in work)
                seen = replace(seen, work=tuple(map(str, work)), has_jobs=self.has_jobs)
            if is_ours and (request.goal is Goal.RETURN or request.is_called_off):
                seen = replace(seen, awaited=tuple(self.scheduler.awaited()))
        except OutageError as error:
            return record, replace(seen, outage=error.awaited)
        if not record:
            record = adopted(
                request.claim, standing, is_paused=seen.is_paused, suspects=self.suspects
            )
        return record, replace(seen, standing=standing)

    def _take(self, step: Step, seen: Observation, wait: Wait) -> bool:
        """Whether the goal is met."""
        action, record = step.action, step.record
        run = seen.request.claim.holder.run
        if record and (record.is_held_by(run) or action is Action.PARK):
            if record != self.record or self._needs_renewal or action in _FENCED:
                self._save(record)
            self.holds = action is not Action.PARK
        if action in (Action.REFUSE, Action.FAIL):
            raise (RefusedError if action is Action.REFUSE else GpuError)(step.message)
        if action is Action.WAIT:
            self._wait(wait, step.message)
        elif action is Action.QUEUE:
            self._has_place = self.claim_place()
            if not self._has_place:
                self._wait(wait, "a place in the window")
        elif record:
            self._act(action, record, seen, wait)
        return action in (Action.DONE, Action.PARK, Action.GIVE_BACK)

    def _act(self, action: Action, record: Record, seen: Observation, wait: Wait) -> None:
        impact = seen.request.impact
        if action is Action.DRAIN:
            self._drains += 1
            if self._drains > 2:  # Something keeps undoing it.
                self._wait(wait, "its drain to hold")
            self.scheduler.drain("roll", reason_for(record), impact)
        elif action is Action.SEND_AWAY:
            if left := self.scheduler.send_away(impact):
                self._wait(wait, ", ".join(left))
        elif action is Action.PAUSE:
            self.remote.do("pause", units=seen.running)
        elif action in (Action.UNPAUSE, Action.PARK) and seen.is_paused:
            self.remote.do("unpause")  # Of a parked node too, as they may be what watches it.
        elif action is Action.EXAMINE:
            self._examination = self.examine(record)
        elif action is Action.PROVE:
            self.prove(record)
            self._is_proven, self._examination = True, None
        elif action in (Action.GIVE_BACK, Action.FORGET):
            self._close(record, seen, is_ours=action is Action.GIVE_BACK)

    def _close(self, record: Record, seen: Observation, *, is_ours: bool) -> None:
        """The record goes last, so that a node is never out of service without one."""
        if seen.is_paused:
            self.remote.do("unpause")
        retire = is_ours and record.retires and not record.owed
        self.scheduler.give_back("roll", lost=record.others if is_ours else None, retire=retire)
        self._save(None)
        self.holds, self.standing = False, None
        with suppress(OutageError):
            self.standing = self.scheduler.observe()

    def _save(self, record: Record | None) -> None:
        self.remote.save(record)
        self.changed |= record != self.record
        self.record = self.remote.look().record

    def _wait(self, wait: Wait, awaited: str) -> None:
        self._examination = None
        wait.pause(awaited)
        self.remote.forget()
