"""What a run of site.yml that changes nothing costs, beside a playbook of one ping."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from rig import images, machines, mirror
from rig.amdgpu import Driver
from rig.hosts import SYSROOT, Container
from rig.playbook import play
from rig.shell import PROJECT, run

ROUNDS = 9
PING = {"ansible.builtin.ping": {}}
SHARING = {
    "rocm_mirror": f"file://{mirror.MOUNT}",
    "rocm_version": "6.4.3",
    "rocm_keep_versions": ["6.2.4"],
    "is_kubernetes_node": True,
    "gpu_partition_compute": "SPX",
    "gpu_partition_memory": "NPS1",
    "gpu_access_cdi": True,
    "gpu_health_enabled": True,
}


def one_task(folder, task):
    path = Path(folder, f"{next(iter(task))}.yml")
    path.write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": [task]}]))
    return path


def measure(folder, hosts, playbook):
    """Seconds on the clock, the controller's CPU seconds, and its largest process in MiB."""
    inventory = Path(folder, "inventory.json")
    inventory.write_text(json.dumps({"all": {"hosts": hosts}}))
    start = time.perf_counter()
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    process = subprocess.Popen(
        ["ansible-playbook", "-i", inventory, playbook], cwd=PROJECT, **quiet
    )
    _pid, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{playbook} failed"
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def compare(folder, title, host, playbook):
    ping = one_task(folder, PING)
    verbose = play({"host": host}, "-vvv", playbook=playbook)
    assert verbose.changed == 0
    ratios = [
        measure(folder, {"host": host}, playbook)[0] / measure(folder, {"host": host}, ping)[0]
        for _round in range(ROUNDS)
    ]
    print(
        f"{title}: {verbose.output.count('TASK [')} tasks, "
        f"{verbose.output.count('Using module file')} module runs, "
        f"{statistics.median(ratios):.2f} x ping ({min(ratios):.2f} to {max(ratios):.2f})"
    )


def measure_fleet(folder, host, size, playbook="site.yml"):
    wall, cpu, mib = measure(folder, {f"gpu{number:04}": host for number in range(size)}, playbook)
    each = f"{cpu / size:.2f} s of controller CPU each"
    print(f"{Path(playbook).name} on {size} AMD hosts: {wall:.0f} s, {each}, {mib:.0f} MiB")
    return wall


def main(folder, container):
    stand_in = mirror.ensure("apt")
    container.start("debian13", "mi300x", stand_in.podman_args).sh(images.COLD_PYTHON)
    mirror.add_site_repository(container)
    large = machines.mi300x(Path(folder, "large"), partitions=8)
    for number in range(290):
        large.add(f"0001:{number >> 3:02x}:00.{number & 7}", "1022:14a4", "0600")
    for machine in (large, machines.h100(Path(folder, "h100"))):
        run("podman", "cp", machine.root, f"{container.name}:/srv")
    amd = {**container.variables(), **stand_in.variables, "rocm_mirror": f"file://{mirror.MOUNT}"}
    amd.update(rocm_version="6.4.3", is_kubernetes_node=True)
    play({"host": amd})

    compare(folder, "AMD host, everything on", amd, "site.yml")
    compare(folder, "AMD host, every feature unset", container.variables(), "site.yml")
    compare(folder, "Host without an AMD GPU", {**amd, "gpu_sysroot": "/srv/h100"}, "site.yml")
    detect = one_task(folder, {"gpufleet.node.gpu_facts": {"sysroot": "/srv/large"}})
    compare(folder, "gpu_facts, 300 PCI devices and 64 partitions", amd, detect)
    measure_fleet(folder, amd, 20)
    ping = measure_fleet(folder, amd, 200, one_task(folder, PING))
    print(f"200 AMD hosts: {measure_fleet(folder, amd, 200) / ping:.2f} x ping")
    measure_fleet(folder, amd, 1000)


def shared_gpus(folder, container):
    container.sh(f"rm -r {SYSROOT}")
    container.upload(Driver, SYSROOT)
    amd = {**container.variables(), **mirror.ensure("apt").variables, **SHARING}
    play({"host": amd})
    compare(folder, "AMD host with partitions, CDI, a kept release and health", amd, "site.yml")


if __name__ == "__main__":
    test_host = Container(f"gpufleet-bench-{os.getpid()}")
    try:
        with tempfile.TemporaryDirectory() as scratch:
            main(scratch, test_host)
            shared_gpus(scratch, test_host)
    finally:
        test_host.remove()
