"""The machines that were started and are not yet known to be gone, one record each."""

from __future__ import annotations

import fcntl
import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..._base.errors import GpuError
from ..._system.commands import attempt
from ..._system.files import read_file, replace_file

SETUP = "/etc/slurm/cloud"
HOME = "/var/lib/slurm/cloud"

_PATIENCE = 300
# A cloud may yet deliver a machine whose start failed or was cut short.
_LATE_DELIVERY = 600
_NO_CAPACITY = os.EX_TEMPFAIL  # the exit status of a start that is worth another try


class Machine(NamedTuple):
    name: str
    programs: str = SETUP
    home: str = HOME

    @property
    def is_recorded(self) -> bool:
        return self._file("json").exists()

    @property
    def is_unwanted(self) -> bool:
        return self._file("unwanted").exists()

    def mark_unwanted(self) -> None:
        self._file("unwanted").touch()

    @property
    def is_sold_out(self) -> bool:
        """Whether its last start failed for lack of capacity, and Slurm still keeps it down."""
        return self._file("sold-out").exists()

    def forget_sold_out(self) -> None:
        self._file("sold-out").unlink(missing_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self._file("lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def start(self, environment: Mapping[str, str], boot_script: str) -> None:
        self.forget_sold_out()
        if self.is_unwanted:
            self.stop()  # Its slurmd would not count as a new boot.
        self._file("unwanted").unlink(missing_ok=True)
        replace_file(str(self._file("sh")), boot_script.encode(), 0o644)
        self._record(environment, unsure_until=time.time() + _PATIENCE + _LATE_DELIVERY)
        self._run("start", {**environment, "GPUFLEET_BOOT_SCRIPT": str(self._file("sh"))})
        self._record(environment, unsure_until=0)

    def stop(self) -> None:
        """With the environment of its start, as its partition may have changed or gone."""
        if text := read_file(str(self._file("json"))):
            record = json.loads(text)
            self.mark_unwanted()
            self._run("stop", record["environment"])
            if time.time() < record["unsure_until"]:
                return
        for kind in ("json", "sh", "unwanted"):
            self._file(kind).unlink(missing_ok=True)

    def _run(self, program: str, environment: Mapping[str, str]) -> None:
        env = {"HOME": self.home, "PATH": "/usr/local/bin:/usr/bin:/bin:/snap/bin", **environment}
        # One stream, so that the last line is the last that it printed.
        argv = ("sh", "-c", 'cd && exec "$@" 2>&1', "sh", f"{self.programs}/{program}", self.name)
        if (result := attempt(*argv, timeout=_PATIENCE, env=env)).rc:
            if (program, result.rc) == ("start", _NO_CAPACITY):
                self._file("sold-out").touch()
            raise GpuError(result.tail or f"exit status {result.rc}")

    def _record(self, environment: Mapping[str, str], unsure_until: float) -> None:
        record = {"environment": environment, "unsure_until": unsure_until}
        replace_file(str(self._file("json")), json.dumps(record).encode(), 0o600)

    def _file(self, kind: str) -> Path:
        return Path(self.home, f"{self.name}.{kind}")


def recorded(home: str = HOME, kind: str = "json") -> list[str]:
    names = os.listdir(home) if os.path.isdir(home) else []
    return sorted(name.removesuffix(f".{kind}") for name in names if name.endswith(f".{kind}"))
