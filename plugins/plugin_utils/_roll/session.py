"""What a task needs to work on one node: its host, its scheduler and its gate."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

from ...module_utils._base.errors import RefusedError
from ...module_utils._base.plan import Impact
from ...module_utils._burn_in.company import REMEDY
from ...module_utils._maintenance.marks import Prospect
from ...module_utils._maintenance.record import Record
from .._controller.progress import Wait
from .._controller.task import Task
from .._inventory.host import Host
from .._inventory.maintenance import Gate, Settings
from .._inventory.placement import Placement
from .._kubernetes.api import Api
from . import course
from .driver import Roll
from .kubernetes import Kubernetes
from .machine import Examination, Goal, Request
from .place import Place
from .proof import prove
from .remote import Remote
from .scheduler import Scheduler
from .slurm import Slurm

_HOLD_SECONDS = 60  # The node is out already, and the table should not wait long for its reason.
_OUTLOOK_SECONDS = 300  # The host may have died in the queue, and keeps a place meanwhile.


@contextmanager
def connected(kubeconfig: str, context: str | None) -> Iterator[Api]:
    with TemporaryDirectory() as scratch:
        yield Api(kubeconfig, context, scratch)


def examine(remote: Remote, gate: Gate, record: Record | None = None) -> Examination:
    expected = record.expected_gpus if record else gate.expected_gpus
    found = remote.do("examine", sysroot=gate.sysroot, expected_gpus=expected, ignore=gate.ignore)
    addresses = None if found["addresses"] is None else tuple(found["addresses"])
    return Examination(tuple(found["faults"]), addresses, tuple(found["ignored"]))


class Session:
    """Of a host that site.yml has planned. `node` is kept up to date, also after an error."""

    def __init__(self, host: Host, settings: Settings, node: Placement, task: Task) -> None:
        self.host, self.settings, self.node, self._task = host, settings, node, task
        self.remote = Remote(task, fenced=True)
        self.place = Place.of(task)
        self.changed = False

    def request(self, goal: Goal, role: str | None = None) -> Request:
        return course.request(self.host, self.settings, self.node, goal, role)

    def outlook(self) -> dict[str, Prospect]:
        wait = Wait(self.node.name, min(self.settings.timeout, _OUTLOOK_SECONDS))
        with self._scheduler() as scheduler:
            return wait.patiently(partial(scheduler.outlook, Impact(self.host.impact)))

    def pursue(self, request: Request, gpu: Mapping[str, Any] | None = None) -> None:
        """`gpu` is ansible_facts.gpu, for the acceptance test."""
        timeout = _HOLD_SECONDS if request.goal is Goal.HOLD else self.settings.timeout
        with self._scheduler() as scheduler:
            roll = Roll(
                self.remote,
                scheduler,
                partial(examine, self.remote, self.settings.gate),
                partial(self._prove, scheduler, gpu),
                course.suspects(self.host),
            )
            try:
                self._pursue_in_window(roll, request, timeout)
            finally:
                node = self.node.with_record(roll.record, roll.standing) if roll.saw else self.node
                self.node = replace(node, holds=roll.holds, has_held=node.has_held or roll.holds)
                self.changed |= roll.changed

    def _pursue_in_window(self, roll: Roll, request: Request, timeout: int) -> None:
        place, wait = self.place, Wait(self.node.name, timeout)
        if not place:
            roll.pursue(request, wait)
            return
        roll.claim_place = place.claim
        if request.goal in (Goal.DRAIN, Goal.EMPTY) or not request.has_held:
            wait = place.wait(self.node.name, timeout, lambda: roll.has_jobs)
        if request.has_held:  # All that follows is time out of service, whatever the forks.
            place.leave_fork()
        roll.pursue(request, wait)
        if request.goal is Goal.EMPTY:
            place.begin_change(self.host, place.wait(self.node.name, timeout, lambda: False))

    @contextmanager
    def _scheduler(self) -> Iterator[Scheduler]:
        cluster = self.settings.cluster
        if self.node.scheduler == "kubernetes" and cluster:
            with connected(cluster.kubeconfig, cluster.context) as api:
                yield Kubernetes(api, self.node.name, self.settings.rules)
        else:
            yield Slurm(self.remote, self.node.name)

    def _prove(self, scheduler: Scheduler, gpu: Mapping[str, Any] | None, record: Record) -> None:
        # Someone may have put the node back in service for a while.
        if record.burn_in and (work := scheduler.work_on(Impact.GPU)):
            raise RefusedError(f"It has work again: {', '.join(w.subject for w in work)}. {REMEDY}")
        try:
            prove(self._task, self.settings, gpu, record)
        finally:
            self.remote.forget()
