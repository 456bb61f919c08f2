"""The check's cordon, with a kubelet's rights under the Node authorizer and NodeRestriction."""

import json
from base64 import b64decode
from pathlib import Path

import pytest
import yaml

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._base.plan import Impact
from ansible_collections.gpufleet.node.plugins.module_utils._health.kubelet import Kubelet
from ansible_collections.gpufleet.node.plugins.module_utils._health.kubelet_api import Api
from ansible_collections.gpufleet.node.plugins.module_utils._health.kubernetes import Node, follow
from ansible_collections.gpufleet.node.plugins.module_utils._health.verdict import Fault, Verdict
from ansible_collections.gpufleet.node.plugins.plugin_utils._kubernetes.eviction import Rules
from ansible_collections.gpufleet.node.plugins.plugin_utils._roll.kubernetes import Kubernetes
from ansible_collections.gpufleet.node.plugins.plugin_utils._roll.session import connected
from rig.kubernetes import NODES, ControlPlane

pytestmark = pytest.mark.xdist_group("cordon")
NAME = "ip-10-0-0-7.internal"
WELL, UNKNOWN = Verdict(2, [], [], []), Verdict(2, [], [], ["The memory is damaged."])
SICK = Verdict(2, [Fault("ecc", "A", "")], [], [])
FLAPPING = Verdict(2, [Fault("rdma", "B", "", inferred=True)], [], [])


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("cluster"), controllers=False) as started:
        started.kubelet = Kubelet(started.kubelets_kubeconfig(NAME), "gpu1")
        yield started


@pytest.fixture
def cluster(running):
    running.reset()
    running.add_nodes(NAME, "gpu1")
    return running


def cordoned(cluster):
    nodes = cluster.call("GET", NODES)["items"]
    return [node["metadata"]["name"] for node in nodes if node["spec"].get("unschedulable")]


def after(cluster, verdict):
    follow(Node(cluster.kubelet), verdict)
    return cordoned(cluster) == [NAME]


def test_these_are_no_more_than_a_kubelets_rights(cluster):
    api, taint = Api(cluster.kubelet), {"key": "sick", "effect": "NoSchedule"}
    body = {"apiVersion": "v1", "kind": "Node", "spec": {"taints": [taint]}}

    with pytest.raises(GpuError, match="forbidden"):
        api.request("GET", NODES)
    with pytest.raises(GpuError, match="not allowed to modify taints"):
        api.request("PATCH", f"{NODES}/{NAME}?fieldManager=test", body)


def test_only_a_certain_fault_cordons_and_only_a_verdict_lifts(cluster):
    verdicts = (FLAPPING, UNKNOWN, SICK, SICK, UNKNOWN, Verdict(0, [], [], []), WELL, WELL)

    assert [after(cluster, each) for each in verdicts] == [False] * 2 + [True] * 4 + [False] * 2

    assert [verb for verb, path in cluster.writes() if "selfsubject" not in path] == ["patch"] * 2
    assert "annotations" not in cluster.call("GET", f"{NODES}/{NAME}")["metadata"]


@pytest.mark.parametrize("known", ["every manager", "only the others", "no manager"])
def test_a_persons_cordon_stays(cluster, known):
    path = f"{NODES}/{NAME}"
    others = cluster.call("GET", path)["metadata"]["managedFields"]
    cluster.kubectl("cordon", NAME)
    if managers := {"only the others": others, "no manager": [{}]}.get(known):
        cluster.call("PATCH", path, {"metadata": {"managedFields": managers}})

    assert [after(cluster, each) for each in (WELL, SICK, SICK, WELL)] == [True] * 4


def test_a_sick_node_that_a_person_uncordons_goes_out_again(cluster):
    after(cluster, SICK)
    cluster.kubectl("uncordon", NAME)

    assert [after(cluster, each) for each in (SICK, WELL)] == [True, False]


@pytest.mark.parametrize("last", ["roll", "health"])
def test_the_roll_and_the_check_each_lift_their_own(cluster, last):
    with connected(cluster.kubeconfig(), None) as api:
        roll = Kubernetes(api, NAME, Rules(False, False, False, ""))
        after(cluster, SICK)
        roll.drain("roll", "changing rocm (GPUs: 2)", Impact.GPU)
        assert roll.observe().reason == "gpufleet: changing rocm (GPUs: 2); gpu-health: ecc A"
        lifts = {"roll": lambda: roll.give_back("roll"), "health": lambda: after(cluster, WELL)}

        lifts.pop("health" if last == "roll" else "roll")()
        assert (cordoned(cluster), roll.observe().marks.holder) == ([NAME], last)
        lifts[last]()

    assert cordoned(cluster) == []


def as_kubeadm_leaves_it(folder, certificate, key):
    (folder / "current.pem").write_text(certificate + key)
    return {"client-certificate": "current.pem", "client-key": str(folder / "current.pem")}


def from_a_program(folder, certificate, key):
    status = {"clientCertificateData": certificate, "clientKeyData": key}
    (folder / "answer").write_text(json.dumps({"status": status}))
    plugin = {"command": "sh", "args": ["-c", 'cat "$FILE"']}
    env = [{"name": "FILE", "value": str(folder / "answer")}]
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "env": env, **plugin}}


@pytest.mark.parametrize("user", [as_kubeadm_leaves_it, from_a_program])
def test_credentials_as_clusters_keep_them(cluster, tmp_path, user):
    config = yaml.safe_load(Path(cluster.kubelet.kubeconfig).read_text())
    (own,) = config["users"]
    pair = (b64decode(own["user"][f"client-{n}-data"]).decode() for n in ("certificate", "key"))
    own["user"] = user(tmp_path, *pair)
    (tmp_path / "config").write_text(yaml.safe_dump(config), newline="\r\n")

    follow(Node(Kubelet(str(tmp_path / "config"), "gpu1")), SICK)

    assert cordoned(cluster) == [NAME]


def test_with_other_credentials_the_node_has_the_hosts_name(cluster):
    follow(Node(Kubelet(cluster.kubeconfig(), "gpu1")), SICK)

    assert cordoned(cluster) == ["gpu1"]


def test_an_error_quotes_no_key_and_makes_no_node(cluster, tmp_path):
    (tmp_path / "config").write_text("client-key-data: s3cret: x")
    with pytest.raises(GpuError, match=r"no complete kubeconfig\.$"):
        Node(Kubelet(str(tmp_path / "config"), "gpu1"))

    cluster.reset()
    with pytest.raises(GpuError, match="not found"):
        after(cluster, SICK)
    assert cluster.call("GET", NODES)["items"] == []
