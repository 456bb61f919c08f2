#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The report's own look at an AMD host."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _report_info
short_description: Read an AMD host's ROCm, device access and metrics file (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description: Internal to the role C(gpufleet.node.gpu_report). It can change in any release.
options:
  devices:
    description: C(ansible_facts.gpu.devices).
    type: list
    elements: dict
    default: []
  sysroot:
    description: The folder that holds C(sys/) and C(proc/).
    type: path
    default: /
  metrics_file:
    description: The exporter's file.
    type: path
extends_documentation_fragment: gpufleet.node._read_only
"""

EXAMPLES = r"""
- name: Look at the host
  gpufleet.node._report_info:
"""

RETURN = r"""
host:
  description:
    - C(rocm_installed), C(rocm_releases), C(device_access), C(metrics_age_seconds),
      C(reboot_required) and C(attention).
  returned: success
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._errors import GpuError
from ..module_utils._report.host import describe_host


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "devices": {"type": "list", "elements": "dict", "default": []},
            "sysroot": {"type": "path", "default": "/"},
            "metrics_file": {"type": "path"},
        },
        supports_check_mode=True,
    )
    params = module.params
    try:
        host = describe_host(params["devices"], params["sysroot"], params["metrics_file"])
    except (GpuError, OSError) as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=False, host=host)


if __name__ == "__main__":
    main()
