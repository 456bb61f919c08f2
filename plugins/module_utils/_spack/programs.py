"""Whether an installed package has its programs, and they start.

Spack's word is not enough: OpenFOAM's recipe drops the exit status of its build.
"""

from __future__ import annotations

import json
import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from typing import Any

from .._base.errors import GpuError
from .._system.commands import attempt
from .._system.files import read_file

Commands = Mapping[str, Sequence[Sequence[str]]]  # by package

_FOAM = [[name, "-help"] for name in ("blockMesh", "decomposePar", "simpleFoam")]
_KNOWN = {
    "openfoam": _FOAM,
    "openfoam-org": _FOAM,
    "openmpi": [["ompi_info", "--version"]],  # Open MPI 4 for Slurm has no mpirun.
}
_LOAD = 'loaded=$("$0" --no-env load --sh "/$1") && eval "$loaded" >&2 && exec /usr/bin/env -0'
_PATIENCE = 300


def check_commands(wanted: Mapping[str, Any]) -> Commands:
    commands = {}
    for package, given in wanted.items():
        lines = [given] if isinstance(given, str) else given
        try:
            if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
                raise ValueError("not a list of text")
            commands[package.strip().lower()] = list(filter(None, map(shlex.split, lines)))
        except ValueError as error:
            raise GpuError(
                f"spack_programs.{package} is {given!r} ({error}). "
                "Give a list of commands, such as [pigz --version]."
            ) from None
    return commands


def fault(spack: str, node: Mapping[str, Any], prefix: str, wanted: Commands) -> str | None:
    name = node["name"]
    if not os.path.isdir(prefix):
        return f"{name} has lost its folder {prefix}"
    if lost := _lost_programs(prefix):
        return f"{name} has lost {lost[0]}"
    commands = wanted.get(name, _known(node))
    environment = _loaded(spack, node) if commands else {}
    for program, *arguments in commands:
        path = shutil.which(program, path=environment.get("PATH"))
        # One of that name from the distribution proves nothing.
        if not path or not _is_inside(os.path.dirname(path), prefix):
            return f"{name} has no program {program} in {prefix}"
        result = attempt(path, *arguments, timeout=_PATIENCE, env=environment)
        if result.rc == 124:  # Perhaps a slow file server, which is no reason to rebuild.
            raise GpuError(f"{result.tail}. Give spack_programs.{name} commands that end at once.")
        if result.rc:
            return f"{program} of {name} ends with status {result.rc}: {result.tail}"
    return None


def _known(node: Mapping[str, Any]) -> Sequence[Sequence[str]]:
    major = node["version"].partition(".")[0]
    if node["name"] == "openfoam-org" and (not major.isdigit() or int(major) >= 11):
        return [*_FOAM[:2], ["foamRun", "-help"]]  # It took the place of the solvers.
    return _KNOWN.get(node["name"], ())


def _lost_programs(prefix: str) -> list[str]:
    try:
        files = json.loads(read_file(f"{prefix}/.spack/install_manifest.json") or "{}")
    except ValueError:
        return []
    programs = (path for path in files if os.path.dirname(path) == f"{prefix}/bin")
    return [path for path in programs if not os.path.lexists(path)]


def _loaded(spack: str, node: Mapping[str, Any]) -> dict[str, str]:
    result = attempt("bash", "-c", _LOAD, spack, node["hash"], timeout=_PATIENCE)
    if result.rc:
        raise GpuError(f"Spack cannot load {node['name']}. Put right what it names.\n{result.tail}")
    return dict(entry.split("=", 1) for entry in result.stdout.split("\0") if "=" in entry)


def _is_inside(path: str, folder: str) -> bool:
    return f"{os.path.realpath(path)}/".startswith(f"{os.path.realpath(folder)}/")
