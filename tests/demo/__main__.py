"""`make demo`: run site.yml on five containers with replayed hardware, then remove them."""

import os
import re
import subprocess
import sys
from pathlib import Path

from rig import existing, fleet, mirror
from rig.shell import PROJECT, RigError, run

INVENTORY = Path(__file__).with_name("inventory.yml")


def demo():
    print("Starting five containers with replayed GPUs. AMD's packages are stand-ins.", flush=True)
    stand_in = mirror.ensure("apt")
    fleet.up(INVENTORY)
    legacy = fleet.container(INVENTORY, "legacy1")
    run("podman", "cp", stand_in.folder, f"{legacy.name}:{mirror.MOUNT}")
    existing.by_amds_steps(legacy, "6.2.4")
    print("legacy1 has ROCm 6.2.4, installed by AMD's manual steps.", flush=True)

    subprocess.run(
        [
            *("ansible-playbook", "-i", INVENTORY, "-i", fleet.connections(INVENTORY), "site.yml"),
            *("-e", f"stand_in_fingerprint={stand_in.fingerprint}"),
        ],
        cwd=PROJECT,
        env={**os.environ, "ANSIBLE_DISPLAY_SKIPPED_HOSTS": "false"},
        stdin=subprocess.DEVNULL,
        check=True,
    )
    metrics = fleet.container(INVENTORY, "compute1").sh("cat /var/lib/prometheus/*/rocm.prom")
    shown = re.findall(r'^amd_rocm_gpu_(?:usage|power_cons).*"card0".*', metrics, re.M)
    print("Live metrics from compute1:", *shown, sep="\n")


try:
    try:
        demo()
    finally:
        fleet.down(INVENTORY)
except (RigError, subprocess.CalledProcessError) as error:
    sys.exit(str(error))
