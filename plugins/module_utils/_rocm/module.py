"""What the role's modules have in common."""

from __future__ import annotations

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .plan import Plan
from .settings import parse_settings
from .survey import plan_for_host


def new_module(**options: dict[str, Any]) -> AnsibleModule:
    return AnsibleModule(
        argument_spec={
            "settings": {"type": "dict", "required": True},
            "credentials": {"type": "str", "no_log": True},
            "devices": {"type": "list", "elements": "dict", "default": []},
            **options,
        },
        supports_check_mode=True,
    )


def read_plan(module: AnsibleModule) -> Plan:
    settings = parse_settings(module.params["settings"], module.params["credentials"])
    return plan_for_host(settings, module.params["devices"])
