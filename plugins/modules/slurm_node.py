#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The documentation of the action plugin of this name."""

from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_node
short_description: Drain a Slurm node without killing a job, or give it back
version_added: 1.0.0
author: The gpufleet.node maintainers (@gpufleet)
description:
  - Runs C(scontrol) and C(squeue) on the target, as a user who may update nodes. It takes them
    from beside the running slurmd, or else from C(PATH).
  - Its own drains have a reason that starts with C(gpufleet:). It never replaces another reason,
    and never lifts another drain, not even that of C(site.yml), which in turn never lifts this
    module's. A drain by C(gpu-health) is held, and then handed back to it.
options:
  name:
    description: The node's C(NodeName). Unset, it is the node that runs on the target.
    type: str
  state:
    description:
      - V(drained) stops new jobs from starting, and waits for the running ones to end.
      - V(schedulable) resumes the node, also from the C(DOWN) that a reboot brings. On the node
        itself, it first waits until slurmd has registered since the last boot, and fails unless the
        GPUs are healthy. That check obeys C(gpu_expected_gpus) and C(gpu_health_ignore).
    type: str
    choices: [drained, schedulable]
    required: true
  reason:
    description: What C(sinfo -R) shows after C(gpufleet:).
    type: str
    default: maintenance
  wait:
    description: V(false) sets the drain, and does not wait for the jobs.
    type: bool
    default: true
  timeout:
    description: How long to wait, in seconds or as V(2h). Then the task fails and names the jobs.
      The node keeps draining.
    type: raw
    default: 1800
attributes:
  check_mode:
    description: Returns the jobs that run on the node, and does not wait.
    support: full
  diff_mode:
    description: Shows no diff.
    support: none
seealso:
  - module: gpufleet.node.gpu_kubernetes_node
"""

EXAMPLES = r"""
- name: Let the jobs end
  gpufleet.node.slurm_node:
    state: drained
    reason: firmware update
    timeout: 2h

- name: Give the node back
  gpufleet.node.slurm_node:
    state: schedulable
"""

RETURN = r"""
name:
  description: The node's name.
  returned: success
  type: str
jobs:
  description: The jobs that are still on the node.
  returned: when O(state=drained)
  type: list
  elements: str
  sample: ["job 4711 (train, of alice)"]
held_by_other:
  description: The reason with which someone else keeps the node out of service, or null.
  returned: success
  type: str
timed_out:
  description: Whether the task failed because the time ran out.
  returned: on a timeout
  type: bool
waiting_for:
  description: What it was waiting for.
  returned: on a timeout
  type: str
"""
