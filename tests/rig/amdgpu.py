"""A stand-in for amdgpu's partition files on MI300X, after the driver's source.

| Trait | In drivers/gpu/drm/amd/amdgpu |
| A compute write ignores case and acts at once; EPERM in a reset | amdgpu_gfx.c |
| EINVAL for a mode that the memory mode rules out, which is not listed either | aqua_vanjaram.c |
| EBUSY while KFD has a process, or is tearing one down | aqua_vanjaram.c, ../amdkfd/kfd_device.c |
| A memory write records a wish for the hive; the present mode does not cancel it | amdgpu_gmc.c |
| The wish goes to the firmware at unload, and a failure there is only logged | amdgpu_gmc.c |
| At load the compute mode follows from the memory mode | aqua_vanjaram.c |

A reboot returns to NPS1, as users of the MI300X report.

As a program it runs in a test host. A plain file cannot refuse a write, so there the two
current_* files are links into a FUSE mount. Its file `control` takes calls, as `load()`.
"""

import ast
import contextlib
import errno
import os
import shutil
import stat
import sys
from pathlib import Path

from . import machines

PARTITIONS = {"SPX": 1, "DPX": 2, "QPX": 4, "CPX": 8}
VALID = {"NPS1": ("SPX", "DPX", "QPX", "CPX"), "NPS2": ("DPX",), "NPS4": ("QPX", "CPX")}
PICKED_AT_LOAD = {"NPS1": "SPX", "NPS2": "DPX", "NPS4": "QPX"}
MOUNT = "/run/amdgpu"


def refuse(code):
    raise OSError(code, os.strerror(code))


def holders(prefix):
    def opened(fd):
        with contextlib.suppress(OSError):
            return os.readlink(fd)
        return ""

    descriptors = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            descriptors += (folder / "fd").iterdir()
    return sum(opened(fd).startswith(prefix) for fd in descriptors)


class Driver:
    def __init__(self, root, gpus=8, memory="NPS1", live=False):
        """`live` also makes /dev's nodes, and serves the files from the mount."""
        self.root, self.live = Path(root), live
        self.addresses = [f"0000:{5 + index * 2:02x}:00.0" for index in range(gpus)]
        self.power_on(memory)

    def power_on(self, memory="NPS1", load=True):
        self.memory, self.wish, self.compute, self.log = memory, None, {}, []
        self.errors, self.tearing_down, self.firmware_obeys = {}, 0, True
        shutil.rmtree(self.root / "sys", ignore_errors=True)
        self.machine = machines.mi300x(self.root, gpus=len(self.addresses))
        self._publish()
        if load:
            self.load()
        self.log = []

    def arrange(self, **state):
        """`errors` maps an address to the errno of its next compute writes."""
        vars(self).update(state)

    def load(self):
        self.log.append("load")
        self.compute = self.compute or dict.fromkeys(self.addresses, PICKED_AT_LOAD[self.memory])
        self._publish()

    def unload(self):
        if self.users():
            refuse(errno.EBUSY)
        self.log.append("unload")
        if self.wish and self.firmware_obeys:
            self.memory = self.wish
        self.wish, self.compute = None, {}
        self._publish()

    def users(self):
        return holders(("/dev/kfd", "/dev/dri/"))

    def show(self, address, kind):
        return self.compute[address] if kind == "compute" else self.memory

    def store(self, address, kind, text):
        self.log.append(f"{kind} {address}")
        offered = VALID[self.memory] if kind == "compute" else VALID
        mode = next((mode for mode in offered if text.upper().startswith(mode)), None)
        if not mode:
            refuse(errno.EINVAL)
        if kind == "memory":
            self.wish = self.wish if mode == self.memory else mode
            return
        if address in self.errors:
            refuse(self.errors[address])
        if self.tearing_down or holders("/dev/kfd"):
            self.tearing_down = max(0, self.tearing_down - 1)
            refuse(errno.EBUSY)
        self.compute[address] = mode
        self._publish()

    def _publish(self):
        machine, nodes = self.machine, []
        for folder in ("class/kfd", "class/drm", "devices/platform"):
            shutil.rmtree(machine.sys / folder, ignore_errors=True)
        for index, address in enumerate(self.addresses):
            device, minor = machine.device(address), 128 + index * 8
            shutil.rmtree(device / "drm", ignore_errors=True)
            for path in (device / "driver", *device.glob("*_partition")):
                path.unlink(missing_ok=True)
            if self.compute:
                count = PARTITIONS[self.compute[address]]
                nodes += range(minor, minor + count)
                self._bind(address, minor, count)
        if self.live:
            users = machine.sys / "module/amdgpu/refcnt"
            users.unlink(missing_ok=True)
            users.symlink_to(f"{MOUNT}/refcnt")
            Path("/dev/dri").mkdir(exist_ok=True)
            wanted = {Path(f"/dev/dri/renderD{minor}") for minor in nodes}
            for path in set(Path("/dev/dri").iterdir()) - wanted:
                path.unlink()
            for path in (*wanted, Path("/dev/kfd")):
                path.touch()

    def _bind(self, address, minor, count):
        machine, device = self.machine, self.machine.device(address)
        machines.link(device / "driver", machine.sys / "bus/pci/drivers/amdgpu")
        for kind, offered in (("compute", VALID[self.memory]), ("memory", VALID)):
            machines.write(device / f"available_{kind}_partition", ", ".join(offered))
            current = device / f"current_{kind}_partition"
            if self.live:
                current.symlink_to(f"{MOUNT}/{address}-{kind}")
            else:
                machines.write(current, self.show(address, kind))
        vram = 192 * machines.GIB
        machine.add_kfd(address, minor, gfx=90402, compute_units=304, vram=vram, partitions=count)


def serve(driver):
    import fusepy

    class Files(fusepy.Operations):
        def getattr(self, path, fh=None):
            kind = stat.S_IFDIR | 0o755 if path == "/" else stat.S_IFREG | 0o644
            return {"st_mode": kind, "st_nlink": 1, "st_size": 4096}

        def truncate(self, path, length, fh=None):
            return 0

        def read(self, path, size, offset, fh):
            own = {"/control": lambda: "\n".join(driver.log), "/refcnt": driver.users}
            text = own[path]() if path in own else driver.show(*path[1:].split("-"))
            return f"{text}\n".encode()[offset : offset + size]

        def write(self, path, data, offset, fh):
            if path == "/control":
                call = ast.parse(data.decode().strip(), mode="eval").body
                given = {each.arg: ast.literal_eval(each.value) for each in call.keywords}
                getattr(driver, call.func.id)(**given)
            else:
                driver.store(*path[1:].split("-"), data.decode())
            return len(data)

    os.makedirs(MOUNT, exist_ok=True)
    fusepy.FUSE(Files(), MOUNT, nothreads=True, direct_io=True, allow_other=True)


if __name__ == "__main__":
    serve(Driver(sys.argv[1], live=True))
