"""What a new machine runs at boot, from the shared folder, to become its node."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..._base.errors import GpuError
from ..._hardware.facts import detect
from ..._storage.planner import apply_storage, plan_storage
from ..._system import installer
from ..._system.commands import attempt, run
from ..._system.converge import accepted
from ..._system.files import UNITS, ManagedFile, replace_file, write_file
from ..._system.packages import missing_packages
from .. import gres, host, node, syntax
from ..cluster import SLURM_CONF
from ..planner import plan_member

SPACK_PROFILE = "/etc/profile.d/spack.sh"

_DRIVER_SECONDS = 120
_DROP_IN = f"{UNITS}/slurmd.service.d/gpufleet-cloud.conf"
_OPTIONS = "/etc/slurm/slurmd.env"


def main() -> int:
    kit, name = Path(sys.argv[0]).parent, sys.argv[1]
    # In the shared folder, as a machine that fails is deleted with its own logs.
    with (kit / f"logs/{name}.log").open("w", buffering=1) as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())
        try:
            join(kit, name)
        except (GpuError, OSError) as error:
            print(f"{name} cannot join: {error}", file=log)
            return 1
        print(f"{name} has started slurmd.", file=log)
    return 0


def join(kit: Path, name: str) -> None:
    settings = json.loads((kit / "node.json").read_bytes())
    shape = settings["shapes"][name.rpartition("-")[0]]
    check_size(shape, *node.size())
    _mount(name, settings["shares"])
    _install(missing_packages(settings["packages"], installer.host_packages()))
    if subprocess.run(["sh", "-ec", settings["setup"]], check=False).returncode:
        raise GpuError("slurm_cloud_setup failed. Its output is above.")
    member = {"name": name, "controller": False, "definition": "", "node_settings": {}}
    gpu = _wait_for_gpus(shape["gres"], settings["detection"])
    steps = accepted(plan_member({**member, **settings["member"], "gpu": gpu})).steps
    if steps["manager"] == "dnf" and attempt("id", "slurm").rc:
        run("useradd", "--system", "--uid=64030", "--shell=/sbin/nologin", "slurm")
    _install(steps["install"])
    write_file(ManagedFile(SLURM_CONF, (kit / "slurm.conf").read_text()))
    write_file(ManagedFile(host.GRES_CONF, steps["gres_conf"]))
    write_file(ManagedFile(host.CGROUP_CONF, steps["cgroup_conf"]))
    if (kit / "spack.sh").exists():
        write_file(ManagedFile(SPACK_PROFILE, (kit / "spack.sh").read_text()))
    replace_file(host.MUNGE_KEY, (kit / "munge.key").read_bytes(), 0o600)
    shutil.chown(host.MUNGE_KEY, "munge", "munge")
    run("systemctl", "restart", "munge", *["dbus"] * steps["start_dbus"])
    _start_slurmd(name)


def check_size(shape: Mapping[str, Any], cpus: int, memory_mib: int) -> None:
    for key, actual in (("cpus", cpus), ("memory_mib", memory_mib)):
        if actual < shape[key]:
            raise GpuError(
                f"Its partition says {key}: {shape[key]}, but the machine has {actual}. "
                "Lower that, or start a larger machine."
            )


def check_gpus(declared: str | None, gpu: Mapping[str, Any]) -> None:
    found = gres.resources(gpu)
    actual = gres.node_gres(found)
    if declared and declared not in (actual, f"gpu:{len(found)}"):
        raise GpuError(
            f"Its partition says {declared}, but the machine has {actual or 'no GPU'}. "
            "Correct gpus and gpu_type, or give the machine's image its GPU driver."
        )


def _wait_for_gpus(declared: str | None, detection: Mapping[str, Any]) -> dict[str, Any]:
    """The driver may still be loading. GPUs that the partition does not declare are left out."""
    deadline = time.monotonic() + _DRIVER_SECONDS
    while True:
        gpu = detect(detection["sysroot"], None if declared else "cpu", detection["models"])
        try:
            check_gpus(declared, gpu)
        except GpuError as error:
            if time.monotonic() > deadline:
                raise
            print(f"Waiting for the GPUs. {error}", flush=True)
            time.sleep(5)
        else:
            return gpu


def _mount(name: str, shares: list[dict[str, Any]]) -> None:
    # What an image has in those folders is not lost by being hidden.
    hiding = [{**share, "hide_files": True} for share in shares]
    request = {"name": name, "shares": hiding, "step": "mount"}
    if (plan := accepted(plan_storage(request))).changes:
        apply_storage(request, plan)


def _install(packages: list[str]) -> None:
    if packages:
        print(f"Installing {', '.join(packages)}", flush=True)
        installer.refresh_index()
        installer.install(packages)


def _start_slurmd(name: str) -> None:
    unit = f"[Service]\nEnvironmentFile={_OPTIONS}\nRestart=on-failure\nRestartSec=10\n"
    write_file(ManagedFile(_DROP_IN, syntax.HEADER + unit))
    run("systemctl", "daemon-reload")
    # Slurm waits for a new boot time, which a container lacks. Once: a second would end its jobs.
    write_file(ManagedFile(_OPTIONS, f"SLURMD_OPTIONS=-N {name} -b\n"))
    run("systemctl", "restart", "slurmd")
    write_file(ManagedFile(_OPTIONS, f"SLURMD_OPTIONS=-N {name}\n"))
