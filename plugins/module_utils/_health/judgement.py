"""From a look at the host, its kernel's log and its memory, to a later memory and a verdict."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterator

from . import baseline, kernel_log, kmsg, rdma, xgmi
from .gpu import being_reset
from .memory import Kept, Memory, as_time
from .sight import Sight
from .verdict import LASTING, REMEDIES, WARNINGS, Fault, Problem, Verdict

_UNSETTLED_SECONDS = 60
_EVIDENCE = "Send the vendor what gpufleet.node.evidence fetches, and have"


def advance(memory: Memory, sight: Sight, sysroot: str) -> tuple[list[Problem], list[str]]:
    """Bring `memory` up to date. Returns what the host shows now, and what cannot be told."""
    has_booted = _follow_boot(memory, sight, sysroot)
    shown, errors = list(sight.problems), list(sight.errors)
    if sight.gpus is not None:
        lost = baseline.follow(memory, sight.gpus, sight.bystanders)
        shown[:0] = [Problem("missing", each, "has gone from the PCI bus") for each in lost]
        shown += (faults := xgmi.problems(memory, sight.members))
        if not faults:
            xgmi.follow(memory, sight.members)
    if sight.ports is not None:
        rdma.follow(memory, sight.ports, has_booted=has_booted)
        shown += rdma.problems(memory, sight.ports)
    try:
        kernel_log.judge(kmsg.read_on(sysroot, memory.position), memory, sight.bystanders)
    except FileNotFoundError:  # as in a container
        pass
    except PermissionError:
        shown.append(
            Problem("no_kernel_log", None, "does not let this check read its kernel's log")
        )
    except OSError as error:
        errors.append(f"Cannot read the kernel's log: {error.strerror}.")
    now = int(time.time())
    # A GPU looks so during a reset, which any job can cause, and while its driver comes or goes.
    passing = [problem for problem in shown if problem.kind in ("unresponsive", "xgmi")]
    if 0 <= now - memory.position.reset_seen < _UNSETTLED_SECONDS and memory.is_kept:
        errors += dict.fromkeys(being_reset(problem.address) for problem in passing)
        shown = [problem for problem in shown if problem not in passing]
    unsettled = passing * (0 <= now - memory.position.driver_seen < _UNSETTLED_SECONDS)
    for problem in (each for each in shown if each.kind in LASTING and each not in unsettled):
        kept = memory.recall(problem) or Kept(problem, now, memory.position.boot)
        memory.keep(kept._replace(problem=problem))
    return shown, errors


def _follow_boot(memory: Memory, sight: Sight, sysroot: str) -> bool:
    start = kernel_log.start_of_boot(sysroot)
    if memory.is_kept and start.boot == memory.position.boot:
        return False
    kernel_log.judge(kmsg.rest_of_boot(memory.position), memory, sight.bystanders)
    kernel_log.forget_failed_starts(memory)
    memory.position = start
    memory.note(f"The boot {start.boot} is checked for the first time.")
    return True


def conclude(
    memory: Memory,
    sight: Sight,
    sysroot: str,
    expected_gpus: int,
    ignore: Collection[str],
    is_excused: Callable[[Kept, Memory], bool] = lambda _kept, _memory: False,
) -> Verdict:
    shown, errors = advance(memory, sight, sysroot)
    present = [problem for problem in shown if problem.kind in REMEDIES]
    findings = [_worded(memory, problem) for problem in present]
    findings += [
        _worded(memory, kept.problem._replace(is_past=True))
        for kept in memory.faults
        if kept.problem not in present and not is_excused(kept, memory)
    ]
    findings[:0] = _too_few(sight, findings, expected_gpus, ignore)
    warnings = [_worded(memory, problem) for problem in shown if problem.kind in WARNINGS]
    gpus = None if sight.gpus is None else len(sight.gpus)
    return Verdict(gpus, findings, [], errors, warnings).ignoring(ignore)


def _worded(memory: Memory, problem: Problem) -> Fault:
    gpu, kept = memory.gpus.get(problem.address or ""), memory.recall(problem)
    since = as_time(kept.since) if kept and memory.is_kept else None
    when = f" That was first seen at {since}." * bool(problem.is_past and since)
    remedy = {**REMEDIES, **WARNINGS}[problem.kind]
    repaired = kept and memory.repaired.get(memory.blamed(problem) or "")
    if repaired:
        what = "the GPUs' board checked" if problem.is_shared else "it replaced"
        remedy = f"A repair at {as_time(repaired)} has not lasted. {_EVIDENCE} {what}."
    elif problem.is_past and problem.kind == "missing":
        remedy = "It is back. Run gpufleet.node.repair."
    return Fault(
        problem.kind,
        problem.address,
        f"The {memory.name(problem.address)} {problem.text}.{when} {remedy}",
        gpu.serial_number if gpu else None,
        gpu.unique_id if gpu else None,
        problem.is_inferred,
        problem.is_past,
        since,
        as_time(repaired) if repaired else None,
    )


def _too_few(
    sight: Sight, findings: list[Fault], expected: int, ignore: Collection[str]
) -> Iterator[Fault]:
    """For GPUs that were gone before the baseline, the others' addresses are all there is."""
    named = (
        f for f in findings if f.kind == "missing" and not (f.remembered or f.address in ignore)
    )
    if sight.gpus is not None and len(sight.gpus) + len(list(named)) < expected:
        places = f", at {', '.join(sight.gpus)}" if sight.gpus else ""
        count = f"{len(sight.gpus)} of {expected} GPUs are on the PCI bus{places}"
        yield Fault("missing", None, f"{count}. {REMEDIES['missing']}")
