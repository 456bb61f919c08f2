"""A roll's settings as people type them, the size of its batches and the order of its nodes."""

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.plugin_utils._controller.variables import Variables
from ansible_collections.gpufleet.node.plugins.plugin_utils._fleet.settings import serial_sizes
from ansible_collections.gpufleet.node.plugins.plugin_utils._inventory.host import Host
from ansible_collections.gpufleet.node.plugins.plugin_utils._inventory.maintenance import (
    read_settings,
)


def read(**given):
    return read_settings(Variables(given, Templar(DataLoader(), given)))


def host(name="gpu1", **fields):
    return Host(name, vendor="amd", maintenance=read(gpu_drain="slurm"), **fields)


@pytest.mark.parametrize("value", [None, "", " None ", False, "false", "No"])
def test_no_scheduler(value):
    assert read(gpu_drain=value).drain is None


@pytest.mark.parametrize(
    "services", [["rdc", "dme.service"], " rdc, dme ", "['rdc', 'dme']", "dme,rdc,gpuagent,\r"]
)
def test_settings_as_people_type_them(services):
    typed = read(
        gpu_drain=" SLURM\r",
        gpu_maintenance_services=services,
        gpu_maintenance_timeout=" 2H",
        gpu_maintenance_force="Yes",
    )
    assert typed == read(
        gpu_drain="slurm",
        gpu_maintenance_services=["dme", "rdc"],
        gpu_maintenance_timeout=7200,
        gpu_maintenance_force=True,
    )
    assert {"rdc.service", "gpuagent.service"} < set(typed.services)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"gpu_drain": True}, "Set it to kubernetes or slurm"),
        ({"gpu_drain": "kubernetes"}, "Set gpu_kubernetes_kubeconfig"),
        ({"gpu_maintenance_timeout": "soon"}, "gpu_maintenance_timeout is 'soon'"),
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
    ("serials", "size"), [((None, None, None), 1), (("100%", None, 3), 1), ((2, 2, 0), 2)]
)
def test_one_at_a_time_unless_every_host_says_otherwise(serials, size):
    settings = ({} if serial is None else {"gpu_serial": serial} for serial in serials)
    assert serial_sizes([host(fleet_settings=each) for each in settings]) == [size]
