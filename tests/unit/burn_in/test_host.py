"""What a burn-in reads of its host: new errors, and which links are alike."""

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._acceptance.proof import Trial
from ansible_collections.gpufleet.node.plugins.module_utils._burn_in import trial
from ansible_collections.gpufleet.node.plugins.module_utils._burn_in.likeness import Likeness
from ansible_collections.gpufleet.node.plugins.module_utils._burn_in.traces import Traces
from ansible_collections.gpufleet.node.plugins.module_utils._health.check import check
from rig import health, machines
from rig.health import FIRST, SECOND, THIRD
from rig.kubernetes_requests import facts

RESET = f"amdgpu {SECOND}: amdgpu: GPU reset begin!. Source:  3"


def found(traces):
    return [(problem.address, problem.text) for problem in traces.new()]


@pytest.mark.parametrize(
    ("file", "before", "after", "said"),
    [
        ("ras/aca_umc", "ue: 0\nce: 7", "ue: 0\nce: 9", "correctable errors in umc: 2"),
        ("ras/aca_umc", "ue: 0\nde: 0", "ue: 0\nde: 1", "deferred errors in umc: 1"),
        (
            "aer_dev_correctable",
            *(health.aer("COR", n) for n in (4, 5)),
            "correctable PCIe errors: 1",
        ),
    ],
)
def test_a_new_error_counts_though_the_health_check_lets_it_pass(
    tmp_path, file, before, after, said
):
    machine = health.mi300x(tmp_path)
    machine.write(SECOND, {file: before})
    traces = Traces(str(tmp_path), [FIRST, SECOND, THIRD])
    assert found(traces) == []

    machine.write(SECOND, {file: after})

    assert found(traces) == [(SECOND, f"It has had new {said}.")]
    assert check(str(tmp_path)).healthy


def test_one_reset_counts_and_neither_an_earlier_one_nor_another_cards_does(tmp_path):
    health.mi300x(tmp_path)
    kernel = health.Kernel(tmp_path)
    kernel.log(RESET.replace(SECOND, FIRST))
    traces = Traces(str(tmp_path), [FIRST, SECOND])

    kernel.log(RESET, RESET, RESET.replace(SECOND, THIRD))

    assert found(traces) == [(SECOND, 'The kernel has logged "GPU reset begin!. Source:  3".')]


def test_only_direct_links_of_one_width_are_alike_within_a_host(tmp_path):
    """As on an MI250, whose dies have links of 50, 100 and 200 GB/s, and reach others in hops."""
    machine = machines.mi300x(tmp_path, gpus=5)
    machine.link_gpus(lambda _sender, receiver: {2: 50000, 3: 200000, 4: 0}.get(receiver))
    first, *others = facts(tmp_path)["devices"]

    paths = [Likeness(str(tmp_path), None).between(first, each) for each in others]

    ways = [f"{FIRST} to {each['address']}" for each in others[2:]]
    assert paths == ["XGMI of 50 GB/s", "XGMI of 200 GB/s", *ways]


def test_partitioned_gpus_are_another_kind_and_their_links_are_alike(tmp_path):
    machines.mi300x(tmp_path, gpus=2, partitions=2).link_gpus(lambda _sender, _receiver: 0)
    first, second = facts(tmp_path)["devices"]
    likeness = Likeness(str(tmp_path), "Dell PowerEdge XE9680")

    assert likeness.between(first, second) == "XGMI"
    assert "MI300X OAM [74a1], CPX/NPS1, in Dell PowerEdge XE9680" in likeness.kind(first)


def test_a_link_that_has_come_up_narrow_is_still_compared_with_its_slots_like(tmp_path):
    machine = health.mi300x(tmp_path)
    upstream, slot = health.behind_switch(machine, FIRST)
    machines.write(upstream / "current_link_width", 8)
    machines.write(slot / "max_link_speed", "32.0 GT/s PCIe")

    assert Likeness(str(tmp_path), None).slot({"address": FIRST}) == "x16 32.0 GT/s PCIe"


def test_apus_together_take_at_most_half_of_the_hosts_free_memory(monkeypatch):
    monkeypatch.setattr(trial.sysfs, "read_pairs", lambda *_: {"MemAvailable": "524288000 kB"})
    apu = {"device_id": "74a0", "integrated": False}

    assert trial._most_memory(apu, [Trial(apu, numbers=[0])] * 4) == 62.5 * 2**30
