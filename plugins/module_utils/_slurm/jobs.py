"""Refuse the changes that would make Slurm abort running jobs."""

from __future__ import annotations

from collections.abc import Sequence

from .._base.errors import GpuError
from .._system import systemd
from .._system.slurm import ON_A_NODE, find_client, local_jobs
from .pools import ON_DEMAND

_UNFINISHED = f"pending,{ON_A_NODE}"


def gpus_differ(old_gres_conf: str, new_gres_conf: str) -> bool:
    def entries(text: str) -> list[str]:
        own = (line for line in text.splitlines() if not line.endswith(ON_DEMAND))
        return sorted(filter(None, (line.partition("#")[0].strip() for line in own)))

    return entries(old_gres_conf) != entries(new_gres_conf)


def check_no_jobs_here(name: str) -> None:
    # The processes answer when the controller does not; only squeue knows of an idle allocation.
    listed = _squeue(f"--nodelist={name}")
    if jobs := sorted({*local_jobs(), *(listed or [])}):
        raise GpuError(
            f"The GPUs of {name} differ from its gres.conf, and changing that would abort its "
            f"jobs ({', '.join(jobs)}). {_drain_first(f'NodeName={name}')}"
        )
    # In a first build there is no controller to ask, and no slurmd that could have taken a job.
    if listed is None and systemd.is_active("slurmd"):
        raise GpuError(
            f"The GPUs of {name} differ from its gres.conf, and slurmctld does not say whether it "
            "has jobs. Run again when squeue answers there, or stop slurmd if you know it has none."
        )


def check_no_jobs_on_removed(nodes: Sequence[str], partitions: Sequence[str]) -> None:
    removed = (
        (",".join(nodes), "--nodelist", "NodeName"),
        (",".join(partitions), "--partition", "PartitionName"),
    )
    for names, option, key in removed:
        jobs = _squeue(f"{option}={names}") if names else []
        if jobs is None:
            raise GpuError(
                f"slurmctld does not say whether {names} has jobs. Keep it in slurm_partitions "
                "until slurmctld answers again."
            )
        if jobs:
            raise GpuError(
                f"Taking {names} out of slurm_partitions would kill jobs ({', '.join(jobs)}). "
                + _drain_first(f"{key}={names}")
            )


def check_no_jobs_on_reshaped(nodes: Sequence[str]) -> None:
    jobs = _squeue(f"--nodelist={','.join(nodes)}") if nodes else []
    if jobs is None:
        raise GpuError(
            "slurmctld does not say whether the nodes on demand have jobs. Keep their processors, "
            "memory and GPUs as they were until slurmctld answers again."
        )
    if jobs:
        raise GpuError(
            f"Changing the processors, memory or GPUs of nodes on demand would abort jobs "
            f"({', '.join(jobs)}). Let them end, or add a partition for the new kind of machine."
        )


def _drain_first(what: str) -> str:
    reason = " Reason=maintenance" if what.startswith("NodeName") else ""
    return f"Run `scontrol update {what} State=DRAIN{reason}`, let them end, then run again."


def _squeue(selection: str) -> list[str] | None:
    """None, if it gives no answer. That is never taken for no jobs."""
    options = ("--all", "--noheader", "--format=%A", f"--states={_UNFINISHED}", selection)
    try:
        return find_client().ask("squeue", *options).split()
    except GpuError:
        return None
