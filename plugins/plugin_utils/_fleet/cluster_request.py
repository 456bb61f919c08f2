"""What one host asks of its Kubernetes cluster."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._base.values import switch
from ...module_utils._hardware.count import counted_gpus
from .._controller.variables import Variables
from .._inventory.profile import has_cluster, read_membership
from .._kubernetes.labels import node_labels


def needs_node(variables: Variables) -> bool:
    """Whether the host has a Node to label, or to take our labels off."""
    return read_membership(variables) != "unset" and has_cluster(variables)


def cluster_request(
    variables: Variables, gpu: Mapping[str, Any] | None, described: Mapping[str, Any] | None
) -> dict[str, Any]:
    settings = variables.of_role("gpu_kubernetes")
    # What is left of the settings holds for the whole cluster.
    own = {
        name: settings.pop(name) for name in ("kubeconfig", "context", "node_name", "amd_labels")
    }
    node = {}
    if gpu and described:
        amd_labels = switch(own["amd_labels"], "gpu_kubernetes_amd_labels") != "off"
        vendor_label = str(settings["vendor_label"])
        node = {
            **described,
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
