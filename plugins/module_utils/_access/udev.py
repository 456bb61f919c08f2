"""The GPU's device nodes, and the udev rules that give them their mode."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from glob import glob

from .._system.commands import run
from .._system.files import read_file

# Puppet's, byte for byte, so that taking over one of its hosts changes nothing.
RULES = {
    "/etc/udev/rules.d/70-kfd.rules": 'SUBSYSTEM=="kfd", KERNEL=="kfd", MODE="0666"',
    "/etc/udev/rules.d/70-render.rules": 'SUBSYSTEM=="drm", KERNEL=="renderD*", MODE="0666"',
}
OPEN = 0o666

# A file hides one of the same name in an earlier folder.
_RULE_FOLDERS = ("/lib", "/usr/lib", "/usr/local/lib", "/run", "/etc")


def is_running() -> bool:
    return os.path.exists("/run/udev/control")


def device_nodes() -> dict[str, os.stat_result]:
    paths = sorted(glob("/dev/kfd") + glob("/dev/dri/renderD*"))
    return {path: os.stat(path) for path in paths}


def device_access(nodes: Collection[os.stat_result]) -> str | None:
    """Who can open every one of them."""
    if not nodes:
        return None
    if all(node.st_mode & stat.S_IWOTH for node in nodes):
        return "everyone"
    return "group" if all(n.st_gid and n.st_mode & stat.S_IWGRP for n in nodes) else "root"


def opening_rule(node: str, ignored: Collection[str]) -> str | None:
    """The file whose rule has the last word on the node's mode, if that word is 0666."""
    opener = None
    for path, rule in _rules(ignored):
        mode = re.search(r'\bMODE\s*(:?)=\s*"([0-7]+)"', rule)
        if mode and _is_about(rule, os.path.basename(node)):
            opener = path if int(mode[2], 8) == OPEN else None
            if mode[1]:  # := forbids later changes
                break
    return opener


def reload() -> None:
    if is_running():
        run("udevadm", "control", "--reload")


def replay() -> None:
    if not is_running():
        return
    reload()
    # On a change event, udev would leave a node at the mode that a removed rule gave it.
    run(
        *("udevadm", "trigger", "--settle", "--action=add"),
        *("--subsystem-match=kfd", "--subsystem-match=drm"),
        *("--sysname-match=kfd", "--sysname-match=renderD*"),
    )


def _rules(ignored: Collection[str]) -> Iterator[tuple[str, str]]:
    paths = (path for folder in _RULE_FOLDERS for path in glob(f"{folder}/udev/rules.d/*.rules"))
    by_name = {os.path.basename(path): path for path in paths if path not in ignored}
    for _name, path in sorted(by_name.items()):
        text = re.sub(r"(?m)^\s*#.*", "", read_file(path) or "")
        yield from ((path, rule) for rule in text.replace("\\\n", "").splitlines())


def _is_about(rule: str, name: str) -> bool:
    """Judged by name and subsystem. `udevadm test` knows more, but changes the node."""
    values = {"KERNEL": name, "SUBSYSTEM": "kfd" if name == "kfd" else "drm"}
    tests = re.findall(r'\b(KERNEL|SUBSYSTEM)\s*([=!])=\s*"([^"]*)"', rule)
    if not tests:
        return name.rstrip("0123456789") in rule or (name != "kfd" and "amdgpu" in rule)
    return all(
        any(fnmatchcase(values[key], each) for each in patterns.split("|")) == (operator == "=")
        for key, operator, patterns in tests
    )
