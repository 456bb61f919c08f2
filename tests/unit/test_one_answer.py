"""Whoever asks, there is one count of GPUs and one active ROCm, and an answer in bounded time."""

import json
import os
import subprocess
import sys

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._hardware.count import counted_gpus
from ansible_collections.gpufleet.node.plugins.module_utils._hardware.facts import detect
from ansible_collections.gpufleet.node.plugins.module_utils._host import node
from ansible_collections.gpufleet.node.plugins.module_utils._slurm import gres
from ansible_collections.gpufleet.node.plugins.module_utils._system.active_rocm import active_rocm
from ansible_collections.gpufleet.node.plugins.plugin_utils._kubernetes.labels import node_labels
from rig import machines
from rig.shell import PROJECT

DETECT_IMPATIENTLY = """
from ansible_collections.gpufleet.node.plugins.module_utils._hardware import watchdog
from ansible_collections.gpufleet.node.plugins.modules import gpu_facts
watchdog.PATIENCE = 0.5
gpu_facts.main()
"""


@pytest.mark.parametrize(
    ("vendor", "count"), [(None, 2), ("nvidia", 1), ("unknown", 0), ("cpu", 0)]
)
def test_another_vendors_card_is_not_counted(tmp_path, vendor, count):
    machines.mi210(tmp_path).add("0000:e0:00.0", "10de:2330", "0302")
    gpu = detect(str(tmp_path), vendor, None)

    assert len(counted_gpus(gpu)) == count
    assert len(gres.resources(gpu)) == count
    assert node_labels(gpu)["gpufleet.node/gpu-count"] == str(count)


def stuck_in_resume(root):
    machines.mi210(root).write("0000:83:00.0", {"power/runtime_status": "error"})


def with_an_old_radeon(root):
    machine = machines.mi300x(root, gpus=1).add(
        "0000:60:00.0", "1002:6779", "0300", driver="radeon"
    )
    machine.add_drm(machine.device("0000:60:00.0"), 140)


@pytest.mark.parametrize(
    ("machine", "left_out", "minor"),
    [
        (machines.rx570_pair, "0000:04:00.0", 128),
        (stuck_in_resume, "0000:83:00.0", 129),
        (with_an_old_radeon, "0000:60:00.0", 128),
    ],
)
def test_a_gpu_that_cannot_compute_is_named_and_not_offered(tmp_path, machine, left_out, minor):
    machine(tmp_path)
    gpu = detect(str(tmp_path), None, None)
    labels = node_labels(gpu)

    assert [resource.file for resource in gres.resources(gpu)] == [f"/dev/dri/renderD{minor}"]
    assert labels["gpufleet.node/gpu-count"] == "1"
    assert labels[f"beta.amd.com/gpu.device-id.{labels['amd.com/gpu.device-id']}"] == "1"
    assert f"{left_out} cannot compute" in gpu["warnings"][0]


@pytest.mark.parametrize("driver", ["vfio-pci", "nouveau", None])
def test_an_nvidia_gpu_without_its_driver_is_not_offered(tmp_path, driver):
    machines.h100(tmp_path).add("0000:60:00.0", "10de:2330", "0302", driver=driver)
    gpu = detect(str(tmp_path), None, None)

    assert node_labels(gpu)["gpufleet.node/gpu-count"] == "4"
    with pytest.raises(GpuError, match=f"0000:60:00.0 has no /dev/nvidia.*{driver or 'no driver'}"):
        gres.resources(gpu)


def test_a_host_whose_gpus_all_go_to_guests_offers_none_but_names_them(tmp_path):
    machines.cpu(tmp_path).add("0000:60:00.0", "1002:740f", "0380", driver="vfio-pci")
    labels = node_labels(detect(str(tmp_path), None, None))

    assert labels["gpufleet.node/gpu-count"] == "0"
    assert labels["gpufleet.node/product-name"] == "AMD_Instinct_MI210"


def test_a_node_is_labelled_with_the_release_in_opt_rocm(tmp_path, monkeypatch):
    for release in ("6.2.4", "6.4.3"):
        machines.write(tmp_path / f"opt/rocm-{release}/.info/version", f"{release}-139")
    (tmp_path / "opt/rocm").symlink_to("rocm-6.2.4")
    monkeypatch.setattr(node, "active_rocm", lambda root: active_rocm(f"{tmp_path}{root}"))

    assert node.describe_node("amd", "")["rocm_version"] == "6.2.4"
    assert node.describe_node("nvidia", "")["rocm_version"] is None


def test_a_read_that_hangs_is_named_and_the_module_ends(tmp_path):
    machines.mi210(tmp_path / "machine")
    stuck = tmp_path / "machine/sys/bus/pci/devices/0000:23:00.0/product_name"
    stuck.unlink(missing_ok=True)
    os.mkfifo(stuck)
    arguments = tmp_path / "arguments"
    arguments.write_text(json.dumps({"ANSIBLE_MODULE_ARGS": {"sysroot": f"{tmp_path}/machine"}}))

    result = subprocess.run(
        [sys.executable, "-c", DETECT_IMPATIENTLY, arguments],
        cwd=PROJECT / ".collections",
        capture_output=True,
        timeout=120,
        check=False,
    )

    assert json.loads(result.stdout)["msg"].startswith(f"Reading {stuck} hangs")
