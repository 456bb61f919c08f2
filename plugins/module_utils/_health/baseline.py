"""Tell which of the GPUs from before each present GPU is. Faults go with the GPU."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping

from .memory import HOST, Gpu, Memory


def follow(memory: Memory, present: Mapping[str, Gpu], bystanders: Collection[str]) -> list[str]:
    """Returns the addresses of those that are lost."""
    before = {a: gpu for a, gpu in memory.gpus.items() if a not in bystanders}
    moves = _pairs(before, present)
    replaced = [old for old, new in moves.items() if _is_same(before[old], present[new]) is False]
    for old in replaced:
        successor = present[moves[old]].name(moves[old])
        memory.note(f"The {before[old].name(old)} has been replaced by the {successor}.")
    _forget(memory, replaced)
    # Where the buses have closed up, another GPU has a lost one's address. It takes a free one.
    lost = [old for old in before if old not in moves]
    free = (old for old in before if old not in present and old not in lost)
    places = {**moves, **{old: next(free, old) if old in present else old for old in lost}}
    _move(memory, places)
    kept = {new: before[old] for old, new in moves.items() if old not in replaced}
    memory.gpus = {places[old]: before[old] for old in lost}
    memory.gpus |= {new: _merged(kept.get(new), gpu) for new, gpu in present.items()}
    return [places[old] for old in lost]


def _pairs(before: Mapping[str, Gpu], present: Mapping[str, Gpu]) -> dict[str, str]:
    """By identity, then by address, then by model: a firmware setting can renumber every bus."""
    rules: list[Callable[[str, str], object]] = [
        lambda old, new: old == new and _is_same(before[old], present[new]),
        lambda old, new: _is_same(before[old], present[new]),
        lambda old, new: old == new,
        lambda old, new: before[old].device_id == present[new].device_id,
    ]
    pairs: dict[str, str] = {}
    left = list(present)
    for rule in rules:
        for old in (old for old in before if old not in pairs):
            if new := next((new for new in left if rule(old, new)), None):
                pairs[old] = new
                left.remove(new)
    return pairs


def _is_same(one: Gpu, other: Gpu) -> bool | None:
    """None, where nothing tells, as before the driver has loaded."""
    if one.serial_number and other.serial_number:
        return one.serial_number == other.serial_number
    if one.unique_id and other.unique_id:
        return one.unique_id == other.unique_id
    return None


def _merged(known: Gpu | None, seen: Gpu) -> Gpu:
    if not known:
        return seen
    return seen._replace(
        serial_number=seen.serial_number or known.serial_number,
        unique_id=seen.unique_id or known.unique_id,
        hive=known.hive,
        links_up=known.links_up,
    )


def _forget(memory: Memory, replaced: Collection[str]) -> None:
    """With the faults that any GPU may have caused."""
    if replaced:
        gone = {*replaced, HOST}
        memory.faults = [
            kept
            for kept in memory.faults
            if not (kept.problem.is_shared or kept.problem.address in gone)
        ]
        for address in gone:
            memory.events.pop(address, None)
            memory.repaired.pop(address, None)


def _move(memory: Memory, places: Mapping[str, str]) -> None:
    memory.events = {places.get(old, old): each for old, each in memory.events.items()}
    memory.repaired = {places.get(old, old): each for old, each in memory.repaired.items()}
    for index, kept in enumerate(memory.faults):
        if new := places.get(kept.problem.address or HOST):
            memory.faults[index] = kept._replace(problem=kept.problem._replace(address=new))
