# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The attributes of a module that only looks."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
attributes:
  check_mode:
    description: Changes nothing in any mode.
    support: full
  diff_mode:
    description: Has no change to show.
    support: none
"""
