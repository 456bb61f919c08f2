import time

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._maintenance import guard
from rig.shell import run
from rig.signing import Keys


@pytest.fixture(scope="session")
def signing_keys(tmp_path_factory):
    home = tmp_path_factory.mktemp("gpg")
    yield Keys(home, int(time.time()))
    run("gpgconf", "--homedir", home, "--kill", "all")


@pytest.fixture(autouse=True)
def idle_machine(monkeypatch):
    """The guards see this machine's processes, among them those of the slow tests' containers."""
    monkeypatch.setattr(guard, "kfd_holders", list)
    monkeypatch.setattr(guard, "local_jobs", list)
