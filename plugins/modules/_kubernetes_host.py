#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""What the cluster step needs to know of a host, beyond its hardware."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _kubernetes_host
short_description: Read a host's name, ROCm version and device plugin package (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description:
  - Internal to the role C(gpu_kubernetes). It can change in any release.
  - Works on any Linux and needs no root. Without dpkg and rpm, nothing counts as installed.
options:
  vendor:
    description: The node's vendor. Packages are only looked at for V(amd).
    type: str
    required: true
  plugin_package:
    description: The package that runs AMD's device plugin on the host. Empty means none.
    type: str
    default: ""
extends_documentation_fragment: gpufleet.node._read_only
"""

EXAMPLES = r"""
- name: Look at the host
  gpufleet.node._kubernetes_host:
    vendor: amd
    plugin_package: amd-k8s-device-plugin
"""

RETURN = r"""
hostname:
  description: The kernel's host name, after which the kubelet names its Node.
  returned: success
  type: str
rocm_version:
  description: The installed ROCm release, or null.
  returned: success
  type: str
has_plugin_package:
  description: Whether O(plugin_package) is installed.
  returned: success
  type: bool
"""

import os

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._commands import has
from ..module_utils._errors import GpuError
from ..module_utils._packages import Package, installed_packages, missing_packages
from ..module_utils._platform import read_platform
from ..module_utils._rocm.installed import installed_version


def read_packages() -> list[Package]:
    if read_platform().manager == "apt" and has("dpkg-query"):
        return installed_packages("apt")
    return installed_packages("dnf") if has("rpm") else []


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "vendor": {"type": "str", "required": True},
            "plugin_package": {"type": "str", "default": ""},
        },
        supports_check_mode=True,
    )
    try:
        packages = read_packages() if module.params["vendor"] == "amd" else []
        module.exit_json(
            changed=False,
            hostname=os.uname().nodename,
            rocm_version=installed_version(packages),
            has_plugin_package=not missing_packages([module.params["plugin_package"]], packages),
        )
    except GpuError as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()
