"""The claims on a Node's cordon. The API server records each manager that sets it."""

from __future__ import annotations

from typing import Any

Object = dict[str, Any]

HEALTH_MANAGER = HEALTH_ANNOTATION = "gpufleet.node/health"


def cordon_setters(node: Object) -> dict[str, str | None]:
    """Each with the time at which it last wrote to the Node."""
    return {
        entry.get("manager", "someone else"): entry.get("time")
        for entry in node["metadata"].get("managedFields", [])
        if "f:unschedulable" in entry.get("fieldsV1", {}).get("f:spec", {})
    }


def annotation(node: Object, key: str) -> str | None:
    annotations: dict[str, str] = node["metadata"].get("annotations", {})
    return annotations.get(key)


def claim(node: Object, key: str, text: str | None, *, cordon: bool) -> Object:
    """For an apply. The server drops what its manager no longer claims, unless another does."""
    metadata = {field: node["metadata"][field] for field in ("name", "uid", "resourceVersion")}
    if text:
        metadata["annotations"] = {key: text}
    spec = {"spec": {"unschedulable": True}} if cordon else {}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, **spec}
