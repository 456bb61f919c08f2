"""dnf and rpm, rehearsed in a scratch folder so that a refusal leaves the host's dnf as it was."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from glob import glob
from pathlib import Path
from typing import Any

from .._commands import attempt, run
from .._errors import GpuError
from .._packages import Package
from . import files
from .installed import is_amds
from .keys import primaries
from .manager import Changes, Request, take_lock, unreachable, write_file
from .plan import Key, Plan, Repository

with suppress(ImportError):  # the modules move to the system's Python before they get here
    import dnf


class Dnf:
    def __init__(self, stage: str, plan: Plan) -> None:
        self.stage, self.plan, self.settings = stage, plan, plan.settings
        self.options = {
            "reposdir": f"{stage}/etc/yum.repos.d",
            "cachedir": f"{stage}/cache",
            "timeout": str(self.settings.timeout),
            "retries": "1",
            "install_weak_deps": "0",
            "clean_requirements_on_remove": "0",
            "keepcache": "1",
        }
        os.makedirs(self.options["reposdir"])
        for path in glob("/etc/yum.repos.d/*.repo"):
            if path != files.DNF_SOURCES:
                os.symlink(path, stage + path)
        self._write_sources(plan)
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

    def _write_sources(self, plan: Plan) -> None:
        for file in files.source_files(plan, self.stage):
            write_file(file)

    def _ours(self) -> list[str]:
        return [f"gpufleet-{repository.name}" for repository in self.plan.repositories]

    def wait_for_lock(self) -> None:
        lock = run("rpm", "--eval", "%{_rpmlock_path}").strip()
        os.close(take_lock(lock, self.settings.lock_timeout))

    def _read(self, url: str) -> bytes:
        """Through dnf, so that its proxy, certificates and credentials apply."""
        with self.base.urlopen(url, self.base.repos[self._ours()[0]], "w+b") as download:
            return bytes(download.read())

    def fetch(self, key: Key) -> bytes:
        try:
            return self._read(key.url)
        except OSError as error:
            raise unreachable(key.url, str(error)) from None

    def open(self, plan: Plan) -> Plan:
        plan = replace(plan, repositories=tuple(map(self._answering, plan.repositories)))
        self._write_sources(plan)
        for repository, name in zip(plan.repositories, self._ours()):
            self.base.repos[name].baseurl = list(repository.urls)
        if self.settings.absent:
            self.base.repos.all().disable()
        try:
            self.base.fill_sack()
        except dnf.exceptions.RepoError as error:
            raise unreachable("a repository", str(error)) from None
        return plan

    def _answering(self, repository: Repository) -> Repository:
        errors = []
        for url in repository.urls:
            try:
                self._read(f"{url}/repodata/repomd.xml")
            except OSError as error:
                errors.append(str(error))
            else:
                return repository._replace(urls=(url,))
        raise unreachable(" or ".join(repository.urls), "\n".join(errors))

    def offered(self) -> list[Package]:
        ours = self.base.sack.query().available().filter(reponame=self._ours())
        return [_package(found) for found in ours.latest()]

    def versions(self, name: str) -> list[str]:
        available = self.base.sack.query().available().filter(name=name)
        return [found.evr for found in sorted(available, reverse=True)]

    def chosen_by_hand(self) -> set[str]:
        installed = self.base.sack.query().installed()
        return {found.name for found in installed if self.base.history.user_installed(found)}

    def resolve(self, request: Request, without: Sequence[Package]) -> Changes:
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
            sum(found.downloadsize for found in self.base.transaction.install_set),
        )

    def _displace(self, package: Package, request: Request) -> None:
        """dnf takes a removal to bar the name, so what has a successor is replaced outright."""
        named = self.base.sack.query().filter(name=package.name, arch=package.arch)
        [old] = named.installed().filter(evr=package.version)
        successors = named.available()
        if self.plan.repositories:
            successors = successors.filter(reponame=self._ours())
        if version := request.get(package.name):
            successors = successors.filter(evr=version)
        if not successors:
            self.base.package_remove(old)
        elif named.installed().filter(evr=(new := max(successors)).evr):
            self.base.package_reinstall(new)
        else:
            self.base.package_install(new)

    def _crb(self) -> str:
        platform = self.plan.platform
        on_rhel = f"codeready-builder-for-rhel-{platform.major}-x86_64-rpms"
        return on_rhel if platform.distribution == "rhel" else "crb"

    def download(self, changes: Changes) -> None:
        arriving = list(self.base.transaction.install_set)
        try:
            self.base.download_packages(arriving)
        except dnf.exceptions.Error as error:
            raise unreachable("a package", str(error)) from None
        for repository, name in zip(self.plan.repositories, self._ours()):
            self._check_signatures(repository.key, [p for p in arriving if p.reponame == name])
        self.base.close()

    def _check_signatures(self, key: Key, packages: Sequence[Any]) -> None:
        """In an empty database: dnf would accept any key that the host has ever imported."""
        with tempfile.TemporaryDirectory(dir=self.stage) as database:
            rpmkeys = ("rpmkeys", "--dbpath", database)
            run(*rpmkeys, "--import", self.stage + files.key_path("dnf", key.name))
            for package in packages:
                result = attempt(*rpmkeys, "--checksig", package.localPkg())
                if result.rc or "signatures OK" not in result.stdout:
                    raise unreachable(str(package), f"It is not signed by {key.fingerprint}.")

    def remove(self, packages: Sequence[Package]) -> None:
        if packages:
            run("rpm", "--erase", "--nodeps", *_exactly(packages))

    def install(self, packages: Sequence[Package], by_hand: set[str]) -> None:
        # dnf would take a package that is there in this version for done, gutted or not.
        ours = filter(is_amds, packages)
        self.remove([p for p in ours if not attempt("rpm", "--query", *_exactly([p])).rc])
        for key in self.plan.keys:
            stored = Path(files.key_path("dnf", key.name))
            staged = self.stage + str(stored)
            self.key_changed(staged, stored.read_text() if stored.exists() else None)
        options = {**self.options, "metadata_expire": "-1", "exit_on_lock": "1"}
        command = ("dnf", "--assumeyes", *(f"--setopt={k}={v}" for k, v in options.items()))
        run(*command, "install", *_exactly(packages))
        if dependencies := {package.name for package in packages} - by_hand:
            attempt(*command, "--cacheonly", "mark", "remove", *sorted(dependencies))

    def key_changed(self, key_file: str, old: str | None) -> None:
        """rpm keeps a copy of its own, and never updates it."""
        if os.path.exists(key_file) and Path(key_file).read_text() == old:
            return
        for primary in primaries(old.encode()) if old else []:
            short_id = primary.fingerprint[-8:].lower()
            attempt("rpm", "--erase", "--allmatches", f"gpg-pubkey-{short_id}")
        if os.path.exists(key_file):
            run("rpmkeys", "--import", key_file)

    def sources_changed(self) -> None:
        """The repository IDs stay while their URLs change, so the cached indexes must go."""
        for cached in glob("/var/cache/dnf/gpufleet-*"):
            (shutil.rmtree if os.path.isdir(cached) else os.unlink)(cached)


def _exactly(packages: Sequence[Package]) -> list[str]:
    return [f"{package.name}-{package.version}.{package.arch}" for package in packages]


def _package(found: Any) -> Package:
    return Package(
        found.name,
        found.evr,
        found.arch,
        size=found.installsize,
        maker=f"{found.vendor} {found.packager}",
        requires=" ".join(map(str, found.requires)),
    )
