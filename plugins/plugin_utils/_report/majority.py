"""Among hosts that should be alike, find who differs from a clear majority."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

Holders = dict[str, list[str]]  # hosts or addresses, by the value that they have


class Unit(NamedTuple):
    """Devices of one host that have the same values, or the host itself."""

    values: Mapping[str, str]  # by part, without those that are not known
    addresses: Sequence[str] = ("",)


class Majority(NamedTuple):
    value: str
    agree: int
    total: int


class Difference(NamedTuple):
    part: str
    value: str
    usual: Majority
    among_hosts: bool  # or else among the devices of its own host


@dataclass
class Verdict:
    # By host: the addresses that differ in the same way. An address is listed once.
    odd: dict[str, dict[tuple[Difference, ...], list[str]]] = field(default_factory=dict)
    # By host and part: devices that disagree, with no majority among them or among the hosts.
    torn: dict[str, dict[str, Holders]] = field(default_factory=dict)
    # By part: hosts that disagree, with no majority.
    splits: dict[str, Holders] = field(default_factory=dict)


def majority(counts: Mapping[str, int], abstentions: int = 0) -> Majority | None:
    """The value that at least two thirds have."""
    total = sum(counts.values()) + abstentions
    clear = (Majority(value, n, total) for value, n in counts.items() if 3 * n >= 2 * total)
    return next(clear, None)


def judge(hosts: Mapping[str, Sequence[Unit]]) -> Verdict:
    """A host has one vote on each part, however many devices it holds: their majority's."""
    held = {name: _holders(units) for name, units in hosts.items()}
    own = {
        name: {part: majority(_counts(holders)) for part, holders in parts.items()}
        for name, parts in held.items()
    }
    votes: dict[str, Holders] = {}
    abstentions: Counter[str] = Counter()
    for name, parts in own.items():
        for part, vote in parts.items():
            voters = votes.setdefault(part, {})
            if vote:
                voters.setdefault(vote.value, []).append(name)
            else:
                abstentions[part] += 1
    fleet = {part: majority(_counts(voters), abstentions[part]) for part, voters in votes.items()}

    verdict = Verdict(
        splits={p: each for p, each in votes.items() if len(each) > 1 and not fleet[p]}
    )
    for name, units in hosts.items():
        for unit in units:
            found = (_differs(p, value, own[name][p], fleet[p]) for p, value in unit.values.items())
            if differences := tuple(filter(None, found)):
                verdict.odd.setdefault(name, {}).setdefault(differences, []).extend(unit.addresses)
        if torn := {p: each for p, each in held[name].items() if not (own[name][p] or fleet[p])}:
            verdict.torn[name] = torn
    return verdict


def _holders(units: Sequence[Unit]) -> dict[str, Holders]:
    parts: dict[str, Holders] = {}
    for unit in units:
        for part, value in unit.values.items():
            parts.setdefault(part, {}).setdefault(value, []).extend(unit.addresses)
    return parts


def _counts(holders: Holders) -> dict[str, int]:
    return {value: len(each) for value, each in holders.items()}


def _differs(
    part: str, value: str, own: Majority | None, fleet: Majority | None
) -> Difference | None:
    """The hosts overrule the neighbours: where seven GPUs of eight are wrong, one is right."""
    overrules = fleet is not None and (own is None or own.value != fleet.value)
    usual = fleet if overrules else own
    return Difference(part, value, usual, overrules) if usual and usual.value != value else None
