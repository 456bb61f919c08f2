"""What a roll costs 1,000 busy nodes: the collection's own Window, on a simulated clock."""

import heapq
import math
import random
import statistics
import sys
from bisect import bisect_right
from collections import defaultdict

from rig.shell import PROJECT

sys.path.append(str(PROJECT / ".collections"))

from ansible_collections.gpufleet.node.plugins.module_utils._maintenance.marks import Prospect
from ansible_collections.gpufleet.node.plugins.plugin_utils._roll.window import Seat, Stage, Window

NODES, RAMP, SEEDS = 1000, [1, 5, 100], range(3)
MINUTE, HOUR, DAY = 60, 3600, 86400
CHANGE, POLL = 15 * MINUTE, 15
SHORTEST, LONGEST = 5 * MINUTE, 5 * DAY
START = 20 * DAY  # By then the jobs are out of step.
WORKLOADS = {"one job on each node": (1,), "up to eight jobs on a node": (1, 2, 4, 8)}


class Slot:
    """A share of a node, on which one job follows another without a gap."""

    def __init__(self, seed):
        self._random, self._ends, self._limits = random.Random(seed), [0], [0]

    def job_at(self, now):
        """Its end, and the end that its time limit gives. Users ask for up to three times more."""
        while self._ends[-1] <= now:
            length = math.exp(self._random.uniform(math.log(SHORTEST), math.log(LONGEST)))
            self._limits.append(self._ends[-1] + length * self._random.uniform(1, 3))
            self._ends.append(self._ends[-1] + length)
        index = bisect_right(self._ends, now)
        return self._ends[index], self._limits[index]


def ends(slots, now):
    return [slot.job_at(now)[0] for slot in slots]


def by_limits(slots, now):
    return max(slot.job_at(now)[1] for slot in slots)


def by_true_ends(slots, now):
    return max(ends(slots, now))


def by_least_idleness(slots, now):
    found = ends(slots, now)
    return (max(found) - statistics.fmean(found)) * 1e6 + max(found)


def in_window(nodes, rank, poll):
    """For each node, when it was drained and when it was back."""
    window = Window(RAMP, 0, {name: Seat(name, name) for name in nodes})
    now, due, turns = START, [], {}
    while True:
        queued = (seat.node for seat in window.at(Stage.QUEUED))
        window.see({name: Prospect(rank(nodes[name], now), False) for name in queued}, now)
        window.advance()
        for seat in window.at(Stage.CALLED):
            seat.stage = Stage.DRAINING
            turns[seat.host] = now, max(ends(nodes[seat.host], now)) + poll + CHANGE
            heapq.heappush(due, (turns[seat.host][1], seat.host))
        if not due:
            return turns
        now, name = heapq.heappop(due)
        window.seats[name].is_proof = True
        window.leave(window.seats[name], Stage.DONE)


def in_batches(nodes):
    """As release 1.0.0 goes, with a timeout that no job outlasts."""
    names, sizes, now, turns = list(nodes), iter(RAMP), START, {}
    while names:
        size = next(sizes, RAMP[-1])
        batch, names = names[:size], names[size:]
        back = max(max(ends(nodes[name], now)) for name in batch) + POLL + CHANGE
        turns |= dict.fromkeys(batch, (now, back))
        now = back
    return turns


def figures(nodes, turns):
    """Idle node-hours, the worst time out once empty against the change's, and days in all."""
    idle = sum(back - statistics.fmean(ends(nodes[n], out)) for n, (out, back) in turns.items())
    worst = max(back - max(ends(nodes[n], out)) for n, (out, back) in turns.items())
    return idle / HOUR, worst / CHANGE, (max(back for _out, back in turns.values()) - START) / DAY


def main():
    for title, shares in WORKLOADS.items():
        found = defaultdict(list)
        for seed in SEEDS:
            pick = random.Random(seed)
            slots = (
                [Slot(pick.random()) for _ in range(pick.choice(shares))] for _ in range(NODES)
            )
            nodes = {f"gpu{number}": each for number, each in enumerate(slots)}
            for name, turns in {
                "knows every end, soonest first": in_window(nodes, by_true_ends, 0),
                "knows every end, least idle first": in_window(nodes, by_least_idleness, 0),
                "the window": in_window(nodes, by_limits, POLL),
                "batches": in_batches(nodes),
            }.items():
                found[name].append(figures(nodes, turns))
        means = {name: [*map(statistics.fmean, zip(*runs))] for name, runs in found.items()}
        best = min(idle for name, (idle, *_others) in means.items() if name.startswith("knows"))
        print(f"{NODES} nodes, {title}:")
        for name, (idle, worst, days) in means.items():
            print(
                f"  {name}: {idle:.0f} idle node-hours ({idle / best:.2f} x), out once empty at "
                f"most {worst:.2f} x its change, {days:.1f} days"
            )


if __name__ == "__main__":
    main()
