"""What a host needs of Spack, and whether the builds have left anything to do."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .._base.errors import GpuError
from .._base.plan import Plan
from .._system.files import ManagedFile, has_drifted
from .._system.packages import installed_packages, missing_packages
from .._system.platform import supported_platform
from . import builder, config, locks, programs, releases, rocm


def plan(params: dict[str, Any]) -> dict[str, Any]:
    prefix, accepted = releases.check_prefix(params["prefix"]), params["accept_aocc_eula"]
    checks = Plan()
    with checks.refusing():
        spack = releases.spack(prefix, params["version"], params["source"])
    with checks.refusing():
        recipes = releases.recipes(prefix, params["packages_version"], params["packages_source"])
    with checks.refusing():
        aocc_version = releases.check_version("spack_aocc_version", params["aocc_version"])
    with checks.refusing():
        manifests = config.manifests(prefix, params["environments"], aocc_accepted=accepted)
    with checks.refusing():
        config.check_consent("spack_config", params["config"], aocc_accepted=accepted)
    with checks.refusing():
        config.check_sections("spack_config", params["config"])
    with checks.refusing():
        commands = programs.check_commands(params["programs"])
    with checks.refusing():
        targets = rocm.check_targets(params["gfx_targets"])
    checks.accepted()
    if params["settings_only"]:
        return {}
    seen = {"root": spack.path, "installed": spack.installed}
    if not params["builder"]:
        return seen

    manager = supported_platform().manager
    missing = [release for release in (spack, recipes) if not release.installed]
    for release in missing:
        releases.check_can_install(release)
    slurm = builder.find_slurm()
    written, overrides = config.written_site(prefix, spack), dict(params["config"])
    own = overrides.get("packages") or {}
    found = rocm.find() if params["rocm_externals"] and not rocm.is_registered(own) else None
    if found:
        detected = rocm.detected_targets(params["gpus"], written.get("packages") or {})
        overrides["packages"] = rocm.register(found, targets or detected, own)
    site = config.site_files(
        prefix=prefix,
        spack=spack,
        recipes=recipes,
        slurm=slurm,
        mirrors=params["mirrors"],
        overrides=overrides,
    )
    # Spack is asked only under the wanted configuration, as a broken one must stay repairable.
    building = builder.is_building()
    configured = not missing and not building and not any(map(has_drifted, site))
    left = environments_left(spack if configured else None, manifests, commands, written, site)
    if accepted and not (configured and builder.aocc_works(aocc_version)):
        left["unbuilt"].append(f"aocc@{aocc_version}")
    packages = installed_packages(manager)
    return {
        **seen,
        "missing_packages": missing_packages(builder.PREREQUISITES[manager], packages),
        "missing_releases": [release._asdict() for release in missing],
        "drifted_files": [
            file._asdict() for file in (*site, *manifests.values()) if has_drifted(file)
        ],
        **left,
        "building": building,
        "needs_gpus": bool(found) and not targets,
        "aocc": {
            "version": aocc_version,
            "scheduler": "slurm" if slurm else "none",
            "accepted": accepted,
        },
    }


def environments_left(
    spack: releases.Release | None,
    manifests: dict[str, ManagedFile],
    commands: programs.Commands,
    written: dict[str, Any],
    site: list[ManagedFile],
) -> dict[str, list[Any]]:
    """Without a Spack to ask, that is all of them."""
    wanted = {**written, **{Path(file.path).stem: config.parse(file.content) for file in site}}
    reasons = {name: locks.why_outdated(file, written, wanted) for name, file in manifests.items()}
    kept = {name: file for name, file in manifests.items() if not reasons[name]}
    unbuilt, broken = builder.survey(spack, kept, commands) if spack else (list(kept), [])
    unfinished = {*unbuilt, *(each.environment for each in broken)}
    return {
        "unbuilt": [name for name in manifests if reasons[name] or name in unfinished],
        "outdated": [
            {"environment": name, "lock": locks.path_of(manifests[name]), "reason": reason}
            for name, reason in reasons.items()
            if reason
        ],
        "broken": [each._asdict() for each in broken],
    }


def verify(planned: dict[str, Any]) -> None:
    if not planned["installed"]:
        raise GpuError(
            f"This host does not see {planned['root']}. Run the role on spack_builder, and mount "
            "the same spack_prefix here."
        )
    faults = [f"{each['environment']}: {each['fault']}" for each in planned.get("broken", ())]
    if faults:
        raise GpuError(
            "Spack calls these installed, but they do not work. Read .spack/spack-build-out.txt.gz "
            "in the package's folder. The next run builds them again.\n" + "\n".join(faults)
        )
    if outdated := planned.get("outdated"):
        raise GpuError(
            f"After the build of {outdated[0]['environment']}, {outdated[0]['reason']}. "
            "See which file decides that, with `spack config blame packages`."
        )
    if unbuilt := planned.get("unbuilt"):
        raise GpuError(
            f"The build left {', '.join(unbuilt)} unfinished, as when it was already under way "
            "with other variables. Read /var/log/spack.log, and run again."
        )
