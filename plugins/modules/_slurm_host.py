#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Look at one host of a Slurm cluster."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _slurm_host
short_description: Survey a host of a Slurm cluster (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description: Internal to the role C(slurm). It can change in any release. It changes nothing.
options:
  name:
    description: The host's name in the inventory, which is also its name in Slurm.
    type: str
    required: true
  controller:
    description: Whether the host runs slurmctld.
    type: bool
    required: true
  compute:
    description: Whether the host runs slurmd.
    type: bool
    required: true
  gres:
    description: The node's C(Gres=).
    type: str
  cgroups:
    description: C(slurm_cgroups).
    type: bool
    required: true
  cgroup_settings:
    description: C(slurm_cgroup_settings).
    type: dict
    default: {}
  node_settings:
    description: C(slurm_node_settings).
    type: dict
    default: {}
  definition:
    description: A digest of the variables on which all hosts must agree.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Look at a login host
  gpufleet.node._slurm_host:
    name: login
    controller: false
    compute: false
    cgroups: true
    definition: 5d41402a
"""

RETURN = r"""
member:
  description: The C(name), C(definition) and C(node_line) that the cluster's plan needs.
  returned: success
  type: dict
manager:
  description: V(apt) or V(dnf).
  returned: success
  type: str
missing_packages:
  description: What is still to install.
  returned: success
  type: list
  elements: str
stale_units:
  description: The daemons that started before their files last changed.
  returned: success
  type: list
  elements: str
cgroup_conf:
  description: What cgroup.conf should hold.
  returned: success
  type: str
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._errors import GpuError
from ..module_utils._files import read_file
from ..module_utils._packages import installed_packages, missing_packages
from ..module_utils._platform import supported_platform
from ..module_utils._slurm import cluster, host, node


def survey(params: dict[str, Any]) -> dict[str, Any]:
    platform = supported_platform()
    runs = {"munge": True, "slurmctld": params["controller"], "slurmd": params["compute"]}
    units = [unit for unit, wanted in runs.items() if wanted]
    packages = host.packages(platform, units)
    cluster.check_is_ours(read_file(cluster.SLURM_CONF))
    line = None
    if params["compute"]:
        line = node.node_line(params["name"], params["gres"], params["node_settings"])
        if params["cgroups"]:
            host.check_cgroups(platform)
    return {
        "member": {"name": params["name"], "definition": params["definition"], "node_line": line},
        "manager": platform.manager,
        "missing_packages": missing_packages(packages, installed_packages(platform.manager)),
        "stale_units": [unit for unit in units if host.is_stale(unit)],
        "cgroup_conf": host.cgroup_conf(params["cgroups"], params["cgroup_settings"]),
    }


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "name": {"type": "str", "required": True},
            "controller": {"type": "bool", "required": True},
            "compute": {"type": "bool", "required": True},
            "gres": {"type": "str"},
            "cgroups": {"type": "bool", "required": True},
            "cgroup_settings": {"type": "dict", "default": {}},
            "node_settings": {"type": "dict", "default": {}},
            "definition": {"type": "str", "required": True},
        },
        supports_check_mode=True,
    )
    try:
        module.exit_json(changed=False, **survey(module.params))
    except GpuError as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()
