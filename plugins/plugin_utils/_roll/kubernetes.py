"""Kubernetes as a roll's scheduler.

The server records who set spec.unschedulable. So a cordon is ours only while that record says so,
and one that an administrator lifted and set again is theirs.
"""

from __future__ import annotations

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from http import HTTPStatus

from ...module_utils._base.errors import GpuError, OutageError, RefusedError
from ...module_utils._base.plan import Change, Impact
from ...module_utils._base.wait import NEVER
from ...module_utils._maintenance.cordon import (
    HEALTH_ANNOTATION,
    HEALTH_MANAGER,
    annotation,
    claim,
    cordon_setters,
)
from ...module_utils._maintenance.guard import REMEDY
from ...module_utils._maintenance.marks import (
    HEALTH,
    OURS,
    Kind,
    Marks,
    Prospect,
    Standing,
    read_marks,
)
from .._controller.terminal import show
from .._kubernetes.advertisers import is_advertised
from .._kubernetes.api import Api, ApiError
from .._kubernetes.eviction import (
    Rules,
    ask_out,
    check_rights,
    in_the_way,
    is_disturbed,
    refuse_losses,
)
from .._kubernetes.labels import PREFIX
from .._kubernetes.manifests import MANAGER
from .._kubernetes.pods import Pod, is_ready, live_pods
from .._kubernetes.settings import Object
from .scheduler import WAIT_FOR

ANNOTATION = f"{PREFIX}/maintenance"

_MANAGER = f"{MANAGER}/maintenance"  # not the labels' manager, whose apply would drop the cordon
_ATTEMPTS = 5


class Kubernetes:
    returns_untouched = True

    def __init__(self, api: Api, name: str, rules: Rules) -> None:
        self._api, self._name, self._rules = api, name, rules
        self._found_by: dict[int, set[str]] = {}  # the pods that each cordon found, by its time
        self._named: set[str] = set()

    def observe(self) -> Standing:
        return standing(self._read())

    def outlook(self, impact: Impact) -> dict[str, Prospect]:
        pods = defaultdict(list)
        for pod in live_pods(self._api):
            if is_disturbed(pod, impact) and pod.owner.get("kind") not in ("DaemonSet", "Node"):
                pods[pod.raw["spec"].get("nodeName")].append(pod)
        nodes = {node["metadata"]["name"]: node for node in self._api.items("/api/v1/nodes")}
        return {
            name: Prospect(self._end_of(pods[name]), standing(node).marks.is_in_roll)
            for name, node in nodes.items()
        }

    def ends(self, impact: Impact) -> int:
        return self._end_of(self._pods(impact))

    def drain(self, kind: Kind, text: str, impact: Impact) -> None:
        self.check_rights(impact)
        self._mark(lambda found: found.plus(kind, text))

    def check_rights(self, impact: Impact, also: Iterable[Pod] = ()) -> None:
        going = (pod for pod in self._pods(impact) if self._rules.evicts(pod))
        check_rights(self._api, self._name, [*going, *also])

    def work_on(self, impact: Impact) -> list[Change]:
        pods = self._pods(impact)
        return [Change("evict" if self._rules.evicts(p) else WAIT_FOR, str(p)) for p in pods]

    def send_away(self, impact: Impact) -> list[str]:
        return [
            f"{pod} ({ask_out(self._api, pod) if self._rules.evicts(pod) else 'a job, to end'})"
            for pod in self._pods(impact)
        ]

    def awaited(self) -> list[str]:
        node = self._read()
        if (ready := is_ready(node)) is None:  # No kubelet has ever reported.
            return []
        if not ready:
            return ["its kubelet to be ready"]
        return [] if is_advertised(self._api, node) else ["its GPUs to be advertised"]

    def give_back(self, kind: Kind, *, lost: str | None = None, retire: bool = False) -> None:
        self._mark(lambda found: found.less(kind))

    def _end_of(self, pods: list[Pod]) -> int:
        """A pod that is evicted goes now, which is later than an idle Node's 0."""
        now = int(time.time())
        return max((now if self._rules.evicts(pod) else _deadline(pod) for pod in pods), default=0)

    def _read(self) -> Object:
        if re.fullmatch(r"[a-z0-9][a-z0-9.-]*", self._name):  # It goes into a path and a selector.
            with suppress(ApiError):
                return self._api.get(f"/api/v1/nodes/{self._name}")
        raise GpuError(f"The cluster has no Node named {self._name}. See `kubectl get nodes`.")

    def _pods(self, impact: Impact) -> list[Pod]:
        """Listed anew each time, as the scheduler may have placed one more before the cordon."""
        pods = in_the_way(self._api, self._name, impact)
        back = self._replacements(pods)
        if on_gpus := [pod.explained for pod in back if pod.uses_gpu]:
            raise RefusedError(
                f"{self._name} cannot be drained. These pods ignore the cordon, and come back to "
                f"its GPUs: {', '.join(on_gpus)}. Narrow their tolerations, or drop their nodeName."
            )
        unnamed = [pod for pod in back if pod.uid not in self._named]
        show(f"{self._name}: {pod} ignores the cordon, and stays" for pod in unnamed)
        self._named.update(pod.uid for pod in back)
        pods = [pod for pod in pods if pod not in back]
        refuse_losses(self._name, pods, self._rules)
        return pods

    def _replacements(self, pods: list[Pod]) -> list[Pod]:
        """Those that a controller has put here in spite of the cordon, as it would the next."""
        stubborn = [p for p in pods if p.ignores_cordon and p.owner and self._rules.evicts(p)]
        if not (stubborn and (cordoned := standing(self._read()).since)):
            return []
        # Times are whole seconds, so a replacement can look as old as the cordon.
        older = {pod.uid for pod in pods if _seconds(pod.created) <= cordoned}
        found = self._found_by.setdefault(cordoned, older)
        return [pod for pod in stubborn if pod.uid not in found and not pod.is_leaving]

    def _mark(self, change: Callable[[Marks], Marks]) -> None:
        """Only on the Node as it was read, or another holder's mark could be lost."""
        for _attempt in range(_ATTEMPTS):
            node = self._read()
            marks = change(standing(node).marks)
            is_ours = bool(marks.module or marks.roll)
            try:
                if is_ours or annotation(node, ANNOTATION) is not None or _is_our_cordon(node):
                    self._claim(node, marks, cordon=is_ours and not marks.other)
                return
            except ApiError as error:
                if error.status != HTTPStatus.CONFLICT:
                    raise
        raise OutageError(f"Something keeps changing the Node {self._name}.")

    def _claim(self, node: Object, marks: Marks, *, cordon: bool) -> None:
        text = str(marks._replace(health="", other="")).removeprefix(f"{OURS} ")
        body = claim(node, ANNOTATION, text, cordon=cordon)
        self._api.apply(f"/api/v1/nodes/{self._name}", body, force=True, manager=_MANAGER)


def refuse_if_busy(api: Api, name: str, impact: Impact, remedy: str = REMEDY) -> None:
    if pods := in_the_way(api, name, impact):
        names = ", ".join(pod.explained for pod in pods)
        raise RefusedError(f"Kubernetes has work here: {names}. {remedy}")


def standing(node: Object) -> Standing:
    if not node["spec"].get("unschedulable"):  # An uncordon leaves our annotation behind.
        return Standing()
    text = annotation(node, ANNOTATION)
    marks = Marks() if text is None else read_marks(f"{OURS} {text}")
    setters = cordon_setters(node)
    others = [setter for setter in setters if setter != HEALTH_MANAGER]
    if _is_our_cordon(node):
        # Someone may have removed the annotation.
        marks = marks if any(marks) else marks.plus("module", "maintenance")
    elif others or not setters:
        marks = marks._replace(other=f"cordoned by {' and '.join(others) or 'someone else'}")
    else:
        marks = Marks()
    if HEALTH_MANAGER in setters:
        marks = marks._replace(health=f"{HEALTH} {annotation(node, HEALTH_ANNOTATION) or 'sick'}")
    times = [_seconds(each) for each in setters.values() if each]
    return Standing(marks, is_drained=True, reason=str(marks), since=min(times, default=None))


def _deadline(pod: Pod) -> int:
    if not (limit := pod.raw["spec"].get("activeDeadlineSeconds")):
        return NEVER
    return _seconds(pod.raw["status"].get("startTime", pod.created)) + int(limit)


def _is_our_cordon(node: Object) -> bool:
    return _MANAGER in cordon_setters(node)


def _seconds(moment: str) -> int:
    return int(datetime.strptime(moment, "%Y-%m-%dT%H:%M:%S%z").timestamp())
