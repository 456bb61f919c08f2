"""What a roll needs of a scheduler. Slurm's is in slurm.py, and Kubernetes' in kubernetes.py."""

from __future__ import annotations

from typing import Protocol

from ...module_utils._base.plan import Change, Impact
from ...module_utils._maintenance.marks import Kind, Prospect, Standing

WAIT_FOR = "wait for"  # the action for work that is left to end by itself


class Scheduler(Protocol):
    """Of one node. Any method raises OutageError while the scheduler gives no answer."""

    # Whether a node whose drain has failed goes back to work, unless it waits for jobs.
    returns_untouched: bool

    def observe(self) -> Standing:
        """Whether the node is out of service, and on whose account."""

    def outlook(self, impact: Impact) -> dict[str, Prospect]:
        """Of every node in the cluster, by its name."""

    def drain(self, kind: Kind, text: str, impact: Impact) -> None:
        """Let no more work start, and add this mark to those of others."""

    def check_rights(self, impact: Impact) -> None:
        """Raise an error if the scheduler would not let us drain the node."""

    def work_on(self, impact: Impact) -> list[Change]:
        """What must be gone, and how it will go."""

    def send_away(self, impact: Impact) -> list[str]:
        """Ask the work that can move to do so. Returns what is still there, and why."""

    def awaited(self) -> list[str]:
        """What the node needs before it can take work."""

    def give_back(self, kind: Kind, *, lost: str | None = None, retire: bool = False) -> None:
        """Take this mark off. The node goes back to work unless another is left.

        `lost` is what others had written, should the scheduler have overwritten all marks.
        """
