"""Print text as text. As a task's result, it would come out as a JSON list of quoted lines."""

from __future__ import annotations

from collections.abc import Iterable

from ansible import constants
from ansible.utils.display import Display


def show(lines: Iterable[str]) -> None:
    # A program reads the output of ansible.posix.json and jsonl.
    for_machines = "json" in constants.DEFAULT_STDOUT_CALLBACK
    if text := "\n".join(lines):
        Display().display(text, stderr=for_machines)


def plain(value: object) -> str:
    """Text from a host must not steer the terminal."""
    return "".join(char if char.isprintable() else " " for char in str(value))
