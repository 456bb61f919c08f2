"""A Node's pods: which use a GPU, and which are jobs."""

from __future__ import annotations

import posixpath
import re
from typing import NamedTuple

from .api import Api
from .manifests import PLUGINS
from .settings import Object

_GPU_DEVICES = r"/dev/(kfd|dri|nvidia)"
_CORDON = "node.kubernetes.io/unschedulable"
# The labels of Longhorn's and Rook's daemons, which are privileged for the sake of disks.
# Longhorn's never restart, like a job's, and never end.
_STORAGE = ("longhorn.io/component", "rook_cluster")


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
    def created(self) -> str:
        return str(self.raw["metadata"]["creationTimestamp"])

    @property
    def runs_to_completion(self) -> bool:
        """As those of Jobs and of the training operators do."""
        ends = self.raw["spec"].get("restartPolicy") in ("Never", "OnFailure")
        return ends and not self._is_storage

    @property
    def ignores_cordon(self) -> bool:
        """A pod whose maker has named its Node never meets the scheduler."""
        writes = (
            each.get("fieldsV1", {}) for each in self.raw["metadata"].get("managedFields", [])
        )
        return any("f:nodeName" in each.get("f:spec", {}) for each in writes) or any(
            each.get("effect", "") in ("", "NoSchedule") and each.get("key", "") in ("", _CORDON)
            for each in self.raw["spec"].get("tolerations", [])
        )

    @property
    def uses_gpu(self) -> bool:
        return self._asks_for_gpu or bool(self._way_to_every_device)

    @property
    def explained(self) -> str:
        """Its name, and why it counts as a GPU's user where nobody would think so."""
        way = "" if self._asks_for_gpu else self._way_to_every_device
        return f"{self} ({way}, so it may use a GPU)" if way else str(self)

    @property
    def _asks_for_gpu(self) -> bool:
        spec = self.raw["spec"]
        kinds = ("containers", "initContainers", "ephemeralContainers")
        return (
            any(_is_given_gpu(container) for kind in kinds for container in spec.get(kind, []))
            or any(re.match(_GPU_DEVICES, path) for path in self._host_paths)
            # Neither of these says what kind of device.
            or bool(spec.get("resourceClaims"))
            or "extendedResourceClaimStatus" in self.raw.get("status", {})
        )

    @property
    def _way_to_every_device(self) -> str:
        if self._is_storage:
            return ""
        if any(each.get("securityContext", {}).get("privileged") for each in self._live_containers):
            return "privileged"
        return "mounts /dev" if "/dev" in self._host_paths else ""

    @property
    def _live_containers(self) -> list[Object]:
        """Many a database sets a sysctl in a privileged init container, which has long ended."""
        spec, has_started = self.raw["spec"], self.raw["status"]["phase"] == "Running"
        early = spec.get("initContainers", [])
        sidecars = [each for each in early if each.get("restartPolicy") == "Always"]
        later = (*spec["containers"], *spec.get("ephemeralContainers", []))
        return [*(sidecars if has_started else early), *later]

    @property
    def _is_storage(self) -> bool:
        return any(label in self.raw["metadata"].get("labels", {}) for label in _STORAGE)

    @property
    def is_amd_device_plugin(self) -> bool:
        registers = any(path.endswith("/device-plugins") for path in self._host_paths)
        return registers and self._is_daemon(PLUGINS["amd"].words)

    @property
    def is_amd_dra_driver(self) -> bool:
        """Every storage driver registers there too, so the name must say DRA."""
        registers = any(path.endswith("/plugins_registry") for path in self._host_paths)
        return registers and self._is_daemon(PLUGINS["amd"].words) and self._is_daemon(r"\bdra\b")

    def _is_daemon(self, words: str) -> bool:
        images = (container["image"] for container in self.raw["spec"]["containers"])
        return self.owner.get("kind") == "DaemonSet" and bool(
            re.search(words, " ".join((self.owner["name"], *images)))
        )

    @property
    def _host_paths(self) -> list[str]:
        volumes = self.raw["spec"].get("volumes", [])
        return [posixpath.normpath(v["hostPath"]["path"]) for v in volumes if "hostPath" in v]


def _is_given_gpu(container: Object) -> bool:
    """By a device plugin, or by AMD's runtime. Charts ask for 0 GPUs to mean none."""
    limits = container.get("resources", {}).get("limits", {})
    asked = [name for name, count in limits.items() if count != "0"]
    return any(
        re.match(each.resources, name) for name in asked for each in PLUGINS.values()
    ) or any(
        each["name"] == "AMD_VISIBLE_DEVICES" and each.get("value") not in ("none", "void")
        for each in container.get("env", [])
    )


def is_ready(item: Object) -> bool | None:
    """Of a pod or a Node. None, where no kubelet has said."""
    said = {each["type"]: each["status"] for each in item["status"].get("conditions", [])}
    return said["Ready"] == "True" if "Ready" in said else None


def live_pods(api: Api, node: str | None = None) -> list[Pod]:
    """A pod that has ended holds no GPU, and keeps its logs by staying."""
    selector = (
        f"spec.nodeName={node}," * bool(node) + "status.phase!=Succeeded,status.phase!=Failed"
    )
    return [Pod(raw) for raw in api.items("/api/v1/pods", fieldSelector=selector)]
