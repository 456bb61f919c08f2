"""The odd one out: who is named, who is not, and how long the table gets."""

import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.node.plugins.module_utils._base.plan import Change, Finding
from ansible_collections.gpufleet.node.plugins.plugin_utils._inventory.host import Host
from ansible_collections.gpufleet.node.plugins.plugin_utils._report.comparison import compare
from ansible_collections.gpufleet.node.plugins.plugin_utils._report.document import document
from ansible_collections.gpufleet.node.plugins.plugin_utils._report.majority import Unit, judge
from ansible_collections.gpufleet.node.plugins.plugin_utils._report.table import table

TUNED = {"iommu": "pt", "numa_balancing": "off"}
UNTUNED = {**TUNED, "iommu": "translated"}


def devices(letters, parts, **model):
    """A letter is the version of all of one device's parts. `?` is not known."""
    return [
        {
            **{"pci_id": "1002:74a1", "revision": "00", "board_id": "1002:74a1", **model},
            "versions": {} if letter == "?" else dict.fromkeys(parts, letter),
            "addresses": [f"0{n}:00.0" for n, each in enumerate(letters) if each == letter],
        }
        for letter in dict.fromkeys(letters)
    ]


def host(gpus="AAAAAAAA", *, nics="", bios="1.1", server="S", parts=("vbios",), model=(), **more):
    kernel = {"running": more.pop("kernel", "6.8"), "next": more.pop("next", None)}
    kernel["reboot_due_for"] = more.pop("due", [])
    state = {"kernel": kernel, "rocm": more.pop("rocm", {})}
    if settings := more.pop("tuning", None):
        state["gpu_tuning"] = {"settings": settings, "reboot_required": more.pop("waits", False)}
    return {
        "vendor": "amd",
        "models": {"MI300X": len(gpus)},
        "drivers": ["amdgpu 6.12.12"],
        "cards": {f"0{n}:00.0": None for n in range(len(gpus))},
        "state": state,
        "firmware": {
            "server_model": server,
            "bios_version": bios,
            "gpus": devices(gpus, parts, **dict(model)),
            "nics": devices(nics, ["firmware"], board_id="MT_1"),
        },
        **more,
    }


def named(fields):
    return [Host(f"gpu{number:04}", **each) for number, each in enumerate(fields)]


def entries(*fields):
    hosts = named(fields)
    return document(compare(hosts).in_full(hosts))["hosts"]


def said(*fields):
    """Each host's findings, as `kind: message`."""
    return [[f"{f['kind']}: {f['message']}" for f in each["findings"]] for each in entries(*fields)]


def shown(fields):
    comparison = compare(hosts := named(fields))
    return table(comparison.in_brief(hosts), details=True) + comparison.split_lines()


@pytest.mark.parametrize(
    ("odd", "words"),
    [
        (
            {"gpus": "BBBBBBBB"},
            "firmware: Its 8 GPUs have vbios B, where 2 of 3 like hosts have A.",
        ),
        (
            {"gpus": "AABAAAAA"},
            "firmware: The GPU at 02:00.0 has vbios B, where 7 of the 8 in this",
        ),
        (
            {"gpus": "BBBA"},
            "firmware: The GPUs at 00:00.0, 01:00.0 and 02:00.0 have vbios B, where",
        ),
        (
            {"gpus": "AB"},
            "firmware: The GPU at 01:00.0 has vbios B, where 2 of 3 like hosts have A",
        ),
        ({"nics": "BB"}, "firmware: Its 2 RDMA NICs of type MT_1 have firmware B, where 2 of 3"),
        ({"bios": "1.3"}, "firmware: It has BIOS 1.3, where 2 of 3 like hosts have 1.1."),
        ({"kernel": "6.5"}, "firmware: It has kernel 6.5, where 2 of 3 like hosts have 6.8."),
        ({"tuning": UNTUNED}, "tuning: It has iommu translated, where 2 of 3 like hosts have pt."),
        ({"bios": "1.3", "drivers": ["amdgpu 6.12.12", "vfio-pci"]}, "firmware: It has BIOS 1.3"),
    ],
)
def test_the_odd_one_is_named_once_with_both_values(odd, words):
    usual = {"nics": "AA", "tuning": TUNED}
    first, second, [finding] = said(host(**usual), host(**usual), host(**usual | odd))
    assert (first, second) == ([], [])
    assert finding.startswith(words)


@pytest.mark.parametrize(("usual", "other"), [(1, 1), (3, 2), (13, 7)])
def test_without_two_thirds_every_host_has_a_notice_and_none_has_drifted(usual, other):
    for entry in entries(*[host()] * usual, *[host("BBBBBBBB")] * other):
        [notice] = entry["findings"]
        assert not entry["drift"]
        assert f"no clear majority for vbios: A on {usual} host" in notice["message"]


def test_a_gpu_is_named_against_its_neighbours_alone_and_in_a_split_fleet():
    [[alone]] = said(host("AAAB"))
    [also, split], [same_split] = said(host("AAAB"), host("BBBB"))
    assert alone == also
    assert alone.startswith("firmware: The GPU at 03:00.0 has vbios B, where 3 of the 4")
    assert split == same_split


def test_devices_that_are_evenly_split_are_a_notice():
    [[notice]] = said(host(nics="AB"))
    assert notice.startswith("notice: Its RDMA NICs of type MT_1 have no clear majority")
    assert "A on 00:00.0; B on 01:00.0." in notice


def test_many_parts_of_many_gpus_are_one_short_finding_that_starts_with_the_vbios():
    parts = [*(f"part{number}" for number in range(14)), "vbios"]
    *_usual, [finding] = said(*(host(letter * 8, parts=parts) for letter in "AAB"))
    assert "have vbios B" in finding
    assert "and 12 more" in finding
    assert len(finding) < 250


def test_a_large_host_does_not_outvote_small_ones():
    assert [bool(each) for each in said(host("A"), host("A"), host("B" * 8))] == [
        False,
        False,
        True,
    ]


@pytest.mark.parametrize(
    "other",
    [
        host("????????", bios=None),
        host("BBBBBBBB", bios="1.3", server="T"),
        host("BBBBBBBB", bios="1.3", drivers=["amdgpu 6.16.6"]),
        host("BBBBBBBB", bios="1.3", model={"pci_id": "1002:74b5"}),
        host("BBBBBBBB", bios="1.3", model={"revision": "01"}),
        host("BBBBBBBB", bios="1.3", outcome="unreachable"),
        host("BBBBBBBB", model={"board_id": "1da2:e387"}),
        host("BBBBBBBB", rocm={"version": "6.4.3"}),
        host("BBBBBBBB", rocm={"reboot_required": True}),
        host("BBBBBBBB", due=["linux-firmware"]),
        host("????????", kernel="6.5", drivers=["vfio-pci"]),
        host("AAAAAAAB", cards={"00:00.0": None}),  # The last does not count.
        host(firmware=None),
    ],
)
def test_what_is_unlike_or_not_known_is_neither_odd_nor_a_vote(other):
    assert not any(said(host(), host(), other))
    assert not any(said(host(), other, other))


@pytest.mark.parametrize("fields", [{"server": None}, {"gpus": "", "vendor": "cpu"}])
def test_hosts_without_a_server_model_or_a_gpu_are_not_compared(fields):
    assert not any(said(*(host(bios=bios, **fields) for bios in "112")))


def test_the_kernels_own_driver_goes_by_the_kernel():
    old, new = (host(x * 8, kernel=x, drivers=["amdgpu"]) for x in "AB")
    *_usual, [finding] = said(old, old, new)
    assert "It has kernel B" in finding


def test_a_kernel_is_not_odd_where_the_reboots_that_are_due_end_the_difference():
    waiting, done = host(kernel="6.5", next="6.8"), host(kernel="6.8", next="6.8")
    assert not any(said(waiting, waiting, done) + said(waiting, done, done))
    assert said(done, done, host(kernel="6.5", next="6.6"))[2]


@pytest.mark.parametrize(
    "cause",
    [
        {"changes": {"gpu_tuning": [Change("a", "b")]}},
        {"findings": [Finding("tuning", "drift", "")]},
        {"waits": True},
    ],
)
def test_a_host_with_tuning_drift_is_not_named_again_and_has_no_vote(cause):
    tuned, behind = host(tuning=TUNED), host(tuning=UNTUNED, **cause)
    assert not compare(named([tuned, tuned, behind])).findings
    assert not compare(named([tuned, behind, behind])).findings


def test_the_json_has_the_settings_and_their_reboot():
    waiting = host(tuning=TUNED, waits=True, rocm={"reboot_required": False})
    found = [(each["tuning"], each["reboot_required"]) for each in entries(waiting, host())]
    assert found == [(TUNED, True), (None, None)]


def one_odd_gpu(number):
    return host("A" * (number % 8) + chr(0x100 + number) + "A" * (7 - number % 8))


@pytest.mark.parametrize(
    ("odd", "make", "most"),
    [
        (3, one_odd_gpu, 25),
        (500, lambda _number: host("B" * 8, bios="1.3"), 12),
        (300, lambda _number: host("B" * 8), 40),
        (300, one_odd_gpu, 90),
        (1000, lambda number: host(bios=str(number)), 9),
        (1000, lambda number: host(bios=str(number % 2), server=str(number // 2)), 24),
        (1000, lambda number: host(f"A{chr(0x100 + number)}", server=None), 60),
    ],
)
def test_the_table_stays_short_on_a_thousand_hosts(odd, make, most):
    fields = [*map(make, range(odd)), *[host()] * (1000 - odd)]
    random.Random(1).shuffle(fields)
    assert len(shown(fields)) <= most


def test_what_the_table_leaves_out_still_drifts_and_is_in_the_json():
    fields = [one_odd_gpu(number) for number in range(20)]
    assert all(f"vbios {chr(0x100 + n)}" in finding for n, [finding] in enumerate(said(*fields)))
    rows = [line for line in shown(fields) if "MI300X" in line]
    assert len(rows) == 9
    assert all(row.endswith("drifted") for row in rows)


def test_notices_do_not_crowd_a_finding_out_of_the_table():
    torn = [host(f"A{letter}", server=None) for letter in "BCDEFGHIJ" * 2]
    assert any("has vbios Z" in line for line in shown([*torn, host("AAZ")]))


def test_text_from_a_host_does_not_steer_the_terminal():
    hostile = "\x1b[2J\r\u202e"
    lines = shown([host(server=hostile, bios=hostile), host(f"AA{hostile[0]}", server=hostile)])
    assert "no clear majority" in " ".join(" ".join(lines).split())
    assert all(line.isprintable() for line in lines)


FLEETS = st.lists(
    st.lists(st.dictionaries(st.sampled_from("xy"), st.sampled_from("AAAB")), max_size=4),
    max_size=7,
)


def units(fleet, copies=1):
    return {
        str(name): [Unit(values, [str(at)] * copies) for at, values in enumerate(each)]
        for name, each in enumerate(fleet)
    }


def odd_ones(hosts):
    return {
        (name, address, each.part, each.usual.value)
        for name, cases in judge(hosts).odd.items()
        for differences, addresses in cases.items()
        for address in addresses
        for each in differences
    }


@given(FLEETS)
def test_order_size_and_unknown_values_change_no_verdict(fleet):
    hosts = units(fleet)
    expected = odd_ones(hosts)
    assert odd_ones({name: each[::-1] for name, each in reversed(hosts.items())}) == expected
    assert odd_ones(hosts | units(fleet[:1], copies=9)) == expected
    assert odd_ones(units([*([*each, {}] for each in fleet), [{}]])) == expected


@given(FLEETS)
def test_every_disagreement_is_said_and_no_agreement(fleet):
    verdict = judge(hosts := units(fleet))
    parts = {part for _name, _address, part, _usual in odd_ones(hosts)}
    parts |= {*verdict.splits, *(part for torn in verdict.torn.values() for part in torn)}
    values = {item for each in fleet for device in each for item in device.items()}
    assert parts == {part for part, n in Counter(part for part, _value in values).items() if n > 1}
    for cases in verdict.odd.values():
        addresses = [address for each in cases.values() for address in each]
        assert len(addresses) == len(set(addresses))


@given(FLEETS)
def test_following_the_findings_ends_them(fleet):
    """Mending a host can give it a vote, and so make a majority, but never undo one."""
    fleet = [[dict(device) for device in each] for each in fleet]
    for _round in range(2):
        for name, address, part, usual in odd_ones(units(fleet)):
            fleet[int(name)][int(address)][part] = usual
    assert not odd_ones(units(fleet))
