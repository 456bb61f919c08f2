"""Nodes on demand with Debian 13's Slurm, and bare containers as the machines.

The tests share the cluster, and run in order.
"""

import json
import os
from functools import partial

import pytest

from rig.cloud import MOUNT, PROGRAM, SOLD_OUT, Cloud, eventually
from rig.hosts import Container
from rig.playbook import play
from rig.shell import run

pytestmark = pytest.mark.xdist_group("scaling")
NAME = f"gpufleet-scaling-{os.getpid()}"
KIT = "/home/.gpufleet-slurm"
GPUS = ("--device=/dev/null:/dev/dri/renderD128", "--device=/dev/zero:/dev/dri/renderD129")


def partition(name, kind, resume_timeout, **cloud):
    shape = {"max_nodes": 1, "cpus": 1, "memory_mib": 500, "environment": {"KIND": kind}}
    times = {"SuspendTime": 2, "SuspendTimeout": 5, "ResumeTimeout": resume_timeout}
    return {"name": name, "cloud": {**shape, **cloud}, "settings": times}


PARTITIONS = [
    partition("gpu", "mi210", 400, max_nodes=2, gpus=2, gpu_type="MI210"),
    partition("too_small", "cpu", 40, cpus=999),
    partition("scarce", "cpu", 12, max_nodes=2),
    {"name": "always_on", "nodes": ["head"]},
]


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    api, home = tmp_path_factory.mktemp("api"), tmp_path_factory.mktemp("home")
    home.chmod(0o755)
    shared = ("--network=podman", f"--volume={home}:/home")
    head = Container(NAME)

    def launch(machine, kind):
        address = run("podman", "inspect", "--format={{.NetworkSettings.IPAddress}}", NAME).strip()
        machine.start("debian13", kind, (*shared, *GPUS, f"--add-host=head:{address}"))

    cloud = Cloud(api, NAME, launch)
    try:
        head.start("debian13_slurm", "cpu", (*shared, "--hostname=head", f"--volume={api}:{MOUNT}"))
        head.sh("useradd --create-home --uid=2000 cfd")
        yield head, cloud
    finally:
        head.remove()
        cloud.close()


@pytest.fixture
def head(rig):
    return rig[0]


@pytest.fixture
def cloud(rig):
    return rig[1]


@pytest.fixture
def converge(head, tmp_path):
    (tmp_path / "program").write_text(PROGRAM, newline="\r\n")
    cluster = {
        **head.variables(),
        "slurm_controller": "head",
        "slurm_cgroups": False,
        "slurm_partitions": PARTITIONS,
        "slurm_settings": {"SlurmctldParameters": ["power_save_interval=1"]},
        "slurm_cloud_start_program": "program",
        "slurm_cloud_stop_program": str(tmp_path / "program"),
        "slurm_cloud_packages": ["tree"],
        "slurm_cloud_setup": "useradd --uid=2000 cfd\r\n",
    }

    def run(*args, fails=False, **variables):
        inventory = tmp_path / "inventory.json"
        hosts = {"head": {**cluster, **variables}}
        inventory.write_text(json.dumps({"hpc_cluster": {"hosts": hosts}}))
        return play({}, "-i", inventory, *args, playbook="gpufleet.node.hpc_cluster", fails=fails)

    return run


def sbatch(head, options, script="true"):
    submit = f"sbatch --parsable --chdir=/home/cfd {options} --wrap='{script}'"
    return head.sh(f"runuser --user=cfd -- {submit}").strip()


def job(head, number):
    return head.sh(f"squeue --noheader --states=all --jobs={number} -O State,RestartCnt").split()


def node(head, name):
    return head.sh(f"sinfo --noheader --nodes={name} --Node --format='%T %E'").strip()


def test_all_that_is_wrong_is_refused_before_any_change(converge):
    run = converge(
        fails=True,
        slurm_cloud_stop_program="absent",
        slurm_cloud_folder="/home/cfd/nodes",
        slurm_cloud_packages=["--purge"],
    )

    assert run.changed == 0
    assert "slurm_cloud_stop_program must name a script" in run.text
    assert "Others than root can write in /home/cfd" in run.text
    assert "'--purge', which is not a package name" in run.text


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({}, "Give their network in shared_storage_networks"),
        ({"slurm_settings": {"PriorityFlags": "a b"}}, "Slurm would end at the space"),
        ({"slurm_partitions": [{"nodes": ["head"]}]}, "missing required arguments: name"),
        ({"spack_builder": "head", "spack_version": "1.2"}, "Pin a release by its three numbers"),
    ],
)
def test_a_wrong_setting_is_refused_before_a_folder_is_shared(converge, variables, message):
    shares = [{"path": "/data", "exported_by": "head"}]

    run = converge(fails=True, shared_storage_shares=shares, **variables)

    assert message in run.text
    assert run.changed == 0


def test_the_cluster_begins_without_machines_and_keeps_its_key_secret(converge, head, cloud):
    run = converge("-vvv", "--diff")

    assert head.sh("base64 --wrap=0 /etc/munge/munge.key")[:40] not in run.output
    assert head.sh(f"stat -c '%U %a' {KIT}/munge.key") == "root 600\n"
    assert head.sh("sinfo --noheader --format='%N %T %G'").splitlines() == [
        "gpu-[1-2] idle~ gpu:mi210:2",
        "scarce-[1-2],too-small-1 idle~ (null)",
        "head idle (null)",
    ]
    assert "defunct" not in head.sh("cat /var/log/slurm/slurmctld.log")
    assert cloud.boot_scripts == {}


def test_a_job_gets_a_bare_machine_which_goes_when_the_job_ends(converge, head, cloud):
    script = "tree --version; id -un; env; until [ -e end ]; do sleep 0.5; done"
    number = sbatch(head, "--gres=gpu:mi210:2", script)
    eventually(lambda: job(head, number) in (["PENDING", "0"], ["CONFIGURING", "0"]), False, 420)
    assert job(head, number) == ["RUNNING", "0"], head.sh(f"sinfo -R; cat {KIT}/logs/* || true")
    assert list(cloud.machines) == ["gpu-1"]

    assert converge().changed == 0
    smaller = [partition("gpu", "mi210", 400, max_nodes=2, gpus=1), *PARTITIONS[1:]]
    assert f"would abort jobs ({number})" in converge(fails=True, slurm_partitions=smaller).text
    head.sh("systemctl start gpufleet-slurm-cloud.service; touch /home/cfd/end")

    eventually(partial(job, head, number), ["COMPLETED", "0"])
    output = head.sh(f"cat /home/cfd/slurm-{number}.out").splitlines()
    assert output[0].startswith("tree v")
    assert {"cfd", "SLURMD_NODENAME=gpu-1", "ROCR_VISIBLE_DEVICES=0,1"} <= set(output)
    eventually(lambda: cloud.machines, {})
    eventually(partial(node, head, "gpu-1"), "idle~ none")
    assert node(head, "head") == "idle none"


def test_neither_the_boot_script_nor_a_log_has_the_key(head, cloud):
    key = head.sh("base64 --wrap=0 /etc/munge/munge.key")[:40]
    logs = head.sh(f"journalctl; cat /var/log/slurm/* {KIT}/logs/*")

    assert "gpu-1 has started slurmd" in logs
    assert key not in logs + cloud.boot_scripts["gpu-1"]
    assert len(cloud.boot_scripts["gpu-1"]) < 2000


def test_a_refused_start_requeues_the_job_at_once_and_says_why(head, cloud):
    cloud.complaints["start", "gpu-2"] = 'Trying zone a\nQuota "GPUS" exceeded'

    number = sbatch(head, "--nodelist=gpu-2")

    eventually(partial(job, head, number), ["PENDING", "1"], 60)
    state, _space, reason = node(head, "gpu-2").partition(" ")
    assert (state[:4], reason) == ("down", "gpufleet: did not start: Quota 'GPUS' exceeded")
    head.sh(f"scancel {number}")


def test_a_node_without_capacity_is_given_back_unless_someone_else_keeps_it_down(head, cloud):
    cloud.complaints.update({("start", f"scarce-{n}"): SOLD_OUT for n in (1, 2)})

    number = sbatch(head, "--partition=scarce --nodes=2 --exclusive")

    for name in ("scarce-1", "scarce-2"):
        eventually(lambda name=name: f"gpufleet: no capacity: {SOLD_OUT}" in node(head, name), True)
    head.sh(f"""
        scancel {number}; scontrol update NodeName=scarce-2 State=DOWN Reason=mine
        systemctl start gpufleet-slurm-cloud.service
    """)
    eventually(lambda: node(head, "scarce-1").split()[0], "idle~", 60)
    eventually(lambda: "sold-out" in head.sh("ls /var/lib/slurm/cloud"), False, 60)
    assert node(head, "scarce-2").startswith("down~ mine")


def test_a_machine_that_never_joins_requeues_its_job_and_is_stopped_in_the_end(head, cloud):
    cloud.complaints["stop", "too-small-1"] = "Backend error"

    # sinfo's count of busy CPUs can be stale, and with only some busy it says "mixed" for "down".
    number = sbatch(head, "--partition=too_small --exclusive")

    eventually(partial(job, head, number), ["PENDING", "1"])
    assert node(head, "too-small-1") == "down~ ResumeTimeout reached"
    assert "says cpus: 999, but the machine has" in head.sh(f"cat {KIT}/logs/too-small-1.log")
    complaint = "too-small-1 may still be running: Backend error"
    eventually(lambda: complaint in head.sh("journalctl -t gpufleet-slurm-cloud"), True)
    assert list(cloud.machines) == ["too-small-1"]
    head.sh(f"scancel {number}")

    cloud.complaints.clear()
    eventually(lambda: cloud.machines, {})


def test_the_programs_go_with_the_last_partition_once_every_machine_has(converge, head):
    """Their starts failed, and a cloud may deliver late."""
    said = converge(slurm_partitions=PARTITIONS[-1:]).text
    assert "gpu-2, scarce-1, scarce-2 may still be running" in said
    assert head.sh(f"ls {KIT}") == ""
    head.sh(
        "sed -i -E 's/(unsure_until\": )[0-9.]+/\\10/' /var/lib/slurm/cloud/*.json\n"
        "systemctl start gpufleet-slurm-cloud.service"
    )

    converge(slurm_partitions=PARTITIONS[-1:])

    assert head.sh("find /etc /usr/local -name '*gpufleet-slurm*' -o -name cloud") == ""
    assert head.sh("srun hostname") == "head\n"
