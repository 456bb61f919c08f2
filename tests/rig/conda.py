"""Programs from conda-forge, installed once into the cache."""

import fcntl
import shutil
import sys

from .shell import CACHE, RigError, run


def install(name, *packages):
    """Return the prefix that holds them. Other versions need another name."""
    prefix = CACHE / name
    complete = prefix / ".complete"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            if not shutil.which("micromamba"):
                raise RigError(f"Put micromamba on PATH, to fetch {', '.join(packages)}.")
            print(f"Installing {name} into {prefix}; later runs reuse it.", file=sys.stderr)
            channel = ("--override-channels", "--channel", "conda-forge")
            run("micromamba", "create", "--yes", "--prefix", prefix, *channel, *packages)
            complete.touch()
    return prefix
