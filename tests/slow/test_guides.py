"""The guides, in the order of a fleet's life, on two Slurm nodes. Each builds on the one before."""

import json

import pytest

from rig import existing, patches, repair
from rig.guides import Reader
from rig.kubernetes import eventually
from rig.roll import IN_SERVICE, LOSE_GPU, OLD, RECORD, own_inventory, two_nodes

pytestmark = pytest.mark.xdist_group("guides")


@pytest.fixture(scope="module")
def nodes():
    with two_nodes(own_inventory("guides", "debian12_hip"), release=None) as started:
        yield started


@pytest.fixture(scope="module")
def reader(nodes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    for name, host in nodes.items():
        (folder / "host_vars" / name).mkdir(parents=True)
        (folder / "host_vars" / name / "rig.json").write_text(json.dumps(host.variables))
        host.sh("useradd alice")
    return Reader(nodes, folder)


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


def test_retiring_a_node(reader, nodes):
    reader.follow("retire")
    assert nodes["gpu1"].amd_packages() == {}
