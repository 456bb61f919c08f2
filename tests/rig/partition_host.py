"""A test host with eight MI300X whose partition modes can be changed: see amdgpu.py."""

from .amdgpu import MOUNT
from .hosts import SYSROOT, Container
from .images import CODE

_SETUP = f"""
cat > /etc/systemd/system/amdgpu-stand-in.service <<END
[Unit]
DefaultDependencies=no
After=local-fs.target
Before=sysinit.target
[Service]
Type=forking
WorkingDirectory={CODE}
ExecStart=/usr/bin/python3 -Bm rig.amdgpu {SYSROOT}
[Install]
WantedBy=sysinit.target
END
rm -f /usr/sbin/modprobe
cat > /usr/sbin/modprobe <<'END'
#!/bin/sh
case "$*" in
    amdgpu) echo 'load()' > {MOUNT}/control ;;
    "-r amdgpu" | "--remove amdgpu")
        echo 'unload()' 2> /dev/null > {MOUNT}/control ||
            {{ echo 'modprobe: FATAL: Module amdgpu is in use.' >&2; exit 1; }} ;;
    *) exit 1 ;;
esac
END
chmod 755 /usr/sbin/modprobe
systemctl enable --now amdgpu-stand-in
"""


class PartitionHost(Container):
    def boot(self, podman_args=()):
        self.start("debian12_fuse", "cpu", ("--device=/dev/fuse", *podman_args)).sh(_SETUP)
        return self

    def driver(self, call, **arguments):
        """Call a method of the stand-in."""
        given = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
        self.sh(f"cat > {MOUNT}/control", input=f"{call}({given})")

    def driver_log(self):
        return self.sh(f"cat {MOUNT}/control").strip().splitlines()

    def modes(self):
        script = f"cd {SYSROOT}/sys/bus/pci/devices; for file in */current_compute_partition; do "
        script += 'echo "$(cat $file)/$(cat ${file%/*}/current_memory_partition)"; done'
        return self.sh(script).split()

    def partition(self, patience=30, **options):
        """The module gpu_partition. With less patience, a test of giving up takes seconds."""
        impatient = "from plugins.module_utils._partition import driver\n"
        impatient += f"driver.TEARDOWN_SECONDS = {patience}"
        return self.module("gpu_partition", prelude=impatient, sysroot=SYSROOT, **options)
