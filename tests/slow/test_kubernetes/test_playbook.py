"""The playbook, end to end, against a real control plane. The hosts are replayed machines."""

import json
import os
import sys

import pytest
import yaml

from rig import machines
from rig.hosts import Container
from rig.kubernetes import AMD, NODES, NVIDIA, free_ports
from rig.kubernetes_requests import gaudi
from rig.playbook import play
from rig.shell import PROJECT

pytestmark = pytest.mark.xdist_group("kubernetes")

FLEET = {
    "cpu": machines.cpu,
    "mi300x": machines.mi300x,
    "azure": machines.azure_mi300x_vf,
    "h100": machines.h100,
    "gaudi": gaudi,
}


@pytest.fixture(scope="module")
def inventory(tmp_path_factory):
    roots = tmp_path_factory.mktemp("machines")
    for name, machine in FLEET.items():
        machine(roots / name)

    def hosts(*names, **variables):
        return {
            name: {
                "ansible_connection": "local",
                "ansible_python_interpreter": sys.executable,
                "is_kubernetes_node": True,
                "gpu_sysroot": str(roots / name),
                **variables,
            }
            for name in names or FLEET
        }

    return hosts


def run(hosts, *args, **options):
    return play(hosts, *args, **{"playbook": "gpufleet.node.kubernetes", **options})


def write_playbook(folder, **keywords):
    path = folder / "playbook.yml"
    path.write_text(json.dumps([{"hosts": "all", "gather_facts": False, **keywords}]))
    return path


def test_a_mixed_cluster_under_the_documented_rights(plane, inventory):
    plane.kubectl("apply", "--filename", PROJECT / "examples/kubernetes/rbac.yml")
    token = plane.kubectl("create", "token", "gpufleet", "--namespace", "kube-system").strip()
    plane.add_nodes(*FLEET, "not-in-the-inventory")
    plane.set_labels("cpu", {"vendor": "nvidia"})
    hosts = inventory(gpu_kubernetes_kubeconfig=plane.kubeconfig(token=token))

    preview = run(hosts, "--check", "--diff")
    assert plane.writes() == []
    assert preview.changed == 1
    for line in ("-vendor=nvidia", "+vendor=cpu", f"+++ after: daemonset/kube-system/{AMD}"):
        assert f"\n{line}\n" in preview.output
    assert "image: docker.io/rocm/k8s-device-plugin:" in preview.output

    first = run(hosts, "-vvv")
    assert token not in first.output
    assert "No GPU has the amdgpu driver" in first.text
    vendors = {name: plane.labels(name)["vendor"] for name in FLEET}
    assert vendors == dict(zip(FLEET, ("cpu", "amd", "amd", "nvidia", "unknown")))
    assert plane.labels("azure")["amd.com/gpu.product-name"] == "AMD_Instinct_MI300X_VF"
    assert plane.pod_nodes(AMD) == ["azure", "mi300x"]
    assert plane.pod_nodes(NVIDIA) == ["h100"]
    assert sum(path.startswith(NODES) for _verb, path in plane.writes()) == len(FLEET)

    assert run(hosts).changed == 0
    assert [verb for verb, _path in plane.requests()] == ["list", "list"]

    limited = run(hosts, "--limit", "h100", "-e", "gpu_kubernetes_nvidia_plugin=false")
    assert "a run with --limit does not remove it" in limited.text
    assert plane.writes() == []

    run(hosts, "-e", "gpu_kubernetes_nvidia_plugin=false")
    assert list(plane.daemon_sets()) == [AMD]


def test_hosts_in_trouble_keep_their_labels_and_stop_no_other(plane, inventory, tmp_path):
    plane.add_nodes("mi300x", "azure", "h100")
    cache = {"ANSIBLE_CACHE_PLUGIN": "jsonfile", "ANSIBLE_CACHE_PLUGIN_CONNECTION": str(tmp_path)}
    kubeconfig = plane.kubeconfig()
    run(inventory("mi300x", "azure", gpu_kubernetes_kubeconfig=kubeconfig), env=cache)
    plane.set_labels("mi300x", {"vendor": "set-since"})
    before = {name: plane.labels(name) for name in ("mi300x", "azure")}

    hosts = inventory("mi300x", "azure", "gaudi", "h100", gpu_kubernetes_kubeconfig=kubeconfig)
    closed = {"ansible_host": "127.0.0.1", "ansible_port": free_ports(1)[0]}
    hosts["mi300x"].update(ansible_connection="ssh", **closed)
    hosts["azure"]["gpu_sysroot"] = str(tmp_path / "gone")
    playbook = write_playbook(
        tmp_path, roles=["gpufleet.node.gpu_kubernetes"], ignore_unreachable=True
    )
    result = run(hosts, playbook=playbook, fails=True, env=cache)

    assert {name: plane.labels(name) for name in before} == before
    assert "gaudi matches no Node" in result.output
    assert result.count("failed") == 2
    assert plane.labels("h100")["vendor"] == "nvidia"
    assert len(plane.call("GET", NODES)["items"]) == 3


def test_each_host_speaks_for_itself(plane, inventory, tmp_path):
    """The first host, whose variables run_once would take, is no Kubernetes node at all."""
    plane.add_nodes("cpu", "worker-7", "azure")
    hosts = {
        **inventory("cpu", is_kubernetes_node=None),
        **inventory(
            "mi300x",
            "azure",
            gpu_kubernetes_kubeconfig=plane.kubeconfig(),
            gpu_kubernetes_vendor_label="example.org/gpu",
        ),
    }
    hosts["mi300x"].update(gpu_kubernetes_node_name="worker-7", gpu_kubernetes_amd_labels="false")
    hosts["mi300x"]["gpu_access_device_plugin_package"] = ""
    entry = "Package: amd-k8s-device-plugin\nStatus: install ok installed\nVersion: 1\n"
    (tmp_path / "status").write_text(f"{entry}Architecture: all\n")

    run(hosts, env={"DPKG_ADMINDIR": str(tmp_path)})

    assert len(plane.labels("cpu")) == 2
    assert plane.labels("worker-7")["example.org/gpu"] == "amd"
    assert not any("amd.com" in key for key in plane.labels("worker-7"))
    assert plane.labels("azure")["gpufleet.node/host-device-plugin"] == "true"
    assert plane.pod_nodes(AMD) == ["worker-7"]


def test_the_label_names_the_active_release_and_false_takes_it_off(plane):
    plane.add_nodes("gpu1")
    before, host = plane.labels("gpu1"), Container(f"gpufleet-labels-{os.getpid()}")
    try:
        host.start("debian12", "mi210").sh("""cd /opt
            for v in 6.2.4 6.4.3; do mkdir -p rocm-$v/.info; echo $v-1 > rocm-$v/.info/version; done
            ln -s rocm-6.2.4 rocm""")
        variables = {**host.variables(), "gpu_kubernetes_kubeconfig": plane.kubeconfig()}

        run({"gpu1": {**variables, "is_kubernetes_node": True}})
        assert plane.labels("gpu1")["gpufleet.node/rocm-version"] == "6.2.4"

        play({"gpu1": {**variables, "is_kubernetes_node": False}})
        assert plane.labels("gpu1") == before
    finally:
        host.remove()


@pytest.mark.parametrize("keyword", ["import_role", "include_role"])
def test_the_role_can_be_skipped_on_the_first_host(plane, inventory, tmp_path, keyword):
    plane.add_nodes("cpu", "h100")
    role = {
        keyword: {"name": "gpufleet.node.gpu_kubernetes"},
        "when": "inventory_hostname != 'cpu'",
    }
    rescue = {"debug": {"msg": "Rescued: {{ ansible_failed_result.msg }}"}}
    tasks = [{"block": [role], "rescue": [rescue]}]
    hosts = inventory("cpu", "gaudi", "h100", gpu_kubernetes_kubeconfig=plane.kubeconfig())

    result = run(hosts, playbook=write_playbook(tmp_path, tasks=tasks))

    assert "Rescued: gaudi matches no Node" in result.output
    assert result.count("rescued") == 1
    assert (plane.labels("cpu").get("vendor"), plane.labels("h100")["vendor"]) == (None, "nvidia")


def test_site_labels_nodes_and_puts_the_trouble_in_its_table(plane, inventory):
    """No host has an AMD GPU, so site.yml changes nothing on this machine."""
    plane.add_nodes("cpu", "h100")
    hosts = inventory(
        *("cpu", "h100", "gaudi"),
        ansible_become=False,
        gpu_kubernetes_kubeconfig=plane.kubeconfig(),
        gpu_kubernetes_nvidia_plugin=False,
    )

    result = run(hosts, "--tags", "gpu_kubernetes", playbook="site.yml", fails=True)
    table = result.text.split("Show the fleet")[1]

    assert [plane.labels(name)["vendor"] for name in ("cpu", "h100")] == ["cpu", "nvidia"]
    assert "gaudi matches no Node" in table
    assert "No device plugin runs here" in table


def test_the_folder_holds_what_would_be_applied(plane, inventory, tmp_path):
    plane.add_nodes("mi300x", "h100")
    options = {"gpu_kubernetes_pull_secrets": ["login"], "gpu_kubernetes_registry": "mirror.test"}
    hosts = inventory("mi300x", "h100", **options)

    # Without a kubeconfig, not even the environment's one is used.
    ambient = {"KUBECONFIG": plane.kubeconfig()}
    written = run(hosts, "-e", f"gpu_kubernetes_manifest_dir={tmp_path}", env=ambient)
    assert plane.requests() == []
    assert "gpu_kubernetes_kubeconfig is not set" in written.text
    assert yaml.safe_load((tmp_path / f"{AMD}.yaml").read_text())["kind"] == "DaemonSet"

    plane.kubectl("apply", "--server-side", "--field-manager=gpufleet.node", "--filename", tmp_path)
    run(hosts, "-e", f"gpu_kubernetes_kubeconfig={plane.kubeconfig()}")
    assert all(path.startswith(NODES) for _verb, path in plane.writes())
    assert sorted(plane.daemon_sets()) == [AMD, NVIDIA]


def test_a_missing_client_library_is_named(plane, inventory, tmp_path):
    (tmp_path / "kubernetes.py").write_text("raise ModuleNotFoundError('kubernetes')")
    hosts = inventory("cpu", gpu_kubernetes_kubeconfig=plane.kubeconfig())

    result = run(hosts, fails=True, env={"PYTHONPATH": str(tmp_path)})

    assert "required Python library (kubernetes)" in result.output
