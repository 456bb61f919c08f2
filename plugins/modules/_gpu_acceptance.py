#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The work of the role gpu_acceptance."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _gpu_acceptance
short_description: Run rocminfo and a HIP kernel on every AMD GPU (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description:
  - Internal to the role C(gpufleet.node.gpu_acceptance). It can change in any release.
  - Fails unless both worked on every GPU, for an ordinary user.
options:
  gpu:
    description: C(ansible_facts.gpu).
    type: dict
    required: true
  kernel:
    description: The kernel's source.
    type: str
    required: true
  user:
    description: The value of C(gpu_acceptance_user).
    type: raw
  timeout:
    description: The value of C(gpu_acceptance_timeout).
    type: raw
  expected_gpus:
    description: The value of C(gpu_expected_gpus).
    type: raw
attributes:
  check_mode:
    description: Checks the settings, runs nothing, and is skipped.
    support: partial
    details: Nothing is proven.
  diff_mode:
    description: Has no change to show.
    support: none
"""

EXAMPLES = r"""
- name: Prove that ROCm works
  gpufleet.node._gpu_acceptance:
    gpu: "{{ ansible_facts.gpu }}"
    kernel: "{{ lookup('ansible.builtin.file', 'kernel.hip') }}"
"""

RETURN = r"""
gpus:
  description: Each GPU's C(address), whether it was C(listed) and C(computed), and its C(problems).
  returned: when the GPUs were tried
  type: list
  elements: dict
"""

import os
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._acceptance.proof import Proof, gpus_to_prove, nodes_of, verdict
from ..module_utils._acceptance.settings import parse_timeout
from ..module_utils._acceptance.user import find_user
from ..module_utils._base.errors import GpuError
from ..module_utils._health.settings import parse_count
from ..module_utils._system.runner import run_module


def work(module: AnsibleModule) -> dict[str, Any]:
    params = module.params
    timeout = parse_timeout(params["timeout"])
    gpus = gpus_to_prove(params["gpu"], parse_count(params["expected_gpus"], "gpu_expected_gpus"))
    user = find_user(params["user"], nodes_of(gpus))
    if os.geteuid():
        raise GpuError(f"Only root can run the test as {user.name}. Set become: true.")
    if module.check_mode:
        return {"skipped": True, "msg": "Check mode runs nothing, so ROCm is not proven."}

    proof = Proof(gpus, user, params["kernel"], timeout)
    proof.run()
    records = [
        {
            "address": t.device["address"],
            "listed": t.listed,
            "computed": t.computed,
            "problems": t.problems,
        }
        for t in proof.trials
    ]
    result = {"msg": verdict(proof.trials, user, params["gpu"]), "gpus": records}
    if not all(trial.is_proven for trial in proof.trials):
        module.fail_json(**result)
    return result


def main() -> None:
    options = {
        "gpu": {"type": "dict", "required": True},
        "kernel": {"type": "str", "required": True},
        **{name: {"type": "raw"} for name in ("user", "timeout", "expected_gpus")},
    }
    run_module(options, work)


if __name__ == "__main__":
    main()
