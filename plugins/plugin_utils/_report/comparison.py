"""The odd ones out, in words: all of them for the JSON, and a bounded number for the table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from ...module_utils._base.plan import Finding
from .._controller.terminal import plain
from .._inventory.host import Host
from .majority import Difference, Holders, judge
from .peers import Peers, Subject, peer_groups
from .table import host_names, wrap

_MOST_PARTS = 3  # with their values, in one message
_MOST_VALUES = 4  # of a split
_MOST_CASES = 8  # in the table: ways in which hosts differ, and splits

# These come from the server's maker. The others may as well have been loaded by the driver.
_FLASHED = ("vbios", "vbios_build", "pldm")
_FLASH = "Bring them to one version with the server maker's update."
_RELOAD = "Give them the same firmware package and server maker's update, and reboot."
_REMEDIES = {
    Subject.NIC: "Bring them to one version with the NIC maker's update.",
    Subject.KERNEL: "Boot them into one kernel, as with gpufleet.node.maintain.",
    Subject.TUNING: "Compare their BIOS settings and boot parameters, and their tuning variables.",
}
_SEE_JSON = "Set gpu_report_json for the details."


@dataclass(frozen=True)
class Split:
    peers: Peers
    parts: Mapping[str, Holders]

    def notice(self, say: Callable[[list[str]], str]) -> Finding:
        opening = f"Like hosts ({self.peers.title}) have no clear majority"
        return _notice(opening, self.peers.subject, self.parts, say)


@dataclass
class Comparison:
    findings: dict[str, list[Finding]] = field(default_factory=dict)  # by host
    splits: list[Split] = field(default_factory=list)

    def in_full(self, hosts: Sequence[Host]) -> list[Host]:
        findings = {name: list(own) for name, own in self.findings.items()}
        for split in self.splits:
            notice = split.notice(_counted)
            voters = (names for holders in split.parts.values() for names in holders.values())
            for name in set(chain(*voters)):
                findings.setdefault(name, []).append(notice)
        return _with(hosts, findings)

    def in_brief(self, hosts: Sequence[Host]) -> list[Host]:
        """Hosts share a row only if their findings read the same, so rare cases share one text."""
        cases = Counter(map(tuple, self.findings.values()))
        ranked = sorted(cases, key=lambda case: (_is_notice(case), -cases[case]))
        briefs = {case: [_brief(case)] for case in ranked[_MOST_CASES:]}
        return _with(hosts, {n: briefs.get(tuple(own), own) for n, own in self.findings.items()})

    def split_lines(self) -> list[str]:
        """For under the table, as a notice on every host would be repeated in every row."""
        largest = sorted(self.splits, key=lambda split: -len(split.peers.units))
        notes = [split.notice(_some_hosts).message for split in largest[:_MOST_CASES]]
        if more := len(largest[_MOST_CASES:]):
            notes.append(f"Further splits: {more}. {_SEE_JSON}")
        return [line for note in notes for line in wrap(f"i {plain(note)}", subsequent_indent="  ")]


def compare(hosts: Sequence[Host]) -> Comparison:
    comparison = Comparison()
    for peers in peer_groups(hosts):
        verdict = judge(peers.units)
        for name in peers.units:
            odd = {} if name in peers.excused else verdict.odd.get(name, {})
            found = [_finding(peers, name, *each) for each in odd.items()]
            if torn := verdict.torn.get(name):
                opening = f"Its {peers.subject.value}s{peers.qualifier} have no clear majority"
                found.append(_notice(opening, peers.subject, torn, _listed))
            if found:
                comparison.findings.setdefault(name, []).extend(found)
        if verdict.splits:
            comparison.splits.append(Split(peers, verdict.splits))
    return comparison


def _with(hosts: Sequence[Host], more: Mapping[str, list[Finding]]) -> list[Host]:
    return [replace(host, findings=host.findings + more.get(host.name, [])) for host in hosts]


def _finding(
    peers: Peers, host: str, differences: Sequence[Difference], addresses: list[str]
) -> Finding:
    first, *others = sorted(differences, key=lambda each: _rank(each.part))
    usual = first.usual
    among = f"{usual.total} like hosts" if first.among_hosts else f"the {usual.total} in this host"
    message = (
        f"{_who(peers, host, addresses)} {first.part} {first.value}, "
        f"where {usual.agree} of {among} have {usual.value}."
    )
    if others:
        told = [f"{each.part} ({each.value} against {each.usual.value})" for each in others]
        message += f" Also different: {_listed(told, _MOST_PARTS - 1)}."
    kind = "tuning" if peers.subject is Subject.TUNING else "firmware"
    return Finding(kind, "drift", f"{message} {_remedy(peers.subject, first.part)}")


def _who(peers: Peers, host: str, addresses: list[str]) -> str:
    """Without addresses where it can, as they would keep like hosts from sharing a row."""
    if not any(addresses):
        return "It has"
    noun, units = peers.subject.value, peers.units[host]
    if len(addresses) == 1:
        return f"The {noun} at {addresses[0]} has"
    if len(addresses) == sum(len(unit.addresses) for unit in units):
        return f"Its {len(addresses)} {noun}s{peers.qualifier} have"
    return f"The {noun}s at {_listed(sorted(addresses))} have"


def _notice(
    opening: str, subject: Subject, parts: Mapping[str, Holders], say: Callable[[list[str]], str]
) -> Finding:
    first, *others = sorted(parts, key=_rank)
    shares = sorted(parts[first].items(), key=lambda share: (-len(share[1]), share[0]))
    told = [f"{value} on {say(holders)}" for value, holders in shares[:_MOST_VALUES]]
    if rest := shares[_MOST_VALUES:]:
        told.append(f"other values on {sum(len(holders) for _value, holders in rest)} more")
    message = f"{opening} for {first}: {'; '.join(told)}."
    if others:
        message += f" Also split: {_listed(others, _MOST_PARTS)}."
    return Finding("notice", "notice", f"{message} {_remedy(subject, first)}")


def _counted(names: list[str]) -> str:
    return f"{len(names)} host{'s' * (len(names) > 1)}"


def _some_hosts(names: list[str]) -> str:
    return host_names(names, shorten=True)


def _listed(words: list[str], most: int | None = None) -> str:
    shown = words[:most]
    *firsts, last = shown if shown == words else [*shown, f"{len(words) - len(shown)} more"]
    return f"{', '.join(firsts)} and {last}" if firsts else last


def _rank(part: str) -> tuple[int, str]:
    return (*_FLASHED, part).index(part), part


def _remedy(subject: Subject, part: str) -> str:
    if subject is Subject.GPU and part not in _FLASHED:
        return _RELOAD
    return _REMEDIES.get(subject, _FLASH)


def _is_notice(case: Sequence[Finding]) -> bool:
    return all(finding.level == "notice" for finding in case)


def _brief(case: Sequence[Finding]) -> Finding:
    if _is_notice(case):
        return Finding("notice", "notice", f"Its devices differ in their firmware. {_SEE_JSON}")
    return Finding("firmware", "drift", f"Its firmware, kernel or tuning stands out. {_SEE_JSON}")
