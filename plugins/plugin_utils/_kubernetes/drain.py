"""Take a Node out of service and give it back.

The server records who set spec.unschedulable. So a cordon is ours only while that record says so,
and one that an administrator lifted and set again is theirs.
"""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

from ...module_utils._core.errors import GpuError
from .._report.progress import Wait
from .api import Api, ApiError
from .labels import PREFIX
from .manifests import MANAGER
from .pods import Pod, Rules, is_ready, live_pods, to_evict
from .settings import Object

ANNOTATION = f"{PREFIX}/maintenance"

_MANAGER = f"{MANAGER}/maintenance"  # not the labels' manager, whose apply would drop the cordon
_GONE, _FORBIDDEN, _BLOCKED, _TWO_BUDGETS = (404, 409), 403, 429, 500
_POLL_SECONDS = 2


class TimedOutError(GpuError):
    pass


def marked_reason(node: Object) -> str | None:
    annotations: dict[str, str] = node["metadata"].get("annotations", {})
    return annotations.get(ANNOTATION)


def cordon_holder(node: Object) -> str | None:
    """`us` or `other`."""
    if not node["spec"].get("unschedulable"):
        return None
    setters = {
        entry.get("manager")
        for entry in node["metadata"].get("managedFields", [])
        if "f:unschedulable" in entry.get("fieldsV1", {}).get("f:spec", {})
    }
    return "us" if _MANAGER in setters else "other"


@dataclass
class Drain:
    api: Api
    name: str
    timeout: int = 0
    check: bool = False

    def read(self) -> Object:
        if re.fullmatch(r"[a-z0-9][a-z0-9.-]*", self.name):  # It goes into a path and a selector.
            with suppress(ApiError):
                return self.api.get(f"/api/v1/nodes/{self.name}")
        raise GpuError(f"The cluster has no Node named {self.name}. See `kubectl get nodes`.")

    def empty(self, rules: Rules, reason: str) -> tuple[bool, list[Pod]]:
        """Whether that changes anything, and the pods that go."""
        node, pods = self.read(), to_evict(self.api, self.name, rules)
        self.check_rights(pods)
        holder, earlier = cordon_holder(node), marked_reason(node)
        marks = not holder or earlier != reason
        if self.check:
            return marks or bool(pods), pods
        if marks:
            self._claim(node, {ANNOTATION: reason}, cordon=holder != "other")
        try:
            # Listed anew each time: the scheduler may have placed one more before the cordon.
            self._wait(lambda: self._evict(to_evict(self.api, self.name, rules)))
        except GpuError:
            if earlier is None:  # An earlier run's drain may guard a half-changed host.
                self._claim(node, {}, cordon=False)
            raise
        return marks or bool(pods), pods

    def give_back(self) -> bool:
        node = self.read()
        is_ours = marked_reason(node) is not None or cordon_holder(node) == "us"
        if is_ours and not self.check:
            self._wait(lambda: ["its kubelet to be ready"] * (is_ready(self.read()) is False))
            self._claim(node, {}, cordon=False)
        return is_ours

    def restart_device_plugin(self) -> bool:
        """It goes on advertising the GPUs that it found at its start."""
        old = [pod for pod in self._plugins() if pod.raw["status"]["phase"] == "Running"]
        uids = {pod.uid for pod in old}

        def awaited() -> list[str]:
            pods = self._plugins()
            left = self._evict(pod for pod in pods if pod.uid in uids)
            is_back = any(is_ready(pod.raw) for pod in pods)
            return left or ([] if is_back else ["its new device plugin to be ready"])

        if old:
            self._wait(awaited)
        return bool(old)

    def check_rights(self, pods: Iterable[Pod]) -> None:
        eviction = {"verb": "create", "resource": "pods", "subresource": "eviction"}
        needs = {"patch nodes": {"verb": "patch", "resource": "nodes", "name": self.name}}
        for namespace in sorted({pod.namespace for pod in pods}):
            needs[f"evict pods in {namespace}"] = {**eviction, "namespace": namespace}
        if lacking := [words for words, need in needs.items() if not self.api.may(need)]:
            raise GpuError(
                f"The kubeconfig's user may not {' or '.join(lacking)}. "
                "Grant the rights in the collection's examples/kubernetes/rbac.yml."
            )

    def _plugins(self) -> list[Pod]:
        return [pod for pod in live_pods(self.api, self.name) if pod.is_amd_device_plugin]

    def _claim(self, node: Object, annotations: Object, *, cordon: bool) -> None:
        """The server removes what we claimed before and do not now, unless another claims it."""
        metadata = {"name": self.name, "uid": node["metadata"]["uid"]}
        body = {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {**metadata, "annotations": annotations} if annotations else metadata,
            **({"spec": {"unschedulable": True}} if cordon else {}),
        }
        self.api.apply(f"/api/v1/nodes/{self.name}", body, force=True, manager=_MANAGER)

    def _evict(self, pods: Iterable[Pod]) -> list[str]:
        """What is still there, and why."""
        return [f"{pod} ({'stopping' if pod.is_leaving else self._ask_out(pod)})" for pod in pods]

    def _ask_out(self, pod: Pod) -> str:
        name = pod.raw["metadata"]["name"]
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": name},
            "deleteOptions": {"preconditions": {"uid": pod.uid}},
        }
        path = f"/api/v1/namespaces/{pod.namespace}/pods/{name}/eviction"
        status = self.api.post(path, eviction, (*_GONE, _FORBIDDEN, _BLOCKED, _TWO_BUDGETS))
        causes = {
            c.get("reason"): c["message"] for c in status.get("details", {}).get("causes", [])
        }
        if status["code"] == _BLOCKED or "NamespaceTerminating" in causes:
            return str(" ".join(causes.values()) or status["message"])
        if status["code"] in (_FORBIDDEN, _TWO_BUDGETS):
            raise GpuError(f"{pod} cannot be evicted: {status['message']} Put that right first.")
        return "stopping"

    def _wait(self, awaited: Callable[[], list[str]]) -> None:
        wait = Wait(self.name, self.timeout)
        while left := ", ".join(awaited()):
            if not wait.seconds_left:
                raise TimedOutError(
                    f"After {self.timeout} seconds, {self.name} is still waiting for {left}. "
                    "Clear the way or allow more time, and run again."
                )
            wait.tell(left)
            time.sleep(_POLL_SECONDS)
