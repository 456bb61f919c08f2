"""Carry out the plan for nodes on demand."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..._base.plan import Change, Plan
from ..._system.commands import attempt, run
from ..._system.converge import verified
from ..._system.files import ManagedFile, make_folder, replace_file, write_file
from ..._system.program import remove_paths
from ..host import MUNGE_KEY
from . import layout, machines
from .planner import COPY_KEY, OWN_HOME, RUN_TIMER, plan_cloud


def apply_cloud(options: Mapping[str, Any], plan: Plan) -> Plan:
    steps = plan.steps
    if steps.get("stop_timer"):
        attempt("systemctl", "disable", "--now", layout.TIMER)
    remove_paths(steps.get("remove", ()))
    # First the settings, which say that the folder is ours should the run be cut short.
    for file in steps.get("write", ()):
        write_file(ManagedFile(**file))
    if folder := steps.get("folder"):
        for program in (layout.POWER, layout.join_program(folder)):
            if Change("write", program.library) in plan.changes:
                program.install_library()
        os.makedirs(f"{folder}/logs", mode=0o700, exist_ok=True)
    if COPY_KEY in plan.changes:
        replace_file(f"{folder}/munge.key", Path(MUNGE_KEY).read_bytes(), 0o600)
    if OWN_HOME in plan.changes:
        make_folder(machines.HOME)
        os.chmod(machines.HOME, 0o700)
        shutil.chown(machines.HOME, "slurm", "slurm")
    run("systemctl", "daemon-reload")
    if RUN_TIMER in plan.changes:
        run("systemctl", "enable", "--now", layout.TIMER)
    return verified(plan_cloud(options), "Check that the file server does not squash root.")
