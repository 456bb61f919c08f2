#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Look at a node's GPUs before its gres.conf changes."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _slurm_gres
short_description: Plan a node's gres.conf (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description:
  - Internal to the role C(slurm). It can change in any release. It changes nothing.
  - Fails if a device file is missing, or if the GPUs change while jobs run on the node.
options:
  gpu:
    description: C(ansible_facts.gpu).
    type: dict
    required: true
  name:
    description: The node's name in Slurm. By default, the short host name.
    type: str
  path:
    description: Where gres.conf is.
    type: path
    required: true
"""

EXAMPLES = r"""
- name: Plan gres.conf
  gpufleet.node._slurm_gres:
    gpu: "{{ ansible_facts.gpu }}"
    path: /etc/slurm/gres.conf
"""

RETURN = r"""
content:
  description: What the file should hold.
  returned: success
  type: str
gres:
  description: The matching value of C(Gres=) in slurm.conf. Null without a GPU.
  returned: success
  type: str
gpus_change:
  description: Whether the file lists other GPUs now.
  returned: success
  type: bool
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._errors import GpuError
from ..module_utils._files import read_file
from ..module_utils._slurm import gres, jobs, node, syntax


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "gpu": {"type": "dict", "required": True},
            "name": {"type": "str"},
            "path": {"type": "path", "required": True},
        },
        supports_check_mode=True,
    )
    try:
        found = gres.resources(module.params["gpu"])
        node.check_devices_exist(found)
        content = syntax.HEADER + gres.gres_conf(found)
        gpus_change = jobs.gpus_differ(read_file(module.params["path"]) or "", content)
        if gpus_change:
            jobs.check_no_jobs_here(module.params["name"] or node.short_hostname())
    except GpuError as error:
        module.fail_json(msg=str(error))
    module.exit_json(
        changed=False, content=content, gres=gres.node_gres(found), gpus_change=gpus_change
    )


if __name__ == "__main__":
    main()
