#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Let the controller start and stop machines."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _slurm_cloud
short_description: Set up a cluster's nodes on demand (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description: Internal to the role C(slurm). It can change in any release.
options:
  settings:
    description: The role's variables without their prefix, the text of the two programs and of
      slurm.conf, and the shares.
    type: dict
    required: true
  detection:
    description: The options of M(gpufleet.node.gpu_facts), for new nodes.
    type: dict
    default: {}
  settings_only:
    description: Only check the settings, and leave the shared folder unread.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Remove what started machines
  gpufleet.node._slurm_cloud:
    settings: {partitions: []}
"""

RETURN = r"""
plan:
  description: The C(changes) and C(findings) of the controller as it is left.
  returned: success
  type: dict
"""

from functools import partial
from typing import Any

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ..module_utils._base.errors import GpuError
from ..module_utils._hardware.facts import ARGUMENT_SPEC
from ..module_utils._slurm.cloud.apply import apply_cloud
from ..module_utils._slurm.cloud.planner import check_settings, plan_cloud
from ..module_utils._system.converge import converge
from ..module_utils._system.runner import run_module


def work(module: AnsibleModule) -> dict[str, Any]:
    detection = ArgumentSpecValidator(ARGUMENT_SPEC).validate(module.params["detection"])
    if detection.error_messages:
        raise GpuError(f"Correct amd_gpu_models: {detection.error_messages[0]}")
    options = {**module.params["settings"], "detection": detection.validated_parameters}
    planner = check_settings if module.params["settings_only"] else plan_cloud
    result = converge(planner(options), partial(apply_cloud, options), check=module.check_mode)
    for finding in result["plan"]["findings"]:
        module.warn(finding["message"])
    return result


def main() -> None:
    run_module(
        {
            "settings": {"type": "dict", "required": True},
            "detection": {"type": "dict", "default": {}},
            "settings_only": {"type": "bool", "default": False},
        },
        work,
    )


if __name__ == "__main__":
    main()
