"""Bring one cluster in line with its hosts: look, refuse, change, verify."""

from __future__ import annotations

import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from .._errors import GpuError
from .api import CONNECTIONS, Api, ApiError
from .daemonsets import Plan, host_notes, plan_daemon_set, refuse_stranding
from .labels import Labels
from .manifests import PLUGINS
from .nodes import Host, Node, match, parse_node, relabel
from .ownership import as_applied
from .report import Report, as_yaml
from .settings import Object, Settings, quantity

_NODES = "/api/v1/nodes"
_CONFLICT, _NOT_FOUND = 409, 404
_CONFLICT_ATTEMPTS = 10
_POLL_SECONDS = 5


@dataclass
class Cluster:
    api: Api
    settings: Settings
    report: Report
    check: bool = False
    limited: bool = False

    def converge(self, hosts: list[Host]) -> None:
        nodes = self._nodes()
        pairs = self._pair(hosts, nodes)
        key = self.settings.vendor_label
        labels = {node.name: relabel(node, host.labels, key).result for host, node in pairs}
        served = [host for host, _node in pairs]
        plans = self._plans(served)
        for plan in plans.values():
            refuse_stranding(plan, key, nodes, labels)
            # The server's verdict on the manifest and on our rights, before the first change.
            self._write_daemon_set(plan, served, dry_run=True)

        # Labels first: they keep a new DaemonSet off the wrong Nodes.
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            list(pool.map(lambda pair: self._label(*pair), pairs))
        self.report.diffs.sort(key=lambda diff: diff["after_header"])
        for vendor, plan in plans.items():
            done = self._write_daemon_set(plan, served, dry_run=False)
            own = [(host, node) for host, node in pairs if host.vendor == vendor]
            if done.note:
                self.report.note([host.name for host, _node in own] or [hosts[0].name], done.note)
            for host, node in own:
                labelled = node._replace(labels=labels[node.name])
                for note in host_notes(done, self.settings, host, labelled):
                    self.report.note([host.name], note)

        if self.settings.wait and not self.check:
            self._wait({node.name: host for host, node in pairs if host.vendor in PLUGINS})

    @property
    def _daemon_sets(self) -> str:
        return f"/apis/apps/v1/namespaces/{self.settings.namespace}/daemonsets"

    def _nodes(self) -> list[Node]:
        return [parse_node(raw) for raw in self.api.items(_NODES)]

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

    def _pair(self, hosts: list[Host], nodes: list[Node]) -> list[tuple[Host, Node]]:
        matched, failures = match(hosts, nodes)
        self.report.failures.update(failures)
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
                # With a uid, an apply cannot create the Node. With a version, force cannot take a
                # label that someone set after we looked, so it takes only the vendor's.
                identity = {"name": node.name, "uid": node.uid, "resourceVersion": node.version}
                body = {
                    "apiVersion": "v1",
                    "kind": "Node",
                    "metadata": {**identity, "labels": claim},
                }
                force = node.labels.get(key, host.vendor) != host.vendor
                stored = self.api.apply(f"{_NODES}/{node.name}", body, force=force)
                if not claim.items() <= stored["metadata"].get("labels", {}).items():
                    self.report.fail(
                        [host.name],
                        f"The Node {node.name} did not keep its labels. "
                        "Look for an admission policy or webhook that rewrites them.",
                    )
            self.report.change(f"node/{node.name}", _lines(node.labels), _lines(result))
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
                if not self.check:
                    self._send(plan, dry_run)
            except ApiError as error:
                if error.status != _CONFLICT and not (plan.live and error.status == _NOT_FOUND):
                    raise GpuError(f"{error} Correct the gpu_kubernetes_ variables.") from None
                plan = self._replan(plan, hosts)
                continue
            if not dry_run:
                before = plan.live and as_applied(plan.live)
                subject = f"daemonset/{self.settings.namespace}/{plan.plugin.name}"
                self.report.change(subject, as_yaml(before), as_yaml(plan.wanted))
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
        deadline = time.monotonic() + self.settings.wait
        while True:
            counts = {
                node.name: _advertised(node, hosts[node.name].vendor)
                for node in self._nodes()
                if node.name in hosts
            }
            short = [name for name, host in hosts.items() if counts.get(name, 0) < _expected(host)]
            left = deadline - time.monotonic()
            if not short or left <= 0:
                break
            time.sleep(min(_POLL_SECONDS, left))
        for name in short:
            self.report.fail(
                [hosts[name].name],
                f"After {self.settings.wait} seconds the Node {name} advertises "
                f"{counts.get(name, 0)} of its {_expected(hosts[name])} GPUs. "
                "Read the log of its device plugin.",
            )


def _lines(labels: Labels) -> str:
    return "".join(f"{key}={value}\n" for key, value in sorted(labels.items()))


def _expected(host: Host) -> int:
    """GPUs that are passed to guests have another driver, and are not the plugin's to offer."""
    return host.drivers.count(PLUGINS[host.vendor].driver) or len(host.drivers) or 1


def _advertised(node: Node, vendor: str) -> int:
    return sum(
        int(quantity(amount) or 0)
        for name, amount in node.allocatable.items()
        if re.match(PLUGINS[vendor].resources, name)
    )
