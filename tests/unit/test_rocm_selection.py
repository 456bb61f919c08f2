"""Which packages are ROCm's, which go, and which come. Versions are from users' logs."""

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.settings import (
    parse_settings,
)
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.target import make_target
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.packages import (
    installed,
    selection,
)
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.packages.manager import Changes
from ansible_collections.gpufleet.node.plugins.module_utils._system.packages import (
    Package,
    with_unmet_needs,
)
from ansible_collections.gpufleet.node.plugins.module_utils._system.platform import Platform

AMD, DEBIAN = "ROCm Dev Support <rocm-dev.support@amd.com>", "Debian ROCm Team <ai@debian.org>"
DRIVER = Package("amdgpu-dkms", "1:6.12.12-2187269.el9", requires="dkms,amdgpu-core")
BYSTANDERS = [
    Package("libc6", "2.36-9", intact=False),
    Package("libdrm-amdgpu1", "2.4.114-1"),
    Package("rocksdb-tools", "7.8.3-2"),
    Package("amdgpu-install", "6.2.60204-2070768.22.04", maker=AMD),
    Package("amdgpu-exporter", "1.3.0-2", maker=AMD),
    Package("amdrocm7-rvs", "1.5.122-579", maker=AMD),
    Package("amdrocm10-rvs", "10.1.0-1", maker=AMD),
    Package("site-solver", "2.0.60204-1", maker="A <a@example.org>", requires="rocm-core"),
    Package("lookalike", "1.0.60204-1", maker="Someone Else"),
]


def amds(code, *names, **fields):
    return [Package(name, f"1.0.0.{code}-1", maker=AMD, **fields) for name in names]


def core_sdk(release, *names):
    return [Package(name, f"{release}-4", maker=AMD) for name in names]


def target(version, system="debian 12", **raw):
    settings = parse_settings({"version": version, "packages": ["rocminfo"], **raw})
    return make_target(settings, Platform(*system.split()), ["gfx942"])


def move(pin, host, offered=(), by_hand=(), gutted=False):
    """The names that go, and those that are asked for."""
    versions = {package.name: package.version for package in offered}
    leaving = selection.outgoing(pin, host, versions, gutted=gutted)
    request = selection.incoming(pin, host, leaving, versions, by_hand)
    assert all(version == versions.get(name) for name, version in request.items())
    return {package.name for package in leaving}, set(request)


@pytest.mark.parametrize(
    ("name", "version", "fields", "release"),
    [
        ("rocm-core", "6.2.4.60204-139~24.04", {}, "6.2.4"),
        ("rocblas6.0.0", "4.0.0.60000-91~22.04", {"maker": AMD}, "6.0.0"),
        ("hipcc", "1.1.1.60204-139.el9", {"maker": "Advanced Micro Devices, Inc."}, "6.2.4"),
        ("half", "1.12.0.60204-139.el9", {"maker": "unknown", "requires": "rocm-core"}, "6.2.4"),
        ("amdrocm10.0-gfx942", "10.0.0-4", {}, "10.0.0"),
        ("amdrocm-core", "7.14.0-3", {}, "7.14.0"),
        ("amdrocm-repo", "1.0-1", {}, "None"),
        ("amdgpu-dkms", "1:6.8.5.60200-2009582.24.04", {"maker": AMD}, "None"),
        ("rocminfo", "5.7.1-3build1", {"maker": DEBIAN}, "None"),
    ],
)
def test_amds_packages_are_told_from_others(name, version, fields, release):
    assert str(installed.amd_release(Package(name, version, **fields))) == release


@pytest.mark.parametrize(
    "raw",
    [
        {"version": "6.4.3", "adopt": True, "driver": "dkms"},
        {"version": "10.0.0", "adopt": True},
        {"version": "6.1.2", "source": "distro"},
        {"version": None, "state": "absent", "driver": "dkms"},
        {"version": None, "state": "absent", "source": "distro", "packages": ["rocksdb-tools"]},
    ],
)
@pytest.mark.parametrize("gutted", [False, True])
def test_only_rocms_own_packages_ever_go(raw, gutted):
    old = amds(60204, "rocm-core", "rocblas")
    going, _coming = move(target(**raw), old + BYSTANDERS, BYSTANDERS, gutted=gutted)
    assert going == {"rocm-core", "rocblas"}


def test_a_host_at_the_pin_has_nothing_to_do():
    host = [*amds(60403, "rocm-core", "rocminfo", "rocblas"), DRIVER]
    assert move(target("6.4.3"), host, host) == (set(), set())


def test_a_gutted_release_or_a_broken_package_is_installed_again():
    core, info = offered = amds(60403, "rocm-core", "rocminfo")
    both, pin = {"rocm-core", "rocminfo"}, target("6.4.3")
    assert move(pin, offered, offered, gutted=True) == (both, both)
    for broken in (info._replace(intact=False), info._replace(requires="hsa-rocr")):
        assert move(pin, [core, broken], offered) == ({"rocminfo"}, {"rocminfo"})


def test_what_was_chosen_by_hand_moves_and_a_dependency_is_left_to_the_solver():
    names = ("rocm-core", "rocminfo", "rocblas", "comgr")
    moved = move(target("6.4.3"), amds(60204, *names), amds(60403, *names), ["rocblas"])
    assert moved == (set(names), {"rocm-core", "rocminfo", "rocblas"})


@pytest.mark.parametrize("version", ["1:2.4.120.60204-2070768", "1:2.4.125.07020400-2341068.24.04"])
def test_graphics_libraries_follow_a_move_unless_the_driver_needs_them(version):
    graphics = [Package(name, version, maker=AMD) for name in ("libdrm-amdgpu", "amdgpu-core")]
    host = [*amds(60204, "rocm-core"), *graphics, DRIVER]
    assert move(target("6.4.3"), host)[0] == {"rocm-core", "libdrm-amdgpu"}
    assert move(target("6.2.4"), host)[0] == set()
    assert move(target("6.4.3"), host, graphics)[0] == {"rocm-core"}


def test_the_driver_moves_only_when_it_is_asked_for():
    host, later = amds(60403, "rocm-core", "rocminfo"), DRIVER._replace(version="1:7-1")
    assert move(target("6.4.3"), [*host, DRIVER], [later]) == (set(), set())
    pin = target("6.4.3", driver="dkms")
    assert move(pin, [*host, DRIVER], [DRIVER]) == (set(), set())
    for there in (later, DRIVER._replace(intact=False)):
        assert move(pin, [*host, there], [DRIVER]) == ({"amdgpu-dkms"}, {"amdgpu-dkms"})


NAMES = ("rocm-core", "rocminfo", "rocm")
BOTH_KINDS = amds(70204, *NAMES, *(f"{name}7.2.4" for name in NAMES))


@pytest.mark.parametrize(
    ("host", "packages", "coming"),
    [
        (amds(70101, "rocm-core7.1.1", "rocm7.1.1"), [], "rocm-core7.2.4 rocminfo7.2.4 rocm7.2.4"),
        (
            amds(70101, "rocm-core", "rocm") + amds(70204, "half7.2.4"),
            [],
            "rocm-core rocminfo rocm",
        ),
        (amds(70204, "rocm-core7.2.4"), ["radeontop"], "rocminfo7.2.4 radeontop"),
        (amds(70204, "rocm-core7.2.4") + amds(70101, "rocm-core"), [], "rocminfo7.2.4"),
        (amds(70204, "rocm-core"), ["rocm7.2.4"], "rocminfo rocm"),
        ([], ["rocm7.2.4"], "rocm-core7.2.4 rocminfo7.2.4 rocm7.2.4"),
        ([], [], "rocm-core rocminfo"),
    ],
)
def test_plain_and_multi_version_packages_are_never_mixed(host, packages, coming):
    pin = target("7.2.4", packages=["rocminfo", *packages])
    assert move(pin, host, BOTH_KINDS, ["rocm", "rocm7.1.1"])[1] == set(coming.split())


@pytest.mark.parametrize(
    ("old", "version", "offered", "expected"),
    [
        (amds(60403, "rocm6.4.3"), "10.0", "amdrocm-core-sdk10.0-gfx942", 1),
        (core_sdk("10.0.0", "amdrocm-core-sdk10.0-gfx942"), "6.4.3", "rocm rocm-hip-sdk", 1),
        (core_sdk("10.0.0", "amdrocm-blas10.0-gfx942"), "10.1.0", "amdrocm-blas10.1-gfx942", 1),
        (amds(60403, "rocm"), "5.7.1", "rocm-hip-sdk", 1),
        (core_sdk("10.0.0", "amdrocm-opencl10.0"), "6.4.3", "rocm-opencl-runtime rocm", 1),
        (amds(60403, "rocblas"), "10.0", "amdrocm10.0-gfx942", 0),
    ],
)
def test_successors_across_generations(old, version, offered, expected):
    pin, names = target(version, allow_unsupported_gpu=True), dict.fromkeys(offered.split(), "1")
    assert selection.successors(old[0], pin, names) == offered.split()[:expected]
    missed = selection.without_successor(pin, Changes([], old, 0), names, [old[0].name])
    assert missed == [old[0].name] * (not expected)
    assert selection.without_successor(pin, Changes([], old, 0), names, []) == []


def test_the_distributions_tools_go_where_they_clash_and_the_rest_only_when_adopted():
    names = ("rocminfo", "rocm-smi", "hipcc", "rocm-cmake", "libhsa-runtime64-1")
    host = [Package(name, "5.7.1-3", maker=DEBIAN) for name in names]
    offered = amds(60403, "rocm-core", "rocminfo", "rocm-smi-lib", "hipcc")
    going, coming = {"rocminfo", "hipcc"}, {"rocm-core", "rocminfo", "hipcc"}
    assert move(target("6.4.3"), host, offered) == (going, coming)
    adopted = move(target("6.4.3", adopt=True), host, offered)
    assert adopted == ({*going, "rocm-smi"}, {*coming, "rocm-smi-lib"})
    assert move(target("10.0"), host)[0] == set()
    assert move(target("6.1.2", source="distro"), host)[0] == {"rocminfo", "libhsa-runtime64-1"}
    assert move(target("5.7.1", source="distro"), host)[0] == set()


@pytest.mark.parametrize(
    ("raw", "changes", "error"),
    [
        ({}, Changes(amds(60204, "comgr"), [], 0), "would supply comgr"),
        ({}, Changes([], BYSTANDERS[:1], 0), "would remove libc6"),
        ({"state": "absent"}, Changes([], BYSTANDERS[:1], 0), "would remove libc6"),
        ({}, Changes([], amds(60403, "comgr"), 0), "would remove comgr"),
        ({}, Changes(amds(60403, "rocm-core"), [], 0), "overwrite the files of rocm-core6.4.3"),
    ],
)
def test_a_solvers_answer_that_would_do_harm_is_refused(raw, changes, error):
    with pytest.raises(GpuError, match=error):
        selection.check_changes(target("6.4.3", **raw), amds(60403, "rocm-core6.4.3"), [], changes)


def test_a_sound_answer_is_accepted():
    old, new = amds(60204, "rocm-core", "comgr"), amds(60403, "rocm-core")
    selection.check_changes(target("6.4.3"), old, old, Changes(new, old[1:], 0))
    orphans = [Package("libhsakmt1", "5.2.3-1", maker=DEBIAN), Package("gpufleet-rocm-compat", "1")]
    selection.check_changes(target(None, state="absent"), orphans, [], Changes([], orphans, 0))


def test_only_amds_own_packages_may_be_purged_and_reinstalled():
    graphics = Package("libdrm-amdgpu", "1:2.4.120.60204-2070768", maker=AMD)
    ours = [*amds(60204, "comgr"), graphics, DRIVER]
    others = [*BYSTANDERS, graphics._replace(maker=DEBIAN), Package("rocminfo", "6.1.2-2")]
    assert list(filter(installed.is_amds, ours + others)) == ours


def test_the_distributions_release_is_found_among_its_versions_and_mended_in_place():
    pin = target("6.1.2", source="distro")
    assert selection.distro_version(pin, "rocminfo", ["6.3.1-1", "6.1.2-2"]) == "6.1.2-2"
    with pytest.raises(GpuError, match=r"have ROCm 6\.3\.1\. Pin that"):
        selection.distro_version(pin, "rocminfo", ["6.3.1-1"])
    host = [Package("rocminfo", "6.1.2-2"), Package("hipcc", "5.7.1-3", intact=False)]
    assert move(pin, host + BYSTANDERS) == ({"hipcc"}, {"hipcc"})


def test_only_amd_smis_own_recommendations_are_needed():
    wishes = "python3-yaml, bash-completion"
    assert installed.needed_to_start(amds(60204, "amd-smi-lib", recommends=wishes)) == [
        "python3-yaml"
    ]
    assert installed.needed_to_start(amds(60204, "rocblas", recommends=wishes)) == []


def test_amds_releases_count_before_the_distributions():
    distro = Package("rocminfo", "6.1.2-2")
    assert installed.installed_releases([distro]) == [(6, 1, 2)]
    mixed = [distro, *amds(60403, "comgr"), *amds(50400, "rocm-core"), *BYSTANDERS]
    assert installed.installed_releases(mixed) == [(5, 4, 0), (6, 4, 3)]


def test_unmet_needs_honour_alternatives_and_provides():
    there = [Package("b", "1"), Package("c", "1", provides="virtual (= 1)")]
    met = Package("x", "1", requires="a | b (>= 1), virtual, b:any,/bin/sh,libc.so.6()(64bit),")
    unmet = Package("y", "1", requires="b, a (= 2)")
    assert with_unmet_needs([met, unmet], there) == [unmet]
