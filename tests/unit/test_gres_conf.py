"""The filter gres_conf, and the Gres= that goes with it."""

import re
from dataclasses import asdict

import pytest
from ansible.errors import AnsibleFilterError
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.node.plugins.filter.gres_conf import gres_conf
from ansible_collections.gpufleet.node.plugins.module_utils._hardware.scan import scan
from ansible_collections.gpufleet.node.plugins.module_utils._slurm import gres
from rig import machines


def facts(machine):
    return asdict(scan(str(machine.root)))


def node_gres(gpu):
    return gres.node_gres(gres.resources(gpu))


def test_each_render_node_gets_a_line_with_its_real_number(tmp_path):
    gpu = facts(machines.mi300x(tmp_path, gpus=2))

    assert gres_conf(gpu) == (
        "Name=gpu Type=mi300x File=/dev/dri/renderD128 Flags=amd_gpu_env\n"
        "Name=gpu Type=mi300x File=/dev/dri/renderD136 Flags=amd_gpu_env\n"
    )
    assert node_gres(gpu) == "gpu:mi300x:2"


def test_partitions_are_resources_of_their_own_type(tmp_path):
    gpu = facts(machines.mi300x(tmp_path, gpus=2, partitions=4))

    minors = re.findall(r"renderD(\d+)", gres_conf(gpu))
    assert list(map(int, minors)) == [128, 129, 130, 131, 136, 137, 138, 139]
    assert node_gres(gpu) == "gpu:mi300x_cpx:8"


def test_an_nvidia_node_lists_its_gpus_and_not_its_integrated_graphics(tmp_path):
    lines = gres_conf(facts(machines.h100(tmp_path))).splitlines()

    assert [line.split()[2:] for line in lines] == [
        [f"File=/dev/nvidia{minor}", "Flags=nvidia_gpu_env"] for minor in range(4)
    ]


def test_mixed_nvidia_models_get_no_type(tmp_path):
    gpu = facts(machines.h100(tmp_path).add("0000:60:00.0", "10de:20b0", "0302", driver="nvidia"))

    assert "Type" not in gres_conf(gpu)
    assert node_gres(gpu) == "gpu:5"


def test_integrated_graphics_count_only_alone(tmp_path):
    apu = ("0000:0e:00.0", "1002:164e", "0300")
    alone = machines.cpu(tmp_path / "alone").add(*apu, driver="amdgpu")
    alone.add_drm(alone.device(apu[0]), 128)

    assert "renderD128" in gres_conf(facts(alone))
    assert node_gres(facts(machines.mi210(tmp_path / "beside").add(*apu))) == "gpu:mi210:2"


def test_a_cpu_node_has_no_resources(tmp_path):
    gpu = facts(machines.cpu(tmp_path))

    assert (gres_conf(gpu), node_gres(gpu)) == ("", None)


@pytest.mark.parametrize(
    ("driver", "why"),
    [(None, "no driver is bound"), ("vfio-pci", "bound to vfio-pci"), ("amdgpu", "kernel's log")],
)
def test_an_amd_gpu_without_a_render_node_is_an_error_that_says_why(tmp_path, driver, why):
    machine = machines.mi210(tmp_path).add("0000:c3:00.0", "1002:740f", "0380", driver=driver)

    with pytest.raises(AnsibleFilterError, match=f"0000:c3:00.0 has no render node.*{why}"):
        gres_conf(facts(machine))


@pytest.mark.parametrize("value", [None, "amd", {}])
def test_anything_but_the_facts_is_refused(value):
    with pytest.raises(AnsibleFilterError, match="gpu_facts first"):
        gres_conf(value)


@given(st.text())
def test_any_product_name_gives_a_type_that_slurm_can_read(name):
    device = {"vendor": "amd", "integrated": False, "render_nodes": ["/x"], "product_name": name}

    text = gres_conf({"vendor": "amd", "devices": [device]})

    assert re.fullmatch(r"Name=gpu Type=[a-z][a-z0-9_]* File=/x Flags=amd_gpu_env\n", text)
