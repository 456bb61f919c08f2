"""Hold the distribution's ROCm under dnf, in the list of its versionlock plugin."""

from __future__ import annotations

import os
import re
from glob import glob
from pathlib import Path

from ..._system.files import ManagedFile, read_file
from ..catalog.target import Target

PLUGIN = "python3-dnf-plugin-versionlock"
LIST = "/etc/dnf/plugins/versionlock.list"
_MARK = "# Managed by Ansible (gpufleet.node.rocm): the next line\n"


def is_wanted(target: Target) -> bool:
    settings = target.settings
    return target.platform.manager == "dnf" and settings.distro and settings.version is not None


def holds_rocm() -> bool:
    return _MARK in (read_file(LIST) or "")


def changed_list(target: Target) -> ManagedFile | None:
    """The list with our locks and everyone else's, if that is not what is there."""
    text = read_file(LIST) or ""
    version, locks = target.settings.version, []
    if version and is_wanted(target):
        locks = [f"rocminfo-{version}-*", f"rocm-runtime-{version.series}.*-*"]
    ours, theirs = "".join(f"{_MARK}{lock}\n" for lock in locks), _without_ours(text)
    # Ours go first, as the plugin appends, and another's last line may have no newline.
    return None if ours + theirs == text else ManagedFile(LIST, ours + theirs)


def plugins_without_our_locks(stage: str) -> str:
    """A folder of plugin settings for a rehearsal, in which only other people's locks hold."""
    folder = f"{stage}/plugins"
    os.mkdir(folder)
    Path(folder, "locks").write_text(_without_ours(read_file(LIST) or ""), encoding="utf-8")
    for path in glob("/etc/dnf/plugins/*"):
        copy = Path(folder, os.path.basename(path))
        if copy.name == "versionlock.conf":
            copy.write_text(Path(path).read_text().replace(LIST, f"{folder}/locks"))
        else:
            copy.symlink_to(path)
    return folder


def _without_ours(text: str) -> str:
    return re.sub(rf"^{re.escape(_MARK)}(?:roc.*\n)?", "", text, flags=re.M)
