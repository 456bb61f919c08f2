"""AMD's URL rules, package names and support matrices."""

import re

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.releases import RELEASES
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.settings import (
    parse_settings,
)
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.target import make_target
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.driver.amdgpu import (
    has_code_of,
)
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.packages.installed import (
    unasked_needs,
)
from ansible_collections.gpufleet.node.plugins.module_utils._system.packages import Package
from ansible_collections.gpufleet.node.plugins.module_utils._system.platform import Platform

RADEON, STABLE = "https://repo.radeon.com/", "https://stable.repo.amd.com/rocm/"


def plan(version, system="ubuntu 22.04", targets=(), **raw):
    return make_target(
        parse_settings({"version": version, **raw}), Platform(*system.split()), targets
    )


def places(*arguments, **raw):
    """The best fit for each repository."""
    best = (repository.places[0] for repository in plan(*arguments, **raw).repositories)
    return [f"{url.removeprefix(RADEON)} {suite or ''}".strip() for url, suite in best]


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
                "graphics/7.1.1/el/9.7/main/x86_64",
            ],
        ),
        (
            "7.2.0",
            "rhel 10.1",
            [
                "rocm/el10/7.2/main",
                "graphics/7.2/el/10/main/x86_64",
            ],
        ),
        ("7.14", "debian 13", ["https://repo.amd.com/rocm/packages-multi-arch/debian13 stable"]),
        ("10.0", "ubuntu 26.04", [f"{STABLE}core/packages/ubuntu2604 stable"]),
        ("10.1", "rocky 10.0", [f"{STABLE}core/packages/rhel10/x86_64"]),
        ("10.3", "debian 12", [f"{STABLE}core/packages/debian12 stable"]),
    ],
)
def test_repositories(version, system, expected):
    assert places(version, system) == expected


def test_an_el_host_falls_back_to_the_nearest_earlier_minor_and_then_to_later_ones():
    driver = plan("6.4.4", "rocky 9.7").repositories[-1]
    minors = [place.url.split("/")[-3] for place in driver.places]
    assert minors == [f"9.{minor}" for minor in (7, 6, 5, 4, 3, 2, 1, 0, 8, 9, 10)]


@pytest.mark.parametrize(("version", "driver"), [("10.1", "31.60"), ("10.2", "31.70")])
def test_the_core_sdks_driver_is_first_sought_under_the_major_release(version, driver):
    assert places(version, "rocky 9.7", driver="dkms")[-1] == f"amdgpu/{driver}/el/9/main/x86_64"


@pytest.mark.parametrize(
    ("system", "name", "expected"),
    [
        ("ubuntu 22.04", "hipcc6.4.3", ["libstdc++-12-dev"]),
        ("ubuntu 22.04", "rocminfo", []),
        ("ubuntu 24.04", "hipcc", []),
    ],
)
def test_hipcc_gets_the_headers_of_gcc_12_on_ubuntu_22(system, name, expected):
    package = Package(name, "1.1.1.60403-128~22.04", maker="rocm-dev.support@amd.com")
    assert unasked_needs(plan("6.4.3", system), [package]) == expected


def test_ubuntu_26_tries_its_own_suite_of_the_driver_first():
    driver = plan("10.0", "ubuntu 26.04", driver="dkms").repositories[-1]
    assert [place.suite for place in driver.places] == ["resolute", "noble"]


# The amdgpu-dkms that users' logs and silogen/cluster-bloom show beside each release.
@pytest.mark.parametrize(
    ("version", "package"),
    [
        ("6.2.0", "1:6.8.5.60200-2009582.24.04"),
        ("6.4.1", "1:6.12.12.60401-2164967.24.04"),
        ("7.0.2", "1:6.14.14.30100200-2226257.24.04"),
        ("7.1.1", "1:6.16.6.30200100-2255209.24.04"),
        ("7.2.3", "1:6.16.13.30300300-2327507.24.04"),
        ("7.2.4", "1:6.16.13.30300400-2341068.24.04"),
        ("7.13", "1:6.19.4.31300000-2337710.24.04"),
        ("7.14", "1:6.19.14.31400000-2364437.24.04"),
    ],
)
def test_a_release_and_no_other_gets_the_driver_that_was_seen_with_it(version, package):
    matching = [r for r in RELEASES if has_code_of(package, plan(str(r), driver="dkms").driver)]
    assert matching == [plan(version).settings.version]


def test_a_later_release_has_a_later_driver():
    drivers = [tuple(map(int, RELEASES[release].driver.split("."))) for release in sorted(RELEASES)]
    assert drivers == sorted(set(drivers))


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
    assert (key.url, key.named[-16:]) == (url, fingerprint)


def test_a_mirror_replaces_every_host():
    for version in RELEASES:
        planned = plan(str(version), mirror="file:///srv/amd/", driver="dkms")
        urls = [key.url for key in planned.keys] + [r.places[0].url for r in planned.repositories]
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


def test_prerequisites_come_along_and_amd_smi_only_from_6():
    packages = plan("5.4", "debian 11", prerequisites=["fake-libpython3.8"]).packages
    assert packages[-1] == "fake-libpython3.8"
    assert "amd-smi-lib" not in packages


@pytest.mark.parametrize(
    ("version", "target", "remedy"),
    [
        ("6.4", "gfx906", "5.4.0 to 6.3.4"),
        ("5.7.1", "gfx942", "6.0.0 to 10.2.0"),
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
