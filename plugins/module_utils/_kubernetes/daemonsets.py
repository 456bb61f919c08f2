"""Decide what becomes of a vendor's DaemonSet, without ever taking GPUs out of a cluster."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from .._errors import GpuError
from .labels import Labels
from .manifests import MANAGED_BY, MANAGER, VENDOR_LABEL_ANNOTATION, Plugin, daemon_set
from .nodes import Host, Node
from .ownership import as_applied
from .settings import Object, Settings, quantity

# These share an image, a chart or a maker with a GPU plugin, but advertise no GPU to pods.
_LOOK_ALIKES = r"labell?er|feature-discovery|\bgfd\b|mps-control|rdma|sriov|kubevirt|sandbox"


class Plan(NamedTuple):
    plugin: Plugin
    live: Object | None  # our DaemonSet now
    wanted: Object | None  # our DaemonSet afterwards: `live` itself if it stays as it is
    others: list[Object]  # anyone else's that run this vendor's plugin
    note: str | None = None

    @property
    def changes(self) -> bool:
        return self.wanted is not self.live


def plan_daemon_set(
    plugin: Plugin, settings: Settings, existing: list[Object], hosts: list[Host], *, limited: bool
) -> Plan:
    """`hosts` are those of this run that have a Node. `limited` says that it has --limit."""
    place = f"{settings.namespace}/{plugin.name}"
    live = next((found for found in existing if _is_ours(found, place)), None)
    others = [
        found
        for found in existing
        if found is not live and (full_name(found) == place or _runs(plugin, settings, found))
    ]
    keep = Plan(plugin, live, live, others)
    switch = settings.switches[plugin.vendor]
    needed = switch == "on" or any(_calls_for(plugin, host) for host in hosts)
    if settings.manifest_dir or not (live or needed):
        return keep
    if switch == "off":
        wanted = None
    elif others:
        return keep._replace(
            note=f"The DaemonSet {full_name(others[0])} already runs {plugin.brand}'s device "
            f"plugin, so ours is not {'updated' if live else 'deployed'}. Remove that one, or set "
            f"gpu_kubernetes_{plugin.vendor}_plugin to false."
        )
    else:
        wanted = daemon_set(plugin, settings)
    if live and wanted and _is_current(live, wanted):
        return keep
    if live and limited:
        return keep._replace(
            note=f"The DaemonSet {place} serves the whole cluster, so a run with --limit does not "
            f"{'update' if wanted else 'remove'} it. Run without --limit."
        )
    return keep._replace(wanted=wanted)


def refuse_stranding(plan: Plan, key: str, nodes: list[Node], after: dict[str, Labels]) -> None:
    """A new vendor label must reach the DaemonSet and all of its Nodes in the same run."""
    if not plan.live or not plan.wanted:
        return
    vendor, old, new = plan.plugin.vendor, _vendor_label(plan.live), _vendor_label(plan.wanted)
    if old == key:
        return
    stranded = [
        node.name
        for node in nodes
        if node.labels.get(old) == vendor and new not in after.get(node.name, node.labels)
    ]
    if stranded:
        raise GpuError(
            f"Changing the vendor label from {old} to {key} would take {full_name(plan.live)} off "
            f"{len(stranded)} Node(s), such as {', '.join(stranded[:5])}. Run on every "
            f"{plan.plugin.brand} node at once, without --limit, or keep the old label."
        )


def host_notes(plan: Plan, settings: Settings, host: Host, node: Node) -> list[str]:
    """What stands between this host's GPUs and the scheduler. `node` has its new labels."""
    plugin = plan.plugin
    notes = []
    if plugin.driver not in host.drivers:
        toolkit = " and NVIDIA's container toolkit" if plugin.vendor == "nvidia" else ""
        notes.append(
            f"No GPU has the {plugin.driver} driver, which {plugin.brand}'s device plugin needs. "
            f"Install the driver{toolkit}, then run again."
        )
    if host.runs_own_plugin:
        return notes
    running = [*plan.others, *filter(None, [plan.wanted])]
    obstacles = [_obstacle(found, node) for found in running]
    if running and all(obstacles):
        notes.append(f"No device plugin runs here: {obstacles[-1]}.")
    elif not running and settings.manifest_dir:
        notes.append(f"No device plugin runs here until {settings.manifest_dir} is applied.")
    elif not running and settings.switches[plugin.vendor] == "off":
        notes.append(f"No device plugin runs here: gpu_kubernetes_{plugin.vendor}_plugin is false.")
    return notes


def full_name(found: Object) -> str:
    return f"{found['metadata']['namespace']}/{found['metadata']['name']}"


def _is_ours(found: Object, place: str) -> bool:
    labels = found["metadata"].get("labels", {})
    return full_name(found) == place and labels.get(MANAGED_BY) == MANAGER


def _vendor_label(found: Object) -> Any:
    return found["metadata"].get("annotations", {}).get(VENDOR_LABEL_ANNOTATION)


def _runs(plugin: Plugin, settings: Settings, found: Object) -> bool:
    pod = found["spec"]["template"]["spec"]
    paths = [volume.get("hostPath", {}).get("path", "") for volume in pod.get("volumes", [])]
    for container in pod["containers"]:
        image = container.get("image", "")
        words = " ".join((found["metadata"]["name"], container["name"], image))
        is_plugin = re.search(r"device-?plugin", " ".join((words, *paths)))
        is_vendors = image == settings.images[plugin.vendor] or re.search(plugin.words, words)
        if is_plugin and is_vendors and not re.search(_LOOK_ALIKES, words):
            return True
    return False


def _calls_for(plugin: Plugin, host: Host) -> bool:
    if host.vendor != plugin.vendor or host.runs_own_plugin:
        return False
    return plugin.vendor == "amd" or plugin.driver in host.drivers


def _is_current(live: Object, wanted: Object) -> bool:
    def comparable(manifest: Object) -> Any:
        return json.loads(json.dumps(manifest), object_hook=_with_exact_amounts)

    return bool(comparable(as_applied(live)) == comparable(wanted))


def _with_exact_amounts(fields: Object) -> Object:
    """The server respells amounts: 0.5 comes back as 500m."""
    for kind in ("requests", "limits"):
        if isinstance(fields.get(kind), dict):
            fields[kind] = {name: quantity(amount) for name, amount in fields[kind].items()}
    return fields


def _obstacle(found: Object, node: Node) -> str | None:
    pod = found["spec"]["template"]["spec"]
    for key, value in pod.get("nodeSelector", {}).items():
        if node.labels.get(key) != value:
            return f"{full_name(found)} selects {key}={value}, which the Node lacks"
    for taint in node.taints:
        # Kubernetes' own taints pass, or are tolerated by every DaemonSet.
        lasting = not taint["key"].startswith("node.kubernetes.io/")
        tolerated = any(_tolerates(given, taint) for given in pod.get("tolerations", []))
        if lasting and taint["effect"] != "PreferNoSchedule" and not tolerated:
            return f"{full_name(found)} does not tolerate the Node's taint {taint['key']}"
    return None


def _tolerates(toleration: Object, taint: Object) -> bool:
    return all(toleration.get(field) in (None, taint[field]) for field in ("key", "effect")) and (
        toleration.get("operator") == "Exists" or toleration.get("value") == taint.get("value")
    )
