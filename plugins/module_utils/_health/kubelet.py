"""Whether this host has a kubelet, and where that keeps its credentials."""

from __future__ import annotations

import os
from typing import NamedTuple

from .._system import sysfs, systemd

KUBECONFIGS = (
    "/etc/kubernetes/kubelet.conf",  # kubeadm
    "/var/lib/kubelet/kubeconfig",  # the clouds
    "/var/lib/rancher/k3s/agent/kubelet.kubeconfig",
    "/var/lib/rancher/rke2/agent/kubelet.kubeconfig",
)


class Kubelet(NamedTuple):
    kubeconfig: str
    hostname: str


def find_kubelet() -> Kubelet | None:
    """By its unit, and not by its name, which any user can give to a process."""
    words = os.fsdecode(sysfs.read_bytes(f"/proc/{_process()}/cmdline") or b"").split("\0")

    def option(name: str) -> str:
        spaced = dict(zip(words, words[1:]))
        return spaced.get(name) or dict(word.partition("=")[::2] for word in words).get(name, "")

    path = next(filter(os.path.isfile, (option("--kubeconfig"), *KUBECONFIGS)), None)
    name = option("--hostname-override") or os.uname().nodename
    return Kubelet(path, name.lower()) if path else None


def has_kubelet() -> bool:
    return bool(_process()) or any(map(os.path.isfile, KUBECONFIGS))


def _process() -> int:
    return sysfs.parse_int(systemd.show("kubelet", "MainPID")) or 0
