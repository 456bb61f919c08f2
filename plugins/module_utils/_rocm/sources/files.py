"""The text of every file that the role leaves on a host. Pure."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

from ..._system.files import ManagedFile
from ..catalog.repositories import Place
from ..catalog.target import Target
from ..catalog.version import Version
from .other_sources import Entry

_HEADER = "# Managed by Ansible (gpufleet.node.rocm)\n"
SECRET_MODE = "0600"
# Matching every package instead would add a second to each apt command on the host.
_CLASSIC_NAMES = "roc* hip* hsa* amd-smi* rccl* miopen* migraphx* comgr half rpp*"
DISTRO_NAMES = "rocminfo rocm-smi amd-smi libhsa-runtime64-1"

APT_SOURCES = "/etc/apt/sources.list.d/gpufleet-rocm.sources"
APT_PIN = "/etc/apt/preferences.d/gpufleet-rocm"
APT_LOGIN = "/etc/apt/auth.conf.d/gpufleet-rocm.conf"
DNF_SOURCES = "/etc/yum.repos.d/gpufleet-rocm.repo"
LINKER_PATH = "/etc/ld.so.conf.d/gpufleet-rocm.conf"
SHELL_PATH = "/etc/profile.d/gpufleet-rocm.sh"
# Ahead of the 10-rocm-opencl.conf in which each release that is installed names itself.
FIRST_LINKER_PATH = "/etc/ld.so.conf.d/00-gpufleet-rocm.conf"
# After the scripts of Lmod and Environment Modules, which may leave a MODULEPATH that is set.
MODULE_PATH = "/etc/profile.d/zz-gpufleet-rocm-modules.sh"
MODULES = "/usr/local/share/gpufleet-rocm/modulefiles"
_LIBRARIES = f"{_HEADER}/opt/rocm/lib\n/opt/rocm/lib64\n"
FIRST_LINKER_FILE = ManagedFile(FIRST_LINKER_PATH, _LIBRARIES)
_MODULE = """\
module-whatis "AMD ROCm {version}"
conflict rocm
setenv ROCM_PATH {prefix}
prepend-path PATH {prefix}/bin
prepend-path LD_LIBRARY_PATH {prefix}/lib
prepend-path CMAKE_PREFIX_PATH {prefix}
"""


class FileChange(NamedTuple):
    path: str
    before: str | None
    after: str | None


def key_path(manager: str, name: str) -> str:
    folder = "/etc/apt/keyrings" if manager == "apt" else "/etc/pki/rpm-gpg"
    return f"{folder}/gpufleet-{name}.asc"


def all_source_paths(manager: str) -> list[str]:
    """Sources come first, so that removing in this order never leaves one without its key."""
    sources = [APT_SOURCES, APT_PIN, APT_LOGIN] if manager == "apt" else [DNF_SOURCES]
    return [*sources, key_path(manager, "radeon"), key_path(manager, "core")]


def source_files(
    target: Target, root: str = "", others: Collection[Entry] = ()
) -> list[ManagedFile]:
    """All but the keys, with the sources last. `root` moves them into a rehearsal's folder.

    `others` are apt sources that stay enabled. A repository that one of them serves is left out.
    """
    if target.platform.manager == "dnf":
        mode = SECRET_MODE if target.settings.login else "0644"
        texts = [(DNF_SOURCES, _dnf_sources(target, root), mode)]
    else:
        texts = [
            (APT_LOGIN, _apt_login(target), SECRET_MODE),
            (APT_PIN, _apt_pin(target), "0644"),
            (APT_SOURCES, _apt_sources(target, root, others), "0644"),
        ]
    return [ManagedFile(root + path, _HEADER + text, mode) for path, text, mode in texts if text]


def environment_files(target: Target) -> list[ManagedFile]:
    if not target.prefix:
        return []
    shell = 'case ":$PATH:" in *:/opt/rocm/bin:*) ;; *) PATH="$PATH:/opt/rocm/bin" ;; esac\n'
    return [
        ManagedFile(LINKER_PATH, _LIBRARIES),
        ManagedFile(SHELL_PATH, _HEADER + shell),
        *([FIRST_LINKER_FILE, *_module_files(target)] if target.side_by_side else []),
    ]


def _module_files(target: Target) -> list[ManagedFile]:
    """In Tcl, which both Lmod and Environment Modules read."""
    texts = {
        str(version): _MODULE.format(version=version, prefix=member.prefix)
        for version, member in zip(target.settings.versions, target.members)
    }
    texts[".version"] = f'set ModulesVersion "{target.settings.version}"\n'
    shell = (
        f'case ":${{MODULEPATH-}}:" in *:{MODULES}:*) ;; *)\n'
        f'    export MODULEPATH="{MODULES}${{MODULEPATH:+:$MODULEPATH}}" ;;\nesac\n'
    )
    return [
        *(ManagedFile(f"{MODULES}/rocm/{n}", f"#%Module\n{_HEADER}{texts[n]}") for n in texts),
        ManagedFile(MODULE_PATH, _HEADER + shell),
    ]


def without_credentials(text: str | None) -> str:
    text = re.sub(r"( login |\b(?:username|password) *=).*", r"\1********", text or "")
    return re.sub(r"://\S*@", "://********@", text)


def is_taken(place: Place, others: Collection[Entry]) -> bool:
    return Entry(place.url, place.suite or "", ()).identity in {entry.identity for entry in others}


def names_place(text: str, place: Place) -> bool:
    """Whether our sources file points there."""
    return (f"{place.url}\nSuites: {place.suite}\n" if place.suite else f"={place.url}\n") in text


def driver_build(text: str, folder: str) -> str | None:
    """The amdgpu-dkms that the driver's folder held, where its version does not say so itself."""
    found = re.search(rf"^# Driver {re.escape(folder)} is amdgpu-dkms (\S+)$", text, re.M)
    return found[1] if found else None


def _driver_note(target: Target) -> str:
    build = target.driver_build
    return f"# Driver {target.driver} is amdgpu-dkms {build}\n" if build else ""


def _apt_sources(target: Target, root: str, others: Collection[Entry]) -> str:
    return _driver_note(target) + "\n".join(
        f"Types: deb\nURIs: {place.url}\nSuites: {place.suite}\nComponents: main\n"
        f"Architectures: amd64\nSigned-By: {root}{key_path('apt', key.name)}\n"
        for _name, (place, *_others), key in target.repositories
        if not is_taken(place, others)
    )


def _apt_pin(target: Target) -> str:
    """By version, not by origin: that holds on any mirror, and leaves AMD's other packages be.

    Only a priority above 1000 downgrades, or replaces a distribution's higher-numbered package.
    """
    return "\n".join(
        f"Package: {names}\nPin: version {pattern}\nPin-Priority: {priority}\n"
        for version in target.settings.versions
        for names, pattern, priority in _apt_pins(target, version)
    )


def _apt_pins(target: Target, version: Version) -> list[tuple[str, str, int]]:
    release = rf"/^([0-9]+:)?{version.major}\.{version.minor}\.{version.patch}([^0-9.]|$)/"
    if target.settings.distro:
        return [(DISTRO_NAMES, release, 1001)]
    if version.is_core_sdk:
        return [("amdrocm*", release, 1001)]
    # There is one copy of the graphics libraries, and an older release's must not win.
    graphics = " *amdgpu*" if version == target.settings.versions[-1] else ""
    # The first match wins. Below 100, an installed driver stays until it is asked for.
    code = rf"/\.{version.code}-/"
    return [("amdgpu-dkms* amdgpu-install", code, 99), (_CLASSIC_NAMES + graphics, code, 1001)]


def _apt_login(target: Target) -> str:
    if not (target.settings.login and target.repositories):
        return ""
    user, password = target.settings.login
    return f"machine {target.settings.mirror}/ login {user} password {password}\n"


def _dnf_sources(target: Target, root: str) -> str:
    versions, sections = target.settings.versions, []
    for repository in target.repositories:
        options = {
            "name": f"AMD {repository.name} for {target.settings.named}",
            "baseurl": repository.places[0].url,
            "gpgcheck": "1",
            "gpgkey": f"file://{root}{key_path('dnf', repository.key.name)}",
            # Hides EPEL's packages of the same names, and must not lapse when the mirror is down.
            "priority": "50",
            "skip_if_unavailable": "0",
        }
        if repository.key.name == "core":  # one repository holds every release
            options["includepkgs"] = ",".join(f"amdrocm*-{version}-*" for version in versions)
        elif target.side_by_side and repository.name.startswith("rocm"):
            options["includepkgs"] = ",".join(f"*{version}" for version in versions)
        if repository.name.startswith("amdgpu") and not target.driver:
            options["excludepkgs"] = "amdgpu-dkms*,amdgpu-install"
        if target.settings.login:
            options["username"], options["password"] = target.settings.login
        lines = "".join(f"{option}={value}\n" for option, value in options.items())
        sections.append(f"[gpufleet-{repository.name}]\n{lines}")
    return _driver_note(target) + "\n".join(sections)
