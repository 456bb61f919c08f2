"""Compare the host with the plan, cheaply: no package index is loaded and no mirror is asked."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._commands import has
from .._errors import GpuError
from .._files import ManagedFile, has_drifted, read_file
from .._packages import Package, installed_packages, missing_packages
from .._platform import supported_platform
from . import driver, files, keys, links
from .installed import DRIVER_PACKAGES, installed_version, stale_packages
from .other_sources import find_other_sources
from .plan import Key, Plan, make_plan
from .settings import Settings

Gpus = Sequence[Mapping[str, Any]]


def plan_for_host(settings: Settings, devices: Gpus) -> Plan:
    platform, machine = supported_platform(), os.uname().machine
    if not (settings.version or settings.absent):
        raise GpuError("rocm_version is unset. Name a release, or set rocm_state: absent.")
    if machine != "x86_64" and not (settings.distro or settings.absent):
        raise GpuError(f"AMD builds no ROCm for {machine}. Try rocm_source: distro.")
    amd = _amd(devices)
    served = [gpu for gpu in amd if not gpu["integrated"]] or amd
    return make_plan(settings, platform, sorted({gpu["gfx_target"] or "all" for gpu in served}))


def survey(plan: Plan, devices: Gpus, sysroot: str) -> dict[str, Any]:
    """Refuses what is known to fail. The result is described in the module _rocm_info."""
    installed = installed_packages(plan.platform.manager)
    links.refuse_obstacles(plan, installed)
    attention = [*plan.warnings, *_other_sources(plan)]
    stored = [(key, _stored_key(plan, key)) for key in plan.keys] if has("gpg") else []
    expiring = [primary for _key, primary in stored if primary and primary.expires_soon]
    attention += [
        f"The ROCm signing key {primary.expiry}; each run looks for an extended copy."
        for primary in expiring
    ]
    reboot, driver_notes = _driver_state(plan, _amd(devices), sysroot)
    wanted_files = files.environment_files(plan)
    unwanted_files = [] if wanted_files else [files.LINKER_PATH, files.SHELL_PATH]
    state = {
        "manager": plan.platform.manager,
        "version": installed_version(installed),
        "wanted": str(plan.settings.version) if plan.settings.version else None,
        "tools": _missing_tools(plan, installed),
        "package_drift": _package_drift(plan, installed),
        "source_drift": _source_drift(plan)
        + [f"trust the key {key.fingerprint}" for key, primary in stored if not primary],
        "key_expiring": bool(expiring),
        "files": [file._asdict() for file in wanted_files if has_drifted(file)],
        "obsolete_files": list(filter(os.path.lexists, unwanted_files)),
        "links": [link._asdict() for link in links.wrong_links(plan)],
        "stale_linker_cache": not links.linker_knows(plan),
        "reboot_required": reboot,
        "reboot": reboot and plan.settings.reboot,
        "attention": attention + driver_notes,
    }
    return {**state, "drift": _all_drift(state)}


def _amd(devices: Gpus) -> Gpus:
    return [gpu for gpu in devices if gpu["vendor"] == "amd"]


def _stored_key(plan: Plan, key: Key) -> keys.Primary | None:
    path = files.key_path(plan.platform.manager, key.name)
    text = read_file(path)
    return None if not text or has_drifted(ManagedFile(path, text)) else keys.trusted(key, text)


def _other_sources(plan: Plan) -> list[str]:
    paths = ", ".join(find_other_sources(plan.platform.manager))
    if paths and not (plan.settings.absent or plan.settings.allow_other_sources):
        raise GpuError(
            f"Other ROCm or amdgpu package sources are enabled in {paths}. They would mix with "
            "the pinned release. Remove or disable them, or set rocm_allow_other_sources."
        )
    return [f"Other ROCm package sources are enabled in {paths}."] if paths else []


def _missing_tools(plan: Plan, installed: list[Package]) -> list[str]:
    on_apt = plan.platform.manager == "apt"
    programs = {"gpg": "gpg" if on_apt else "gnupg2", "update-alternatives": "alternatives"}
    tools = [package for program, package in programs.items() if plan.keys and not has(program)]
    if any(key.url.startswith("https:") for key in plan.keys):
        tools += missing_packages(["ca-certificates"], installed)
    return tools


def _package_drift(plan: Plan, installed: list[Package]) -> list[str]:
    stale = stale_packages(installed, plan, gutted=not links.holds_release(plan))
    drivers = [package for package in installed if package.name in DRIVER_PACKAGES]
    if plan.settings.absent:
        stale += drivers if plan.settings.dkms else []
        return [f"remove {package.name} {package.version}" for package in stale]
    return [
        *(f"replace {package.name} {package.version}" for package in stale),
        *(f"install {name}" for name in missing_packages(plan.packages, installed)),
        *_driver_drift(plan.driver, drivers),
    ]


def _driver_drift(folder: str | None, drivers: list[Package]) -> list[str]:
    if not folder:
        return []
    if not any(p.name == "amdgpu-dkms" and driver.is_at_release(p, folder) for p in drivers):
        return [f"install amdgpu-dkms of driver {folder}"]
    kernel = driver.running_kernel()
    built = all(package.intact for package in drivers) and driver.is_built(kernel)
    return [] if built else [f"build amdgpu for kernel {kernel}"]


def _source_drift(plan: Plan) -> list[str]:
    manager = plan.platform.manager
    current = read_file(files.DNF_SOURCES) or ""
    in_use = tuple(
        repository._replace(urls=tuple(sorted(repository.urls, key=lambda u: u not in current)))
        for repository in plan.repositories
    )
    wanted = files.source_files(replace(plan, repositories=in_use))
    kept = [file.path for file in wanted] + [files.key_path(manager, key.name) for key in plan.keys]
    obsolete = [path for path in files.all_source_paths(manager) if path not in kept]
    return [
        *(f"write {file.path}" for file in wanted if has_drifted(file)),
        *(f"remove {path}" for path in obsolete if os.path.lexists(path)),
    ]


def _driver_state(plan: Plan, gpus: Gpus, sysroot: str) -> tuple[bool, list[str]]:
    outdated = driver.is_outdated(dkms=bool(plan.driver))
    reboot = outdated and driver.changed_since_boot(driver.running_kernel())
    if reboot and plan.settings.reboot:
        driver.refuse_if_busy(plan)
    notes = [] if plan.settings.absent else driver.obstacles(sysroot, gpus, dkms=bool(plan.driver))
    if reboot:
        notes.append("Reboot to load the new driver, or set rocm_reboot.")
    elif outdated:
        notes.append("The installed amdgpu module did not load at boot; see dmesg.")
    firmware = None if plan.settings.absent else driver.firmware_package(plan)
    if firmware and not all(gpu["partitions"] for gpu in gpus):
        notes.append(f"No GPU firmware: install {firmware}, or set rocm_firmware: false.")
    return reboot, notes


def _all_drift(state: Mapping[str, Any]) -> list[str]:
    return [
        *(f"install {name}" for name in state["tools"]),
        *state["package_drift"],
        *state["source_drift"],
        *(f"write {file['path']}" for file in state["files"]),
        *(f"remove {path}" for path in state["obsolete_files"]),
        *(f"point {link['path']} at {link['target']}" for link in state["links"]),
        *(["run ldconfig"] if state["stale_linker_cache"] else []),
    ]
