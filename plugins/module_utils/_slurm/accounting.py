"""slurmdbd and its MariaDB, on the controller. The password is in slurmdbd.conf and no result."""

from __future__ import annotations

import os
import pwd
import secrets
import socket
import stat
import time
from contextlib import suppress

from .._base.errors import GpuError
from .._base.plan import Change, Plan
from .._system.commands import attempt, run
from .._system.converge import verified
from .._system.files import read_file, replace_file
from . import database, host, syntax
from .cluster import SLURM_CONF
from .host import SLURMDBD_CONF
from .ownership import read_configured

_PORT = "6819"
_START_SECONDS = 120
_WRITE = Change("write", SLURMDBD_CONF)
_ADMIT = Change("grant", f"the database {database.NAME} to {database.USER}")
_RUN_MARIADB = Change("enable and start", "mariadb")
_RUN_SLURMDBD = Change("enable and restart", "slurmdbd")


def is_set_up() -> bool:
    return (read_file(SLURMDBD_CONF) or "").startswith(syntax.HEADER)


def is_in_use(slurm_conf: str) -> bool:
    return is_set_up() and bool(syntax.field(slurm_conf, "AccountingStorageType"))


def check_can_set_up() -> None:
    if read_configured(SLURMDBD_CONF) and not is_set_up():
        raise GpuError(
            f"This role did not write {SLURMDBD_CONF}, and leaves it alone. Move it aside, or "
            "unset slurm_accounting and name your own slurmdbd in slurm_settings."
        )


def plan_accounting(enabled: bool) -> Plan:
    plan = Plan()
    if not enabled:
        if is_set_up():
            plan.changes = [Change("stop and disable", "slurmdbd"), Change("remove", SLURMDBD_CONF)]
        return plan
    check_can_set_up()
    password = _saved_password()
    if not _runs("mariadb"):
        plan.changes.append(_RUN_MARIADB)
    if not (password and _is_written(password)):
        plan.changes.append(_WRITE)
    if _RUN_MARIADB in plan.changes or not (password and database.admits(password)):
        plan.changes.append(_ADMIT)
    if plan.changes or not _runs("slurmdbd") or host.is_stale("slurmdbd"):
        plan.changes.append(_RUN_SLURMDBD)
    elif path := _file_with_unknown_id():
        plan.changes.append(Change("remove", path))
    return plan


def set_up(plan: Plan) -> Plan:
    password = _saved_password() or secrets.token_hex(24)
    if _RUN_MARIADB in plan.changes:
        run("systemctl", "enable", "--now", "mariadb")
    if _WRITE in plan.changes:
        replace_file(SLURMDBD_CONF, _content(password).encode(), 0o600, _owner())
    if _ADMIT in plan.changes:
        database.admit(password)
    run("systemctl", "enable", "slurmdbd")
    run("systemctl", "restart", "slurmdbd")
    _wait_for_slurmdbd()
    if path := _file_with_unknown_id():
        os.unlink(path)
    return verified(plan_accounting(True), "Read /var/log/slurm/slurmdbd.log.")


def undo(_plan: Plan) -> Plan:
    """MariaDB and its data stay."""
    if attempt("systemctl", "cat", "slurmdbd").rc == 0:
        run("systemctl", "disable", "--now", "slurmdbd")
    os.unlink(SLURMDBD_CONF)
    return plan_accounting(False)


def _saved_password() -> str | None:
    return syntax.field(read_file(SLURMDBD_CONF) or "", "StoragePass") if is_set_up() else None


def _cluster_setting(key: str, default: str) -> str:
    return syntax.field(read_file(SLURM_CONF) or "", key) or default


def _content(password: str) -> str:
    return syntax.HEADER + syntax.lines(
        {
            "DbdHost": "localhost",
            "DbdPort": _cluster_setting("AccountingStoragePort", _PORT),
            "SlurmUser": _cluster_setting("SlurmUser", "root"),
            "LogFile": "/var/log/slurm/slurmdbd.log",
            "PidFile": "/run/slurmdbd.pid",
            "StorageType": "accounting_storage/mysql",
            "StorageHost": "localhost",
            "StorageLoc": database.NAME,
            "StorageUser": database.USER,
            "StoragePass": password,
        }
    )


def _owner() -> tuple[int, int]:
    name = _cluster_setting("SlurmUser", "root")
    try:
        user = pwd.getpwuid(int(name)) if name.isdigit() else pwd.getpwnam(name)
    except KeyError:
        raise GpuError(f"SlurmUser is {name}, but this host has no such user. Add it.") from None
    return user.pw_uid, user.pw_gid


def _is_written(password: str) -> bool:
    """slurmdbd refuses the file with another mode or owner."""
    status = os.stat(SLURMDBD_CONF)
    found = (read_file(SLURMDBD_CONF), stat.S_IMODE(status.st_mode), status.st_uid)
    return found == (_content(password), 0o600, _owner()[0])


def _file_with_unknown_id() -> str | None:
    """A slurmctld that has run without slurmdbd has made up an ID, and exits when given another.

    Its own remedy is to remove this file, which holds name|ID and no job.
    """
    path = os.path.join(_cluster_setting("StateSaveLocation", "/var/spool"), "clustername")
    name, _bar, saved = (read_file(path) or "").strip().partition("|")
    is_this_cluster = name == _cluster_setting("ClusterName", "").lower()
    return path if is_this_cluster and saved and saved not in database.cluster_ids() else None


def _runs(unit: str) -> bool:
    return not any(attempt("systemctl", state, unit).rc for state in ("is-active", "is-enabled"))


def _wait_for_slurmdbd() -> None:
    """It listens once it has made its tables. A slurmctld that has never reached it would exit."""
    address = ("localhost", int(_cluster_setting("AccountingStoragePort", _PORT)))
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline and _runs("slurmdbd"):
        with suppress(OSError), socket.create_connection(address, timeout=5):
            return
        time.sleep(0.5)
    raise GpuError(
        "slurmdbd does not answer. Read `journalctl -u slurmdbd` and /var/log/slurm/slurmdbd.log."
    )
