"""What a patch must leave as it is. Pure."""

from __future__ import annotations

import re

from .._rocm.packages.installed import is_rocms
from .._system.packages import Package

# Each of these must fit its peers on other hosts, so it gets only the fixes of its own release.
_OF_A_CLUSTER = re.compile(
    r"(lib|libpam-)?slurm|sview|kube(let|adm|ctl|rnetes)|k3s|rke2|cri-(o|tools)|containerd"
    r"|docker(-ce|-cli|\.io|$)|moby-|runc$|crun$"
)


def is_limited(package: Package) -> bool:
    return is_rocms(package) or _OF_A_CLUSTER.match(package.name) is not None


def may_become(package: Package, version: str) -> bool:
    """For one that is limited. ROCm and its driver are moved by site.yml alone."""
    if is_rocms(package):
        return version.removeprefix("0:") == package.version
    return _release(version) == _release(package.version)


def _release(version: str) -> list[str]:
    return re.findall(r"[0-9]+", version.rpartition(":")[2].partition("-")[0])[:2]
