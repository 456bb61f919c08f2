"""AMD's URL rules, package names and support matrices."""

import re

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._packages import (
    Package,
    with_unmet_needs,
)
from ansible_collections.gpufleet.node.plugins.module_utils._platform import Platform
from ansible_collections.gpufleet.node.plugins.module_utils._rocm import driver
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.installed import (
    amd_release,
    installed_version,
    is_amds,
)
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.manager import unreachable
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.other_sources import (
    find_other_sources,
)
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.plan import make_plan
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.releases import RELEASES
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.settings import parse_settings
from rig.machines import write

RADEON, STABLE = "https://repo.radeon.com/", "https://stable.repo.amd.com/rocm/"
DRIVERS = """
    6.4.2=6.4.2  7.0=30.10  7.0.1=30.10.1  7.0.2=30.10.2  7.0.3=30.10.3  7.1.0=30.20  7.1.1=30.20.1
    7.2=30.30  7.2.1=30.30.1  7.2.2=30.30.2  7.2.3=30.30.3  7.2.4=30.30.4
    7.13=31.30  7.14=31.40  10.0=31.50  10.1=31.60
"""


def plan(version, system="ubuntu 22.04", targets=(), **raw):
    return make_plan(
        parse_settings({"version": version, **raw}), Platform(*system.split()), targets
    )


def places(*arguments, **raw):
    return [
        " | ".join(url.removeprefix(RADEON) for url in repository.urls)
        + (f" {repository.suite}" if repository.suite else "")
        for repository in plan(*arguments, **raw).repositories
    ]


@pytest.mark.parametrize(
    ("version", "system", "expected"),
    [
        ("5.4", "debian 11", ["rocm/apt/5.4 focal", "amdgpu/5.4/ubuntu focal"]),
        ("6.1", "debian 12", ["rocm/apt/6.1 jammy", "amdgpu/6.1/ubuntu jammy"]),
        ("6.1.2", "ubuntu 24.04", ["rocm/apt/6.1.2 jammy", "amdgpu/6.1.2/ubuntu jammy"]),
        ("6.2.4", "ubuntu 24.04", ["rocm/apt/6.2.4 noble", "amdgpu/6.2.4/ubuntu noble"]),
        ("7.0.0", "ubuntu 22.04", ["rocm/apt/7.0 jammy", "graphics/7.0/ubuntu jammy"]),
        ("7.2.2", "debian 13", ["rocm/apt/7.2.2 noble", "graphics/7.2.1/ubuntu noble"]),
        ("6.1.2", "rhel 9.4", ["rocm/rhel9/6.1.2/main", "amdgpu/6.1.2/rhel/9.4/main/x86_64"]),
        ("6.2.0", "rocky 9.4", ["rocm/el9/6.2/main", "amdgpu/6.2/el/9.4/main/x86_64"]),
        (
            "7.1.1",
            "almalinux 9.7",
            [
                "rocm/el9/7.1.1/main",
                "graphics/7.1.1/el/9.7/main/x86_64 | graphics/7.1.1/el/9/main/x86_64",
            ],
        ),
        (
            "7.2.0",
            "rhel 10.1",
            [
                "rocm/el10/7.2/main",
                "graphics/7.2/el/10/main/x86_64 | graphics/7.2/el/10.1/main/x86_64",
            ],
        ),
        ("7.14", "debian 13", ["https://repo.amd.com/rocm/packages-multi-arch/debian13 stable"]),
        ("10.0", "ubuntu 26.04", [f"{STABLE}core/packages/ubuntu2604 stable"]),
        ("10.1", "rocky 10.0", [f"{STABLE}core/packages/rhel10/x86_64"]),
        ("10.2", "debian 12", [f"{STABLE}core/packages/debian12 stable"]),
    ],
)
def test_repositories(version, system, expected):
    assert places(version, system) == expected


@pytest.mark.parametrize("pair", DRIVERS.split())
def test_each_release_gets_its_driver(pair):
    version, folder = pair.split("=")
    assert places(version, driver="dkms")[-1] == f"amdgpu/{folder}/ubuntu jammy"


@pytest.mark.parametrize(
    ("version", "url", "fingerprint"),
    [
        ("7.2.4", f"{RADEON}rocm/rocm.gpg.key", "9386B48A1A693C5C"),
        ("7.14", "https://repo.amd.com/rocm/packages/gpg/rocm.gpg", "0701EAC4D5E02107"),
        ("10.0", f"{STABLE}gpg/packages.gpg", "0701EAC4D5E02107"),
    ],
)
def test_keys(version, url, fingerprint):
    [key] = plan(version).keys
    assert (key.url, key.fingerprint[-16:]) == (url, fingerprint)


def test_a_mirror_replaces_every_host():
    for version in RELEASES:
        planned = plan(str(version), mirror="file:///srv/amd/", driver="dkms")
        urls = [key.url for key in planned.keys] + [r.urls[0] for r in planned.repositories]
        assert all(re.match("file:///srv/amd/(rocm|amdgpu|graphics)/", url) for url in urls)


def test_a_newer_release_works_once_the_user_supplies_what_is_missing():
    rows = {"7.2.5": {"graphics": "7.2.4"}}
    assert places("7.2.5", releases=rows) == ["rocm/apt/7.2.5 jammy", "graphics/7.2.4/ubuntu jammy"]


@pytest.mark.parametrize(
    ("targets", "raw", "expected"),
    [
        (["gfx942"], {}, "amdrocm-core10.0-gfx942 amdrocm10.0-gfx942 amdrocm-amdsmi10.0"),
        (["gfx942", "gfx1032"], {}, "amdrocm-core10.0 amdrocm10.0 amdrocm-amdsmi10.0"),
        (["gfx942"], {"gfx_targets": ["all"]}, "amdrocm-core10.0 amdrocm10.0 amdrocm-amdsmi10.0"),
        (
            ["gfx90a"],
            {"packages": "amdrocm-core-sdk, amdrocm-blas-gfx90a, radeontop"},
            "amdrocm-core10.0-gfx90a amdrocm-core-sdk10.0-gfx90a amdrocm-blas10.0-gfx90a radeontop",
        ),
    ],
)
def test_core_sdk_package_names(targets, raw, expected):
    packages = plan("10.0", targets=targets, **raw).packages
    assert packages == (*expected.split(), "libatomic1", "libquadmath0")


def test_prerequisites_go_by_platform_and_can_be_extended():
    packages = plan("5.4", "debian 11", prerequisites=["fake-libpython3.8"]).packages
    assert packages[-3:] == ("libstdc++-10-dev", "libgcc-10-dev", "fake-libpython3.8")
    assert "amd-smi-lib" not in packages


@pytest.mark.parametrize(
    ("version", "target", "remedy"),
    [
        ("6.4", "gfx906", "5.4.0 to 6.3.4"),
        ("5.7.1", "gfx942", "6.0.0 to 10.1.0"),
        ("6.4.1", "gfx950", "7.0.0 to"),
        ("6.3.3", "gfx1201", "6.4.1 to"),
        ("5.4", "gfx900", "rocm_source: distro"),
    ],
)
def test_a_release_that_lacks_the_gpu_is_refused_unless_allowed(version, target, remedy):
    with pytest.raises(GpuError, match=remedy):
        plan(version, targets=[target])
    assert plan(version, targets=[target], allow_unsupported_gpu="yes").warnings
    assert not plan(version, targets=[target], source="distro").warnings


@pytest.mark.parametrize(
    ("version", "system", "target", "warning"),
    [
        ("6.4.3", "ubuntu 22.04", "gfx950", "not known to support gfx950"),
        ("7.2.4", "ubuntu 22.04", "gfx1032", "not known to support gfx1032"),
        ("6.1", "debian 12", "gfx90a", "does not list debian 12"),
        ("7.2.4", "almalinux 9.7", "gfx942", "does not list almalinux"),
    ],
)
def test_what_amd_leaves_open_only_warns(version, system, target, warning):
    [said] = plan(version, system, [target]).warnings
    assert warning in said


def test_a_listed_combination_is_quiet():
    assert plan("6.3.3", "debian 12", ["gfx906"]).warnings == ()


@pytest.mark.parametrize(
    ("name", "version", "maker", "release"),
    [
        ("rocm-core", "6.2.4.60204-139~24.04", "", "6.2.4"),
        ("hip-runtime-amd", "6.2.41134.60204-139.el9", "Advanced Micro Devices, Inc.", "6.2.4"),
        ("amdrocm10.0-gfx942", "10.0.0-4", "", "10.0.0"),
        ("amdgpu-dkms", "1:6.8.5.60200-2009582.24.04", "x@amd.com", "None"),
        ("rocminfo", "5.7.1-3build1", "Ubuntu Developers", "None"),
        ("lookalike", "1.0.60204-1", "Someone Else", "None"),
    ],
)
def test_amds_packages_are_told_from_others(name, version, maker, release):
    assert str(amd_release(Package(name, version, maker=maker))) == release


def test_the_distributions_libraries_are_never_taken_for_amds():
    amd = "ROCm Dev Support <rocm-dev.support@amd.com>"
    assert is_amds(Package("hsa-rocr", "1.14.0.60204-139", maker=amd))
    assert is_amds(Package("libdrm-amdgpu-amdgpu1", "1:2.4.120.60204-2070768", maker=amd))
    assert is_amds(Package("amdgpu-dkms", "1:6.14.14.30100200-2226257"))
    assert not is_amds(Package("libdrm-amdgpu1", "2.4.114-1"))
    assert not is_amds(Package("libc6", "2.36-9", intact=False))


def test_the_installed_version_prefers_amds_to_the_distributions():
    distro = Package("rocminfo", "6.1.2-2")
    assert installed_version([distro]) == "6.1.2"
    assert installed_version([distro, Package("rocm-core", "5.4.0.50400-72~20.04")]) == "5.4.0"
    assert installed_version([]) is None


def test_unmet_needs_honour_alternatives_and_provides():
    installed = [Package("b", "1"), Package("c", "1", provides="virtual (= 1)")]
    met = Package("x", "1", requires="a | b (>= 1), virtual, b:any,/bin/sh,libc.so.6()(64bit),")
    unmet = Package("y", "1", requires="b, a (= 2)")
    assert with_unmet_needs([met, unmet], installed) == [unmet]


@pytest.mark.parametrize(
    ("path", "text", "is_found"),
    [
        ("apt/sources.list.d/rocm.list", "deb https://x/rocm/apt/latest jammy main", True),
        ("apt/sources.list.d/rocm.list", "#deb https://x/rocm/apt/6.2 jammy main", False),
        (
            "apt/sources.list.d/a.list",
            "deb http://x/w bookworm-wikimedia thirdparty/amd-rocm61",
            True,
        ),
        ("apt/sources.list.d/a.sources", "URIs: https://x/amdgpu/30.10/ubuntu", True),
        ("apt/sources.list.d/a.sources", "URIs: https://x/amdgpu/6.2/ubuntu\nEnabled: no", False),
        ("apt/sources.list", "deb https://x/device-metrics-exporter/apt/1.5 jammy main", False),
        ("yum.repos.d/a.repo", "[a]\nenabled=0\n[b]\nbaseurl=https://x/rocm/el9/6.2/main", True),
        ("yum.repos.d/a.repo", "[a]\nbaseurl=https://x/rocm/el9/6.2/main\nenabled = 0", False),
    ],
)
def test_other_sources(tmp_path, path, text, is_found):
    write(tmp_path / "etc" / path, text)
    found = find_other_sources("apt" if path.startswith("apt") else "dnf", str(tmp_path))
    assert found == ([f"{tmp_path}/etc/{path}"] if is_found else [])


def test_what_keeps_the_driver_from_loading_is_reported(tmp_path):
    write(tmp_path / "proc/cmdline", "ro modprobe.blacklist=nouveau,amdgpu quiet")
    secure_boot = "SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
    write(tmp_path / "sys/firmware/efi/efivars" / secure_boot, b"\6\0\0\0\1")
    gpus = [{"address": "0000:05:00.0", "driver": "vfio-pci"}]
    secure, blacklist, vfio = driver.obstacles(str(tmp_path), gpus, dkms=True)
    assert secure.startswith("Secure Boot is on")
    assert "the kernel command line" in blacklist
    assert "0000:05:00.0" in vfio


def test_a_driver_build_that_is_known_to_fail_is_refused():
    driver.refuse_known_failure("6.4.1", "6.11.0-26-generic")
    with pytest.raises(GpuError, match="rocm_driver: kernel"):
        driver.refuse_known_failure("6.4.1", "6.14.0-24-generic")


def test_driver_packages_are_matched_to_their_folder():
    assert driver.is_at_release(Package("d", "1:6.14.14.30100200-2226257.24.04"), "30.10.2")
    assert driver.is_at_release(Package("d", "1:6.8.5.60200-2009582.24.04"), "6.2")
    assert not driver.is_at_release(Package("d", "1:6.14.14.30100200-2226257.24.04"), "30.10")


def test_a_rejected_sha1_key_is_explained():
    said = "Policy rejected non-revocation signature because: SHA1 is not considered secure"
    assert "SHA-1 self-signature" in str(unreachable("x", f"is not signed. {said}"))
