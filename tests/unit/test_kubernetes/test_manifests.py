import pytest
import yaml

from ansible_collections.gpufleet.node.plugins.plugin_utils._kubernetes import (
    daemonsets,
    fleet,
    manifests,
)
from ansible_collections.gpufleet.node.plugins.plugin_utils._kubernetes.nodes import (
    parse_host,
    parse_node,
)
from ansible_collections.gpufleet.node.plugins.plugin_utils._kubernetes.settings import (
    parse_settings,
)
from rig import machines
from rig.kubernetes import AMD, NVIDIA
from rig.kubernetes_requests import converge, foreign_daemon_set, node, settings

SOCKETS = "/var/lib/kubelet/device-plugins"


def write(folder, **options):
    return converge("", {"n": {}}, manifest_dir=str(folder), **options)


def pod(folder, name):
    return yaml.safe_load((folder / f"{name}.yaml").read_text())["spec"]["template"]["spec"]


def test_each_plugin_has_what_its_maker_gives_it(tmp_path):
    write(tmp_path)
    amd, nvidia = pod(tmp_path, AMD), pod(tmp_path, NVIDIA)
    dropped = {"capabilities": {"drop": ["ALL"]}}

    assert amd["nodeSelector"] == {"vendor": "amd", "kubernetes.io/arch": "amd64"}
    assert [volume["hostPath"]["path"] for volume in amd["volumes"]] == [SOCKETS, "/sys"]
    assert amd["containers"][0]["securityContext"] == {"privileged": True, **dropped}
    assert nvidia["nodeSelector"] == {"vendor": "nvidia"}
    assert [volume["hostPath"]["path"] for volume in nvidia["volumes"]] == [SOCKETS]
    assert nvidia["containers"][0]["securityContext"] == {
        "allowPrivilegeEscalation": False,
        **dropped,
    }
    assert amd["priorityClassName"] == nvidia["priorityClassName"] == "system-node-critical"


def test_the_folder_follows_the_variables(tmp_path):
    folder = tmp_path / "new"
    assert len(write(folder, check=True).diffs) == 2
    assert not folder.exists()

    assert len(write(folder).diffs) == 2
    assert write(folder).diffs == []
    assert write(folder, nvidia_plugin=False, limited=True).diffs == []

    write(folder, nvidia_plugin=False)
    assert [path.name for path in folder.iterdir()] == [f"{AMD}.yaml"]


def test_someone_elses_file_stays(tmp_path):
    theirs = tmp_path / f"{NVIDIA}.yaml"
    theirs.write_text("mine")

    assert "someone else's file" in write(tmp_path).failures["n"]
    assert "Cannot write manifests" in write(theirs).failures["n"]
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        ("docker.io/rocm/plugin:1", "mirror.test/gpu/rocm/plugin:1"),
        ("rocm/plugin:1", "mirror.test/gpu/rocm/plugin:1"),
        ("localhost:5000/plugin:1.2", "mirror.test/gpu/plugin:1.2"),
    ],
)
def test_a_private_registry(image, expected):
    parsed = parse_settings(settings(amd_image=image, registry="mirror.test/gpu/"))

    assert parsed.images["amd"] == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("vendor_label", "a/b/c"),
        ("amd_plugin", "maybe"),
        ("amd_image", "rocm/k8s-device-plugin"),
        ("amd_image", "mirror.test:5000/plugin"),
        ("registry", "https://me:s3cret@mirror.test"),
        ("namespace", "../secrets"),
        ("pull_secrets", "login"),
        ("node_selector", {"vendor": "nvidia"}),
        ("node_selector", {"pool": "a b"}),
        ("tolerations", [{"keys": "a"}]),
        ("resources", {"cpu": "10m"}),
        ("resources", {"requests": {"memory": "64MB"}}),
        ("wait", True),
    ],
)
def test_a_bad_variable_is_named_before_anything_is_written(tmp_path, name, value):
    message = write(tmp_path, **{name: value}).failures["n"]

    assert f"gpu_kubernetes_{name}" in message
    assert "s3cret" not in message
    assert list(tmp_path.iterdir()) == []


def test_nodes_must_agree_in_meaning_and_other_hosts_have_no_say(tmp_path):
    def failures(is_node=True, **changes):
        def request(is_node, **own):
            own = settings(manifest_dir=str(tmp_path), **own)
            return {"is_node": is_node, "kubeconfig": "", "node": {}, "settings": own}

        both = {"a": request(is_node, **changes), "b": request(True, amd_plugin=True)}
        return fleet.converge(both, check=True, limited=False).failures

    assert failures(amd_plugin="yes") == {}
    assert failures(is_node=False, amd_plugin=False) == {}
    assert "a and b differ in gpu_kubernetes_wait" in failures(amd_plugin="yes", wait=9)["b"]


@pytest.mark.parametrize(
    ("name", "image", "host_path", "vendors"),
    [
        ("amdgpu-device-plugin-daemonset", "rocm/k8s-device-plugin", SOCKETS, ["amd"]),
        ("gpus", "mirror.test/amd/plugin:1", SOCKETS, ["amd"]),
        ("nvidia-gpu-device-plugin-large", "gke.test/plugin:1", "/dev", ["nvidia"]),
        ("gpus", "nvcr.io/nvidia/k8s-device-plugin:v0.17.0", SOCKETS, ["nvidia"]),
        ("amdgpu-labeller-daemonset", "rocm/k8s-device-plugin:labeller-latest", "/sys", []),
        ("gpu-feature-discovery", "nvcr.io/nvidia/k8s-device-plugin:v0.17.0", "/sys", []),
        ("rdma-shared-dp", "nvcr.io/nvidia/mellanox/k8s-rdma-shared-dev-plugin", SOCKETS, []),
        ("fpga-device-plugin-amd64", "mirror.test/fpga:1", SOCKETS, []),
        ("nics-device-plugin", "docker.io/rocm/k8s-network-device-plugin:v1.0.0", SOCKETS, []),
        ("gpus", "registry.network.test/rocm/k8s-device-plugin", SOCKETS, ["amd"]),
        ("default-dra-driver", "docker.io/rocm/k8s-gpu-dra-driver:v1.0.1", "/sys", ["amd"]),
        ("kubeletplugin", "mirror.test/k8s-gpu-dra-driver:v1.0.1", "/sys", ["amd"]),
        ("metrics-exporter", "rocm/device-metrics-exporter:v1", "/dev", []),
    ],
)
def test_other_plugins_are_told_from_their_look_alikes(name, image, host_path, vendors):
    existing = [foreign_daemon_set(name, image, host_path=host_path)]

    def others(plugin):
        parsed = parse_settings(settings())
        return daemonsets.plan_daemon_set(plugin, parsed, existing, [], limited=False).others

    assert [vendor for vendor, plugin in manifests.PLUGINS.items() if others(plugin)] == vendors


def plan_beside(vendor, machine, *existing):
    host, plugin = parse_host("n", node(machine)), manifests.PLUGINS[vendor]
    parsed = parse_settings(settings())
    return daemonsets.plan_daemon_set(plugin, parsed, list(existing), [host], limited=False)


@pytest.mark.parametrize(
    ("containers", "deployed"),
    [(["compute-domains", "gpus"], False), (["compute-domains"], True)],
)
def test_nvidias_plugin_is_not_deployed_beside_a_dra_driver_for_gpus(containers, deployed):
    image = "nvcr.io/nvidia/k8s-dra-driver-gpu:v25.3.0"
    dra = foreign_daemon_set("nvidia-dra-driver-gpu-kubelet-plugin", image)
    dra["spec"]["template"]["spec"]["containers"] = [
        {"name": n, "image": image} for n in containers
    ]
    plan = plan_beside("nvidia", machines.h100, dra)

    assert bool(plan.wanted) == deployed
    assert ("runs NVIDIA's DRA driver" in str(plan.note)) != deployed


def test_a_plugin_that_already_runs_beside_a_dra_driver_stays_and_is_reported():
    dra = foreign_daemon_set("default-dra-driver", "rocm/k8s-gpu-dra-driver:v1.0.1")
    plan = plan_beside("amd", machines.mi210, plan_beside("amd", machines.mi210).wanted, dra)

    assert not plan.changes
    assert "handed out twice" in plan.note

    packaged = parse_host("n", node(machines.mi210, has_plugin_package=True))
    its_node = parse_node({"metadata": {"name": "n", "uid": "n", "resourceVersion": "1"}})
    [note] = daemonsets.host_notes(plan, parse_settings(settings()), packaged, its_node)
    assert "beside this host's own device plugin" in note
