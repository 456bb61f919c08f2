import re
from copy import deepcopy

import pytest
from ansible.errors import AnsibleFilterError
from hypothesis import example, given
from hypothesis import strategies as st

from ansible_collections.gpufleet.node.plugins.filter.node_labels import node_labels
from rig import machines
from rig.kubernetes_requests import facts, gaudi

NAME = "amd.com/gpu.product-name"
# Written from Kubernetes' rules, apart from the pattern that the product uses.
VALID = re.compile(r"(?![._-])[A-Za-z0-9._-]{1,63}(?<![._-])")


def named(*names):
    gpu = facts(machines.mi210)
    return {**gpu, "devices": [{**gpu["devices"][0], "product_name": name} for name in names]}


def test_an_mi300x_node():
    labels = node_labels(facts(machines.mi300x), rocm_version="6.4.1")

    assert {key: value for key, value in labels.items() if not key.startswith("beta.")} == {
        "vendor": "amd",
        "gpufleet.node/gpu-count": "8",
        "gpufleet.node/product-name": "AMD_Instinct_MI300X_OAM",
        "gpufleet.node/gfx-target": "gfx942",
        "gpufleet.node/partition-mode": "spx_nps1",
        "gpufleet.node/partition-count": "8",
        "gpufleet.node/rocm-version": "6.4.1",
        NAME: "AMD_Instinct_MI300X_OAM",
        "amd.com/gpu.device-id": "74a1",
        "amd.com/gpu.vram": "192G",
        "amd.com/gpu.cu-count": "304",
        "amd.com/gpu.simd-count": "1216",
        "amd.com/gpu.driver-version": "",
        "amd.com/gpu.compute-memory-partition": "spx_nps1",
    }
    assert labels["beta.amd.com/gpu.vram"] == "192G"
    assert labels["beta.amd.com/gpu.vram.192G"] == "8"


def test_sizes_are_a_partitions_but_partitions_are_not_gpus():
    labels = node_labels(facts(machines.mi300x, gpus=2, partitions=8))

    assert labels["gpufleet.node/gpu-count"] == "2"
    assert labels["gpufleet.node/partition-count"] == "16"
    assert (labels["amd.com/gpu.cu-count"], labels["amd.com/gpu.vram"]) == ("38", "24G")
    assert labels["beta.amd.com/gpu.cu-count.38"] == "16"


def test_mixed_models_and_modes_get_counted_forms_only():
    devices = deepcopy(facts(machines.mi210)["devices"] + facts(machines.mi300x)["devices"])
    devices[0]["driver_version"] = "6.12.12"
    devices[-1]["compute_partition"] = "CPX"

    labels = node_labels({"vendor": "amd", "devices": devices})

    assert (labels["amd.com/gpu.vram.64G"], labels["amd.com/gpu.vram.192G"]) == ("2", "8")
    assert labels["gpufleet.node/gfx-target.gfx90a"] == "2"
    assert labels["gpufleet.node/partition-mode.spx_nps1"] == "7"
    assert labels["amd.com/gpu.driver-version"] == "6.12.12"
    assert not {NAME, f"beta.{NAME}", "amd.com/gpu.compute-memory-partition"} & labels.keys()


def test_without_a_driver_only_what_is_known_is_labelled():
    labels = node_labels(facts(machines.azure_mi300x_vf))

    assert {key: value for key, value in labels.items() if key.startswith("amd.com")} == {
        NAME: "AMD_Instinct_MI300X_VF",
        "amd.com/gpu.device-id": "74b5",
    }


@pytest.mark.parametrize(
    ("machine", "vendor", "count", "size"),
    [(machines.h100, "nvidia", "4", 3), (gaudi, "unknown", "1", 3), (machines.cpu, "cpu", "0", 2)],
)
def test_other_nodes_get_no_amd_labels_even_with_amd_graphics(machine, vendor, count, size):
    labels = node_labels(facts(machine), rocm_version="6.4.1")

    assert (labels["vendor"], labels["gpufleet.node/gpu-count"]) == (vendor, count)
    assert len(labels) == size


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AMD Instinct MI250X / MI250", "AMD_Instinct_MI250X_MI250"),
        ("AMD INSTINCT MI250X (MCM) OAM", "AMD_INSTINCT_MI250X_MCM_OAM"),
        (" two  spaces ", "two__spaces"),
    ],
)
def test_spelling(name, value):
    assert node_labels(named(name))[NAME] == value


@given(st.lists(st.text(min_size=1) | st.text("aZ9 ._-/()", min_size=1, max_size=99), max_size=3))
@example(["-" * 70, "\ud800", "a" * 46 + "." * 20])
def test_every_key_and_value_is_valid_for_any_name(names):
    for key, value in node_labels(named(*names)).items():
        assert VALID.fullmatch(key.split("/", 1)[-1])
        assert VALID.fullmatch(value) or (key, value) == ("amd.com/gpu.driver-version", "")


@given(st.text("aZ9", min_size=63, max_size=99), st.sets(st.text(), min_size=2, max_size=3))
def test_names_that_differ_only_in_what_is_cut_stay_different(stem, endings):
    names = [f"{stem}{ending}x" for ending in endings]

    assert len({node_labels(named(name))[NAME] for name in names}) == len(names)
    assert sum(key.startswith(NAME) for key in node_labels(named(*names))) == len(names)


@pytest.mark.parametrize(
    ("gpu", "options", "message"),
    [
        ({"gpu": {}}, {}, "takes ansible_facts.gpu"),
        (named("a"), {"vendor_label": "gpu vendor"}, "cannot be the vendor label"),
        (named("a"), {"vendor_label": NAME}, "cannot be the vendor label"),
        (named("a"), {"amd_labels": "maybe"}, "true or false"),
    ],
)
def test_bad_input(gpu, options, message):
    with pytest.raises(AnsibleFilterError, match=message):
        node_labels(gpu, **options)
