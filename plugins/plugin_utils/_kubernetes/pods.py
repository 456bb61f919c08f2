"""A Node's pods, and which of them a drain removes. The rules are those of kubectl drain."""

from __future__ import annotations

import posixpath
import re
from typing import NamedTuple

from ...module_utils._core.errors import GpuError
from .api import Api
from .manifests import PLUGINS
from .settings import Object

_GPU_DEVICES = r"/dev/(kfd|dri|nvidia)"


class Pod(NamedTuple):
    raw: Object

    def __str__(self) -> str:
        return f"{self.namespace}/{self.raw['metadata']['name']}"

    @property
    def namespace(self) -> str:
        return str(self.raw["metadata"]["namespace"])

    @property
    def uid(self) -> str:
        return str(self.raw["metadata"]["uid"])

    @property
    def owner(self) -> Object:
        owners = self.raw["metadata"].get("ownerReferences", [])
        return next((owner for owner in owners if owner.get("controller")), {})

    @property
    def is_leaving(self) -> bool:
        return "deletionTimestamp" in self.raw["metadata"]

    @property
    def uses_gpu(self) -> bool:
        spec = self.raw["spec"]
        resources = (
            name
            for container in (*spec["containers"], *spec.get("initContainers", []))
            for name in container.get("resources", {}).get("limits", {})
        )
        return (
            any(re.match(each.resources, name) for name in resources for each in PLUGINS.values())
            or any(re.match(_GPU_DEVICES, path) for path in self._host_paths)
            or bool(spec.get("resourceClaims"))  # The pod does not say what kind of device.
        )

    @property
    def is_amd_device_plugin(self) -> bool:
        images = (container["image"] for container in self.raw["spec"]["containers"])
        return (
            self.owner.get("kind") == "DaemonSet"
            and any(path.endswith("/device-plugins") for path in self._host_paths)
            and bool(re.search(PLUGINS["amd"].words, " ".join((self.owner["name"], *images))))
        )

    @property
    def _host_paths(self) -> list[str]:
        volumes = self.raw["spec"].get("volumes", [])
        return [posixpath.normpath(v["hostPath"]["path"]) for v in volumes if "hostPath" in v]


class Rules(NamedTuple):
    evict: str = "gpu"  # or all, or none
    force: bool = False
    delete_emptydir_data: bool = False
    prefix: str = ""  # of the last two, where the user sets them


def is_ready(item: Object) -> bool | None:
    """Of a pod or a Node. None, where no kubelet has said."""
    said = {each["type"]: each["status"] for each in item["status"].get("conditions", [])}
    return said["Ready"] == "True" if "Ready" in said else None


def live_pods(api: Api, node: str) -> list[Pod]:
    """A pod that has ended holds no GPU, and keeps its logs by staying."""
    selector = f"spec.nodeName={node},status.phase!=Succeeded,status.phase!=Failed"
    return [Pod(raw) for raw in api.items("/api/v1/pods", fieldSelector=selector)]


def to_evict(api: Api, node: str, rules: Rules) -> list[Pod]:
    """Refuses them all if one would be lost for good, or would lose data."""
    if rules.evict == "none":
        return []
    pods = [
        pod
        for pod in live_pods(api, node)
        if (rules.evict == "all" or pod.uses_gpu) and not _belongs_to_node(api, pod)
    ]
    staying = [pod for pod in pods if not pod.is_leaving]
    objections = {
        "force": (
            "Nothing would start these pods again",
            [pod for pod in staying if pod.owner.get("kind") in (None, "DaemonSet")],
        ),
        "delete_emptydir_data": (
            "These pods would lose their emptyDir data",
            [p for p in staying if any("emptyDir" in v for v in p.raw["spec"].get("volumes", []))],
        ),
    }
    refusals = [
        f"{node} cannot be drained. {why}: {', '.join(map(str, found))}. "
        f"Let them end, or set {rules.prefix}{option}."
        for option, (why, found) in objections.items()
        if found and not getattr(rules, option)
    ]
    if refusals:
        raise GpuError("\n".join(refusals))
    return pods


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
