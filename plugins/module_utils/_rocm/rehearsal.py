"""Play a change through in a scratch folder: keys, indexes, the solver, disk space, downloads."""

from __future__ import annotations

import os
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from .._base.errors import GpuError, writing
from .._system.commands import has
from .._system.files import ManagedFile, write_file
from .._system.packages import Package
from .activation import links
from .catalog.repositories import Repository
from .catalog.target import Target
from .driver import amdgpu, kernel_packages
from .packages import selection
from .packages.apt import Apt
from .packages.dnf import Dnf
from .packages.installed import (
    DRIVER,
    DRIVER_PACKAGES,
    amd_release,
    is_off_pin,
    lacking,
    name_suffix,
    plain_name,
    seen_by,
    unasked_needs,
)
from .packages.integrity import read_packages
from .packages.manager import Changes, Manager, Request, held
from .sources import downloads, files, keys, versionlock
from .sources.adoption import Leftovers, other_key_copies

_STAGE = downloads.STAGE
_LOCK = "/run/gpufleet-rocm.lock"


@dataclass(frozen=True)
class Rehearsal:
    manager: Manager
    target: Target  # with the places that answered
    keyrings: list[ManagedFile]
    changes: Changes
    old: list[Package]  # removed or replaced
    remove_last: list[Package]
    by_hand: set[str]
    dropped: list[str]
    disturbs: bool


@contextmanager
def exclusive(target: Target) -> Iterator[None]:
    """A run whose connection dropped may still be at work."""
    with held(_LOCK, target.settings.lock_timeout):
        umask = os.umask(0o022)  # apt downloads as a user of its own
        try:
            with writing(_STAGE):
                yield
        finally:
            shutil.rmtree(_STAGE, ignore_errors=True)
            os.umask(umask)


def new_manager(target: Target) -> Manager:
    shutil.rmtree(_STAGE, ignore_errors=True)
    os.makedirs(_STAGE)
    others = Leftovers(target.platform.manager)
    places = (place for repository in target.repositories for place in repository.places)
    # Without the entry that apt would take for a rival of ours, only our key is trusted.
    if target.settings.adopt or any(files.is_taken(place, others.enabled) for place in places):
        others.rehearse(_STAGE)
    return Apt(_STAGE, target) if target.platform.manager == "apt" else Dnf(_STAGE, target)


def fetch_keys(manager: Manager, target: Target, *, check_mode: bool = False) -> list[ManagedFile]:
    keyrings = []
    for key in target.keys:
        path, fetched = files.key_path(target.platform.manager, key.name), manager.fetch(key.url)
        if check_mode and not has("gpg"):  # which check mode may not install
            text = keys.keyring_without_gpg(key, fetched)
        else:
            text = keys.keyring(key, fetched, [path, *other_key_copies()])
        keyrings.append(ManagedFile(path, text))
        write_file(ManagedFile(_STAGE + path, text))
    return keyrings


def rehearse(target: Target, *, check_mode: bool) -> Rehearsal:
    manager = new_manager(target)
    if not check_mode:
        manager.wait_for_lock()
    keyrings = fetch_keys(manager, target, check_mode=check_mode)
    target = replace(target, repositories=tuple(_locate(manager, r) for r in target.repositories))
    manager.open(target)
    installed, by_hand = read_packages(target), manager.chosen_by_hand()
    on_pin = [package for package in manager.offered() if not is_off_pin(package, target)]
    offered = _offered(manager, target, on_pin, installed)
    leaving = _leaving(target, installed, offered)
    staying = [package for package in installed if package not in leaving]
    request = selection.incoming_for_all(target, installed, leaving, offered, by_hand)
    request.update(_for_the_system(manager, target, installed, request))

    def solve() -> Changes:
        return manager.resolve(request, leaving) if request or leaving else Changes([], [], 0)

    changes = solve()
    after = [*staying, *changes.install]
    if not target.settings.absent and (needed := lacking(unasked_needs(target, after), after)):
        request.update(dict.fromkeys(needed))
        changes = solve()
    selection.check_changes(target, installed, leaving, changes)
    if target.driver:
        kernel_packages.refuse_half_a_kernel(changes.install)

    arriving = {package.name for package in changes.install}
    old = [*changes.remove, *(package for package in installed if package.name in arriving)]
    # Multi-version packages share no file with another release's. Going last, they still tell
    # the next run which packages the host had, if this one is killed.
    stays_multi = any(plain_name(package) != package.name for package in changes.install)
    last = [p for p in changes.remove if stays_multi and plain_name(p) != p.name]
    _check_space(changes, [package for package in old if package not in last])
    if changes.install and not check_mode:
        manager.download(changes)
    if target.driver and not amdgpu.has_code_of(offered[DRIVER], target.driver):
        target = replace(target, driver_build=offered[DRIVER])
    new = set(request) - {package.name for package in installed}
    return Rehearsal(
        manager,
        target,
        keyrings,
        changes,
        old,
        remove_last=last,
        by_hand=by_hand | set(target.packages) | new,
        dropped=selection.without_successor(target, changes, offered, by_hand),
        disturbs=bool(leaving) or not arriving.isdisjoint(DRIVER_PACKAGES),
    )


def _leaving(target: Target, installed: list[Package], offered: dict[str, str]) -> list[Package]:
    found = []
    for member in target.members:
        seen, gutted = seen_by(member, installed), not links.holds_release(member)
        found += selection.outgoing(
            member, seen, selection.offered_to(member, offered), gutted=gutted
        )
    return list(dict.fromkeys(found))


def _locate(manager: Manager, repository: Repository) -> Repository:
    if len(repository.places) == 1:
        return repository
    errors = []
    for place in repository.places:
        try:
            manager.fetch(place.index_url)
        except downloads.NotThereError as error:
            errors.append(error)
        else:
            return repository._replace(places=(place,))
    raise GpuError(f"{errors[0]}\nNor is it in any of {len(errors) - 1} other places for it.")


def _offered(
    manager: Manager, target: Target, on_pin: Sequence[Package], installed: Sequence[Package]
) -> dict[str, str]:
    if target.settings.absent:
        return {}
    if target.settings.distro:
        # The distribution may have moved on, and have only the installed copy left of the pin.
        own = {p.name: [p.version] for p in installed if p.intact and not amd_release(p)}
        versions = {name: manager.versions(name) + own.get(name, []) for name in target.anchors}
        return {n: selection.distro_version(target, n, versions[n]) for n in target.anchors}
    offered = {package.name: package.version for package in on_pin}
    for member in target.members:
        suffix = name_suffix(member, []) if target.side_by_side else ""
        needed = [*(name + suffix for name in member.anchors), *([DRIVER] if target.driver else ())]
        if missing := [name for name in needed if name not in offered]:
            raise GpuError(
                f"{member.repositories[0].places[0].url} has no {', '.join(missing)} of ROCm "
                f"{member.settings.version}. Check rocm_version and rocm_gfx_targets, and that "
                "rocm_mirror is complete. ROCm was left as it was."
            )
    return offered


def _for_the_system(
    manager: Manager, target: Target, installed: Sequence[Package], request: Request
) -> Request:
    """What the kernel and the package manager need for ROCm."""
    if target.settings.absent:
        return {}
    names = [versionlock.PLUGIN] if versionlock.is_wanted(target) else []
    firmware = amdgpu.firmware_package(target.platform)
    if request and amdgpu.wants_firmware(target) and manager.versions(firmware):
        names.append(firmware)
    for_kernel = kernel_packages.request(
        target, installed, manager.versions, with_driver=DRIVER in request
    )
    return {**dict.fromkeys(lacking(names, installed)), **for_kernel}


def _check_space(changes: Changes, old: Sequence[Package]) -> None:
    def home(package: Package) -> str:
        folder = "/opt" if amd_release(package) else "/usr"
        return folder if os.path.isdir(folder) else "/"  # dpkg removes /opt with its last package

    need = Counter({_STAGE: changes.download_size})
    for package in changes.install:
        need[home(package)] += package.size
    for package in old:
        need[home(package)] -= package.size
    if old and changes.install:  # a package's old and new files exist side by side for a moment
        largest = max(changes.install, key=lambda package: package.size)
        need[home(largest)] += largest.size
    disks = {path: os.stat(path).st_dev for path in need}
    for path, disk in disks.items():
        total = sum(max(need[other], 0) for other in need if disks[other] == disk)
        if total > (free := shutil.disk_usage(path).free):
            raise GpuError(
                f"Too little disk: {path} has {free >> 20} MiB free and needs {total >> 20} MiB. "
                "Make room, or choose fewer rocm_packages. ROCm was left as it was."
            )
