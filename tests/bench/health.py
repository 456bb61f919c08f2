"""The health check's cost: `cd tests && python -m bench.health`."""

import os
import tempfile
import time
from statistics import median

from rig import exporter, health

# isort: split
from ansible_collections.gpufleet.node.plugins.module_utils._health.units import PROGRAM

from .exporter import MACHINES, PYTHON, ROUNDS

_QUIET = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]


def timed(argv):
    """Wall and CPU seconds, with those of the child that reads."""
    start = time.perf_counter()
    _pid, status, usage = os.wait4(os.posix_spawn(argv[0], argv, {}, file_actions=_QUIET), 0)
    assert status == 0, argv
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime


def main():
    # In memory, as sysfs is.
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as folder,
        tempfile.TemporaryDirectory() as home,
    ):
        program = str(exporter.install(home, PYTHON, PROGRAM))
        imports = (
            f"import sys; sys.path.insert(0, '{home}/library'); import gpufleet_node._health.cli"
        )
        commands = {"imports": [PYTHON, "-I", "-c", imports]}
        for name, (gpus, partitions, others) in MACHINES.items():
            machine = health.mi300x(f"{folder}/{name}", gpus, partitions)
            for index in range(others):
                machine.add(f"0001:{index // 8:02x}:00.{index % 8}", "1022:14a4", "0600")
            commands[name] = [program, "--sysroot", f"{folder}/{name}"]
        rounds = [{name: timed(argv) for name, argv in commands.items()} for _ in range(ROUNDS)]

    base = median(run["imports"][0] for run in rounds)
    print(f"gpu-health / Python with the same imports ({base * 1000:.0f} ms), {ROUNDS} rounds")
    for name in MACHINES:
        wall, cpu = (median(run[name][i] / run["imports"][i] for run in rounds) for i in (0, 1))
        print(f"  {name:22} wall {wall:.2f}  CPU {cpu:.2f}")


if __name__ == "__main__":
    main()
