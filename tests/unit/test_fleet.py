"""The controller's decisions: what is asked of a host, how it ends, and the size of a batch."""

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar, trust_as_template

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._base.plan import Change
from ansible_collections.gpufleet.node.plugins.plugin_utils._controller.variables import Variables
from ansible_collections.gpufleet.node.plugins.plugin_utils._fleet import settings, tags
from ansible_collections.gpufleet.node.plugins.plugin_utils._fleet.verification import verify
from ansible_collections.gpufleet.node.plugins.plugin_utils._inventory import profile
from ansible_collections.gpufleet.node.plugins.plugin_utils._inventory.host import Host

CHANGES = {"gpu_access": [Change("write", "a rule")]}


def variables(**given):
    return Variables(given, Templar(DataLoader(), given))


def hosts_with(name, *values):
    return [
        Host(f"gpu{number}", vendor="amd", fleet_settings={} if value is None else {name: value})
        for number, value in enumerate(values)
    ]


@pytest.mark.parametrize(
    ("given", "roles"),
    [
        ({}, ""),
        ({"rocm_version": "6.4.3"}, "rocm rocm_exporter"),
        ({"rocm_version": "6.4.3", "rocm_state": None}, "rocm rocm_exporter"),
        *(({"rocm_version": unset}, "") for unset in (None, "", " ", "none", "None", "null")),
        ({"rocm_version": "6.4.3", "rocm_state": "absent"}, "rocm"),
        ({"rocm_state": "absent"}, "rocm"),
        ({"rocm_exporter_enabled": False}, "rocm_exporter"),
        ({"is_kubernetes_node": False}, "gpu_access"),
        ({"is_kubernetes_node": "", "gpu_access_users": ""}, ""),
        ({"gpu_access_users": "root, daemon"}, "gpu_access"),
        ({"gpu_tuning_skip": ["iommu"]}, ""),
        ({"gpu_tuning_enabled": False}, "gpu_tuning"),
    ],
)
def test_which_roles_are_asked_for(given, roles):
    asked = [name for name in profile.ROLES if profile.is_asked_for(name, variables(**given))]
    assert asked == roles.split()


def test_a_variable_that_is_omitted_has_its_default_and_one_that_is_broken_is_named():
    given = variables(
        rocm_state=trust_as_template("{{ omit }}"),
        rocm_version=trust_as_template("{{ site_pin }}"),
    )
    assert given["rocm_state"] == "present"
    with pytest.raises(GpuError, match=r"rocm_version cannot be evaluated: .*site_pin"):
        given["rocm_version"]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("rocm_verison", "rocm_version"),
        ("ROCm_Version", "rocm_version"),
        ("rocm_exporter_enable", "rocm_exporter_enabled"),
        ("gpu_access_user", "gpu_access_users"),
        ("gpu_serail", "gpu_serial"),
        ("is_kubernetes_nod", "is_kubernetes_node"),
        ("rocm_version", None),
        ("gpu_count", None),
        ("rocm_docs_url", None),
    ],
)
def test_a_name_close_to_ours_is_noticed(name, meant):
    warnings = list(variables(**{name: 1}).misspellings())
    assert [text.rpartition(" ")[2] for text in warnings] == ([f"{meant}?"] if meant else [])


@pytest.mark.parametrize(
    ("run", "skip", "selected"),
    [
        (["all"], [], True),
        (["rocm"], [], True),
        (["tagged"], [], True),
        (["a_users_own"], [], True),
        (["gpu_access"], [], False),
        (["all"], ["rocm"], False),
        (["rocm"], ["all"], False),
    ],
)
def test_tags_select_a_role_as_they_would_a_task(run, skip, selected):
    assert tags.is_selected({"rocm", "a_users_own"}, run, skip) == selected


@pytest.mark.parametrize(
    ("given", "sizes"),
    [
        ([], [20]),
        (["100%", 1], [1]),
        ([3, "10%"], [2]),
        ([" 25 % ", "0"], [5]),
        (["1%"], [1]),
        ([[1, "50%"], 4], [1, 4]),
        (["[1, '50%']"], [1, 10]),
    ],
)
def test_the_most_careful_batch_size_wins(given, sizes):
    twenty = hosts_with("gpu_serial", *[None] * (20 - len(given)), *given)
    assert settings.serial_sizes(twenty) == sizes


@pytest.mark.parametrize(("size", "sizes"), [("10%", [2]), (0, [100]), (None, [100])])
def test_a_percentage_is_of_the_amd_hosts_that_answered(size, sizes):
    others = [Host("other", vendor=vendor) for vendor in ("cpu", "nvidia", "unknown", None) * 20]
    assert settings.serial_sizes([*hosts_with("gpu_serial", *[size] * 20), *others]) == sizes


@pytest.mark.parametrize("value", ["half", "1.5", -1, True, []])
def test_a_batch_size_that_is_none_is_refused(value):
    with pytest.raises(GpuError, match="gpu_serial is"):
        settings.serial_sizes(hosts_with("gpu_serial", 1, value))


def test_hosts_may_spell_a_setting_differently_but_not_disagree():
    assert settings.is_strict(hosts_with("gpu_report_strict", None, "Yes", True))
    with pytest.raises(GpuError, match="is 'yes' on gpu0 and False on gpu2"):
        settings.is_strict(hosts_with("gpu_report_strict", "yes", None, False))


@pytest.mark.parametrize("path", ["", "/nowhere/fleet.json"])
def test_the_json_needs_a_file_in_a_folder_that_exists(tmp_path, path):
    with pytest.raises(GpuError, match="gpu_report_json leads to"):
        settings.json_path(hosts_with("gpu_report_json", f"{tmp_path}{path}"))


@pytest.mark.parametrize(
    ("left", "failure", "check", "outcome"),
    [
        ({}, None, False, "changed"),
        (CHANGES, None, False, "failed"),
        ({}, {"msg": "apt failed"}, False, "failed"),
        (CHANGES, None, True, "would_change"),
        (CHANGES, {"msg": "wrong key"}, True, "failed"),
    ],
)
def test_a_host_has_changed_only_if_nothing_is_left_to_do(left, failure, check, outcome):
    after = Host("gpu1", changes=left)
    verify(Host("gpu1", changes=CHANGES), after, {}, failure, check=check)
    assert (after.outcome, bool(after.problems)) == (outcome, outcome == "failed")
