"""The one place where a module's errors become its result."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .._base.errors import GpuError, explained

# That of every internal module.
INTERNAL_SPEC = {
    "step": {"type": "str", "required": True},
    "given": {"type": "dict", "default": {}},
    "secret": {"type": "str", "no_log": True},
}


def run_module(
    argument_spec: Mapping[str, Any], work: Callable[[AnsibleModule], Mapping[str, Any]]
) -> None:
    module = AnsibleModule(argument_spec=argument_spec, supports_check_mode=True)
    try:
        result = work(module)
    except GpuError as error:
        module.fail_json(msg=str(error), **error.details)
    except OSError as error:
        module.fail_json(msg=explained(error))
    module.exit_json(**{"changed": False, **result})
