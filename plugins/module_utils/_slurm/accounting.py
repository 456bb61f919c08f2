"""slurmdbd and its MariaDB, on the controller. The password is in slurmdbd.conf and no result."""

from __future__ import annotations

import os
import pwd
import secrets
import socket
import stat
from contextlib import suppress
from functools import partial

from .._base import wait
from .._base.errors import GpuError
from .._base.plan import Change
from .._system import systemd
from .._system.deployment import Deployment
from .._system.files import read_file, replace_file
from . import database, host, syntax
from .cluster import SLURM_CONF
from .host import SLURMDBD_CONF
from .ownership import read_configured

_PORT = "6819"
_START_SECONDS = 120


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


def setting_up() -> list[Change]:
    check_can_set_up()
    saved = _saved_password()
    password, changes = saved or secrets.token_hex(24), systemd.serving("mariadb")
    is_admitted = saved and not changes and database.admits(saved)
    if not (saved and _is_written(saved)):
        changes.append(Change("write", SLURMDBD_CONF, do=partial(_write, password)))
    if not is_admitted:
        grant = f"the database {database.NAME} to {database.USER}"
        changes.append(Change("grant", grant, do=partial(database.admit, password)))
    if changes or systemd.serving("slurmdbd") or host.is_stale("slurmdbd"):
        changes.append(Change("enable and restart", "slurmdbd", do=_restart))
    elif path := _file_with_unknown_id():
        changes.append(Change("remove", path, do=_restart))
    return changes


def undoing() -> list[Change]:
    """MariaDB and its data stay."""
    if not is_set_up():
        return []
    removal = Deployment(obsolete=[SLURMDBD_CONF], units=["slurmdbd.service"])
    return [removal.change("stop and disable", "slurmdbd"), *removal.changes()]


def _write(password: str) -> None:
    replace_file(SLURMDBD_CONF, _content(password).encode(), 0o600, _owner())


def _restart() -> None:
    systemd.tell("enable", "slurmdbd")
    systemd.tell("restart", "slurmdbd")
    _wait_for_slurmdbd()
    if path := _file_with_unknown_id():
        os.unlink(path)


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


def _wait_for_slurmdbd() -> None:
    """It listens once it has made its tables. A slurmctld that has never reached it would exit."""
    address = ("localhost", int(_cluster_setting("AccountingStoragePort", _PORT)))
    for _attempt in wait.attempts(_START_SECONDS):
        if not systemd.is_active("slurmdbd"):
            break
        with suppress(OSError), socket.create_connection(address, timeout=5):
            return
    raise GpuError(
        "slurmdbd does not answer. Read `journalctl -u slurmdbd` and /var/log/slurm/slurmdbd.log."
    )
