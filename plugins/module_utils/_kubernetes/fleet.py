"""Serve every host of a play in one go, though they may belong to several clusters."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from tempfile import TemporaryDirectory

from .._errors import GpuError
from .api import Api
from .cluster import Cluster
from .folder import write_manifests
from .nodes import parse_host
from .report import Report
from .settings import Object, optional, shared_settings


def converge(requests: Mapping[str, Object], *, check: bool, limited: bool) -> Report:
    """`requests` has, for each host, the role's `__gpu_kubernetes_request`."""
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
        try:
            settings = shared_settings(_settings(members))
            write_manifests(folder, settings, list(members), report, check=check, limited=limited)
        except GpuError as error:
            report.fail(members, str(error))
    # Ansible's workers skip the exit handler with which the client would remove its key files.
    with TemporaryDirectory() as scratch:
        for (kubeconfig, context), members in clusters.items():
            hosts = [parse_host(host, request["node"]) for host, request in members.items()]
            try:
                settings = shared_settings(_settings(members))
                api = Api(kubeconfig, context, scratch)
                Cluster(api, settings, report, check, limited).converge(hosts)
            except GpuError as error:
                report.fail(members, str(error))
    return report


def _settings(members: Mapping[str, Object]) -> dict[str, Object]:
    """Other hosts have a say only where there is no Kubernetes node, as for a folder alone."""
    nodes = [host for host, request in members.items() if request["is_node"]]
    return {host: members[host]["settings"] for host in nodes or members}
