#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Bring a host to its pinned ROCm release."""

from __future__ import annotations

DOCUMENTATION = r"""
module: rocm_release
short_description: Keep AMD ROCm at a pinned release
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description:
  - Installs, upgrades, downgrades, repairs or removes ROCm with apt or dnf, and reads it back.
  - It checks the key, reads the repositories, solves and downloads in a scratch folder. Only when
    all of that has worked does it change packages, and after them the host's sources.
  - It sets C(ansible_facts.rocm) with C(version) and C(reboot_required). The collection's
    C(docs/rocm.md) is the manual.
options:
  download_only:
    description: Only check the change and fetch its packages, which is safe on a busy GPU. A later
      run without it finds them there. RV(installed) and RV(removed) say what that run will do.
    type: bool
    default: false
extends_documentation_fragment: gpufleet.node._rocm
attributes:
  check_mode:
    description: Rehearses the change against the mirror, without the download.
    support: full
  diff_mode:
    description: Shows the packages and files that change, without credentials.
    support: full
requirements:
  - root, and apt or dnf with its Python bindings
seealso:
  - module: gpufleet.node.rocm_info
"""

EXAMPLES = r"""
- name: Pin ROCm, taking over from amdgpu-install
  gpufleet.node.rocm_release:
    version: "7.2.4"
    adopt: true

- name: Pin the full stack and AMD's driver
  gpufleet.node.rocm_release:
    version: "7.2.4"
    packages: [rocm]
    driver: dkms

- name: Roll back to 6.4.3, and keep 7.2.4 installed
  gpufleet.node.rocm_release:
    version: "6.4.3"
    keep_versions: ["6.4.3", "7.2.4"]

- name: Load the new driver
  ansible.builtin.reboot:
  when: ansible_facts.rocm.reboot_required
"""

RETURN = r"""
installed:
  description: The packages that arrived, with their versions.
  returned: success
  type: list
  elements: str
removed:
  description: The packages that were removed or replaced.
  returned: success
  type: list
  elements: str
download_bytes:
  description: What had to be fetched, or in check mode would have to be. Null where check mode
    cannot reach the mirror for want of C(ca-certificates).
  returned: success
  type: int
download:
  description: The same in words.
  returned: success
  type: str
  sample: 6.6 GB to fetch, for 98 packages.
plan:
  description: The C(state), C(changes) and C(findings) afterwards, as M(gpufleet.node.rocm_info)
    gives them. In check mode, those before.
  returned: success
  type: dict
"""

from dataclasses import asdict
from importlib.util import find_spec
from typing import Any

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.common.respawn import has_respawned, respawn_module

from ..module_utils._base.errors import GpuError
from ..module_utils._maintenance.guard import changing
from ..module_utils._rocm.catalog.options import ARGUMENT_SPEC, HOST_SPEC, read_arguments
from ..module_utils._rocm.converge import converge
from ..module_utils._rocm.sources.files import FileChange, without_credentials
from ..module_utils._system.platform import read_platform
from ..module_utils._system.runner import run_module


def release(module: AnsibleModule) -> dict[str, Any]:
    arguments = read_arguments(module)
    if read_platform().manager == "dnf" and not find_spec("dnf"):
        if has_respawned():
            raise GpuError("/usr/bin/python3 cannot import dnf. Install python3-dnf.")
        respawn_module("/usr/bin/python3")
    with changing():
        changed, outcome, plan = converge(*arguments, check_mode=module.check_mode)
    old, new = (sorted(f"{p.name} {p.version}" for p in ps) for ps in (outcome.old, outcome.new))
    packages = FileChange("packages", "\n".join([*old, ""]), "\n".join([*new, ""]))
    diff = [
        {
            "before_header": name,
            "after_header": name,
            "before": without_credentials(before),
            "after": without_credentials(after),
        }
        for name, before, after in (packages, *outcome.files)
    ]
    return {
        "changed": changed,
        "diff": diff if module._diff else [],
        "removed": old,
        "installed": new,
        "download_bytes": outcome.download_size,
        "download": outcome.download,
        "plan": {name: part for name, part in asdict(plan).items() if name != "steps"},
        "ansible_facts": {"rocm": {key: plan.state[key] for key in ("version", "reboot_required")}},
    }


def main() -> None:
    own = {"download_only": {"type": "bool", "default": False}}
    run_module({**ARGUMENT_SPEC, **HOST_SPEC, **own}, release)


if __name__ == "__main__":
    main()
