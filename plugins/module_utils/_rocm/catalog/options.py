"""The options of rocm_release and rocm_info, which are the role's variables without `rocm_`."""

from __future__ import annotations

import re
from typing import Any
from urllib.parse import unquote

from ansible.module_utils.basic import AnsibleModule

from ..._hardware.facts import detect

ARGUMENT_SPEC: dict[str, dict[str, Any]] = {
    "version": {"type": "raw"},
    "keep_versions": {"type": "list", "elements": "raw"},
    "state": {"type": "str", "choices": ["present", "absent", "unmanaged"], "default": "present"},
    "source": {"type": "str", "choices": ["amd", "distro"]},
    "mirror": {"type": "str", "no_log": True},
    "key_fingerprint": {"type": "list", "elements": "str", "no_log": False},
    "packages": {"type": "list", "elements": "str", "default": []},
    "prerequisites": {"type": "list", "elements": "str", "default": []},
    "gfx_targets": {"type": "list", "elements": "str", "default": []},
    "releases": {"type": "dict", "default": {}},
    "driver": {"type": "str", "choices": ["kernel", "dkms"], "default": "kernel"},
    "firmware": {"type": "bool", "default": True},
    "reboot": {"type": "bool", "default": False},
    "adopt": {"type": "bool", "default": False},
    "verify_files": {"type": "bool", "default": False},
    "allow_unsupported_gpu": {"type": "bool", "default": False},
    "allow_busy_gpu": {"type": "bool", "default": False},
    "allow_other_sources": {"type": "bool", "default": False},
    "retries": {"type": "int", "default": 3},
    "timeout": {"type": "raw", "default": 30},
    "lock_timeout": {"type": "raw", "default": 300},
}
HOST_SPEC: dict[str, dict[str, Any]] = {
    "devices": {"type": "list", "elements": "dict"},
    "sysroot": {"type": "path", "default": "/"},
}
# An @ after this is part of a token, and what follows it is no host.
_UP_TO_A_QUERY = re.compile(r"([^:]*|\[[^]]*\][^:]*)(:\d+(/[^?]*)?)?\?[\w.-]+=")


def read_arguments(module: AnsibleModule) -> tuple[dict[str, Any], list[dict[str, Any]], str]:
    """The options, the host's GPUs and the sysroot."""
    options = dict(module.params)
    hide_credentials(module, "mirror")
    devices, sysroot = module.params["devices"], module.params["sysroot"]
    return (
        options,
        detect(sysroot, None, None)["devices"] if devices is None else devices,
        sysroot,
    )


def split_credentials(url: str) -> tuple[str, str]:
    """The URL without its `user:password@`, and that part. A password may hold any character."""
    match = re.fullmatch(r"(?!file:)([a-z]+://)?(.*)@(.*)", url.strip(), re.S)
    if not match or _UP_TO_A_QUERY.match(match[2]):
        return url.strip(), ""
    return (match[1] or "") + match[3], match[2]


def hide_credentials(module: AnsibleModule, option: str) -> str | None:
    """The option's URL. Only its credentials stay censored, as errors must name the mirror.

    No error quotes a refused URL, any part of which may be a secret. The parameters, which Ansible
    sends back with the result, lose the URL altogether.
    """
    url: str | None = module.params[option]
    module.params[option] = url and "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER"
    module.no_log_values.discard(url)
    if credentials := split_credentials(url or "")[1]:
        module.no_log_values.update((f"{credentials}@", f"{unquote(credentials)}@"))
    return url
