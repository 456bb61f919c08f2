"""dnf and rpm, rehearsed in a scratch folder so that a refusal leaves the host's dnf as it was."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from glob import glob
from pathlib import Path
from typing import Any

from ..._base.errors import GpuError
from ..._system.commands import attempt, run
from ..._system.files import write_file
from ..._system.packages import Package, installed_packages, relation_names
from ..._system.scratch import attempt_in, scratch_folder
from ..catalog.repositories import Key
from ..catalog.target import Target
from ..sources import downloads, files, versionlock
from ..sources.downloads import unreachable
from ..sources.keys import fingerprints
from .installed import DRIVER, DRIVER_PACKAGES, is_amds
from .manager import Changes, Request, await_lock

with suppress(ImportError):  # the modules move to the system's Python before they get here
    import dnf


class Dnf:
    def __init__(self, stage: str, target: Target) -> None:
        """Files that are in `stage` already take the place of the host's."""
        self.stage, self.target, self.settings = stage, target, target.settings
        self.paths: dict[str, str] = {}  # of the packages that were downloaded
        self.beside = False  # whether a new driver is being tried beside a working one
        self.options = {
            "reposdir": f"{stage}/etc/yum.repos.d",
            "cachedir": f"{stage}/cache",
            "timeout": str(self.settings.timeout),
            "retries": "1",
            "install_weak_deps": "0",
            "clean_requirements_on_remove": "0",
            "keepcache": "1",
            "installonly_limit": "0",  # else a kernel's headers would push out an older kernel's
            "pluginconfpath": versionlock.plugins_without_our_locks(stage),
        }
        os.makedirs(self.options["reposdir"], exist_ok=True)
        for path in glob("/etc/yum.repos.d/*.repo"):
            if path != files.DNF_SOURCES and not os.path.exists(stage + path):
                os.symlink(path, stage + path)
        self._write_sources(target)
        self.base = dnf.Base()
        conf = self.base.conf
        conf.read()
        conf.substitutions.update_from_etc("/")
        conf.set_or_append_opt_value("logdir", self.stage)
        conf.debuglevel = 0
        for option, value in self.options.items():
            conf.set_or_append_opt_value(option, value)
        self.base.init_plugins()
        self.base.pre_configure_plugins()
        self.base.read_all_repos()
        self.base.configure_plugins()

    def _write_sources(self, target: Target) -> None:
        for file in files.source_files(target, self.stage):
            write_file(file)

    def _ours(self) -> list[str]:
        return [f"gpufleet-{repository.name}" for repository in self.target.repositories]

    def wait_for_lock(self) -> None:
        lock = run("rpm", "--eval", "%{_rpmlock_path}").strip()
        await_lock(lock, self.settings.lock_timeout)

    def fetch(self, url: str) -> bytes:
        try:
            with self.base.urlopen(url, self.base.repos[self._ours()[0]], "w+b") as download:
                return bytes(download.read())
        except OSError as error:
            raise unreachable(url, str(error)) from None

    def open(self, target: Target) -> None:
        self._write_sources(target)
        for repository, name in zip(target.repositories, self._ours()):
            self.base.repos[name].baseurl = [repository.places[0].url]
        if self.settings.absent:
            self.base.repos.all().disable()
        try:
            self.base.fill_sack()
        except dnf.exceptions.RepoError as error:
            raise unreachable("a repository", str(error)) from None

    def offered(self) -> list[Package]:
        ours = self.base.sack.query().available().filter(reponame=self._ours())
        return [_package(found) for found in ours.latest()]

    def versions(self, name: str) -> list[str]:
        subject = dnf.subject.Subject(name)  # a kernel's packages are named with their version
        available = subject.get_best_query(self.base.sack, with_provides=False).available()
        return [found.evr for found in sorted(available, reverse=True)]

    def chosen_by_hand(self) -> set[str]:
        installed = self.base.sack.query().installed()
        return {found.name for found in installed if self.base.history.user_installed(found)}

    def resolve(self, request: Request, without: Sequence[Package]) -> Changes:
        self.base.reset(goal=True)
        try:
            for package in without:
                self._displace(package, request)
            for name, version in request.items():
                self.base.install(f"{name}-{version}" if version else name)
            self.base.resolve()
        except dnf.exceptions.Error as error:
            raise GpuError(
                "dnf cannot do this without removing other packages, or lacks a dependency. "
                f"ROCm's dependencies need EPEL and {self._crb()} enabled, or your own copies. "
                f"ROCm was left as it was.\n{error}"
            ) from None
        install = [_package(found) for found in self.base.transaction.install_set]
        names = {package.name for package in install}
        return Changes(
            install,
            [_package(old) for old in self.base.transaction.remove_set if old.name not in names],
            sum(map(self._still_to_fetch, self.base.transaction.install_set)),
        )

    def _kept_in(self, found: Any) -> str | None:
        """Where its repository's downloads outlast this rehearsal. A local one makes none."""
        is_fetched = found.localPkg().startswith(self.stage)
        return f"{downloads.FOLDER}/{found.reponame}" if is_fetched else None

    def _still_to_fetch(self, found: Any) -> int:
        kept = f"{self._kept_in(found)}/{os.path.basename(found.localPkg())}"
        return max(
            int(found.downloadsize) - (os.path.getsize(kept) if os.path.exists(kept) else 0), 0
        )

    def _displace(self, package: Package, request: Request) -> None:
        """dnf takes a removal to bar the name, so what has a successor is replaced outright."""
        named = self.base.sack.query().filter(name=package.name, arch=package.arch)
        [old] = named.installed().filter(evr=package.version)
        successors = named.available()
        if self.target.repositories:
            successors = successors.filter(reponame=self._ours())
        if version := request.get(package.name):
            successors = successors.filter(evr=version)
        if not successors:
            self.base.package_remove(old)
        elif (new := max(successors)).evr == old.evr:
            self.base.package_reinstall(new)
        elif named.installed().filter(evr=new.evr):  # two drivers, from a run that was killed
            self.base.package_remove(old)
        else:
            self.base.package_install(new)

    def _crb(self) -> str:
        platform = self.target.platform
        on_rhel = f"codeready-builder-for-rhel-{platform.major}-x86_64-rpms"
        return on_rhel if platform.distribution == "rhel" else "crb"

    def download(self, changes: Changes) -> None:
        arriving = list(self.base.transaction.install_set)
        self.paths = {found.name: found.localPkg() for found in arriving}
        for found in arriving:
            link = os.path.dirname(found.localPkg())
            if (folder := self._kept_in(found)) and not os.path.islink(link):
                os.makedirs(folder, exist_ok=True)
                os.symlink(folder, link)
        try:
            self.base.download_packages(arriving)
        except dnf.exceptions.Error as error:
            raise unreachable("a package", str(error)) from None
        for repository, name in zip(self.target.repositories, self._ours()):
            self._check_signatures(repository.key, [p for p in arriving if p.reponame == name])
        self.base.close()

    def _check_signatures(self, key: Key, packages: Sequence[Any]) -> None:
        """In an empty database: dnf would accept any key that the host has ever imported."""
        with scratch_folder(self.stage) as database:
            rpmkeys = ("rpmkeys", "--dbpath", database)
            run(*rpmkeys, "--import", self.stage + files.key_path("dnf", key.name))
            for package in packages:
                result = attempt_in(database, *rpmkeys, "--checksig", package.localPkg())
                if result.rc or "signatures OK" not in result.stdout:
                    shutil.rmtree(downloads.FOLDER, ignore_errors=True)  # keep only what is sound
                    raise unreachable(str(package), f"It is not signed by {key.named}.")

    def remove(self, packages: Sequence[Package]) -> None:
        if packages:
            run("rpm", "--erase", "--nodeps", *_exactly(packages))

    def _dnf(self, *words: str) -> tuple[str, ...]:
        options = {**self.options, "metadata_expire": "-1", "exit_on_lock": "1"}
        return ("dnf", "--assumeyes", *(f"--setopt={k}={v}" for k, v in options.items()), *words)

    def _trust_keys(self) -> None:
        for key in self.target.keys:
            stored = Path(files.key_path("dnf", key.name))
            staged = self.stage + str(stored)
            self.key_changed(staged, stored.read_text() if stored.exists() else None)

    def install(self, packages: Sequence[Package], by_hand: set[str]) -> None:
        # dnf would take a package that is there in this version for done, gutted or not.
        there = _there(packages)
        self.remove(list(filter(is_amds, there)))
        self._trust_keys()
        if others := [package for package in there if not is_amds(package)]:
            run(*self._dnf("reinstall", *_exactly(others)))
        run(*self._dnf("install", *_exactly(packages)))
        if dependencies := {package.name for package in packages} - by_hand:
            attempt(*self._dnf("--cacheonly", "mark", "remove", *sorted(dependencies)))

    def try_driver(self, new: Sequence[Package], working: Sequence[Package]) -> None:
        """Beside the working one. An upgrade is this and then keep_driver, in one step."""
        arriving = [package for package in new if package.name == DRIVER]
        self.beside = bool(working and arriving and not _there(arriving))
        if not self.beside:
            self.install(new, {DRIVER})
            return
        self._trust_keys()
        needs = relation_names(arriving[0].requires)
        if needed := [name for name in needs if name in self.paths and name not in DRIVER_PACKAGES]:
            run(*self._dnf("install", *needed))
        run("rpm", "--install", "--force", "--nodeps", self.paths[DRIVER])

    def keep_driver(self, new: Sequence[Package]) -> None:
        if self.beside:
            self.remove([p for p in _drivers() if p.name == DRIVER and not _is_among(p, new)])
            if others := [self.paths[package.name] for package in new if package.name != DRIVER]:
                run("rpm", "--upgrade", "--force", "--nodeps", *others)

    def revert_driver(self, new: Sequence[Package]) -> None:
        tried = [package for package in new if package.name == DRIVER]
        self.remove([p for p in _drivers() if not self.beside or _is_among(p, tried)])

    def key_changed(self, key_file: str, old: str | None) -> None:
        """rpm keeps a copy of its own, and never updates it."""
        if os.path.exists(key_file) and Path(key_file).read_text() == old:
            return
        for fingerprint in fingerprints(old.encode()) if old else []:
            short_id = fingerprint[-8:].lower()
            attempt("rpm", "--erase", "--allmatches", f"gpg-pubkey-{short_id}")
        if os.path.exists(key_file):
            run("rpmkeys", "--import", key_file)

    def sources_changed(self) -> None:
        """The repository IDs stay while their URLs change, so the cached indexes must go."""
        for cached in glob("/var/cache/dnf/gpufleet-*"):
            (shutil.rmtree if os.path.isdir(cached) else os.unlink)(cached)


def _drivers() -> list[Package]:
    return [package for package in installed_packages("dnf") if package.name in DRIVER_PACKAGES]


def _there(packages: Sequence[Package]) -> list[Package]:
    installed = installed_packages("dnf")
    return [package for package in packages if _is_among(package, installed)]


def _is_among(package: Package, others: Sequence[Package]) -> bool:
    return package[:3] in {other[:3] for other in others}  # name, version and architecture


def _exactly(packages: Sequence[Package]) -> list[str]:
    return [f"{package.name}-{package.version}.{package.arch}" for package in packages]


def _package(found: Any) -> Package:
    return Package(
        found.name,
        found.evr,
        found.arch,
        size=found.installsize,
        maker=f"{found.vendor} {found.packager}",
        requires=",".join(map(str, found.requires)),
        recommends=",".join(map(str, found.recommends)),
    )
