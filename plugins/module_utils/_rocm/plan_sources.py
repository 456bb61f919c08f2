"""The plan's part on package sources and keys: ours, and those that others left."""

from __future__ import annotations

import os
from dataclasses import replace

from .._base.plan import Change, Plan
from .._system.files import ManagedFile, has_drifted, read_file
from .._system.packages import Package
from .catalog.target import Target
from .packages.installed import is_off_pin, shadowing_tools
from .plan import RocmPlan
from .sources import files, keys, versionlock
from .sources.adoption import Leftovers

_PUPPET_TIMER = "/lib/systemd/system/prometheus_amd_rocm_stats.timer"


def adoption_changes(
    plan: Plan, target: Target, others: Leftovers, installed: list[Package]
) -> list[Change]:
    settings, paths = target.settings, ", ".join(others.sources)
    if settings.adopt and not settings.absent:
        changes = [Change("disable", f"ROCm in {path}") for path in (*others.sources, *others.pins)]
        return changes + [Change("disable", path) for path in others.keys]
    if paths and (settings.absent or settings.allow_other_sources):
        plan.notice(f"Other ROCm package sources are enabled in {paths}.")
    elif paths:
        plan.refuse(
            f"Other ROCm or amdgpu package sources are enabled in {paths}. They would mix "
            "with the pinned release. Set rocm_adopt: true to take this install over, or "
            "rocm_allow_other_sources to keep them."
        )
    if settings.absent:
        return []
    leftovers = [f"the apt pin in {path}" for path in others.pins]
    leftovers += [
        f"the distribution's {package.name}, which comes first on PATH"
        for package in shadowing_tools(installed, target)
        if not is_off_pin(package, target)
    ]
    if leftovers:
        plan.notice(f"Left by another install: {'; '.join(leftovers)}. Set rocm_adopt: true.")
    if (paths or others.pins) and os.path.exists(_PUPPET_TIMER):
        plan.notice(f"Puppet left {_PUPPET_TIMER}. The role rocm_exporter replaces it.")
    return []


def source_changes(target: Target, others: Leftovers) -> list[Change]:
    manager, settings = target.platform.manager, target.settings
    wanted = files.source_files(
        as_published(target), others=() if settings.adopt else others.enabled
    )
    kept = [file.path for file in wanted] + [files.key_path(manager, k.name) for k in target.keys]
    obsolete = [path for path in files.all_source_paths(manager) if path not in kept]
    drifted = [*filter(has_drifted, wanted), *filter(None, [versionlock.changed_list(target)])]
    return [
        *(Change("write", file.path) for file in drifted),
        *(Change("remove", path) for path in obsolete if os.path.lexists(path)),
    ]


def key_changes(plan: RocmPlan, target: Target) -> list[Change]:
    changes = []
    for key in target.keys:
        path = files.key_path(target.platform.manager, key.name)
        text = read_file(path)
        stored = (
            keys.trusted(key, text) if text and not has_drifted(ManagedFile(path, text)) else None
        )
        if not stored:
            changes.append(Change("trust", f"the key {key.named}"))
        elif stored.expires_soon:
            plan.notice(f"The ROCm signing key {stored.expiry}; an extended copy is sought daily.")
            plan.refreshes_key |= not keys.was_fetched_today(path)
    return changes


def as_published(target: Target) -> Target:
    """With what only the mirror could tell, as our sources file has it from the last run."""
    path = files.APT_SOURCES if target.platform.manager == "apt" else files.DNF_SOURCES
    text = read_file(path) or ""
    repositories = tuple(
        repository._replace(
            places=tuple(sorted(repository.places, key=lambda p: not files.names_place(text, p)))
        )
        for repository in target.repositories
    )
    build = files.driver_build(text, target.driver) if target.driver else None
    return replace(target, repositories=repositories, driver_build=build)
