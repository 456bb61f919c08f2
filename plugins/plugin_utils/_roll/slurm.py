"""Slurm as a roll's scheduler. Its commands run on the host."""

from __future__ import annotations

from ...module_utils._base.plan import Change, Impact
from ...module_utils._maintenance.marks import Kind, Prospect, Standing
from .remote import Remote
from .scheduler import WAIT_FOR


class Slurm:
    returns_untouched = False

    def __init__(self, remote: Remote, name: str | None) -> None:
        self._remote, self._name = remote, name
        remote.slurm_node = {"name": name}

    def observe(self) -> Standing:
        self._remote.look()
        return Standing.parse(self._remote.slurm()["standing"])

    def outlook(self, impact: Impact) -> dict[str, Prospect]:
        found = self._remote.read("outlook", name=self._name)
        return {name: Prospect(*prospect) for name, prospect in found.items()}

    def drain(self, kind: Kind, text: str, impact: Impact) -> None:
        self._remote.do("drain", name=self._name, kind=kind, text=text)

    def check_rights(self, impact: Impact) -> None:
        """Slurm has no way to ask."""

    def work_on(self, impact: Impact) -> list[Change]:
        return [Change(WAIT_FOR, job) for job in self.send_away(impact)]

    def send_away(self, impact: Impact) -> list[str]:
        """Every job stays to its end."""
        return list(self._remote.slurm()["work"]) if impact else []

    def awaited(self) -> list[str]:
        return list(self._remote.slurm()["awaited"])

    def give_back(self, kind: Kind, *, lost: str | None = None, retire: bool = False) -> None:
        self._remote.do("give_back", name=self._name, kind=kind, lost=lost, retire=retire)
