#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Write the munge key, which is binary and so cannot pass through copy's content."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _munge_key
short_description: Make or install the munge key (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description: Internal to the role C(slurm). It can change in any release.
options:
  key:
    description: The key in Base64. Without it, the host keeps its key, or gets a random one.
    type: str
"""

EXAMPLES = r"""
- name: Make the key if there is none
  gpufleet.node._munge_key:
"""

import base64
import os
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._slurm.host import MUNGE_KEY
from ..module_utils._system.files import replace_file
from ..module_utils._system.runner import run_module

_KEY_BYTES = 128


def work(module: AnsibleModule) -> dict[str, Any]:
    path = Path(MUNGE_KEY)
    current = path.read_bytes() if path.exists() else b""
    wanted = base64.b64decode(module.params["key"] or "") or current or os.urandom(_KEY_BYTES)
    changed = wanted != current
    if changed and module.check_mode:
        return {"changed": True}
    if changed:
        replace_file(MUNGE_KEY, wanted, 0o600)
    changed = module.set_owner_if_different(MUNGE_KEY, "munge", changed)
    changed = module.set_group_if_different(MUNGE_KEY, "munge", changed)
    return {"changed": module.set_mode_if_different(MUNGE_KEY, "go=", changed)}


def main() -> None:
    run_module({"key": {"type": "str", "no_log": True}}, work)


if __name__ == "__main__":
    main()
