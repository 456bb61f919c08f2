"""What is refused before any host changes, and what an explicit false takes away."""

import pytest

from ansible_collections.gpufleet.node.plugins.plugin_utils._kubernetes import fleet
from rig.kubernetes_requests import converge, requests
from rig.machines import cpu, mi210

pytestmark = pytest.mark.xdist_group("kubernetes")


def off(kubeconfig, hosts, **settings):
    asked = requests(kubeconfig, hosts, **settings)
    return {host: {**request, "is_node": False, "off": True} for host, request in asked.items()}


def test_preflight_lists_the_changes_and_stores_none(plane):
    plane.add_nodes("n")

    report = fleet.preflight(requests(plane.kubeconfig(), {"n": mi210}), False)

    assert report.failures == {}
    assert report.changes == {"n": ["node/n", "daemonset/kube-system/gpufleet-amd-device-plugin"]}
    assert "vendor" not in plane.labels("n")
    assert not plane.daemon_sets()


def test_bad_settings_hide_neither_each_other_nor_a_missing_node(plane):
    asked = requests(plane.kubeconfig(), {"n": mi210}, wait="soon", namespace="Kube System")

    lines = fleet.preflight(asked, False).failures["n"].splitlines()

    causes = [line.split()[0] for line in lines]
    assert causes == ["gpu_kubernetes_namespace", "gpu_kubernetes_wait", "n"]


def test_every_missing_right_is_named_though_no_label_is_due(plane):
    plane.add_nodes("n")
    converge(plane.kubeconfig(), {"n": mi210})
    plane.kubectl("create", "clusterrole", "look", "--verb=list", "--resource=nodes,daemonsets")
    plane.kubectl("create", "clusterrolebinding", "look", "--clusterrole=look", "--user=nobody")
    asked = requests(plane.kubeconfig("nobody"), {"n": mi210}, amd_image="mirror.test/plugin:2")
    try:
        refusal = fleet.preflight(asked, False).failures["n"]
        assert fleet.converge(asked, check=True, limited=False).failures == {}
    finally:
        plane.kubectl("delete", "clusterrolebinding", "look")

    assert 'cannot patch resource "nodes"' in refusal
    assert 'cannot patch resource "daemonsets"' in refusal


def test_off_takes_our_labels_and_nothing_else(plane):
    plane.add_nodes("n", labels={"rack": "7", "amd.com/gpu.vram": "64G"})
    before = plane.labels("n")
    converge(plane.kubeconfig(), {"n": mi210})
    daemon_sets = plane.daemon_sets()
    asked = off(plane.kubeconfig(), {"n": mi210, "never-joined": cpu}, amd_image="other.test/a:1")

    assert fleet.converge(asked, check=True, limited=False).changes == {"n": ["node/n"]}
    assert plane.labels("n")["vendor"] == "amd"
    report = fleet.converge(asked, check=False, limited=False)

    assert (report.failures, report.changes) == ({}, {"n": ["node/n"]})
    assert plane.labels("n") == before
    assert "other.test" not in str(plane.daemon_sets())
    assert len(plane.daemon_sets()) == len(daemon_sets) == 1
    assert fleet.converge(asked, check=False, limited=False).diffs == []


def test_a_namesake_that_is_off_leaves_a_node_its_labels(plane):
    plane.add_nodes("n")
    kubeconfig = plane.kubeconfig()
    both = {**off(kubeconfig, {"n.lab": cpu}), **requests(kubeconfig, {"n": mi210})}
    fleet.converge(both, check=False, limited=False)

    assert fleet.converge(both, check=False, limited=False).diffs == []
    assert plane.labels("n")["vendor"] == "amd"
