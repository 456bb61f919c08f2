#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Whether a host's AMD GPUs are fit for work."""

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_health
short_description: Check that a host's AMD GPUs are fit for work
version_added: 1.0.0
author: The gpufleet.node maintainers (@gpufleet)
description:
  - Reads the kernel's files, so it needs neither ROCm nor root. It wakes no GPU and clears no
    counter, and a read that hangs becomes a finding. Without root it may not read the kernel's log.
  - Where the role C(gpu_health) has installed the check, the faults that it remembers count too.
  - What is odd and takes no node out, such as a busy GPU with a slow clock, is a warning.
  - A sick GPU is a result, not a failure. Use C(failed_when) to make it one.
  - It goes by its options, not by the settings that the role C(gpu_health) leaves on a host. But
    where that role has found cards, no integrated GPU or other vendor's card is counted for them.
options:
  sysroot:
    description: The folder that holds C(sys/).
    type: path
    default: /
  expected_gpus:
    description:
      - How many GPUs the host must have. Partitions do not count.
      - Without it, a GPU that has vanished is missed only where the installed check has seen it.
    type: int
  ignore:
    description:
      - Kinds of finding, and PCI addresses, that do not count against the host.
      - A GPU whose address is given is counted, and not examined.
      - Quote an address, or YAML may read it as a number.
    type: list
    elements: str
    default: []
extends_documentation_fragment: gpufleet.node._read_only
seealso:
  - module: gpufleet.node.gpu_facts
"""

EXAMPLES = r"""
- name: Stop unless all eight GPUs are known to be well
  gpufleet.node.gpu_health:
    expected_gpus: 8
  register: health
  failed_when: health.healthy is not true

- name: Put up with narrow links, and with a GPU that awaits its replacement
  gpufleet.node.gpu_health:
    ignore: [pcie_width, "0000:c5:00.0"]
  register: health
"""

RETURN = r"""
healthy:
  description: V(false) if there is a finding, else null if something could not be checked,
    else V(true).
  returned: success
  type: bool
gpus:
  description: How many GPUs were counted, or null if the check did not get that far.
  returned: success
  type: int
findings:
  description: What is wrong.
  returned: success
  type: list
  elements: dict
  contains:
    kind:
      description: V(missing), V(unresponsive), V(no_driver), V(no_compute), V(ecc), V(bad_pages),
        V(pcie_errors), V(pcie_width), V(kernel_log), V(xgmi) or V(rdma).
      type: str
    address:
      description: The PCI address of the GPU or network card. Null where no one device is known.
      type: str
      sample: "0000:05:00.0"
    message:
      description: The problem, and what to do about it.
      type: str
    serial_number:
      description: The GPU's serial number, or null.
      type: str
    unique_id:
      description: The GPU's unique ID, or null.
      type: str
    inferred:
      description: Whether it is not certain to be this host's fault, as a port that is down.
      type: bool
      version_added: 2.0.0
    remembered:
      description: Whether it is a past event, or the host no longer shows it.
      type: bool
      version_added: 2.0.0
    since:
      description: When the installed check first saw it, in UTC. Null if it does not remember it.
      type: str
      sample: "2027-01-02T10:45:33Z"
      version_added: 2.0.0
    repaired:
      description: When C(gpufleet.node.repair) returned that GPU, which has now failed again.
      type: str
      version_added: 2.0.0
ignored:
  description: The findings that O(ignore) took out, in the form of RV(findings).
  returned: success
  type: list
  elements: dict
errors:
  description: What could not be checked, and why.
  returned: success
  type: list
  elements: str
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.values import count
from ..module_utils._health.check import check
from ..module_utils._health.settings import parse_ignore
from ..module_utils._system.runner import run_module


def work(module: AnsibleModule) -> dict[str, Any]:
    expected = count(module.params["expected_gpus"], "expected_gpus")
    ignore = parse_ignore(module.params["ignore"], "ignore")
    verdict = check(module.params["sysroot"] or "/", expected, ignore).as_dict()
    for warning in verdict.pop("warnings"):
        module.warn(warning)
    return verdict


def main() -> None:
    options = {
        "sysroot": {"type": "path", "default": "/"},
        "expected_gpus": {"type": "int"},
        "ignore": {"type": "list", "elements": "str", "default": []},
    }
    run_module(options, work)


if __name__ == "__main__":
    main()
