"""The guards of a Node's drain and return, on the model. tests/slow/roll has the real server."""

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import (
    GpuError,
    OutageError,
    RefusedError,
    TimedOutError,
)
from ansible_collections.gpufleet.node.plugins.module_utils._base.plan import Impact
from ansible_collections.gpufleet.node.plugins.plugin_utils._controller.progress import Wait
from ansible_collections.gpufleet.node.plugins.plugin_utils._kubernetes import advertisers
from ansible_collections.gpufleet.node.plugins.plugin_utils._kubernetes.api import ApiError
from ansible_collections.gpufleet.node.plugins.plugin_utils._kubernetes.eviction import Rules
from ansible_collections.gpufleet.node.plugins.plugin_utils._kubernetes.pods import Pod
from ansible_collections.gpufleet.node.plugins.plugin_utils._roll.kubernetes import (
    ANNOTATION,
    Kubernetes,
    refuse_if_busy,
)
from rig.kubernetes_workloads import DEVICE_PLUGIN, DRA_DRIVER, host_path
from rig.model import kubernetes as model
from rig.model.kubernetes import pod

ROLL = "changing rocm (GPUs: 2)"
LATER = "2026-01-01T00:00:01Z"  # than any cordon
PRIVILEGED = {"securityContext": {"privileged": True}}
TOLERANT = {"tolerations": [{"operator": "Exists"}]}


@pytest.fixture
def cluster():
    return model.Kubernetes(lambda: None)


def node(cluster, **rules):
    return Kubernetes(cluster, "gpu1", Rules(**rules))


def plain(name="app", **fields):
    return pod(name, gpu=False, **fields)


def with_metadata(raw, **metadata):
    return {**raw, "metadata": {**raw["metadata"], **metadata}}


def daemon(spec, name="advertiser", *, uid="first", ready="True"):
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": ready}]}
    return {**with_metadata(pod(name, kind="DaemonSet", **spec), uid=uid), "status": status}


def gpu_slice(**spec):
    return {"spec": {"nodeName": "gpu1", "driver": "gpu.amd.com", "devices": ["gpu-0"], **spec}}


def limits(name, count="1"):
    return {"resources": {"limits": {name: count}}}


def visible(value):
    return {"env": [{"name": "AMD_VISIBLE_DEVICES", "value": value}]}


@pytest.mark.parametrize(
    "raw",
    [
        plain(container=limits("amd.com/gpu")),
        plain(container=limits("amd.com/cpx_nps4")),
        plain(container=limits("nvidia.com/mig-1g.5gb")),
        plain(container=visible("0")),
        plain(container=PRIVILEGED),
        plain(initContainers=[limits("amd.com/gpu")]),
        plain(initContainers=[{**PRIVILEGED, "restartPolicy": "Always"}]),
        {**plain(initContainers=[PRIVILEGED]), "status": {"phase": "Pending"}},
        plain(ephemeralContainers=[PRIVILEGED]),
        plain(volumes=host_path("/dev/kfd")),
        plain(volumes=host_path("/dev/dri/renderD128")),
        plain(volumes=host_path("/dev/")),
        plain(resourceClaims=[{"name": "gpu"}]),
        {**plain(), "status": {"phase": "Running", "extendedResourceClaimStatus": {}}},
        with_metadata(pod("app"), labels={"rook_cluster": "a"}),
    ],
)
def test_each_route_to_a_gpu_counts(cluster, raw):
    cluster.pods = [raw]
    with pytest.raises(RefusedError, match="has work here: ml/app"):
        refuse_if_busy(cluster, "gpu1", Impact.GPU)
    refuse_if_busy(cluster, "gpu1", Impact.NONE)


@pytest.mark.parametrize(
    "raw",
    [
        plain(),
        plain(container=limits("amd.com/gpu", "0")),
        plain(container=limits("amd.com/nic")),
        plain(container=visible("none")),
        plain(initContainers=[PRIVILEGED]),
        plain(volumes=host_path("/dev/shm", "/devel")),
        with_metadata(plain(volumes=host_path("/dev")), labels={"rook_cluster": "a"}),
        with_metadata(
            plain(kind="InstanceManager", container=PRIVILEGED, restartPolicy="Never"),
            labels={"longhorn.io/component": "instance-manager"},
        ),
    ],
)
def test_a_harmless_pod_is_evicted_only_for_a_reboot(cluster, raw):
    cluster.pods = [raw]
    assert node(cluster).send_away(Impact.GPU) == []
    with pytest.raises(RefusedError):
        refuse_if_busy(cluster, "gpu1", Impact.REBOOT)
    node(cluster).send_away(Impact.REBOOT)
    assert cluster.evicted == ["app"]


def test_a_refusal_says_why_a_pod_without_a_gpu_counts(cluster):
    cluster.pods = [plain(container=PRIVILEGED), pod("serve", container=PRIVILEGED)]
    with pytest.raises(RefusedError, match=r"app \(privileged, so it may use a GPU\), ml/serve\. "):
        refuse_if_busy(cluster, "gpu1", Impact.GPU)


def test_ended_pods_stay_and_the_nodes_own_unless_their_daemon_set_is_gone(cluster):
    static = with_metadata(pod("static", kind=""), annotations={"kubernetes.io/config.mirror": ""})
    ended = [{**pod("old"), "status": {"phase": phase}} for phase in ("Succeeded", "Failed")]
    cluster.pods = [static, pod("agent", kind="DaemonSet"), pod("far", nodeName="gpu2"), *ended]
    assert node(cluster).work_on(Impact.REBOOT) == []

    cluster.has_daemon_sets = False
    with pytest.raises(RefusedError, match=r"again: ml/agent\. "):
        node(cluster).work_on(Impact.REBOOT)


@pytest.mark.parametrize("policy", ["Never", "OnFailure"])
def test_a_job_is_evicted_only_when_that_is_asked_for(cluster, policy):
    scratch = [{"emptyDir": {}}]
    cluster.pods = [pod("train", kind="", restartPolicy=policy, volumes=scratch), pod("serve")]
    assert [each.action for each in node(cluster).work_on(Impact.GPU)] == ["wait for", "evict"]
    assert node(cluster).send_away(Impact.GPU) == [
        "ml/train (a job, to end)",
        "ml/serve (stopping)",
    ]
    assert cluster.evicted == ["serve"]

    node(cluster, evict_jobs=True, force=True, delete_emptydir_data=True).send_away(Impact.GPU)
    assert cluster.evicted == ["serve", "train"]


@pytest.mark.parametrize(
    ("fields", "option"),
    [({"kind": ""}, "force"), ({"volumes": [{"emptyDir": {}}]}, "delete_emptydir_data")],
)
def test_one_pod_that_would_be_lost_stops_every_eviction(cluster, fields, option):
    cluster.pods = [pod("serve"), pod("frail", **fields)]
    with pytest.raises(RefusedError, match=f"ml/frail. Let them end, or set gpu_{option}"):
        node(cluster, prefix="gpu_").send_away(Impact.GPU)
    assert cluster.evicted == []

    node(cluster, **{option: True}).send_away(Impact.GPU)
    assert cluster.evicted == ["serve", "frail"]


def test_an_owner_that_is_no_controller_starts_nothing_again(cluster):
    cluster.pods = [with_metadata(pod("app"), ownerReferences=[{"kind": "ConfigMap"}])]
    with pytest.raises(RefusedError, match="again: ml/app"):
        node(cluster).work_on(Impact.GPU)


def test_a_pod_that_is_stopping_is_only_waited_for(cluster):
    cluster.pods = [with_metadata(pod("bare", kind=""), deletionTimestamp=LATER)]
    assert (node(cluster).send_away(Impact.GPU), cluster.evicted) == (["ml/bare (stopping)"], [])


def test_a_refusal_comes_before_the_cordon_but_a_hold_cordons_whatever_runs(cluster):
    cluster.pods = [pod("bare", kind="")]
    with pytest.raises(RefusedError):
        node(cluster).drain("roll", ROLL, Impact.GPU)
    assert cluster.takes_work
    node(cluster).drain("roll", ROLL, Impact.NONE)
    assert not cluster.takes_work


def test_an_eviction_is_tried_again_unless_it_can_never_succeed(cluster):
    def evict(code, **status):
        def post(_path, body, _tolerated):
            assert body["deleteOptions"] == {"preconditions": {"uid": "serve"}}
            return {"code": code, "message": "No.", **status}

        cluster.pods, cluster.post = [pod("serve")], post
        return node(cluster).send_away(Impact.GPU)

    ending = {"causes": [{"reason": "NamespaceTerminating", "message": "It ends."}]}
    assert evict(429) == ["ml/serve (No.)"]
    assert evict(403, details=ending) == ["ml/serve (It ends.)"]
    for code in (403, 500):
        with pytest.raises(GpuError, match="cannot be evicted: No"):
            evict(code)


@pytest.mark.parametrize("resource", ["nodes", "pods"])
def test_a_missing_right_comes_before_the_cordon(cluster, resource):
    cluster.pods, cluster.forbidden = [pod("serve")], {resource}
    with pytest.raises(RefusedError, match="may not"):
        node(cluster).drain("roll", ROLL, Impact.GPU)
    assert cluster.log == []


def test_waiting_for_a_job_takes_no_right_to_evict(cluster):
    cluster.pods, cluster.forbidden = [pod("train", kind="Job")], {"pods"}
    node(cluster).check_rights(Impact.GPU)


def test_the_dra_driver_needs_the_right_to_its_slices(cluster):
    cluster.forbidden = {"resourceslices"}
    node(cluster).check_rights(Impact.GPU, [Pod(daemon(DEVICE_PLUGIN))])
    with pytest.raises(RefusedError, match="may not list ResourceSlices"):
        node(cluster).check_rights(Impact.GPU, [Pod(daemon(DRA_DRIVER))])


@pytest.mark.parametrize("way", ["tolerant", "named", "pinned"])
def test_a_replacement_is_named_and_refused_if_it_uses_a_gpu(cluster, way, capfd):
    def back(name, **fields):
        key = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
        spec = {"tolerant": TOLERANT, "named": {"tolerations": [key]}}.get(way, {})
        writes = [{"fieldsV1": {"f:spec": {"f:nodeName": {}}}}] * (way == "pinned")
        return with_metadata(pod(name, **spec, **fields), managedFields=writes)

    scheduler, cluster.pods = node(cluster), [back("first", gpu=False)]
    scheduler.drain("roll", ROLL, Impact.REBOOT)
    scheduler.send_away(Impact.REBOOT)
    cluster.pods = [back("second", gpu=False)]  # within the cordon's second
    assert scheduler.send_away(Impact.REBOOT) == scheduler.work_on(Impact.REBOOT) == []
    assert cluster.evicted == ["first"]
    assert capfd.readouterr().out == "gpu1: ml/second ignores the cordon, and stays\n"

    cluster.pods = [back("greedy", created=LATER)]
    with pytest.raises(RefusedError, match="come back to its GPUs: ml/greedy"):
        node(cluster).work_on(Impact.GPU)


@pytest.mark.parametrize(
    "raw",
    [
        plain(created=LATER),
        plain(created=LATER, tolerations=[{"operator": "Exists", "effect": "NoExecute"}]),
        plain(created=LATER, tolerations=[{"key": "amd.com/gpu", "operator": "Exists"}]),
        plain(created=LATER, kind="Job", **TOLERANT),
        plain(created=LATER, kind="", **TOLERANT),
        with_metadata(plain(created=LATER, **TOLERANT), deletionTimestamp=LATER),
    ],
)
def test_any_other_latecomer_must_be_gone_first(cluster, raw):
    cluster.take_out()
    cluster.pods = [raw]
    assert [each.subject for each in node(cluster, force=True).work_on(Impact.REBOOT)] == ["ml/app"]


def test_a_pod_that_came_while_the_cordon_was_lifted_is_no_replacement(cluster):
    scheduler, cluster.pods = node(cluster), [plain("first", **TOLERANT)]
    scheduler.drain("roll", ROLL, Impact.REBOOT)
    scheduler.send_away(Impact.REBOOT)
    cluster.put_back()
    cluster.pods, cluster.time = [plain("second", created=LATER, **TOLERANT)], LATER
    scheduler.drain("roll", ROLL, Impact.REBOOT)
    scheduler.send_away(Impact.REBOOT)
    assert cluster.evicted == ["first", "second"]


def test_a_cordon_is_written_to_that_very_node_by_the_manager_of_earlier_releases(cluster):
    """Without the uid, the server would make a deleted Node anew."""
    node(cluster).drain("roll", ROLL, Impact.GPU)
    [((_verb, body, _force, manager), _node)] = cluster.log
    assert (body["metadata"]["uid"], manager) == ("1", "gpufleet.node/maintenance")


@pytest.mark.parametrize(("first", "last"), [("roll", "module"), ("module", "roll")])
def test_each_holder_lifts_only_its_own_mark(cluster, first, last):
    texts = {"roll": ROLL, "module": "firmware"}
    for kind in (first, last):
        node(cluster).drain(kind, texts[kind], Impact.GPU)

    node(cluster).give_back(first)
    assert cluster.words == texts[last]
    node(cluster).give_back(last)
    assert (cluster.takes_work, cluster.annotations) == (True, {})


def test_anothers_cordon_is_neither_shared_nor_lifted(cluster):
    node(cluster).drain("module", "firmware", Impact.GPU)
    cluster.put_back()
    assert not any(node(cluster).observe().marks)
    cluster.take_out()
    theirs = set(cluster.cordoners)

    node(cluster).drain("roll", ROLL, Impact.GPU)
    assert (cluster.cordoners, node(cluster).observe().marks.holder) == (theirs, "other")
    for kind in ("roll", "module"):
        node(cluster).give_back(kind)
        assert cluster.cordoners == theirs
    assert cluster.annotations == {}


@pytest.mark.parametrize("kind", ["roll", "module"])
def test_our_cordon_that_has_lost_its_annotation_is_the_modules(cluster, kind):
    node(cluster).drain("module", "firmware", Impact.GPU)
    del cluster.annotations[ANNOTATION]
    node(cluster).give_back(kind)
    assert cluster.takes_work == (kind == "module")


def test_an_outage_is_not_taken_for_a_missing_node_and_a_name_is_no_path(cluster):
    with pytest.raises(GpuError, match="no Node named"):
        Kubernetes(cluster, "gpu1/status", Rules()).observe()
    cluster.is_silent = True
    with pytest.raises(OutageError):
        node(cluster).observe()


@pytest.mark.parametrize("ready", ["False", "Unknown"])
def test_the_kubelet_is_awaited(cluster, ready):
    cluster.status["conditions"][0]["status"] = ready
    assert node(cluster).awaited() == ["its kubelet to be ready"]


@pytest.mark.parametrize(
    ("pods", "count", "slices", "is_awaited"),
    [
        ([], "0", [], False),
        ([daemon(DEVICE_PLUGIN)], None, [], False),
        ([daemon(DEVICE_PLUGIN)], "0", [], True),
        ([daemon(DEVICE_PLUGIN)], "2", [], False),
        ([daemon(DEVICE_PLUGIN, ready="False")], "2", [], True),
        ([daemon(DRA_DRIVER)], "2", [], True),
        ([daemon(DRA_DRIVER)], None, [gpu_slice(devices=[])], True),
        ([daemon(DRA_DRIVER)], None, [gpu_slice(nodeName="gpu2"), gpu_slice(driver="nic")], True),
        ([daemon(DRA_DRIVER)], None, [gpu_slice()], False),
        ([daemon(DRA_DRIVER, ready="False")], None, [gpu_slice()], True),
        ([daemon({**DRA_DRIVER, "containers": [{"image": "csi"}]}, "csi-amd")], None, [], False),
        ([daemon({**DRA_DRIVER, "containers": [{"image": "nic"}]}, "nic-dra")], None, [], False),
    ],
)
def test_the_gpus_are_awaited_where_something_advertises_them(
    cluster, pods, count, slices, is_awaited
):
    cluster.pods, cluster.slices = pods, slices
    cluster.status["allocatable"] = {"cpu": "8", **({"amd.com/gpu": count} if count else {})}
    assert node(cluster).awaited() == ["its GPUs to be advertised"] * is_awaited


def test_a_cluster_that_serves_no_slices_has_not_advertised_them(cluster):
    def items(path, **_filters):
        if path.endswith("/pods"):
            return [daemon(DRA_DRIVER)]
        raise ApiError(404, "Not found.")

    cluster.items = items
    assert node(cluster).awaited() == ["its GPUs to be advertised"]


def test_the_gpus_of_a_plugin_on_the_host_are_awaited(cluster):
    cluster.status["allocatable"] = {"amd.com/gpu": "0"}
    raw = with_metadata(cluster.node(), labels={"gpufleet.node/host-device-plugin": "true"})
    assert not advertisers.is_advertised(cluster, raw)


class Script(Wait):
    """Each pause lets the next event happen."""

    def __init__(self, *events):
        self.events = list(events)

    def pause(self, awaited):
        if not self.events:
            raise TimedOutError("", awaited)
        self.events.pop(0)()


@pytest.mark.parametrize("spec", [DEVICE_PLUGIN, DRA_DRIVER])
def test_a_restart_ends_with_a_ready_successor_whatever_the_outages(cluster, spec):
    def successor(ready):
        cluster.is_silent, cluster.pods = False, [daemon(spec, uid="second", ready=ready)]

    def fall_silent():
        cluster.is_silent = True

    cluster.pods = [daemon(spec), pod("serve")]
    wait = Script(fall_silent, lambda: successor("False"), lambda: successor("True"))
    assert advertisers.restart(cluster, "gpu1", wait)
    assert (cluster.evicted, wait.events) == (["advertiser"], [])


def test_an_advertiser_that_is_being_removed_has_no_successor_to_wait_for(cluster):
    cluster.pods = [with_metadata(daemon(DEVICE_PLUGIN), deletionTimestamp=LATER)]
    assert not advertisers.restart(cluster, "gpu1", Script())
