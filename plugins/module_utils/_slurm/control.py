"""One node of any Slurm, a site's own too: find this host's, read it and update it."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from .._core.commands import attempt, has
from .._core.errors import GpuError
from .._hardware import sysfs

_ON_A_NODE = "running,suspended,stopped,configuring,completing"
# In a profile, these would hide jobs.
_FILTERS = ("ACCOUNT", "LICENSES", "NAMES", "PARTITION", "QOS", "USERS")


class Status(NamedTuple):
    flags: frozenset[str]
    reason: str  # Slurm appends to it, so only its start says whose it is.
    gres: str
    boot_time: int


class Node(NamedTuple):
    name: str
    programs: str = ""  # the folder of scontrol and squeue, unless PATH has them
    conf: str | None = None
    is_running: bool = False
    # Three calls and two hung reads fit in the 60 seconds that slurmd gives a HealthCheckProgram.
    patience: int = 15

    def status(self) -> Status:
        shown = self.ask("scontrol", "--all", "show", "node", self.name)

        def field(pattern: str) -> str:
            found = re.search(f"^ +{pattern}", shown, re.M)
            return found[1] if found else ""

        if not (state := field(r"State=(\S+)")):
            raise GpuError(f"Slurm gives no state for the node {self.name}: {shown.strip()}")
        return Status(
            frozenset(re.findall(r"[A-Z_]+", state.replace("*", "+NOT_RESPONDING"))),
            field(r"Reason=(.*?)(?: \[[^][]*@[^][]*\])?$"),  # less who gave it, and when
            re.sub(r"\([^)]*\)", "", field(r"Gres=(\S+)")),
            int(field(r"BootTime=([0-9]+) ") or 0),
        )

    def jobs(self) -> list[str]:
        selection = ("--all", "--noheader", f"--states={_ON_A_NODE}", f"--nodelist={self.name}")
        return self.ask("squeue", *selection, "--format=job %A (%j, of %u)").splitlines()

    def drain(self, reason: str) -> None:
        self.ask("scontrol", "update", f"NodeName={self.name}", "State=DRAIN", f"Reason={reason}")

    def resume(self) -> None:
        """Not UNDRAIN: a reboot also leaves the node DOWN, under the drain's reason."""
        self.ask("scontrol", "update", f"NodeName={self.name}", "State=RESUME")

    def ask(self, program: str, *arguments: str) -> str:
        unfiltered = ("env", *(f"--unset=SQUEUE_{name}" for name in _FILTERS))
        env = {"SLURM_TIME_FORMAT": "%s", **({"SLURM_CONF": self.conf} if self.conf else {})}
        argv = (*unfiltered, os.path.join(self.programs, program), *arguments)
        result = attempt(*argv, timeout=self.patience, env=env)
        if result.rc:
            raise GpuError(
                f"{program} {' '.join(arguments)} failed: {result.tail.rstrip('.')}. Check that "
                "slurmctld answers and knows the node, and that this runs as root."
            )
        return result.stdout


def find_node() -> Node | None:
    """The running slurmd tells where a site keeps its Slurm, and what it calls this host."""
    name = os.environ.get("SLURMD_NODENAME", "")
    node = Node(name)
    if process := _slurmd():
        command = " ".join(_words(f"{process}/cmdline"))
        variables = dict(word.partition("=")[::2] for word in _words(f"{process}/environ"))
        conf = _option(command, "f") or variables.get("SLURM_CONF")
        beside = os.path.normpath(f"{os.path.realpath(f'{process}/exe')}/../../bin")
        node = Node(
            name or _option(command, "N"),
            beside if has(f"{beside}/scontrol") else "",
            conf,
            is_running=True,
        )
    elif not name and not has("slurmd"):
        return None
    return node if node.name else node._replace(name=_configured_name(node))


def _slurmd() -> str | None:
    """Its folder in /proc. Not searched for by name, which any user can give to a process."""
    unit = attempt("systemctl", "show", "--property=MainPID", "--value", "slurmd").stdout.strip()
    folders = (f"/proc/{pid}" for pid in (os.getppid(), unit or 0))
    return next((path for path in folders if sysfs.read_text(f"{path}/comm") == "slurmd"), None)


def _configured_name(node: Node) -> str:
    """As slurmd finds it: the NodeName that has this NodeHostname, or else the host's own name."""
    hostname = os.uname().nodename
    short = hostname.partition(".")[0]
    for candidate in dict.fromkeys((short, hostname, "localhost")):
        if names := node.ask("scontrol", "show", "aliases", candidate).split():
            return names[0]
    return short


def _words(path: str) -> list[str]:
    return os.fsdecode(sysfs.read_bytes(path) or b"").split("\0")


def _option(command: str, letter: str) -> str:
    given = re.search(rf" -[CDMZbcsv]*{letter} ?(\S+)", command)
    return given[1] if given else ""
