"""From a fault to a repair and on to a relapse, on a real API server and then on real Slurm.

The tests share two hosts, and run in order.
"""

import json
import stat
import tarfile
from functools import partial
from pathlib import Path

import pytest

from rig import health, repair
from rig.hosts import SYSROOT
from rig.kubernetes import eventually
from rig.kubernetes_workloads import Cluster, pod_spec
from rig.playbook import kill_at
from rig.releases import unpack_first
from rig.repair import SERIAL, SICK
from rig.roll import IN_SERVICE, OLD, RECORD, own_inventory, two_nodes
from rig.shell import PROJECT
from rig.vm import SshHost

pytestmark = pytest.mark.xdist_group("repair")
HEALTH = {"gpu_health_enabled": True, "gpu_health_interval": 10}
OURS = f"gpu-health: ecc {SICK}"
# It has a kubelet's command line, and does nothing.
KUBELET = "systemd-run --unit=kubelet sh -c 'sleep infinity; :' --kubeconfig /srv/kubeconfig"


@pytest.fixture(scope="module")
def nodes():
    with two_nodes(own_inventory("repair", "debian12_hip")) as started:
        for host in started.values():
            repair.equip(host)
        yield started


@pytest.fixture
def mend(nodes, tmp_path):
    options = {"gpu_evidence_dir": str(tmp_path / "evidence"), "gpu_maintenance_timeout": "3m"}
    return partial(nodes.play, playbook="gpufleet.node.repair", **options)


@pytest.fixture
def brief(tmp_path):
    return {"gpu_acceptance_burn_in": 1, "gpu_acceptance_dir": str(tmp_path / "burn-in")}


@pytest.fixture
def burn_in(nodes, brief):
    return partial(nodes.play, playbook="gpufleet.node.acceptance", **brief)


@pytest.fixture
def cluster(nodes, tmp_path):
    gpu1 = nodes["gpu1"]
    with (
        Cluster(tmp_path) as started,
        SshHost(gpu1.variables["ansible_port"]).reaching(started.port),
    ):
        started.add_gpu_nodes("gpu1", "gpu2")
        started.kubectl("apply", "--filename", PROJECT / "examples/kubernetes/rbac.yml")
        token = started.kubectl("create", "token", "gpufleet", "--namespace", "kube-system")
        started.documented_rights = started.kubeconfig(token=token.strip())
        kubeconfig = Path(started.kubelets_kubeconfig("gpu1")).read_text()
        gpu1.sh(f"cat > /srv/kubeconfig; {KUBELET}", input=kubeconfig)
        yield started
        gpu1.sh("systemctl stop kubelet")


def ticket(folder):
    (archive,) = folder.iterdir()
    assert stat.S_IMODE(archive.stat().st_mode) == 0o600
    with tarfile.open(archive) as opened:
        return opened.extractfile(opened.next()).read().decode()


def test_a_burn_in_refuses_a_pod_and_cordons_an_idle_node_meanwhile(cluster, burn_in):
    rights, cordoned = {"gpu_kubernetes_kubeconfig": cluster.documented_rights}, []
    assert "Set gpu_kubernetes_kubeconfig" in burn_in("--limit=gpu1", fails=True).text
    cluster.add_job("train", pod_spec("gpu2", gpu=True))

    def look(line):
        if line.startswith("TASK") and "Wait for the load" in line:
            cordoned.extend(map(cluster.is_cordoned, ("gpu1", "gpu2")))

    said = burn_in(watch=look, fails=True, **rights).text

    assert "Kubernetes has work here: default/train" in said
    assert "The burn-in has passed on 2 of 2 GPUs" in said
    assert (cordoned, cluster.is_cordoned("gpu1")) == ([True, False], False)
    assert len(cluster.running("train")) == 1


def test_a_nodes_life_under_kubernetes(nodes, cluster, mend, tmp_path):
    gpu1, rights = nodes["gpu1"], {"gpu_kubernetes_kubeconfig": cluster.documented_rights}
    installed = nodes.play("--tags=gpu_health", is_kubernetes_node=True, **HEALTH).summary
    assert installed.count("cannot cordon") == installed.count("finds no credentials") == 1
    cluster.add_job("train", pod_spec("gpu1", gpu=True))

    repair.fail(gpu1)
    eventually(lambda: cluster.is_cordoned("gpu1"), "the timer's cordon", 30)
    assert "Set gpu_kubernetes_kubeconfig" in mend(gpu_maintenance_reboot=True, fails=True).summary
    repair.reboot(gpu1)
    repair.check(gpu1)
    assert (cluster.is_cordoned("gpu1"), len(cluster.running("train"))) == (True, 1)

    def end_the_job(line):
        if "waiting up to" in line and "train" in line:
            cluster.end_pods("train")

    assert "Hosts: 1 changed, 1 ok" in mend(watch=end_the_job, **rights).summary
    assert (cluster.is_cordoned("gpu1"), cluster.job_outcome("train")) == (False, "Complete")
    assert SERIAL in ticket(tmp_path / "evidence")

    repair.fail(gpu1)
    repair.check(gpu1)
    refused = mend(gpu_maintenance_reboot=True, fails=True, **rights).summary
    assert all(words in refused for words in (SERIAL, "have it replaced", "holder: health"))
    assert cluster.is_cordoned("gpu1")

    nodes.play("--tags=gpu_health", gpu_health_enabled=False)
    assert not cluster.is_cordoned("gpu1")
    assert gpu1.sh("find /var/lib -maxdepth 1 -name 'gpu*'") == ""
    repair.reboot(gpu1)


def test_on_slurm_a_fault_takes_the_node_out_around_its_job(nodes, tmp_path):
    gpu1 = nodes["gpu1"]
    nodes.play(playbook="gpufleet.node.hpc_cluster")
    job = nodes.start_job("gpu1")
    # A drain by the release before stays through the upgrade, and the new check lifts it.
    driver = f"{SYSROOT}/sys/bus/pci/devices/{SICK}/driver"
    gpu1.sh(f"mv {driver} {driver}~")
    for release in (unpack_first(tmp_path / "old"), PROJECT):
        nodes.play("--tags=gpu_health", cwd=release, **HEALTH)
        assert nodes.slurm_state("gpu1") == f"draining gpu-health: no_driver {SICK}"
    gpu1.sh(f"mv {driver}~ {driver}")
    eventually(lambda: nodes.slurm_state("gpu1") == IN_SERVICE, "the timer's resume")

    repair.fail(gpu1)

    eventually(lambda: nodes.slurm_state("gpu1") == f"draining {OURS}", "the timer's drain", 30)
    assert nodes.finish_job("gpu1", job)[:3] == ["COMPLETED", "ROCm", OLD]


def test_without_a_reboot_a_repair_cannot_help_and_says_so(nodes, mend, tmp_path):
    planned = mend("--check", gpu_maintenance_reboot="always").summary
    assert f"reboot the host; prove the GPUs; clear ecc {SICK}" in planned
    assert not (tmp_path / "evidence").exists()

    assert "Allow one with gpu_maintenance_reboot" in mend(fails=True).summary

    assert "1 in umc" in ticket(tmp_path / "evidence")
    assert nodes.slurm_state("gpu1").startswith("drained gpufleet: failed: The repair has not")


def test_neither_a_reboot_nor_site_nor_a_failed_acceptance_test_returns_it(nodes, mend, tmp_path):
    gpu1, path = nodes["gpu1"], tmp_path / "report.json"
    repair.reboot(gpu1)
    gpu1.sh("echo flips > /dev/dri/renderD128")

    assert "values wrong" in mend(fails=True).summary
    shown = nodes.play("--limit=gpu1", gpu_report_json=str(path), fails=True, **HEALTH).summary

    gpu1.sh(": > /dev/dri/renderD128")
    (fault,) = json.loads(path.read_text())["hosts"][0]["health_findings"]
    assert (fault["serial_number"], fault["remembered"]) == (SERIAL, True)
    assert "run gpufleet.node.repair again" in shown
    assert nodes.slurm_state("gpu1").startswith("drained")


def test_a_repair_that_is_killed_is_finished_by_the_next(nodes, mend, brief):
    gpu1 = nodes["gpu1"]
    booted = repair.boot_id(gpu1)
    mend(gpu_maintenance_reboot=True, watch=kill_at("gpu_maintenance : Reboot"), fails=True)
    assert repair.boot_id(gpu1) != booted
    assert nodes.slurm_state("gpu1").startswith("drained")

    finished = mend(**brief)

    assert "Hosts: 1 changed, 1 ok" in finished.summary
    assert finished.text.count("a burn-in of 1 s begins") == 1
    nodes.assert_back("gpu1", OLD)
    assert gpu1.sh("runuser -u nobody gpu-health") == "healthy: 2 GPUs\n"
    assert mend(gpu_maintenance_reboot=True).changed == 0


def test_a_burn_in_refuses_a_job_and_keeps_a_failed_node_out_until_one_passes(nodes, burn_in):
    job = nodes.start_job("gpu1", gpu=False)
    nodes["gpu2"].sh("echo miscounts > /dev/dri/renderD128")

    said = burn_in(fails=True).text

    assert f"Slurm has work here: job {job}" in said
    assert nodes.slurm_state("gpu1") == IN_SERVICE
    assert nodes.slurm_state("gpu2").startswith("drained gpufleet: burn-in failed: AMD Instinct")
    assert nodes.finish_job("gpu1", job)[0] == "COMPLETED"

    # What fails before the load leaves each node as it was found.
    for host in nodes.values():
        host.sh("echo unsupported > /dev/dri/renderD128")
    burn_in(fails=True)
    assert (nodes.slurm_state("gpu1"), nodes.slurm_state("gpu2")[:7]) == (IN_SERVICE, "drained")

    for host in nodes.values():
        host.sh(": > /dev/dri/renderD128")
    burn_in("--forks=1")
    assert list(map(nodes.slurm_state, nodes)) == [IN_SERVICE] * 2


def test_a_relapse_stays_out_for_good_and_holds_up_no_other_repair(nodes, mend):
    gpu1 = nodes["gpu1"]
    for host in nodes.values():
        repair.fail(host)
        repair.check(host)
    repair.reboot(gpu1)
    booted = repair.boot_id(gpu1)

    shown = mend(gpu_maintenance_reboot=True, fails=True).summary

    assert all(words in shown for words in (SERIAL, "have it replaced", "1 refused, 1 changed"))
    assert (nodes.slurm_state("gpu2"), repair.boot_id(gpu1)) == (IN_SERVICE, booted)
    assert nodes.slurm_state("gpu1").startswith(f"drained {OURS}")
    assert gpu1.sh(f"ls {RECORD} 2> /dev/null || :") == ""

    repair.replace_gpu(gpu1)
    eventually(lambda: repair.check(gpu1) or nodes.slurm_state("gpu1") == IN_SERVICE, "its return")


def test_a_bad_switch_takes_one_node_out_and_no_repair_takes_the_other(nodes, mend, tmp_path):
    def with_port(root):
        health.add_nic(health.machines.Machine(root), 0)

    for state in ("4: ACTIVE", "1: DOWN"):
        for host in nodes.values():
            host.host.upload(with_port, SYSROOT)
            host.sh(f"echo {state} > {SYSROOT}/sys/class/infiniband/mlx5_0/ports/1/state")
            repair.check(host)

    assert "No repair can mend that" in mend(gpu_maintenance_reboot=True).summary
    states = sorted(map(nodes.slurm_state, nodes))
    assert states == [f"drained gpu-health: rdma {health.nic_address(0)}", IN_SERVICE]

    nodes.play("--limit=gpu2", playbook="gpufleet.node.evidence", gpu_evidence_dir=str(tmp_path))
    assert "was up, and is DOWN" in ticket(tmp_path)
