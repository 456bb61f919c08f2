"""AMD's device plugin and DRA driver, which list a Node's GPUs only as they start."""

from __future__ import annotations

import re
from contextlib import suppress

from .._controller.progress import Wait
from .api import Api, ApiError, quantity
from .eviction import ask_out
from .labels import HOST_PLUGIN_LABEL
from .manifests import PLUGINS
from .pods import Pod, is_ready, live_pods
from .settings import Object

_DRA_DRIVER = "gpu.amd.com"
_DRA_VERSIONS = ("v1", "v1beta2", "v1beta1")


def advertisers(api: Api, node: str) -> list[Pod]:
    return [p for p in live_pods(api, node) if p.is_amd_device_plugin or p.is_amd_dra_driver]


def restart(api: Api, node: str, wait: Wait) -> bool:
    """Whether there was one."""
    running = (pod for pod in advertisers(api, node) if pod.raw["status"]["phase"] == "Running")
    old = [pod for pod in running if not pod.is_leaving]  # One that is may have no successor.
    while old and (left := wait.patiently(lambda: _awaited(api, node, old))):
        wait.pause(", ".join(left))
    return bool(old)


def _awaited(api: Api, node: str, old: list[Pod]) -> list[str]:
    pods = advertisers(api, node)
    uids = {pod.uid for pod in old}
    if staying := [pod for pod in pods if pod.uid in uids]:
        return [f"{pod} ({ask_out(api, pod)})" for pod in staying]
    back = {pod.owner["uid"] for pod in pods if is_ready(pod.raw)}
    return ["its new device plugin to be ready"] * any(p.owner["uid"] not in back for p in old)


def is_advertised(api: Api, node: Object) -> bool:
    """The kubelet fails GPU pods until then. A Node that nothing advertises needs no wait.

    The count and the slices outlast their advertiser for a while, so it must be ready too.
    """
    name = node["metadata"]["name"]
    pods = advertisers(api, name)
    are_ready = all(is_ready(pod.raw) for pod in pods)
    if any(pod.is_amd_dra_driver for pod in pods):
        return are_ready and _has_slices(api, name)
    offered = [
        quantity(count)
        for resource, count in node["status"].get("allocatable", {}).items()
        if re.match(PLUGINS["amd"].resources, resource)
    ]
    has_plugin = bool(pods) or HOST_PLUGIN_LABEL in node["metadata"].get("labels", {})
    return (are_ready and any(offered)) or not (offered and has_plugin)


def _has_slices(api: Api, node: str) -> bool:
    selector = f"spec.nodeName={node},spec.driver={_DRA_DRIVER}"
    for version in _DRA_VERSIONS:
        with suppress(ApiError):  # The cluster does not serve this version.
            path = f"/apis/resource.k8s.io/{version}/resourceslices"
            return any(s["spec"].get("devices") for s in api.items(path, fieldSelector=selector))
    return False
