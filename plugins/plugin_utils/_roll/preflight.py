"""Before a roll: find each host's node, what runs there, and what an earlier run has left."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ...module_utils._base.errors import GpuError, RefusedError
from ...module_utils._base.plan import Change, Impact
from ...module_utils._maintenance.marks import Standing
from .._inventory.host import Host
from .._inventory.maintenance import ROLE, Settings
from .._inventory.placement import Placement
from .._kubernetes.advertisers import advertisers
from .._kubernetes.api import Api
from .._kubernetes.nodes import Host as Identity
from .._kubernetes.nodes import match, parse_node
from .._kubernetes.report import Report
from . import course
from .identity import is_alive, this_run
from .kubernetes import Kubernetes, refuse_if_busy, standing
from .machine import in_other_hands
from .reasons import adopted
from .remote import View
from .scheduler import WAIT_FOR
from .session import connected

_NO_CLUSTER = (
    "An earlier run has taken it out of Kubernetes. Set gpu_kubernetes_kubeconfig to finish that."
)
_CANNOT_DRAIN = "It has a kubelet. Set gpu_kubernetes_kubeconfig, so that its Node can be drained."


def look(hosts: Sequence[Host], report: Report) -> dict[str, Placement]:
    """By host, for those that have a scheduler. Refusals go to `report`."""
    found: dict[str, Placement] = {}
    clusters: dict[tuple[str, str | None], list[_Subject]] = defaultdict(list)
    for host in hosts:
        if not (host.maintenance and (view := course.view_of(host))):
            continue
        subject = _Subject(host, host.maintenance, view, report)
        scheduler, cluster = subject.scheduler(), host.maintenance.cluster
        if view.record:  # should its scheduler give no answer
            node = Placement(view.record.scheduler, view.record.node)
            found[host.name] = node.with_record(view.record, None)
        if scheduler == "slurm":
            found |= subject.in_slurm()
        elif scheduler and cluster:
            clusters[cluster.kubeconfig, cluster.context].append(subject)
        elif scheduler:
            report.fail([host.name], _NO_CLUSTER)
        elif host.job in host.pending and subject.has_kubelet:
            report.fail([host.name], _CANNOT_DRAIN)
    for (kubeconfig, context), members in clusters.items():
        concerned = [each.host.name for each in members if each.needs_answer]
        with report.failing(concerned), connected(kubeconfig, context) as api:
            found |= _look_at_cluster(api, members)
    return found


class _Subject:
    def __init__(self, host: Host, settings: Settings, view: View, report: Report) -> None:
        self.host, self.settings, self.view, self.report = host, settings, view, report
        self.is_changed = host.scope == "site" and bool(host.pending and host.impact)

    @property
    def needs_answer(self) -> bool:
        return bool(self.settings.drain or self.view.record or self.view.paused or self.is_changed)

    @property
    def identity(self) -> Identity:
        record, cluster = self.view.record, self.settings.cluster
        name = record.node if record else cluster.node_name if cluster else None
        return Identity(self.host.name, self.view.hostname, name, "amd", [], {})

    def scheduler(self) -> str | None:
        if chosen := (self.view.record and self.view.record.scheduler) or self.settings.drain:
            return chosen
        in_cluster = self.settings.cluster is not None
        if course.slurm_standing(self.host) and not (in_cluster and self.is_node):
            return "slurm"
        return "kubernetes" if in_cluster else None

    @property
    def has_kubelet(self) -> bool:
        """A job's planner says so, under any name."""
        return any(state.get("has_kubelet") for state in self.host.state.values())

    @property
    def is_node(self) -> bool:
        return self.settings.membership == "on" or self.has_kubelet

    def in_slurm(self) -> dict[str, Placement]:
        slurm = self.host.state[ROLE].get("slurm", {})
        if not (found := course.slurm_standing(self.host)):
            self.report.fail([self.host.name] * ("error" in slurm), slurm.get("error", ""))
            return {}
        node = self.placed("slurm", slurm["name"], found)
        if course.drains(self.host, node):
            work = [Change(WAIT_FOR, job) for job in slurm["work"]]
            node = replace(node, work=work, ends=slurm["ends"])
        return {self.host.name: node}

    def placed(self, scheduler: str, name: str, found: Standing) -> Placement:
        host, node, record = self.host, Placement(scheduler, name), self.view.record
        if not record:
            claim = course.claim(host, self.settings, node)
            is_paused = bool(self.view.paused)
            record = adopted(claim, found, is_paused=is_paused, suspects=course.suspects(host))
        node = node.with_record(record, found)
        if not self.view.record:  # Only its reason tells whether it has failed, or still drains.
            node = replace(node, is_held=node.is_held and not found.marks.is_in_roll)
        is_others = record and not record.is_parked and record.holder.run != this_run().run
        if record and is_others and is_alive(record.holder, self.view.lease_left):
            node = replace(node, other_run=str(record.holder))
            if host.scope == "site":
                self.report.fail([host.name], in_other_hands(record))
        if self.is_changed and course.drains(host, node) and found.obstacle:
            self.report.fail([host.name], found.obstacle)
        return node

    def with_pods(self, api: Api, node: Placement) -> Placement:
        host, impact = self.host, Impact(self.host.impact if self.is_changed else 0)
        scheduler = Kubernetes(api, node.name, self.settings.rules)
        if impact and not course.drains(host, node):
            if not (self.settings.allows_busy_gpu and course.disturbing_roles(host) == ["rocm"]):
                refuse_if_busy(api, node.name, impact)
            if "gpu_partition" in host.changes:
                scheduler.check_rights(Impact.NONE, advertisers(api, node.name))
        elif host.scope == "site" and (impact or node.is_unfinished):
            scheduler.check_rights(impact, advertisers(api, node.name))
            return replace(node, work=scheduler.work_on(impact), ends=scheduler.ends(impact))
        return node


def _look_at_cluster(api: Api, members: Sequence[_Subject]) -> dict[str, Placement]:
    nodes = {raw["metadata"]["name"]: raw for raw in api.items("/api/v1/nodes")}
    identities = [each.identity for each in members]
    matched, failures = match(identities, [parse_node(raw) for raw in nodes.values()])
    found = {}
    for subject in members:
        host, report = subject.host.name, subject.report
        with report.failing([host]):
            if host in matched:
                name = matched[host].name
                found[host] = subject.placed("kubernetes", name, standing(nodes[name]))
                found[host] = subject.with_pods(api, found[host])
            elif subject.settings.drain or subject.view.record:
                raise GpuError(failures[host])
            elif subject.is_changed and subject.is_node:
                raise RefusedError(failures[host])
    return found
