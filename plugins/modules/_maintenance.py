#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Do on a host what its roll asks, and say how the host then stands."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _maintenance
short_description: Serve one request of a node's roll (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description: Internal to the collection's roles. It can change in any release.
options:
  operation:
    description: What to do.
    type: str
    required: true
  arguments:
    description: Those of the operation.
    type: dict
    default: {}
  fence:
    description: The C(record) that must still be there for the operation to run.
    type: dict
  slurm:
    description: The C(name) of the Slurm node to describe as well.
    type: dict
"""

EXAMPLES = r"""
- name: Read the maintenance record
  gpufleet.node._maintenance:
    operation: look
"""

from ..module_utils._host.roll import serve
from ..module_utils._system.runner import run_module


def main() -> None:
    options = {
        "operation": {"type": "str", "required": True},
        "arguments": {"type": "dict", "default": {}},
        "fence": {"type": "dict"},
        "slurm": {"type": "dict"},
    }
    run_module(options, lambda module: serve(module.params))


if __name__ == "__main__":
    main()
