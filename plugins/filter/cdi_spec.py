# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""A Container Device Interface document from the GPU facts."""

from __future__ import annotations

DOCUMENTATION = r"""
name: cdi_spec
short_description: Describe a host's AMD GPUs to container runtimes
version_added: 1.0.0
author: The gpufleet.node maintainers (@gpufleet)
description:
  - Gives the Container Device Interface document for C(amd.com/gpu) that the role
    C(gpufleet.node.gpu_access) keeps with C(gpu_access_cdi). Use it to write the file your own way.
  - Each GPU or partition has a number from C(0), in the order of PCI addresses. Each GPU is also
    named by its address, each partition by that and C(-0), C(-1) and so on, and C(all) is all.
  - A GPU with a C(fault) in the facts is left out, and so are integrated graphics beside a discrete
    AMD GPU. A host without an AMD GPU that can compute is an error.
options:
  _input:
    description: C(ansible_facts.gpu), as M(gpufleet.node.gpu_facts) sets it.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Describe the GPUs until the next boot
  ansible.builtin.copy:
    content: "{{ ansible_facts.gpu | gpufleet.node.cdi_spec | to_nice_json }}"
    dest: /var/run/cdi/amd.json
    mode: "0644"
"""

RETURN = r"""
_value:
  description: The document, in version 0.5.0 of the specification.
  type: dict
"""

from collections.abc import Callable, Mapping
from typing import Any

from ansible.errors import AnsibleFilterError

from ..module_utils._access import cdi
from ..module_utils._base.errors import GpuError


def cdi_spec(gpu: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return cdi.cdi_spec(gpu)
    except GpuError as error:
        raise AnsibleFilterError(str(error)) from None


class FilterModule:
    def filters(self) -> dict[str, Callable[..., dict[str, Any]]]:
        return {"cdi_spec": cdi_spec}
