"""The health check's settings, as people type them and as the role leaves them on the host."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from .._base.errors import GpuError
from .._base.values import words
from .verdict import REMEDIES, WARNINGS

PATH = "/etc/gpu-health.json"

_ADDRESS = re.compile(r"([0-9a-f]{4,}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")


class Settings(NamedTuple):
    sysroot: str = "/"
    expected_gpus: int = 0
    ignore: tuple[str, ...] = ()
    interval: int = 60
    slurm: bool = True
    kubernetes: bool = True
    max_drained: str = "10%"

    def as_text(self) -> str:
        header = {"#": "Managed by Ansible: gpufleet.node.gpu_health"}
        return json.dumps({**header, **self._asdict()}, indent=2) + "\n"


_NOT_IN_RELEASE_1 = {key: Settings._field_defaults[key] for key in ("kubernetes", "max_drained")}


def load(path: str | None = None) -> Settings:
    path = path or PATH
    try:
        with open(path, encoding="utf-8") as file:
            saved = {**_NOT_IN_RELEASE_1, **json.load(file)}
        return Settings(*(type(usual)(saved[key]) for key, usual in Settings()._asdict().items()))
    except FileNotFoundError:
        return Settings()
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise GpuError(f"Cannot use {path}: {error!r}. Run the role gpu_health again.") from error


def parse_ignore(value: object, name: str) -> tuple[str, ...]:
    accepted = set()
    for word in map(str.lower, words(value)):
        if address := _ADDRESS.fullmatch(word):
            accepted.add(word if address[1] else f"0000:{word}")
        elif word in REMEDIES or word in WARNINGS:
            accepted.add(word)
        else:
            raise GpuError(
                f"{name} has {word!r}. Give kinds of finding ({', '.join(REMEDIES)}) or PCI "
                "addresses such as '0000:05:00.0', in quotes, or YAML reads them as numbers."
            )
    return tuple(sorted(accepted))
