"""What a roll costs a busy cluster of real Slurm, beside the batches of release 1.0.0."""

import random
import statistics
import tempfile
import threading
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from rig.releases import unpack_first
from rig.roll import NEW, OLD, own_inventory, two_nodes

NAMES = [f"gpu{number + 1}" for number in range(13)]
RAMP, FORKS = [1, 4], 2
REBOOT = 60  # seconds that each change sleeps
JOBS, SHORTEST, LONGEST = 400, 10, 90


@contextmanager
def idle_seconds(controller):
    """Counts for each node how long Slurm has it drained and empty."""
    seconds, is_over = Counter(), threading.Event()

    def sample():
        last = time.monotonic()
        while not is_over.wait(1):
            drained = controller.sh("sinfo -hN -t drained -o %N").split()
            step = time.monotonic() - last
            seconds.update(dict.fromkeys(drained, step))
            last += step

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield seconds
    finally:
        is_over.set()
        thread.join()


def fill_queue(controller):
    pick = random.Random(0)
    lengths = [pick.randint(SHORTEST, LONGEST) for _job in range(JOBS)]
    submit = "sbatch --exclusive -o /dev/null -t {} --wrap 'sleep {}'"
    controller.sh("cd /tmp; sh", input="\n".join(submit.format(n // 30 + 1, n) for n in lengths))


def roll(nodes, release, *args, **options):
    for name in nodes:
        nodes.after_dpkg(name, f"sleep {REBOOT}")
    start = time.monotonic()
    with idle_seconds(nodes["gpu2"]) as seconds:
        nodes.play(*args, gpu_drain="slurm", rocm_version=release, gpu_serial=RAMP, **options)
    assert not nodes["gpu2"].sh("squeue -h -t failed,node_fail,timeout"), "a job has failed"
    return list(seconds.values()), time.monotonic() - start


def main():
    inventory = own_inventory("bench-window", "debian12_slurm")
    listed = inventory.read_text().replace("    gpu1:\n    gpu2:\n", f"    gpu[1:{len(NAMES)}]:\n")
    inventory.write_text(listed.replace("gpu1, gpu2", ", ".join(NAMES)))
    with two_nodes(inventory, names=NAMES) as nodes, tempfile.TemporaryDirectory() as folder:
        nodes.play(playbook="gpufleet.node.hpc_cluster")
        [own], _took = roll(nodes, NEW, "--limit=gpu1")
        nodes["gpu1"].release(OLD, allow_busy_gpu=True)
        print(f"{len(NAMES)} nodes. Alone and idle, a node is out for {own:.0f} s.", flush=True)
        first = unpack_first(Path(folder, "first"))
        for title, release, forks, options in (
            ("the window", NEW, FORKS, {}),
            ("batches", OLD, RAMP[-1], {"cwd": first}),
        ):
            fill_queue(nodes["gpu2"])
            seconds, took = roll(nodes, release, f"--forks={forks}", **options)
            print(
                f"  {title}, {forks} forks: idle {statistics.fmean(seconds) / own:.2f} x, out once "
                f"empty at most {max(seconds) / own:.2f} x, {took:.0f} s in all",
                flush=True,
            )
            nodes["gpu2"].sh("scancel --user=root")


if __name__ == "__main__":
    main()
