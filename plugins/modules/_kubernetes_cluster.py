#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The documentation of the action plugin of this name."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _kubernetes_cluster
short_description: Label the Nodes of a play and deploy their device plugins (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description:
  - Internal to the role C(gpu_kubernetes). It can change in any release.
  - Runs once, on the controller, for the hosts of the batch that C(_plan) has planned.
  - It does not fail for a host or a cluster, as C(run_once) would then fail every host.
requirements:
  - kubernetes 25.3 or later, on the controller
options:
  refused:
    description: Has, as keys, the hosts to leave out.
    type: dict
    default: {}
attributes:
  check_mode:
    description: Only reads from the cluster.
    support: full
  diff_mode:
    description: Shows each Node's labels and each manifest.
    support: full
"""

EXAMPLES = r"""
- name: Label Nodes and deploy device plugins
  gpufleet.node._kubernetes_cluster:
  run_once: true
"""

RETURN = r"""
notes:
  description: For each host that has any, a list of things that its operator should know.
  returned: always
  type: dict
failures:
  description: For each host that is not as asked, the cause and the remedy.
  returned: always
  type: dict
"""
