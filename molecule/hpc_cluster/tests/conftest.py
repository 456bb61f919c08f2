import json
import os
from pathlib import Path

import pytest
import testinfra

from rig import fleet
from rig.playbook import play

INVENTORY = Path(__file__).parents[1] / "inventory.yml"


def connect(name):
    inventory = str(fleet.connections(INVENTORY))
    return testinfra.get_host(f"ansible://{name}", ansible_inventory=inventory)


@pytest.fixture(scope="session")
def head():
    return connect("head")


@pytest.fixture(scope="session")
def gpu1():
    return connect("gpu1")


@pytest.fixture(scope="session")
def cpu1():
    return connect("cpu1")


@pytest.fixture
def as_user(head):
    return lambda command: head.run("runuser --login cfd --command %s", command)


@pytest.fixture
def run_playbook():
    def run(name, *args, fails=False, **variables):
        inventories = ("-i", str(INVENTORY), "-i", str(fleet.connections(INVENTORY)))
        spack = os.environ.get("GPUFLEET_SPACK_VARS")
        extra = (*(("-e", f"@{spack}") if spack else ()), "-e", json.dumps(variables))
        playbook = f"gpufleet.node.{name}"
        return play({}, *inventories, *extra, *args, playbook=playbook, fails=fails)

    return run
