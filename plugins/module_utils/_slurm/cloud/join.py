"""What a new machine runs at boot, from the shared folder, to become its node."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..._base import wait
from ..._base.errors import GpuError
from ..._base.plan import Plan
from ..._hardware.facts import detect
from ..._storage.planner import plan_storage
from ..._system import installer, systemd
from ..._system.deployment import Deployment
from ..._system.files import ManagedFile, write_file
from .. import gres, host, node, syntax
from ..daemons import plan_key
from ..planner import Member, plan_files, plan_member

SPACK_PROFILE = "/etc/profile.d/spack.sh"

_DRIVER_SECONDS = 120
_DROP_IN = f"{systemd.UNITS}/slurmd.service.d/gpufleet-cloud.conf"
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
    _apply(Plan(changes=installer.installing(settings["packages"])))
    if subprocess.run(["sh", "-ec", settings["setup"]], check=False).returncode:
        raise GpuError("slurm_cloud_setup failed. Its output is above.")
    gpu = _wait_for_gpus(shape["gres"], settings["detection"])
    member = Member(name, controller=False, gpu=gpu, node_settings={}, **settings["member"])
    _apply(plan_member(member))
    _apply(plan_files(member, (kit / "slurm.conf").read_text(), ""))
    if (kit / "spack.sh").exists():
        write_file(ManagedFile(SPACK_PROFILE, (kit / "spack.sh").read_text()))
    _apply(plan_key((kit / "munge.key").read_bytes()))
    systemd.tell("restart", "munge", *["dbus"] * host.lacks_dbus())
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

    def look() -> dict[str, Any]:
        gpu = detect(detection["sysroot"], None if declared else "cpu", detection["models"])
        check_gpus(declared, gpu)
        return gpu

    print("Looking for the GPUs", flush=True)
    return wait.succeeded(look, _DRIVER_SECONDS, pause=5)


def _mount(name: str, shares: list[dict[str, Any]]) -> None:
    # What an image has in those folders is not lost by being hidden.
    hiding = [{**share, "hide_files": True} for share in shares]
    _apply(plan_storage({"name": name, "shares": hiding, "part": "mount"}))


def _apply(plan: Plan) -> None:
    for change in plan.accepted().changes:
        print(change, flush=True)
    plan.apply()


def _start_slurmd(name: str) -> None:
    unit = f"[Service]\nEnvironmentFile={_OPTIONS}\n"
    # Slurm waits for a new boot time, which a container lacks. Once: a second would end its jobs.
    first = ManagedFile(_OPTIONS, f"SLURMD_OPTIONS=-N {name} -b\n")
    Deployment(files=[ManagedFile(_DROP_IN, syntax.HEADER + unit), first]).apply()
    systemd.tell("restart", "slurmd")
    write_file(ManagedFile(_OPTIONS, f"SLURMD_OPTIONS=-N {name}\n"))
