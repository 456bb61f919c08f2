"""The Molecule scenarios that `make test` leaves out, here so that they run beside the rest."""

import subprocess

import pytest

from rig.shell import PROJECT

SCENARIOS = sorted({path.parent.name for path in PROJECT.glob("molecule/*/molecule.yml")})


@pytest.mark.parametrize("name", [name for name in SCENARIOS if name != "default"])
def test_the_scenario_passes(name):
    command = ["molecule", "test", "--scenario-name", name]
    done = subprocess.run(
        command, cwd=PROJECT, input="", capture_output=True, text=True, check=False
    )
    print(done.stdout, done.stderr)
    assert done.returncode == 0
