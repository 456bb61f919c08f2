"""Debian packages that are made on the host."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from pathlib import Path

from ..._system.commands import run
from ..._system.platform import Platform
from ..._system.scratch import scratch_folder
from .installed import COMPAT_PACKAGE

# AMD's compiler asks for the C++ headers of GCC 5, 7 or 11, and works with those of any other.
_OWN_GCC = {"debian 11": 10, "debian 13": 14}
_COMPAT_CONTROL = """\
Package: {name}
Version: 1
Architecture: all
Maintainer: gpufleet.node
Depends: libstdc++-{gcc}-dev, libgcc-{gcc}-dev
Provides: libstdc++-7-dev, libgcc-7-dev
Description: lets AMD's ROCm compiler use the headers of GCC {gcc}
"""


def build_compat_repository(platform: Platform, folder: str) -> bool:
    """An empty package that says so, as a flat repository. False where the system needs none."""
    if str(platform) not in _OWN_GCC:
        return False
    control = _COMPAT_CONTROL.format(name=COMPAT_PACKAGE, gcc=_OWN_GCC[str(platform)])
    Path(folder, "root/DEBIAN").mkdir(parents=True)
    Path(folder, "root/DEBIAN/control").write_text(control)
    run("dpkg-deb", "--build", f"{folder}/root", f"{folder}/compat.deb")
    content = Path(folder, "compat.deb").read_bytes()
    digest = hashlib.sha256(content).hexdigest()
    Path(folder, "Packages").write_text(
        f"{control}Filename: ./compat.deb\nSize: {len(content)}\nSHA256: {digest}\n"
    )
    return True


def repack(name: str, folder: str) -> None:
    """Make an installed package into a file again, as its repository may be long gone."""
    status = run("dpkg-query", "--status", name)
    paths = [
        path for path in run("dpkg-query", "--listfiles", name).splitlines() if path[:1] == "/"
    ]
    parents = set(map(os.path.dirname, paths))  # /lib is a folder in a package, a link on the host
    with scratch_folder(folder) as scratch:
        root = f"{scratch}/root"
        os.makedirs(f"{root}/DEBIAN")
        for path in filter(os.path.lexists, paths):
            if path in parents or (os.path.isdir(path) and not os.path.islink(path)):
                os.makedirs(root + path, exist_ok=True)
            else:
                shutil.copy2(path, root + path, follow_symlinks=False)
        for script in run("dpkg-query", "--control-path", name).splitlines():
            shutil.copy2(script, f"{root}/DEBIAN/{script.rpartition('.')[2]}")
        conffiles = filter(os.path.isfile, re.findall(r"^ (/\S+) \w+$", status, re.M))
        Path(root, "DEBIAN/conffiles").write_text("".join(f"{path}\n" for path in conffiles))
        control = re.sub(r"^(Status|Conffiles|Config-Version):.*\n( .*\n)*", "", status, flags=re.M)
        Path(root, "DEBIAN/control").write_text(control, encoding="utf-8")
        run("dpkg-deb", "-Znone", "--build", root, f"{scratch}/whole.deb")
        os.replace(f"{scratch}/whole.deb", f"{folder}/{name}.deb")
