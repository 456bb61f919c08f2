"""rocm_keep_versions: spellings, refusals, and what must not depend on the active release."""

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog import support
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.settings import (
    SettingsError,
    parse_settings,
)
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.target import make_target
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.version import Version
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.sources import files
from ansible_collections.gpufleet.node.plugins.module_utils._system.platform import Platform


def kept(value, version="7.2.4", **raw):
    settings = parse_settings({"version": version, "keep_versions": value, **raw})
    return list(map(str, settings.keep_versions))


def target(version, keep, system="debian 12", **raw):
    settings = parse_settings({"version": version, "keep_versions": keep, **raw})
    return make_target(settings, Platform(*system.split()), ["gfx942"])


@pytest.mark.parametrize(
    "value",
    [
        ["6.4.3", "6.2.0"],
        [6.2, 643, "V6.4.3-128 ", "", None],
        "6.2, 6.4.3\r\n",
        "6.2 6.4.3",
        "['6.2', \"6.4.3\"]",
    ],
)
def test_the_list_is_read_as_people_type_it(value):
    assert kept(value) == ["6.2.0", "6.4.3"]


@pytest.mark.parametrize("value", [None, "", [], "[]", False, "False"])
def test_nothing_is_kept(value):
    assert kept(value) == []


@pytest.mark.parametrize("state", ["absent", "unmanaged"])
def test_the_list_counts_only_while_rocm_is_present(state):
    assert kept(["6.4.3"], state=state) == []


@pytest.mark.parametrize(
    ("value", "others", "cause"),
    [
        (["latest"], {}, "An entry of rocm_keep_versions is 'latest'"),
        (True, {}, "An entry of rocm_keep_versions is 'true'"),
        ([6.1], {}, "rocm_keep_versions was read as the number 6.1"),
        (["6.4.3"], {"version": None}, "without rocm_version"),
        (["6.4.3"], {"source": "distro"}, "needs AMD's packages"),
        (["10.0"], {}, "7.2.4 and 10.0.0 cannot be side by side"),
        (["10.0.1"], {"version": "10.0"}, "both go into /opt/rocm/core-10.0"),
    ],
)
def test_what_cannot_be_kept_is_refused(value, others, cause):
    with pytest.raises(SettingsError, match=cause):
        kept(value, **others)


@pytest.mark.parametrize("system", ["debian 12", "rocky 9.6"])
@pytest.mark.parametrize("releases", [("6.4.3", "7.2.1", "7.2.2"), ("7.14", "10.0", "10.1")])
def test_the_sources_and_the_driver_do_not_depend_on_the_active_release(system, releases):
    targets = [target(active, releases, system, driver="dkms") for active in releases]
    assert len({(tuple(files.source_files(t)), t.keys, t.driver) for t in targets}) == 1
    assert targets[0].driver == target(releases[-1], [], system, driver="dkms").driver
    urls = [repository.places[0].url for repository in targets[0].repositories]
    assert len(urls) == len(set(urls))  # apt warns about a place that is listed twice


def test_a_versioned_package_name_stands_for_that_of_every_release():
    members = target("7.2.4", ["6.4.3"], packages=["rocblas6.4.3"]).members
    assert [member.packages for member in members] == [("rocm-core", "rocblas")] * 2


@pytest.mark.parametrize(
    ("package", "unserved"),
    [
        ("1:6.8.5.60200-2009582.24.04", ["5.7.1", "7.2.4"]),
        ("1:6.12.12-2187269.el8", ["5.7.1"]),
        ("6.16.6-2255209.el10", ["5.7.1", "6.2.4"]),
        ("1:6.14.14.30100200-2226257.24.04", ["5.7.1"]),
        ("1:6.19.14.31400000-2364437.24.04", ["5.7.1", "6.2.4", "6.4.3"]),
    ],
)
def test_a_driver_serves_the_releases_that_amd_lists(package, unserved):
    releases = [Version(5, 7, 1), Version(6, 2, 4), Version(6, 4, 3), Version(7, 2, 4)]
    messages = support.check_driver(support.driver_release(package), releases)
    assert [str(r) for r in releases if any(f"not {r}" in m for m in messages)] == unserved


def test_a_driver_that_is_not_known_is_not_judged():
    assert support.driver_release("1:7.9.1-2999999.el9") is None
