"""Draining one Node, with the real scheduler and controllers, under the documented rights."""

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import (
    GpuError,
    RefusedError,
    TimedOutError,
)
from ansible_collections.gpufleet.node.plugins.module_utils._base.plan import Impact
from ansible_collections.gpufleet.node.plugins.plugin_utils._controller.progress import Wait
from ansible_collections.gpufleet.node.plugins.plugin_utils._kubernetes.advertisers import restart
from ansible_collections.gpufleet.node.plugins.plugin_utils._kubernetes.api import Api
from ansible_collections.gpufleet.node.plugins.plugin_utils._kubernetes.eviction import Rules
from ansible_collections.gpufleet.node.plugins.plugin_utils._roll.alone import Alone
from ansible_collections.gpufleet.node.plugins.plugin_utils._roll.kubernetes import Kubernetes
from rig.kubernetes import NODES, eventually
from rig.kubernetes_proxy import proxy
from rig.kubernetes_workloads import DEVICE_PLUGIN, DRA_DRIVER, ON_GPU1, host_path, pod_spec
from rig.playbook import play, write_play

pytestmark = pytest.mark.xdist_group("roll")
PRIVILEGED = {"securityContext": {"privileged": True}}
TOLERANT = {"tolerations": [{"operator": "Exists"}], **ON_GPU1}


@pytest.fixture
def api(cluster, tmp_path):
    return Api(cluster.documented_rights, None, tmp_path)


def drain(api, impact=Impact.GPU, *, name="gpu1", timeout=60, **rules):
    node = Alone(Kubernetes(api, name, Rules(**rules)), Wait(name, timeout), check=False)
    node.drain("a test", impact, waits=True)
    return node


def give_back(api, timeout=0):
    node = Alone(Kubernetes(api, "gpu1", Rules()), Wait("gpu1", timeout), check=False)
    node.give_back(lambda: None)


def apps(cluster):
    return sorted(name.split("-")[0] for name, node in cluster.running().items() if node == "gpu1")


def evictions(cluster):
    return [path for _verb, path in cluster.requests() if "/eviction" in path]


def test_gpu_pods_go_and_before_a_reboot_all_but_the_nodes_own(cluster, api):
    runtime = {"env": [{"name": "AMD_VISIBLE_DEVICES", "value": "all"}]}
    for name, spec in {
        "train": pod_spec(gpu=True),
        "render": pod_spec(volumes=host_path("/dev/dri/")),
        "devices": pod_spec(volumes=host_path("/dev")),
        "privileged": pod_spec(container=PRIVILEGED),
        "runtime": pod_spec(container=runtime),
        "web": pod_spec(),
        "search": pod_spec(initContainers=[{"name": "sysctl", "image": "busybox", **PRIVILEGED}]),
        "zero": pod_spec(container={"resources": {"limits": {"amd.com/gpu": "0.0"}}}),
    }.items():
        cluster.add_controller("replicasets", name, {**spec, **ON_GPU1})
    cluster.add_controller("daemonsets", "agent", pod_spec(volumes=host_path("/dev/kfd")), 2)
    static = {"kubernetes.io/config.mirror": "hash"}
    cluster.add_pod("static", pod_spec("gpu1", gpu=True), annotations=static)
    cluster.add_pod("done", pod_spec("gpu1", gpu=True))
    cluster.end_pods("done")

    drain(api)
    assert apps(cluster) == ["agent", "search", "static", "web", "zero"]
    drain(api, Impact.REBOOT)
    assert apps(cluster) == ["agent", "static"]
    assert not drain(api, Impact.REBOOT).changed


def test_a_pod_that_would_be_lost_stops_every_eviction(cluster, api):
    scratch = pod_spec(gpu=True, volumes=[{"name": "shm", "emptyDir": {}}], **ON_GPU1)
    cluster.add_controller("replicasets", "scratch", scratch)
    cluster.add_pod("bare", pod_spec("gpu1", gpu=True))

    with pytest.raises(RefusedError, match=r"default/bare\. .*force.\n.*data: default/scratch-"):
        drain(api)
    with pytest.raises(RefusedError, match="delete_emptydir_data"):
        drain(api, force=True)
    assert (apps(cluster), cluster.is_cordoned("gpu1")) == (["bare", "scratch"], False)

    drain(api, force=True, delete_emptydir_data=True)
    assert apps(cluster) == []


def test_a_budget_holds_and_a_timeout_leaves_the_node_as_it_was(cluster, api):
    cluster.add_controller("replicasets", "serve", pod_spec(gpu=True, **ON_GPU1))
    cluster.add_budget("serve", 1)
    before = cluster.running()

    with pytest.raises(TimedOutError, match=r"default/serve-\w+ \(The disruption budget serve"):
        drain(api, timeout=1)
    assert (cluster.is_cordoned("gpu1"), cluster.mark("gpu1")) == (False, None)

    drain(api, Impact.NONE)
    cluster.add_budget("serve", 0, "second")
    with pytest.raises(GpuError, match="more than one PodDisruptionBudget"):
        drain(api)
    assert cluster.is_cordoned("gpu1")
    assert cluster.running() == before


def test_a_job_is_waited_for_unless_it_is_to_be_evicted(cluster, api):
    for name in ("first", "second"):
        cluster.add_job(name, pod_spec(gpu=True, **ON_GPU1))

    with pytest.raises(TimedOutError, match=r"default/first-\w+ \(a job"):
        drain(api, timeout=1)
    assert evictions(cluster) == []
    cluster.end_pods("first")
    assert cluster.job_outcome("first") == "Complete"

    drain(api, evict_jobs=True)
    assert cluster.job_outcome("second") == "Failed"


@pytest.mark.parametrize(
    ("limit", "said"),
    [("--min-available=1", "needs 1 healthy"), ("--max-unavailable=0", "processed.*minAvailable")],
)
def test_a_budget_protects_a_job_from_evict_jobs(cluster, api, limit, said):
    cluster.add_job("train", pod_spec(gpu=True, **ON_GPU1))
    cluster.kubectl("create", "poddisruptionbudget", "train", "--selector=app=train", limit)
    query = ("get", "poddisruptionbudget", "train", "--output=jsonpath={.status.conditions}")
    eventually(lambda: cluster.kubectl(*query), "the budget")

    with pytest.raises(TimedOutError, match=said):
        drain(api, timeout=0, evict_jobs=True)
    assert apps(cluster) == ["train"]


@pytest.mark.parametrize("placed", [TOLERANT, {"nodeName": "gpu1"}], ids=["tolerant", "pinned"])
def test_a_pod_that_comes_straight_back_is_not_chased(cluster, api, placed, capfd):
    cluster.add_controller("replicasets", "watch", pod_spec(**placed))
    drain(api, Impact.REBOOT)
    assert len(evictions(cluster)) == 1
    [back] = eventually(lambda: cluster.running("watch"), "its replacement")
    assert f"default/{back} ignores the cordon" in capfd.readouterr().out
    give_back(api)

    cluster.add_controller("replicasets", "greedy", pod_spec(gpu=True, **placed))
    with pytest.raises(RefusedError, match=r"back to its GPUs: default/greedy-"):
        drain(api)
    assert (len(evictions(cluster)), cluster.is_cordoned("gpu1")) == (1, False)


def test_a_wait_outlasts_an_outage(cluster, api, tmp_path, monkeypatch):
    monkeypatch.setattr(f"{Api.__module__}.PATIENCE", 0)
    cluster.add_job("train", pod_spec(gpu=True, **ON_GPU1))
    drain(api, Impact.NONE)
    statuses = iter([None] * 5 + [503] * 2)  # The wait has begun by then.

    def answer(_method, _path):
        if status := next(statuses, None):
            cluster.end_pods("train")
        return status

    with proxy(cluster, answer) as kubeconfig:
        drain(Api(kubeconfig, None, tmp_path))
    assert (cluster.is_cordoned("gpu1"), cluster.job_outcome("train")) == (True, "Complete")


@pytest.mark.parametrize("steps", ["cordon drain", "drain uncordon cordon"])
def test_anothers_cordon_is_never_lifted(cluster, api, steps):
    for step in steps.split():
        drain(api) if step == "drain" else cluster.kubectl(step, "gpu1")
    assert bool(cluster.mark("gpu1")) == steps.startswith("drain")

    give_back(api)

    assert (cluster.is_cordoned("gpu1"), cluster.mark("gpu1")) == (True, None)


def test_a_node_stays_cordoned_until_it_is_ready_and_its_plugin_has_registered(cluster, api):
    def report(ready):
        status = {"conditions": [{"type": "Ready", "status": ready}]}
        cluster.call("PATCH", f"{NODES}/gpu1/status", {"status": status})

    cluster.add_controller("daemonsets", "plugin", DEVICE_PLUGIN)
    drain(api)
    report("Unknown")
    cluster.advertise("gpu1", 0)
    with pytest.raises(TimedOutError, match="its kubelet to be ready"):
        give_back(api)
    report("True")
    with pytest.raises(TimedOutError, match="its GPUs to be advertised"):
        give_back(api)
    assert cluster.is_cordoned("gpu1")

    cluster.advertise("gpu1", 2)
    give_back(api)
    assert not cluster.is_cordoned("gpu1")


def test_the_dra_driver_is_restarted_and_its_own_slices_are_awaited(cluster, api):
    registry = host_path("/var/lib/kubelet/plugins_registry")
    storage = pod_spec(image="mirror.example.org/rocm/csi:1", volumes=registry, **ON_GPU1)
    cluster.add_controller("daemonsets", "csi", storage)
    cluster.add_controller("daemonsets", "kubeletplugin", DRA_DRIVER)
    before = cluster.running()
    drain(api)

    assert restart(api, "gpu1", Wait("gpu1", 60))
    assert apps(cluster) == ["csi", "kubeletplugin"]
    assert [name[:3] for name in cluster.running() if name in before] == ["csi"]

    cluster.publish_slice("gpu2")
    cluster.publish_slice("gpu1", "dra.example.org")
    with pytest.raises(TimedOutError, match="its GPUs to be advertised"):
        give_back(api)
    cluster.publish_slice("gpu1")
    give_back(api)
    assert not cluster.is_cordoned("gpu1")


def test_a_pod_that_has_its_gpu_from_dra_under_another_name_goes(cluster, api):
    other_name = {"resources": {"limits": {"example.org/accelerator": "1"}}}
    cluster.add_pod("mapped", pod_spec("gpu1", container=other_name))
    mapping = {"containerName": "main", "resourceName": "example.org/accelerator"}
    claim = {"resourceClaimName": "c", "requestMappings": [{**mapping, "requestName": "r"}]}
    status = {"status": {"extendedResourceClaimStatus": claim}}
    cluster.call("PATCH", "/api/v1/namespaces/default/pods/mapped/status", status)

    assert drain(api, force=True).found == ["default/mapped"]


def test_a_name_that_is_no_nodes_is_refused(api):
    for name in ("gpu3", "gpu1/status", ""):
        with pytest.raises(GpuError, match="has no Node named"):
            drain(api, name=name)


def test_a_lack_of_rights_comes_before_the_cordon(cluster, tmp_path):
    cluster.add_controller("replicasets", "train", pod_spec(gpu=True, **ON_GPU1))
    rights = ("--verb=get,list,patch", "--resource=nodes,pods")
    cluster.kubectl("create", "clusterrole", "no-eviction", *rights)
    cluster.kubectl(
        "create", "clusterrolebinding", "n", "--clusterrole=no-eviction", "--user=nobody"
    )

    with pytest.raises(RefusedError, match="may not evict pods in default"):
        drain(Api(cluster.kubeconfig("nobody"), None, tmp_path))
    assert not any(verb == "patch" for verb, _path in cluster.requests())


def test_the_module_alone(cluster, tmp_path):
    cluster.add_controller("replicasets", "serve", pod_spec(gpu=True, **ON_GPU1))
    cluster.add_job("train", pod_spec(gpu=True, **ON_GPU1))
    node = {"name": "gpu1", "kubeconfig": cluster.documented_rights}

    def task(state, expected, *, check=False, **options):
        module = {"gpufleet.node.gpu_kubernetes_node": {**node, "state": state, **options}}
        return {**module, "register": "it", "failed_when": f"not ({expected})", "check_mode": check}

    tasks = [
        task("drained", "it.changed and it.pods | length == 2", check=True),
        task("schedulable", "not it.changed"),
        task("drained", "it.timed_out and 'default/train-' in it.msg", timeout="2s"),
        task("drained", "it.changed and it.pods | length > 0", evict_jobs=True),
        task("drained", "not it.changed"),
        task("schedulable", "it.changed", check=True),
        task("schedulable", "it.changed"),
    ]
    local = {"localhost": {"ansible_connection": "local"}}
    play(local, playbook=write_play(tmp_path, {"tasks": tasks}))

    assert (cluster.is_cordoned("gpu1"), cluster.mark("gpu1")) == (False, None)
    assert cluster.job_outcome("train") == "Failed"
