"""Host images, built from Debian's packages because no registry can be assumed."""

import fcntl
import hashlib
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .shell import CACHE, run

# No python3-apt, gpg or package index: the roles must cope with a host that is really bare.
BASE = ("systemd", "systemd-sysv", "udev", "dbus", "python3", "openssh-server", "sudo")
_SITE = "/usr/lib/python3/dist-packages"
# For speed alone.
_TUNING = f"""
echo force-unsafe-io > /etc/dpkg/dpkg.cfg.d/fast
echo 'Acquire::Languages "none";' > /etc/apt/apt.conf.d/fast
echo 'KexAlgorithms curve25519-sha256' > /etc/ssh/sshd_config.d/fast.conf
systemctl mask apt-daily.timer apt-daily-upgrade.timer
mkdir -p {_SITE}; echo 'import payload_cache' > {_SITE}/payload_cache.pth
cat > {_SITE}/payload_cache.py << 'END'
{Path(__file__).with_name("payload_cache.py").read_text()}END
"""
# For a host on which Ansible must run as it does for users.
NO_PAYLOAD_CACHE = f"rm -f {_SITE}/payload_cache.pth"


@dataclass(frozen=True)
class Recipe:
    suite: str
    packages: tuple[str, ...] = ()
    script: str = "true"


# Debian's real dnf and rpm under an updated Rocky's name, as EL's mirrors cannot be assumed either.
_EL_PACKAGES = ("dnf", "python3-dnf", "dnf-plugins-core", "rpm", "gpg")
_EL_SCRIPT = r"""
    rm /etc/os-release
    printf 'ID=rocky\nID_LIKE="rhel centos fedora"\nVERSION_ID="9.7"\n' > /etc/os-release
    mkdir -p /etc/yum.repos.d /etc/rpm /etc/dnf/vars
    echo '%_dbpath /var/lib/rpm' > /etc/rpm/macros
    echo 9 > /etc/dnf/vars/releasever
    # On EL, versionlock is a package of its own.
    mv /usr/lib/python3/dist-packages/dnf-plugins/versionlock.py /usr/share
    rm -rf /usr/lib/python3/dist-packages/dnf-plugins/* /etc/dnf/plugins/*
"""

RECIPES = {
    "debian11": Recipe("bullseye"),
    "debian12": Recipe("bookworm"),
    "debian13": Recipe("trixie"),
    "el9": Recipe("bookworm", _EL_PACKAGES, _EL_SCRIPT),
    "el9_dkms": Recipe("bookworm", (*_EL_PACKAGES, "dkms", "linux-headers-amd64"), _EL_SCRIPT),
}


def bootstrap(recipe, target):
    """Write the recipe's root file system to a tar file or a folder."""
    run(
        "mmdebstrap",
        "--variant=minbase",
        # As root too, so that no package's script can reach this machine's processes.
        "--mode=unshare",
        f"--include={','.join(BASE + recipe.packages)}",
        '--customize-hook=chroot "$1" sh -ec "$RIG_SCRIPT"',
        recipe.suite,
        target,
        env={**os.environ, "RIG_SCRIPT": _TUNING + recipe.script},
    )


def digest(recipe):
    return hashlib.sha256(repr((BASE, _TUNING, recipe)).encode()).hexdigest()[:12]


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
