"""`ansible_facts.gpu`, for every module that detects."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from .._base.errors import GpuError
from .models import Model
from .scan import scan
from .watchdog import watched

ARGUMENT_SPEC: dict[str, Any] = {
    "sysroot": {"type": "path", "default": "/"},
    "vendor": {"type": "str", "choices": ["amd", "nvidia", "unknown", "cpu"]},
    "models": {
        "type": "list",
        "elements": "dict",
        "default": [],
        "options": {
            "id": {"type": "str", "required": True},
            "name": {"type": "str", "required": True},
            "gfx_target": {"type": "str"},
            "integrated": {"type": "bool", "default": False},
            "virtual_function": {"type": "bool", "default": False},
        },
    },
}


def detect(
    sysroot: str | None, vendor: str | None, models: Iterable[Mapping[str, Any]] | None
) -> dict[str, Any]:
    """The arguments have been through ARGUMENT_SPEC."""
    extra_models = [_model(row) for row in models or ()]
    return watched(lambda: asdict(scan(sysroot or "/", extra_models, vendor=vendor)))


def _model(row: Mapping[str, Any]) -> Model:
    ids = re.fullmatch(r"([0-9a-f]{4}):([0-9a-f]{4})", row["id"].strip().lower())
    if not ids or not row["name"].strip():
        raise GpuError(
            f"The model {row['id']!r} needs a name, and an id in quotes such as '1002:74a1'."
        )
    return Model(
        int(ids[1], 16),
        int(ids[2], 16),
        row["name"].strip(),
        row["gfx_target"],
        integrated=row["integrated"],
        virtual_function=row["virtual_function"],
    )
