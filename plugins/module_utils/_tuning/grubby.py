"""The command line on RHEL and its kin: each kernel's entry, and what later kernels start from."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import partial

from .._patch import kernels
from .._patch.menu import Entry, Menu
from .._system.commands import has, run
from .._system.files import read_file
from . import update_grub
from .arguments import END, Argument, split
from .edit import Edit

FOR_NEW_KERNELS = "/etc/kernel/cmdline"


def makes(entry: Entry) -> bool:
    return has("grubby") and os.path.exists(_file(entry))


def edit(menu: Menu, _entry: Entry, wanted: Sequence[Argument], added: Sequence[str]) -> Edit:
    """An argument that is anywhere before we add it is the user's, and stays theirs."""
    shared = menu.environment.get("kernelopts", "")
    lines = {_file(e): e.arguments.replace("$kernelopts", shared) for e in menu.entries if makes(e)}
    if line := read_file(FOR_NEW_KERNELS):
        lines[FOR_NEW_KERNELS] = line
    adds = [each.text for each in wanted if not all(map(each.is_in, lines.values()))]
    defaults = read_file(update_grub.DEFAULTS) or ""
    for _quote, line in re.findall(r"""^GRUB_CMDLINE_LINUX=(["']?)(.*)\1""", defaults, re.M)[-1:]:
        lines.update({update_grub.DEFAULTS: line} if line.strip() else {})  # or grubby passes it by
    theirs = {
        place: " ".join(word for word in split(line) if word not in added)
        for place, line in lines.items()
    }
    ours = [a.text for a in wanted if a.text in added or not any(map(a.is_in, theirs.values()))]
    present = {word for line in lines.values() for word in split(line)}
    removes = [each for each in added if each in present and each not in ours]

    obstacles = [
        f"{place} has {END}, after which the kernel would ignore what grubby adds. Take it out."
        for place, line in lines.items()
        if adds and END in line.split()
    ]
    # grubby drops every word with the name of one that it adds, so the user's are added again.
    words: list[str] = []
    for text in adds:
        name = text.partition("=")[0]
        found = {place: _named(name, text, line) for place, line in theirs.items()}
        first, *rest = found
        words += [*found[first], text]
        obstacles += [
            f"{first} and {place} differ in {name}=, which grubby would overwrite to add {text}. "
            f'Make them alike: grubby --update-kernel=ALL --args="{name}=..."'
            for place in rest
            if found[place] != found[first]
        ][:1]
    return Edit(theirs, ours, adds, removes, partial(_apply, words, removes), obstacles=obstacles)


def _file(entry: Entry) -> str:
    return f"{kernels.BOOT}/loader/entries/{entry.id}.conf"


def _named(name: str, but: str, line: str) -> list[str]:
    return [word for word in split(line) if word.partition("=")[0] == name and word != but]


def _apply(adds: Sequence[str], removes: Sequence[str]) -> None:
    options = (("--remove-args", removes), ("--args", adds))
    run("grubby", "--update-kernel=ALL", *(f"{o}={' '.join(w)}" for o, w in options if w))
