# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Lay a report out for the terminal."""

from __future__ import annotations

DOCUMENTATION = r"""
name: _fleet_table
short_description: Lay a fleet report out as a table (internal)
version_added: 1.0.0
description: Internal to the collection's playbooks. It can change in any release.
options:
  _input:
    description: The result of C(gpufleet.node._fleet_report).
    type: dict
    required: true
  details:
    description: Add the driver, the wanted ROCm, device access and the exporter under each row.
    type: bool
    default: false
"""

EXAMPLES = r"""
msg: "{{ report | gpufleet.node._fleet_table }}"
"""

RETURN = r"""
_value:
  description: The table's lines.
  type: list
  elements: str
"""

from collections.abc import Callable

from ..module_utils._report.table import fleet_table


class FilterModule:
    def filters(self) -> dict[str, Callable[..., list[str]]]:
        return {"_fleet_table": fleet_table}
