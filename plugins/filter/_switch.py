# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""A flag with three states, for the roles' conditions."""

from __future__ import annotations

DOCUMENTATION = r"""
name: _switch
short_description: Read a flag as on, off or unset (internal)
version_added: 1.0.0
description: Internal to the collection's roles. It can change in any release.
positional: variable
options:
  _input:
    description: A boolean in any of Ansible's spellings. Null and empty mean unset.
    type: raw
    required: true
  variable:
    description: The variable's name, for the error message.
    type: str
    required: true
"""

EXAMPLES = r"""
state: "{{ is_kubernetes_node | default(none) | gpufleet.node._switch('is_kubernetes_node') }}"
"""

RETURN = r"""
_value:
  description: V(on), V(off) or V(unset).
  type: str
"""

from collections.abc import Callable

from ansible.errors import AnsibleFilterError

from ..module_utils._errors import GpuError
from ..module_utils._settings import switch


def _switch(value: object, variable: str) -> str:
    try:
        return switch(value, variable)
    except GpuError as error:
        raise AnsibleFilterError(str(error)) from None


class FilterModule:
    def filters(self) -> dict[str, Callable[..., str]]:
        return {"_switch": _switch}
