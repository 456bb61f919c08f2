"""apt and dpkg, rehearsed in a scratch folder so that a refusal leaves the host's apt as it was."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from glob import glob
from pathlib import Path

from .._commands import Result, attempt, run
from .._errors import GpuError
from .._packages import Package, installed_packages, relation_names
from . import files
from .installed import is_amds
from .manager import Changes, Request, take_lock, unreachable, write_file
from .plan import Key, Plan

_CONFIGURATION = """\
Dir::State::Lists "{stage}/lists";
Dir::Cache "{stage}/cache";
Dir::Cache::archives "{stage}/cache/archives";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Cache::srcpkgcache "srcpkgcache.bin";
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
Acquire::Retries "1";
Acquire::http::Timeout "{timeout}";
Acquire::https::Timeout "{timeout}";
DPkg::Lock::Timeout "{lock_timeout}";
DPkg::Options {{ "--force-confdef"; "--force-confold"; }};
"""
# needrestart would otherwise restart the host's services, on Ubuntu without asking.
_NO_RESTARTS = {"NEEDRESTART_SUSPEND": "1"}
_INSTALL_STEP = re.compile(r"^Inst (\S+) (?:\[\S+\] )?\((\S+)", re.M)
_REMOVE_STEP = re.compile(r"^Remv ([^\s:]+)", re.M)


def _only(sources: str) -> tuple[str, ...]:
    return ("-o", f"Dir::Etc::sourcelist={sources}", "-o", "Dir::Etc::sourceparts=-")


class Apt:
    def __init__(self, stage: str, plan: Plan) -> None:
        self.stage, self.settings = stage, plan.settings
        self.ours = _only(stage + files.APT_SOURCES) if plan.repositories else None
        for folder in ("lists/partial", "cache/archives/partial"):
            os.makedirs(f"{stage}/{folder}")
            with suppress(LookupError):  # apt would otherwise download as root
                shutil.chown(f"{stage}/{folder}", "_apt")
        for folder in ("sources.list.d", "preferences.d", "auth.conf.d"):
            os.makedirs(f"{stage}/etc/apt/{folder}")
            for path in glob(f"/etc/apt/{folder}/*"):
                if path not in files.all_source_paths("apt"):
                    os.symlink(path, stage + path)
        Path(stage, "apt.conf").write_text(
            _CONFIGURATION.format(
                stage=stage, timeout=self.settings.timeout, lock_timeout=self.settings.lock_timeout
            )
        )
        for file in files.source_files(plan, stage):
            write_file(file)

    def _apt(self, program: str, *words: str, bounded: bool = False) -> Result:
        limit = self.settings.timeout * 10 if bounded else None  # a server can drip for ever
        argv = (program, "-c", f"{self.stage}/apt.conf", "-q", *words)
        return attempt(*argv, timeout=limit, env=_NO_RESTARTS)

    def wait_for_lock(self) -> None:
        for name in ("lock-frontend", "lock"):
            os.close(take_lock(f"/var/lib/dpkg/{name}", self.settings.lock_timeout))

    def fetch(self, key: Key) -> bytes:
        """Through apt, so that its proxy, certificates and credentials apply."""
        target = f"{self.stage}/lists/partial/{key.name}.key"
        helper = "/usr/lib/apt/apt-helper"
        url = re.sub(r"^file:", "copy:", key.url)
        result = self._apt(helper, "download-file", url, target, bounded=True)
        if result.rc:
            raise unreachable(key.url, result.tail)
        return Path(target).read_bytes()

    def open(self, plan: Plan) -> Plan:
        if self.ours:
            result = self._apt("apt-get", *self.ours, "update", "--error-on=any", bounded=True)
            if result.rc:
                raise unreachable(f"the repositories of ROCm {self.settings.version}", result.tail)
        # The host's own sources are its business: where they fail, their last indexes serve.
        for index in filter(os.path.isfile, glob("/var/lib/apt/lists/*_*")):
            if not os.path.lexists(copy := f"{self.stage}/lists/{os.path.basename(index)}"):
                shutil.copy2(index, copy)
        if not self.settings.absent:
            self._apt("apt-get", "update", bounded=True)
        return plan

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
        steps = self._simulate(*status, "--no-remove", "install", *wanted)
        chosen = [f"{name}={version}" for name, version in _INSTALL_STEP.findall(steps)]
        shown = _stanzas(self._apt("apt-cache", "show", *chosen).stdout) if chosen else []
        details = {(fields["Package"], fields["Architecture"]): fields for fields in shown}
        install = [_package(fields) for fields in details.values()]
        remove = [package for package in without if not _replaced(package, list(details))]
        if self.settings.absent and remove:
            remove += self._orphans(status)
        changes = Changes(install, remove, sum(int(f.get("Size", 0)) for f in details.values()))
        if needed:
            self._refuse_collateral(changes)
        return changes

    def _simulate(self, *words: str) -> str:
        options = ("--simulate", "--allow-downgrades", "-o", "APT::Cmd::Pattern-Only=true")
        result = self._apt("apt-get", *options, *words)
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
        fetching = ("--download-only", "--yes", "--no-remove", "-o", "Debug::NoLocking=true")
        result = self._apt("apt-get", *status, *fetching, "install", *_exactly(changes.install))
        if result.rc:
            raise unreachable("a package", result.tail)

    def remove(self, packages: Sequence[Package]) -> None:
        if packages:
            forced = "--force-depends,remove-reinstreq"
            names = (f"{package.name}:{package.arch}" for package in packages)
            run("dpkg", forced, "--purge", *names, env=_NO_RESTARTS)

    def install(self, packages: Sequence[Package], by_hand: set[str]) -> None:
        if os.listdir("/var/lib/dpkg/updates"):  # dpkg was killed, and apt refuses to start
            attempt("dpkg", "--force-confdef", "--force-confold", "--configure", "--pending")
        ours = filter(is_amds, installed_packages("apt"))
        # apt cannot reinstall a half-configured package, and would only retry its script.
        names = {package.name for package in packages}
        self.remove([package for package in ours if package.name in names and not package.intact])
        options = ("--yes", "--reinstall", "--no-remove", "--allow-downgrades")
        result = self._apt("apt-get", *options, "install", *_exactly(packages))
        if result.rc:
            raise GpuError(f"apt failed. Put right what it names, then run again.\n{result.tail}")
        if dependencies := names - by_hand:
            self._apt("apt-mark", "auto", *sorted(dependencies))

    def key_changed(self, key_file: str, old: str | None) -> None:
        """apt reads the key file itself."""

    def sources_changed(self) -> None:
        if self.ours:
            only_ours = (*_only(files.APT_SOURCES), "-o", "APT::Get::List-Cleanup=false")
            os.close(take_lock("/var/lib/apt/lists/lock", self.settings.lock_timeout))
            limit = self.settings.timeout * 10
            result = attempt("apt-get", "-q", *only_ours, "update", "--error-on=any", timeout=limit)
            if result.rc:
                raise GpuError(
                    f"ROCm is installed, but apt cannot read its sources:\n{result.tail}"
                )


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
        size=int(fields.get("Installed-Size", 0)) * 1024,
        maker=fields.get("Maintainer", ""),
        requires=fields.get("Depends", ""),
    )
