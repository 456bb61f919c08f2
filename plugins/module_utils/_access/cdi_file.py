"""The host's CDI file, and the program that keeps it right between runs."""

from __future__ import annotations

import argparse
import json
import os
import sys
from contextlib import suppress
from dataclasses import asdict

from .._base.errors import GpuError
from .._hardware.scan import scan
from .._hardware.watchdog import watched
from .._system.files import ManagedFile, has_drifted, write_file
from .cdi import cdi_spec, device_names

PATH = "/etc/cdi/gpufleet-amd.json"


def wanted_file(sysroot: str) -> ManagedFile | None:
    """From the hardware as it is now. None while no GPU can compute."""
    gpu = watched(lambda: asdict(scan(sysroot)))
    if not device_names(gpu):
        return None
    return ManagedFile(PATH, json.dumps(cdi_spec(gpu), indent=2) + "\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=f"Describe this host's AMD GPUs in {PATH}.")
    parser.add_argument("--sysroot", default="/", help="the folder that holds sys/")
    try:
        file = wanted_file(parser.parse_args().sysroot)
        if file is None:
            with suppress(FileNotFoundError):
                os.unlink(PATH)
            print(f"No AMD GPU can compute, so there is no {PATH}.", file=sys.stderr)
        elif has_drifted(file):
            write_file(file)
    except (GpuError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0
