"""A program as it lies on a host: a launcher, and the collection's own code as its library.

Ansible sends a module together with all that it imports, so the sources are already here.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from .._base.errors import GpuError, full_disk
from .commands import attempt
from .files import ManagedFile, has_drifted

PYTHON = "/usr/bin/python3"

_PACKAGE = "gpufleet_node"
_IMPORT = re.compile(r"^ *from (\.+)([\w.]*) import (\([^)]*\)|.*)", re.M)
_LAUNCHER = """\
#!{python} -I
# Managed by Ansible: gpufleet.node.{role}
import os
import sys

sys.path.insert(0, "{library}")
from {package}.{entry} import main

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


def _source(path: str) -> str | None:
    """Through this file's own loader, as Ansible runs a module from a zip file."""
    loader: Any = __spec__.loader
    try:
        return str(loader.get_data(str(Path(__file__).parents[1] / path)), "utf-8")
    except OSError:
        return None


def _imported(module: str, source: str) -> Iterator[str]:
    """Each name that may be a module. Parsing the source would cost more than all of a plan."""
    for dots, origin, names in _IMPORT.findall(source):
        base = ".".join(filter(None, (*module.split(".")[: -len(dots)], origin)))
        yield base
        yield from (f"{base}.{name}" for name in re.findall(r"\w+", names))


def _not_installed(library: str, cause: str) -> GpuError:
    return full_disk(cause, library) or GpuError(
        f"Cannot install {library}: {cause}. Check for a read-only disk, and that {PYTHON} works."
    )


@dataclass(frozen=True)
class Program:
    path: str
    library: str
    role: str
    entry: str  # the module with main(). Its owner imports it, so that Ansible sends it.
    python: str = PYTHON

    def launcher(self) -> ManagedFile:
        return ManagedFile(self.path, _LAUNCHER.format(package=_PACKAGE, **vars(self)), "0555")

    def sources(self) -> dict[str, str]:
        """Those of `entry` and all that it imports, by path within the library."""
        found, wanted = {}, [self.entry]
        while wanted:
            path = f"{(module := wanted.pop()).replace('.', '/')}.py"
            if path not in found and (source := _source(path)):
                found[path] = source
                wanted += _imported(module, source)
        found |= {
            str(folder / "__init__.py"): "" for path in found for folder in Path(path).parents
        }
        return {f"{_PACKAGE}/{path}": source for path, source in sorted(found.items())}

    def library_drift(self, cache_tag: str) -> list[str]:
        """The files that are altered, missing, not compiled for this Python, or not ours."""
        root, wanted = Path(self.library), self.sources()
        bytecode = {
            path: f"{os.path.dirname(path)}/__pycache__/{Path(path).stem}.{cache_tag}.pyc"
            for path in wanted
        }
        present = {str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}
        drifted = {
            path
            for path, source in wanted.items()
            if has_drifted(ManagedFile(f"{root}/{path}", source)) or bytecode[path] not in present
        }
        strays = {path for path in present - wanted.keys() if "/__pycache__/" not in path}
        folders = filter(Path.is_dir, [root, *root.rglob("*")])
        unsafe = {
            f"{folder.relative_to(root)}/"
            for folder in folders
            if (folder.stat().st_mode & 0o777, folder.stat().st_uid) != (0o755, 0)
        }
        return sorted(drifted | strays | unsafe)

    def install_library(self) -> None:
        """Build it aside, compiled because a sandbox cannot save bytecode, and then swap it in."""
        library = self.library
        draft, umask = Path(f"{library}.new"), os.umask(0o022)
        try:
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            os.chown(draft, os.geteuid(), os.getegid())  # /usr/local can hand down the group staff.
            draft.chmod(0o755)
            for path, source in self.sources().items():
                (draft / path).parent.mkdir(parents=True, exist_ok=True)
                (draft / path).write_bytes(source.encode())
            result = attempt(self.python, "-I", "-m", "compileall", "-q", "-d", library, str(draft))
            if result.rc:
                raise _not_installed(library, result.tail)
            shutil.rmtree(library, ignore_errors=True)
            draft.rename(library)
        except OSError as error:
            raise _not_installed(library, str(error.strerror)) from error
        finally:
            os.umask(umask)
            shutil.rmtree(draft, ignore_errors=True)
