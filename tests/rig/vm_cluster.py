"""A cluster inside one virtual machine, whose kernel has NFS, cgroup v2 and two render nodes.

The machine is the controller. The other hosts are its containers, each on a bare copy of its disk.
"""

from .vm import WITH_APT, VirtualMachine

# What the roles install is in a repository on the disk, as the machine reaches no network.
_SCRIPT = rf"""{WITH_APT}
    apt-get install -y --no-install-recommends python3-apt apt-utils
    apt-get purge -y 'dbus*' dkms 'linux-headers-*' rocminfo
    (cd /tmp; apt-get download systemd-container; dpkg-deb --extract systemd-container*.deb box)
    install /tmp/box/usr/bin/systemd-nspawn /usr/bin  # Its package would bring D-Bus back.
    apt-get clean
    wanted='dbus nfs-common nfs-kernel-server munge slurm-client slurmctld slurmd'
    apt-get install -y --no-install-recommends --download-only $wanted
    mkdir /srv/debs; cd /srv/debs; cp /var/cache/apt/archives/*.deb .
    # Their libraries stay, which saves minutes of emulation.
    apt-get install -y --no-install-recommends $wanted; apt-get purge -y $wanted 'dbus*'
    apt-get clean
    apt-ftparchive packages . > Packages
    echo 'deb [trusted=yes] file:/srv/debs ./' > /etc/apt/sources.list
    rm -rf /usr/sbin/policy-rc.d /etc/apt/sources.list.d/* /var/lib/apt/lists/* /tmp/*
    : > /etc/resolv.conf
    echo controller > /etc/hostname
    printf '127.0.0.1 localhost\n10.0.2.15 controller\n10.0.2.16 login\n' > /etc/hosts
    echo virtio_gpu > /etc/modules-load.d/gpu.conf
    cd /etc/systemd/network
    printf '[Match]\nName=e*\n[Network]\nBridge=br0\n' > eth.network
    printf '[NetDev]\nName=br0\nKind=bridge\n' > br0.netdev
    printf '[Match]\nName=br0\n[Network]\nAddress=10.0.2.15/24\n' > br0.network
    systemctl mask systemd-networkd-wait-online
    userdel --remove visitor
    useradd --uid=2000 --groups=render cfd
    echo 'ALL ALL=(root) NOPASSWD: /usr/local/sbin/machine' > /etc/sudoers.d/machine
"""
_MACHINE = r"""#!/bin/sh -e
# machine start NAME ADDRESS [BOOT_SCRIPT], or machine stop NAME
home=/var/lib/machines/$2 root=/var/lib/machines/$2/root
if [ "$1" = stop ]; then
    [ -d "$home" ] || exit 0
    systemctl stop "machine-$2"; umount "$root"; exec rm -r "$home"
fi
[ ! -d "$home" ] || exit 0
mkdir -p "$root" "$home/upper" "$home/work"
mount -t overlay -o "lowerdir=/mnt,upperdir=$home/upper,workdir=$home/work" overlay "$root"
echo "$2" > "$root/etc/hostname"; : > "$root/etc/machine-id"; echo "$3 $2" >> "$root/etc/hosts"
rm "$root"/etc/systemd/network/*
printf '[Match]\nName=host0\n[Network]\nAddress=%s/24\n' "$3" \
    > "$root/etc/systemd/network/10.network"
[ -z "$4" ] || install "$4" "$root/etc/rc.local"
systemd-run --quiet --unit="machine-$2" --property=Delegate=yes --property=KillSignal=KILL \
    --collect systemd-nspawn --boot --keep-unit --register=no --directory="$root" --machine="$2" \
    --network-bridge=br0 --resolv-conf=off --system-call-filter=bpf --private-users=no
"""
START = """#!/bin/sh
exec sudo /usr/local/sbin/machine start "$1" "10.0.2.$((100 + ${1##*-}))" "$GPUFLEET_BOOT_SCRIPT"
"""
STOP = '#!/bin/sh\nexec sudo /usr/local/sbin/machine stop "$1"\n'


def boot(work, folders):
    hardware = ("-vga", "none", *("-device", "virtio-gpu-pci") * 2)
    return VirtualMachine(work, folders, _SCRIPT, hardware)


def start_login(vm):
    vm.sh("install /dev/stdin /usr/local/sbin/machine", input=_MACHINE)
    vm.sh("mount -o ro /dev/vdb /mnt; machine start login 10.0.2.16")
    vm.sh("timeout 300 bash -c 'until : < /dev/tcp/login/22; do sleep 2; done' 2> /dev/null")
    return vm.neighbour
