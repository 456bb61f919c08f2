"""How hosts come out as text and as JSON."""

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.plan import Change, Finding
from ansible_collections.gpufleet.node.plugins.plugin_utils._inventory.host import Host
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


def test_a_notice_has_another_mark_than_what_is_wrong():
    host = amd("gpu1", findings=[Finding("reboot", "drift", "Reboot it.")])
    host.notice("A key expires.")
    host.stop("refused", "No such release.")
    assert table([host])[2:] == ["  ! Reboot it.", "  i A key expires.", "  ! No such release."]


@pytest.mark.parametrize(
    ("outcome", "state", "opening"),
    [
        ("would_change", {"version": "6.4.3", "wanted": "7.2.4"}, "ROCm 6.4.3 -> 7.2.4"),
        ("ok", {"version": None, "wanted": "7.2.4"}, "ROCm none -> 7.2.4"),
        ("would_change", {"version": "6.4.3", "wanted": None}, "ROCm 6.4.3 -> none"),
        ("would_change", {"version": "7.2.4", "wanted": "7.2.4"}, "rocm"),
        ("changed", {"before": "6.4.3", "version": "7.2.4"}, "ROCm 6.4.3 -> 7.2.4"),
        ("changed", {"before": None, "version": "7.2.4"}, "ROCm none -> 7.2.4"),
        ("changed", {"before": "6.4.3", "version": None}, "ROCm 6.4.3 -> none"),
        ("changed", {"before": "7.2.4", "version": "7.2.4"}, "rocm"),
        ("failed", {"before": "6.4.3", "version": None, "wanted": "7.2.4"}, "ROCm 6.4.3 -> 7.2.4"),
    ],
)
def test_rocms_first_change_line_opens_with_the_releases(outcome, state, opening):
    lines = table([amd("gpu1", outcome=outcome, changes=UPGRADE, state={"rocm": state})])
    assert lines[2] == f"  ~ {opening} (disturbs jobs): remove rocm-core"
    assert lines[3].startswith("  ~ rocm: install")


def test_handing_rocm_back_is_not_shown_as_its_removal():
    changes, state = {"rocm": [Change("remove", "a source")]}, {"rocm": {"version": "6.4.3"}}
    assert table([amd("gpu1", changes=changes, state=state)])[2] == "  ~ rocm: remove a source"


HELD = {"state": "drained", "holder": "roll", "reason": "T-1\x1b", "since": "2026-03-01T08:00:00Z"}
SERVING = {"state": "in_service", "holder": None, "reason": None, "since": None}


def test_the_scheduler_is_shown_for_a_node_out_of_service_and_else_among_the_details():
    hosts = [amd("gpu1", scheduler=HELD), amd("gpu2", scheduler=SERVING), amd("gpu3")]
    held = "  scheduler: drained, holder: roll, since: 2026-03-01T08:00:00Z, reason: T-1"
    assert [line for line in table(hosts) if "scheduler" in line] == [held]
    detailed = [line for line in table(hosts, details=True) if "scheduler" in line]
    assert detailed == [held, "  scheduler: in service"]
    assert [entry["scheduler"] for entry in document(hosts)["hosts"]] == [HELD, SERVING, None]


def test_every_node_that_is_out_of_service_is_named():
    hosts = [amd(f"{rack}-gpu", scheduler={**HELD, "holder": "other"}) for rack in "abcdefgh"]
    assert all(host.name in "".join(table(hosts)) for host in hosts)
