"""apt and dpkg, rehearsed in a scratch folder so that a refusal leaves the host's apt as it was."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from glob import glob
from pathlib import Path

from ..._base.errors import GpuError, full_disk
from ..._system.commands import Result, attempt, run
from ..._system.files import write_file
from ..._system.packages import (
    APT_RETRY_AT_ONCE,
    Package,
    installed_packages,
    relation_names,
    size_in_bytes,
)
from ..catalog.target import Target
from ..sources import downloads, files
from ..sources.downloads import unreachable
from . import debs
from .installed import DRIVER, DRIVER_PACKAGES, is_amds
from .manager import Changes, Request, await_lock

_CONFIGURATION = """\
Dir::State::Lists "{stage}/lists";
Dir::Cache "{stage}/cache";
Dir::Cache::archives "{stage}/cache/archives";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Cache::srcpkgcache "srcpkgcache.bin";
Dir::Etc::sourcelist "{stage}/etc/apt/sources.list";
Dir::Etc::preferences "{stage}/etc/apt/preferences";
Dir::Etc::sourceparts "{stage}/etc/apt/sources.list.d";
Dir::Etc::preferencesparts "{stage}/etc/apt/preferences.d";
Dir::Etc::netrcparts "{stage}/etc/apt/auth.conf.d";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
APT::Get::List-Cleanup "false";
APT::Get::AutomaticRemove "false";
APT::Install-Recommends "false";
Acquire::Languages "none";
Acquire::Retries "0";
Acquire::http::Timeout "{timeout}";
Acquire::https::Timeout "{timeout}";
DPkg::Lock::Timeout "{lock_timeout}";
DPkg::Options {{ "--force-confdef"; "--force-confold"; }};
"""
_KEEPING = ("-o", f"Dir::Cache::archives={downloads.FOLDER}")
_EARLIER_DRIVER = f"{downloads.FOLDER}/earlier-driver"
_INSTALL_STEP = re.compile(r"^Inst (\S+) (?:\[\S+\] )?\((\S+)", re.M)
_REMOVE_STEP = re.compile(r"^Remv ([^\s:]+)", re.M)


def _only(sources: str) -> tuple[str, ...]:
    return ("-o", f"Dir::Etc::sourcelist={sources}", "-o", "Dir::Etc::sourceparts=-")


class Apt:
    def __init__(self, stage: str, target: Target) -> None:
        """Files that are in `stage` already take the place of the host's."""
        self.stage, self.settings, self.platform = stage, target.settings, target.platform
        self.ours = _only(stage + files.APT_SOURCES) if target.repositories else None
        self._unread = ""  # apt's words for those of the host's own sources that have failed
        _make_download_folder(f"{stage}/lists")
        _make_download_folder(f"{stage}/cache/archives")
        folders = [f"/etc/apt/{name}.d" for name in ("sources.list", "preferences", "auth.conf")]
        hosts = ["/etc/apt/sources.list", "/etc/apt/preferences"]
        for folder in folders:
            os.makedirs(stage + folder, exist_ok=True)
            hosts += glob(f"{folder}/*")
        for path in set(filter(os.path.exists, hosts)) - set(files.all_source_paths("apt")):
            with suppress(FileExistsError):
                os.symlink(path, stage + path)
        Path(stage, "apt.conf").write_text(
            _CONFIGURATION.format(
                stage=stage, timeout=self.settings.timeout, lock_timeout=self.settings.lock_timeout
            )
        )
        self._write_sources(target)

    def _write_sources(self, target: Target) -> None:
        for file in files.source_files(target, self.stage):
            write_file(file)

    def _apt(self, program: str, *words: str, bounded: bool = False) -> Result:
        limit = self.settings.timeout * 10 if bounded else None  # a server can drip for ever
        argv = (program, "-c", f"{self.stage}/apt.conf", "-q", *words)
        result = attempt(*argv, timeout=limit)
        # apt checks signatures in /tmp, and calls them invalid if that is full.
        folders = (self.stage, downloads.FOLDER, "/tmp")
        if result.rc and "--reinstall" not in words and (error := full_disk(result.tail, *folders)):
            raise error  # In an install, dpkg names the file.
        return result

    def wait_for_lock(self) -> None:
        for name in ("lock-frontend", "lock"):
            await_lock(f"/var/lib/dpkg/{name}", self.settings.lock_timeout)

    def fetch(self, url: str) -> bytes:
        copy = Path(self.stage, "lists/partial/fetched")
        copy.unlink(missing_ok=True)
        words = ("download-file", re.sub(r"^file:", "copy:", url), str(copy))
        result = self._apt("/usr/lib/apt/apt-helper", *words, bounded=True)
        if result.rc:
            raise unreachable(url, result.tail)
        return copy.read_bytes()

    def open(self, target: Target) -> None:
        self._write_sources(target)
        if self.ours:
            result = self._apt("apt-get", *self.ours, "update", "--error-on=any", bounded=True)
            if result.rc:
                raise unreachable(f"the repositories of {self.settings.named}", result.tail)
        # The host's own sources are its business: where they fail, their last indexes serve.
        for index in filter(os.path.isfile, glob("/var/lib/apt/lists/*_*")):
            if not os.path.lexists(copy := f"{self.stage}/lists/{os.path.basename(index)}"):
                shutil.copy2(index, copy)
        if not self.settings.absent:
            result = self._apt("apt-get", "update", "--error-on=any", bounded=True)
            self._unread = result.stderr.strip() if result.rc else ""

    def offered(self) -> list[Package]:
        if not self.ours:
            return []
        bare = ("-o", "Dir::State::status=/dev/null", "-o", "Dir::Cache=")
        dump = self._apt("apt-cache", *self.ours, *bare, "dumpavail").stdout
        return [_package(fields) for fields in _stanzas(dump)]

    def versions(self, name: str) -> list[str]:
        rows = (
            row.split("|") for row in self._apt("apt-cache", "madison", name).stdout.split("\n")
        )
        return [row[1].strip() for row in rows if row[0].strip() == name and "Packages" in row[2]]

    def chosen_by_hand(self) -> set[str]:
        return set(self._apt("apt-mark", "showmanual").stdout.split())

    def resolve(self, request: Request, without: Sequence[Package]) -> Changes:
        on_hold = self._apt("apt-mark", "showhold").stdout.split()
        if held := [package.name for package in without if package.name in on_hold]:
            raise GpuError(f"Packages are on hold. Run: apt-mark unhold {' '.join(held)}")
        status, needed = self._status_without(without)
        wanted = [f"{name}={version}" if version else name for name, version in request.items()]
        if not self.settings.absent:
            wanted += [name for name in needed - set(request) if self.versions(name)]
        try:
            steps = self._simulate(*status, "--no-remove", "install", *wanted)
        except GpuError:
            if not self._offer_compat_package():
                raise
            steps = self._simulate(*status, "--no-remove", "install", *wanted)
        chosen = [f"{name}={version}" for name, version in _INSTALL_STEP.findall(steps)]
        shown = _stanzas(self._apt("apt-cache", "show", *chosen).stdout) if chosen else []
        details = {(fields["Package"], fields["Architecture"]): fields for fields in shown}
        install = [_package(fields) for fields in details.values()]
        remove = [package for package in without if not _replaced(package, list(details))]
        if self.settings.absent and remove:
            remove += self._orphans(status)
        changes = Changes(install, remove, sum(map(_still_to_fetch, details.values())))
        if needed:
            self._refuse_collateral(changes)
        return changes

    def _offer_compat_package(self) -> bool:
        folder, sources = f"{self.stage}/compat", f"{self.stage}/etc/apt/sources.list.d/compat.list"
        if os.path.exists(folder) or not debs.build_compat_repository(self.platform, folder):
            return False
        Path(sources).write_text(f"deb [trusted=yes] file:{folder} ./\n")
        self._apt("apt-get", *_only(sources), "update")
        return True

    def _simulate(self, *words: str) -> str:
        options = ("--simulate", "--allow-downgrades", "-o", "APT::Cmd::Pattern-Only=true")
        result = self._apt("apt-get", *options, *words)
        if result.rc and self._unread:
            raise downloads.TransientError(
                "apt cannot resolve this, and cannot read all of the host's own sources. Check "
                f"those, then run again. ROCm was left as it was.\n{result.tail}\n{self._unread}"
            )
        if result.rc:
            raise GpuError(
                "apt cannot do this without removing other packages, or lacks a dependency. Add "
                "what is missing to the host's repositories, remove what is in the way, or "
                f"choose other rocm_packages. ROCm was left as it was.\n{result.tail}"
            )
        return result.stdout

    def _refuse_collateral(self, changes: Changes) -> None:
        """Play the answer against the whole database, with every package's real needs."""
        going = [f"{package.name}:{package.arch}-" for package in changes.remove]
        status, _needed = self._status_without([])
        steps = self._simulate(*status, "-f", "install", *_exactly(changes.install), *going)
        lost = set(_REMOVE_STEP.findall(steps)) - {package.name for package in changes.remove}
        if lost:
            raise GpuError(
                f"This would remove {', '.join(sorted(lost))}, which needs the present ROCm. "
                "Remove or upgrade that first. ROCm was left as it was."
            )

    def _status_without(self, packages: Sequence[Package]) -> tuple[tuple[str, ...], set[str]]:
        """apt's options for a scratch database, and which of the packages the others need.

        Those needs are struck out, as apt solves nothing new while a database is broken.
        """
        hidden = {(package.name, package.arch) for package in packages}
        names, needed = {package.name for package in packages}, set()

        def strike_out(field: re.Match[str]) -> str:
            clauses = field[2].split(", ")
            needed.update(names.intersection(relation_names(field[2])))
            return field[1] + ", ".join(c for c in clauses if names.isdisjoint(relation_names(c)))

        kept = [
            re.sub(r"^((?:Pre-)?Depends: )(.*)", strike_out, stanza, flags=re.M)
            for stanza in run("dpkg-query", "--status").strip().split("\n\n")
            for fields in _stanzas(stanza)
            if (fields["Package"], fields.get("Architecture")) not in hidden
        ]
        Path(self.stage, "status").write_text("\n\n".join(kept) + "\n", encoding="utf-8")
        return ("-o", f"Dir::State::status={self.stage}/status"), needed

    def _orphans(self, status: Sequence[str]) -> list[Package]:
        """ROCm's libraries from the distribution, once nothing else needs them."""
        unused = _REMOVE_STEP.findall(self._simulate(*status, "autoremove"))
        return [p for p in installed_packages("apt") if p.name in unused and "ROCm" in p.maker]

    def download(self, changes: Changes) -> None:
        # On the scratch database, as apt skips what is installed and refuses a dpkg left mid-way.
        status, _needed = self._status_without([*changes.install, *changes.remove])
        _make_download_folder(downloads.FOLDER)
        fetching = (*_KEEPING, "--download-only", "--yes", "--no-remove", "-oDebug::NoLocking=true")
        result = self._apt("apt-get", *status, *fetching, "install", *_exactly(changes.install))
        if result.rc:
            raise unreachable("a package", result.tail)

    def remove(self, packages: Sequence[Package]) -> None:
        if packages:
            forced = "--force-depends,remove-reinstreq"
            names = (f"{package.name}:{package.arch}" for package in packages)
            run("dpkg", forced, "--purge", *names)

    def install(self, packages: Sequence[Package], by_hand: set[str]) -> None:
        if os.listdir("/var/lib/dpkg/updates"):  # dpkg was killed, and apt refuses to start
            attempt("dpkg", "--force-confdef", "--force-confold", "--configure", "--pending")
        ours = filter(is_amds, installed_packages("apt"))
        # apt cannot reinstall a half-configured package, and would only retry its script.
        names = {package.name for package in packages}
        self.remove([package for package in ours if package.name in names and not package.intact])
        options = (*_KEEPING, "--yes", "--reinstall", "--no-remove", "--allow-downgrades")
        result = self._apt("apt-get", *options, "install", *_exactly(packages))
        if result.rc:
            raise GpuError(f"apt failed. Put right what it names, then run again.\n{result.tail}")
        if dependencies := names - by_hand:
            self._apt("apt-mark", "auto", *sorted(dependencies))

    def try_driver(self, new: Sequence[Package], working: Sequence[Package]) -> None:
        os.makedirs(_EARLIER_DRIVER, exist_ok=True)
        for package in working:
            debs.repack(package.name, _EARLIER_DRIVER)
        self.install(new, {DRIVER, *self.chosen_by_hand()})

    def keep_driver(self, new: Sequence[Package]) -> None:
        shutil.rmtree(_EARLIER_DRIVER)

    def revert_driver(self, new: Sequence[Package]) -> None:
        """The copies may also be those of a run that was killed."""
        self.remove([p for p in installed_packages("apt") if p.name in DRIVER_PACKAGES])
        if earlier := glob(f"{_EARLIER_DRIVER}/*.deb"):
            run("dpkg", "--force-confdef", "--force-confold", "--install", *earlier)
        shutil.rmtree(_EARLIER_DRIVER, ignore_errors=True)

    def key_changed(self, key_file: str, old: str | None) -> None:
        """apt reads the key file itself."""

    def sources_changed(self) -> None:
        if os.path.exists(files.APT_SOURCES):
            only_ours = (*_only(files.APT_SOURCES), "-o", "APT::Get::List-Cleanup=false")
            await_lock("/var/lib/apt/lists/lock", self.settings.lock_timeout)
            limit = self.settings.timeout * 10
            retries = (f"-oAcquire::Retries={self.settings.retries}", APT_RETRY_AT_ONCE)
            words = ("-q", *only_ours, *retries, "update")
            result = attempt("apt-get", *words, "--error-on=any", timeout=limit)
            if result.rc:
                raise full_disk(result.tail, "/var/lib/apt/lists", "/tmp") or GpuError(
                    f"ROCm is installed, but apt cannot read its sources:\n{result.tail}"
                )


def _make_download_folder(folder: str) -> None:
    os.makedirs(f"{folder}/partial", exist_ok=True)
    with suppress(LookupError):  # apt would otherwise download as root
        shutil.chown(f"{folder}/partial", "_apt")


def _still_to_fetch(fields: dict[str, str]) -> int:
    name = "{Package}_{Version}_{Architecture}.deb".format_map(fields).replace(":", "%3a")
    return 0 if os.path.exists(f"{downloads.FOLDER}/{name}") else int(fields.get("Size", 0))


def _exactly(packages: Sequence[Package]) -> list[str]:
    return [f"{package.name}:{package.arch}={package.version}" for package in packages]


def _replaced(package: Package, arriving: Sequence[tuple[str, str]]) -> bool:
    """Another architecture's copy is no replacement, but `all` may stand for the native one."""
    return any(
        name == package.name and (arch == package.arch or "all" in (arch, package.arch))
        for name, arch in arriving
    )


def _stanzas(text: str) -> list[dict[str, str]]:
    stanzas = (dict(re.findall(r"^([\w-]+): *(.*)", part, re.M)) for part in text.split("\n\n"))
    return [fields for fields in stanzas if "Package" in fields]


def _package(fields: dict[str, str]) -> Package:
    return Package(
        fields["Package"],
        fields["Version"],
        fields["Architecture"],
        size=size_in_bytes(fields.get("Installed-Size", "")),
        maker=fields.get("Maintainer", ""),
        requires=fields.get("Depends", ""),
        recommends=fields.get("Recommends", ""),
    )
