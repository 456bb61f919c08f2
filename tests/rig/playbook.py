"""Run ansible-playbook on test hosts, as a user would."""

import json
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass

from .shell import PROJECT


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
        """The output with the closing table's line wrapping undone."""
        return " ".join(re.sub(r'",\n\s*"', " ", self.output).split())


def play(hosts, *args, playbook="site.yml", fails=False, cwd=PROJECT, env=None):
    """`hosts` maps names to their variables. The run must pass, or with `fails` must not."""
    with tempfile.NamedTemporaryFile("w", suffix=".json") as inventory:
        json.dump({"all": {"hosts": hosts}}, inventory)
        inventory.flush()
        result = subprocess.run(
            ["ansible-playbook", "-i", inventory.name, str(playbook), *args],
            cwd=cwd,
            env={**os.environ, "ANSIBLE_NOCOLOR": "1", "ANSIBLE_FORCE_COLOR": "0", **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
            check=False,
        )
    assert bool(result.returncode) == fails, result.stdout
    return Run(result.returncode, result.stdout)
