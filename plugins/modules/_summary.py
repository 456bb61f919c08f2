#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The documentation of the action plugin of this name."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _summary
short_description: Print the fleet's table, and write its JSON (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description:
  - Internal to C(site.yml) and the role C(gpu_report). It can change in any release.
  - Runs once, on the controller. Under C(serial), it waits for the last batch.
  - Unless O(report) is set, it publishes the stat C(gpu_outcomes).
options:
  report:
    description: Show each host's details, and obey C(gpu_report_strict).
    type: bool
    default: false
  steps:
    description: The results of the tasks that ran once for all hosts.
    type: list
    elements: dict
    default: []
"""

EXAMPLES = r"""
- name: Show the fleet
  gpufleet.node._summary:
  run_once: true
"""

RETURN = r"""
not_as_asked:
  description:
    - The hosts that were refused, failed, lost or not run.
    - All hosts, if the JSON was not written.
  returned: unless O(report) is set
  type: list
  elements: str
"""
