"""Bring one cluster in line with its hosts: look, refuse, change, verify."""

from __future__ import annotations

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from ...module_utils._base import wait
from ...module_utils._base.errors import GpuError
from .api import CONNECTIONS, Api, ApiError, quantity
from .daemonsets import Plan, host_notes, plan_daemon_set, refuse_stranding
from .labels import GPU_COUNT_LABEL, PARTITION_COUNT_LABEL, Labels
from .manifests import PLUGINS
from .nodes import Host, Node, match_former, parse_node, relabel
from .ownership import as_applied
from .report import Report, as_yaml
from .settings import Object, Settings

_NODES = "/api/v1/nodes"
_CONFLICT, _NOT_FOUND = 409, 404
_CONFLICT_ATTEMPTS = 10
_POLL_SECONDS = 5


def list_nodes(api: Api) -> list[Node]:
    return [parse_node(raw) for raw in api.items(_NODES)]


@dataclass
class Cluster:
    api: Api
    settings: Settings
    report: Report
    check: bool = False
    limited: bool = False
    rehearse: bool = False  # with `check`: ask the server whether it would take the changes

    def converge(self, hosts: list[Host], nodes: list[Node], matched: dict[str, Node]) -> None:
        pairs = self._pair(hosts, matched)
        former = match_former([host for host in hosts if host.off], nodes, matched.values())
        leaving = [(host, former[host.name]) for host in hosts if host.name in former]
        key = self.settings.vendor_label
        labels = {node.name: relabel(node, host.labels, key).result for host, node in pairs}
        served = [host for host, _node in pairs]
        # Hosts that are off have no say in what the cluster runs.
        plans = {} if all(host.off for host in hosts) else self._plans(served)
        if self.rehearse and (pairs or leaving):
            with self.report.failing(host.name for host, _node in pairs + leaving):
                self._rehearse_labels((pairs + leaving)[0][1])
        gone = {node.name for node in former.values()}
        for plan in plans.values():
            refuse_stranding(plan, key, [node for node in nodes if node.name not in gone], labels)
            # The server's verdict on the manifest and on our rights, before the first change.
            self._write_daemon_set(plan, served, dry_run=True)

        # Labels first: they keep a new DaemonSet off the wrong Nodes.
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            list(pool.map(lambda pair: self._label(*pair), pairs + leaving))
        self.report.diffs.sort(key=lambda diff: diff["after_header"])
        first = min(hosts, key=lambda host: host.off).name
        for vendor, plan in plans.items():
            done = self._write_daemon_set(plan, served, dry_run=False)
            own = [(host, node) for host, node in pairs if host.vendor == vendor]
            if done.note:
                self.report.note([host.name for host, _node in own] or [first], done.note)
            for host, node in own:
                labelled = node._replace(labels=labels[node.name])
                for note in host_notes(done, self.settings, host, labelled):
                    self.report.note([host.name], note)

        if self.settings.wait and not self.check:
            self._wait({node.name: host for host, node in pairs if host.vendor in PLUGINS})

    @property
    def _daemon_sets(self) -> str:
        return f"/apis/apps/v1/namespaces/{self.settings.namespace}/daemonsets"

    def _plans(self, hosts: list[Host]) -> dict[str, Plan]:
        existing = list(self.api.items("/apis/apps/v1/daemonsets"))
        return {
            vendor: plan_daemon_set(plugin, self.settings, existing, hosts, limited=self.limited)
            for vendor, plugin in PLUGINS.items()
        }

    def _replan(self, plan: Plan, hosts: list[Host]) -> Plan:
        """Read only our DaemonSet: while pods start, its status outdates a slower read."""
        ours = self.api.items(self._daemon_sets, fieldSelector=f"metadata.name={plan.plugin.name}")
        existing = [*plan.others, *ours]
        return plan_daemon_set(plan.plugin, self.settings, existing, hosts, limited=self.limited)

    def _pair(self, hosts: list[Host], matched: dict[str, Node]) -> list[tuple[Host, Node]]:
        pairs = []
        for host in (host for host in hosts if host.name in matched):
            node = matched[host.name]
            if self.settings.label_control_plane or not node.is_control_plane:
                pairs.append((host, node))
            elif host.vendor != "cpu":
                self.report.note(
                    [host.name],
                    "This control-plane node has GPUs, but gets no labels and so no device plugin "
                    "unless gpu_kubernetes_label_control_plane is true.",
                )
        return pairs

    def _rehearse_labels(self, node: Node) -> None:
        """Even with no label to change now: a new ROCm or driver will bring one."""
        ours = {key: value for key, value in node.labels.items() if key in node.our_keys}
        with suppress(ApiError):  # Such as a conflict. A lack of rights is not one of these.
            self.api.apply(f"{_NODES}/{node.name}", _claim(node, ours), force=False, dry_run=True)

    def _label(self, host: Host, node: Node) -> None:
        for attempt in range(_CONFLICT_ATTEMPTS):
            try:
                if attempt:
                    node = parse_node(self.api.get(f"{_NODES}/{node.name}"))
                self._apply_labels(host, node)
                return
            except ApiError as error:
                reason = str(error)
                if error.status != _CONFLICT:
                    break
        self.report.fail([host.name], f"The Node {node.name} was not labelled. {reason}")

    def _apply_labels(self, host: Host, node: Node) -> None:
        key = self.settings.vendor_label
        claim, result, contested = relabel(node, host.labels, key)
        if result != node.labels:
            if not self.check:
                force = node.labels.get(key, host.vendor) != host.vendor
                stored = self.api.apply(f"{_NODES}/{node.name}", _claim(node, claim), force=force)
                if not claim.items() <= stored["metadata"].get("labels", {}).items():
                    self.report.fail(
                        [host.name],
                        f"The Node {node.name} did not keep its labels. "
                        "Look for an admission policy or webhook that rewrites them.",
                    )
            self.report.change(
                [host.name], f"node/{node.name}", _lines(node.labels), _lines(result)
            )
        if contested:
            self.report.note(
                [host.name],
                f"{', '.join(sorted(set(contested.values())))} set other values for "
                f"{', '.join(contested)}, and they stay. Remove them, or for AMD's labeller set "
                "gpu_kubernetes_amd_labels to false.",
            )

    def _write_daemon_set(self, plan: Plan, hosts: list[Host], *, dry_run: bool) -> Plan:
        """Return the plan that was carried out, which after a conflict is a new one."""
        for _attempt in range(_CONFLICT_ATTEMPTS):
            if not plan.changes:
                return plan
            try:
                if not self.check or (self.rehearse and dry_run):
                    self._send(plan, dry_run)
            except ApiError as error:
                if error.status != _CONFLICT and not (plan.live and error.status == _NOT_FOUND):
                    raise GpuError(f"{error} Correct the gpu_kubernetes_ variables.") from None
                plan = self._replan(plan, hosts)
                continue
            if not dry_run:
                before = plan.live and as_applied(plan.live)
                subject = f"daemonset/{self.settings.namespace}/{plan.plugin.name}"
                own = [host.name for host in hosts if host.vendor == plan.plugin.vendor]
                self.report.change(own, subject, as_yaml(before), as_yaml(plan.wanted))
            return plan
        raise GpuError(f"Another writer keeps changing the DaemonSet {plan.plugin.name}. Stop it.")

    def _send(self, plan: Plan, dry_run: bool) -> None:
        path = f"{self._daemon_sets}/{plan.plugin.name}"
        # Only the very object on which we saw our label is overwritten or removed.
        seen: Object = {}
        if plan.live:
            seen = {field: plan.live["metadata"][field] for field in ("uid", "resourceVersion")}
        if plan.wanted:
            body = {**plan.wanted, "metadata": {**plan.wanted["metadata"], **seen}}
            self.api.apply(path, body, force=bool(plan.live), dry_run=dry_run)
        else:
            self.api.delete(path, seen, dry_run=dry_run)

    def _wait(self, hosts: dict[str, Host]) -> None:
        for _attempt in wait.attempts(self.settings.wait, _POLL_SECONDS):
            counts = {
                node.name: _advertised(node, hosts[node.name].vendor)
                for node in list_nodes(self.api)
                if node.name in hosts
            }
            short = [name for name, host in hosts.items() if _is_off(counts.get(name, 0), host)]
            if not short:
                break
        for name in short:
            host, count = hosts[name], counts.get(name, 0)
            verdict = f"{count} of its {_expected(host)} GPUs. Read the log of its device plugin."
            if count and PARTITION_COUNT_LABEL in host.labels:
                verdict = (
                    f"{count} GPUs, but has {_expected(host)} partitions. Its device plugin lists "
                    "them only when it starts: restart it, and read its log."
                )
            waited = f"After {self.settings.wait} seconds the Node {name}"
            self.report.fail([host.name], f"{waited} advertises {verdict}")


def _claim(node: Node, labels: Labels) -> Object:
    # With a uid, an apply cannot create the Node. With a version, force cannot take a label that
    # someone set after we looked, so it takes only the vendor's.
    identity = {"name": node.name, "uid": node.uid, "resourceVersion": node.version}
    metadata = {**identity, "labels": labels} if labels else identity
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata}


def _lines(labels: Labels) -> str:
    return "".join(f"{key}={value}\n" for key, value in sorted(labels.items()))


def _expected(host: Host) -> int:
    """GPUs that are passed to guests have another driver, and are not the plugin's to offer."""
    gpus = host.drivers.count(PLUGINS[host.vendor].driver) or len(host.drivers) or 1
    if partitions := host.labels.get(PARTITION_COUNT_LABEL):
        # The labels leave out a GPU that has a fault, whose absence must still fail the wait.
        return int(partitions) + gpus - int(host.labels[GPU_COUNT_LABEL])
    return gpus


def _is_off(advertised: int, host: Host) -> bool:
    """Too many are wrong as well where they can be the partitions of an earlier mode."""
    if PARTITION_COUNT_LABEL in host.labels:
        return advertised != _expected(host)
    return advertised < _expected(host)


def _advertised(node: Node, vendor: str) -> int:
    return sum(
        int(quantity(amount))
        for name, amount in node.allocatable.items()
        if re.match(PLUGINS[vendor].resources, name)
    )
