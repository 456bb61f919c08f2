"""The one installer of a distribution's packages, beside the real needrestart."""

import uuid

import pytest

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
    yield container.start("debian12")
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
