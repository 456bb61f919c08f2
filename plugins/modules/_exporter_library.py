#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Put the exporter's code on the host."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _exporter_library
short_description: Install the exporter's Python package (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description:
  - Internal to the role C(rocm_exporter). It can change in any release.
  - Writes the collection's exporter and hardware reader to
    C(/usr/local/lib/prometheus-amd-rocm-stats), and compiles them for the system's Python.
  - Replaces the folder as a whole, where M(ansible.builtin.copy) would take two runs for each file.
attributes:
  check_mode:
    description: Can run in check mode.
    support: full
  diff_mode:
    description: Lists the files that differ.
    support: full
"""

EXAMPLES = r"""
- name: Install the exporter's library
  gpufleet.node._exporter_library:
"""

RETURN = r"""
drifted:
  description: The files that were missing, altered or not ours.
  returned: success
  type: list
  elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._errors import GpuError
from ..module_utils._exporter_setup import program


def main() -> None:
    module = AnsibleModule(argument_spec={}, supports_check_mode=True)
    try:
        drifted = program.library_drift(program.read_interpreter().cache_tag)
        if drifted and not module.check_mode:
            program.install_library()
    except GpuError as error:
        module.fail_json(msg=str(error))
    listing = "".join(f"differs: {program.LIBRARY}/{path}\n" for path in drifted)
    module.exit_json(changed=bool(drifted), drifted=drifted, diff={"prepared": listing})


if __name__ == "__main__":
    main()
