"""The DaemonSets, as the real server stores them and the real controller places their pods."""

import pytest

from rig.kubernetes import AMD, NVIDIA, daemon_set_path
from rig.kubernetes_proxy import proxy
from rig.kubernetes_requests import converge, foreign_daemon_set, h100_without_driver, node
from rig.machines import h100, mi210, mi300x

pytestmark = pytest.mark.xdist_group("kubernetes")


def pod(plane, name):
    return plane.daemon_sets()[name]["spec"]["template"]["spec"]


def test_every_option_reaches_the_server_and_is_stable_there(plane):
    taints = [{"key": "dedicated", "value": "ml", "effect": "NoSchedule"}]
    plane.add_nodes("amd", "nvidia", labels={"pool": "8"}, spec={"taints": taints})
    plane.add_nodes("elsewhere")
    plane.add_nodes("tainted", labels={"pool": "8"}, spec={"taints": [{**taints[0], "key": "db"}]})
    hosts = {"amd": mi210, "nvidia": h100, "elsewhere": mi210, "tainted": mi210}
    options = {
        "node_selector": {"pool": 8},
        "tolerations": [{"key": "dedicated", "operator": "Exists", "value": "", "effect": None}],
        "registry": "mirror.test:5000/gpu",
        "pull_secrets": ["one", "two"],
        "nvidia_runtime_class": "nvidia",
        "resources": {"requests": {"cpu": 0.5}, "limits": {"memory": "1024Mi"}},
    }
    report = converge(plane.kubeconfig(), hosts, **options)

    assert plane.pod_nodes(AMD) == ["amd"]
    assert sorted(report.notes) == ["elsewhere", "tainted"]
    assert "selects pool=8" in report.notes["elsewhere"][0]
    assert "taint db" in report.notes["tainted"][0]
    nvidia = pod(plane, NVIDIA)
    assert nvidia["runtimeClassName"] == "nvidia"
    assert nvidia["imagePullSecrets"] == [{"name": "one"}, {"name": "two"}]
    assert nvidia["containers"][0]["image"].startswith("mirror.test:5000/gpu/nvidia/")
    assert nvidia["containers"][0]["resources"]["limits"] == {"memory": "1Gi"}

    plane.requests()
    converge(plane.kubeconfig(), hosts, **options)
    assert plane.writes() == []

    converge(plane.kubeconfig(), hosts)
    assert not {"runtimeClassName", "imagePullSecrets"} & pod(plane, NVIDIA).keys()


def test_an_edit_is_undone_but_a_restart_is_no_drift(plane):
    plane.add_nodes("n")
    converge(plane.kubeconfig(), {"n": mi210})
    before = pod(plane, AMD)

    plane.kubectl("-n", "kube-system", "rollout", "restart", f"daemonset/{AMD}")
    assert converge(plane.kubeconfig(), {"n": mi210}).diffs == []

    narrowed = '{"spec": {"template": {"spec": {"nodeSelector": {"a": "b"}}}}}'
    for edit in (
        ("set", "image", f"daemonset/{AMD}", "device-plugin=other:1"),
        (
            "patch",
            "daemonset",
            AMD,
            "-p",
            narrowed,
        ),
    ):
        plane.kubectl("-n", "kube-system", *edit)
        assert pod(plane, AMD) != before
        converge(plane.kubeconfig(), {"n": mi210})
        assert pod(plane, AMD) == before


@pytest.mark.parametrize("switch", ["", True, False])
@pytest.mark.parametrize(("namespace", "name"), [("default", "theirs"), ("kube-system", AMD)])
def test_another_daemon_set_is_never_touched_or_doubled(plane, namespace, name, switch):
    plane.add_nodes("n")
    theirs = foreign_daemon_set(name, "rocm/k8s-device-plugin", namespace)
    plane.call("POST", daemon_set_path(namespace=namespace), theirs)

    report = converge(plane.kubeconfig(), {"n": mi210}, amd_plugin=switch)

    assert not any("daemonsets" in path for _verb, path in plane.writes())
    assert (f"{namespace}/{name} already runs" in str(report.notes)) == (switch is not False)


def test_a_daemon_set_disowned_after_we_looked_is_not_removed(plane):
    plane.add_nodes("n")
    converge(plane.kubeconfig(), {"n": mi210})
    disown = {"metadata": {"labels": {"app.kubernetes.io/managed-by": "helm"}}}

    def race(method, path):
        if method == "DELETE":
            plane.call("PATCH", daemon_set_path(AMD), disown)

    with proxy(plane, race) as kubeconfig:
        assert converge(kubeconfig, {"n": mi210}, amd_plugin=False).failures == {}

    assert list(plane.daemon_sets()) == [AMD]


def test_an_update_outlasts_a_run_of_conflicts(plane):
    plane.add_nodes("n")
    converge(plane.kubeconfig(), {"n": mi210})
    edits = [{"metadata": {"annotations": {"edit": str(number)}}} for number in range(3)]

    def race(method, path):
        if method == "PATCH" and "dryRun" not in path and edits:
            plane.call("PATCH", daemon_set_path(AMD), edits.pop())

    with proxy(plane, race) as kubeconfig:
        report = converge(kubeconfig, {"n": mi210}, amd_image="plugin:2")

    assert (edits, report.failures, len(report.diffs)) == ([], {}, 1)
    assert pod(plane, AMD)["containers"][0]["image"] == "plugin:2"


def test_nvidias_plugin_waits_for_a_driver_and_then_stays(plane):
    plane.add_nodes("n")

    report = converge(plane.kubeconfig(), {"n": h100_without_driver})
    assert plane.daemon_sets() == {}
    assert "Install the driver and NVIDIA's container toolkit" in report.notes["n"][0]

    for machine in (h100, h100_without_driver, mi210):
        converge(plane.kubeconfig(), {"n": machine})
        assert NVIDIA in plane.daemon_sets()


def test_an_amd_node_is_never_silently_without_a_plugin(plane):
    plane.add_nodes("packaged", "bare")
    packaged = {"packaged": node(mi210, has_plugin_package=True)}
    assert converge(plane.kubeconfig(), packaged).notes == {}
    assert plane.daemon_sets() == {}

    report = converge(plane.kubeconfig(), {**packaged, "bare": mi210}, amd_plugin=False)
    assert report.notes == {
        "bare": ["No device plugin runs here: gpu_kubernetes_amd_plugin is false."]
    }


def test_mixed_partition_modes_are_reported_until_the_plugin_names_them(plane):
    def mixed(root):
        mi300x(root, gpus=2).write("0000:05:00.0", {"current_compute_partition": "CPX"})

    hosts = {"mixed": mixed, "uniform": mi300x, "packaged": node(mixed, has_plugin_package=True)}
    plane.add_nodes(*hosts)

    notes = converge(plane.kubeconfig(), hosts).notes
    assert set(notes) == {"mixed", "packaged"}
    assert "differ (cpx_nps1, spx_nps1)" in notes["mixed"][0]
    assert notes["mixed"][0].endswith("set gpu_kubernetes_amd_resource_naming to mixed.")
    assert notes["packaged"][0].endswith("run it with -resource_naming_strategy=mixed.")
    assert "command" not in pod(plane, AMD)["containers"][0]

    assert set(converge(plane.kubeconfig(), hosts, amd_resource_naming="Mixed").notes) == {
        "packaged"
    }
    assert pod(plane, AMD)["containers"][0]["command"][-1] == "-resource_naming_strategy=mixed"
    assert converge(plane.kubeconfig(), hosts, amd_resource_naming="mixed").diffs == []

    report = converge(plane.kubeconfig(), hosts, amd_resource_naming="both")
    assert "Set it to single or mixed" in report.failures["mixed"]


def test_with_a_folder_the_cluster_gets_only_labels(plane, tmp_path):
    plane.add_nodes("n")

    report = converge(plane.kubeconfig(), {"n": mi210}, manifest_dir=str(tmp_path))

    assert (plane.labels("n")["vendor"], plane.daemon_sets()) == ("amd", {})
    assert report.notes == {"n": [f"No device plugin runs here until {tmp_path} is applied."]}


def test_the_vendor_label_moves_only_with_all_of_its_nodes(plane):
    hosts = {"a": mi210, "b": mi210}
    plane.add_nodes(*hosts)
    converge(plane.kubeconfig(), hosts)
    plane.requests()

    for some, limited in (({"a": mi210}, False), ({"a": mi210}, True), (hosts, True)):
        report = converge(plane.kubeconfig(), some, limited=limited, vendor_label="gpu")
        assert "Changing the vendor label from vendor to gpu" in report.failures["a"]
    assert plane.writes() == []

    converge(plane.kubeconfig(), hosts, vendor_label="gpu")
    assert "vendor" not in plane.labels("a")
    assert pod(plane, AMD)["nodeSelector"] == {"kubernetes.io/arch": "amd64", "gpu": "amd"}


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ({"namespace": "absent"}, 'namespaces "absent" not found'),
        ({"tolerations": [{"key": "a", "effect": "Never"}]}, 'Unsupported value: "Never"'),
    ],
)
def test_a_manifest_that_the_server_refuses_stops_the_run_before_any_label(plane, option, cause):
    plane.add_nodes("n")

    assert cause in converge(plane.kubeconfig(), {"n": mi210}, **option).failures["n"]

    assert "vendor" not in plane.labels("n")
