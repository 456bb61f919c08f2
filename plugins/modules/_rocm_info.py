#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The rocm role's look at a host."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _rocm_info
short_description: Compare a host with its ROCm pin (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description:
  - Fails on settings and hosts that are known not to work. Changes nothing.
  - Loads no package index and contacts no mirror, so it can gate the costly tasks.
extends_documentation_fragment: gpufleet.node._rocm
options:
  sysroot:
    description: The folder that holds C(sys/) and C(proc/).
    type: path
    default: /
"""

EXAMPLES = r"""
- name: Look at ROCm
  gpufleet.node._rocm_info:
    settings: {version: "6.4.3"}
"""

RETURN = r"""
drift:
  description:
    - Every step that the host needs, in words. The same steps are there as data under C(tools),
      C(package_drift), C(source_drift), C(files), C(obsolete_files), C(links) and
      C(stale_linker_cache).
  returned: success
  type: list
  elements: str
version:
  description: The installed release, or null. C(wanted) is the pinned one.
  returned: success
  type: str
key_expiring:
  description: Whether a stored signing key has less than 60 days left.
  returned: success
  type: bool
reboot_required:
  description: Whether a new driver waits for a reboot. C(reboot) adds that one is allowed.
  returned: success
  type: bool
attention:
  description: What the operator should know.
  returned: success
  type: list
  elements: str
"""

from ..module_utils._errors import GpuError
from ..module_utils._rocm.module import new_module, read_plan
from ..module_utils._rocm.survey import survey


def main() -> None:
    module = new_module(sysroot={"type": "path", "default": "/"})
    try:
        state = survey(read_plan(module), module.params["devices"], module.params["sysroot"])
    except (GpuError, OSError) as error:
        module.fail_json(msg=str(error))
    facts = {"rocm": {key: state[key] for key in ("version", "reboot_required")}}
    module.exit_json(changed=False, ansible_facts=facts, **state)


if __name__ == "__main__":
    main()
