"""The device plugins' DaemonSets, as data."""

from __future__ import annotations

from typing import NamedTuple

from .labels import HOST_PLUGIN_LABEL, PREFIX, Labels, vendor_selector
from .settings import Object, Settings

DAEMON_SET = {"apiVersion": "apps/v1", "kind": "DaemonSet"}
MANAGER = "gpufleet.node"
MANAGED_BY = "app.kubernetes.io/managed-by"
VENDOR_LABEL_ANNOTATION = f"{PREFIX}/vendor-label"

_SOCKETS = {"device-plugins": "/var/lib/kubelet/device-plugins"}
# AMD's image has no entry point, so a flag has to come with the whole of its command.
_AMD_COMMAND = ("./k8s-device-plugin", "-logtostderr=true", "-stderrthreshold=INFO", "-v=5")


class Plugin(NamedTuple):
    vendor: str
    brand: str
    driver: str
    mounts: dict[str, str]
    security: Object
    node_selector: Labels
    words: str  # a pattern that finds the vendor in the name or image of anyone's DaemonSet
    resources: str  # a pattern for the names under which a Node advertises the GPUs

    @property
    def name(self) -> str:
        return f"gpufleet-{self.vendor}-device-plugin"


PLUGINS = {
    "amd": Plugin(
        vendor="amd",
        brand="AMD",
        driver="amdgpu",
        mounts={**_SOCKETS, "sys": "/sys"},
        security={"privileged": True},
        node_selector={"kubernetes.io/arch": "amd64"},
        words=r"\b(amd|amdgpu|rocm|k8s-gpu-dra-driver)\b",
        resources=r"amd\.com/(gpu|[a-z]px_)",
    ),
    "nvidia": Plugin(
        vendor="nvidia",
        brand="NVIDIA",
        driver="nvidia",
        mounts=_SOCKETS,
        security={"allowPrivilegeEscalation": False},
        node_selector={},
        words=r"\b(nvidia|nvdp)\b",
        resources=r"nvidia\.com/(gpu|mig-)",
    ),
}


def daemon_set(plugin: Plugin, settings: Settings) -> Object:
    identity = {"app.kubernetes.io/name": plugin.name}
    return {
        **DAEMON_SET,
        "metadata": {
            "name": plugin.name,
            "namespace": settings.namespace,
            "labels": {**identity, MANAGED_BY: MANAGER},
            "annotations": {VENDOR_LABEL_ANNOTATION: settings.vendor_label},
        },
        "spec": {
            "selector": {"matchLabels": {**identity}},
            "updateStrategy": {"type": "RollingUpdate"},
            "template": {"metadata": {"labels": {**identity}}, "spec": _pod(plugin, settings)},
        },
    }


def _pod(plugin: Plugin, settings: Settings) -> Object:
    no_host_plugin = {"matchExpressions": [{"key": HOST_PLUGIN_LABEL, "operator": "DoesNotExist"}]}
    tolerations = [
        {"key": "CriticalAddonsOnly", "operator": "Exists"},
        {"key": f"{plugin.vendor}.com/gpu", "operator": "Exists", "effect": "NoSchedule"},
    ]
    mixed = plugin.vendor == "amd" and settings.amd_resource_naming == "mixed"
    container = {
        "name": "device-plugin",
        "image": settings.images[plugin.vendor],
        "command": [*_AMD_COMMAND, "-resource_naming_strategy=mixed"] if mixed else None,
        "resources": settings.resources,
        "securityContext": {**plugin.security, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": name, "mountPath": path} for name, path in plugin.mounts.items()],
    }
    pod = {
        "nodeSelector": {
            **plugin.node_selector,
            **settings.node_selector,
            **vendor_selector(settings.vendor_label, plugin.vendor),
        },
        "affinity": {
            "nodeAffinity": {
                "requiredDuringSchedulingIgnoredDuringExecution": {
                    "nodeSelectorTerms": [no_host_plugin]
                }
            }
        },
        "tolerations": tolerations
        + [own for own in settings.tolerations if own not in tolerations],
        "priorityClassName": "system-node-critical",
        "runtimeClassName": settings.nvidia_runtime_class if plugin.vendor == "nvidia" else None,
        "imagePullSecrets": [{"name": name} for name in dict.fromkeys(settings.pull_secrets)],
        "automountServiceAccountToken": False,
        "containers": [_without_empty(container)],
        "volumes": [
            {"name": name, "hostPath": {"path": path, "type": "Directory"}}
            for name, path in plugin.mounts.items()
        ],
    }
    return _without_empty(pod)


def _without_empty(fields: Object) -> Object:
    return {name: value for name, value in fields.items() if value not in (None, [], {})}
