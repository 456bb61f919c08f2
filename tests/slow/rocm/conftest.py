import uuid

import pytest

from rig import mirror
from rig.hosts import Container
from rig.rocm_host import RocmHost


@pytest.fixture(scope="session")
def stand_in():
    return mirror.ensure("apt", "dnf")


@pytest.fixture(scope="session")
def new_host(stand_in):
    containers = []

    def start(image, machine="mi210"):
        containers.append(Container(f"gpufleet-rocm-{uuid.uuid4().hex[:8]}"))
        containers[-1].start(image, machine, stand_in.podman_args)
        return RocmHost(containers[-1], stand_in, "dnf" if image.startswith("el9") else "apt")

    yield start
    for container in containers:
        container.remove()


@pytest.fixture(
    scope="session",
    params=[
        pytest.param(image, marks=pytest.mark.xdist_group(image)) for image in ("debian12", "el9")
    ],
)
def shared_host(request, new_host):
    """One for each package manager. Each test sets the pin that it needs."""
    started = new_host({"debian12": "debian12_lmod"}.get(request.param, request.param))
    if started.manager == "apt":
        started.use_debian(False)
    return started


@pytest.fixture(scope="module")
def host(shared_host):
    shared_host.wipe()
    return shared_host


@pytest.fixture
def bare(host):
    """For a test that starts from nothing, or leaves more behind than a pin."""
    host.wipe()
    yield host
    host.wipe()


@pytest.fixture
def host_with_debian(host):
    host.use_debian(True)
    yield host
    host.use_debian(False)
