"""Decide what becomes of a vendor's DaemonSet, without ever taking GPUs out of a cluster."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...module_utils._base.errors import GpuError
from .api import quantity
from .labels import Labels
from .manifests import MANAGED_BY, MANAGER, VENDOR_LABEL_ANNOTATION, Plugin, daemon_set
from .nodes import Host, Node
from .ownership import as_applied
from .settings import Object, Settings

# These share an image, a chart or a maker with a GPU plugin, but advertise no GPU to pods.
_LOOK_ALIKES = r"labell?er|feature-discovery|\bgfd\b|mps-control|rdma|sriov|kubevirt|sandbox"
# The makers' other devices. Looked for only in the image's own name: a registry can have any.
_OTHER_DEVICES = r"network|\b(ai)?nic\b|fpga|xilinx|xdna|\bnpu\b"
# The part of NVIDIA's DRA driver that hands out NVLink channels, and runs beside a device plugin.
_DRA_WITHOUT_GPUS = r"compute-domain|imex"


class Plan(NamedTuple):
    plugin: Plugin
    live: Object | None  # our DaemonSet now
    wanted: Object | None  # our DaemonSet afterwards: `live` itself if it stays as it is
    others: list[Object]  # anyone else's that run this vendor's plugin or DRA driver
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
        if found is not live
        and (full_name(found) == place or _runs(plugin, settings, found) or _is_dra(plugin, found))
    ]
    keep = Plan(plugin, live, live, others)
    switch = settings.switches[plugin.vendor]
    needed = switch == "on" or any(_calls_for(plugin, host) for host in hosts)
    if settings.manifest_dir or not (live or needed):
        return keep
    if switch == "off":
        wanted = None
    elif dra := [found for found in others if _is_dra(plugin, found)]:
        ours = "runs too, so a GPU can be handed out twice" if live else "is not deployed"
        return keep._replace(
            note=f"The DaemonSet {full_name(dra[0])} runs {plugin.brand}'s DRA driver, which no "
            f"device plugin may share a Node with. Ours {ours}. Remove that one, or set "
            f"gpu_kubernetes_{plugin.vendor}_plugin to false."
        )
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
    running = [*plan.others, *filter(None, [plan.wanted])]
    if host.mixed_modes and (host.runs_own_plugin or _names_singly(plugin, running, node)):
        remedy = "run it with -resource_naming_strategy=mixed"
        if plan.wanted and not host.runs_own_plugin:
            remedy = "set gpu_kubernetes_amd_resource_naming to mixed"
        notes.append(
            f"The GPUs' partition modes differ ({', '.join(host.mixed_modes)}), so with its "
            "default naming AMD's device plugin exits and the Node advertises no GPU. "
            f"Give them one mode, or {remedy}."
        )
    if host.runs_own_plugin:
        return notes + [
            f"The DRA driver {full_name(found)} runs beside this host's own device plugin, so a "
            "GPU can be handed out twice. Remove one of them."
            for found in plan.others
            if _is_dra(plugin, found) and not _obstacle(found, node)
        ]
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


def _names_singly(plugin: Plugin, running: list[Object], node: Node) -> bool:
    """Whether a device plugin runs on the Node that would offer every partition as amd.com/gpu."""
    return any(
        not re.search(r"resource_naming_strategy\W+mixed", json.dumps(found["spec"]))
        for found in running
        if not _is_dra(plugin, found) and not _obstacle(found, node)
    )


def _is_ours(found: Object, place: str) -> bool:
    labels = found["metadata"].get("labels", {})
    return full_name(found) == place and labels.get(MANAGED_BY) == MANAGER


def _vendor_label(found: Object) -> Any:
    return found["metadata"].get("annotations", {}).get(VENDOR_LABEL_ANNOTATION)


def _runs(plugin: Plugin, settings: Settings, found: Object) -> bool:
    pod = found["spec"]["template"]["spec"]
    paths = [volume.get("hostPath", {}).get("path", "") for volume in pod.get("volumes", [])]
    return any(
        re.search(r"device-?plugin", " ".join((words, *paths)))
        and (
            container.get("image") == settings.images[plugin.vendor]
            or re.search(plugin.words, words)
        )
        for container, words in _candidates(found)
    )


def _is_dra(plugin: Plugin, found: Object) -> bool:
    return any(
        re.search(r"\bdra\b", words)
        and re.search(plugin.words, words)
        and not re.search(_DRA_WITHOUT_GPUS, container["name"])
        for container, words in _candidates(found)
    )


def _candidates(found: Object) -> Iterator[tuple[Object, str]]:
    """The containers that could hand out GPUs, each with the names that it goes by."""
    for container in found["spec"]["template"]["spec"]["containers"]:
        image = container.get("image", "")
        words = " ".join((found["metadata"]["name"], container["name"], image))
        image_name = image.rpartition("/")[2].partition(":")[0]
        if not re.search(_LOOK_ALIKES, words) and not re.search(_OTHER_DEVICES, image_name):
            yield container, words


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
