"""The command line on Debian and Ubuntu: a drop-in, and the menu that update-grub makes of it."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterator, Sequence
from functools import partial
from glob import glob
from pathlib import Path

from .._base.errors import GpuError
from .._patch import kernels
from .._patch.menu import Entry, Menu, menu_on_disk
from .._system.commands import attempt, has, run
from .._system.deployment import one_file
from .._system.files import read_file, replace_file
from .arguments import Argument, split
from .edit import Edit

DEFAULTS = "/etc/default/grub"
_NAME = "zz-gpufleet-tuning.cfg"
# In front, so that a word that you add later wins, and none of ours comes after a `--`.
_TEXT = """\
# Managed by Ansible: gpufleet.node.gpu_tuning
GRUB_CMDLINE_LINUX="{} $GRUB_CMDLINE_LINUX"
"""
_MARK = "gpufleet.mark"
# As grub-mkconfig reads them. The mark stands in for our file, and the line is shown after each.
_READ = rf"""
gpufleet_ours=$1; shift
for gpufleet_file; do
    if [ "$gpufleet_file" = "$gpufleet_ours" ]
    then GRUB_CMDLINE_LINUX="{_MARK} $GRUB_CMDLINE_LINUX"
    else . "$gpufleet_file" >&2; fi
    printf '%s\0' "$GRUB_CMDLINE_LINUX $GRUB_CMDLINE_LINUX_DEFAULT"
done
"""


def drop_in() -> str:
    return f"{DEFAULTS}.d/{_NAME}"


def written() -> list[str]:
    found = re.search(r'^GRUB_CMDLINE_LINUX="([^$"]*)', read_file(drop_in()) or "", re.M)
    return found[1].split() if found else []


def makes(entry: Entry) -> bool:
    """An entry that someone has written by hand takes nothing from a drop-in."""
    return has("update-grub") and entry.id.startswith("gnulinux-")


def edit(menu: Menu, entry: Entry, wanted: Sequence[Argument], added: Sequence[str]) -> Edit:
    """The menu is compared too, as a run may have been killed before its update-grub."""
    lines = _line_after_each_file()
    *_earlier, whole = lines.values()
    theirs = whole.replace(_MARK, "")
    ours = [each.text for each in wanted if not each.is_in(theirs)]
    text = _TEXT.format(" ".join(ours)) if ours else ""
    spare = set(split(entry.arguments)) - {*ours, *split(theirs)}
    obstacles = list(_obstacles(menu))
    if ours and _MARK not in whole:
        obstacles.append(
            f"{_last_to_change(lines, _MARK)} replaces GRUB_CMDLINE_LINUX after {drop_in()} has "
            "added to it. Let it keep $GRUB_CMDLINE_LINUX, or give it an earlier name."
        )
    return Edit(
        theirs={DEFAULTS: theirs},
        origins={word: _last_to_change(lines, word) for word in split(whole)},
        ours=ours,
        adds=[each.text for each in wanted if not each.is_in(entry.arguments)],
        removes=[each for each in added if each in spare],
        do=partial(_apply, menu, text),
        files=one_file(drop_in(), text).changes(),
        obstacles=obstacles,
    )


def _line_after_each_file() -> dict[str, str]:
    drop_ins = sorted({drop_in(), *filter(os.path.exists, glob(f"{DEFAULTS}.d/*.cfg"))})
    paths = [*filter(os.path.exists, [DEFAULTS]), *drop_ins]
    result = attempt("sh", "-c", _READ, "sh", drop_in(), *paths, timeout=60)
    lines = result.stdout.split("\0")[:-1]
    if len(lines) < len(paths):
        raise GpuError(
            f"The shell cannot read {paths[len(lines)]}, so update-grub would fail. Correct it.\n"
            f"{result.stderr.strip()}"
        )
    return dict(zip(paths, lines))


def _last_to_change(lines: dict[str, str], word: str) -> str:
    """The file that has brought the word in, or taken it out."""
    counts = [0, *(split(line).count(word) for line in lines.values())]
    return [path for path, old, new in zip(lines, counts, counts[1:]) if old != new][-1]


def _obstacles(menu: Menu) -> Iterator[str]:
    newest = kernels.newest()
    if newest and menu.follows_newest and not (menu.former_default or menu.name_of(newest)):
        remedy = kernels.why_unfit(newest) or "If it should be, run update-grub yourself."
        yield f"update-grub would make kernel {newest} the next to boot. {remedy}"


def _apply(before: Menu, text: str) -> None:
    """On a failure the drop-in and the menu go back, as update-grub overwrites that in place."""
    file = Path(before.environment_file).with_name("grub.cfg").resolve()
    content, mode = file.read_bytes(), stat.S_IMODE(file.stat().st_mode)
    former = read_file(drop_in()) or ""
    one_file(drop_in(), text).apply()
    try:
        run("update-grub")
        after = menu_on_disk()
        if not after or _kernels(after) != _kernels(before):
            raise GpuError(
                f"update-grub changed which kernel boots next, so the menu was put back. See to "
                f"GRUB_DEFAULT in {DEFAULTS}, and run update-grub yourself."
            )
    except GpuError:
        one_file(drop_in(), former).apply()
        if file.read_bytes() != content:
            replace_file(str(file), content, mode)
        raise


def _kernels(menu: Menu) -> tuple[str | None, str | None]:
    return menu.next, menu.kernel_of(menu.default)
