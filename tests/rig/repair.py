"""A node whose GPU can fail, and pass the acceptance test. Its reboot is a stand-in."""

from . import hip
from .hosts import SYSROOT

SICK, SERIAL = "0000:83:00.0", "692251001124"
_GPU = f"{SYSROOT}/sys/bus/pci/devices/{SICK}"
_BOOT_ID = "/proc/sys/kernel/random/boot_id"

# What a reboot does to the GPU's counters, the boot's ID, the check and slurmd. A container that
# really stopped would not come back. With -b, slurmd reports that its host has just booted.
_BOOT = f"""#!/bin/sh
units=$(systemctl list-units --plain --no-legend slurmd.service gpu-health.timer | cut -d' ' -f1)
systemctl stop $units gpu-health.service
rm -rf /run/gpu-health /run/reboot-required* {_GPU}/ras
cat /proc/sys/kernel/random/uuid > /srv/next-boot; cp /srv/next-boot {SYSROOT}{_BOOT_ID}
booted() {{ scontrol show node $(hostname) | grep -o 'BootTime=[^ ]*'; }}
case $units in *slurmd*) before=$(booted); sleep 1; esac
echo SLURMD_OPTIONS=-b > /etc/default/slurmd; systemctl start $units; rm /etc/default/slurmd
# The timer's first minute gives slurmd the time to register.
while test "$before" && test "$(booted)" = "$before"; do sleep 0.2; done
cat /srv/next-boot > /srv/boot-id
"""


def equip(host):
    """Once it has ROCm."""
    host.sh(f"""{hip.INTO_ROCM}
        chmod 666 /dev/kfd; echo {SERIAL} > {_GPU}/serial_number
        for node in /dev/dri/renderD12[89]; do rm $node; install -m 666 /dev/null $node; done
    """)
    let_reboot(host)


def let_reboot(host):
    host.sh("cat > /srv/boot; chmod +x /srv/boot", input=_BOOT)
    host.sh(f"""
        cat {_BOOT_ID} > /srv/boot-id; mount --bind /srv/boot-id {_BOOT_ID}
        install -D /srv/boot-id {SYSROOT}{_BOOT_ID}
        rm -f /sbin/shutdown; printf '#!/bin/sh\\nsystemd-run /srv/boot\\n' > /sbin/shutdown
        chmod +x /sbin/shutdown
    """)


def unequip(host):
    """ROCm is as its packages have it."""
    host.sh("cd /opt/rocm; sed -i '$d' bin/rocminfo; rm lib/libamdhip64.so.6")


def fail(host):
    host.sh(f"mkdir -p {_GPU}/ras; printf 'ue: 1\\nce: 0\\n' > {_GPU}/ras/umc_err_count")


def reboot(host):
    host.sh("/srv/boot")


def boot_id(host):
    return host.sh(f"cat {_BOOT_ID}")


def replace_gpu(host):
    host.sh(f"echo 692251009999 > {_GPU}/serial_number")
    reboot(host)


def check(host):
    """One run of the timer's job."""
    host.sh("systemctl restart gpu-health.service")
