"""The model of Slurm that the seeded histories run on, held against Slurm itself."""

import shlex
import time
from unittest import mock

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._system import slurm
from ansible_collections.gpufleet.node.plugins.module_utils._system.commands import Result
from rig.model import histories, runs
from rig.shell import RigError
from rig.slurm_versions import on_slurm

SEEDS = range(150)
KINDS = {
    *(("start_job", has_gpu) for has_gpu in (True, False)),
    *(("register", is_valid) for is_valid in (True, False)),
    *(("update", state) for state in ("DRAIN", "FAIL", "RESUME")),
    ("end_jobs",),
    ("boot",),
}


def parsed(shown):
    """As the collection reads it, less the times."""
    with mock.patch.object(slurm, "attempt", return_value=Result(0, shown, "")):
        status = slurm.Node("gpu1").status()
    return status._replace(boot_time=bool(status.boot_time), since=bool(status.since))


def transitions(log):
    """Each kind of event, with the state that it met."""
    states = [frozenset({"IDLE"}), *(parsed(shown).flags for _event, shown in log)]
    return {(event[:2], state) for (event, _shown), state in zip(log, states)}


@pytest.fixture
def sample(tmp_path):
    """A few logs that hold the transitions of all. Chosen anew, as the histories change."""
    with runs.worlds(tmp_path) as new:
        logs = {seed: histories.play(new, "slurm", seed).scheduler.log for seed in SEEDS}
    held = {seed: transitions(log) for seed, log in logs.items()}
    missing, chosen = set().union(*held.values()), {}
    assert {kind for kind, _state in missing} == KINDS
    while missing:
        seed = max(held, key=lambda seed: len(held[seed] & missing) / (len(logs[seed]) + 1))
        chosen[seed], missing = logs[seed], missing - held[seed]
    return chosen


class Replay:
    """The model's events, on gpu1."""

    def __init__(self, nodes):
        self.nodes, self.sh = nodes, nodes["gpu1"].sh

    def begin(self):
        """Only a job takes off the reason that a resume has left."""
        self.nodes.restore()
        self.sh("cd /tmp; srun -w gpu1 -I60 true")
        self.nodes.await_flag("gpu1", "IDLE")

    def start_job(self, has_gpu):
        self.job = self.nodes.start_job("gpu1", gpu=has_gpu)

    def end_jobs(self):
        self.nodes.finish_job("gpu1", self.job)

    def boot(self):
        self.nodes.boot("gpu1")

    def register(self, is_valid):
        keep = "cat" if is_valid else "head -n -1"
        self.sh(f"{keep} /srv/slurm/gres.conf > /etc/slurm/gres.conf; systemctl restart slurmd")

    def update(self, state, reason):
        given = f"State={state}" + (f" Reason={shlex.quote(reason)}" if reason else "")
        try:
            self.nodes.update("gpu1", given)
        except RigError as error:
            if "Invalid node state specified" not in str(error):
                raise

    def settled(self, expected):
        """slurmctld hears from slurmd a moment after the event."""
        deadline = time.monotonic() + 20
        while True:
            real = parsed(self.sh("SLURM_TIME_FORMAT=%s scontrol --details show node gpu1"))
            if real == expected or time.monotonic() > deadline:
                return real
            time.sleep(0.2)


@on_slurm("24.11")
def test_the_model_reads_as_slurm_does_after_every_event(slurm, sample):
    replay = Replay(slurm)
    for seed, log in sample.items():
        replay.begin()
        for number, ((name, *arguments), shown) in enumerate(log, 1):
            expected, so_far = parsed(shown), [event for event, _shown in log[:number]]
            if name == "boot" and "DOWN" in expected.flags:
                slurm.boot_into_down("gpu1")
            else:
                getattr(replay, name)(*arguments)
            assert replay.settled(expected) == expected, f"seed {seed}: {so_far}"
