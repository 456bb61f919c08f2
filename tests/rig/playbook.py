"""Run ansible-playbook on test hosts, as a user would."""

import json
import os
import re
import signal
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .shell import PROJECT

KILL = object()
ENVIRONMENT = {
    "ANSIBLE_NOCOLOR": "1",
    "ANSIBLE_FORCE_COLOR": "0",
    "PYTHONUNBUFFERED": "1",
    "ANSIBLE_CALLBACK_PLUGINS": str(PROJECT / "tests/rig/callbacks"),
}
_BOUNDED = ("timeout", "--foreground", "900")


@dataclass
class Run:
    rc: int
    output: str

    def count(self, outcome):
        return sum(map(int, re.findall(rf" {outcome}=(\d+)", self.output.split("PLAY RECAP")[-1])))

    @property
    def changed(self):
        return self.count("changed")

    @property
    def text(self):
        """The output with its line wrapping and padding undone."""
        return " ".join(self.output.split())

    @property
    def summary(self):
        """The same, of the closing table alone."""
        return self.text.rpartition("Show the fleet]")[2].partition("TASK [")[0]


def play(hosts, *args, playbook="site.yml", fails=False, cwd=PROJECT, env=None, watch=None):
    """`hosts` is INI, or maps names to variables. The run must pass, or with `fails` must not.

    `watch` sees each line as it comes. The run is killed if it returns KILL.
    """
    is_ini = isinstance(hosts, str)
    with tempfile.NamedTemporaryFile("w", suffix=".ini" if is_ini else ".json") as inventory:
        inventory.write(hosts if is_ini else json.dumps({"all": {"hosts": hosts}}))
        inventory.flush()
        with subprocess.Popen(
            [*_BOUNDED, "ansible-playbook", "-i", inventory.name, str(playbook), *args],
            cwd=cwd,
            env={**os.environ, **ENVIRONMENT, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            output = ""
            for line in process.stdout:
                output += line
                if watch and watch(line) is KILL:
                    _kill(process.pid)
                    break
    assert bool(process.returncode) == fails, output
    return Run(process.returncode, output)


def _kill(pid):
    """With its workers, which start sessions of their own."""
    with suppress(OSError):
        os.kill(pid, signal.SIGSTOP)
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                _kill(int(child))
        os.kill(pid, signal.SIGKILL)


def kill_at(task):
    return lambda line: KILL if line.startswith("TASK") and task in line else None


def write_play(folder, *plays):
    """A user's own playbook. Each play is for all hosts, and gathers no facts."""
    path = folder / "playbook.yml"
    path.write_text(json.dumps([{"hosts": "all", "gather_facts": False, **each} for each in plays]))
    return path
