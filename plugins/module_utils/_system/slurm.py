"""The one client of Slurm, a site's own too. Where Slurm does not answer, it raises."""

from __future__ import annotations

import glob
import os
import re
import socket
from contextlib import suppress
from itertools import product
from typing import NamedTuple

from .._base.errors import GpuError, OutageError
from .._base.wait import NEVER
from . import sysfs, systemd
from .commands import TIMED_OUT, attempt, has

ON_A_NODE = "running,suspended,stopped,configuring,completing,signaling,resizing,stage_out"
_JOBS = ("--all", "--noheader", f"--states={ON_A_NODE}")
# In a profile, these would hide jobs and nodes.
_FILTERS = ("ACCOUNT", "LICENSES", "NAMES", "PARTITION", "QOS", "USERS")
_SHOW_NODE = ("scontrol", "--all", "--details", "show", "node")
_OUT_OF_SERVICE = {"DRAIN", "DOWN", "FAIL"}
_SILENCE = re.compile(
    "Unable to contact slurm controller|timed out|Zero Bytes|standby mode|Communication|"
    "Connection (refused|reset)|Transport endpoint|Protocol authentication error"
)


class UnknownNodeError(GpuError):
    pass


class Status(NamedTuple):
    flags: frozenset[str]
    reason: str  # Slurm appends to it, so only its start says whose it is.
    gres: str
    boot_time: int
    since: int | None = None  # when the reason was given
    gres_used: str = ""
    partitions: tuple[str, ...] = ()
    stays_down: bool = False  # after the reboot that someone has asked of Slurm

    @property
    def is_drained(self) -> bool:
        """DOWN alone can end by itself, under ReturnToService."""
        return not self.flags.isdisjoint({"DRAIN", "FAIL"})


class Node(NamedTuple):
    name: str
    programs: str = ""  # the folder of scontrol and squeue, unless PATH has them
    conf: str | None = None
    is_running: bool = False
    # Three calls and two hung reads fit in the 60 seconds that slurmd gives a HealthCheckProgram.
    patience: int = 15

    def status(self) -> Status:
        return _status(self.name, self.ask(*_SHOW_NODE, self.name))

    def cluster(self) -> dict[str, Status]:
        """Every node, by its name."""
        shown = re.split(r"^NodeName=(\S+)", self.ask(*_SHOW_NODE), flags=re.M)
        return {name: _status(name, text) for name, text in zip(shown[1::2], shown[2::2])}

    def jobs(self) -> list[str]:
        selection = (*_JOBS, f"--nodelist={self.name}")
        return self.ask("squeue", *selection, "--format=job %A (%j, of %u)").splitlines()

    def ends(self, *selection: str) -> dict[str, int]:
        """When the last job reaches its time limit, for each node that has one."""
        found: dict[str, int] = {}
        shown = self.ask("squeue", *_JOBS, *selection, "--format=%e %N")
        for end, names in re.findall(r"^(\S+) (\S+)$", shown, re.M):
            for name in expand(names):
                found[name] = max(found.get(name, 0), int(end) if end.isdigit() else NEVER)
        return found

    def drain(self, reason: str) -> None:
        self.ask("scontrol", "update", f"NodeName={self.name}", "State=DRAIN", f"Reason={reason}")

    def resume(self) -> None:
        """Not UNDRAIN: a reboot also leaves the node DOWN, under the drain's reason."""
        self.ask("scontrol", "update", f"NodeName={self.name}", "State=RESUME")

    def ask(self, program: str, *arguments: str) -> str:
        filters = (f"{tool}_{name}" for tool in ("SQUEUE", "SINFO") for name in _FILTERS)
        hiding = ("SLURM_CLUSTERS", *filters)
        unfiltered = ("env", *(f"--unset={name}" for name in hiding))
        env = {"SLURM_TIME_FORMAT": "%s", **({"SLURM_CONF": self.conf} if self.conf else {})}
        argv = (*unfiltered, os.path.join(self.programs, program), *arguments)
        result = attempt(*argv, timeout=self.patience, env=env)
        if result.rc and f"Node {self.name} not found" in result.tail:
            raise UnknownNodeError(
                f"Slurm has no node named {self.name}. Add it to slurm.conf first, or give its "
                "NodeName in gpu_maintenance_slurm_node. Until it joins, leave gpu_drain unset."
            )
        if result.rc:
            is_silent = result.rc == TIMED_OUT or _SILENCE.search(result.tail)
            raise (OutageError if is_silent else GpuError)(
                f"{program} {' '.join(arguments)} failed: {result.tail.rstrip('.')}. Check that "
                "slurmctld answers and knows the node, and that this runs as root."
            )
        return result.stdout


def _status(name: str, shown: str) -> Status:
    def field(pattern: str) -> str:
        found = re.search(f"^ +{pattern}", shown, re.M)
        return found[1] if found else ""

    if not (state := field(r"State=(\S+)")):
        raise GpuError(f"Slurm gives no state for the node {name}: {shown.strip()}")
    flags = frozenset(re.findall(r"[A-Z_]+", state.replace("*", "+NOT_RESPONDING")))
    stays_down = "REBOOT" in state and field(r"NextState=(\S+)") == "DOWN"
    # From Slurm 23.11, RESUME can leave the reason on a node that is in service.
    is_out = stays_down or not flags.isdisjoint(_OUT_OF_SERVICE)
    since = field(r"Reason=.*@([0-9]+)\]$")
    return Status(
        flags,
        field(r"Reason=(.*?)(?: \[[^][]*@[^][]*\])?$") * is_out,  # less who gave it, and when
        re.sub(r"\([^)]*\)", "", field(r"Gres=(\S+)")),
        int(field(r"BootTime=([0-9]+) ") or 0),
        int(since) if since and is_out else None,
        re.sub(r"\([^)]*\)", "", field(r"GresUsed=(\S+)")),
        tuple(filter(None, field(r"Partitions=(\S+)").split(","))),
        stays_down,
    )


def expand(hostlist: str) -> list[str]:
    """As `scontrol show hostnames` does, without a process for each job of a cluster."""
    names = []
    for pattern in re.findall(r"(?:[^,[]|\[[^]]*\])+", hostlist):
        parts = re.split(r"\[([^]]*)\]", pattern)
        choices = (_numbers(part) if n % 2 else [part] for n, part in enumerate(parts))
        names += ["".join(each) for each in product(*choices)]
    return names


def _numbers(ranges: str) -> list[str]:
    return [
        str(number).zfill(len(first))
        for first, last in re.findall(r"([0-9]+)-?([0-9]*)", ranges)
        for number in range(int(first), int(last or first) + 1)
    ]


def find_node(*, running_only: bool = False) -> Node | None:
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
    elif running_only or not (name or has("slurmd")):
        return None
    return node if node.name else node._replace(name=_configured_name(node))


def find_client(patience: int = 60) -> Node:
    """For questions that are about no node in particular."""
    node = None
    with suppress(GpuError):  # Only the name could not be found.
        node = find_node()
    return (node or Node(""))._replace(patience=patience)


def find_starting_node() -> Node | None:
    """For slurmd's ExecStartPre, which has its environment. Its unit has its command."""
    if unit := re.search(r"path=(\S+) ; argv\[\]=(.*?) ;", systemd.show("slurmd", "ExecStart")):
        folder, command = os.path.dirname(os.path.realpath(unit[1])), os.path.expandvars(unit[2])
        path = f"{folder}:{os.path.dirname(folder)}/bin:{os.environ.get('PATH', os.defpath)}"
        given = {"SLURMD_NODENAME": _option(command, "N"), "SLURM_CONF": _option(command, "f")}
        os.environ.update({name: value for name, value in given.items() if value}, PATH=path)
    return find_node()


def check_name(name: str, what: str) -> None:
    if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII) or name.upper() in ("ALL", "DEFAULT"):
        raise GpuError(
            f"Slurm cannot use {name!r} as {what}. Use letters, digits, dots, hyphens and "
            "underscores, and neither ALL nor DEFAULT."
        )


def short_hostname() -> str:
    return socket.gethostname().partition(".")[0]


def local_jobs() -> list[str]:
    """Those with a step on this host, which takes no controller to tell."""
    titles = (sysfs.read_bytes(path) or b"" for path in glob.glob("/proc/[0-9]*/cmdline"))
    steps = (re.match(rb"slurmstepd: \[([0-9]+)\.", title) for title in titles)
    return [step[1].decode() for step in steps if step]


def _slurmd() -> str | None:
    """Its folder in /proc. Not searched for by name, which any user can give to a process."""
    folders = (f"/proc/{pid}" for pid in (os.getppid(), systemd.show("slurmd", "MainPID") or 0))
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
