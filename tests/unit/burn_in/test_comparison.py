"""Which GPUs a burn-in calls slow."""

import pytest

from ansible_collections.gpufleet.node.plugins.plugin_utils._burn_in import comparison
from rig.burn_in import ADDRESSES, FROM_HOST, MEMORY, TO_PEER, Fleet, failed, names, some_slow

A, B, C = ADDRESSES[:3]


def test_over_1000_noisy_hosts_every_slow_gpu_is_found_and_no_healthy_one_fails():
    hosts = names(1000)
    slow = some_slow(hosts, 200)
    slow |= {(hosts[7], address, FROM_HOST): 0.9 for address in ADDRESSES}

    assert failed(Fleet(slow, spread=0.01).burn_in(hosts)) == {key[:2] for key in slow}


def test_a_slow_gpu_is_named_with_its_serial_number_figure_and_medians():
    host, *_others = Fleet({("gpu0001", B, MEMORY): 0.9}, noise=0).burn_in(names(3))

    assert host.causes == [
        f"AMD Instinct MI300X at {B} (serial number {host.gpus[1].serial_number}): It is 10% slow "
        "in memory bandwidth: 3,759.3 GB/s, against a median of 4,177.0 for the host's other GPUs "
        "and 4,177.0 for like hosts."
    ]
    assert host.notes == []


@pytest.mark.parametrize("gpus", [4, 8])
@pytest.mark.parametrize("measure", [MEMORY, FROM_HOST, TO_PEER])
def test_in_a_fleet_of_one_it_is_found_and_its_neighbours_pass(measure, gpus):
    (host,) = hosts = Fleet({("one", B, measure): 0.9}, gpus=gpus).burn_in(["one"])

    assert failed(hosts) == {("one", B)}
    assert "too few like hosts" in " ".join(host.notes)


def test_one_slow_link_fails_its_two_ends():
    hosts = Fleet({("one", A, C): 0.5, ("one", C, A): 0.5}).burn_in(["one"])

    assert failed(hosts) == {("one", A), ("one", C)}
    assert f"in copies from {A} to {C}" in hosts[0].causes[0]


def test_a_gpu_that_is_slow_only_to_receive_is_blamed_and_not_those_that_send():
    slow = {("one", sender, B): 0.8 for sender in ADDRESSES}

    assert failed(Fleet(slow).burn_in(["one"])) == {("one", B)}


def test_a_host_that_is_slow_throughout_is_found_by_the_results_of_earlier_runs():
    fleet = Fleet({("repaired", address, MEMORY): 0.9 for address in ADDRESSES})
    earlier = fleet.burn_in(["one", "two", "repaired"])

    assert len(failed(fleet.burn_in(["repaired"], earlier))) == 8
    # Its own earlier figures are no company.
    assert not failed(fleet.burn_in(["repaired"], earlier[1:]))


def test_an_outlier_that_is_fast_the_second_time_passes():
    first = Fleet({("one", B, MEMORY): 0.8}, noise=0).measure("one")

    assert not failed(Fleet(noise=0).judge([first]))
    figure = first.gpus[1].figures[0]
    assert (figure.gb_per_s, figure.measured_twice, figure.slow) == (4177, True, False)


def test_an_outlier_that_could_not_be_measured_again_does_not_pass():
    fleet = Fleet({("one", B, MEMORY): 0.8})
    host, again = fleet.measure("one"), fleet.measure("one", only=["none"])
    again.problems.append("Cut short.")

    comparison.compare([host], [])
    comparison.conclude(host, again)

    assert host.causes == ["Cut short."]


@pytest.mark.parametrize("gpus", [1, 2])
def test_with_too_few_to_compare_it_says_so_and_fails_none(gpus):
    hosts = Fleet({("one", A, MEMORY): 0.5}, gpus=gpus).burn_in(["one", "two"])

    assert not failed(hosts)
    assert hosts[0].notes[0].startswith("There are too few like GPUs to compare memory bandwidth")


def test_other_kinds_of_gpu_and_links_that_differ_by_design_are_not_compared():
    fleet = Fleet({("old", address, MEMORY): 0.4 for address in ADDRESSES})
    fleet.slow |= {(host, A, FROM_HOST): 0.5 for host in names(3)}
    hosts = [fleet.measure(name) for name in (*names(3), "old")]
    for gpu in hosts[-1].gpus:
        gpu.kind = "AMD Instinct MI210"
    for host in hosts:
        host.gpus[0].figures[1].path = "x8"

    assert not failed(fleet.judge(hosts))
