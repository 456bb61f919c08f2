"""Read server-side apply's record of who set what, so that a comparison needs no write."""

from __future__ import annotations

import json
from typing import Any

from .manifests import DAEMON_SET, MANAGER
from .settings import Object


def is_ours(entry: Object) -> bool:
    return (entry.get("manager"), entry.get("operation")) == (MANAGER, "Apply")


def label_keys(entry: Object) -> set[str]:
    fields = entry.get("fieldsV1", {}).get("f:metadata", {}).get("f:labels", {})
    return {field[2:] for field in fields if field != "."}


def as_applied(live: Object) -> Object:
    """The DaemonSet as we applied it, less each field that someone has since changed or removed."""
    metadata = live["metadata"]
    entries = filter(is_ours, metadata.get("managedFields", []))
    fields = next((entry["fieldsV1"] for entry in entries), None)
    owned = _extract(live, fields) if fields else {}
    identity = {"name": metadata["name"], "namespace": metadata["namespace"]}
    return {**DAEMON_SET, **owned, "metadata": {**identity, **owned.get("metadata", {})}}


def _extract(value: Any, fields: Object) -> Any:
    if not fields:
        return value  # a leaf, or a list or map that is only ever set whole
    if isinstance(value, list):
        keyed = [(json.loads(key[2:]), sub) for key, sub in fields.items() if key.startswith("k:")]
        return [
            _extract(item, sub)
            for item in value
            for key, sub in keyed
            if key.items() <= item.items()
        ]
    return {
        name: _extract(child, fields[f"f:{name}"])
        for name, child in value.items()
        if f"f:{name}" in fields
    }
