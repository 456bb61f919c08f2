import uuid

import pytest

from rig import mirror
from rig.hosts import Container
from rig.rocm_host import RocmHost


@pytest.fixture(scope="session")
def stand_in():
    return mirror.ensure("apt", "dnf")


@pytest.fixture(scope="module")
def new_host(stand_in):
    containers = []

    def start(image, machine="mi210"):
        containers.append(Container(f"gpufleet-rocm-{uuid.uuid4().hex[:8]}"))
        containers[-1].start(image, machine, stand_in.podman_args)
        return RocmHost(containers[-1], stand_in, "dnf" if image == "el9" else "apt")

    yield start
    for container in containers:
        container.remove()


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(image, marks=pytest.mark.xdist_group(image)) for image in ("debian12", "el9")
    ],
)
def host(request, new_host):
    """One for each package manager, shared by a file's tests. Each test sets the pin it needs."""
    started = new_host(request.param)
    if started.manager == "apt":
        started.refresh()
        started.manage("install --no-install-recommends gpg libatomic1 libquadmath0", None)
        started.use_debian(False)
    return started


@pytest.fixture
def host_with_debian(host):
    host.use_debian(True)
    yield host
    host.use_debian(False)
