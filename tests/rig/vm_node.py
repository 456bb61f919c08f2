"""A GPU node in a virtual machine, with the old ROCm. Slurm and a kubelet are there, and off."""

import shutil

from . import amd_packages, conda, kubernetes, machines, mirror
from .hosts import SYSROOT
from .playbook import play
from .roll import NEW, OLD
from .vm import WITH_APT, VirtualMachine

REAL_ROCM = "/srv/debian-rocm"  # Its rocminfo, where no package of the stand-in replaces it
NAME, ADDRESS = "gpu1", "10.0.2.15"
NEW_DRIVER = ".".join(amd_packages.CLASSIC[NEW].driver.split(".")[:3])

# Only the kernel can log under its own facility.
_SAY = r"""
#include <linux/module.h>
static char *line;
static int times = 1;
module_param(line, charp, 0);
module_param(times, int, 0);
int init_module(void) { while (times--) pr_info("%s\n", line); return 0; }
void cleanup_module(void) {}
MODULE_LICENSE("Dual MIT/GPL");
"""
# The end of an image's script.
AS_NODE = rf"""
    # Each of these would cost every boot some seconds.
    systemctl mask e2scrub_reap systemd-binfmt getty.target
    printf 'LinkLocalAddressing=no\nIPv6AcceptRA=no\n' >> /etc/systemd/network/eth.network
    apt-get clean; : > /etc/apt/sources.list; : > /etc/resolv.conf
    rm -rf /usr/sbin/policy-rc.d /etc/apt/sources.list.d/* /var/lib/apt/lists/* /tmp/*
    echo {NAME} > /etc/hostname
    printf '127.0.0.1 localhost\n{ADDRESS} {NAME}\n' > /etc/hosts
"""
_IMAGE = rf"""{WITH_APT}
    mkdir {REAL_ROCM}
    cp /usr/bin/rocminfo $(ldd /usr/bin/rocminfo | grep -oE '/\S*(hsa|drm|elf)\S*') \
        {REAL_ROCM}
    apt-get purge -y --autoremove rocminfo
    apt-get install -y --no-install-recommends libatomic1 libquadmath0 libnuma1 python3-yaml \
        libstdc++-11-dev munge slurm-client slurmctld slurmd containerd runc
    (cd /tmp; apt-get download busybox-static; dpkg-deb --extract busybox-static*.deb /srv/busybox)
    mkdir /srv/say; cd /srv/say; echo 'obj-m := say.o' > Makefile
    cat > say.c << 'END'
{_SAY}END
    make -C /lib/modules/*/build M=/srv/say modules; cd /
    # Slurm's units stay enabled, and do nothing without a slurm.conf.
    systemctl disable containerd{AS_NODE}"""
# The new driver is left built and not installed, as compiling it would take minutes of emulation.
_ROCM = rf"""
    export DEBIAN_FRONTEND=noninteractive
    install_from() {{
        printf 'deb [trusted=yes] file:{mirror.MOUNT}/%s jammy main\n' $1 > /etc/apt/sources.list
        apt-get update; apt-get install -y $2
    }}
    # DKMS builds for the kernel that uname names.
    printf '#!/bin/sh\n[ "$1" != -r ] || exec ls /lib/modules\nexec /bin/uname "$@"\n' > /sbin/uname
    chmod +x /sbin/uname; PATH=/usr/sbin:/usr/bin
    install_from 'rocm/apt/{OLD} amdgpu/{OLD}/ubuntu' 'rocm-hip-runtime rocm-smi-lib'
    install_from amdgpu/{NEW}/ubuntu amdgpu-dkms
    dkms uninstall "amdgpu/$(cd /var/lib/dkms/amdgpu; echo {NEW_DRIVER}-*)"
    : > /etc/apt/sources.list; apt-get update; rm /sbin/uname
"""


class Node(VirtualMachine):
    def __init__(self, work):
        self.stand_in = mirror.ensure("apt")
        version = kubernetes.VERSION
        prefix = conda.install(f"kubelet-{version}", f"kubernetes-node={version}")
        (work / "kubelet").mkdir()
        shutil.copy(prefix / "bin/kubelet", work / "kubelet")
        folders = {
            SYSROOT: machines.mi210(work / "hardware").root,
            mirror.MOUNT: self.stand_in.folder,
            "/srv/kubelet": work / "kubelet",
        }
        super().__init__(work, folders, _IMAGE, last_script=_ROCM)

    def site(self, watch=None, playbook="site.yml", fails=False, **variables):
        usual = {
            **self.variables(),
            **self.stand_in.variables,
            "rocm_mirror": f"file://{mirror.MOUNT}",
            "rocm_firmware": False,
            "gpu_access_device_plugin_package": "",
            "gpu_maintenance_timeout": 300,
        }
        return play(
            {NAME: {**usual, **variables}},
            "--skip-tags=rocm_exporter",
            playbook=playbook,
            fails=fails,
            watch=watch,
        )

    def release(self):
        return self.sh("/opt/rocm/bin/rocminfo").split()[1]

    def kernel_says(self, line, times=1):
        self.sh(f"""insmod /srv/say/say.ko 'line="{line}"' times={times}; rmmod say""")
