import io
import json
import tarfile

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._evidence.archive import collect
from ansible_collections.gpufleet.node.plugins.module_utils._health import kmsg
from rig import health, machines
from rig.health import FIRST, SECOND, SERIAL, THIRD


@pytest.fixture
def evidence(host, monkeypatch):
    last_boot = (
        "[    0.000000] kernel: Command line: ro ds=nocloud;s=s3cret\n[ 9.1] kernel: It died"
    )
    monkeypatch.setattr(kmsg, "journal", lambda boot, *_: last_boot * (boot == "-1"))

    def evidence():
        with tarfile.open(fileobj=io.BytesIO(collect("gpu1", host.root, 0, ()))) as archive:
            return {each.name[5:]: archive.extractfile(each).read().decode() for each in archive}

    return evidence


def test_it_opens_with_a_page_for_the_ticket(host, evidence):
    versions = {"vbios_version": "113-M3000100-102", "fw_version/smc_fw_version": "0x00556f00"}
    host.write(SECOND, {**health.ECC, **versions})
    machines.write(host.machine.sys / "module/amdgpu/version", "6.12.12")
    host.kernel.log("amdgpu: something odd")
    health.lose(host.machine, THIRD)
    host.timer()

    files = evidence()

    name, page = next(iter(files.items()))
    assert (name, page.split("\n")[0]) == (
        "ticket.txt",
        f"GPU health: unhealthy, missing {THIRD}; ecc {SECOND}",
    )
    for words in (SERIAL, "VBIOS: 113-M3000100-102", "smc 0x00556f00", "driver: 6.12.12"):
        assert words in page
    devices = json.loads(files["devices.json"])
    assert devices[SECOND]["ras/aca_umc"] == health.ECC["ras/aca_umc"]
    assert "TOTAL_ERR_FATAL" in devices[FIRST]["aer_dev_fatal"]
    assert devices["mlx5_1"]["ports/1/state"] == "4: ACTIVE"
    assert "2 in umc" in files["history.txt"]
    assert files["kernel-this-boot.log"] == "[    1.000000] amdgpu: something odd\n"
    assert "It died" in files["kernel-last-boot.log"]


def test_it_holds_no_credential(host, evidence):
    host.kernel.log(
        "Kernel command line: iommu=pt rd.iscsi.in.x=s3cret k3s.join=s3cret amdgpu.noretry=0",
        'Unknown kernel command line parameters "join=s3cret", will be passed to user space.',
        "    join=s3cret",
        "audit: type=1327 audit(1.2:3): proctitle=s3cret",
        "CIFS: Attempting to mount smb://ops:s3cret@files/share",
        "ceph: bad option secret=s3cret",
    )
    host.kernel.log("systemd[1]: a unit says s3cret", priority=30)

    files = evidence()

    assert [name for name, text in files.items() if "s3cret" in text] == []
    assert "command line: iommu=pt amdgpu.noretry=0\n" in files["kernel-this-boot.log"]


def test_it_ends_on_hung_gpus_and_disturbs_no_other(host, evidence, impatient):
    for address in (FIRST, SECOND):
        health.wedge(host.machine.device(address) / "ras/aca_umc")
    health.wedge(host.machine.device(THIRD) / "xgmi_error")

    files = evidence()

    devices = json.loads(files["devices.json"])
    assert ["not read" in devices[address] for address in (FIRST, SECOND, THIRD)] == [
        True,
        True,
        False,
    ]
    assert f"{SECOND} (serial number {SERIAL}) has hung a read" in files["ticket.txt"]
