"""slurmdbd's account in the controller's MariaDB, which root reaches by its socket."""

from __future__ import annotations

import hashlib

from .._base.errors import GpuError
from .._system.commands import attempt, has

NAME = "slurm_acct_db"
USER = "gpufleet_slurm"  # Not slurm, whose password a site may have set for something else.


def admits(password: str) -> bool:
    """The database exists, and the account has this password and its rights there."""
    own = f"User = '{USER}' AND Host = 'localhost'"
    return _digest(password) in _execute(
        f"SELECT authentication_string, Password FROM mysql.user WHERE {own} "
        f"AND EXISTS (SELECT 1 FROM mysql.db WHERE {own} AND Db = '{NAME}') "
        f"AND EXISTS (SELECT 1 FROM information_schema.schemata WHERE schema_name = '{NAME}')"
    )


def admit(password: str) -> None:
    # slurmdbd can make the database, but with MariaDB 11.8.9's client library it then exits.
    _execute(
        f"CREATE DATABASE IF NOT EXISTS {NAME}; "
        f"GRANT ALL ON {NAME}.* TO '{USER}'@'localhost' "
        f"IDENTIFIED BY PASSWORD '{_digest(password)}'"
    )


def cluster_ids() -> list[str]:
    """Slurm has them since 24.11."""
    return _execute(f"SELECT id FROM {NAME}.cluster_table").split()


def _digest(password: str) -> str:
    """What MariaDB stores. Nobody can log in with it, so it may be seen in `ps` or an error."""
    once = hashlib.sha1(password.encode(), usedforsecurity=False).digest()
    return f"*{hashlib.sha1(once, usedforsecurity=False).hexdigest().upper()}"


def _execute(sql: str) -> str:
    client = "mariadb" if has("mariadb") else "mysql"  # Its name before 10.4, as on EL 8
    options = ("--protocol=socket", "--user=root", "--batch", "--skip-column-names")
    result = attempt(client, *options, f"--execute={sql}", timeout=60)
    if result.rc:
        raise GpuError(
            "Accounting needs root's access to MariaDB on the controller. If that has a password, "
            f"put it in /root/.my.cnf.\n{result.tail}"
        )
    return result.stdout
