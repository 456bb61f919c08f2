"""GRUB's menu and environment, read as GRUB reads them. Nothing here runs a program."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from glob import glob
from pathlib import Path
from typing import NamedTuple

from .._rocm.driver.kernels import in_version_order
from .._system import sysfs
from .._system.files import read_file
from .kernels import BOOT

DROP_IN = "/etc/default/grub.d/zz-gpufleet.cfg"
FORMER = "# The default before: "
SAVED = "${saved_entry}"
_COMMAND_LINE = "/proc/cmdline"
_LINUX = re.compile(r"^\s*linux(?:16|efi)?\s+\S*vmlinuz-(\S+)(.*)", re.M)


class Entry(NamedTuple):
    title: str
    id: str
    kernels: list[str]  # One, unless it is a submenu or boots something else.
    entries: list[Entry]
    lines: list[str]  # what follows each kernel

    @property
    def arguments(self) -> str:
        return next(iter(self.lines), "")


class Menu(NamedTuple):
    environment_file: str
    environment: dict[str, str]
    setting: str  # of `default` in grub.cfg
    entries: list[Entry]

    @property
    def default(self) -> str:
        return self._expand(self.setting)

    @property
    def once(self) -> str:
        return self.environment.get("next_entry", "")

    @property
    def former_default(self) -> str | None:
        """While we keep an earlier kernel as the default. On EL, a new kernel's hook ends that."""
        if self.environment.get("gpufleet_kept") == self.default and self.setting == SAVED:
            return self.environment.get("gpufleet_default", "0")
        noted = re.search(f"^{FORMER}(.*)", read_file(DROP_IN) or "", re.M)
        return noted[1] if noted else None

    @property
    def next(self) -> str | None:
        return self.kernel_of(self.once or self.default)

    @property
    def wanted(self) -> str | None:
        """The kernel that would boot, had we not kept an earlier one."""
        return self.kernel_of(self.once or self.former_default or self.default)

    @property
    def follows_newest(self) -> bool:
        return (self.former_default or self.default) in ("0", self.entries[0].id)

    def kernel_of(self, name: str) -> str | None:
        entry = self.entry_of(name)
        return next(iter(entry.kernels), None) if entry else None

    def entry_of(self, name: str) -> Entry | None:
        """GRUB takes the first entry for a name that it does not find."""
        entries, parts = self.entries, name.split(">")
        while entries:
            part = parts.pop(0) if parts else "0"
            named = (e for n, e in enumerate(entries) if part in (str(n), e.id, e.title))
            entry = next(named, entries[0])
            if not (entries := entry.entries):
                return entry
        return None

    def name_of(self, kernel: str) -> str | None:
        """One that lasts when more kernels come, as neither a number nor the top entry does."""
        return next((name for name in _names(self.entries, kernel) if kernel in name), None)

    def _expand(self, setting: str) -> str:
        return (self.environment.get("saved_entry") or "0") if setting == SAVED else setting


def read_menu() -> Menu | None:
    """None where GRUB has not booted the host, or only root may read its menu."""
    return menu_on_disk() if is_grubs(sysfs.read_text(_COMMAND_LINE)) else None


def is_grubs(command_line: str | None) -> bool:
    return "BOOT_IMAGE=" in (command_line or "")


def menu_on_disk() -> Menu | None:
    for folder in (f"{BOOT}/grub2", f"{BOOT}/grub"):
        with suppress(OSError, ValueError):
            text = Path(folder, "grub.cfg").read_text(errors="replace")
            file = f"{folder}/grubenv"
            menu = Menu(file, sysfs.read_pairs(file, "="), _setting(text), _entries(text))
            return menu if menu.entries and "$" not in menu.default else None
    return None


def _setting(text: str) -> str:
    """The header's, unless a later line sets it outright. EL's boot counter does so under an if."""
    found = re.findall(r'^( *)set default="?(?!"?\$\{next_entry)([^"\n]*)', text, re.M)
    outright = [value for indent, value in found if not indent]
    return str(outright[-1] if outright else found[0][1] if found else "0")


def _entries(text: str) -> list[Entry]:
    top = Entry("", "", [], [], [])
    opened = [top]
    for line in map(str.strip, text.splitlines()):
        if line.endswith("{") and not line.startswith("#"):
            words = shlex.split(line)
            ids = (b for a, b in zip(words, words[1:]) if a in ("$menuentry_id_option", "--id"))
            entry = Entry(words[1] if words[1:] else "", next(ids, ""), [], [], [])
            if words[0] in ("menuentry", "submenu"):
                opened[-1].entries.append(entry)
            opened.append(entry)
        elif line == "}" and len(opened) > 1:
            opened.pop()
        elif line == "blscfg":
            opened[-1].entries.extend(_loader_entries())
        elif linux := _LINUX.match(line):
            opened[-1].kernels.append(linux[1])
            opened[-1].lines.append(linux[2])
    return top.entries


def _loader_entries() -> Iterator[Entry]:
    """EL has a file for each, and shows the newest first."""
    for path in reversed(in_version_order(glob(f"{BOOT}/loader/entries/*.conf"))):
        text = Path(path).read_text(errors="replace")
        title = re.search(r"^title\s+(.*)", text, re.M)
        kernels = [kernel for kernel, _rest in _LINUX.findall(text)]
        options = " ".join(re.findall(r"^options[ \t]+(.*)", text, re.M))
        yield Entry(title[1] if title else "", Path(path).stem, kernels, [], [options])


def _names(entries: Sequence[Entry], kernel: str) -> Iterator[str]:
    for entry in entries:
        name = entry.id or entry.title
        yield from (f"{name}>{below}" for below in _names(entry.entries, kernel))
        if entry.kernels[:1] == [kernel]:
            yield name
