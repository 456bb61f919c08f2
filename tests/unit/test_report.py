"""The report and site.yml's table, on replayed machines that are reached without SSH."""

import json
import re
import sys

import jmespath
import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._report.collect import fleet_report
from ansible_collections.gpufleet.node.plugins.module_utils._report.table import fleet_table, fold
from rig import machines
from rig.playbook import play
from rig.shell import PROJECT

REPORT = "gpufleet.node.report"
DOWN = {"ansible_host": "127.0.0.1", "ansible_port": 9}  # nothing listens there


def local(machine, **variables):
    return {
        "ansible_connection": "local",
        "ansible_python_interpreter": sys.executable,
        "ansible_become": False,
        "gpu_sysroot": str(machine.root),
        **variables,
    }


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    root = tmp_path_factory.mktemp("fleet")
    healthy = local(machines.h100(root / "h100"))
    odd = machines.mi210(root / "odd")
    odd.write("0000:23:00.0", {"product_name": "{{ 6 * 7 }}"})
    machines.write(odd.root / "proc/cmdline", "modprobe.blacklist=amdgpu")
    return {
        **{f"nv0{number}": healthy for number in (1, 2, 3)},
        "vf": local(machines.azure_mi300x_vf(root / "vf"), gpu_report_expected_gpus="16"),
        "odd": local(odd, rocm_state="purged"),
        "typo": {**healthy, "gpu_sysroot": str(root / "nowhere")},
        "down": DOWN,
    }


@pytest.fixture(scope="module")
def reported(fleet, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "fleet.json"
    run = play(fleet, "-e", f"gpu_report_json={path}", playbook=REPORT)
    return run, json.loads(path.read_text())


def test_every_host_is_listed_with_its_findings(reported):
    run, report = reported
    kinds = {
        host["host"]: [found["kind"] for found in host["findings"]] for host in report["hosts"]
    }
    assert kinds == {
        **{name: [] for name in ("nv01", "nv02", "nv03")},
        "vf": ["no_driver", "gpu_count"],
        "odd": ["failure", "notice"],
        "typo": ["failure"],
        "down": ["unreachable"],
    }
    assert "nv[01:03] nvidia 4 NVIDIA H100 SXM5 80GB - driver: nvidia" in run.text
    assert run.changed == 0


def test_text_from_a_host_stays_text(reported, fleet):
    run, report = reported
    assert "{{ 6 * 7 }}" in jmespath.search("hosts[?host=='odd'].models | [0]", report)
    assert "1 x {{ 6 * 7 }}" in run.text
    assert "1 x {{ 6 * 7 }}" in play({"odd": fleet["odd"]}, fails=True).text


def test_the_json_keeps_the_form_of_version_1(reported):
    _run, report = reported
    documented = re.findall(
        r"^\| `hosts\[\]\.(\w+)`", (PROJECT / "docs/report.md").read_text(), re.M
    )
    assert (report["format_version"], report["drift"]) == (1, True)
    assert all(list(host) == documented for host in report["hosts"])


def test_the_documented_queries_find_something(reported):
    queries = re.findall(
        r"^\| .* \| `(hosts.*)` \|$", (PROJECT / "docs/report.md").read_text(), re.M
    )
    assert len(queries) >= 3
    for query in queries:
        assert jmespath.search(query, reported[1]), query


def test_strict_mode_fails_on_drift_only(fleet):
    strict = ("-e", "gpu_report_strict=true")
    play({"nv01": fleet["nv01"]}, *strict, playbook=REPORT)
    assert "Unreachable" in play({"down": DOWN}, *strict, playbook=REPORT, fails=True).text


def test_site_lists_failed_and_unreachable_hosts_and_still_fails(fleet):
    run = play({name: fleet[name] for name in ("nv01", "typo", "down")}, fails=True)
    assert "typo - - - - ! Failed: The sysroot" in run.text
    assert "down - - - - ! Unreachable" in run.text


def report_of(names, product="AMD Instinct MI300X", **variables):
    device = {
        "product_name": product,
        "integrated": False,
        "driver": "amdgpu",
        "driver_version": None,
    }
    gpu = {"vendor": "amd", "devices": [device] * 8, "warnings": []}
    host = {"ansible_facts": {"gpu": gpu}, "__gpu_report_expected": 0, **variables}
    return fleet_report(names, dict.fromkeys(names, host), names)


@pytest.mark.parametrize("pattern", ["gpu{:04}.example.org", "{:x}-node"])
def test_a_thousand_identical_hosts_fit_a_few_lines(pattern):
    lines = fleet_table(report_of([pattern.format(number) for number in range(1000)]), details=True)
    assert len(lines) <= 5


def test_no_line_is_too_wide_or_steers_the_terminal():
    failure = {"__gpu_failures": ["\x1b]0;title\x07 " + "long " * 80]}
    lines = fleet_table(report_of(["h" * 120], "\x1b[2J\r\u202e" + "x" * 200, **failure))
    assert all(len(json.dumps(line)) + 9 <= 100 and line.isprintable() for line in lines)


def test_mixed_packages_and_a_due_reboot_are_drift():
    look = {"host": {"rocm_releases": ["6.2.4", "6.4.3"], "reboot_required": True}}
    [host] = report_of(["a"], __gpu_report_look=look)["hosts"]
    assert [finding["kind"] for finding in host["findings"]] == ["mixed_rocm", "reboot"]


def test_names_fold_only_where_they_are_consecutive():
    names = ["gpu9", "gpu10", "gpu11", "gpu13", "login", "a1.x", "a2.x", "a3.y"]
    assert fold(names) == ["a[1:2].x", "a3.y", "gpu9", "gpu[10:11]", "gpu13", "login"]
