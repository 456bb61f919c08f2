"""Reruns on a cluster in use. Those that leave slurm.conf changed come last."""

import json
import time

import pytest

SLURM_CONF = "/etc/slurm/slurm.conf"


def started(host, unit):
    shown = f"systemctl show --value --property=ExecMainStartTimestampMonotonic {unit}"
    return int(host.check_output(shown))


def line_of(head, node):
    return head.check_output(f"grep '^NodeName={node} ' {SLURM_CONF}")


def wait_for(host, command, output):
    deadline = time.monotonic() + 60
    while (seen := host.check_output(command)) != output:
        assert time.monotonic() < deadline, seen
        time.sleep(0.5)


class Job:
    """A job on one GPU, which ends well when it is told to."""

    def __init__(self, head, as_user):
        self.head = head
        script = "until [ -e ~/end-$SLURM_JOB_ID ]; do sleep 0.2; done; echo finished"
        self.id = as_user(f"sbatch --parsable --gres=gpu:1 --wrap='{script}'").stdout.strip()
        wait_for(head, f"squeue --noheader --format=%T --jobs={self.id}", "RUNNING")

    def finish(self):
        self.head.check_output(f"touch /home/cfd/end-{self.id}")
        wait_for(self.head, "squeue --noheader", "")
        return self.head.file(f"/home/cfd/slurm-{self.id}.out").content_string


@pytest.fixture
def job(head, as_user):
    running = Job(head, as_user)
    yield running
    running.finish()


def test_a_rerun_changes_nothing_and_never_prints_the_key(run_playbook, head, gpu1, job):
    daemons = [(head, "munge"), (head, "slurmctld"), (gpu1, "munge"), (gpu1, "slurmd")]
    before = [started(*daemon) for daemon in daemons]
    key = head.check_output("base64 --wrap=0 /etc/munge/munge.key")

    run = run_playbook("hpc_cluster", "-vvv", "--diff")

    assert run.changed == 0
    assert key[:40] not in run.output
    assert [started(*daemon) for daemon in daemons] == before
    assert job.finish() == "finished\n"


def test_a_node_alone_is_repaired_from_the_controller(run_playbook, head, cpu1, as_user):
    cpu1.check_output("head -c 128 /dev/urandom > /etc/munge/munge.key; systemctl restart munge")

    run_playbook("hpc_cluster", "--limit=cpu1")

    assert cpu1.file(SLURM_CONF).content == head.file(SLURM_CONF).content
    assert as_user("srun --partition=low_cost hostname").stdout == "cpu1\n"


@pytest.mark.parametrize(
    ("args", "variables", "message"),
    [
        ([], {"hpc_cluster_shared_paths": ["/srv"]}, "/srv on cpu1, gpu1 is not the /srv of head"),
        ([], {"slurm_settings": {"ClusterName": "rig", "Bogus": 1}}, "unrecognized key: Bogus"),
        (["--limit=cpu1"], {"slurm_node_settings": {"Weight": 9}}, "head is not in this run"),
        (
            ["--limit=head"],
            {"slurm_partitions": [{"name": "low_cost", "nodes": ["cpu1"]}]},
            "Taking gpu1 out of slurm_partitions would kill jobs",
        ),
        (
            ["--limit=head"],
            {"slurm_partitions": [{"name": "wide", "nodes": ["cpu1", "gpu1"]}]},
            "Taking compute,low_cost out of slurm_partitions would kill jobs",
        ),
    ],
)
def test_refusals_come_before_any_change(run_playbook, head, job, args, variables, message):
    run = run_playbook(
        "hpc_cluster", *args, fails=True, **{"hpc_cluster_shared_paths": [], **variables}
    )

    assert message in run.text
    assert run.changed == 0
    assert head.check_output("find /srv /home /sw -maxdepth 1 -name '.gpufleet-*'") == ""


def test_a_change_restarts_in_order_and_keeps_an_unreachable_node(
    run_playbook, head, gpu1, job, tmp_path
):
    unplugged = tmp_path / "unplugged.json"
    unplugged.write_text(json.dumps({"all": {"hosts": {"cpu1": {"ansible_user": "nobody"}}}}))
    line, munge, slurmctld = (
        line_of(head, "cpu1"),
        started(head, "munge"),
        started(head, "slurmctld"),
    )

    run = run_playbook(
        "hpc_cluster",
        *("-i", str(unplugged)),
        fails=True,
        slurm_settings={"ClusterName": "rig", "MaxJobCount": 4321},
    )

    assert (run.count("unreachable"), run.count("failed")) == (1, 0)
    assert "4321" in head.check_output("scontrol show config | grep ^MaxJobCount")
    assert line_of(head, "cpu1") == line
    assert started(head, "munge") == munge
    assert slurmctld < started(head, "slurmctld") < started(gpu1, "slurmd")
    assert job.finish() == "finished\n"


def test_a_change_of_gpus_waits_until_the_node_is_drained(run_playbook, head, gpu1, job):
    gpu1.check_output("rm /srv/machine/sys/bus/pci/devices/0000:23:00.0")
    line = line_of(head, "cpu1")

    refused = run_playbook("hpc_cluster", "--limit=head,gpu1", fails=True)

    assert f"would abort its jobs ({job.id})" in refused.text
    assert "Gres=gpu:mi210:2" in line_of(head, "gpu1")
    head.check_output("scontrol update NodeName=gpu1 State=DRAIN Reason=maintenance")
    assert job.finish() == "finished\n"

    accepted = run_playbook("hpc_cluster", "--limit=head,gpu1")

    assert "gpu1 is drained (maintenance)" in accepted.text
    assert line_of(head, "cpu1") == line
    head.check_output("scontrol update NodeName=gpu1 State=RESUME")
    wait_for(head, "sinfo --noheader --partition=compute --format='%T %G'", "idle gpu:mi210:1")
