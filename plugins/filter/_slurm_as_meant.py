# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Slurm's settings as they were typed, which only the controller can tell."""

from __future__ import annotations

DOCUMENTATION = r"""
name: _slurm_as_meant
short_description: Undo YAML's reading of Slurm's times and names (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (@gpufleet)
description: Internal to the role C(slurm). It can change in any release.
options:
  _input:
    description: Settings, or partitions that have settings.
    type: raw
    required: true
"""

EXAMPLES = r"""
- name: Show 12:00:00 and not 43200
  ansible.builtin.debug:
    msg: "{{ slurm_partitions | gpufleet.node._slurm_as_meant }}"
"""

RETURN = r"""
_value:
  description: The input, with text in place of the numbers and booleans that were meant as text.
  type: raw
"""

from collections.abc import Callable

from ansible.errors import AnsibleFilterError

from ..module_utils._base.errors import GpuError
from ..plugin_utils._slurm.settings import as_meant


def slurm_as_meant(settings: object) -> object:
    try:
        return as_meant(settings)
    except GpuError as error:
        raise AnsibleFilterError(str(error)) from None


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"_slurm_as_meant": slurm_as_meant}
