"""The guides, in the order of a fleet's life, on Slurm nodes. Each builds on the one before."""

import json

import pytest

from rig import existing, firmware, hip, patches, repair, tuning
from rig.guides import Reader
from rig.hosts import SYSROOT
from rig.kubernetes import eventually
from rig.roll import IN_SERVICE, LOSE_GPU, OLD, RECORD, own_inventory, two_nodes

pytestmark = pytest.mark.xdist_group("guides")


@pytest.fixture(scope="module")
def nodes():
    inventory = own_inventory("guides", "debian12_hip")
    spare = {"rig_image": "debian12_hip", "rig_machine": "cpu", "rig_networked": True}
    inventory.write_text(
        f"{inventory.read_text()}spare: {json.dumps({'hosts': {'gpu3': spare}})}\n"
    )
    with two_nodes(inventory, release=None, names=("gpu1", "gpu2", "gpu3")) as started:
        yield started


def new_reader(nodes, folder, **overrides):
    for name, host in nodes.items():
        (folder / "host_vars" / name).mkdir(parents=True)
        (folder / "host_vars" / name / "rig.json").write_text(
            json.dumps(host.variables | overrides)
        )
    return Reader(nodes, folder)


@pytest.fixture(scope="module")
def reader(nodes, tmp_path_factory):
    for host in nodes.values():
        host.sh("useradd alice")
    return new_reader(nodes, tmp_path_factory.mktemp("reader"))


def test_the_first_host(reader):
    reader.follow("first-host")


def test_taking_over_a_fleet(reader, nodes):
    existing.by_amds_steps(nodes["gpu2"], OLD, "rocm-hip-runtime rocblas")
    reader.follow("take-over")


def test_upgrading_a_busy_cluster(reader, nodes):
    nodes.play(playbook="gpufleet.node.hpc_cluster")
    job = nodes.start_job("gpu1")
    end_job = f"until test -e {RECORD}; do sleep 0.2; done; sleep 10; touch /tmp/finish"

    reader.follow("upgrade", {"Run it": lambda: nodes["gpu1"].sh(f"systemd-run sh -c '{end_job}'")})

    assert nodes["gpu1"].sh(f"squeue -hj {job} -t all -o %T; cat /tmp/job.out").split() == [
        *("COMPLETED", "ROCm", OLD)
    ]


def test_a_node_that_did_not_come_back(reader, nodes):
    nodes.after_dpkg("gpu1", LOSE_GPU)
    reader.follow(
        "held-node", {"Mend it and run again": lambda: nodes["gpu1"].host.replay("mi210")}
    )


def test_a_sick_gpu(reader, nodes):
    def check_after(event):
        return lambda: (event(nodes["gpu2"]), repair.check(nodes["gpu2"]))

    def replace(host):
        repair.replace_gpu(host)
        eventually(lambda: repair.check(host) or nodes.slurm_state("gpu2") == IN_SERVICE, "gpu2")

    repair.equip(nodes["gpu2"])
    reader.follow(
        "sick-gpu",
        {
            "Find out what is wrong": check_after(repair.fail),
            "If the fault comes back": check_after(repair.fail),
            "Bring it back": check_after(replace),
        },
    )
    repair.unequip(nodes["gpu2"])


def test_drift_in_ci_or_cron(reader, nodes):
    nodes["gpu1"].sh("rm /etc/profile.d/gpufleet-rocm.sh")
    reader.follow("drift")


def test_patch_day(reader, nodes):
    def install_fwupd():
        """Its status for a command without actions is 2: fwupdmgr(1)."""
        install = "install /dev/stdin /usr/bin/fwupdmgr"
        nodes["gpu1"].sh(install, input="#!/bin/sh\nexit 2")
        nodes["gpu2"].sh(install, input="#!/bin/sh\necho failed to write firmware >&2; exit 1")

    patches.add_one(nodes["gpu1"])
    repair.let_reboot(nodes["gpu1"])
    reader.follow(
        "patch-day",
        {
            "Update the firmware": install_fwupd,
            "Finish the work": lambda: nodes["gpu2"].sh("echo '#!/bin/sh' > /usr/bin/fwupdmgr"),
        },
    )
    assert nodes["gpu1"].packages()["site-tool"] == patches.PATCHED["site-tool"]
    nodes["gpu1"].sh("rm /etc/apt/sources.list.d/updates.list")


def new_server(root):
    """Debian's compiler knows no MI300X, so they claim an MI210's target, and have few units."""
    machine = firmware.server(root, nics=0, compute_units=2, gfx=90010)
    machine.link_gpus(lambda *_ends: 50000)
    machine.write("0000:09:00.0", {"vbios_version": firmware.NEWER_VBIOS})
    machine.write("0000:0b:00.0", {"serial_number": repair.SERIAL})
    tuning.untuned(root, "pci=realloc=off iommu=pt processor.max_cstate=0")


def test_accepting_new_nodes(nodes, tmp_path):
    gpu3, weak = nodes["gpu3"], "/dev/dri/renderD152"
    gpu3.host.upload(new_server, SYSROOT)
    rig = {"gpu_acceptance_burn_in": 1, "slurm_cgroups": False, "hpc_cluster_shared_paths": []}
    equip = f"""{hip.INTO_ROCM}
        chmod 666 /dev/kfd; rm /dev/dri/*
        for minor in $(seq 128 8 184); do install -m 666 /dev/null /dev/dri/renderD$minor; done
        echo slow-memory > {weak}
    """

    new_reader(nodes, tmp_path, **rig).follow(
        "accept",
        {"Burn it in": lambda: gpu3.sh(equip), "Burn it in again": lambda: gpu3.sh(f": > {weak}")},
    )


def test_retiring_a_node(reader, nodes):
    reader.follow("retire")
    assert nodes["gpu1"].amd_packages() == {}
