"""Prove that each GPU computes for an ordinary user, or say what stands in the way."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from .._base.errors import GpuError
from .._base.values import count
from .._hardware.count import Device, counted_gpus
from . import probe
from .asking import Asker
from .settings import parse_timeout
from .user import User, find_user

_AMD_PREFIX = "/opt/rocm"


@dataclass
class Trial:
    """One GPU's record. Only the two proofs pass it, never a lack of problems."""

    device: Device
    listed: bool = False
    computed: bool = False
    numbers: list[int] = field(default_factory=list)  # of its devices in HIP
    problems: list[str] = field(default_factory=list)

    @property
    def is_proven(self) -> bool:
        return self.listed and self.computed

    @property
    def target(self) -> str:
        return str(self.device["gfx_target"])

    @property
    def slot(self) -> str:
        """The address without its function, which ROCm gives as 0 or as a partition's index."""
        return str(self.device["address"]).rpartition(".")[0]


def prepare(
    gpu: Mapping[str, Any], kernel: str, user: object, timeout: object, expected_gpus: object
) -> Proof:
    """From the role's variables, or else an error."""
    seconds = parse_timeout(timeout)
    gpus = gpus_to_prove(gpu, count(expected_gpus, "gpu_expected_gpus"))
    account = find_user(user, nodes_of(gpus))
    if os.geteuid():
        raise GpuError(f"Only root can run the test as {account.name}. Set become: true.")
    return Proof(gpus, Asker(account, _prefix(), seconds), kernel)


def prove(given: Mapping[str, Any], check: bool) -> dict[str, Any]:
    """A task's result."""
    proof = prepare(**given)
    if check:
        return {"skipped": True, "msg": "Check mode runs nothing, so ROCm is not proven."}
    proof.run()
    return {
        "failed": not all(trial.is_proven for trial in proof.trials),
        "msg": verdict(proof.trials, proof.asker.user, given["gpu"]),
        "gpus": [
            {
                "address": t.device["address"],
                "listed": t.listed,
                "computed": t.computed,
                "problems": t.problems,
            }
            for t in proof.trials
        ],
    }


def gpus_to_prove(gpu: Mapping[str, Any], expected: int) -> list[Device]:
    gpus = counted_gpus(gpu) if gpu["vendor"] == "amd" else []
    if len(gpus) < expected:
        raise GpuError(
            f"ROCm is not proven: {len(gpus)} of {expected} AMD GPUs are on the PCI bus. "
            "Check lspci and the BMC's log, or correct gpu_expected_gpus."
        )
    if own := [device for device in gpus if device["driver"] != "vfio-pci"]:
        return own
    raise GpuError("ROCm is not proven: this host has no AMD GPU of its own to run it on.")


def has_rocm() -> bool:
    return os.path.exists(f"{_prefix()}/bin/rocminfo")


def _prefix() -> str:
    return _AMD_PREFIX if os.path.isdir(f"{_AMD_PREFIX}/lib") else "/usr"


class Proof:
    def __init__(self, gpus: Sequence[Device], asker: Asker, kernel: str) -> None:
        self.trials = [Trial(device) for device in gpus]
        self.asker, self._kernel, self._prefix = asker, kernel, asker.prefix

    def run(self) -> None:
        for trial in self.trials:
            if obstacle := _obstacle(trial.device):
                trial.problems.append(f"Nothing was run: {obstacle}")
        self._step(self._open, self._unhindered())
        ready = self._unhindered()
        self._step(self._list, ready)
        self._step(self._compute, ready)

    def _unhindered(self) -> list[Trial]:
        return [trial for trial in self.trials if not trial.problems]

    def _step(self, step: Callable[[list[Trial]], None], trials: list[Trial]) -> None:
        if trials:
            with _charged_to(trials):
                step(trials)

    def _open(self, trials: list[Trial]) -> None:
        closed = self.asker.ask(
            "The test of access", probe.closed_nodes, nodes_of(t.device for t in trials)
        )
        for trial in trials:
            if node := next((node for node in nodes_of([trial.device]) if node in closed), None):
                trial.problems.append(
                    f"Nothing was run: {self.asker.user.name} cannot open {node}. "
                    "See its mode and group, and gpu_access_users."
                    if os.path.exists(node)
                    else f"Nothing was run: {node} does not exist. Look for amdgpu in dmesg."
                )

    def _list(self, trials: list[Trial]) -> None:
        rocminfo = f"{self._prefix}/bin/rocminfo"
        if not has_rocm():
            raise GpuError(f"rocminfo was not run: there is no {rocminfo}. Set rocm_version.")
        seen = _listed_slots(self.asker.run("rocminfo", rocminfo))
        # rocminfo leaves the PCI domain out, and in some clouds that is all that tells GPUs apart.
        wanted = Counter(t.slot[-5:] for t in trials for _node in t.device["render_nodes"])
        for trial in trials:
            slot = trial.slot[-5:]
            trial.listed = seen[slot] >= wanted[slot]
            if not trial.listed:
                trial.problems.append(
                    f"rocminfo lists {seen[slot]} of {wanted[slot]} devices in the slot {slot}."
                )

    def _compute(self, trials: list[Trial]) -> None:
        addresses = self.asker.ask("The kernel was not run, as HIP", probe.addresses, self._prefix)
        wanted = Counter(t.slot for t in trials for _node in t.device["render_nodes"])
        code = {}
        for target in {trial.target for trial in trials}:
            with _charged_to([trial for trial in trials if trial.target == target]):
                title = f"The kernel was not run. Does this ROCm support {target}? Its compiler"
                code[target] = self.asker.ask(
                    title, probe.build, self._prefix, self._kernel, target
                )

        def on_gpu(trial: Trial) -> None:
            own = [n for n, each in enumerate(addresses) if each[:-2].endswith(trial.slot)]
            with _charged_to([trial]):
                if len(own) < wanted[trial.slot]:
                    raise GpuError(
                        f"The kernel was not run: HIP offers {len(own)} of {wanted[trial.slot]} "
                        "devices there. Check that this ROCm release supports the GPU."
                    )
                for number in own:
                    self._compute_on(number, code[trial.target])
                trial.computed, trial.numbers = True, own

        with ThreadPoolExecutor(len(trials)) as pool:
            list(pool.map(on_gpu, (trial for trial in trials if trial.target in code)))

    def _compute_on(self, number: int, code: str) -> None:
        title = f"The kernel on HIP's device {number}"
        answer = self.asker.ask(title, probe.compute, self._prefix, number, code)
        if answer["wrong"]:
            raise GpuError(
                f"{title} got {answer['wrong']} of {answer['values']} values wrong. "
                "Keep the GPU out of service, and see dmesg."
            )


@contextmanager
def _charged_to(trials: Sequence[Trial]) -> Iterator[None]:
    try:
        yield
    except GpuError as error:
        for trial in trials:
            trial.problems.append(str(error))


def nodes_of(gpus: Iterable[Device]) -> list[str]:
    return ["/dev/kfd", *(node for device in gpus for node in device["render_nodes"])]


def _obstacle(device: Device) -> str | None:
    if device["driver"] != "amdgpu":
        return f"its driver is {device['driver'] or 'missing'}. Install and load amdgpu."
    if device.get("fault") or not device["render_nodes"]:
        return f"it cannot compute ({device.get('fault') or 'no render node'}). See dmesg."
    if not device["gfx_target"]:
        return "its gfx target is not known. Give it in amd_gpu_models."
    return None


def _listed_slots(output: str) -> Counter[str]:
    agents = re.findall(r"Device Type: +(\w+)(?s:.*?)BDFID: +([0-9]+)", output)
    numbers = (int(number) for kind, number in agents if kind == "GPU")
    return Counter(f"{number >> 8 & 0xFF:02x}:{number >> 3 & 0x1F:02x}" for number in numbers)


def verdict(trials: Sequence[Trial], user: User, gpu: Mapping[str, Any]) -> str:
    """GPUs with the same trouble share a sentence."""
    unproven: dict[str, list[str]] = {}
    for trial in (trial for trial in trials if not trial.is_proven):
        name = f"{trial.device['product_name']} at {trial.device['address']}"
        unproven.setdefault(" ".join(trial.problems), []).append(name)
    if not unproven:
        lent = ", ".join(d["address"] for d in counted_gpus(gpu) if d["driver"] == "vfio-pci")
        return (
            f"ROCm works for {user.title}: rocminfo lists {len(trials)} of {len(trials)} GPUs, "
            "and the kernel gave the right answer on each."
        ) + (lent and f" Not tried, as vfio-pci holds them: {lent}.")
    causes = " ".join(f"{', '.join(names)}: {cause}" for cause, names in unproven.items())
    count = sum(map(len, unproven.values()))
    return f"ROCm is not proven on {count} of {len(trials)} GPUs, for {user.title}. {causes}"
