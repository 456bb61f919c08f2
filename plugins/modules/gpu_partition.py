#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Set the partition modes of AMD GPUs."""

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_partition
short_description: Set the compute and memory partition modes of AMD GPUs
version_added: 1.0.0
author: The gpufleet.node maintainers (@gpufleet)
description:
  - Partitions Instinct MI300 and later GPUs through sysfs, without ROCm. It requests the memory
    mode, reloads the driver, sets the compute mode, and reads each back.
  - Before any write it refuses a virtual function, a GPU without partitions, a pair of modes that
    is not offered, and a host on which a process has C(/dev/kfd) open.
  - Without O(compute) and O(memory) it only reads the modes. The collection's
    C(docs/reference/partitions.md) is the manual.
options:
  compute:
    description: V(SPX), V(DPX), V(TPX), V(QPX) or V(CPX), in any letter case. V(false) returns to
      V(SPX), and passes over GPUs that cannot be partitioned.
    type: raw
  memory:
    description: V(NPS1), V(NPS2) or V(NPS4), in any letter case. V(false) returns to V(NPS1), and
      passes over GPUs that have no choice. A change needs O(reload_driver).
    type: raw
  devices:
    description: A list of PCI addresses, or of numbers from 0 in PCI order. V(all) means all
      AMD GPUs but those bound to C(vfio-pci). So does unset, unless O(persistent) finds a choice
      in the unit. The memory mode changes only for all GPUs together.
    type: raw
  reload_driver:
    description: V(true) allows unloading and loading C(amdgpu), if the memory mode has to change.
    type: raw
  persistent:
    description: Also keep C(gpufleet-partition.service), which restores the modes of this task at
      boot. V(false) for a mode takes it out, and the unit goes with the last. Without this
      option, the unit is left alone.
    type: bool
    default: false
  sysroot:
    description: The folder that holds C(sys/).
    type: path
    default: /
attributes:
  check_mode:
    description: Returns the plan. A busy GPU is a finding there, and no failure.
    support: full
  diff_mode:
    description: Shows each GPU's old and new modes, and the text of the unit.
    support: full
requirements:
  - root
notes:
  - A change makes C(ansible_facts.gpu) stale. Run M(gpufleet.node.gpu_facts) again.
seealso:
  - module: gpufleet.node.gpu_facts
"""

EXAMPLES = r"""
- name: Split every MI300X into eight, also after a reboot
  gpufleet.node.gpu_partition:
    compute: CPX
    memory: NPS4
    reload_driver: true
    persistent: true

- name: Halve two GPUs until the next reboot
  gpufleet.node.gpu_partition:
    compute: DPX
    devices: ["0000:05:00.0", "0000:26:00.0"]
"""

RETURN = r"""
plan:
  description: How the host is left. In check mode, how it is.
  returned: success
  type: dict
  contains:
    state:
      description: In C(modes), the number of GPUs that have each pair of modes.
      type: dict
      sample: {modes: {CPX/NPS4: 8}}
    changes:
      description: What is to do, each with C(action), C(subject) and C(disruptive).
      type: list
      elements: dict
    findings:
      description: What no change resolves, each with C(kind), C(level) and C(message).
      type: list
      elements: dict
"""

from collections.abc import Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._maintenance.guard import changing
from ..module_utils._partition.planner import converge_partition
from ..module_utils._system.runner import run_module


@changing()
def work(module: AnsibleModule) -> Mapping[str, Any]:
    return converge_partition(module.params, module.params["sysroot"], check=module.check_mode)


def main() -> None:
    spec: dict[str, Any] = {
        **{name: {"type": "raw"} for name in ("compute", "memory", "devices", "reload_driver")},
        "persistent": {"type": "bool", "default": False},
        "sysroot": {"type": "path", "default": "/"},
    }
    run_module(spec, work)


if __name__ == "__main__":
    main()
