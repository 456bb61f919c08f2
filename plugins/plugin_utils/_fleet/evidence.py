"""Fetch a host's archive. It passes through no variable of Ansible's, and so through no log."""

from __future__ import annotations

import os
import re
import time
from base64 import b64decode
from dataclasses import asdict

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import text
from ...module_utils._system.files import replace_file
from .._controller.task import Result, Task, failure_message
from .._controller.terminal import plain, show
from .._inventory.maintenance import read_gate


def fetch(task: Task) -> Result:
    given = text(task.variables["gpu_evidence_dir"]) or "gpu-evidence"
    folder = os.path.abspath(os.path.expanduser(given))
    host = re.sub(r"[^\w.-]", "_", task.host_name).lstrip(".")
    name = f"{host}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
    path, gate = f"{folder}/{name}.tar.gz", read_gate(task.variables)
    if task.check:
        return {"skipped": True, "msg": f"Check mode does not write {path}."}
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
    except OSError as error:
        raise GpuError(
            f"Cannot make {folder}: {error.strerror}. Name another folder in gpu_evidence_dir."
        ) from error
    result = task.run("_step", "evidence", {"name": name, "gate": asdict(gate)})
    if result.get("failed"):
        raise GpuError(failure_message(result))
    replace_file(path, b64decode(result["archive"]), 0o600)
    show([plain(f"{task.host_name}: the evidence is in {path}")])
    return {"changed": True, "path": path}
