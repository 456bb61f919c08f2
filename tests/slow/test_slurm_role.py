"""The role slurm alone, as a sudo user, on one Debian 13 host that is controller and node.

The tests share the host, and run in order.
"""

import json
import os

import pytest

from rig.hosts import Container
from rig.playbook import play

pytestmark = pytest.mark.xdist_group("slurm")

SUDO_USER = """
useradd --create-home --password '*' ops
echo 'ops ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/ops
cp -r /root/.ssh /home/ops/; chown -R ops /home/ops
mkdir /dev/dri
for minor in $(seq 128 8 184); do ln -s /dev/null /dev/dri/renderD$minor; done
"""


@pytest.fixture(scope="module")
def host():
    container = Container(f"gpufleet-slurm-{os.getpid()}")
    try:
        container.start("debian13", "mi300x", ("--hostname", "machine7")).sh(SUDO_USER)
        yield container
    finally:
        container.remove()


@pytest.fixture
def converge(host, tmp_path):
    def run(tasks_from="main", fails=False, **variables):
        role = {"name": "gpufleet.node.slurm", "tasks_from": tasks_from}
        steps = {"hosts": "all", "become": True, "gather_facts": False}
        playbook = tmp_path / "slurm.yml"
        playbook.write_text(json.dumps([{**steps, "tasks": [{"import_role": role}]}]))
        cluster = {
            "slurm_controller": "solo.example.org",
            "slurm_partitions": [{"name": "gpu", "nodes": ["solo.example.org"]}],
            "slurm_cgroups": "false",
        }
        solo = {**host.variables(), "ansible_user": "ops", **variables}
        solo = {**cluster, **solo} if tasks_from == "main" else solo
        return play({"solo.example.org": solo}, playbook=playbook, fails=fails)

    return run


def test_a_site_with_its_own_slurm_takes_gres_conf_alone(host, converge):
    run = converge("gres", slurm_gres_file="/opt/gres.conf")

    assert "Gres=gpu:mi300x:8 for this node" in run.text
    assert host.sh("grep -c amd_gpu_env /opt/gres.conf") == "8\n"
    assert host.sh("command -v slurmd munged || true") == ""


def test_one_host_is_a_whole_cluster_under_another_name_than_its_own(host, converge):
    converge()

    job = host.sh("srun --gres=gpu:mi300x:8 env").splitlines()
    assert "ROCR_VISIBLE_DEVICES=0,1,2,3,4,5,6,7" in job
    assert "SLURMD_NODENAME=solo.example.org" in job


def test_a_daemon_that_missed_its_restart_gets_it_once(host, converge):
    host.sh("touch /etc/slurm/gres.conf")
    pids = host.sh("systemctl show -P MainPID slurmctld slurmd").split()

    assert converge().changed == 1

    slurmctld, slurmd = host.sh("systemctl show -P MainPID slurmctld slurmd").split()
    assert slurmctld == pids[0]
    assert slurmd != pids[1]
    assert converge().changed == 0


def test_a_missing_device_file_is_refused(host, converge):
    host.replay("h100")

    run = converge(fails=True)

    assert "this host has no /dev/nvidia0" in run.text
    assert run.changed == 0


def test_an_nvidia_node_gets_cudas_variable(host, converge):
    host.sh("for minor in 0 1 2 3; do ln -s /dev/null /dev/nvidia$minor; done")

    converge()

    job = host.sh("srun --immediate=30 --gres=gpu:4 env")
    assert "CUDA_VISIBLE_DEVICES=0,1,2,3" in job.splitlines()
    assert "ROCR_VISIBLE_DEVICES" not in job
