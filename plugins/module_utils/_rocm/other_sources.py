"""Find ROCm package sources that someone else left: amdgpu-install, Puppet, an administrator."""

from __future__ import annotations

import re
from glob import glob

from .._files import read_file
from .files import APT_SOURCES, DNF_SOURCES

_PATTERNS = {
    "apt": (
        "/etc/apt/sources.list",
        "/etc/apt/sources.list.d/*.list",
        "/etc/apt/sources.list.d/*.sources",
    ),
    "dnf": ("/etc/yum.repos.d/*.repo",),
}
# By AMD's layout rather than its host name, so that mirrors are found too.
_ROCM_SOURCE = re.compile(
    r"/rocm/(apt|el\d|rhel\d|packages|core/packages)"
    r"|/(amdgpu|graphics)/[^/\s]+/(ubuntu|el/|rhel/)"
    r"|thirdparty/amd-rocm"
)
_DISABLED = re.compile(r"^\s*enabled\s*[:=]\s*(no|false|0)\s*$", re.I | re.M)


def find_other_sources(manager: str, root: str = "") -> list[str]:
    paths = sorted(path for pattern in _PATTERNS[manager] for path in glob(root + pattern))
    ours = (root + APT_SOURCES, root + DNF_SOURCES)
    return [path for path in paths if path not in ours and _serves_rocm(path)]


def _serves_rocm(path: str) -> bool:
    text = re.sub(r"^\s*#.*\n?", "", read_file(path) or "", flags=re.M)
    entries = re.split(r"^(?=\[)" if path.endswith(".repo") else r"\n\s*\n", text, flags=re.M)
    return any(_ROCM_SOURCE.search(entry) and not _DISABLED.search(entry) for entry in entries)
