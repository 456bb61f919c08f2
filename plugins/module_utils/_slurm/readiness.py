"""Ask the controller, from this host, whether it hears the host and accepts its node."""

from __future__ import annotations

from functools import partial

from .._base import wait
from .._base.errors import GpuError
from .._system.slurm import find_client

_WORKING = ("idle", "mixed", "allocated", "completing", "planned")
_NOT_JOINED = ("unknown", "inval")


def wait_until_joined(node: str | None, timeout: float) -> str | None:
    """Return a warning if the node has joined but takes no jobs."""
    return wait.succeeded(partial(_ask, node), timeout, pause=1)


def judge(node: str, sinfo_line: str) -> str | None:
    state, _space, reason = sinfo_line.strip().partition(" ")
    # sinfo marks a node that does not respond with a star.
    if not state or "*" in state or state.startswith(_NOT_JOINED):
        raise GpuError(
            f"{node} has not joined the cluster: its state is {state or 'not listed'} (reason: "
            f"{reason or 'none'}). Read `journalctl -u slurmd` and /var/log/slurm/slurmd.log "
            "there, and check that no firewall closes slurmd's port (6818) to the controller."
        )
    if state.startswith(_WORKING):
        return None
    return (
        f"{node} is {state} ({reason}) and takes no new jobs. When it is fit for them, run "
        f"`scontrol update NodeName={node} State=RESUME`."
    )


def _ask(node: str | None) -> str | None:
    selection = ("--Node", f"--nodes={node}") if node else ()
    try:
        shown = find_client().ask("sinfo", "--all", "--noheader", "--format=%T %E", *selection)
    except GpuError as error:
        raise GpuError(
            "This host gets no answer from slurmctld. Check that it runs, that its host's name "
            "resolves here, that no firewall closes its port (6817) and that the clocks agree.\n"
            f"{error}"
        ) from None
    return judge(node, shown.partition("\n")[0]) if node else None
