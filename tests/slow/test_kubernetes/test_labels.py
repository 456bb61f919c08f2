"""Whose label is whose, as the real server keeps that record."""

from types import SimpleNamespace

import pytest

from ansible_collections.gpufleet.node.plugins.plugin_utils._kubernetes import api
from rig.kubernetes import NODES
from rig.kubernetes_proxy import proxy
from rig.kubernetes_requests import converge, node
from rig.machines import cpu, h100, mi210, mi300x

pytestmark = pytest.mark.xdist_group("kubernetes")

NAME = "amd.com/gpu.product-name"


def before_the_first_write(action):
    pending = [action]

    def intercept(method, path):
        if method == "PATCH" and path.startswith(NODES) and pending:
            pending.pop()()

    return intercept


def test_the_server_accepts_the_labels_of_a_real_machine(plane, captured_machine):
    root, expect = captured_machine
    plane.add_nodes("n")

    assert converge(plane.kubeconfig(), {"n": root}).failures == {}

    assert plane.labels("n").items() >= node(root)["labels"].items()
    assert plane.labels("n")["vendor"] == expect["vendor"]


def test_labels_go_with_the_gpu_and_other_writers_keep_theirs(plane):
    others = {"team": "ml", NAME: "From_the_labeller", "amd.com/gpu.device-id": "74a1"}
    plane.add_nodes("n", labels={**others, "vendor": "nvidia"})
    theirs = plane.labels("n")

    report = converge(plane.kubeconfig(), {"n": mi300x})
    assert plane.labels("n") == {**node(mi300x)["labels"], **theirs, "vendor": "amd"}
    assert f"someone-else set other values for {NAME}," in report.notes["n"][0]

    plane.requests()
    assert converge(plane.kubeconfig(), {"n": mi300x}).diffs == []
    assert plane.writes() == []

    converge(plane.kubeconfig(), {"n": cpu})
    assert plane.labels("n") == {**theirs, "vendor": "cpu", "gpufleet.node/gpu-count": "0"}


def test_a_deleted_label_and_an_overwritten_vendor_come_back(plane):
    plane.add_nodes("n")
    converge(plane.kubeconfig(), {"n": mi210})
    labelled = plane.labels("n")
    plane.set_labels("n", {NAME: None, "vendor": "cpu"})

    converge(plane.kubeconfig(), {"n": mi210})

    assert plane.labels("n") == labelled


def test_a_label_set_while_we_force_the_vendor_is_not_overwritten(plane):
    plane.add_nodes("n", labels={"vendor": "cpu"})
    race = before_the_first_write(lambda: plane.set_labels("n", {NAME: "Just_set"}))

    with proxy(plane, race) as kubeconfig:
        assert converge(kubeconfig, {"n": mi210}).failures == {}

    assert (plane.labels("n")["vendor"], plane.labels("n")[NAME]) == ("amd", "Just_set")


def test_a_node_deleted_under_us_is_not_created_again(plane):
    plane.add_nodes("n")
    race = before_the_first_write(lambda: plane.call("DELETE", f"{NODES}/n"))

    with proxy(plane, race) as kubeconfig:
        report = converge(kubeconfig, {"n": cpu})

    assert plane.call("GET", NODES)["items"] == []
    assert "not found" in report.failures["n"]


def test_labels_that_are_rewritten_on_the_way_are_noticed(plane):
    def send(method, path, body, headers):
        return plane.send(method, path, body.replace(b'"cpu"', b'"amd"'), headers)

    plane.add_nodes("n")
    webhook = SimpleNamespace(send=send, kubeconfig=plane.kubeconfig)

    with proxy(webhook, lambda *_request: None) as kubeconfig:
        assert "did not keep its labels" in converge(kubeconfig, {"n": cpu}).failures["n"]


def test_the_control_plane_is_labelled_only_on_request(plane):
    plane.add_nodes("n", labels={"node-role.kubernetes.io/control-plane": ""})

    report = converge(plane.kubeconfig(), {"n": h100})
    assert plane.writes() == []
    assert "gpu_kubernetes_label_control_plane" in report.notes["n"][0]

    converge(plane.kubeconfig(), {"n": h100}, label_control_plane=True)
    assert plane.labels("n")["vendor"] == "nvidia"


def test_reads_are_paged_and_only_changed_nodes_are_written(plane, monkeypatch):
    monkeypatch.setattr(api, "PAGE_SIZE", 4)
    hosts = {f"n{index}": cpu for index in range(10)}
    plane.add_nodes(*hosts)
    plane.set_labels("n9", node(cpu)["labels"])

    assert converge(plane.kubeconfig(), hosts).failures == {}

    verbs = [verb for verb, path in plane.requests() if path.startswith(NODES)]
    assert verbs == ["list"] * 3 + ["patch"] * 9


def test_the_wait_names_the_nodes_that_lack_gpus(plane):
    def advertise(name, resources):
        plane.call("PATCH", f"{NODES}/{name}/status", {"status": {"allocatable": resources}})

    def split(root):
        mi300x(root, partitions=8)

    hosts = {"partitioned": split, "short": mi210, "late": h100, "cpu": cpu}
    hosts |= {"just-split": split, "just-joined": mi300x}
    plane.add_nodes(*hosts)
    advertise("partitioned", {"amd.com/cpx_nps1": "64"})
    advertise("just-split", {"amd.com/gpu": "8"})
    advertise("just-joined", {"amd.com/gpu": "64"})
    advertise("short", {"amd.com/gpu": "1"})
    reads = []

    def plugin_starts_after_the_first_look(method, path):
        reads.extend([path] if method == "GET" and path.startswith(NODES) else [])
        if len(reads) == 3:
            advertise("late", {"nvidia.com/gpu": "4"})

    with proxy(plane, plugin_starts_after_the_first_look) as kubeconfig:
        report = converge(kubeconfig, hosts, wait=3)

    assert list(report.failures) == ["short", "just-split", "just-joined"]
    assert "advertises 8 GPUs, but has 64 partitions" in report.failures["just-split"]
    assert "advertises 64 GPUs, but has 8 partitions" in report.failures["just-joined"]
    assert "the Node short advertises 1 of its 2 GPUs" in report.failures["short"]
