"""Compare the copy with the request. It reads keys and indexes, and fetches no package."""

from __future__ import annotations

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...module_utils._base.errors import GpuError
from ...module_utils._base.plan import Plan
from ...module_utils._rocm.catalog.target import Target
from ...module_utils._rocm.catalog.version import Version
from ...module_utils._rocm.packages.installed import DRIVER, amd_release, name_suffix, plain_name
from ...module_utils._rocm.packages.selection import successors
from ...module_utils._system.scratch import scratch_folder
from .catalog import Catalog, Index
from .choice import of_release, with_dependencies
from .files import File, amount, path_of
from .folder import Work
from .formats import Entry
from .request import Request, Wish


@dataclass
class Survey:
    work: Work
    lines: list[str] = field(default_factory=list)  # what the copy is to hold, and the size
    warnings: list[str] = field(default_factory=list)
    total_bytes: int = 0


def plan_copy(request: Request) -> Survey:
    survey, plan = Survey(Work(request.folder)), Plan()
    with scratch_folder() as scratch:
        catalog = Catalog(request.origin, request.folder, Path(scratch))
        planner = _Planner(catalog, survey)
        for wish in request.wishes:
            with plan.refusing():
                planner.add(wish)
    with plan.refusing():
        planner.compare()
        _check_folder(survey.work)
    if plan.refusals:
        raise GpuError("\n".join(dict.fromkeys(plan.refusals)))
    return survey


class _Planner:
    def __init__(self, catalog: Catalog, survey: Survey) -> None:
        self.catalog, self.survey, self.folder = catalog, survey, survey.work.folder
        self.indexes: dict[str, Index] = {}
        self.packages: dict[str, set[File]] = defaultdict(set)  # by release and platform
        self.outside: dict[str, set[str]] = defaultdict(set)  # by platform
        self.carried_over: set[File] = set()

    def add(self, wish: Wish) -> None:
        platform = wish.target.platform
        indexes = list(map(self.catalog.index, wish.target.repositories))
        entries = [entry for index in indexes for entry in index.entries]
        for member in wish.target.members:
            version = member.settings.version
            offered = of_release(entries, version)
            choice = with_dependencies(self._names(wish, member, offered), offered)
            self.packages[f"ROCm {version} for {platform}"] |= {e.file for e in choice.entries}
            self.outside[str(platform)] |= choice.outside
        for index in indexes:
            if self.indexes.setdefault(index.place.index_url, index) is index:
                self._carry_over(index, entries, wish.target.settings.version)

    def _names(self, wish: Wish, member: Target, entries: Sequence[Entry]) -> list[str]:
        """All that a host may ask its package manager for."""
        settings = member.settings
        offered = {entry.package.name: entry.package.version for entry in entries}
        suffix, driver = name_suffix(member, wish.installed), [DRIVER] * bool(member.driver)

        def as_offered(name: str) -> list[str]:
            found = [each for each in (name + suffix, name) if each in offered][:1]
            if wish.any_gpu:  # A host asks for the Core SDK's packages for its own GPUs.
                found += [each for each in offered if each.startswith(f"{name}-gfx")]
            return found

        if missing := [name for name in (*member.anchors, *driver) if not as_offered(name)]:
            raise GpuError(
                f"The origin has no {', '.join(missing)} of ROCm {settings.version} for "
                f"{member.platform}. Check rocm_version and rocm_gfx_targets."
            )
        names = [*member.packages, *driver]
        # The Core SDK's names have gained the release. Prerequisites are seldom AMD's.
        asked = ("amdrocm", *settings.packages)
        self.survey.warnings += [
            f"ROCm {settings.version} has no {name} for {member.platform}, so the copy lacks it."
            for name in names
            if not as_offered(name) and name.startswith(asked)
        ]
        for package in wish.installed:
            names += successors(package, member, offered)
        if wish.everything:
            names += [plain_name(entry.package) for entry in entries]
        return [each for name in dict.fromkeys(names) for each in as_offered(name) or [name]]

    def _carry_over(self, index: Index, entries: Sequence[Entry], own: Version | None) -> None:
        """A new index may name new builds of what hosts outside this run get from the copy."""
        top = path_of(index.place.index_url)
        if _content(self.folder / top) == index.contents[top]:
            return
        names = defaultdict(list)
        for entry in self.catalog.held(index.place):
            names[amd_release(entry.package) or own].append(entry.package.name)
        for release, held in names.items():
            choice = with_dependencies(held, of_release(entries, release))
            self.carried_over |= {entry.file for entry in choice.entries}

    def compare(self) -> None:
        survey, work, indexes = self.survey, self.survey.work, self.indexes.values()
        packages = self.carried_over.union(*self.packages.values())
        files = _by_path([*sorted(packages), *(part for index in indexes for part in index.parts)])
        work.files = [file for file in files if not file.is_at(self.folder / file.path)]
        for contents in (self.catalog.keys, *(index.contents for index in indexes)):
            work.contents |= {p: c for p, c in contents.items() if _content(self.folder / p) != c}
        work.rpms = {
            entry.file: index.signer
            for index in indexes
            for entry in index.entries
            if not index.place.suite and entry.file in packages
        }
        survey.total_bytes = sum(file.size for file in files)
        for title, chosen in self.packages.items():
            size = amount(sum(file.size for file in chosen))
            count = f"{len(chosen)} package{'s' * (len(chosen) != 1)}"
            survey.lines.append(f"{title}: {count}, {size}")
        for platform, needs in self.outside.items():
            # rpm's needs for files and libraries would bury the names.
            if names := sorted(need for need in needs if not re.search("[(/]", need)):
                survey.lines.append(f"Not in the copy, from {platform} itself: {', '.join(names)}")
        survey.lines.append(
            f"{self.folder}: {amount(work.bytes_to_fetch())} to fetch, of "
            f"{amount(survey.total_bytes)}."
        )


def _by_path(files: Sequence[File]) -> list[File]:
    found: dict[str, File] = {}
    for file in files:
        if found.setdefault(file.path, file)[1:] != file[1:]:
            raise GpuError(
                f"Two indexes give different checksums for {file.path}. The origin may be in the "
                "middle of an update: run again later."
            )
    return list(found.values())


def _content(place: Path) -> bytes | None:
    return place.read_bytes() if place.is_file() else None


def _check_folder(work: Work) -> None:
    nearest = next(path for path in (work.folder, *work.folder.parents) if os.path.lexists(path))
    if not work.paths:
        return
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise GpuError(
            f"{nearest} is not a folder that you can write to. Change that, or set "
            "rocm_mirror_copy_folder to another."
        )
    need = work.bytes_to_fetch() + sum(len(content or b"") for content in work.contents.values())
    if need > (free := shutil.disk_usage(nearest).free):
        raise GpuError(
            f"Too little disk: {nearest} has {amount(free)} free and needs {amount(need)}. "
            "Make room, or choose fewer rocm_packages or rocm_gfx_targets."
        )
