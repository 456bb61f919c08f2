#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Take one step of a role or playbook outside the profile."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _step
short_description: Take a step of a role on a host (internal)
version_added: 2.0.0
author: The gpufleet.node maintainers (@gpufleet)
description: Internal to the collection's roles. It can change in any release.
extends_documentation_fragment: gpufleet.node._internal
"""

EXAMPLES = r"""
- name: Install a package
  gpufleet.node._step:
    step: packages
    given: {names: [gcc]}
"""

from collections.abc import Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.steps import take_step
from ..module_utils._system.runner import INTERNAL_SPEC, run_module


def work(module: AnsibleModule) -> Mapping[str, Any]:
    given, secret = module.params["given"], module.params["secret"]
    given = {**given, "secret": secret} if secret else given
    result = take_step(module.params["step"], given, check=module.check_mode)
    notices = (finding["message"] for finding in result.get("plan", {}).get("findings", []))
    for message in filter(None, (*notices, result.get("warning"))):
        module.warn(message)
    return result


def main() -> None:
    run_module(INTERNAL_SPEC, work)


if __name__ == "__main__":
    main()
