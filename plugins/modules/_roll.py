#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Do on a host what its roll asks. The action plugin of this name drives it."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _roll
short_description: Take a node a step further in its roll (internal)
version_added: 2.0.0
author: The gpufleet.node maintainers (@gpufleet)
description: Internal to the collection's roles. It can change in any release.
extends_documentation_fragment: gpufleet.node._internal
"""

EXAMPLES = r"""
- name: Let no more work start
  gpufleet.node._roll:
    step: drain
"""

from collections.abc import Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.roll import serve
from ..module_utils._system.runner import INTERNAL_SPEC, run_module


def work(module: AnsibleModule) -> Mapping[str, Any]:
    return serve(module.params["step"], **module.params["given"])


def main() -> None:
    run_module(INTERNAL_SPEC, work)


if __name__ == "__main__":
    main()
