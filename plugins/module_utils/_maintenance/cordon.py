"""Who has cordoned a Node. The API server records each manager that sets spec.unschedulable."""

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
