# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""A host's GPUs as Kubernetes labels."""

from __future__ import annotations

DOCUMENTATION = r"""
name: node_labels
short_description: Describe a host's GPUs as Kubernetes Node labels
version_added: 1.0.0
author: The gpufleet.node maintainers (@gpufleet)
description:
  - Gives the vendor label, the C(gpufleet.node/) labels and, for an AMD node, the C(amd.com/) and
    C(beta.amd.com/) labels of AMD's node labeller.
  - Every key and value is valid. A name that is too long is cut, and ends in a digest of the whole.
  - What is not known, such as the memory of a GPU without a driver, gets no label.
  - A GPU that cannot compute, such as one bound to C(vfio-pci), is not counted.
options:
  _input:
    description: C(ansible_facts.gpu), as M(gpufleet.node.gpu_facts) sets it.
    type: dict
    required: true
  vendor_label:
    description: The key whose value is V(amd), V(nvidia), V(unknown) or V(cpu).
    type: str
    default: vendor
  amd_labels:
    description: Whether to include the labels of AMD's node labeller.
    type: bool
    default: true
  rocm_version:
    description: The value of C(gpufleet.node/rocm-version) on an AMD node.
    type: str
"""

EXAMPLES = r"""
labels: "{{ ansible_facts.gpu | gpufleet.node.node_labels }}"
own_labels_only: "{{ ansible_facts.gpu | gpufleet.node.node_labels(amd_labels=false) }}"
"""

RETURN = r"""
_value:
  description: The labels, sorted by key. Every value is a string.
  type: dict
"""

from collections.abc import Callable, Mapping

from ansible.errors import AnsibleFilterError

from ..module_utils._base.errors import GpuError
from ..module_utils._base.values import switch
from ..plugin_utils._kubernetes import labels


def node_labels(
    gpu: object,
    *,
    vendor_label: object = "vendor",
    amd_labels: object = True,
    rocm_version: object = None,
) -> dict[str, str]:
    if not isinstance(gpu, Mapping) or not {"vendor", "devices"} <= set(gpu):
        raise AnsibleFilterError(
            "node_labels takes ansible_facts.gpu. Run gpufleet.node.gpu_facts on the host first."
        )
    try:
        return labels.node_labels(
            gpu,
            str(vendor_label),
            switch(amd_labels, "amd_labels") != "off",
            str(rocm_version) if rocm_version else None,
        )
    except GpuError as error:
        raise AnsibleFilterError(str(error)) from None


class FilterModule:
    def filters(self) -> dict[str, Callable[..., dict[str, str]]]:
        return {"node_labels": node_labels}
