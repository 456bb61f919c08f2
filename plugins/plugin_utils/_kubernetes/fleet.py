"""Serve every host of a play in one go, though they may belong to several clusters."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from tempfile import TemporaryDirectory

from .api import Api
from .cluster import Cluster, list_nodes
from .folder import write_manifests
from .nodes import match, parse_host
from .report import Report
from .settings import Object, optional, shared_settings


def converge(requests: Mapping[str, Object], check: bool, limited: bool) -> Report:
    """Each host's request has is_node, off, kubeconfig, context, settings and node."""
    return _serve(requests, check=check, limited=limited, rehearse=False)


def preflight(requests: Mapping[str, Object], limited: bool) -> Report:
    """Check mode, in which the server also judges our rights and manifests. Nothing is stored."""
    return _serve(requests, check=True, limited=limited, rehearse=True)


def _serve(requests: Mapping[str, Object], *, check: bool, limited: bool, rehearse: bool) -> Report:
    report = Report()
    folders: dict[str, dict[str, Object]] = defaultdict(dict)
    clusters: dict[tuple[str, str | None], dict[str, Object]] = defaultdict(dict)
    for host, request in requests.items():
        if folder := optional(request["settings"]["manifest_dir"]):
            folders[folder][host] = request
        if request["node"]:
            clusters[str(request["kubeconfig"]), optional(request["context"])][host] = request
        elif request["is_node"] and not optional(request["kubeconfig"]):
            report.note([host], "The Node gets no labels: gpu_kubernetes_kubeconfig is not set.")

    for folder, members in folders.items():
        with report.failing(members):
            settings = shared_settings(_settings(members))
            write_manifests(folder, settings, list(members), report, check=check, limited=limited)
    # Ansible's workers skip the exit handler with which the client would remove its key files.
    with TemporaryDirectory() as scratch:
        for (kubeconfig, context), members in clusters.items():
            hosts = [
                parse_host(host, request["node"], off=request.get("off", False))
                for host, request in members.items()
            ]
            agreed = None
            with report.failing(members):
                agreed = shared_settings(_settings(members))
            with report.failing(members):
                api = Api(kubeconfig, context, scratch)
                nodes = list_nodes(api)
                matched, failures = match((host for host in hosts if not host.off), nodes)
                for host, reason in failures.items():
                    report.fail([host], reason)
                if agreed:
                    cluster = Cluster(api, agreed, report, check, limited, rehearse)
                    cluster.converge(hosts, nodes, matched)
    return report


def _settings(members: Mapping[str, Object]) -> dict[str, Object]:
    """Other hosts have a say only where there is no Kubernetes node, as for a folder alone."""
    nodes = [host for host, request in members.items() if request["is_node"]]
    return {host: members[host]["settings"] for host in nodes or members}
