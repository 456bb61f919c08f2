"""site.yml with gpu_drain: kubernetes. The tests share two hosts, and run in order."""

from functools import partial

import pytest

from rig.amdgpu import Driver
from rig.hosts import SYSROOT
from rig.kubernetes import AMD, eventually
from rig.kubernetes_workloads import host_path, pod_spec
from rig.playbook import kill_at
from rig.roll import NEW, OLD

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("roll")]
ON_GPU1 = {"nodeSelector": {"kubernetes.io/hostname": "gpu1"}}
SOCKETS = "/var/lib/kubelet/device-plugins"


@pytest.fixture
def site(nodes, cluster):
    return partial(
        nodes.play,
        gpu_drain="Kubernetes",
        gpu_kubernetes_kubeconfig=cluster.documented_rights,
        is_kubernetes_node=True,
        gpu_access_device_plugin_package="",
    )


def agent_runs(host):
    return host.sh("systemctl show --value -p ActiveState gpuagent").strip() == "active"


def test_a_roll_keeps_a_service_within_its_budget(nodes, cluster, site):
    site(rocm_version=OLD)
    assert not any("eviction" in path for _verb, path in cluster.requests())
    assert eventually(lambda: len(cluster.running(AMD)) == 2, "the plugins")
    cluster.add_controller("replicasets", "serve", pod_spec(gpu=True), 2)
    cluster.add_controller("replicasets", "web", pod_spec(), 1)
    cluster.add_budget("serve", 1)
    before = cluster.running()

    plan = site("--check", rocm_version=NEW)
    assert "Would be drained: gpu[1:2]" in plan.summary
    assert all(f"default/{pod}" in plan.summary for pod in cluster.running("serve"))
    assert "default/web" not in plan.summary
    assert "is in use" not in plan.text
    assert (cluster.running(), cluster.mark("gpu1")) == (before, None)

    seen = []

    def watch(line):
        if "Move ROCm to the pin" in line:
            [out] = (name for name in nodes if cluster.is_cordoned(name))
            seen.append((out, set(cluster.running("serve").values()), agent_runs(nodes[out])))

    run = site(rocm_version=NEW, watch=watch)
    assert seen == [("gpu1", {"gpu2"}, False), ("gpu2", {"gpu1"}, False)]
    assert "Hosts: 2 changed" in run.summary
    for name, host in nodes.items():
        assert (nodes.release(name), agent_runs(host)) == (NEW, True)
        assert (cluster.is_cordoned(name), cluster.mark(name)) == (False, None)
        assert NEW in cluster.labels(name).values()
    assert [name[:3] for name in cluster.running() if name in before] == ["web"]


def test_pods_in_the_way_are_named_and_nothing_changes(nodes, cluster, site):
    cluster.add_controller("replicasets", "serve", pod_spec(gpu=True, **ON_GPU1))
    cluster.add_budget("serve", 1)
    cluster.add_pod("bare", pod_spec("gpu2", gpu=True))

    run = site(rocm_version=OLD, gpu_maintenance_timeout=3, fails=True)

    assert "gpu_maintenance_force" in run.text.partition("PLAY [Change")[0]
    assert "gpu1: waiting up to" in run.text
    assert "The disruption budget serve" in run.summary
    assert "Hosts: 1 waiting, 1 refused" in run.summary
    assert "deb" in nodes["gpu1"].sh("find /var/cache/gpufleet-rocm-downloads -name '*.deb'")
    for name, host in nodes.items():
        assert (nodes.release(name), agent_runs(host)) == (NEW, True)
        assert not cluster.is_cordoned(name)


def test_a_run_that_is_killed_at_any_step_is_finished_by_the_next(nodes, cluster, site):
    cluster.add_controller("replicasets", "train", pod_spec(gpu=True, **ON_GPU1))
    site = partial(site, "--limit=gpu1", rocm_version=OLD)
    for step in (
        "Stop the daemons",
        "Move ROCm to the pin",
        "Verify that nothing",
        "Check the GPUs' health",
        "Give the Node back",
    ):
        site(watch=kill_at(step), fails=True)
        assert (cluster.is_cordoned("gpu1"), cluster.running("train")) == (True, {}), step

    assert "An earlier run left it drained" in site("--skip-tags=rocm").summary
    assert cluster.is_cordoned("gpu1")
    assert "gpu_maintenance: give back gpu1" in site().summary
    assert (nodes.release("gpu1"), agent_runs(nodes["gpu1"])) == (OLD, True)
    assert nodes["gpu1"].sh("find /etc/systemd -name '*maintenance*'") == ""
    assert eventually(lambda: cluster.running("train"), "the pod to return")


def test_a_node_that_fails_stays_drained_and_stops_the_roll(nodes, cluster, site):
    cluster.kubectl("cordon", "gpu2")
    nodes["gpu2"].release(OLD, allow_busy_gpu=True)

    def lose_a_gpu(line):
        if "Move ROCm to the pin" in line:
            nodes["gpu1"].sh(f"rm {SYSROOT}/sys/bus/pci/devices/0000:83:00.0")

    run = site(rocm_version=NEW, watch=lose_a_gpu, fails=True)
    assert "Hosts: 1 failed, 1 not run" in run.summary
    assert "It stays drained" in run.summary
    assert cluster.is_cordoned("gpu1")
    assert cluster.mark("gpu1").startswith("failed: 1 ")
    assert nodes.release("gpu2") == OLD

    assert "1 of 2 GPUs" in site(rocm_version=NEW, fails=True).summary

    nodes["gpu1"].host.replay("mi210")
    unproven = site("--limit=gpu1", rocm_version=NEW, gpu_maintenance_acceptance=True, fails=True)
    assert "Run rocminfo and a HIP kernel" in unproven.text
    assert cluster.is_cordoned("gpu1")

    run = site(rocm_version=NEW)
    assert "Someone else has taken it out of service" in run.summary
    assert nodes.release("gpu2") == NEW
    assert [cluster.is_cordoned(name) for name in nodes] == [False, True]


@pytest.mark.parametrize("gpu_drain", ["kubernetes", None])
def test_the_plugin_and_the_labels_follow_new_partitions(nodes, cluster, site, gpu_drain):
    gpu1, site = nodes["gpu1"], partial(site, "--limit=gpu1", gpu_drain=gpu_drain)
    gpu1.sh(f"rm -r {SYSROOT}; systemctl {'start' if gpu_drain else 'stop'} gpuagent")
    gpu1.host.upload(partial(Driver, gpus=2), SYSROOT)
    plugin = pod_spec(image="rocm/k8s-device-plugin:1", volumes=host_path(SOCKETS), **ON_GPU1)
    cluster.add_controller("daemonsets", "amdgpu-device-plugin", plugin)
    before = cluster.running()
    try:
        run = site(gpu_partition_compute="cpx")
    finally:
        gpu1.host.replay("mi210")
        gpu1.sh("systemctl start gpuagent")

    assert ("drain gpu1" in run.summary) == bool(gpu_drain)
    assert cluster.labels("gpu1")["gpufleet.node/partition-mode"].lower().startswith("cpx")
    assert len(cluster.running()) == 1
    assert cluster.running() != before
