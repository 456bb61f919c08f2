"""XGMI: hives that have not formed as before or as they must, and links that are down."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from .memory import Memory
from .verdict import Problem

# The MI300A, and the modules that share a board. Cards have bridges, which may join any few.
MESHED = ("74a0", "74a1", "74a2", "74a5", "74a8", "74a9", "75a0", "75a3")
_BOARD = 8


class Member(NamedTuple):
    """A GPU whose driver has brought it up."""

    hive: str  # empty, outside any
    is_meshed: bool
    links_up: int
    links_down: int


def problems(memory: Memory, members: Mapping[str, Member]) -> list[Problem]:
    """A GPU that is lost, or passed to a guest, is no member, and leaves the others unblamed."""
    meshed = [address for address, member in members.items() if member.is_meshed]
    sizes = Counter(members[address].hive for address in meshed)
    is_whole = not any(sizes) or ("" not in sizes and min(sizes.values()) >= _BOARD)
    together = [] if is_whole else [meshed]
    for hive in {memory.gpus[address].hive for address in members} - {""}:
        together.append([address for address in members if memory.gpus[address].hive == hive])
    found = [problem for group in together for problem in _split(group, members)]
    for address, member in members.items() if len(members) == len(memory.gpus) else ():
        # A link to a GPU that this host does not have may never have been up.
        due = max(memory.gpus[address].links_up, (min(len(meshed), _BOARD) - 1) * member.is_meshed)
        if member.links_down and member.links_up < due:
            text = f"has had an XGMI link go down, which left {member.links_up} of {due} up"
            found.append(Problem("xgmi", address, text, "link", is_shared=True))
    return list(dict.fromkeys(found))


def _split(group: list[str], members: Mapping[str, Member]) -> Iterator[Problem]:
    sizes = Counter(members[address].hive for address in group if members[address].hive)
    largest, size = next(iter(sizes.most_common(1)), ("", 0))
    if len(group) == 1 or size == len(group):
        return
    if size * 2 > len(group):
        text = f"has been outside the XGMI hive of the other {size} GPUs"
        strays: Iterable[str | None] = (a for a in group if members[a].hive != largest)
    else:
        text, strays = f"has had a split XGMI hive, of {', '.join(group)}", [None]
    yield from (Problem("xgmi", address, text, "hive", is_shared=True) for address in strays)


def follow(memory: Memory, members: Mapping[str, Member]) -> None:
    """Take sound hives into the baseline. Their IDs may change, so it takes all or none."""
    for address, member in members.items():
        known = memory.gpus[address]
        is_taken = len(members) == len(memory.gpus) or not known.hive
        memory.gpus[address] = known._replace(
            hive=member.hive if is_taken else known.hive,
            links_up=max(known.links_up, member.links_up),
        )
