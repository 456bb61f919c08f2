"""Keep the running kernel as GRUB's default until another has proved itself, and try that once."""

from __future__ import annotations

import os
import shlex

from .._system.commands import attempt, has, run
from .._system.files import ManagedFile, write_file
from .menu import DROP_IN, FORMER, SAVED, Menu, read_menu

_HEADER = "# gpufleet.node.maintain removes this file once a newer kernel has proved itself.\n"
# Anywhere else GRUB cannot strike out an entry that it has tried, and would boot it for good.
_WRITABLE = ("ext2", "xfs", "fat")


def keep(kernel: str) -> None:
    """Where GRUB allows it. A kernel that is kept already stays so."""
    menu = read_menu()
    if not (menu and (name := menu.name_of(kernel))):
        return
    former = menu.former_default
    if former and menu.default == menu.name_of(menu.kernel_of(menu.default) or kernel):
        return
    former = former or menu.default
    if menu.setting == SAVED:
        _set(menu, saved_entry=name, gpufleet_kept=name, gpufleet_default=former)
    elif has("update-grub"):
        text = f"{_HEADER}{FORMER}{former}\nGRUB_DEFAULT={shlex.quote(name)}\n"
        write_file(ManagedFile(DROP_IN, text))
        if menu.kernel_of(menu.default) != kernel:  # Otherwise a new kernel's hook is in time.
            run("update-grub")


def try_once(kernel: str) -> None:
    """Where GRUB cannot, the kernel becomes the default."""
    menu = read_menu()
    if not menu or menu.next == kernel:
        return
    if (name := menu.name_of(kernel)) and _can_forget(menu):
        _set(menu, next_entry=name)
    else:
        release()


def release() -> None:
    """The default is as it was before `keep`."""
    menu = read_menu()
    if not (menu and (former := menu.former_default)):
        return
    if not os.path.exists(DROP_IN):
        _set(menu, saved_entry=former, gpufleet_kept="", gpufleet_default="")
        return
    # The note goes last, so that the next run finishes this if it is cut short.
    write_file(ManagedFile(DROP_IN, f"{_HEADER}{FORMER}{former}\n"))
    if menu.default != former:
        run("update-grub")
    os.unlink(DROP_IN)


def _tool(name: str) -> str:
    return f"grub2-{name}" if has(f"grub2-{name}") else f"grub-{name}"


def _set(menu: Menu, **values: str) -> None:
    run(_tool("editenv"), menu.environment_file, "set", *(f"{k}={v}" for k, v in values.items()))


def _can_forget(menu: Menu) -> bool:
    def probe(target: str) -> str | None:
        result = attempt(_tool("probe"), f"--target={target}", menu.environment_file)
        return None if result.rc else result.stdout.strip()

    return probe("abstraction") == "" and probe("fs") in _WRITABLE
