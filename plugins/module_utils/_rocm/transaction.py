"""Move the host's packages and sources to the target: rehearse, download, and only then change."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from .._base.errors import GpuError
from .._system.files import ManagedFile, has_drifted, read_file, write_file
from .._system.packages import Package, installed_packages
from .activation import links, side_by_side
from .catalog.target import Target
from .driver import amdgpu, dkms, kernel_packages
from .packages.installed import DRIVER_PACKAGES, is_amds
from .packages.manager import Manager
from .rehearsal import Rehearsal, exclusive, fetch_keys, new_manager, rehearse
from .sources import downloads, files, versionlock
from .sources.adoption import Leftovers
from .sources.files import FileChange

# A host that cannot reach the mirror must not be held up by a request that it never needed.
_KEY_REFRESH_SECONDS = 2


@dataclass
class Outcome:
    old: list[Package] = field(default_factory=list)
    new: list[Package] = field(default_factory=list)
    files: list[FileChange] = field(default_factory=list)
    download_size: int | None = 0
    notices: list[str] = field(default_factory=list)

    @property
    def download(self) -> str:
        if (size := self.download_size) is None:
            return "The size of the download is not known until ca-certificates is installed."
        unit, name = (1e9, "GB") if size >= 1e9 else (1e6, "MB") if size >= 1e6 else (1e3, "kB")
        count = len(self.new)
        return f"{size / unit:.1f} {name} to fetch, for {count} package{'s' * (count != 1)}."


def refresh_keys(target: Target) -> Outcome:
    target = replace(target, settings=replace(target.settings, timeout=_KEY_REFRESH_SECONDS))
    _note_key_request(target)
    try:
        with exclusive(target):
            manager = new_manager(target)
            return Outcome(files=_publish(manager, fetch_keys(manager, target), [], False))
    except GpuError as error:
        cause = str(error).partition("\n")[0]
        return Outcome(notices=[f"The ROCm signing key was not refreshed. {cause}"])


def hand_back(target: Target, *, check_mode: bool) -> Outcome:
    """Ours go first, as apt refuses to work while two entries for one place name different keys."""
    with exclusive(target):
        manager = new_manager(target)
        locks = list(filter(None, [versionlock.changed_list(target)]))
        obsolete = files.all_source_paths(target.platform.manager)
        changed = _publish(manager, locks, obsolete, check_mode)
        if not check_mode:
            manager.sources_changed()
            shutil.rmtree(downloads.FOLDER, ignore_errors=True)
        others = Leftovers(target.platform.manager).hand_back(check_mode=check_mode)
    return Outcome(files=changed + others)


def download(target: Target, *, check_mode: bool) -> Outcome:
    """All of `move` that a job cannot notice. The packages wait in the download folder."""
    with exclusive(target):
        play = _rehearse(target, check_mode)
    return Outcome(play.old, play.changes.install, download_size=play.changes.download_size)


def move(target: Target, *, check_mode: bool) -> Outcome:
    with exclusive(target):
        play = _rehearse(target, check_mode)
        if not check_mode:
            play.manager.wait_for_lock()
        if play.disturbs:
            amdgpu.refuse_if_busy(target)  # again, as a download can take an hour
        notices = [] if check_mode else _change_packages(play)
        changed = _change_sources(play, check_mode)
    lacks = "no multi-version twin" if target.side_by_side else "no such package"
    dropped = f"Removed, as {'AMD' if target.side_by_side else target.settings.named} has {lacks}: "
    notices += [f"{dropped}{', '.join(play.dropped)}."] if play.dropped else []
    return Outcome(play.old, play.changes.install, changed, play.changes.download_size, notices)


def _rehearse(target: Target, check_mode: bool) -> Rehearsal:
    try:
        return downloads.persevere(
            lambda: rehearse(target, check_mode=check_mode), target.settings.retries
        )
    except GpuError:
        if not check_mode and not downloads.kept_bytes():
            shutil.rmtree(downloads.FOLDER, ignore_errors=True)
        raise


def _change_packages(play: Rehearsal) -> list[str]:
    """Returns notices."""
    manager, target, rest, notices = play.manager, play.target, play.changes.install, []
    if target.driver:
        # The driver's build is the likeliest step to fail, so it goes while ROCm is still whole.
        drivers = [package for package in rest if package.name in DRIVER_PACKAGES]
        if for_kernel := list(filter(kernel_packages.belongs_to_kernel, rest)):
            dkms.install_for_kernel(manager, for_kernel, play.by_hand)
        notices = dkms.install_driver(manager, target, drivers)
        # The driver has brought its own dependencies along.
        done = {(p.name, p.version) for p in installed_packages(target.platform.manager)}
        rest = [
            package
            for package in rest
            if package not in drivers
            and (is_amds(package) or (package.name, package.version) not in done)
        ]
    # Removals first: a renamed package can hold the same files as its successor.
    manager.remove([package for package in play.changes.remove if package not in play.remove_last])
    if play.changes.remove or rest:
        links.clear_dead_links(target)
    if rest:
        side_by_side.hold_active(target)
        manager.install(rest, play.by_hand)
    manager.remove(play.remove_last)
    return notices


def _change_sources(play: Rehearsal, check_mode: bool) -> list[FileChange]:
    """The others' go first, for the same reason as in hand_back."""
    target, others = play.target, Leftovers(play.target.platform.manager)
    adopting = target.settings.adopt and not target.settings.absent
    changed = others.adopt(check_mode=check_mode) if adopting else []
    wanted = [
        *play.keyrings,
        *files.source_files(target, others=() if adopting else others.enabled),
    ]
    paths = {file.path for file in wanted}
    obsolete = [p for p in files.all_source_paths(target.platform.manager) if p not in paths]
    wanted += filter(None, [versionlock.changed_list(target)])
    changed += _publish(play.manager, wanted, obsolete, check_mode)
    if not check_mode:
        _note_key_request(target)
        if changed:
            play.manager.sources_changed()
    return changed


def _note_key_request(target: Target) -> None:
    for key in target.keys:
        os.utime(files.key_path(target.platform.manager, key.name))


def _publish(
    manager: Manager, wanted: Sequence[ManagedFile], obsolete: Sequence[str], check_mode: bool
) -> list[FileChange]:
    drifted = {file.path: file for file in wanted if has_drifted(file)}
    changed = []
    for path in (*drifted, *filter(os.path.lexists, obsolete)):
        before, file = read_file(path), drifted.get(path)
        changed.append(FileChange(path, before, file.content if file else None))
        if check_mode:
            continue
        if file:
            write_file(file)
        else:
            os.unlink(path)
        if path.endswith(".asc"):
            manager.key_changed(path, before)
    return changed
