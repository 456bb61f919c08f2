"""site.yml goes around the pods of a real control plane."""

from functools import partial

import pytest

from rig.amdgpu import Driver
from rig.hosts import SYSROOT
from rig.kubernetes import AMD, eventually
from rig.kubernetes_site import IN_SERVICE
from rig.kubernetes_workloads import DEVICE_PLUGIN, DRA_DRIVER, ON_GPU1, pod_spec
from rig.playbook import kill_at, write_play
from rig.roll import EMPTIED, RECORD

pytestmark = pytest.mark.xdist_group("roll")


def test_a_roll_waits_for_a_job_and_keeps_a_service_within_its_budget(nodes, cluster, site):
    wanted = site.other_release()
    site(rocm_version=site.level())
    assert not any("eviction" in path for _verb, path in cluster.requests())
    eventually(lambda: len(cluster.running(AMD)) == 2, "the plugins")
    cluster.advertise("gpu1", 3)
    cluster.add_job("train", pod_spec(gpu=True, **ON_GPU1))
    cluster.add_controller("replicasets", "serve", pod_spec(gpu=True), 2)
    cluster.add_controller("replicasets", "web", pod_spec(), 1)
    cluster.add_budget("serve", 1)
    before = cluster.running()

    plan = site("--check", rocm_version=wanted)
    assert "Would be drained: gpu[1:2]" in plan.summary
    assert all(f"default/{pod}" in plan.summary for pod in cluster.running("serve"))
    assert "wait for default/train-" in plan.summary
    assert "default/web" not in plan.summary
    assert "is in use" not in plan.text
    assert (cluster.running(), site.traces()) == (before, IN_SERVICE)

    seen = []

    def watch(line):
        if "gpu1: waiting up to" in line and "default/train-" in line:
            cluster.end_pods("train")
        if EMPTIED in line:
            [out] = (name for name in nodes if cluster.is_cordoned(name))
            seen.append((out, set(cluster.running("serve").values()), site.agent_runs(out)))

    run = site(rocm_version=wanted, watch=watch)
    assert seen == [("gpu2", {"gpu1"}, False), ("gpu1", {"gpu2"}, False)]  # the idle one first
    assert "Hosts: 2 changed" in run.summary
    assert cluster.job_outcome("train") == "Complete"
    for name in nodes:
        assert (nodes.release(name), site.traces(name)) == (wanted, IN_SERVICE)
        assert wanted in cluster.labels(name).values()
    assert [name[:3] for name in cluster.running() if name in before] == ["web"]


def test_the_order_is_that_of_the_pods_deadlines(nodes, cluster, site):
    site.level()
    cluster.add_job("long", pod_spec("gpu1", gpu=True, activeDeadlineSeconds=5 * 86400))
    cluster.add_job("short", pod_spec("gpu2", gpu=True, activeDeadlineSeconds=3 * 3600))
    run = partial(site, rocm_version=site.other_release(), gpu_maintenance_timeout=0)

    assert "Order: gpu2 (empty in 3 h); gpu1 (empty in 5 days)." in run("--check").summary
    try:
        assert "Hosts: 1 not run, 1 waiting" in run(fails=True).summary
        assert "the window of 1 is taken by gpu2" in run("--limit=gpu1", fails=True).summary
        assert list(map(cluster.is_cordoned, nodes)) == [False, True]
    finally:
        nodes["gpu2"].sh(f"rm -f {RECORD}")


def test_maintain_runs_its_tasks_on_a_node_without_any_pod(nodes, cluster, site, tmp_path):
    cluster.add_controller("replicasets", "web", pod_spec(**ON_GPU1))
    cluster.add_job("convert", pod_spec(**ON_GPU1))
    (tmp_path / "flash.yml").write_text("- {name: Flash, ansible.builtin.ping: }")
    seen = []

    def watch(line):
        if "waiting up to" in line and "default/convert-" in line:
            cluster.end_pods("convert")
        if ": Flash]" in line:
            seen.append((cluster.is_cordoned("gpu1"), cluster.running()))

    wish = {"gpu_maintenance_tasks": str(tmp_path / "flash.yml"), "gpu_drain": None}
    site("--limit=gpu1", playbook="gpufleet.node.maintain", watch=watch, **wish)

    assert (seen, cluster.job_outcome("convert")) == ([(True, {})], "Complete")
    assert site.traces() == IN_SERVICE


def test_pods_in_the_way_are_named_and_nothing_changes(nodes, cluster, site):
    cluster.add_controller("replicasets", "serve", pod_spec(gpu=True, **ON_GPU1))
    cluster.add_budget("serve", 1)
    cluster.add_pod("bare", pod_spec("gpu2", gpu=True))
    releases = list(map(nodes.release, nodes))

    run = site(rocm_version="7.2.2", gpu_maintenance_timeout=3, fails=True)

    assert "gpu_maintenance_force" in run.text.partition("PLAY [Change")[0]
    assert "gpu1: waiting up to" in run.text
    assert "The disruption budget serve" in run.summary
    assert "Hosts: 1 waiting, 1 refused" in run.summary
    assert "deb" in nodes["gpu1"].sh("find /var/cache/gpufleet-rocm-downloads -name '*.deb'")
    assert list(map(nodes.release, nodes)) == releases
    assert list(map(site.traces, nodes)) == [IN_SERVICE] * 2


def test_without_gpu_drain_nothing_changes_under_a_gpu_pod(nodes, cluster, site, tmp_path):
    """The pod has not opened /dev/kfd, so only the cluster knows of it."""
    cluster.add_job("train", pod_spec(gpu=True, **ON_GPU1))
    gpu1, wanted = nodes["gpu1"], site.other_release()
    undrained = partial(site, "--limit=gpu1", rocm_version=wanted, gpu_drain=None)
    mirror = {name[5:]: value for name, value in gpu1.variables.items() if name[:5] == "rocm_"}

    def refused(task, cause="Kubernetes has work here: default/train-"):
        said = f"'{cause}' in ansible_failed_result.msg"
        return {"block": [task], "rescue": [{"assert": {"that": said}}]}

    def install(version):
        return {"gpufleet.node.rocm_release": {**mirror, "version": version, "sysroot": SYSROOT}}

    in_background = {"async": 120, "poll": 1}
    tasks = [
        refused({"include_role": {"name": "gpufleet.node.rocm"}}),
        refused(install(wanted)),
        refused(install(wanted) | in_background, "not drained and empty"),
        install(nodes.release("gpu1")) | in_background,
    ]
    gpu1.sh("systemctl stop gpuagent")
    try:
        run = undrained(fails=True)
        alone = undrained(playbook=write_play(tmp_path, {"tasks": tasks}))
    finally:
        gpu1.sh("systemctl start gpuagent")

    assert "Hosts: 1 refused" in run.summary
    assert "Kubernetes has work here: default/train-" in run.summary
    assert alone.count("rescued") == 3
    assert (site.other_release(), site.traces()) == (wanted, IN_SERVICE)
    assert cluster.running("train")


def test_a_job_that_starts_after_the_wait_is_waited_for_too(nodes, cluster, site):
    wanted, seen = site.other_release(), []

    def uncordon():
        cluster.kubectl("uncordon", "gpu1")
        cluster.add_job("late", pod_spec(gpu=True, **ON_GPU1))

    with site.before_the_change(uncordon) as options:
        stand_still = options.pop("watch")

        def watch(line):
            stand_still(line)
            if "waiting up to" in line and "default/late-" in line:
                seen.append((cluster.is_cordoned("gpu1"), site.other_release()))
                cluster.end_pods("late")

        site("--limit=gpu1", rocm_version=wanted, watch=watch, **options)

    assert seen == [(True, wanted)]
    assert cluster.job_outcome("late") == "Complete"
    assert (nodes.release("gpu1"), site.traces()) == (wanted, IN_SERVICE)


def test_a_killed_run_is_finished_by_the_next_that_can(nodes, cluster, site):
    cluster.add_job("train", pod_spec(gpu=True, **ON_GPU1))
    wanted = site.other_release()
    run = partial(site, "--limit=gpu1", rocm_version=wanted)

    run(gpu_maintenance_evict_jobs=True, watch=kill_at(EMPTIED), fails=True)
    assert cluster.job_outcome("train") == "Failed"
    cluster.add_controller("replicasets", "serve", pod_spec(gpu=True, **ON_GPU1), 0)
    cluster.kubectl("scale", "replicaset", "serve", "--replicas=1")

    assert "A roll has left it out of service" in run("--skip-tags=rocm", fails=True).summary
    assert (cluster.is_cordoned("gpu1"), cluster.running("serve")) == (True, {})

    assert "give back gpu1" in run(gpu_drain=None).summary
    assert (nodes.release("gpu1"), site.traces()) == (wanted, IN_SERVICE)
    assert eventually(lambda: cluster.running("serve"), "the pod to start")


@pytest.mark.parametrize(
    ("gpu_drain", "advertiser"),
    [("kubernetes", DRA_DRIVER), (None, DEVICE_PLUGIN)],
    ids=["dra", "undrained"],
)
def test_the_cluster_learns_of_new_partitions(nodes, cluster, site, gpu_drain, advertiser):
    gpu1, seen = nodes["gpu1"], []
    gpu1.sh(f"rm -r {SYSROOT}; systemctl {'start' if gpu_drain else 'stop'} gpuagent")
    gpu1.host.upload(partial(Driver, gpus=2), SYSROOT)
    cluster.add_controller("daemonsets", "advertiser", advertiser)
    before = cluster.running()

    def watch(line):
        if "its GPUs to be advertised" in line:
            seen.append(cluster.is_cordoned("gpu1"))
            cluster.publish_slice("gpu1")

    try:
        run = site("--limit=gpu1", gpu_drain=gpu_drain, gpu_partition_compute="cpx", watch=watch)
    finally:
        site.mend()
        gpu1.sh("systemctl start gpuagent")

    assert ("drain gpu1" in run.summary) == bool(gpu_drain)
    assert seen == [True] * bool(gpu_drain)
    assert cluster.labels("gpu1")["gpufleet.node/partition-mode"].lower().startswith("cpx")
    assert len(cluster.running("advertiser")) == 1
    assert cluster.running("advertiser") != before
    assert site.traces() == IN_SERVICE
