#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""What the rocm_exporter role has to do on this host."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _exporter_plan
short_description: Compare the host's exporter with the wanted one (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description:
  - Internal to the role C(rocm_exporter). It can change in any release.
  - Changes nothing, and refuses settings that could not work.
options:
  enabled:
    description: The value of C(rocm_exporter_enabled).
    type: raw
  mode:
    description: The value of C(rocm_exporter_mode).
    type: str
    required: true
  outfile:
    description: The value of C(rocm_exporter_outfile).
    type: str
  listen:
    description: The value of C(rocm_exporter_listen).
    type: str
    required: true
  sysroot:
    description: The value of C(gpu_sysroot).
    type: path
    default: /
attributes:
  check_mode:
    description: Can run in check mode.
    support: full
"""

EXAMPLES = r"""
- name: Compare the exporter with the settings
  gpufleet.node._exporter_plan:
    mode: textfile
    listen: 127.0.0.1:9401
  register: exporter
"""

RETURN = r"""
plan:
  description:
    - C(reasons) lists how the host differs, and C(attention) what the operator should know.
    - The other keys are the arguments of the role's steps.
  returned: success
  type: dict
"""

from dataclasses import asdict

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._errors import GpuError
from ..module_utils._exporter_setup.plan import make_plan
from ..module_utils._exporter_setup.settings import parse_settings


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "enabled": {"type": "raw"},
            "mode": {"type": "str", "required": True},
            "outfile": {"type": "str"},
            "listen": {"type": "str", "required": True},
            "sysroot": {"type": "path", "default": "/"},
        },
        supports_check_mode=True,
    )
    try:
        plan = make_plan(parse_settings(**module.params))
    except GpuError as error:
        module.fail_json(msg=str(error))
    except PermissionError as error:
        module.fail_json(msg=f"Cannot read {error.filename}. Run the role as root, with become.")
    module.exit_json(changed=False, plan=asdict(plan))


if __name__ == "__main__":
    main()
