"""The one installer of a distribution's packages, on a host with the real apt."""

import uuid

import pytest

from rig import mirror
from rig.hosts import Container

# As on Ubuntu, it restarts without asking. The service's program has been replaced under it.
OUTDATED_SERVICE = """
apt-get update; apt-get install --yes --no-install-recommends needrestart
echo '$nrconf{restart} = "a";' > /etc/needrestart/conf.d/automatic.conf
cp /bin/sleep /usr/bin/train
printf '[Service]\\nExecStart=/usr/bin/train infinity\\n' > /etc/systemd/system/train.service
systemctl start train; sleep 0.5
cp --remove-destination /bin/sleep /usr/bin/train
"""


@pytest.fixture
def host():
    container = Container(f"gpufleet-installer-{uuid.uuid4().hex[:8]}")
    stand_in = mirror.ensure("apt", "dnf")
    stand_in.serve(container.start("debian12", podman_args=stand_in.podman_args))
    yield container
    container.remove()


def test_an_install_restarts_no_service(host):
    def process():
        return host.sh("systemctl show --value --property MainPID train")

    host.sh(OUTDATED_SERVICE)
    before = process()

    assert host.module("_step", step="packages", given={"names": ["ed"]})["changed"]

    assert process() == before
    host.sh("apt-get purge --yes ed")
    assert process() != before, "needrestart would not have restarted it anyway"


def test_one_error_of_a_package_server_does_not_hang_an_install(host):
    host.sh(f"""
        sed -i /Retries/d /etc/apt/apt.conf.d/*  # As on a user's host.
        cp {mirror.MOUNT}/keys/good.gpg /etc/apt/trusted.gpg.d
        printf 'deb {mirror.URL}/busy/rocm/apt/%s jammy main\\n' 6.2.4 6.4.3 7.2.2 \\
            > /etc/apt/sources.list
    """)
    bounded, given = "import signal; signal.alarm(90)", {"names": ["rocm-core6.4.3"]}

    result = host.module("_step", prelude=bounded, step="packages", given=given)

    assert result["changed"]
    assert "code 503" in host.sh("journalctl --sync; journalctl -u mirror")
