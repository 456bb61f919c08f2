# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Gather the hosts' state into one report."""

from __future__ import annotations

DOCUMENTATION = r"""
name: _fleet_report
short_description: Gather what the roles found on each host (internal)
version_added: 1.0.0
description: Internal to the collection's playbooks. It can change in any release.
positional: hostvars, in_play
options:
  _input:
    description: The names of the hosts.
    type: list
    elements: str
    required: true
  hostvars:
    description: Ansible's C(hostvars).
    type: dict
    required: true
  in_play:
    description: The hosts that Ansible has not dropped.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
report: "{{ ansible_play_hosts_all | gpufleet.node._fleet_report(hostvars, ansible_play_hosts) }}"
"""

RETURN = r"""
_value:
  description: The report.
  type: dict
"""

from collections.abc import Callable
from typing import Any

from ..module_utils._report.collect import fleet_report


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"_fleet_report": fleet_report}
