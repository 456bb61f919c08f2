"""Say which Slurm a test of tests/slow/roll runs on."""

import pytest


def on_slurm(*versions):
    """Each version's tests go to one worker, which so builds its cluster once."""
    cases = [pytest.param(v, marks=pytest.mark.xdist_group(f"slurm-{v}")) for v in versions]
    return pytest.mark.parametrize("slurm", cases, indirect=True)
