"""Other releases of ansible-core, each in an environment of its own."""

import fcntl
import subprocess
import time

from . import conda
from .shell import CACHE, run

# The requirement, and a Python that it runs on.
CORES = {
    "2.16": ("ansible-core==2.16.*", "3.11"),
    "2.19": ("ansible-core==2.19.*", "3.11"),
    "newest": ("ansible-core", "3.13"),
}


def ensure(name):
    """Return the folder of its programs. Made anew each month, so that the newest stays so."""
    requirement, version = CORES[name]
    folder = CACHE / f"core-{name}-{time.strftime('%Y-%m')}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "cores.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "bin/ansible-playbook").exists():
            run(_python(version), "-m", "venv", "--clear", folder)
            run(folder / "bin/pip", "install", "--quiet", requirement)
    return folder / "bin"


def _python(version):
    """From PATH, else from conda-forge."""
    program = f"python{version}"
    if subprocess.run(f"{program} -m ensurepip --version", shell=True, capture_output=True).stdout:
        return program
    return conda.install(program, f"python={version}") / "bin" / program
