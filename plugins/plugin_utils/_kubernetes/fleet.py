"""Serve every host of a play in one go, though they may belong to several clusters."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from tempfile import TemporaryDirectory

from ...module_utils._base.values import text
from .api import Api
from .cluster import Cluster, list_nodes
from .folder import write_manifests
from .nodes import Request, match, parse_host
from .report import Report
from .settings import Object, shared_settings


def converge(requests: Mapping[str, Request], check: bool, limited: bool) -> Report:
    return _serve(requests, check=check, limited=limited, rehearse=False)


def preflight(requests: Mapping[str, Request], limited: bool) -> Report:
    """Check mode, in which the server also judges our rights and manifests. Nothing is stored."""
    return _serve(requests, check=True, limited=limited, rehearse=True)


def _serve(
    requests: Mapping[str, Request], *, check: bool, limited: bool, rehearse: bool
) -> Report:
    report = Report()
    folders: dict[str, dict[str, Request]] = defaultdict(dict)
    clusters: dict[tuple[str, str | None], dict[str, Request]] = defaultdict(dict)
    for host, request in requests.items():
        if folder := text(request["settings"]["manifest_dir"]):
            folders[folder][host] = request
        if request["node"]:
            clusters[str(request["kubeconfig"]), text(request["context"])][host] = request
        elif request["is_node"] and not text(request["kubeconfig"]):
            report.note([host], "The Node gets no labels: gpu_kubernetes_kubeconfig is not set.")

    for folder, members in folders.items():
        with report.failing(members):
            settings = shared_settings(_settings(members))
            write_manifests(folder, settings, list(members), report, check=check, limited=limited)
    # Ansible's workers skip the exit handler with which the client would remove its key files.
    with TemporaryDirectory() as scratch:
        for (kubeconfig, context), members in clusters.items():
            hosts = [
                parse_host(host, node, off=request["off"])
                for host, request in members.items()
                if (node := request["node"])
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


def _settings(members: Mapping[str, Request]) -> dict[str, Object]:
    """Other hosts have a say only where there is no Kubernetes node, as for a folder alone."""
    nodes = [host for host, request in members.items() if request["is_node"]]
    return {host: members[host]["settings"] for host in nodes or members}
