"""What the controller must know of a host to take it out of service and give it back.

Every run on an AMD host compiles what this imports, so what few hosts need is imported late.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from .._base.errors import GpuError
from .._base.plan import Plan
from .._hardware.count import Device
from .._maintenance import services
from .._rocm.sources import downloads
from .._slurm import gres, syntax
from .._system import systemd
from .._system.files import read_file
from .view import slurm_view, view


def survey_maintenance(
    options: Mapping[str, Any], devices: Sequence[Device], examines: bool
) -> Plan:
    """Slurm is asked wherever it is, as a run that forgot gpu_drain must see a drained node too.

    A node that may be drained is examined, so that the window can tell one that is sick already.
    """
    plan = Plan()
    with plan.refusing():
        seen = view()
        record = seen["record"] or {}
        if options["only_if_held"] and not record:
            return plan
        plan.state = {"view": seen, "has_unfinished_rocm": os.path.isdir(downloads.FOLDER)}
        plan.state["is_sick"] = (
            examines and not options["only_reports"] and _is_sick(options["gate"])
        )
        if options["acceptance"]:
            from .._acceptance.user import find_user

            find_user(options["acceptance_user"], [])  # for its refusals
        found = _resources(devices)
        current = read_file(options["gres_file"]) or ""
        content = syntax.HEADER + gres.gres_conf(found)
        is_ours = bool(found) and current.startswith(syntax.HEADER)
        is_stale = is_ours and _gpus_differ(current, content)
        is_held = record.get("scheduler") == "slurm"
        is_told = is_held or options["drain"] == "slurm"
        # A slurmd that is stopped would come back with the reboot, and take jobs.
        may_return = options["maintains"] and systemd.is_enabled("slurmd.service")
        if is_told or is_stale or may_return or _runs_slurmd():
            slurm = plan.state["slurm"] = slurm_view(
                record["node"] if is_held else options["slurm_node"], with_ends=examines
            )
            partitions = options["partitions"] or "gpu_partition" in record.get("asked", ())
            if "error" in slurm:
                is_needed = is_told or (is_stale and partitions)
                is_needed = is_needed or (options["maintains"] and _runs_slurmd())
                if is_needed and not options["only_reports"]:
                    raise GpuError(slurm["error"])
            elif is_ours or (found and partitions):
                file = {"path": options["gres_file"], "content": content, "is_stale": is_stale}
                plan.state["gres"] = file | _cluster_steps(
                    slurm["gres"], found, options["has_controller"]
                )
    return plan


def _is_sick(gate: Mapping[str, Any]) -> bool:
    from .roll import examine

    try:
        return bool(examine(**gate)["faults"])
    except GpuError:
        return True


def _gpus_differ(current: str, content: str) -> bool:
    from .._slurm.jobs import gpus_differ

    return gpus_differ(current, content)


def _runs_slurmd() -> bool:
    return bool(services.running(["slurmd.service"]))


def _resources(devices: Sequence[Device]) -> list[gres.Gres]:
    try:
        return gres.resources({"vendor": "amd", "devices": devices})
    except GpuError:  # A GPU without a driver is for the health check to name.
        return []


def _cluster_steps(live: str, found: Sequence[gres.Gres], has_controller: bool) -> dict[str, Any]:
    from .._slurm.cluster import SLURM_CONF

    wanted = gres.node_gres(found) or ""
    if has_controller and (read_file(SLURM_CONF) or "").startswith(syntax.HEADER):
        differs = set(live.split(",")) != set(wanted.split(","))
        return {"manages_slurmd": True, "update": wanted if differs else "", "obstacle": ""}
    counts = re.findall(r"(?:^|,)gpu:(?:[^:,]+:)?([0-9]+)(?=,|$)", live)
    obstacle = (
        f"Slurm has Gres={live} for this node, which now holds {len(found)} GPUs. Set "
        f"Gres={wanted} in slurm.conf, restart slurmctld and slurmd, and run again."
    )
    agrees = sum(map(int, counts)) == len(found)
    return {"manages_slurmd": False, "update": "", "obstacle": "" if agrees else obstacle}
