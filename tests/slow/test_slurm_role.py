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

AS_TYPED = """
slurm_settings:
  PriorityType: priority/multifactor
  PriorityMaxAge: 48:00:00
  DebugFlags: [Gres, Steps]
  Prolog: [/bin/true, /usr/bin/true]
  RebootProgram: /bin/echo MaxJobCount=7
slurm_node_settings:
  Features: [6.10, 010, on]
slurm_partitions:
  - name: gpu
    nodes: [solo.example.org]
    settings: {MaxTime: 12:00:00, DefaultTime: 90, PreemptMode: off}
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
    def run(tasks_from="main", *args, fails=False, **variables):
        role = {"name": "gpufleet.node.slurm", "tasks_from": tasks_from}
        steps = {"hosts": "all", "become": True, "gather_facts": False}
        playbook = tmp_path / "slurm.yml"
        (tmp_path / "host_vars").mkdir(exist_ok=True)
        (tmp_path / "host_vars/solo.example.org.yml").write_text(AS_TYPED)
        playbook.write_text(json.dumps([{**steps, "tasks": [{"import_role": role}]}]))
        cluster = {"slurm_controller": "solo.example.org", "slurm_cgroups": "false"}
        solo = {**host.variables(), "ansible_user": "ops", **variables}
        solo = {**cluster, **solo} if tasks_from == "main" else solo
        return play({"solo.example.org": solo}, *args, playbook=playbook, fails=fails)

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
    assert "failed to load configs" not in host.sh("journalctl --unit slurmd")
    assert "/run/" not in host.sh("systemctl show --property DropInPaths slurmd")


def test_slurm_has_the_settings_as_they_were_meant(host):
    config = {" ".join(line.split()) for line in host.sh("scontrol show config").splitlines()}

    assert config >= {
        "PriorityMaxAge = 2-00:00:00",
        "DebugFlags = Gres,Steps",
        "RebootProgram = /bin/echo MaxJobCount=7",
    }
    assert sum(line.endswith("/bin/true") for line in config) == 2
    assert (
        host.sh("sinfo --noheader --format='%l %L %M %f'") == "12:00:00 1:30:00 OFF 6.10,010,on\n"
    )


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


def recorded(host, job):
    """slurmctld hands its records to slurmdbd a moment after the job."""
    sacct = f"sacct --jobs={job} --allocations --noheader --parsable2 --format=State,AllocTRES"
    wait = f"until {sacct} | grep COMPLETED; do sleep 0.5; done"
    return host.sh(f"timeout 90 sh -c '{wait}'").strip().split(",")


def password(host):
    return host.sh("sed -n s/^StoragePass=//p /etc/slurm/slurmdbd.conf").strip()


def sbatch(host, gpus, script):
    return host.sh(f"cd /tmp; sbatch --parsable --gres=gpu:{gpus} --wrap='{script}'").strip()


def test_accounting_records_gpus_and_never_prints_its_password(host, converge):
    running = sbatch(host, 1, "until [ -e /tmp/end ]; do sleep 0.2; done")

    run = converge("main", "-vvv", "--diff", slurm_accounting=True)

    assert len(password(host)) == 48
    assert password(host) not in run.output + host.sh("journalctl; cat /var/log/slurm/*")
    assert host.sh("stat -c '%a %U' /etc/slurm/slurmdbd.conf") == "600 slurm\n"
    host.sh("touch /tmp/end")
    assert "gres/gpu=3" in recorded(host, sbatch(host, 3, "true"))
    assert "JobState=COMPLETED" in host.sh(f"scontrol show job {running}")


@pytest.mark.parametrize("wish", ["yes", None])
def test_accounting_stays_as_it_is(converge, wish):
    assert converge(slurm_accounting=wish).changed == 0


def test_accounting_is_undone_and_keeps_its_data(host, converge):
    secret = password(host)

    run = converge("main", "-vvv", "--diff", slurm_accounting="false")

    assert secret not in run.output
    assert host.sh("grep -rl -e Accounting -e StoragePass /etc/slurm || true") == ""
    assert host.sh("systemctl show -P ActiveState -P UnitFileState slurmdbd").split() == [
        "inactive",
        "disabled",
    ]
    assert host.sh("srun --immediate=30 --gres=gpu:1 echo ran") == "ran\n"
    count = 'SELECT COUNT(*) FROM slurm_acct_db.cluster_job_table WHERE job_name = "wrap"'
    assert host.sh(f"mariadb --skip-column-names --execute='{count}'") == "2\n"
