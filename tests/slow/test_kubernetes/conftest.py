import pytest

from rig.kubernetes import ControlPlane


@pytest.fixture(scope="session")
def running(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as plane:
        yield plane


@pytest.fixture
def plane(running):
    running.reset()
    return running
