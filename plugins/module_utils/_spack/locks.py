"""Whether a spack.lock still answers what is asked.

Spack keeps a locked root whatever its configuration says, so the role has to notice for it.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .._system.files import ManagedFile, read_file
from . import rocm
from .config import is_sound, parse

Sections = Mapping[str, Any]  # a configuration, or the body of a spack.yaml

_COMPILERS = ("aocc", "gcc", "intel-oneapi-compilers", "llvm", "llvm-amdgpu", "nvhpc")
_LANGUAGES = ("c", "cxx", "fortran")


class Lock(NamedTuple):
    roots: dict[str, str]  # the spec as it was asked for, by hash
    nodes: dict[str, Any]  # the roots and their dependencies, by hash


def path_of(manifest: ManagedFile) -> str:
    return os.path.join(os.path.dirname(manifest.path), "spack.lock")


def read(manifest: ManagedFile) -> Lock | None:
    try:
        lock = json.loads(read_file(path_of(manifest)) or "")
        return Lock({root["hash"]: root["spec"] for root in lock["roots"]}, lock["concrete_specs"])
    except (ValueError, KeyError):
        return None  # Spack says what is wrong with it, in the build's log


def is_current(manifest: ManagedFile) -> bool:
    if read_file(manifest.path) != manifest.content or not os.path.exists(path_of(manifest)):
        return False
    return os.path.getmtime(path_of(manifest)) >= os.path.getmtime(manifest.path)


def why_outdated(manifest: ManagedFile, written: Sections, wanted: Sections) -> str | None:
    """Why it must be solved anew, given the site's configuration as it is and as it will be."""
    lock, own = read(manifest), parse(manifest.content)
    for before, after in ((written, wanted), (parse(read_file(manifest.path)), own)):
        if before and is_sound(before) and (changed := _changes(before, after, lock)):
            return f"the settings for {', '.join(changed)} have changed"
    if not lock:
        return None
    return next(_contradictions(lock, wanted, own), None) or next(_lost_rocm(lock), None)


def _changes(before: Sections, after: Sections, lock: Lock | None) -> list[str]:
    old, new = _settings(before), _settings(after)
    if not old[rocm.VARIANT]:  # The lock's came from its specs, which still hold.
        del new[rocm.VARIANT], old[rocm.VARIANT]
    changed = {name for name in {*old, *new} if (old.get(name) or None) != (new.get(name) or None)}
    return sorted(changed & _subjects(lock) if lock else changed)


def _settings(sections: Sections) -> dict[str, Any]:
    """What steers the solver, by subject. A new Slurm or ROCm is no reason to build for hours."""
    packages = sections.get("packages") or {}
    settings = {name.rstrip(":"): dict(body or {}) for name, body in packages.items()}
    for name in settings.keys() & {"slurm", *rocm.PACKAGES}:
        settings[name].pop("externals", None)
        settings[name].pop("buildable", None)
    targets, variants = rocm.split_variants(settings)
    settings.setdefault("all", {})["variants"] = variants
    for body in settings.values():
        body.pop("permissions", None)
    return {
        **settings,
        rocm.VARIANT: sorted(targets),
        "targets": (sections.get("concretizer") or {}).get("targets"),
        "toolchains": sections.get("toolchains"),
    }


def _subjects(lock: Lock) -> set[str]:
    subjects = {"all", "targets", "toolchains"}
    for node in lock.nodes.values():
        subjects.add(node["name"])
        subjects.update(_providers(node))
        if rocm.VARIANT in node.get("parameters", {}):
            subjects.add(rocm.VARIANT)
    return subjects


def _providers(node: Mapping[str, Any]) -> dict[str, str]:
    return {
        virtual: edge["name"]
        for edge in node.get("dependencies", ())
        for virtual in edge["parameters"]["virtuals"]
    }


def _contradictions(lock: Lock, site: Sections, own: Sections) -> Iterator[str]:
    """Plain requirements that a root does not meet, whenever they were written."""
    packages = {
        name.rstrip(":"): body
        for sections in (site, own)
        for name, body in (sections.get("packages") or {}).items()
    }
    for digest in lock.roots:
        node = lock.nodes[digest]
        if "external" in node:
            continue
        name, providers, target = node["name"], _providers(node), node["arch"]["target"]
        target = target if isinstance(target, str) else target["name"]
        used = {providers[language] for language in _LANGUAGES if language in providers}
        # A package's own requirements take the place of those for all.
        subject = name if "require" in (packages.get(name) or {}) else "all"
        for word in _required(packages, subject):
            if re.fullmatch(r"target=\w+", word) and word != f"target={target}":
                yield f"{name} is locked to target={target}, but {word} is required"
            compiler = word.partition("@")[0][1:]
            if word[0] == "%" and compiler in _COMPILERS and used and compiler not in used:
                yield f"{name} is locked to %{min(used)}, but {word} is required"
        for language in filter(providers.get, _LANGUAGES):
            for word in _required(packages, language):
                if word.partition("@")[0] in {*_COMPILERS} - {providers[language]}:
                    yield f"{name} is locked to %{providers[language]}, but {word} is required"


def _required(packages: Mapping[str, Any], name: str) -> Iterator[str]:
    """The words about the package itself. Alternatives and conditions are left to Spack."""
    required = (packages.get(name) or {}).get("require") or []
    for spec in required if isinstance(required, list) else [required]:
        if isinstance(spec, str):
            for word in spec.partition("^")[0].split():
                yield word
                if word[0] == "%":
                    break  # What follows belongs to the compiler.


def _lost_rocm(lock: Lock) -> Iterator[str]:
    for node in lock.nodes.values():
        path = node.get("external", {}).get("path") or ""
        if path.startswith("/opt/rocm") and not os.path.isdir(path):
            yield f"it is locked to {path}, which is gone"
