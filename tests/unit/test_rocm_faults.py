"""Why a driver does not load, and why a mirror cannot be read."""

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.driver import amdgpu
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.planner import plan_rocm
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.sources import downloads
from ansible_collections.gpufleet.node.plugins.module_utils._system.platform import Platform
from rig.machines import write


def gpu(address, bound=None):
    traits = {"vendor": "amd", "integrated": False, "gfx_target": "gfx90a", "partitions": []}
    return {"address": address, "driver": bound, **traits}


@pytest.mark.parametrize(
    ("command_line", "cause"),
    [
        ("ro modprobe.blacklist=nouveau,amdgpu quiet", "blacklisted in the kernel command line"),
        ("ro nomodeset", "has nomodeset"),
    ],
)
def test_a_gpu_without_a_driver_gets_its_cause(tmp_path, command_line, cause):
    write(tmp_path / "proc/cmdline", command_line)
    gpus = [gpu("0000:05:00.0"), gpu("0000:06:00.0", "vfio-pci")]
    found = {finding.kind: finding for finding in plan_rocm({}, gpus, str(tmp_path)).findings}
    assert found["no_driver"].message.startswith("1 of 2 GPUs have no driver.")
    assert cause in found["no_driver"].message
    assert "vfio-pci holds 0000:06:00.0" in found["notice"].message


@pytest.mark.parametrize(
    ("system", "kernel", "dkms", "is_too_old"),
    [
        ("ubuntu 22.04", "5.15.0-130-generic", False, True),
        ("ubuntu 22.04", "5.15.0-130-generic", True, False),
        ("ubuntu 22.04", "6.8.0-52-generic", False, False),
        ("rocky 9.6", "5.14.0-570.el9.x86_64", False, False),
    ],
)
def test_an_mi300x_under_an_old_kernel_needs_dkms(monkeypatch, system, kernel, dkms, is_too_old):
    monkeypatch.setattr(amdgpu, "running_kernel", lambda: kernel)
    gpus = [{"gfx_target": "gfx942"}, {"gfx_target": None}]
    causes = amdgpu.why_unbound(Platform(*system.split()), "/nowhere", dkms=dkms, gpus=gpus)
    assert ("set rocm_driver: dkms" in " ".join(causes)) == is_too_old


def test_el10_has_the_firmware_in_a_package_of_its_own():
    names = [amdgpu.firmware_package(Platform("rocky", version)) for version in ("9.6", "10.0")]
    assert names == ["linux-firmware", "amd-gpu-firmware"]


def test_secure_boot_matters_to_the_dkms_driver_alone(tmp_path):
    secure_boot = "SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
    write(tmp_path / "sys/firmware/efi/efivars" / secure_boot, b"\6\0\0\0\1")
    said = [" ".join(amdgpu.obstacles(str(tmp_path), dkms=dkms)) for dkms in (True, False)]
    assert ["Secure Boot is on" in text for text in said] == [True, False]


@pytest.mark.parametrize(
    ("folder", "good", "bad"),
    [
        ("6.4.1", "6.11.0-26-generic", "6.14.0-24-generic"),
        ("30.30.4", "6.17.0-8-generic", "7.0.0-15-generic"),
    ],
)
def test_a_driver_build_that_is_known_to_fail_is_refused(folder, good, bad):
    amdgpu.refuse_known_failure(folder, good)
    with pytest.raises(GpuError, match="rocm_driver: kernel"):
        amdgpu.refuse_known_failure(folder, bad)


@pytest.mark.parametrize(
    ("said", "remedy", "is_retried"),
    [
        ("No binding signature at time T because: SHA1 is not considered secure", "SHA-1", False),
        ("No binding signature at time T\nE: The repository is not signed.", "extended", False),
        ("Failed to fetch x  404  Not Found", "It is not there", False),
        ("Failed to fetch x  401  Unauthorized", "Access was denied", False),
        ("Hash Sum mismatch\n - SHA1:3f7 [weak]", "Check the network", True),
        ("Status code: 503 for x", "Check the network", True),
    ],
)
def test_a_failed_read_is_explained(said, remedy, is_retried):
    error = downloads.unreachable("x", said)
    assert remedy in str(error)
    assert isinstance(error, downloads.TransientError) == is_retried


@pytest.mark.parametrize(
    ("fetched", "pauses"),
    [([0, 0, 0, 0], [2, 4, 8]), ([0, 0, 5, 5, 3, 5], [2, 4, 2, 4, 8])],
)
def test_pauses_grow_until_an_attempt_gets_further(tmp_path, monkeypatch, fetched, pauses):
    slept, sizes = [], iter(fetched)
    monkeypatch.setattr(downloads.time, "sleep", slept.append)

    def attempt():
        (tmp_path / "package").write_bytes(b"x" * next(sizes))
        raise downloads.TransientError

    with pytest.raises(downloads.TransientError):
        downloads.persevere(attempt, 3, str(tmp_path))
    assert slept == pauses
