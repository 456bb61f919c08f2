"""Every timeout and interval takes seconds, or a number with a unit."""

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._acceptance.settings import (
    parse_burn_in,
    parse_timeout,
)
from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._base.plan import Plan
from ansible_collections.gpufleet.node.plugins.module_utils._base.values import duration
from ansible_collections.gpufleet.node.plugins.module_utils._exporter import settings as exporter
from ansible_collections.gpufleet.node.plugins.module_utils._health import planner as health
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog import settings as rocm
from ansible_collections.gpufleet.node.plugins.plugin_utils._controller.variables import SPECS
from ansible_collections.gpufleet.node.plugins.plugin_utils._kubernetes import (
    settings as kubernetes,
)
from rig.kubernetes_requests import settings as cluster


def planned(parse, typed):
    plan = Plan()
    found = parse({"interval": typed}, "/", plan)
    plan.accepted()
    return found.interval


READERS = {
    "gpu_acceptance_burn_in": parse_burn_in,
    "gpu_acceptance_timeout": parse_timeout,
    "gpu_health_interval": lambda typed: planned(lambda *each: health._parse(*each, "off"), typed),
    "gpu_kubernetes_wait": lambda typed: kubernetes.parse_settings(cluster(wait=typed)).wait,
    "rocm_exporter_interval": lambda typed: planned(exporter.parse_settings, typed),
    "rocm_lock_timeout": lambda typed: rocm.parse_settings({"lock_timeout": typed}).lock_timeout,
    "rocm_timeout": lambda typed: rocm.parse_settings({"timeout": typed}).timeout,
}


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [(90, 90), (" 90s", 90), ("30m", 1800), ("5 min", 300), ("'2H'", 7200), ("3d", 259200), (0, 0)],
)
def test_a_duration_as_people_type_it(typed, seconds):
    assert duration(typed, "timeout") == seconds


@pytest.mark.parametrize("typed", ["", None, True, -1, 1.5, "2 weeks", "1:30", "h"])
def test_anything_else_is_refused_with_examples(typed):
    with pytest.raises(GpuError, match=r"timeout is .* 90s, 30m, 2h or 3d"):
        duration(typed, "timeout")


@pytest.mark.parametrize("variable", READERS)
def test_each_setting_takes_one_and_its_spec_lets_it_through(variable):
    read = READERS[variable]

    assert [read(typed) for typed in (90, "90", "90 sec", "'2m'", "1h")] == [90, 90, 90, 120, 3600]
    assert {specs[variable]["type"] for specs in SPECS.values() if variable in specs} == {"raw"}
    with pytest.raises(GpuError, match=f"{variable} is 'soon'"):
        read("soon")


@pytest.mark.parametrize(
    ("variable", "longest", "too_long"),
    [
        ("gpu_acceptance_timeout", "1h", "2h"),
        ("gpu_health_interval", "1h", "2h"),
        ("rocm_exporter_interval", "1h", "2h"),
        ("rocm_timeout", "2d", "3d"),
    ],
)
def test_a_setting_keeps_its_range(variable, longest, too_long):
    assert READERS[variable](longest) == duration(longest, variable)
    for typed in (0, too_long):
        with pytest.raises(GpuError, match=f"{variable} is '?{typed}"):
            READERS[variable](typed)
