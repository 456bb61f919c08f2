"""Spack's configuration and environments. They are written as JSON, which is YAML too."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .._base.errors import GpuError
from .._system.files import ManagedFile, read_file
from .releases import RECIPES, Release

_HEADER = "# Managed by Ansible (gpufleet.node.spack). Changes here are overwritten.\n"
_AOCC = r"%(?:\[[^\]]*\]\s*|[\w,]+=)?aocc(?![\w-])"


class Slurm(NamedTuple):
    version: str
    prefix: str


def site_files(
    *,
    prefix: str,
    spack: Release,
    recipes: Release,
    slurm: Slurm | None,
    mirrors: Mapping[str, Any],
    overrides: Mapping[str, Any],
) -> list[ManagedFile]:
    own = {
        # Outside Spack's own folder, so that its next release finds what is already built.
        "config": {
            "install_tree": {"root": f"{prefix}/opt"},
            "environments_root": f"{prefix}/environments",
        },
        "repos": {"builtin": f"{recipes.path}/{RECIPES}"},
        "mirrors": mirrors,
        "packages": {"slurm": _external(slurm)} if slurm else {},
    }
    return [
        _file(f"{spack.path}/etc/spack/site/{_name('spack_config', section)}.yaml", section, body)
        for section, body in _merge(own, overrides).items()
    ]


def written_site(prefix: str, spack: Release) -> dict[str, Any]:
    """By section. A release that is not configured yet follows the one that was, most lately."""
    latest = Path(spack.path, "etc/spack/site/packages.yaml")
    if not latest.exists():
        others = Path(prefix).glob("spack-*/etc/spack/site/packages.yaml")
        latest = max(others, key=lambda path: path.stat().st_mtime, default=latest)
    site = {path.stem: parse(read_file(str(path))) for path in latest.parent.glob("*.yaml")}
    return site if is_sound(site) else {}


def parse(content: str | None) -> Any:
    """The one section of a file of ours. Empty if somebody else has rewritten it."""
    try:
        (body,) = json.loads((content or "").removeprefix(_HEADER)).values()
    except ValueError:
        return {}
    return body


def is_sound(sections: Mapping[str, Any]) -> bool:
    """Whether the sections that the role reads have the shape that Spack demands."""
    packages, concretizer = sections.get("packages") or {}, sections.get("concretizer")
    bodies = packages.values() if isinstance(packages, Mapping) else [packages]
    return all(isinstance(body or {}, Mapping) for body in (*bodies, concretizer))


def check_sections(variable: str, sections: Mapping[str, Any]) -> None:
    if not is_sound(sections):
        raise GpuError(
            f"In {variable}, give concretizer and each of packages its settings by name, such as "
            "packages: {all: {require: [target=zen3]}}."
        )


def manifests(
    prefix: str, environments: Mapping[str, Any], *, aocc_accepted: bool
) -> dict[str, ManagedFile]:
    files = {}
    for name, body in environments.items():
        folder = f"{prefix}/environments/{_name('spack_environments', name)}"
        specs = body.get("specs") if isinstance(body, Mapping) else None
        if not isinstance(specs, list) or not specs:
            raise GpuError(f"Give spack_environments.{name} a list called specs.")
        for spec in specs:
            if isinstance(spec, str):  # the others are matrices
                check_spec(spec)
        check_sections(f"spack_environments.{name}", body)
        files[name] = _file(f"{folder}/spack.yaml", "spack", body)
        check_consent(f"spack_environments.{name}", body, aocc_accepted=aocc_accepted)
    return files


def check_spec(spec: str) -> None:
    if re.match(rf"\s*openfoam-org(?![\w-])[^^]*{_AOCC}", spec):
        raise GpuError(f"{spec!r}: openfoam-org conflicts with AOCC. Use openfoam, or GCC.")
    if re.search(rf"{_AOCC}(@[\w.:=,]+)?\s*([+~](?!license-agreed)|(schedulers|fabrics)=)", spec):
        raise GpuError(
            f"{spec!r}: since Spack 1.0, what follows %aocc belongs to the compiler. "
            "Put %aocc after the package's variants."
        )


def check_consent(variable: str, value: object, *, aocc_accepted: bool) -> None:
    if not aocc_accepted and re.search(
        r"aocc[^^%]*?(\+license-agreed|license-agreed=)", json.dumps(value)
    ):
        raise GpuError(
            f"{variable} accepts AOCC's licence. Read it, then set spack_accept_aocc_eula: true."
        )


def _external(slurm: Slurm) -> dict[str, Any]:
    spec = f"slurm@{slurm.version.replace('.', '-')}"  # as the recipe spells its versions
    return {"externals": [{"spec": spec, "prefix": slurm.prefix}], "buildable": False}


def _merge(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in overrides.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merge(base[key], value) if nested else value
    return merged


def _name(variable: str, name: str) -> str:
    if not re.fullmatch(r"\w[\w-]*", name, re.ASCII):
        raise GpuError(f"{variable} has the key {name!r}. Use letters, digits, - and _.")
    return name


def _file(path: str, section: str, body: object) -> ManagedFile:
    return ManagedFile(path, f"{_HEADER}{json.dumps({section: body}, indent=2)}\n")
