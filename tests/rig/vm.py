"""A test host with a real kernel, udev and /dev/kfd: Debian in QEMU, under software emulation."""

import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from . import images
from .hosts import public_key, ssh_variables
from .shell import CACHE, RigError, run

# Installed beforehand, as an emulated processor would take minutes over them.
RECIPE = images.Recipe(
    "bookworm",
    ("linux-image-amd64", "linux-headers-amd64", "kmod", "dkms", "gpg", "rocminfo"),
    r"""
    printf '[Match]\nName=e*\n[Network]\nAddress=10.0.2.15/24\n' > /etc/systemd/network/eth.network
    systemctl enable systemd-networkd
    printf 'amdgpu\nvgem\n' > /etc/modules-load.d/gpu.conf
    useradd --create-home visitor
    : > /etc/apt/sources.list
    # QEMU is handed the initramfs, so the guest's copy need never be rebuilt.
    sed -i s/^update_initramfs=yes/update_initramfs=no/ /etc/initramfs-tools/update-initramfs.conf
    """,
)


def _root():
    root = CACHE / f"vm-{images.digest(RECIPE)}"
    if not root.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            Path(folder).chmod(0o755)
            images.bootstrap(RECIPE, f"{folder}/root")
            Path(folder, "root").rename(root)
    return root


class VirtualMachine:
    """Its network is cut off from everything but the one port that forwards SSH."""

    def __init__(self, work, folders):
        """`folders` maps places in the guest to the folders to put there."""
        base, root, disk = _root(), work / "root", work / "disk.img"
        run("cp", "--archive", base, root)
        for place, folder in folders.items():
            shutil.copytree(folder, root / place.lstrip("/"), symlinks=True)
        (root / "root/.ssh").mkdir(mode=0o700, exist_ok=True)
        (root / "root/.ssh/authorized_keys").write_text(public_key())
        run("mkfs.ext4", "-q", "-d", root, disk, "4G")
        shutil.rmtree(root)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.console = work / "console.log"
        self.process = subprocess.Popen(
            [
                *("qemu-system-x86_64", "-accel", "tcg", "-m", "2G", "-display", "none"),
                *("-kernel", next(base.glob("boot/vmlinuz-*"))),
                *("-initrd", next(base.glob("boot/initrd.img-*"))),
                *("-append", "root=/dev/vda rw console=ttyS0 quiet mitigations=off"),
                *("-drive", f"file={disk},format=raw,if=virtio,cache=unsafe"),
                *("-nic", f"user,model=virtio,restrict=on,hostfwd=tcp:127.0.0.1:{self.port}-:22"),
                *("-serial", f"file:{self.console}"),
            ],
            stdin=subprocess.DEVNULL,
        )

    def wait_for_boot(self):
        deadline = time.monotonic() + 600
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                return self.sh("systemctl is-system-running --wait || true")
            except RigError:
                time.sleep(2)
        raise RigError(f"The virtual machine did not boot:\n{self.console.read_text()[-3000:]}")

    def variables(self):
        return {**ssh_variables(self.port), "ansible_ssh_timeout": 60}

    def sh(self, script, input=""):
        login = self.variables()
        options = (*login["ansible_ssh_common_args"].split(), "-o", "ConnectTimeout=20")
        key = ("-i", login["ansible_ssh_private_key_file"])
        target = ("-p", self.port, "root@127.0.0.1")
        return run("ssh", *options, *key, *target, f"set -e\n{script}", input=input)

    def remove(self):
        self.process.kill()
        self.process.wait()
