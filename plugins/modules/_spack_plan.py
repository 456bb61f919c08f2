#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Look at a host before Spack is installed or built on it."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _spack_plan
short_description: Plan a shared Spack (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description: Internal to the role C(spack). It can change in any release. It changes nothing.
options:
  builder:
    description: Whether this host installs and builds. The others only check the variables.
    type: bool
    required: true
  verify:
    description: Fail if anything is left to install or build.
    type: bool
    default: false
  prefix:
    description: C(spack_prefix).
    type: str
    required: true
  version:
    description: C(spack_version).
    type: str
    required: true
  source:
    description: C(spack_source).
    type: dict
    required: true
  packages_version:
    description: C(spack_packages_version).
    type: str
    required: true
  packages_source:
    description: C(spack_packages_source).
    type: dict
    required: true
  mirrors:
    description: C(spack_mirrors).
    type: dict
    default: {}
  config:
    description: C(spack_config).
    type: dict
    default: {}
  environments:
    description: C(spack_environments).
    type: dict
    default: {}
  accept_aocc_eula:
    description: C(spack_accept_aocc_eula).
    type: bool
    default: false
  aocc_version:
    description: C(spack_aocc_version).
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Plan Spack
  gpufleet.node._spack_plan:
    builder: true
    prefix: /sw/spack
    version: 1.2.2
    source: {git: "https://github.com/spack/spack.git"}
    packages_version: 2026.06.0
    packages_source: {git: "https://github.com/spack/spack-packages.git"}
    aocc_version: 5.2.0
"""

RETURN = r"""
root:
  description: The folder of the pinned Spack.
  returned: success
  type: str
installed:
  description: Whether this host sees Spack there.
  returned: success
  type: bool
manager:
  description: V(apt) or V(dnf).
  returned: on the builder
  type: str
missing_packages:
  description: The prerequisites that are still to install.
  returned: on the builder
  type: list
  elements: str
missing_releases:
  description: The trees that are still to fetch.
  returned: on the builder
  type: list
  elements: dict
drifted_files:
  description: The C(path) and C(content) of each configuration file that is not as it should be.
  returned: on the builder
  type: list
  elements: dict
unbuilt:
  description: The environments that are not fully installed, and a wanted AOCC that does not work.
  returned: on the builder
  type: list
  elements: str
aocc:
  description: Its C(version), MPI's C(scheduler), and whether its licence is C(accepted).
  returned: on the builder
  type: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._errors import GpuError
from ..module_utils._files import has_drifted
from ..module_utils._packages import installed_packages, missing_packages
from ..module_utils._platform import supported_platform
from ..module_utils._spack import builder, config, releases


def plan(params: dict[str, Any]) -> dict[str, Any]:
    prefix, accepted = releases.check_prefix(params["prefix"]), params["accept_aocc_eula"]
    spack = releases.spack(prefix, params["version"], params["source"])
    recipes = releases.recipes(prefix, params["packages_version"], params["packages_source"])
    aocc_version = releases.check_version("spack_aocc_version", params["aocc_version"])
    manifests = config.manifests(prefix, params["environments"], aocc_accepted=accepted)
    config.check_consent("spack_config", params["config"], aocc_accepted=accepted)
    seen = {"root": spack.path, "installed": spack.installed}
    if not params["builder"]:
        return seen

    manager = supported_platform().manager
    missing = [release for release in (spack, recipes) if not release.installed]
    for release in missing:
        releases.check_can_install(release)
    slurm = builder.find_slurm()
    site = config.site_files(
        prefix=prefix,
        spack=spack,
        recipes=recipes,
        slurm=slurm,
        mirrors=params["mirrors"],
        overrides=params["config"],
    )
    # Spack is asked only under the wanted configuration, as a broken one must stay repairable.
    configured = not missing and not any(map(has_drifted, site))
    unbuilt = builder.unbuilt(spack, manifests) if configured else list(manifests)
    if accepted and not (configured and builder.aocc_works(aocc_version)):
        unbuilt.append(f"aocc@{aocc_version}")
    packages = installed_packages(manager)
    return {
        **seen,
        "manager": manager,
        "missing_packages": missing_packages(builder.PREREQUISITES[manager], packages),
        "missing_releases": [release._asdict() for release in missing],
        "drifted_files": [
            file._asdict() for file in (*site, *manifests.values()) if has_drifted(file)
        ],
        "unbuilt": unbuilt,
        "aocc": {
            "version": aocc_version,
            "scheduler": "slurm" if slurm else "none",
            "accepted": accepted,
        },
    }


def verify(planned: dict[str, Any]) -> None:
    if not planned["installed"]:
        raise GpuError(
            f"This host does not see {planned['root']}. Run the role on spack_builder, and mount "
            "the same spack_prefix here."
        )
    if unbuilt := planned.get("unbuilt"):
        raise GpuError(
            f"The build left {', '.join(unbuilt)} unfinished, as when it was already under way "
            "with other variables. Read /var/log/spack.log, and run again."
        )


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "builder": {"type": "bool", "required": True},
            "verify": {"type": "bool", "default": False},
            "prefix": {"type": "str", "required": True},
            "version": {"type": "str", "required": True},
            "source": {"type": "dict", "required": True},
            "packages_version": {"type": "str", "required": True},
            "packages_source": {"type": "dict", "required": True},
            "mirrors": {"type": "dict", "default": {}},
            "config": {"type": "dict", "default": {}},
            "environments": {"type": "dict", "default": {}},
            "accept_aocc_eula": {"type": "bool", "default": False},
            "aocc_version": {"type": "str", "required": True},
        },
        supports_check_mode=True,
    )
    try:
        planned = plan(module.params)
        if module.params["verify"]:
            verify(planned)
    except GpuError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=False, **planned)


if __name__ == "__main__":
    main()
