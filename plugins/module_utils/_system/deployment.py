"""The one way in which files, programs and their units get onto a host, and off it."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from glob import glob

from .._base.errors import GpuError
from .._base.plan import Action, Change
from . import systemd
from .files import ManagedFile, has_drifted, write_file
from .footprint import tidy
from .program import PYTHON, Program, read_interpreter


def require_systemd_and_python(what: str, otherwise: str) -> None:
    if not (systemd.is_installed() and read_interpreter().cache_tag):
        raise GpuError(
            f"{what} needs systemd and {PYTHON}, and this host lacks one of them. "
            f"Install it, or {otherwise}."
        )


@dataclass(frozen=True, eq=False)
class Deployment:
    """What a host should have. Whatever differs, all of it is set right in one go."""

    programs: Sequence[Program] = ()
    files: Sequence[ManagedFile] = ()
    obsolete: Sequence[str] = ()  # files and folders, in the order of their removal
    # Every unit of ours. They are stopped for any change, so that a run that is cut short shows.
    units: Sequence[str] = ()
    enabled: str | None = None
    keeps_running: bool = False  # The enabled unit must be active.
    before: Action | None = None  # once the units are stopped
    after: Action | None = None  # once all is in place, and before the unit is started

    def change(self, action: str, subject: str) -> Change:
        """A further reason to apply it."""
        return Change(action, subject, do=self.apply)

    def changes(self) -> list[Change]:
        changes = [self.change("remove", path) for path in self._leftovers()]
        for program, paths in self._drifted_libraries():
            is_there = os.path.isdir(program.library)
            details = [f"differs: {program.library}/{path}" for path in paths if is_there]
            changes.append(Change("write", program.library, do=self.apply, details=details))
        for file in self._drifted_files():
            changes.append(Change("write", file.path, do=self.apply, content=file.content))
        if unit := self.enabled:
            if not any(map(self._enables, self._links(unit))):
                changes.append(self.change("enable", unit))
            if self.keeps_running and systemd.runs() and not systemd.is_active(unit):
                changes.append(self.change("start", unit))
        return changes

    def apply(self) -> None:
        systemd.forget(*self.units)
        if self.before:
            self.before()
        _remove(self._leftovers())
        for program, _paths in self._drifted_libraries():
            program.install_library()
        for file in self._drifted_files():
            write_file(file)
        if self.enabled:
            systemd.enable(self.enabled)
        # Whatever has changed: an earlier run may have been killed between a write and this.
        if self.units or any(file.path.startswith(systemd.UNITS) for file in self.files):
            systemd.reload()
        if self.after:
            self.after()
        if self.enabled and self.keeps_running and systemd.runs():
            systemd.tell("start", self.enabled)

    def _links(self, unit: str) -> list[str]:
        return sorted(glob(f"{systemd.UNITS}/*.wants/{unit}"))

    def _enables(self, link: str) -> bool:
        return os.path.islink(link) and os.readlink(link) == f"{systemd.UNITS}/{self.enabled}"

    def _leftovers(self) -> list[str]:
        links = (link for unit in self.units for link in self._links(unit))
        strays = (link for link in links if not self._enables(link))
        return [*strays, *filter(os.path.lexists, self.obsolete)]

    def _drifted_libraries(self) -> list[tuple[Program, list[str]]]:
        cache_tag = read_interpreter().cache_tag if self.programs else ""
        found = ((program, program.library_drift(cache_tag)) for program in self.programs)
        return [(program, paths) for program, paths in found if paths]

    def _drifted_files(self) -> list[ManagedFile]:
        launchers = (program.launcher() for program in self.programs)
        return list(filter(has_drifted, (*launchers, *self.files)))


def one_file(path: str, content: str) -> Deployment:
    """A file that is there only while it has something to say."""
    return (
        Deployment(files=[ManagedFile(path, content)]) if content else Deployment(obsolete=[path])
    )


def _remove(paths: Sequence[str]) -> None:
    """Drop-ins go first: without the program that it names, one keeps its service from starting."""
    drop_ins = [path for path in paths if os.path.dirname(path).endswith(".service.d")]
    for path in drop_ins:
        os.unlink(path)
        tidy(path)
    if drop_ins:
        systemd.reload()
    for path in (path for path in paths if path not in drop_ins):
        (shutil.rmtree if os.path.isdir(path) and not os.path.islink(path) else os.unlink)(path)
