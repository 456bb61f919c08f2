"""Host images, built from Debian's packages because no registry can be assumed."""

import fcntl
import hashlib
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from . import hip
from .shell import CACHE, run

# No python3-apt, gpg or package index: the roles must cope with a host that is really bare.
BASE = ("systemd", "systemd-sysv", "udev", "dbus", "python3", "openssh-server", "sudo")
_SITE = "/usr/lib/python3/dist-packages"
# With a pause before its retries, one error of a server can hang apt for good.
_RETRIES = 'Acquire::Retries::Delay "false"'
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
# podman's default limits can be above the machine's own.
PODMAN_RUN = (
    "podman",
    "--runtime=runc",
    "run",
    "--ulimit=nofile=4096:4096",
    "--ulimit=nproc=4096:4096",
)
CODE = "/media/code"  # Ansible, the collection and the rig, on a host
# For speed alone, as a host starts. systemd runs each generator at every reload.
SHORTCUTS = f"""
rm -f /etc/apt/apt.conf.d/70debconf
mkdir -p /etc/systemd/system-generators
for generator in $(ls /lib/systemd/system-generators | grep -v -e rc-local -e fstab); do
    ln -sf /dev/null /etc/systemd/system-generators/$generator
done
mkdir -p {_SITE}; ln -sf {CODE}/rig/warm_python.py {_SITE}
echo 'import os, sys; sys.argv != [""] or os.getuid() or __import__("warm_python").hand_over()' \\
    > {_SITE}/warm_python.pth
"""
# For a host on which Ansible must run as it does for users.
COLD_PYTHON = f"rm -f {_SITE}/payload_cache.pth {_SITE}/warm_python.pth"


@dataclass(frozen=True)
class Recipe:
    suite: str
    packages: tuple[str, ...] = ()
    script: str = "true"


@dataclass(frozen=True)
class Layer:
    """Another image with more packages, installed once for all the tests that need them."""

    base: str
    packages: str
    script: str = "true"


# Debian's real dnf and rpm under an updated Rocky's name, as EL's mirrors cannot be assumed either.
_EL_PACKAGES = "dnf python3-dnf dnf-plugins-core rpm gpg environment-modules"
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

_FOR_ROCM = "gpg libatomic1 libquadmath0 libnuma1 python3-yaml"
_SLURM = "munge slurm-client slurmd slurmctld"
_SLURM_OFF = "systemctl disable slurmctld slurmd"

RECIPES = {
    "debian11": Recipe("bullseye"),
    "debian12": Recipe("bookworm"),
    "debian13": Recipe("trixie"),
    "el9": Layer("debian12", _EL_PACKAGES, _EL_SCRIPT),
    "el9_dkms": Layer("el9", "dkms linux-headers-amd64"),
    "debian12_rocm": Layer("debian12", f"{_FOR_ROCM} libstdc++-11-dev python3-prometheus-client"),
    "debian12_lmod": Layer("debian12_rocm", "lmod"),  # el9 has Environment Modules.
    "debian12_fuse": Layer("debian12_rocm", "python3-fusepy"),
    "debian12_slurm": Layer("debian12_rocm", _SLURM, _SLURM_OFF),
    "debian12_hipcc": Layer("debian12_slurm", "hipcc", hip.BUILD),
    "debian12_hip": Layer("debian12_hipcc", "", hip.SET_APART),
    "debian13_slurm": Layer("debian13", f"{_FOR_ROCM} libstdc++-14-dev {_SLURM}", _SLURM_OFF),
}
# The image is left without an index, as its base was.
_INSTALL = """
    printf '#!/bin/sh\\nexit 101\\n' > /usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $0
    apt-get clean; rm -r /usr/sbin/policy-rc.d /var/lib/apt/lists/*_*
"""


def bootstrap(recipe, target):
    """Write the recipe's root file system to a tar file or a folder."""
    run(
        "mmdebstrap",
        "--variant=minbase",
        # As root too, so that no package's script can reach this machine's processes.
        "--mode=unshare",
        f"--include={','.join(BASE + recipe.packages)}",
        f"--aptopt={_RETRIES}",
        '--customize-hook=chroot "$1" sh -ec "$RIG_SCRIPT"',
        recipe.suite,
        target,
        env={**os.environ, "RIG_SCRIPT": _TUNING + recipe.script},
    )


def digest(recipe):
    return hashlib.sha256(repr((BASE, _RETRIES, _TUNING, recipe)).encode()).hexdigest()[:12]


def ensure(name):
    """Return the image to run, building it once. GPUFLEET_IMAGE_<NAME> names another."""
    if override := os.environ.get(f"GPUFLEET_IMAGE_{name.upper()}"):
        return override
    recipe = RECIPES[name]
    base = ensure(recipe.base) if isinstance(recipe, Layer) else None
    image = f"localhost/gpufleet-{name}:{digest((base, recipe) if base else recipe)}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not run("podman", "images", "--quiet", image).strip():
            print(f"Building {image}; later runs reuse it.", file=sys.stderr)
            _add_layer(base, recipe, image) if base else _import(recipe, image)
    return image


def _import(recipe, image):
    with tempfile.TemporaryDirectory() as folder:
        bootstrap(recipe, f"{folder}/root.tar")
        run("podman", "import", f"{folder}/root.tar", image)


def _add_layer(base, layer, image):
    name = f"gpufleet-build-{os.getpid()}"
    try:
        script = ("sh", "-ec", _INSTALL + layer.script, layer.packages)
        run(*PODMAN_RUN, "--name", name, base, *script)
        run("podman", "commit", name, image)
    finally:
        run("podman", "rm", "--force", "--ignore", "--time", "0", name)
