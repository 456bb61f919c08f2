"""Before a roll: find each host's node, what runs there, and what an earlier run left drained."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from tempfile import TemporaryDirectory
from typing import Any

from .._kubernetes.api import Api
from .._kubernetes.drain import Drain, cordon_holder, marked_reason
from .._kubernetes.nodes import match, parse_host, parse_node
from .._kubernetes.pods import live_pods, to_evict
from .._kubernetes.report import Report
from .host import Host
from .roll import ROLE, disturbing_roles, eviction_rules, needs_drain

Looked = dict[str, Any]  # as _looked makes it


def look(hosts: Sequence[Host], report: Report) -> dict[str, Looked]:
    """By host, for those that the roll concerns. Refusals and notes go to `report`."""
    found: dict[str, Looked] = {}
    clusters: dict[tuple[str, str | None], list[Host]] = defaultdict(list)
    for host in (host for host in hosts if host.maintenance and not host.problems):
        cluster, drain = host.maintenance["cluster"], host.maintenance["drain"]
        if drain == "slurm":
            found[host.name] = _looked(host, **host.state[ROLE]["slurm"])
        elif cluster and (drain or disturbing_roles(host)):
            clusters[cluster["kubeconfig"], cluster["context"]].append(host)
    with TemporaryDirectory() as scratch:
        for (kubeconfig, context), members in clusters.items():
            with report.failing(host.name for host in members):
                found |= _look_at_cluster(Api(kubeconfig, context, scratch), members, report)
    return {
        host.name: _noted(host, found[host.name], report)
        for host in hosts
        if host.name in found and (found[host.name]["unfinished"] or host.pending)
    }


def in_order(hosts: Sequence[Host], looked: Mapping[str, Looked]) -> list[Host]:
    """Idle nodes go before those with Slurm jobs, and in each group those that are drained."""

    def rank(host: Host) -> tuple[bool, bool]:
        own = looked.get(host.name, {})
        waits = needs_drain(host) and host.maintenance["drain"] == "slurm" and own["running"]
        return bool(waits), not own.get("unfinished")

    return sorted(hosts, key=rank)


def _looked(host: Host, name: str, holder: str | None, reason: str, jobs: list[str]) -> Looked:
    unfinished = holder == "us" or bool(host.state[ROLE]["paused"])
    found = {"node": name, "holder": holder, "reason": reason, "running": jobs}
    return {**found, "unfinished": unfinished}


def _look_at_cluster(api: Api, hosts: Sequence[Host], report: Report) -> dict[str, Looked]:
    nodes = {raw["metadata"]["name"]: raw for raw in api.items("/api/v1/nodes")}
    identities = (
        parse_host(h.name, {**h.maintenance["cluster"], **h.state[ROLE], "vendor": "amd"}, off=True)
        for h in hosts
    )
    matched, failures = match(identities, [parse_node(raw) for raw in nodes.values()])
    for name, failure in failures.items():
        report.fail([name], failure)
    found = {}
    for host in (host for host in hosts if host.name in matched):
        name = matched[host.name].name
        reason = marked_reason(nodes[name])
        looked = found[host.name] = _looked(
            host, name, cordon_holder(nodes[name]), reason or "", []
        )
        looked["unfinished"] |= reason is not None
        if looked["unfinished"] or disturbing_roles(host):
            with report.failing([host.name]):
                pods = to_evict(api, name, eviction_rules(host)) if needs_drain(host) else []
                plugins = [pod for pod in live_pods(api, name) if pod.is_amd_device_plugin]
                Drain(api, name).check_rights([*pods, *plugins])
                looked["running"] = list(map(str, pods))
    return found


def _noted(host: Host, looked: Looked, report: Report) -> Looked:
    if looked["unfinished"] and not host.maintenance["may_finish"]:
        note = "An earlier run left it drained. A run without tags checks it and gives it back."
        report.note([host.name], note)
        return {**looked, "unfinished": False}
    if looked["holder"] == "other" and needs_drain(host):
        report.note([host.name], "Someone else has taken it out of service, and it stays so.")
    return looked
