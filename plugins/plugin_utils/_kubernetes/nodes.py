"""Pair inventory hosts with Nodes, and work out which labels are ours to set."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, TypedDict

from ...module_utils._base.values import text
from .api import Api
from .labels import HOST_PLUGIN_LABEL, PARTITION_MODE_LABEL, Labels
from .ownership import is_ours, label_keys
from .settings import Object

_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")


class Identity(TypedDict):
    """What a host has said of itself, and the labels that follow from that."""

    hostname: str
    has_plugin_package: bool
    node_name: object
    vendor: str
    drivers: list[str | None]
    labels: Labels


class Request(TypedDict):
    """What one host asks of its cluster."""

    is_node: bool
    off: bool
    kubeconfig: object
    context: object
    settings: Object  # the role's variables that hold for the whole cluster
    node: Identity | None


class Host(NamedTuple):
    name: str  # in the inventory
    hostname: str
    node_name: str | None
    vendor: str
    drivers: list[str | None]  # one for each GPU of that vendor
    labels: Labels
    off: bool = False  # is_kubernetes_node is false, so our labels must go

    @property
    def runs_own_plugin(self) -> bool:
        return HOST_PLUGIN_LABEL in self.labels

    @property
    def mixed_modes(self) -> list[str]:
        """The GPUs' partition modes, if they differ."""
        counted = f"{PARTITION_MODE_LABEL}."
        return [key.removeprefix(counted) for key in self.labels if key.startswith(counted)]


class Node(NamedTuple):
    name: str
    uid: str
    version: str
    labels: Labels
    our_keys: set[str]
    other_writers: dict[str, str]  # by label key
    taints: list[Object]
    allocatable: dict[str, str]

    @property
    def is_control_plane(self) -> bool:
        return any(key in self.labels for key in _CONTROL_PLANE)


class Relabelling(NamedTuple):
    claim: Labels  # what we apply: the server removes whatever else was ours alone
    result: Labels  # all of the Node's labels afterwards
    contested: dict[str, str]  # keys that keep another writer's different value, and who that is


def parse_host(name: str, raw: Identity, *, off: bool = False) -> Host:
    node_name, hostname = text(raw["node_name"]), str(raw["hostname"])
    if off:
        return Host(name, hostname, node_name, raw["vendor"], [], {}, off)
    labels = raw["labels"]
    if raw["vendor"] == "amd" and raw["has_plugin_package"]:
        labels = {**labels, HOST_PLUGIN_LABEL: "true"}
    return Host(name, hostname, node_name, raw["vendor"], raw["drivers"], labels)


def parse_node(raw: Object) -> Node:
    metadata = raw["metadata"]
    entries = metadata.get("managedFields", [])
    return Node(
        metadata["name"],
        metadata["uid"],
        metadata["resourceVersion"],
        metadata.get("labels", {}),
        {key for entry in entries if is_ours(entry) for key in label_keys(entry)},
        {
            key: entry.get("manager", "another writer")
            for entry in entries
            if not is_ours(entry)
            for key in label_keys(entry)
        },
        raw.get("spec", {}).get("taints", []),
        raw.get("status", {}).get("allocatable", {}),
    )


def relabel(node: Node, wanted: Labels, vendor_label: str) -> Relabelling:
    ours_alone = node.our_keys - node.other_writers.keys()
    theirs = {key: value for key, value in node.labels.items() if key not in ours_alone}
    claim = {
        key: value for key, value in wanted.items() if key == vendor_label or key not in theirs
    }
    result = {**theirs, **claim}
    contested = {
        key: node.other_writers.get(key, "another writer")
        for key, value in wanted.items()
        if result[key] != value
    }
    return Relabelling(claim, result, contested)


def match(hosts: Iterable[Host], nodes: list[Node]) -> tuple[dict[str, Node], dict[str, str]]:
    """Return each host's Node, and for the other hosts the reason why they have none."""
    by_name = {node.name: node for node in nodes}
    by_hostname, by_short_name = defaultdict(set), defaultdict(set)
    for node in nodes:
        by_hostname[node.labels.get("kubernetes.io/hostname", "").lower()].add(node.name)
        by_short_name[_short(node.name)].add(node.name)

    def candidates(names: set[str]) -> set[str]:
        if found := names & by_name.keys() or {n for name in names for n in by_hostname[name]}:
            return found
        # One side must lack a domain: gpu1.east is not gpu1.west.
        if any(_short(name) != name for name in names):
            return {_short(name) for name in names} & by_name.keys()
        return {n for name in names for n in by_short_name[name]}

    claimants, failures = defaultdict(list), {}
    for host in hosts:
        names = {name.lower() for name in (host.name, host.hostname) if name}
        found = {host.node_name} & by_name.keys() if host.node_name else candidates(names)
        if len(found) == 1:
            claimants[found.pop()].append(host.name)
        elif found:
            failures[host.name] = (
                f"{host.name} matches the Nodes {' and '.join(sorted(found))}. "
                "Choose one with gpu_kubernetes_node_name."
            )
        else:
            failures[host.name] = (
                f"{host.name} matches no Node: none is named "
                f"{host.node_name or ' or '.join(sorted(names))}. "
                "Join it to the cluster, or set gpu_kubernetes_node_name."
            )
    for name, rivals in claimants.items():
        if len(rivals) > 1:
            reason = f"{' and '.join(rivals)} match the same Node, {name}."
            failures.update(
                dict.fromkeys(rivals, f"{reason} Set gpu_kubernetes_node_name on each.")
            )
    matched = {rivals[0]: by_name[name] for name, rivals in claimants.items() if len(rivals) == 1}
    return matched, failures


def find_node(api: Api, host: str, hostname: str, node_name: str | None) -> tuple[str | None, str]:
    """The name of one host's Node, or else the reason why it has none."""
    nodes = [parse_node(raw) for raw in api.items("/api/v1/nodes")]
    matched, failures = match([Host(host, hostname, node_name, "amd", [], {})], nodes)
    return (matched[host].name, "") if matched else (None, failures[host])


def match_former(hosts: list[Host], nodes: list[Node], taken: Iterable[Node]) -> dict[str, Node]:
    """The Nodes that still have our labels, of hosts that are off. Most such hosts have none."""
    names = {node.name for node in taken}
    matched, _failures = match(hosts, nodes)
    return {host: n for host, n in matched.items() if n.our_keys and n.name not in names}


def _short(name: str) -> str:
    return name if re.fullmatch(r"[0-9.]+", name) else name.partition(".")[0]
