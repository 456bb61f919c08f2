import pytest

from ansible_collections.gpufleet.node.plugins.plugin_utils._kubernetes.nodes import (
    match,
    parse_host,
    parse_node,
)
from rig.kubernetes_requests import node
from rig.machines import cpu


def host(name, hostname="", node_name=""):
    return parse_host(name, node(cpu, hostname=hostname, node_name=node_name))


def nodes(text):
    """Names, each with an optional `=` and its kubernetes.io/hostname label."""
    rows = (word.partition("=") for word in text.split())
    return [
        parse_node(
            {
                "metadata": {
                    "name": name,
                    "uid": name,
                    "resourceVersion": "1",
                    "labels": {"kubernetes.io/hostname": hostname or name},
                }
            }
        )
        for name, _equals, hostname in rows
    ]


@pytest.mark.parametrize(
    ("given", "cluster", "expected"),
    [
        (host("GPU1"), "gpu1 gpu10", "gpu1"),
        (host("10.0.0.1", "gpu1"), "gpu1 10", "gpu1"),
        (host("gpu1.east", "gpu1"), "gpu1.east gpu1.west", "gpu1.east"),
        (host("gpu1.east"), "gpu1 gpu1.west", "gpu1"),
        (host("gpu1"), "gpu1.east gpu2.east", "gpu1.east"),
        (host("alias", "gpu1"), "i-0abc=gpu1", "i-0abc"),
        (host("gpu1", node_name="other"), "gpu1 other", "other"),
    ],
)
def test_a_host_finds_its_node(given, cluster, expected):
    matched, failures = match([given], nodes(cluster))

    assert (matched[given.name].name, failures) == (expected, {})


@pytest.mark.parametrize(
    ("given", "cluster", "message"),
    [
        (host("gpu1.east", "gpu1"), "gpu1.west", "gpu1.east matches no Node"),
        (host("10.0.0.1"), "10.0.0.2 10", "10.0.0.1 matches no Node"),
        (host("gpu1", node_name="typo"), "gpu1", "none is named typo"),
        (host("gpu1"), "gpu1.east gpu1.west", "the Nodes gpu1.east and gpu1.west"),
        (host("gpu1", "gpu2"), "gpu1 gpu2", "the Nodes gpu1 and gpu2"),
    ],
)
def test_no_guess_is_made(given, cluster, message):
    matched, failures = match([given, host("fine")], nodes(f"{cluster} fine"))

    assert list(matched) == ["fine"]
    assert message in failures[given.name]


def test_two_hosts_cannot_share_a_node():
    matched, failures = match([host("a", "gpu1"), host("b", "gpu1")], nodes("gpu1"))

    assert matched == {}
    assert failures["a"] == failures["b"]
    assert "a and b match the same Node, gpu1" in failures["a"]
