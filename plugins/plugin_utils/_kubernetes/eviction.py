"""Which pods a drain removes, and how. The rules are kubectl drain's, except that jobs may end."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...module_utils._base.errors import GpuError, RefusedError
from ...module_utils._base.plan import Impact
from .api import Api
from .pods import Pod, live_pods

_GONE, _FORBIDDEN, _BLOCKED, _TWO_BUDGETS = (404, 409), 403, 429, 500


class Rules(NamedTuple):
    force: bool = False
    delete_emptydir_data: bool = False
    evict_jobs: bool = False
    prefix: str = ""  # of those three, where the user sets them

    def evicts(self, pod: Pod) -> bool:
        return self.evict_jobs or not pod.runs_to_completion


def in_the_way(api: Api, node: str, impact: Impact) -> list[Pod]:
    return [
        pod
        for pod in (live_pods(api, node) if impact else ())
        if is_disturbed(pod, impact) and not _belongs_to_node(api, pod)
    ]


def is_disturbed(pod: Pod, impact: Impact) -> bool:
    return impact is Impact.REBOOT or pod.uses_gpu


def refuse_losses(node: str, pods: Sequence[Pod], rules: Rules) -> None:
    """No pod is evicted if one would be lost for good, or would lose data."""
    going = [pod for pod in pods if rules.evicts(pod) and not pod.is_leaving]
    objections = {
        "force": (
            "Nothing would start these pods again",
            [pod for pod in going if pod.owner.get("kind") in (None, "DaemonSet")],
        ),
        "delete_emptydir_data": (
            "These pods would lose their emptyDir data",
            [p for p in going if any("emptyDir" in v for v in p.raw["spec"].get("volumes", []))],
        ),
    }
    refusals = [
        f"{node} cannot be drained. {why}: {', '.join(p.explained for p in found)}. "
        f"Let them end, or set {rules.prefix}{option}."
        for option, (why, found) in objections.items()
        if found and not getattr(rules, option)
    ]
    if refusals:
        raise RefusedError("\n".join(refusals))


def check_rights(api: Api, node: str, pods: Iterable[Pod]) -> None:
    eviction = {"verb": "create", "resource": "pods", "subresource": "eviction"}
    needs = {"patch nodes": {"verb": "patch", "resource": "nodes", "name": node}}
    for pod in sorted(pods, key=str):
        needs[f"evict pods in {pod.namespace}"] = {**eviction, "namespace": pod.namespace}
        if pod.is_amd_dra_driver:
            slices = {"group": "resource.k8s.io", "resource": "resourceslices"}
            needs["list ResourceSlices"] = {"verb": "list", **slices}
    if lacking := [words for words, need in needs.items() if not api.may(need)]:
        raise RefusedError(
            f"The kubeconfig's user may not {' or '.join(lacking)}. "
            "Grant the rights in the collection's examples/kubernetes/rbac.yml."
        )


def ask_out(api: Api, pod: Pod) -> str:
    """Why it is still there."""
    if pod.is_leaving:
        return "stopping"
    name = pod.raw["metadata"]["name"]
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": name},
        "deleteOptions": {"preconditions": {"uid": pod.uid}},
    }
    path = f"/api/v1/namespaces/{pod.namespace}/pods/{name}/eviction"
    status = api.post(path, eviction, (*_GONE, _FORBIDDEN, _BLOCKED, _TWO_BUDGETS))
    causes = {c.get("reason"): c["message"] for c in status.get("details", {}).get("causes", [])}
    if status["code"] == _BLOCKED or "NamespaceTerminating" in causes:
        said = str(" ".join(causes.values()) or status["message"])
        # The server fails to work out such a budget, and says that it is still being processed.
        hint = " A Job's budget works only with a number as minAvailable."
        return said + hint * (pod.owner.get("kind") == "Job")
    if status["code"] in (_FORBIDDEN, _TWO_BUDGETS):
        raise GpuError(f"{pod} cannot be evicted: {status['message']} Put that right first.")
    return "stopping"


def _belongs_to_node(api: Api, pod: Pod) -> bool:
    """A static pod cannot be evicted, and a DaemonSet's would come straight back."""
    if "kubernetes.io/config.mirror" in pod.raw["metadata"].get("annotations", {}):
        return True
    if pod.owner.get("kind") != "DaemonSet":
        return False
    if not pod.owner["apiVersion"].startswith("apps/"):  # another project's kind of that name
        return True
    path = f"/apis/apps/v1/namespaces/{pod.namespace}/daemonsets"
    return any(api.items(path, fieldSelector=f"metadata.name={pod.owner['name']}"))
