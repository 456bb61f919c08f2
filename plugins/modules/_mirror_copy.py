#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The documentation of the action plugin of this name."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _mirror_copy
short_description: Copy what the hosts of a play need of AMD's repositories (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description:
  - Internal to the role C(rocm_mirror_copy). It can change in any release.
  - Runs once, on the controller, for the hosts that C(_mirror_needs) has noted.
requirements:
  - gpg, and for dnf's repositories rpm, on the controller
attributes:
  check_mode:
    description: Reads keys and indexes, and says the size.
    support: full
  diff_mode:
    description: Lists the paths that change.
    support: full
"""

EXAMPLES = r"""
- name: Copy ROCm
  gpufleet.node._mirror_copy:
  run_once: true
"""

RETURN = r"""
download_bytes:
  description: What was still to be fetched at the start.
  returned: success
  type: int
total_bytes:
  description: The size of all that the hosts need.
  returned: success
  type: int
"""
