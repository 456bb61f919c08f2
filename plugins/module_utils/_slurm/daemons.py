"""Run a member's daemons. One that started before its files last changed is restarted."""

from __future__ import annotations

import os
import pwd
from contextlib import suppress
from functools import partial
from pathlib import Path

from .._base.plan import Change, Plan
from .._system import systemd
from .._system.files import read_file, replace_file
from . import accounting, host
from .planner import Member
from .pools import ON_DEMAND

_KEY_BYTES = 128
_REMEDY = "Read its log, with journalctl and in /var/log/slurm."


def plan_key(key: bytes) -> Plan:
    """Without a `key`, the host keeps its own, or gets a random one. No diff shows it."""
    current, is_private = b"", False
    with suppress(FileNotFoundError, KeyError):
        current, status = Path(host.MUNGE_KEY).read_bytes(), os.stat(host.MUNGE_KEY)
        is_private = (status.st_uid, status.st_gid) == _munge() and not status.st_mode & 0o077
    wanted = key or current or os.urandom(_KEY_BYTES)
    write = Change("write", host.MUNGE_KEY, do=partial(_write_key, wanted))
    return Plan(changes=[] if wanted == current and is_private else [write])


def plan_controller(member: Member) -> Plan:
    accounts = accounting.setting_up() if member.accounting_wish == "on" else []
    reads = [host.GRES_CONF] * (ON_DEMAND in (read_file(host.GRES_CONF) or ""))
    restart = bool(accounts) or host.is_stale("slurmctld", *reads)
    slurmctld = systemd.serving("slurmctld", restart=restart)
    return Plan(changes=[*_serving("munge"), *accounts, *slurmctld], remedy=_REMEDY)


def plan_daemons(member: Member) -> Plan:
    """The others, once slurmctld answers. By then the old one has handed over its last records."""
    plan = Plan(changes=_serving("munge"), remedy=_REMEDY)
    if member.accounting_wish == "off":
        plan.changes += accounting.undoing()
    if member.gpu and host.lacks_dbus():
        plan.changes.append(Change("start", "dbus", do=partial(systemd.tell, "start", "dbus")))
    if member.gpu:
        plan.changes += _serving("slurmd")
    return plan


def _serving(unit: str) -> list[Change]:
    return systemd.serving(unit, restart=host.is_stale(unit))


def _munge() -> tuple[int, int]:
    return pwd.getpwnam("munge")[2:4]


def _write_key(key: bytes) -> None:
    replace_file(host.MUNGE_KEY, key, 0o600, _munge())
