"""Draining one Node, with the real scheduler and budgets, under the documented rights."""

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._core.errors import GpuError
from ansible_collections.gpufleet.node.plugins.plugin_utils._kubernetes.api import Api
from ansible_collections.gpufleet.node.plugins.plugin_utils._kubernetes.drain import (
    Drain,
    TimedOutError,
)
from ansible_collections.gpufleet.node.plugins.plugin_utils._kubernetes.pods import Rules
from rig.kubernetes import NODES
from rig.kubernetes_workloads import host_path, pod_spec
from rig.playbook import play, write_play

pytestmark = pytest.mark.xdist_group("roll")
ON_GPU1 = {"nodeSelector": {"kubernetes.io/hostname": "gpu1"}}


@pytest.fixture
def drain(cluster, tmp_path):
    def make(name="gpu1", timeout=60, kubeconfig=None):
        return Drain(Api(kubeconfig or cluster.documented_rights, None, tmp_path), name, timeout)

    return make


def apps(cluster):
    return sorted(name.split("-")[0] for name, node in cluster.running().items() if node == "gpu1")


def test_gpu_pods_go_and_before_a_reboot_all_but_the_nodes_own(cluster, drain):
    for name, spec in {
        "train": pod_spec(gpu=True),
        "render": pod_spec(volumes=host_path("/dev/dri/")),
        "web": pod_spec(),
    }.items():
        cluster.add_controller("replicasets", name, {**spec, **ON_GPU1})
    cluster.add_controller("daemonsets", "agent", pod_spec(volumes=host_path("/dev/kfd")), 2)
    static = {"kubernetes.io/config.mirror": "hash"}
    cluster.add_pod("static", pod_spec("gpu1", gpu=True), annotations=static)
    cluster.add_pod("done", pod_spec("gpu1", gpu=True))
    ended = {"status": {"phase": "Succeeded"}}
    cluster.call("PATCH", "/api/v1/namespaces/default/pods/done/status", ended)

    drain().empty(Rules(), "a test")
    assert apps(cluster) == ["agent", "static", "web"]
    drain().empty(Rules("all"), "a test")
    assert apps(cluster) == ["agent", "static"]
    assert drain().empty(Rules("all"), "a test") == (False, [])


def test_a_pod_that_would_be_lost_stops_every_eviction(cluster, drain):
    scratch = pod_spec(gpu=True, volumes=[{"name": "shm", "emptyDir": {}}], **ON_GPU1)
    cluster.add_controller("replicasets", "scratch", scratch)
    cluster.add_pod("bare", pod_spec("gpu1", gpu=True))

    with pytest.raises(GpuError, match=r"again: default/bare\. .*force.\n.*data: default/scratch-"):
        drain().empty(Rules(), "a test")
    with pytest.raises(GpuError, match="delete_emptydir_data"):
        drain().empty(Rules(force=True), "a test")
    assert (apps(cluster), cluster.is_cordoned("gpu1")) == (["bare", "scratch"], False)

    drain().empty(Rules(force=True, delete_emptydir_data=True), "a test")
    assert apps(cluster) == []


def test_a_budget_holds_and_a_timeout_leaves_the_node_as_it_was(cluster, drain, capfd):
    cluster.add_controller("replicasets", "serve", pod_spec(gpu=True, **ON_GPU1))
    cluster.add_budget("serve", 1)
    before = cluster.running()

    with pytest.raises(TimedOutError, match=r"default/serve-\w+ \(The disruption budget serve"):
        drain(timeout=3).empty(Rules(), "a test")
    assert (cluster.is_cordoned("gpu1"), cluster.mark("gpu1")) == (False, None)

    drain().empty(Rules("none"), "an earlier run")
    cluster.add_budget("serve", 0, "second")
    with pytest.raises(GpuError, match="more than one PodDisruptionBudget"):
        drain().empty(Rules(), "a test")
    assert cluster.is_cordoned("gpu1")
    assert cluster.running() == before


@pytest.mark.parametrize("steps", ["cordon drain", "drain uncordon cordon"])
def test_anothers_cordon_is_never_lifted(cluster, drain, steps):
    for step in steps.split():
        drain().empty(Rules(), "a test") if step == "drain" else cluster.kubectl(step, "gpu1")

    drain().give_back()

    assert (cluster.is_cordoned("gpu1"), cluster.mark("gpu1")) == (True, None)


def test_a_node_that_is_not_ready_stays_cordoned(cluster, drain):
    drain().empty(Rules(), "a test")
    down = {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
    cluster.call("PATCH", f"{NODES}/gpu1/status", down)

    with pytest.raises(TimedOutError, match="its kubelet to be ready"):
        drain(timeout=0).give_back()
    assert cluster.is_cordoned("gpu1")


@pytest.mark.parametrize("name", ["gpu3", "gpu1/status", ""])
def test_a_name_that_is_no_nodes_is_refused(drain, name):
    with pytest.raises(GpuError, match="has no Node named"):
        drain(name).empty(Rules(), "a test")


def test_a_lack_of_rights_comes_before_the_cordon(cluster, drain):
    cluster.add_controller("replicasets", "train", pod_spec(gpu=True, **ON_GPU1))
    rights = ("--verb=get,list,patch", "--resource=nodes,pods")
    cluster.kubectl("create", "clusterrole", "no-eviction", *rights)
    cluster.kubectl(
        "create", "clusterrolebinding", "n", "--clusterrole=no-eviction", "--user=nobody"
    )

    with pytest.raises(GpuError, match="may not evict pods in default"):
        drain(kubeconfig=cluster.kubeconfig("nobody")).empty(Rules(), "a test")
    assert cluster.mark("gpu1") is None


def test_the_module_alone(cluster, tmp_path):
    cluster.add_controller("replicasets", "train", pod_spec(gpu=True, **ON_GPU1))
    node = {"name": "gpu1", "kubeconfig": cluster.documented_rights}

    def task(state, expected, **keywords):
        module = {"gpufleet.node.gpu_kubernetes_node": {**node, "state": state}}
        return {**module, "register": "it", "failed_when": f"not ({expected})", **keywords}

    tasks = [
        task("drained", "it.changed and it.pods[0] is search('train')", check_mode=True),
        task("schedulable", "not it.changed"),
        task("drained", "it.changed and it.pods | length == 1"),
        task("drained", "not it.changed"),
        task("schedulable", "it.changed", check_mode=True),
        task("schedulable", "it.changed"),
    ]
    play({"nowhere": {}}, playbook=write_play(tmp_path, {"tasks": tasks}))

    assert (cluster.is_cordoned("gpu1"), cluster.mark("gpu1")) == (False, None)
