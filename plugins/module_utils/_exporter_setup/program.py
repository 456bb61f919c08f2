"""The exporter as it lies on a host: a launcher, and the collection's own code as its library.

Ansible sends a module together with all that it imports, so the sources are already here.
"""

from __future__ import annotations

import os
import pkgutil
import shutil
from importlib import import_module, resources
from pathlib import Path
from typing import NamedTuple

from .._commands import attempt, run
from .._errors import GpuError
from .._exporter import cli
from .._files import ManagedFile, has_drifted

PYTHON = "/usr/bin/python3"
PATH = f"/usr/local/bin/{cli.PROGRAM}"
LIBRARY = f"/usr/local/lib/{cli.PROGRAM}"

_PACKAGE = "gpufleet_node"
_LAUNCHER = """\
#!{python} -I
# Managed by Ansible: gpufleet.node.rocm_exporter
import os
import sys

sys.path.insert(0, "{library}")
from {package}._exporter.cli import main

# No orderly shutdown: it takes as long as reading the GPUs, and nothing is left to flush.
os._exit(main())
"""
_PROBE = (
    "import importlib.util, sys; "
    "print(sys.implementation.cache_tag, bool(importlib.util.find_spec('prometheus_client')))"
)


class Interpreter(NamedTuple):
    cache_tag: str
    has_client: bool


def read_interpreter() -> Interpreter:
    """The system's Python, which need not be the one that runs Ansible's modules."""
    tag, _space, found = attempt(PYTHON, "-I", "-c", _PROBE).stdout.strip().partition(" ")
    return Interpreter(tag, found == "True")


def launcher(library: str = LIBRARY, python: str = PYTHON) -> ManagedFile:
    return ManagedFile(
        PATH, _LAUNCHER.format(python=python, library=library, package=_PACKAGE), "0555"
    )


def sources() -> dict[str, str]:
    """By path within the library."""
    utils = cli.__name__.rsplit(".", 2)[0]
    found = {"__init__.py": b""}
    for module in ("_commands", "_errors"):
        found[f"{module}.py"] = pkgutil.get_data(f"{utils}.{module}", f"{module}.py") or b""
    for package in ("_exporter", "_hardware"):
        for file in resources.files(import_module(f"{utils}.{package}")).iterdir():
            if file.name.endswith(".py"):
                found[f"{package}/{file.name}"] = file.read_bytes()
    return {f"{_PACKAGE}/{path}": source.decode() for path, source in sorted(found.items())}


def library_drift(cache_tag: str, library: str = LIBRARY) -> list[str]:
    """The files that are altered, missing, not compiled for this Python, or not ours."""
    root, wanted = Path(library), sources()
    bytecode = {
        path: f"{os.path.dirname(path)}/__pycache__/{Path(path).stem}.{cache_tag}.pyc"
        for path in wanted
    }
    present = {str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}
    drifted = {
        path
        for path, source in wanted.items()
        if has_drifted(ManagedFile(f"{library}/{path}", source)) or bytecode[path] not in present
    }
    strays = {path for path in present - wanted.keys() if "/__pycache__/" not in path}
    folders = [root, *root.rglob("*")] if root.is_dir() else []
    unsafe = {
        f"{folder.relative_to(root)}/"
        for folder in folders
        if folder.is_dir() and (folder.stat().st_mode & 0o777, folder.stat().st_uid) != (0o755, 0)
    }
    return sorted(drifted | strays | unsafe)


def install_library(library: str = LIBRARY, python: str = PYTHON) -> None:
    """Build it aside, compiled because the sandbox cannot save bytecode, and then swap it in."""
    draft, umask = Path(f"{library}.new"), os.umask(0o022)
    try:
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        os.chown(draft, os.geteuid(), os.getegid())  # /usr/local can hand down the group staff.
        draft.chmod(0o755)
        for path, source in sources().items():
            (draft / path).parent.mkdir(parents=True, exist_ok=True)
            (draft / path).write_bytes(source.encode())
        run(python, "-I", "-m", "compileall", "-q", "-d", library, str(draft))
        shutil.rmtree(library, ignore_errors=True)
        draft.rename(library)
    except OSError as error:
        raise GpuError(
            f"Cannot install {library}: {error.strerror}. Check for a full or read-only disk."
        ) from error
    finally:
        os.umask(umask)
        shutil.rmtree(draft, ignore_errors=True)
