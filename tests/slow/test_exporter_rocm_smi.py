"""The exporter and Debian 13's real rocm-smi read the same machines."""

import json
import os
import re

import pytest

from rig import exporter, machines
from rig.hosts import Container
from rig.playbook import play
from rig.shell import PROJECT

pytestmark = pytest.mark.xdist_group("exporter-rocm-smi")

SMI = "rocm-smi --showuse --showpower --showtemp --showfan --showmeminfo all --json"
POOLS = {"VRAM": "vram", "VIS_VRAM": "vis", "GTT": "gtt"}
DROP_IN = re.compile(r"amd_rocm_gpu_(usage|temperature_c|power_cons|fan|memory_total|memory_used)")


def series(card, key):
    """The series for one of rocm-smi's keys, by the rules of Wikimedia's exporter."""
    name, label = None, ""
    if key == "GPU use (%)":
        name = "usage_percent"
    elif key == "Fan speed (%)":
        name = "fan_usage_percent"
    elif key.endswith("Graphics Package Power (W)"):
        name = "power_consumption_watts"
    elif sensor := re.fullmatch(r"Temperature \(Sensor (.+)\) \(C\)", key):
        location = sensor[1].replace("memory", "mem").replace("HBM ", "hbm")
        name, label = "temperature_celsius", f',location="{location}"'
    elif pool := re.fullmatch(r"(\w+) Total (Used )?Memory \(B\)", key):
        name = "memory_used_bytes" if pool[2] else "memory_total_bytes"
        label = f',memtype="{POOLS[pool[1]]}"'
    return name and f'amd_rocm_gpu_{name}{{card="{card}"{label}}}'


def add_what_rocm_smi_needs(machine):
    for node in machine.topology.iterdir():
        (node / "io_links").mkdir()
        is_gpu = "vendor_id" in (node / "properties").read_text()
        machines.write(node / "gpu_id", 1000 + int(node.name) if is_gpu else 0)
        machines.write(node / "name", "ip discovery")
        with (node / "properties").open("a") as properties:
            properties.write("simd_arrays_per_engine 1\narray_count 1\ncu_per_simd_array 1\n")
            properties.write("hive_id 0\nunique_id 0\n")


@pytest.fixture(scope="module")
def host():
    host = Container(f"gpufleet-exporter-{os.getpid()}-rocm-smi")
    try:
        host.start("debian13")
        play({"node": host.variables()}, playbook=PROJECT / "molecule/exporter/converge.yml")
        host.sh("apt-get install -qq --no-install-recommends rocm-smi rocminfo")
        yield host
    finally:
        host.remove()


@pytest.mark.parametrize("build", [exporter.mi210, exporter.mi300x, exporter.radeon])
def test_both_report_the_same(host, build):
    root = f"/srv/{build.__name__}"
    host.upload(lambda folder: add_what_rocm_smi_needs(build(folder)), root)
    in_place = f"unshare --mount sh -ec 'mount --bind {root}/sys /sys; %s'"
    report = json.loads(host.sh(in_place % SMI).strip().splitlines()[-1])
    theirs = {
        series(card, key): float(value)
        for card, readings in report.items()
        for key, value in readings.items()
        if series(card, key) and value != "N/A"
    }
    ours = exporter.parse(host.sh(in_place % "prometheus-amd-rocm-stats"))

    assert len(theirs) >= 10
    assert theirs == {
        name: round(value) if "fan" in name else value
        for name, value in ours.items()
        if DROP_IN.match(name)
    }


def test_the_distributions_rocm_is_named(host):
    assert exporter.parse(host.sh("prometheus-amd-rocm-stats"))[
        'amd_rocm_version_info{version="6.1.2"}'
    ]
