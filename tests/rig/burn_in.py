"""Simulated burn-ins of MI300X hosts, with the stand-in's rates and a seeded noise."""

import random

from ansible_collections.gpufleet.node.plugins.module_utils._burn_in.result import (
    FROM_HOST,
    MEMORY,
    TO_PEER,
    Figure,
    GpuResult,
    HostResult,
)
from ansible_collections.gpufleet.node.plugins.module_utils._burn_in.workload import ROUNDS
from ansible_collections.gpufleet.node.plugins.plugin_utils._burn_in import comparison

RATES = {MEMORY: 4177, FROM_HOST: 48, TO_PEER: 48.8}
ADDRESSES = [f"0000:{5 + 16 * index:02x}:00.0" for index in range(8)]
KIND = "AMD Instinct MI300X [74a1], SPX/NPS1, ROCm 6.3.3"


class Fleet:
    """`slow` has a factor for each (host, address, measure), or (host, address, peer's address).

    `noise` is the standard deviation of a round. Healthy GPUs differ for good by up to `spread`.
    """

    def __init__(self, slow=(), *, noise=0.02, spread=0, gpus=8, seed=0):
        self.slow, self._noise, self._spread, self._seed = dict(slow), noise, spread, seed
        self._addresses, self._random = ADDRESSES[:gpus], random.Random(seed)

    def measure(self, host, only=()):
        """As the step burn_in answers."""
        own = random.Random(f"{self._seed} {host}")
        gpus = []
        for address in self._addresses:
            lasting = {each: 1 + own.uniform(-self._spread, self._spread) for each in RATES}
            peers = [(TO_PEER, peer) for peer in self._addresses if peer != address]
            figures = [
                Figure(measure, self._best(host, address, measure, peer, lasting), peer=peer)
                for measure, peer in ((MEMORY, None), (FROM_HOST, None), *peers)
                if not only or address in only
            ]
            serial = f"6922510{own.randrange(10**5):05}"
            gpus.append(GpuResult(address, serial, "AMD Instinct MI300X", KIND, figures=figures))
        return HostResult(host, "2027-01-02T06:00:00Z", 600, gpus=gpus)

    def _best(self, host, address, measure, peer, lasting):
        keys = ((host, address, measure), (host, peer, measure), (host, address, peer))
        rate = RATES[measure] * lasting[measure] * min(self.slow.get(key, 1) for key in keys)
        return round(rate * max(self._random.gauss(1, self._noise) for _ in range(ROUNDS)), 2)

    def burn_in(self, names, earlier=()):
        return self.judge([self.measure(name) for name in names], earlier)

    def judge(self, hosts, earlier=()):
        comparison.compare(hosts, earlier)
        for host in hosts:
            only = comparison.doubted(host)
            comparison.conclude(host, self.measure(host.host, only) if only else None)
        return hosts


def names(count):
    return [f"gpu{number:04}" for number in range(1, count + 1)]


def failed(hosts):
    return {(host.host, gpu.address) for host in hosts for gpu in host.gpus if gpu.problems}


def some_slow(hosts, count, seed=0):
    """So many GPUs that are 10% slow, each in one measure."""
    chosen = random.Random(seed)
    gpus = chosen.sample([(host, address) for host in hosts for address in ADDRESSES], count)
    return {(*gpu, chosen.choice(list(RATES))): 0.9 for gpu in gpus}
