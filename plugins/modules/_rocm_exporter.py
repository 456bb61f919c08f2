#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The work of the role rocm_exporter."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _rocm_exporter
short_description: Deploy or remove the exporter (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description:
  - Internal to the role C(gpufleet.node.rocm_exporter). It can change in any release.
  - Plans again after a change, and fails unless the host is as asked.
options:
  enabled:
    description: The value of C(rocm_exporter_enabled).
    type: raw
  mode:
    description: The value of C(rocm_exporter_mode).
    type: raw
  outfile:
    description: The value of C(rocm_exporter_outfile).
    type: raw
  listen:
    description: The value of C(rocm_exporter_listen).
    type: raw
  interval:
    description: The value of C(rocm_exporter_interval).
    type: raw
  sysroot:
    description: The value of C(gpu_sysroot).
    type: path
    default: /
attributes:
  check_mode:
    description: Returns the plan.
    support: full
  diff_mode:
    description: Lists the changes, and shows the text of each file.
    support: full
"""

EXAMPLES = r"""
- name: Serve the metrics
  gpufleet.node._rocm_exporter:
    mode: http
"""

RETURN = r"""
plan:
  description: The C(state), C(changes) and C(findings) of the host as it is left.
  returned: success
  type: dict
"""

from functools import partial
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._exporter.apply import apply_exporter
from ..module_utils._exporter.planner import plan_exporter
from ..module_utils._maintenance.guard import changing
from ..module_utils._system.converge import converge
from ..module_utils._system.runner import run_module


@changing()
def work(module: AnsibleModule) -> dict[str, Any]:
    options, sysroot = module.params, module.params["sysroot"]
    plan = plan_exporter(options, sysroot)
    return converge(plan, partial(apply_exporter, options, sysroot), check=module.check_mode)


def main() -> None:
    spec = {name: {"type": "raw"} for name in ("enabled", "mode", "outfile", "listen", "interval")}
    run_module({**spec, "sysroot": {"type": "path", "default": "/"}}, work)


if __name__ == "__main__":
    main()
