#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The documentation of the action plugin of this name."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _kubernetes_follow
short_description: Restart a changed host's device plugin, and label its Node (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description:
  - Internal to the role C(gpufleet.node.gpu_maintenance). It can change in any release.
  - Runs on the controller, from the host's last plan.
"""

EXAMPLES = r"""
- name: Tell Kubernetes
  gpufleet.node._kubernetes_follow:
"""
