"""Plan the settings that a running kernel takes at once, and the file that keeps them."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from .._base.errors import GpuError
from .._base.plan import Change, Plan
from .._system.deployment import one_file
from . import others
from .kernel import Kernel
from .table import SETTINGS, Setting

_HEADER = "# Managed by Ansible: gpufleet.node.gpu_tuning\n"


class Live(NamedTuple):
    changes: list[Change]
    former: dict[str, str]


def plan_live(
    plan: Plan,
    kernel: Kernel,
    settings: Sequence[Setting],
    former: Mapping[str, str],
    theirs: Collection[str],
) -> Live:
    """`theirs` are the user's command lines. A value goes back only while it is ours alone."""
    changes, kept = [], {}
    for setting in (each for each in SETTINGS if each.file):
        now = kernel.content(setting)
        if not now or not (setting in settings or setting.name in former):
            continue
        claims, content = others.claims(kernel, setting), setting.content
        if setting in settings:
            kept[setting.name] = former.get(setting.name, now)
            for path, key, value in (each for each in claims if each.content != content):
                plan.refuse(
                    f"{key}={value} in {path} contradicts AMD's {content}. Take it out, or add "
                    f"{setting.name} to gpu_tuning_skip."
                )
        elif now == content and content not in (each.content for each in claims):
            is_theirs = setting.argument and any(map(setting.argument.is_in, theirs))
            content = now if is_theirs else former[setting.name]
        else:
            continue
        if now != content:
            path = kernel.path(setting.file)
            subject = f"{path} ({content}, was {now})"
            changes.append(Change("write", subject, do=partial(_write, path, content)))
    text = "".join(f"{each.sysctl} = {each.content}\n" for each in settings if each.sysctl)
    file = one_file(kernel.path(others.SYSCTL), text and _HEADER + text)
    return Live([*file.changes(), *changes], kept)


def _write(path: str, content: str) -> None:
    try:
        with open(path, "w", encoding="ascii") as file:
            file.write(f"{content}\n")
    except OSError as error:
        raise GpuError(
            f"Cannot write {content} to {path}: {error.strerror}. See how it is mounted, or add "
            "the setting to gpu_tuning_skip."
        ) from error
