"""A test host with eight MI300X whose partition modes can be changed: see amdgpu.py."""

import json

import ansible

from .amdgpu import MOUNT
from .hosts import SYSROOT, Container
from .shell import PROJECT, run

_SETUP = f"""
apt-get update -qq
apt-get install -qq --no-install-recommends python3-fusepy python3-prometheus-client
cat > /etc/systemd/system/amdgpu-stand-in.service <<END
[Unit]
DefaultDependencies=no
After=local-fs.target
Before=sysinit.target
[Service]
Type=forking
WorkingDirectory=/mnt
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
# With less patience, so that a test of giving up takes seconds.
_MODULE = """
from plugins.module_utils._partition import driver
from plugins.modules import gpu_partition
driver.TEARDOWN_SECONDS = {patience}
gpu_partition.main()
"""


class PartitionHost(Container):
    def boot(self, podman_args=()):
        code = {"rig": PROJECT / "tests/rig", "plugins": PROJECT / "plugins"}
        code["ansible"] = ansible.__path__[0]
        volumes = (f"--volume={path}:/mnt/{name}:ro" for name, path in code.items())
        self.start("debian12", "cpu", ("--device=/dev/fuse", *volumes, *podman_args))
        self.sh(_SETUP)
        return self

    def reboot(self):
        run("podman", "--runtime", "runc", "restart", "--time", "0", self.name)
        self._wait_for_sshd()
        self.sh("systemctl is-system-running --wait || :")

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

    def module(self, patience=30, check=False, **options):
        """The result of the module gpu_partition, run without a playbook."""
        arguments = {"sysroot": SYSROOT, "_ansible_check_mode": check, **options}
        script = f"cd /mnt; python3 -Bc '{_MODULE.format(patience=patience)}' || :"
        return json.loads(self.sh(script, input=json.dumps({"ANSIBLE_MODULE_ARGS": arguments})))
