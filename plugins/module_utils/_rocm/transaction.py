"""Move the host's packages to the plan: rehearse, download, and only then change anything."""

from __future__ import annotations

import os
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from .._commands import run
from .._errors import GpuError
from .._files import ManagedFile, has_drifted, read_file
from .._packages import Package, installed_packages
from . import driver, files, keys, links, selection
from .apt import Apt
from .dnf import Dnf
from .installed import DRIVER_PACKAGES, amd_release, is_amds, is_off_pin
from .manager import Changes, Manager, take_lock, write_file
from .plan import Plan

_STAGE = "/var/cache/gpufleet-rocm"
_LOCK = "/run/gpufleet-rocm.lock"


class FileChange(NamedTuple):
    path: str
    before: str | None
    after: str | None


class Outcome(NamedTuple):
    old: list[Package]
    new: list[Package]
    files: list[FileChange]
    builds_driver: bool = False


@contextmanager
def _rehearsal(plan: Plan) -> Iterator[Manager]:
    # A run whose connection dropped may still be at work; one that was killed left its folder.
    lock = take_lock(_LOCK, plan.settings.lock_timeout)
    umask = os.umask(0o022)  # apt downloads as a user of its own
    shutil.rmtree(_STAGE, ignore_errors=True)
    try:
        os.makedirs(_STAGE)
        yield Apt(_STAGE, plan) if plan.platform.manager == "apt" else Dnf(_STAGE, plan)
    finally:
        shutil.rmtree(_STAGE, ignore_errors=True)
        os.umask(umask)
        os.close(lock)


def refresh_keys(plan: Plan, *, check_mode: bool) -> Outcome:
    with _rehearsal(plan) as manager:
        return Outcome([], [], _publish(manager, _fetch_keys(manager, plan), [], check_mode))


def converge(plan: Plan, *, check_mode: bool) -> Outcome:
    with _rehearsal(plan) as manager:
        if not check_mode:
            manager.wait_for_lock()
        keyrings = _fetch_keys(manager, plan)
        plan = manager.open(plan)
        installed = installed_packages(plan.platform.manager)
        by_hand = manager.chosen_by_hand()
        request, leaving = _select(manager, plan, installed, by_hand)
        changes = manager.resolve(request, leaving) if request or leaving else Changes([], [], 0)
        selection.check_changes(plan, leaving, changes)
        arriving = {package.name for package in changes.install}
        old = [*changes.remove, *(package for package in installed if package.name in arriving)]
        _check_space(changes, old)
        if leaving:
            driver.refuse_if_busy(plan)
        builds_driver = bool(plan.driver) and not driver.is_built(driver.running_kernel())
        if not check_mode:
            if changes.install:
                manager.download(changes)
            manager.wait_for_lock()
            if leaving:
                driver.refuse_if_busy(plan)  # again, as a download can take an hour
            _apply(manager, plan, changes, by_hand | set(plan.packages) | _new(request, installed))
        wanted = [*keyrings, *files.source_files(plan)]
        paths = {file.path for file in wanted}
        obsolete = [p for p in files.all_source_paths(plan.platform.manager) if p not in paths]
        published = _publish(manager, wanted, obsolete, check_mode)
        if published and not check_mode:
            manager.sources_changed()
    return Outcome(old, changes.install, published, builds_driver)


def _new(request: dict[str, str | None], installed: Sequence[Package]) -> set[str]:
    return set(request) - {package.name for package in installed}


def _fetch_keys(manager: Manager, plan: Plan) -> list[ManagedFile]:
    keyrings = []
    for key in plan.keys:
        path = files.key_path(plan.platform.manager, key.name)
        keyrings.append(ManagedFile(path, keys.keyring(key, manager.fetch(key), read_file(path))))
        write_file(keyrings[-1]._replace(path=_STAGE + path))
    return keyrings


def _select(
    manager: Manager, plan: Plan, installed: list[Package], by_hand: set[str]
) -> tuple[dict[str, str | None], list[Package]]:
    held = manager.offered()
    offered = {package.name: package.version for package in held if not is_off_pin(package, plan)}
    if plan.settings.distro and not plan.settings.absent:
        offered = {n: selection.distro_version(plan, n, manager.versions(n)) for n in plan.anchors}
    needed = [*plan.anchors, *(DRIVER_PACKAGES[:1] if plan.driver else ())]
    if not plan.settings.absent and (lacking := [name for name in needed if name not in offered]):
        raise GpuError(
            f"{plan.repositories[0].urls[0]} has no {', '.join(lacking)} of ROCm "
            f"{plan.settings.version}. Check rocm_version and rocm_gfx_targets, and that "
            "rocm_mirror is complete. ROCm was left as it was."
        )
    leaving = selection.outgoing(plan, installed, offered, gutted=not links.holds_release(plan))
    request = selection.incoming(plan, installed, leaving, offered, by_hand)
    if request and (firmware := driver.firmware_package(plan)) and manager.versions(firmware):
        request[firmware] = None
    if plan.driver:
        kernel = driver.running_kernel()
        if DRIVER_PACKAGES[0] in request:
            driver.refuse_known_failure(plan.driver, kernel)
            # On Ubuntu, amdgpu needs modules from here, where there is such a package.
            if manager.versions(extra := f"linux-modules-extra-{kernel}"):
                request[extra] = None
        if headers := driver.headers_package(plan, kernel):
            request[headers] = None
    return request, leaving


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


def _apply(manager: Manager, plan: Plan, changes: Changes, by_hand: set[str]) -> None:
    rest = changes.install
    if plan.driver:
        # The driver's build is the likeliest step to fail, so it goes while ROCm is still whole.
        kernel = driver.running_kernel()
        first = [p for p in rest if p.name in DRIVER_PACKAGES or _belongs_to_kernel(p, kernel)]
        _install_driver(manager, plan, first, by_hand)
        # The driver has brought its own dependencies along.
        done = {(p.name, p.version) for p in installed_packages(plan.platform.manager)}
        rest = [
            package
            for package in rest
            if package not in first
            and (is_amds(package) or (package.name, package.version) not in done)
        ]
    # Removals first: a renamed package can hold the same files as its successor.
    manager.remove(changes.remove)
    if changes.remove or rest:
        links.clear_dead_links(plan)
    if rest:
        manager.install(rest, by_hand)


def _belongs_to_kernel(package: Package, kernel: str) -> bool:
    return package.name.endswith(kernel) or package.name == "kernel-devel"


def _install_driver(
    manager: Manager, plan: Plan, packages: list[Package], by_hand: set[str]
) -> None:
    kernel = driver.running_kernel()
    try:
        if packages:
            manager.install(packages, by_hand)
        if not driver.is_built(kernel):  # rpm ignores a failed script, and kernels change
            run("dkms", "autoinstall", "-k", kernel)
        if driver.is_built(kernel):
            return
        said = "dkms status does not list it as installed."
    except GpuError as error:
        said = str(error)
    log = driver.build_log() or said
    # Left in place, it would fail every later package install and kernel update.
    tried = [package.name for package in packages if package.name in DRIVER_PACKAGES]
    present = installed_packages(plan.platform.manager)
    manager.remove([package for package in present if tried and package.name in DRIVER_PACKAGES])
    raise GpuError(
        f"AMD's driver {plan.driver} did not build for kernel {kernel}"
        + (", so it was removed and the next boot uses the kernel's own. " if tried else ". ")
        + f"Use rocm_driver: kernel, or a release that supports this kernel.\n{log}"
    )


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
