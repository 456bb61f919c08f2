"""The command line of gpu-health. It speaks node-problem-detector's plugin protocol."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from .._base.errors import GpuError
from .._base.values import count
from . import settings
from .check import check, clear, remember
from .verdict import Verdict

PROGRAM = "gpu-health"

_EXIT_CODES = {True: 0, False: 1, None: 2}


def main(argv: Sequence[str] | None = None) -> int:
    options = _parse(argv)
    if options.before_slurmd:
        return _before_slurmd(options)
    if options.cordon:
        return _cordon(options.cordon)
    # slurmd passes no arguments, and heeds no exit code. A job has this variable too.
    run_by_slurmd = "SLURMD_NODENAME" in os.environ and "SLURM_JOB_ID" not in os.environ
    acts = options.act or run_by_slurmd
    try:
        chosen = _choose(options)
        if options.clear:
            clear(chosen.sysroot)
        verdict = _check(chosen, remembers=acts or options.clear)
    except Exception as error:  # Python would exit with 1, which says that a GPU is sick.
        verdict = Verdict(
            None, [], [], [str(error) if isinstance(error, GpuError) else repr(error)]
        )
    else:
        if acts:
            from .act import act  # Imported late, to spare every other run.

            for line in act(verdict, chosen):
                print(f"{PROGRAM}: {line}", file=sys.stderr, flush=True)
    with suppress(OSError):  # The reader has gone, and the exit code still tells.
        print(json.dumps(verdict.as_dict()) if options.json else _text(verdict), flush=True)
    return _EXIT_CODES[verdict.healthy]


def _check(chosen: settings.Settings, *, remembers: bool = False) -> Verdict:
    return (remember if remembers else check)(chosen.sysroot, chosen.expected_gpus, chosen.ignore)


def _cordon(step: str) -> int:
    """For the role. It prints only why it failed."""
    from .kubelet import find_kubelet  # Imported late, to spare every other run.
    from .kubernetes import Node

    try:
        if kubelet := find_kubelet():
            (Node.uncordon if step == "lift" else Node.read)(Node(kubelet))
    except GpuError as error:
        print(error, flush=True)
        return 1
    return 0


def _before_slurmd(options: argparse.Namespace) -> int:
    from .boot import admit  # Imported late, to spare every other run.

    try:
        line, code = admit(lambda: _check(_choose(options))), 0
    except (GpuError, OSError) as error:
        line, code = f"slurmd is held back, and systemd will try again. {error}", 1
    print(f"{PROGRAM}: {line}", file=sys.stderr, flush=True)
    return code


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog=PROGRAM,
        description=f"Check this host's AMD GPUs. Options override {settings.PATH}.",
        epilog="Exits with 0 if they are healthy, 1 if not, and 2 if it could not tell.",
    )
    parser.add_argument("--sysroot", metavar="DIR", help="read sys/ under this folder")
    parser.add_argument("--expected-gpus", metavar="N", help="how many GPUs there must be")
    parser.add_argument(
        "--ignore", metavar="LIST", action="append", help="kinds of finding and PCI addresses"
    )
    parser.add_argument("--json", action="store_true", help="print what the module returns")
    parser.add_argument(
        "--act", action="store_true", help="also remember, and tell the exporter and the scheduler"
    )
    parser.add_argument(
        "--clear",
        action="store_true",
        help="forget past faults, and take the present GPUs and ports as the baseline",
    )
    parser.add_argument("--cordon", choices=("try", "lift"), help=argparse.SUPPRESS)
    parser.add_argument("--before-slurmd", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args(argv)


def _choose(options: argparse.Namespace) -> settings.Settings:
    chosen = settings.load()
    if options.sysroot:
        chosen = chosen._replace(sysroot=options.sysroot)
    if options.expected_gpus is not None:
        chosen = chosen._replace(expected_gpus=count(options.expected_gpus, "--expected-gpus"))
    if options.ignore is not None:
        chosen = chosen._replace(ignore=settings.parse_ignore(options.ignore, "--ignore"))
    return chosen


def _text(verdict: Verdict) -> str:
    """The summary comes first, as node-problem-detector keeps 80 bytes unless told otherwise."""
    lines = [f"{verdict.word}: {verdict.summary}", *(f.message for f in verdict.findings)]
    lines += [*verdict.errors, *(f"Warning: {each.message}" for each in verdict.warnings)]
    return "\n".join(lines + [f"Ignored: {fault.message}" for fault in verdict.ignored])
