"""A Slurm node that its own GRUB boots, with a DKMS driver and two later Debian kernels on offer.

The kernels are Debian's packages with their own scripts. Only the modules that the machine has no
use for are taken out, as unpacking and indexing them would take minutes of emulation.
"""

import struct

from . import machines
from .hosts import SYSROOT
from .playbook import play
from .shell import run
from .vm import COMMAND_LINE, WITH_APT, VirtualMachine
from .vm_node import AS_NODE, NAME

DRIVER = "6.12.12"
_SECTOR, _FIRST_SECTOR, _SECTORS = 512, 2048, 8 << 20

# /srv/kernels/N is a repository, whose metapackages lead to the kernel in its file `release`.
_KERNELS = r"""
    apt-get purge -y 'linux-image-*' 'linux-headers-*'; rm -rf /lib/modules/*
    apt-cache pkgnames linux-image-6.1.0- | grep -xE 'linux-image-6.1.0-[0-9]+-amd64' \
        | cut -d- -f3- | sort -V | tail -3 > /tmp/releases
    number=0
    for release in $(cat /tmp/releases); do
        number=$((number + 1)); mkdir -p /srv/kernels/$number; cd /srv/kernels/$number
        echo $release > release
        apt-get install -y --no-install-recommends linux-headers-${release%-amd64}-common
        for part in image headers; do
            apt-get download linux-$part-$release linux-$part-amd64
            dpkg-deb --raw-extract linux-$part-${release}_*.deb $part
            dpkg-deb --raw-extract linux-$part-amd64_*.deb meta-$part
            version=$(sed -n 's/^Version: //p' $part/DEBIAN/control)
            sed -i -e "s/^Version: .*/Version: $version/" \
                -e "s/^Depends: .*/Depends: linux-$part-$release (= $version)/" \
                meta-$part/DEBIAN/control
        done
        rm *.deb; depmod --basedir image $release
        modprobe --dirname image --set-version=$release --show-depends --all \
            $(cat /etc/initramfs-tools/modules) virtio_net amdgpu vgem autofs4 \
            | grep -o 'lib/modules/[^ ]*' | sed 's|^|image/|' > /tmp/kept
        find image -name '*.ko' | grep -vxFf /tmp/kept | xargs rm
        rm image/lib/modules/*/modules.dep* image/lib/modules/*/modules.symbols*
        find image/lib -type d -empty -delete
        find headers/usr/src/*/include/config -type f -empty -delete
        for folder in image headers meta-image meta-headers; do
            rm $folder/DEBIAN/md5sums; dpkg-deb -Znone --build $folder .; rm -r $folder
        done
        apt-ftparchive packages . > Packages
    done
    test $number = 3
    apt-get install -y --no-install-recommends /srv/kernels/1/*.deb
"""
# Its source does not compile for the third kernel.
_DRIVER = rf"""
    mkdir /usr/src/amdgpu-{DRIVER}; cd /usr/src/amdgpu-{DRIVER}
    printf '%s\n' '#include <linux/module.h>' '#ifdef TOO_NEW' '#error this kernel is too new' \
        '#endif' 'MODULE_LICENSE("GPL");' 'MODULE_VERSION("{DRIVER}");' > amdgpu.c
    printf '%s\n' 'obj-m := amdgpu.o' "ifeq (\$(KERNELRELEASE),$(cat /srv/kernels/3/release))" \
        'ccflags-y := -DTOO_NEW' endif > Makefile
    printf '%s\n' PACKAGE_NAME=amdgpu PACKAGE_VERSION={DRIVER} AUTOINSTALL=yes CLEAN=true \
        'BUILT_MODULE_NAME[0]=amdgpu' 'DEST_MODULE_LOCATION[0]=/updates/dkms' > dkms.conf
    dkms install amdgpu/{DRIVER} -k $(cat /srv/kernels/1/release)
"""
# update-grub needs the disk, so the first boot has a menu of its own.
_GRUB = rf"""
    mkdir -p /boot/grub/i386-pc /etc/default/grub.d; cd /boot/grub
    cp /usr/lib/grub/i386-pc/*.mod /usr/lib/grub/i386-pc/*.lst i386-pc
    grub-mkimage -O i386-pc -p '(hd0,msdos1)/boot/grub' -o /srv/core.img biosdisk part_msdos ext2
    grub-editenv grubenv create
    printf '%s\n' GRUB_TIMEOUT=0 GRUB_TERMINAL=console GRUB_DISABLE_RECOVERY=true \
        'GRUB_CMDLINE_LINUX_DEFAULT="{COMMAND_LINE}"' > /etc/default/grub.d/rig.cfg
    chmod -x /etc/grub.d/05_* /etc/grub.d/20_* /etc/grub.d/30_*
    release=$(cat /srv/kernels/1/release)
    printf '%s\n' "linux /boot/vmlinuz-$release root=/dev/vda1 {COMMAND_LINE}" \
        "initrd /boot/initrd.img-$release" boot > grub.cfg
"""
_IMAGE = rf"""{WITH_APT}
    sed -i s/^update_initramfs=no/update_initramfs=yes/ /etc/initramfs-tools/update-initramfs.conf
    printf 'COMPRESS=gzip\nCOMPRESSLEVEL=1\nFSTYPE=ext4\nRESUME=none\n' \
        > /etc/initramfs-tools/conf.d/small
    # The root is found by its device, so the initramfs can do without these.
    chmod -x /usr/share/initramfs-tools/hooks/fsck
    apt-get install -y --no-install-recommends apt-utils munge slurm-client slurmctld slurmd
    {_KERNELS}
    {_DRIVER}
    apt-get install -y --no-install-recommends grub-pc
    {_GRUB}
    cd /
    {AS_NODE}
"""


class GrubNode(VirtualMachine):
    def __init__(self, work):
        super().__init__(work, {SYSROOT: machines.mi210(work / "hardware").root}, _IMAGE)

    def _make_disk(self, base, root, disk):
        """As grub-install leaves it: the boot sector, the core behind it, and one partition."""
        self.kernels = [(root / f"srv/kernels/{n}/release").read_text().strip() for n in "123"]
        offset, size = _FIRST_SECTOR * _SECTOR, f"{_SECTORS // 2}k"
        run("mkfs.ext4", "-q", "-d", root, "-E", f"offset={offset}", disk, size)
        code = (root / "usr/lib/grub/i386-pc/boot.img").read_bytes()[:440]
        partition = struct.pack("<B3xB3xII", 0x80, 0x83, _FIRST_SECTOR, _SECTORS)
        sector = code.ljust(446, b"\0") + partition.ljust(64, b"\0") + b"\x55\xaa"
        with disk.open("r+b") as image:
            image.write(sector + (root / "srv/core.img").read_bytes())
            image.truncate(offset + _SECTORS * _SECTOR)
        return ()  # No second drive, as GRUB's root=UUID would match either.

    def offer(self, kernel):
        folder = f"/srv/kernels/{self.kernels.index(kernel) + 1}"
        self.sh(f"echo 'deb [trusted=yes] copy:{folder} ./' > /etc/apt/sources.list")

    def play(self, playbook, watch=None, fails=False, **variables):
        hosts = {NAME: {**self.variables(), "gpu_maintenance_timeout": 300, **variables}}
        return play(hosts, playbook=f"gpufleet.node.{playbook}", fails=fails, watch=watch)
