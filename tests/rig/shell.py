"""Run the rig's tools, and fail with their own words."""

import os
import shutil
import subprocess
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
# Outside the clone, so that every clone shares the images and the stand-in mirror.
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "gpufleet-node"
# Before a server's command, so that it does not outlive a run that is killed.
DIES_WITH_US = ("setpriv", "--pdeathsig", "KILL")


class RigError(Exception):
    pass


def run(*argv, **options):
    argv = [str(word) for word in argv]
    if not shutil.which(argv[0]):
        raise RigError(f"{argv[0]} is not installed. Run `make setup`.")
    result = subprocess.run(argv, capture_output=True, text=True, check=False, **options)
    if result.returncode:
        raise RigError(f"{' '.join(argv)} failed:\n{result.stdout[-3000:]}{result.stderr[-3000:]}")
    return result.stdout
