"""The health check's cost: `cd tests && python -m bench.health`."""

import os
import re
import tempfile
import time
from pathlib import Path
from statistics import median

from rig import exporter, health, machines
from rig.shell import run

# isort: split
from ansible_collections.gpufleet.node.plugins.module_utils._health.settings import Settings
from ansible_collections.gpufleet.node.plugins.module_utils._health.units import PROGRAM

from .exporter import MACHINES, PYTHON, ROUNDS

_QUIET = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], capture_output=True, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
CHATTER = (
    "amdgpu 0000:05:00.0: amdgpu: [gfxhub0] retry page fault (src_id:0 ring:0 vmid:3 pasid:32769)",
    "pci 0000:01:00.0: PME# supported from D0 D3hot D3cold",
    "audit: type=1400 audit(1798887933.1:2): apparmor=STATUS operation=profile_load",
    "EXT4-fs (nvme0n1p2): mounted filesystem with ordered data mode",
)


def timed(argv):
    """Wall and CPU seconds, with those of the child that reads."""
    start = time.perf_counter()
    _pid, status, usage = os.wait4(os.posix_spawn(argv[0], argv, {}, file_actions=_QUIET), 0)
    assert status == 0, argv
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime


def install(home):
    """The program, with its settings and its memory moved into `home`."""
    program = str(exporter.install(home, PYTHON, PROGRAM))
    for source in Path(home, "library").rglob("*.py"):
        text = re.sub(r'"/(etc|var/lib|run)/gpu', rf'"{home}/\1/gpu', source.read_text())
        source.write_text(text)
    run(PYTHON, "-m", "compileall", "-q", home)
    return program


def watched(folder, name, home):
    """A machine with eight ports and a boot's log, whose check has taken its baseline."""
    gpus, partitions, others = MACHINES[name]
    machine = health.mi300x(f"{folder}/{name}", gpus, partitions)
    for index in range(others):
        machine.add(f"0001:{index // 8:02x}:00.{index % 8}", "1022:14a4", "0600")
    for number in range(8):
        health.add_nic(machine, number + 64)
    health.Kernel(machine.root).log(*CHATTER * 750)
    program = install(home)
    settings = Settings(str(machine.root), slurm=False, kubernetes=False)
    machines.write(Path(home, "etc/gpu-health.json"), settings.as_text())
    run(program, "--act")
    return program


def long_log(folder, program):
    root = Path(folder, "long")
    health.mi300x(root, 8)
    reading = [PYTHON, "-I", "-c", f"for line in open('{root}/dev/kmsg', 'rb'): line.split(b';')"]
    for records in (1000, 1_000_000):
        health.Kernel(root).log(*CHATTER * (records // len(CHATTER)))
        argv = [program, "--sysroot", str(root)]
        check, plain = (median(timed(each)[0] for _ in range(3)) for each in (argv, reading))
        peak = run("/usr/bin/python3", "-c", _PEAK, *argv).strip()
        print(
            f"  {records:9} records: {check:.2f} s, {check / plain:.1f} x a plain read, {peak} KiB"
        )


def main():
    # In memory, as sysfs is.
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as folder,
        tempfile.TemporaryDirectory() as home,
    ):
        programs = {name: watched(folder, name, f"{home}/{n}") for n, name in enumerate(MACHINES)}
        first = next(iter(programs.values()))
        imports = f"import sys; sys.path.insert(0, '{home}/0/library'); from gpufleet_node._health"
        checking, acting = (
            (PYTHON, "-I", "-c", f"{imports} import {modules}") for modules in ("cli", "cli, act")
        )
        pairs = {name: ((program,), checking) for name, program in programs.items()}
        pairs["8 GPUs, with --act"] = ((first, "--act"), acting)
        pairs["imports / bare start"] = (checking, (PYTHON, "-I", "-c", "pass"))
        commands = dict.fromkeys(argv for pair in pairs.values() for argv in pair)
        rounds = [{argv: timed(argv) for argv in commands} for _ in range(ROUNDS)]

        base = median(each[checking][0] for each in rounds)
        print(f"gpu-health / Python with the same imports ({base * 1000:.0f} ms), {ROUNDS} rounds")
        for name, (argv, against) in pairs.items():
            wall, cpu = (median(r[argv][i] / r[against][i] for r in rounds) for i in (0, 1))
            print(f"  {name:22} wall {wall:.2f}  CPU {cpu:.2f}")
        long_log(folder, first)


if __name__ == "__main__":
    main()
