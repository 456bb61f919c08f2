"""A distribution's updates, in a real repository: `1` is what a host has, and `2` what is new."""

import tempfile
from pathlib import Path

from .amd_packages import AMD
from .other_packages import SITE
from .package_formats import Spec, apt_repository, dnf_repository
from .shell import run

FOLDER = "/srv/updates"
# Its script fails for as long as this file is there.
BREAKS = "/srv/breaks"
INSTALLED = {
    "site-tool": "1.0-1",
    "site-held": "1.0-1",
    "kubelet-rig": "1.30.1-1",
    "slurm-rig": "23.11.1-1",
    "containerd-rig": "1.6.1-1",
    "rocm-core": "6.2.4.60204-1",
}
_LONG_NAME = "site-library-with-a-name-so-long-that-dnf-wraps-its-row"
PATCHED = {
    **INSTALLED,
    "site-tool": "2.0-1",
    _LONG_NAME: "1.0-1",
    "kubelet-rig": "1.30.9-1",
    "slurm-rig": "23.11.10-1",
}


def _specs(versions):
    return [Spec(name, version, AMD if "rocm" in name else SITE) for name, version in versions]


def _later():
    tool = Spec("site-tool", "2.0-1", SITE, [_LONG_NAME], after_install=f"test ! -e {BREAKS}")
    too_far = {
        "site-held": "2.0-1",
        "kubelet-rig": "1.31.0-1",
        "slurm-rig": "24.05.1-1",
        "containerd-rig": "2.0.0-1",
        "rocm-core": "6.4.3.60403-1",
    }
    fixes = [each for each in PATCHED.items() - INSTALLED.items() if each[0] != tool.name]
    return [tool, *_specs([*fixes, *too_far.items()])]


def publish(container, manager):
    with tempfile.TemporaryDirectory() as home:
        gpg = ("gpg", "--batch", "--homedir", home)
        run(*gpg, "--passphrase", "", "--quick-generate-key", "updates", "rsa2048", "sign")
        sign, folder = (*gpg, "--local-user", "updates"), Path(home, "updates")
        try:
            for name, specs in (("1", _specs(INSTALLED.items())), ("2", _later())):
                if manager == "apt":
                    apt_repository(folder / name, {"main": specs}, ["stable"], sign)
                else:
                    dnf_repository(folder / name, specs, sign)
        finally:
            run("gpgconf", "--homedir", home, "--kill", "all")
        run(*gpg, "--output", folder / "key.gpg", "--export")
        run("podman", "cp", folder, f"{container.name}:{FOLDER}")


def offer(host, manager, name):
    """As the host's only source."""
    if manager == "apt":
        line = f"deb [signed-by={FOLDER}/key.gpg] copy:{FOLDER}/{name} stable main"
        host.sh(f"rm -f /etc/apt/sources.list.d/*; echo '{line}' > /etc/apt/sources.list")
    else:
        text = f"[updates]\nname=updates\nbaseurl=file://{FOLDER}/{name}\ngpgcheck=0\n"
        host.sh("rm -f /etc/yum.repos.d/*; cat > /etc/yum.repos.d/updates.repo", input=text)


def install(host, manager):
    """With the administrator's own hold, and the updates on offer."""
    offer(host, manager, "1")
    names = " ".join(INSTALLED)
    if manager == "apt":
        host.sh(f"apt-get update; apt-get install -y {names}; apt-mark hold site-held")
    else:
        host.sh(f"dnf install -y {names}; echo excludepkgs=site-held >> /etc/dnf/dnf.conf")
    offer(host, manager, "2")


def add_one(host):
    """Beside the sources that an apt host has."""
    publish(host.host, "apt")
    host.sh(f"""
        cd /etc/apt/sources.list.d; dpkg --install {FOLDER}/1/pool/main/site-tool_*.deb
        echo 'deb [signed-by={FOLDER}/key.gpg] copy:{FOLDER}/2 stable main' > updates.list
    """)


def versions(host, manager):
    query = "dpkg-query -W" if manager == "apt" else "rpm -qa --qf '%{NAME} %{EVR}\\n'"
    rows = (line.split() for line in host.sh(query).splitlines())
    return {row[0]: row[1] for row in rows if row[0] in PATCHED}
