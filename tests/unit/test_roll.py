"""The controller's decisions in a roll: settings, who is drained, in which order, and how far."""

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar

from ansible_collections.gpufleet.node.plugins.module_utils._core.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._core.plan import Change
from ansible_collections.gpufleet.node.plugins.plugin_utils._fleet import roll
from ansible_collections.gpufleet.node.plugins.plugin_utils._fleet.host import Host
from ansible_collections.gpufleet.node.plugins.plugin_utils._fleet.maintenance import (
    read_maintenance,
)
from ansible_collections.gpufleet.node.plugins.plugin_utils._fleet.roll_plan import in_order
from ansible_collections.gpufleet.node.plugins.plugin_utils._fleet.settings import batch_sizes
from ansible_collections.gpufleet.node.plugins.plugin_utils._fleet.variables import Variables

UPGRADE = {"rocm": [Change("replace", "rocm-core", disruptive=True)]}
SETTING = {"rocm_exporter": [Change("write", "a unit")]}


def read(**given):
    return read_maintenance(Variables(given, Templar(DataLoader(), given)), partitions=False)


def host(changes, name="gpu1", may_reboot=False, **fields):
    settings = {**read(gpu_drain="slurm"), "may_reboot": may_reboot}
    return Host(name, changes=changes, pending=list(changes), maintenance=settings, **fields)


@pytest.mark.parametrize("value", [None, "", " None ", False, "false", "No"])
def test_no_scheduler(value):
    assert read(gpu_drain=value) is None


@pytest.mark.parametrize(
    "services", [["rdc", "dme.service"], " rdc, dme ", "['rdc', 'dme']", "dme,rdc,gpuagent,\r"]
)
def test_settings_as_people_type_them(services):
    typed = read(
        gpu_drain=" SLURM\r",
        gpu_maintenance_services=services,
        gpu_maintenance_timeout=" 60",
        gpu_maintenance_force="Yes",
    )
    assert typed == read(
        gpu_drain="slurm",
        gpu_maintenance_services=["dme", "rdc"],
        gpu_maintenance_timeout=60,
        gpu_maintenance_force=True,
    )
    assert {"rdc.service", "gpuagent.service"} < set(typed["services"])


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"gpu_drain": True}, "Set it to kubernetes or slurm"),
        ({"gpu_drain": "kubernetes"}, "Set gpu_kubernetes_kubeconfig"),
        ({"gpu_maintenance_timeout": "2h"}, "gpu_maintenance_timeout is '2h'"),
        ({"gpu_maintenance_timeout": -1}, "gpu_maintenance_timeout is -1"),
        ({"gpu_maintenance_acceptance": "maybe"}, "gpu_maintenance_acceptance is"),
        *(
            ({"gpu_maintenance_services": services}, "gpu_maintenance_services is")
            for services in (["*"], ["--all"], "../x", "a;b", {"rdc": True})
        ),
    ],
)
def test_a_bad_setting_is_named(given, cause):
    with pytest.raises(GpuError, match=cause):
        read(**{"gpu_drain": "slurm", **given})


@pytest.mark.parametrize(
    ("changes", "unfinished", "check", "step"),
    [
        (UPGRADE, False, False, "drain"),
        (UPGRADE, False, True, ""),
        (SETTING, False, False, ""),
        ({}, True, False, "return"),
        ({}, True, True, ""),
        (SETTING, True, False, ""),
    ],
)
def test_only_a_disruptive_change_drains(changes, unfinished, check, step):
    planned = host(changes)
    roll.begin(planned, {"node": "n", "unfinished": unfinished}, check=check)
    assert planned.next_step == step


@pytest.mark.parametrize(("may_reboot", "pods"), [(False, "gpu"), (True, "all")])
def test_every_pod_goes_before_a_reboot(may_reboot, pods):
    planned = host(UPGRADE, may_reboot=may_reboot)
    roll.begin(planned, {"node": "n"}, check=False)
    assert planned.roll["evict"] == pods


@pytest.mark.parametrize(
    ("changes", "was_drained", "step"),
    [(UPGRADE, True, "hold"), (UPGRADE, False, ""), (SETTING, False, "")],
)
def test_a_failure_drains_no_node_that_is_in_service(changes, was_drained, step):
    before, after = host(changes), Host("gpu1")
    roll.begin(before, {"node": "n"}, check=False)
    after.stop("failed", "The mirror is down.")
    roll.go_on(before, after, was_drained=was_drained, repartitioned=False, check=False)
    assert after.next_step == step


@pytest.mark.parametrize(
    ("serials", "size"), [((None, None, None), 1), (("100%", None, 3), 1), ((2, 2, 0), 2)]
)
def test_one_at_a_time_unless_every_host_says_otherwise(serials, size):
    settings = ({} if serial is None else {"gpu_serial": serial} for serial in serials)
    assert batch_sizes([host(UPGRADE, fleet_settings=each) for each in settings]) == [size]


def test_idle_nodes_go_first_and_of_each_kind_the_drained():
    looked = {
        "busy": {"running": ["job 1"], "unfinished": False},
        "draining": {"running": ["job 2"], "unfinished": True},
        "idle": {"running": [], "unfinished": False},
        "drained": {"running": [], "unfinished": True},
    }
    ordered = in_order([host(UPGRADE, name) for name in looked], looked)
    assert [each.name for each in ordered] == ["drained", "idle", "draining", "busy"]
