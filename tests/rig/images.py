"""Host images, built from Debian's packages because no registry can be assumed."""

import fcntl
import hashlib
import os
import sys
import tempfile
from dataclasses import dataclass

from .shell import CACHE, run

# No python3-apt, gpg or package index: the roles must cope with a host that is really bare.
BASE = ("systemd", "systemd-sysv", "udev", "dbus", "python3", "openssh-server", "sudo")


@dataclass(frozen=True)
class Recipe:
    suite: str
    packages: tuple[str, ...] = ()
    script: str = "true"


RECIPES = {
    "debian11": Recipe("bullseye"),
    "debian12": Recipe("bookworm"),
    "debian13": Recipe("trixie"),
    # Debian's real dnf and rpm under Rocky's name, as EL's own mirrors cannot be assumed either.
    "el9": Recipe(
        "bookworm",
        ("dnf", "python3-dnf", "rpm", "gpg"),
        r"""
        rm /etc/os-release
        printf 'ID=rocky\nID_LIKE="rhel centos fedora"\nVERSION_ID="9.6"\n' > /etc/os-release
        mkdir -p /etc/yum.repos.d /etc/rpm /etc/dnf/vars
        echo '%_dbpath /var/lib/rpm' > /etc/rpm/macros
        echo 9 > /etc/dnf/vars/releasever
        """,
    ),
}


def bootstrap(recipe, target):
    """Write the recipe's root file system to a tar file or a folder."""
    run(
        "mmdebstrap",
        "--variant=minbase",
        f"--include={','.join(BASE + recipe.packages)}",
        '--customize-hook=chroot "$1" sh -ec "$RIG_SCRIPT"',
        recipe.suite,
        target,
        env={**os.environ, "RIG_SCRIPT": recipe.script},
    )


def digest(recipe):
    return hashlib.sha256(repr((BASE, recipe)).encode()).hexdigest()[:12]


def ensure(name):
    """Return the image to run, building it once. GPUFLEET_IMAGE_<NAME> names another."""
    if override := os.environ.get(f"GPUFLEET_IMAGE_{name.upper()}"):
        return override
    recipe = RECIPES[name]
    image = f"localhost/gpufleet-{name}:{digest(recipe)}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not run("podman", "images", "--quiet", image).strip():
            print(f"Building {image}; later runs reuse it.", file=sys.stderr)
            with tempfile.TemporaryDirectory() as folder:
                bootstrap(recipe, f"{folder}/root.tar")
                run("podman", "import", f"{folder}/root.tar", image)
    return image
