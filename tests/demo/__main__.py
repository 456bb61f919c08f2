"""`make demo`: run site.yml on four containers with replayed hardware, then remove them."""

import re
import subprocess
import sys
from pathlib import Path

from rig import fleet
from rig.shell import PROJECT, RigError

INVENTORY = Path(__file__).with_name("inventory.yml")


def demo():
    print("Starting four containers. Their GPUs are replayed; the packages are Debian's own.")
    fleet.up(INVENTORY)
    command = ["ansible-playbook", "-i", INVENTORY, "-i", fleet.connections(INVENTORY), "site.yml"]
    sys.stdout.flush()
    subprocess.run(command, cwd=PROJECT, stdin=subprocess.DEVNULL, check=True)
    metrics = fleet.container(INVENTORY, "compute1").sh("cat /var/lib/prometheus/*/rocm.prom")
    shown = re.findall(r"^amd_rocm_gpu_(?:usage|power_cons|temperature_cel).*", metrics, re.M)
    print("Live metrics from compute1:", *shown, sep="\n")


try:
    try:
        demo()
    finally:
        fleet.down(INVENTORY)
except (RigError, subprocess.CalledProcessError) as error:
    sys.exit(str(error))
