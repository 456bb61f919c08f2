"""The options of slurm_node, which its module and its action both read."""

from __future__ import annotations

from typing import Any

ARGUMENT_SPEC: dict[str, dict[str, Any]] = {
    "name": {"type": "str"},
    "state": {"type": "str", "choices": ["drained", "schedulable"], "required": True},
    "reason": {"type": "str", "default": "maintenance"},
    "wait": {"type": "bool", "default": True},
    "timeout": {"type": "int", "default": 1800},
}
