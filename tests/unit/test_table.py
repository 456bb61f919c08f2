"""How hosts come out as text and as JSON."""

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._core.plan import Change
from ansible_collections.gpufleet.node.plugins.plugin_utils._fleet.host import Host
from ansible_collections.gpufleet.node.plugins.plugin_utils._report.document import document
from ansible_collections.gpufleet.node.plugins.plugin_utils._report.table import fold, table, totals

UPGRADE = {
    "rocm": [
        *(Change("install", f"package-{number}") for number in range(11)),
        Change("remove", "rocm-core", disruptive=True),
    ]
}


def amd(name, product="AMD Instinct MI300X", **fields):
    return Host(name, vendor="amd", models={product: 8}, **fields)


@pytest.mark.parametrize("pattern", ["gpu{:04}.example.org", "{:x}-node"])
def test_a_thousand_identical_hosts_fit_a_few_lines(pattern):
    assert len(table([amd(pattern.format(number)) for number in range(1000)], details=True)) <= 5


def test_a_host_that_is_not_as_asked_is_named_in_one_piece():
    names = [f"{rack}-gpu-node.row-7.{'datacenter.' * 9}example.org" for rack in "abcdefgh"]
    lines = table([amd(name, outcome="would_change", changes=UPGRADE) for name in names])
    assert all(any(name in line for line in lines) for name in names)


def test_no_line_is_too_wide_or_steers_the_terminal():
    host = amd("gpu\x1b1", "\x1b[2J\r\u202e" + "x" * 200)
    host.stop("failed", "\x1b]0;title\x07 " + "long " * 80 + "\nlog" * 50 + "\nthe cause")
    lines = table([host])
    assert all(len(line) <= 100 and line.isprintable() for line in lines)
    assert lines[-1].strip() == "the cause"
    assert len(lines) < 25


def test_a_plan_is_shown_in_full_with_what_disturbs_jobs():
    quiet = amd("gpu2", outcome="would_change", changes={"rocm": UPGRADE["rocm"][:1]})
    hosts = [amd("gpu1", outcome="would_change", changes=UPGRADE), quiet]
    text = " ".join(" ".join(table(hosts) + totals(hosts)).split())
    assert "~ rocm (disturbs jobs): remove rocm-core ~ rocm: install package-0, package-1," in text
    assert "package-10" in text
    assert text.endswith("Hosts: 2 would change The changes would disturb running jobs on: gpu1")


def test_changes_that_are_done_are_counted_and_are_no_drift():
    host = amd("gpu1", outcome="changed", changes=UPGRADE)
    assert "  ~ rocm: install package-0 and 10 more" in table([host])
    assert not document([host])["drift"]


def test_the_json_is_complete_however_many_changes_there_are():
    [entry] = document([amd("gpu1", changes=UPGRADE)])["hosts"]
    [finding] = entry["findings"]
    assert (entry["outcome"], entry["drift"], finding["kind"]) == ("drifted", True, "rocm")
    assert all(str(change) in finding["message"] for change in UPGRADE["rocm"])
    assert [change["disruptive"] for change in entry["changes"]] == [False] * 11 + [True]


def test_names_fold_only_where_they_are_consecutive():
    names = ["gpu9", "gpu10", "gpu11", "gpu13", "login", "a1.x", "a2.x", "a3.y"]
    assert fold(names) == ["a[1:2].x", "a3.y", "gpu9", "gpu[10:11]", "gpu13", "login"]
