"""Whose a file of Slurm's is: this role's, its package's or the site's."""

from __future__ import annotations

import hashlib

from .._system.commands import attempt
from .._system.files import read_file
from .syntax import HEADER


def read_configured(path: str) -> str:
    """Empty if nobody has configured it: EPEL's packages install examples under the real names."""
    text = read_file(path) or ""
    if not text or text.startswith(HEADER):
        return text
    packaged = attempt("rpm", "--query", "--file", path, "--queryformat=[%{FILEDIGESTS} ]")
    return "" if hashlib.sha256(text.encode()).hexdigest() in packaged.stdout.split() else text
