# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Slurm's gres.conf from the GPU facts."""

from __future__ import annotations

DOCUMENTATION = r"""
name: gres_conf
short_description: Write Slurm's gres.conf for a host's GPUs
version_added: 1.0.0
author: The gpufleet.node maintainers (@gpufleet)
description:
  - Gives one line for each AMD render node, so one for each partition of a partitioned GPU, or
    for each NVIDIA GPU. Integrated graphics are left out beside a discrete GPU.
  - An AMD GPU without a render node is an error. So is an NVIDIA GPU that is not bound to
    C(nvidia), unless none has a driver yet.
  - A GPU with a C(fault) in the facts is left out.
  - The result needs Slurm 21.08 or later.
options:
  _input:
    description: C(ansible_facts.gpu), as M(gpufleet.node.gpu_facts) sets it.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Write gres.conf
  ansible.builtin.copy:
    content: "{{ ansible_facts.gpu | gpufleet.node.gres_conf }}"
    dest: /etc/slurm/gres.conf
    mode: "0644"
"""

RETURN = r"""
_value:
  description: The file's text. It is empty for a host without an AMD or NVIDIA GPU.
  type: str
  sample: Name=gpu Type=mi300x File=/dev/dri/renderD128 Flags=amd_gpu_env
"""

from collections.abc import Callable, Mapping
from typing import Any

from ansible.errors import AnsibleFilterError

from ..module_utils._base.errors import GpuError
from ..module_utils._slurm import gres


def gres_conf(gpu: Mapping[str, Any]) -> str:
    try:
        return gres.gres_conf(gres.resources(gpu))
    except GpuError as error:
        raise AnsibleFilterError(str(error)) from None


class FilterModule:
    def filters(self) -> dict[str, Callable[..., str]]:
        return {"gres_conf": gres_conf}
