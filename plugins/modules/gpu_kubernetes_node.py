#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The documentation of the action plugin of this name."""

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_kubernetes_node
short_description: Evict a Kubernetes Node's GPU pods, or give the Node back
version_added: 1.0.0
author: The gpufleet.node maintainers (@gpufleet)
description:
  - Runs on the controller. It cordons the Node and uses the Eviction API, so disruption budgets
    hold. Static pods, DaemonSets' pods and pods that have ended stay. Pods that run to completion,
    such as a Job's, are waited for.
  - It marks its work with the annotation C(gpufleet.node/maintenance), and never lifts a cordon
    that someone else set, C(site.yml) among them.
  - The rights that it needs are in the collection's C(examples/kubernetes/rbac.yml).
requirements:
  - The Python package C(kubernetes), on the controller
options:
  name:
    description: The Node's name.
    type: str
    required: true
  state:
    description:
      - V(drained) cordons the Node and waits until the pods are gone. If that fails, it lifts the
        cordon that it has just set.
      - V(schedulable) waits until the Node is ready and advertises its GPUs, and then lifts this
        module's cordon. Where the task runs for the Node's own host, it fails unless the GPUs are
        healthy. That check obeys C(gpu_expected_gpus) and C(gpu_health_ignore).
    type: str
    choices: [drained, schedulable]
    required: true
  kubeconfig:
    description: A kubeconfig on the controller.
    type: path
    required: true
  context:
    description: Its context. Unset, it is the current one.
    type: str
  evict:
    description: V(gpu) means the pods that request an AMD or NVIDIA GPU, mount its device files,
      hold a resource claim, are privileged or set C(AMD_VISIBLE_DEVICES). V(none) only cordons.
    type: str
    choices: [gpu, all, none]
    default: gpu
  evict_jobs:
    description: Evict the pods that never restart, or restart only on failure, rather than wait
      for them. A Job can fail for good by that.
    version_added: 2.0.0
    type: bool
    default: false
  force:
    description: Also evict pods that no controller would start again. Without it, such a pod is
      refused before any change.
    type: bool
    default: false
  delete_emptydir_data:
    description: Also evict pods with an emptyDir volume. Without it, such a pod is refused before
      any change.
    type: bool
    default: false
  reason:
    description: The annotation's value.
    type: str
    default: maintenance
  timeout:
    description: How long to wait, in seconds or as V(2h). Then the task fails, and names the pods
      and their budgets.
    type: raw
    default: 1800
attributes:
  check_mode:
    description: Returns the pods that would be evicted, and checks the rights.
    support: full
  diff_mode:
    description: Shows no diff.
    support: none
seealso:
  - module: gpufleet.node.slurm_node
"""

EXAMPLES = r"""
- name: Move the GPU pods elsewhere
  gpufleet.node.gpu_kubernetes_node:
    name: "{{ inventory_hostname }}"
    kubeconfig: ~/.kube/config
    state: drained

- name: Give the Node back
  gpufleet.node.gpu_kubernetes_node:
    name: "{{ inventory_hostname }}"
    kubeconfig: ~/.kube/config
    state: schedulable
"""

RETURN = r"""
pods:
  description: The pods that were evicted or waited for, or would be.
  returned: when O(state=drained)
  type: list
  elements: str
  sample: [ml/train-0]
held_by_other:
  description: Whether someone else has cordoned the Node.
  returned: success
  type: bool
timed_out:
  description: Whether the task failed because the time ran out.
  returned: failure
  type: bool
"""
