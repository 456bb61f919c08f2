"""The text of every file that the role leaves on a host. Pure."""

from __future__ import annotations

import re

from .._files import ManagedFile
from .plan import Plan

_HEADER = "# Managed by Ansible (gpufleet.node.rocm)\n"
SECRET_MODE = "0600"
# Matching every package instead would add a second to each apt command on the host.
_CLASSIC_NAMES = "roc* hip* hsa* amd-smi* rccl* miopen* migraphx* comgr half rpp* *amdgpu*"

APT_SOURCES = "/etc/apt/sources.list.d/gpufleet-rocm.sources"
APT_PIN = "/etc/apt/preferences.d/gpufleet-rocm"
APT_LOGIN = "/etc/apt/auth.conf.d/gpufleet-rocm.conf"
DNF_SOURCES = "/etc/yum.repos.d/gpufleet-rocm.repo"
LINKER_PATH = "/etc/ld.so.conf.d/gpufleet-rocm.conf"
SHELL_PATH = "/etc/profile.d/gpufleet-rocm.sh"


def key_path(manager: str, name: str) -> str:
    folder = "/etc/apt/keyrings" if manager == "apt" else "/etc/pki/rpm-gpg"
    return f"{folder}/gpufleet-{name}.asc"


def all_source_paths(manager: str) -> list[str]:
    """Sources come first, so that removing in this order never leaves one without its key."""
    sources = [APT_SOURCES, APT_PIN, APT_LOGIN] if manager == "apt" else [DNF_SOURCES]
    return [*sources, key_path(manager, "radeon"), key_path(manager, "core")]


def source_files(plan: Plan, root: str = "") -> list[ManagedFile]:
    """All but the keys, with the sources last. `root` moves them into a rehearsal's folder."""
    if plan.platform.manager == "dnf":
        mode = SECRET_MODE if plan.settings.login else "0644"
        texts = [(DNF_SOURCES, _dnf_sources(plan, root), mode)]
    else:
        texts = [
            (APT_LOGIN, _apt_login(plan), SECRET_MODE),
            (APT_PIN, _apt_pin(plan), "0644"),
            (APT_SOURCES, _apt_sources(plan, root), "0644"),
        ]
    return [ManagedFile(root + path, _HEADER + text, mode) for path, text, mode in texts if text]


def environment_files(plan: Plan) -> list[ManagedFile]:
    if not plan.prefix:
        return []
    shell = 'case ":$PATH:" in *:/opt/rocm/bin:*) ;; *) PATH="$PATH:/opt/rocm/bin" ;; esac\n'
    return [
        ManagedFile(LINKER_PATH, f"{_HEADER}/opt/rocm/lib\n/opt/rocm/lib64\n"),
        ManagedFile(SHELL_PATH, _HEADER + shell),
    ]


def without_credentials(text: str | None) -> str:
    return re.sub(r"( login |^username=|^password=).*", r"\1********", text or "", flags=re.M)


def _apt_sources(plan: Plan, root: str) -> str:
    return "\n".join(
        f"Types: deb\nURIs: {repository.urls[0]}\nSuites: {repository.suite}\nComponents: main\n"
        f"Architectures: amd64\nSigned-By: {root}{key_path('apt', repository.key.name)}\n"
        for repository in plan.repositories
    )


def _apt_pin(plan: Plan) -> str:
    """By version, not by origin: that holds on any mirror, and leaves AMD's other packages be.

    Only a priority above 1000 downgrades, or replaces a distribution's higher-numbered package.
    """
    version = plan.settings.version
    if version is None:
        return ""
    release = rf"/^([0-9]+:)?{version.major}\.{version.minor}\.{version.patch}([^0-9.]|$)/"
    if plan.settings.distro:
        pins = [("rocminfo rocm-smi amd-smi libhsa-runtime64-1", release, 1001)]
    elif version.is_core_sdk:
        pins = [("amdrocm*", release, 1001)]
    else:
        # The first match wins. Below 100, an installed driver stays until it is asked for.
        code = rf"/\.{version.code}-/"
        pins = [("amdgpu-dkms* amdgpu-install", code, 99), (_CLASSIC_NAMES, code, 1001)]
    return "\n".join(
        f"Package: {names}\nPin: version {pattern}\nPin-Priority: {priority}\n"
        for names, pattern, priority in pins
    )


def _apt_login(plan: Plan) -> str:
    if not (plan.settings.login and plan.repositories):
        return ""
    user, password = plan.settings.login
    return f"machine {plan.settings.mirror}/ login {user} password {password}\n"


def _dnf_sources(plan: Plan, root: str) -> str:
    version, sections = plan.settings.version, []
    for repository in plan.repositories:
        options = {
            "name": f"AMD {repository.name} for ROCm {version}",
            "baseurl": repository.urls[0],
            "gpgcheck": "1",
            "gpgkey": f"file://{root}{key_path('dnf', repository.key.name)}",
            # Hides EPEL's packages of the same names, and must not lapse when the mirror is down.
            "priority": "50",
            "skip_if_unavailable": "0",
        }
        if repository.key.name == "core":  # one repository holds every release
            options["includepkgs"] = f"amdrocm*-{version}-*"
        if repository.name == "amdgpu" and not plan.driver:
            options["excludepkgs"] = "amdgpu-dkms*,amdgpu-install"
        if plan.settings.login:
            options["username"], options["password"] = plan.settings.login
        lines = "".join(f"{option}={value}\n" for option, value in options.items())
        sections.append(f"[gpufleet-{repository.name}]\n{lines}")
    return "\n".join(sections)
