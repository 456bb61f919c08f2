"""Clear the way for a disruptive step, in the task that takes it.

In site.yml that means a node that is drained and empty. Anywhere else nothing is drained, and a
node with work is refused. The host's own part is module_utils/_maintenance/guard.py.
"""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._base.errors import RefusedError
from ...module_utils._base.plan import Impact
from ...module_utils._maintenance import guard
from .._controller.task import Task
from .._inventory.host import recorded
from .._inventory.maintenance import VITAL_ROLES, read_cluster
from .._inventory.profile import read_membership
from .._kubernetes.nodes import find_node
from . import course
from .identity import this_run
from .kubernetes import refuse_if_busy
from .machine import Goal
from .remote import Remote
from .session import Session, connected


class Clearance:
    def __init__(self, task: Task) -> None:
        self._task, self._variables = task, task.variables
        self._cleared = Impact.NONE
        self._session: Session | None = None
        host = recorded(task.vars)
        if host and host.maintenance and host.node and host.play == task.vars["ansible_play_name"]:
            is_rolled = host.node.is_unfinished or host.node.holds or course.may_drain(host)
            session = Session(host, host.maintenance, host.node, self._task)
            self._session = session if is_rolled else None
        self._tell_host()

    def begin(self, role: str) -> None:
        """A node that is held owes the role from here on."""
        session = self._session
        is_vital = role in VITAL_ROLES and not self._task.check
        if session and session.node.holds and is_vital and role in session.host.changes:
            self.clear(Impact(session.host.impact), role)

    def clear(
        self, impact: Impact, role: str, *, allowed: bool = False, goal: Goal = Goal.CHANGE
    ) -> None:
        """`allowed` accepts the harm to jobs where nothing drains them."""
        if session := self._session:
            session.pursue(replace(session.request(goal, role), impact=impact))
        if impact and not (allowed or (session and session.node.holds)):
            self._refuse_pods(impact)
        self._cleared = max(self._cleared, impact)
        self._tell_host()

    def _refuse_pods(self, impact: Impact) -> None:
        if not (cluster := read_cluster(self._variables)):
            return
        hostname = Remote(self._task, fenced=False).look().hostname
        with connected(cluster.kubeconfig, cluster.context) as api:
            name, why_not = find_node(api, self._task.host_name, hostname, cluster.node_name)
            if name:
                refuse_if_busy(api, name, impact)
            elif read_membership(self._variables) == "on":
                raise RefusedError(why_not)

    def _tell_host(self) -> None:
        session, told = self._session, {}
        if session and self._task.check:
            told[guard.WOULD_DRAIN] = "1"
        elif session or read_cluster(self._variables):
            told[guard.CLEARED] = str(int(self._cleared))
            if session and session.node.holds:
                told[guard.RUN] = this_run().run
        self._task.tell_host(told)
