"""RDMA ports. Only one that has been up is judged, as hosts have ports without a cable."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator, Mapping

from .._hardware import nics
from .._system import sysfs
from .memory import Memory, Port
from .verdict import Problem

FOLDER = nics.FOLDER

_FLAPS, _FLAP = 3, "link down"


def read_ports(sysroot: str) -> dict[str, Port]:
    """By PCI address and number, as a device's name can change with a boot."""
    ports = {}
    for device, address in nics.rdma_devices(sysroot):
        name = os.path.basename(device)
        for number in sysfs.list_names(f"{device}/ports"):
            ports[f"{address or name}/{number}"] = _read_port(device, number, address)
    return ports


def _read_port(device: str, number: str, address: str | None) -> Port:
    folder = f"{device}/ports/{number}"
    state = (sysfs.read_line(f"{folder}/state") or "unreadable").rpartition(" ")[2]
    port = Port(f"{os.path.basename(device)}/{number}", address, state, 0, None)
    if not port.is_up:  # Reading an unused port's counters can fill the kernel's log.
        return port
    rate = re.match(r"[0-9]+(\.[0-9]+)?", sysfs.read_line(f"{folder}/rate") or "")
    return port._replace(rate=float(rate[0]) if rate else 0, downs=_downs(device, folder))


def _downs(device: str, folder: str) -> int | None:
    """Under RoCE the network device counts, and Broadcom's driver has no other counter."""
    counts = [sysfs.parse_int(sysfs.read_line(f"{folder}/counters/link_downed"))]
    if sysfs.read_line(f"{folder}/link_layer") == "Ethernet":
        for name in sorted(sysfs.list_names(f"{device}/device/net"))[:1]:
            changes = sysfs.parse_int(
                sysfs.read_line(f"{device}/device/net/{name}/carrier_changes")
            )
            counts.append(changes and changes // 2)
    return max((count for count in counts if count is not None), default=None)


def follow(memory: Memory, seen: Mapping[str, Port], *, has_booted: bool) -> None:
    """Take new ports into the baseline, and count how often the others have gone down."""
    now = int(time.time())
    for key, port in seen.items():
        before = memory.ports.get(key)
        if before and not has_booted:
            for _flap in range(min(_times_down(before, port), _FLAPS)):
                memory.count(key, _FLAP, now, _FLAPS)
        if before or port.is_up:
            memory.ports[key] = port._replace(rate=max(port.rate, before.rate if before else 0))
    for key in memory.ports.keys() - seen.keys():
        memory.ports[key] = memory.ports[key]._replace(state="gone", downs=None)


def _times_down(before: Port, now: Port) -> int:
    if before.downs is None or now.downs is None:
        return before.is_up and not now.is_up
    return now.downs - before.downs


def problems(memory: Memory, seen: Mapping[str, Port]) -> Iterator[Problem]:
    for key, port in memory.ports.items():
        about = Problem("rdma", port.address, f"has the RDMA port {port.name}, which ", key, True)
        if not port.is_up:
            yield about._replace(text=f"{about.text}was up, and is {port.state}")
        elif 0 < (rate := seen[key].rate) < port.rate:
            yield about._replace(text=f"{about.text}has had {port.rate:g} Gb/s, and has {rate:g}")
        elif memory.has_recurred(key, _FLAP, _FLAPS, int(time.time())):
            text = f"{about.text}has gone down {_FLAPS} times or more within a day"
            yield about._replace(text=text, is_past=True)
