"""A test host with a real kernel, udev and /dev/kfd: Debian in QEMU."""

import fcntl
import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import ansible

from . import images
from .hosts import public_key, ssh_variables
from .kubernetes import free_ports
from .shell import CACHE, DIES_WITH_US, RigError, run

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
    # With all of Debian's modules, each depmod of DKMS would take a minute.
    kernel=$(ls /lib/modules); boot='virtio_pci virtio_blk ext4 crc32c_generic'
    modprobe --set-version="$kernel" --show-depends --all $boot virtio_net virtio_gpu amdgpu vgem \
        autofs4 bridge veth overlay nfsd nfsv4 | awk '{print $2}' > /tmp/kept
    find "/lib/modules/$kernel/kernel" -name '*.ko' | grep -vxFf /tmp/kept | xargs rm
    depmod "$kernel"; printf '%s\n' $boot > /etc/initramfs-tools/modules
    echo MODULES=list > /etc/initramfs-tools/conf.d/list; update-initramfs -u
    # QEMU is handed the initramfs, so the guest's copy need never be rebuilt.
    sed -i s/^update_initramfs=yes/update_initramfs=no/ /etc/initramfs-tools/update-initramfs.conf
    """,
)
# The start of an image's script: Debian's packages are at hand, and start no service.
WITH_APT = r"""
    export DEBIAN_FRONTEND=noninteractive
    printf '#!/bin/sh\nexit 101\n' > /usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d
    printf 'deb http://deb.debian.org/%s main\n' 'debian bookworm' 'debian bookworm-updates' \
        'debian-security bookworm-security' > /etc/apt/sources.list
    apt-get update"""
# Under emulation these more than halve the time of a boot, and of starting a program: with
# random addresses, QEMU translates each library anew.
_FAST = "norandmaps mitigations=off init_on_alloc=0 audit=0 preempt=none nowatchdog tsc=reliable"
COMMAND_LINE = f"rw console=ttyS0 quiet {_FAST}"


def _accelerator():
    """A machine that is itself virtual can have a /dev/kvm under which no guest starts."""
    has_extensions = re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text())
    return "kvm" if has_extensions and os.access("/dev/kvm", os.W_OK) else "tcg"


def _cached(recipe, build):
    root = CACHE / f"vm-{images.digest(recipe)}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(f"{root}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as folder:
                Path(folder).chmod(0o755)
                build(Path(folder, "root"))
                Path(folder, "root").rename(root)
    return root


def _run_inside(root, script):
    """Packages' scripts see none of this machine's processes, and cannot set its kernel up."""
    apart = ("unshare", "--mount", "--pid", "--ipc", "--uts", "--cgroup", "--kill-child")
    mounts = """
        mount -t proc -o ro proc "$1/proc"
        mount -t tmpfs -o mode=755 dev "$1/dev"
        cp --archive /dev/null /dev/zero /dev/random /dev/urandom /dev/fd /dev/std* "$1/dev"
        exec chroot "$1" sh -ec "$2"
    """
    run(*DIES_WITH_US, *apart, "sh", "-ec", mounts, "sh", root, script)


def _root(script):
    base = _cached(RECIPE, lambda root: images.bootstrap(RECIPE, root))

    def add_script(root):
        run("cp", "--archive", base, root)
        _run_inside(root, script)

    return _cached((RECIPE, script), add_script) if script else base


def _add_warm_python(root):
    """Containers get these as volumes."""
    code = root / images.CODE.lstrip("/")
    shutil.copytree(ansible.__path__[0], code / "ansible")
    (code / "rig").mkdir()
    shutil.copy(Path(__file__).with_name("warm_python.py"), code / "rig")


class SshHost:
    def __init__(self, port):
        self.port = port
        self._socket = f"{tempfile.gettempdir()}/gpufleet-{os.getpid()}-{port}"

    def variables(self):
        return {**ssh_variables(self.port), "ansible_ssh_timeout": 60}

    def _ssh(self, *more):
        login = self.variables()
        options = (*login["ansible_ssh_common_args"].split(), "-o", "ConnectTimeout=20")
        key = ("-i", login["ansible_ssh_private_key_file"])
        return ("ssh", *options, *key, *more, "-p", str(self.port), "root@127.0.0.1")

    def sh(self, script, input=""):
        """Over one connection, as each login costs an emulated machine a second."""
        shared = ("ControlMaster=auto", "ControlPersist=20", f"ControlPath={self._socket}")
        return run(*self._ssh(*(f"-o{each}" for each in shared)), f"set -e\n{script}", input=input)

    @contextmanager
    def reaching(self, port):
        """Lend the host this port of our loopback, as the same port of its own."""
        forward = ("-R", f"127.0.0.1:{port}:127.0.0.1:{port}", "-o", "ExitOnForwardFailure=yes")
        argv = [*self._ssh(*forward), "echo open; exec cat"]
        # ssh would leave a stderr that it inherits non-blocking, and Ansible refuses such a one.
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(argv, text=True, **pipes) as tunnel:
            try:
                if not tunnel.stdout.readline():
                    raise RigError(f"SSH did not forward port {port}:\n{tunnel.stderr.read()}")
                yield
            finally:
                tunnel.kill()


class VirtualMachine(SshHost):
    """Its network is cut off from everything but the ports that forward SSH.

    /dev/vdb is its disk as it was before the first boot. `neighbour` is 10.0.2.16, if it makes one.
    """

    def __init__(self, work, folders, script="", hardware=(), last_script=""):
        """`folders` maps places in the guest to the folders to put there.

        `script` changes the image beforehand, once, with Debian's packages at hand.
        `last_script` changes this machine's disk, with the folders in place and not yet emulated.
        """
        base, root, disk = _root(script), work / "root", work / "disk.img"
        run("cp", "--archive", base, root)
        for place, folder in folders.items():
            shutil.copytree(folder, root / place.lstrip("/"), symlinks=True)
        _add_warm_python(root)
        _run_inside(root, images.SHORTCUTS + last_script)
        (root / "root/.ssh").mkdir(mode=0o700, exist_ok=True)
        (root / "root/.ssh/authorized_keys").write_text(public_key())
        boot = self._make_disk(base, root, disk)
        shutil.rmtree(root)
        # Chosen together and last, so that they differ and are still free.
        own_port, neighbours_port = free_ports(2)
        super().__init__(own_port)
        self.neighbour = SshHost(neighbours_port)
        forwards = (
            f"hostfwd=tcp:127.0.0.1:{self.port}-:22,"
            f"hostfwd=tcp:127.0.0.1:{self.neighbour.port}-10.0.2.16:22"
        )
        self._disk = disk
        self.console = work / "console.log"
        self.console.touch()
        self.process = subprocess.Popen(
            [
                *DIES_WITH_US,
                *("qemu-system-x86_64", "-accel", _accelerator(), "-m", "2G", "-display", "none"),
                *("-drive", f"file={disk},format=raw,if=virtio,snapshot=on"),
                *boot,
                *("-nic", f"user,model=virtio,restrict=on,{forwards}"),
                *hardware,
                *("-serial", f"file:{self.console}"),
            ],
            stdin=subprocess.DEVNULL,
        )

    def _make_disk(self, base, root, disk):
        """Returns QEMU's options for booting it."""
        run("mkfs.ext4", "-q", "-d", root, disk, "4G")
        return (
            *("-drive", f"file={disk},format=raw,if=virtio,readonly=on"),
            *("-kernel", next(base.glob("boot/vmlinuz-*"))),
            *("-initrd", next(base.glob("boot/initrd.img-*"))),
            *("-append", f"root=/dev/vda {COMMAND_LINE}"),
        )

    def wait_for_boot(self):
        deadline = time.monotonic() + 600
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                return self.sh("systemctl is-system-running --wait || true")
            except RigError:
                time.sleep(2)
        raise RigError(f"The virtual machine did not boot:\n{self.console.read_text()[-3000:]}")

    def boot_id(self):
        return self.sh("cat /proc/sys/kernel/random/boot_id")

    def reboot(self):
        earlier, deadline = self.boot_id(), time.monotonic() + 600
        self.sh("systemd-run --quiet --on-active=1 --timer-property=AccuracySec=1s reboot")
        while time.monotonic() < deadline:
            time.sleep(2)
            with suppress(RigError):
                if self.boot_id() != earlier:
                    return self.wait_for_boot()
        raise RigError(f"The virtual machine did not reboot:\n{self.console.read_text()[-3000:]}")

    @contextmanager
    def booted(self):
        try:
            self.wait_for_boot()
            yield self
        finally:
            self.process.kill()
            self.process.wait()
            self._disk.unlink()
