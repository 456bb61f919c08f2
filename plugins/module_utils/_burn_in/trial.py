"""A burn-in on one host: health, the proof, the load, the measures, and health again."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from .._acceptance.proof import Proof, Trial
from .._base.errors import GpuError
from .._hardware.count import Device
from .._health.memory import as_time
from .._health.verdict import Verdict, is_ignored
from .._system import sysfs
from . import workload
from .company import CutShortError, Lookout
from .likeness import Likeness
from .result import FROM_HOST, MEMORY, TO_PEER, Figure, GpuResult, HostResult
from .traces import Traces

_MI300A = "74a0"


@dataclass
class BurnIn:
    proof: Proof
    kernels: str
    sysroot: str
    server: str | None
    daemons: Collection[str]
    examine: Callable[[], Verdict]
    ignore: Collection[str]

    def __post_init__(self) -> None:
        self._asker = replace(self.proof.asker, watch=Lookout(self.daemons))
        self._likeness = Likeness(self.sysroot, self.server)
        self._gpus = {
            gpu["address"]: GpuResult(
                gpu["address"], gpu["serial_number"], gpu["product_name"], self._likeness.kind(gpu)
            )
            for gpu in (trial.device for trial in self.proof.trials)
        }
        self._result = HostResult("", as_time(time.time()), 0, gpus=list(self._gpus.values()))

    def run(self, seconds: int, only: Collection[str] = ()) -> HostResult:
        """With `only`, it measures the GPUs at these addresses again, without the load."""
        try:
            if self._is_fit():
                traces = Traces(self.sysroot, list(self._gpus))
                self._result.seconds = seconds
                try:
                    self._work(seconds, only)
                finally:
                    self._charge_health()
                    for problem in traces.new():
                        if not is_ignored(problem, self.ignore):
                            self._problems_of(problem.address).append(problem.text)
        except GpuError as error:
            self._result.problems.append(str(error))
        return self._result

    def _is_fit(self) -> bool:
        self._charge_health()
        if not self._result.causes:
            self.proof.run()
            for trial in self.proof.trials:
                self._gpu(trial).problems += trial.problems
        return not self._result.causes

    def _work(self, seconds: int, only: Collection[str]) -> None:
        trials = self.proof.trials
        if not only:
            with ThreadPoolExecutor(len(trials)) as pool:
                list(pool.map(lambda trial: self._load(trial, seconds), trials))
        # One at a time, as GPUs share their switches and the host's memory.
        for trial in trials:
            if not self._gpu(trial).problems and (not only or trial.device["address"] in only):
                self._measure(trial)

    def _load(self, trial: Trial, seconds: int) -> None:
        asker = replace(self._asker, timeout=seconds + self._asker.timeout)
        with self._charged_to(trial):
            asker.ask("The load", workload.load, seconds, *self._described(trial))

    def _measure(self, trial: Trial) -> None:
        own, like = trial.device, self._likeness
        sound = (t for t in self.proof.trials if t is not trial and not self._gpu(t).problems)
        peers = {each.device["address"]: each for each in sound}
        numbers = {address: peer.numbers[0] for address, peer in peers.items()}
        with self._charged_to(trial):
            got = self._asker.ask("Measuring", workload.measure, numbers, *self._described(trial))
            self._gpu(trial).figures = [
                Figure(MEMORY, round(got["memory"], 2)),
                Figure(FROM_HOST, round(got["host"], 2), like.slot(own)),
                *(
                    Figure(TO_PEER, round(rate, 2), like.between(own, peers[peer].device), peer)
                    for peer, rate in got["peers"].items()
                ),
            ]

    def _described(self, trial: Trial) -> tuple[Any, ...]:
        """As the workload opens a GPU."""
        most = _most_memory(trial.device, self.proof.trials)
        devices = [
            (number, each["compute_units"] or 1, min(each["vram_bytes"] or most, most))
            for number, each in zip(trial.numbers, trial.device["partitions"])
        ]
        return self._asker.prefix, self.kernels, trial.target, devices

    def _charge_health(self) -> None:
        verdict = self.examine()
        for fault in verdict.findings:
            self._problems_of(fault.address).append(fault.message)
        self._result.problems += [] if verdict.findings else verdict.errors

    def _gpu(self, trial: Trial) -> GpuResult:
        return self._gpus[trial.device["address"]]

    def _problems_of(self, address: str | None) -> list[str]:
        return self._gpus[address].problems if address in self._gpus else self._result.problems

    @contextmanager
    def _charged_to(self, trial: Trial) -> Iterator[None]:
        try:
            yield
        except CutShortError:
            raise
        except GpuError as error:
            self._gpu(trial).problems.append(str(error))


def _most_memory(gpu: Device, trials: Sequence[Trial]) -> int:
    """For one partition. An APU's memory is the host's, whose programs must not run out of it."""
    if not (gpu["integrated"] or gpu["device_id"] == _MI300A):
        return 2**63
    fields: Mapping[str, str] = sysfs.read_pairs("/proc/meminfo", ":")
    available = int(fields["MemAvailable"].split()[0]) * 1024
    return available // 2 // sum(len(trial.numbers) for trial in trials)
