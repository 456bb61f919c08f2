"""What the hosts ask of their Kubernetes clusters, and the steps that serve them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import switch
from ...module_utils._hardware.count import counted_gpus
from .._controller.progress import Wait
from .._controller.task import Result, Task
from .._controller.variables import Variables
from .._inventory.host import recorded, recorded_hosts
from .._inventory.profile import has_cluster, read_membership
from .._kubernetes.advertisers import restart
from .._kubernetes.fleet import converge
from .._kubernetes.labels import node_labels
from .._kubernetes.nodes import Identity, Request
from .._roll.session import connected

if TYPE_CHECKING:
    from ...module_utils._host.node import Described


def needs_node(variables: Variables) -> bool:
    """Whether the host has a Node to label, or to take our labels off."""
    return read_membership(variables) != "unset" and has_cluster(variables)


def cluster_request(
    variables: Variables, gpu: Mapping[str, Any] | None, described: Described | None
) -> Request:
    settings = variables.of_role("gpu_kubernetes")
    # What is left of the settings holds for the whole cluster.
    own = {
        name: settings.pop(name) for name in ("kubeconfig", "context", "node_name", "amd_labels")
    }
    node: Identity | None = None
    if gpu and described:
        amd_labels = switch(own["amd_labels"], "gpu_kubernetes_amd_labels") != "off"
        vendor_label = str(settings["vendor_label"])
        node = {
            "hostname": described["hostname"],
            "has_plugin_package": described["has_plugin_package"],
            "node_name": own["node_name"],
            "vendor": gpu["vendor"],
            "drivers": [device["driver"] for device in counted_gpus(gpu)],
            "labels": node_labels(gpu, vendor_label, amd_labels, described["rocm_version"]),
        }
    return {
        "is_node": read_membership(variables) == "on",
        "off": read_membership(variables) == "off",
        "kubeconfig": own["kubeconfig"],
        "context": own["context"],
        "settings": settings,
        "node": node,
    }


def serve_clusters(task: Task) -> Result:
    """It fails for no host or cluster, as run_once would then fail every host."""
    # The Node of a host that is not as asked stays as it is.
    requests = {
        host.name: host.cluster_request
        for host in recorded_hosts(task.vars)
        if host.cluster_request
        and host.is_settled
        and host.name not in task.given.get("refused", ())
    }
    report = converge(requests, check=task.check, limited=task.is_limited)
    return {
        "changed": bool(report.diffs),
        "diff": report.diffs if task.own.diff else [],
        "outcome": "would_change" if task.check else "changed",
        "changes": report.changes,
        "notes": report.notes,
        "failures": report.failures,
    }


def follow_change(task: Task) -> Result:
    """Tell the cluster what one changed host now holds, before pods come back to it."""
    if not (host := recorded(task.vars)):
        return {"skipped": True}
    settings, node, request = host.maintenance, host.node, host.cluster_request
    if not (settings and settings.cluster and node and node.scheduler == "kubernetes"):
        return {"skipped": True}
    with connected(settings.cluster.kubeconfig, settings.cluster.context) as api:
        restarted = restart(api, node.name, Wait(node.name, settings.timeout))
    report = converge({host.name: request} if request else {}, check=False, limited=True)
    if report.failures:
        raise GpuError(report.failures[host.name])
    return {"changed": restarted or bool(report.diffs)}
