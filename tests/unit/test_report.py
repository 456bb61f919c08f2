"""The report, on replayed machines that are reached without SSH. It changes nothing here."""

import json
import os
import re
import sys
from datetime import datetime, timedelta, timezone

import jmespath
import pytest

from rig import firmware, machines, tuning
from rig.playbook import play, write_play
from rig.shell import PROJECT

REPORT = "gpufleet.node.report"
STRICT = ("-e", "gpu_report_strict=true")
SHOW_STATS = {"ANSIBLE_SHOW_CUSTOM_STATS": "true"}
DOWN = {"ansible_host": "127.0.0.1", "ansible_port": 9}  # nothing listens there
LOCAL = {
    "ansible_connection": "local",
    "ansible_python_interpreter": sys.executable,
    "ansible_become": False,
}


def local(machine, **variables):
    return {**LOCAL, "gpu_sysroot": str(machine.root), **variables}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    root = tmp_path_factory.mktemp("fleet")
    healthy = local(machines.h100(root / "h100"))
    odd = machines.mi210(root / "odd")
    odd.write("0000:23:00.0", {"product_name": "{{ 6 * 7 }}"})
    machines.write(odd.root / "proc/cmdline", "modprobe.blacklist=amdgpu")
    mixed = machines.mi300x(root / "mixed", gpus=7).add("0000:f0:00.0", "10de:2330", "0302")
    stuck = machines.mi210(root / "stuck")
    os.mkfifo(stuck.device("0000:23:00.0") / "product_name")
    sick = machines.mi210(root / "sick")
    sick.write("0000:83:00.0", {"ras/umc_err_count": "ue: 1\nce: 0"})
    return {
        "stuck": local(stuck),
        "sick": local(sick),
        "nv01": {**healthy, "gpu_expected_gpus": None},
        "nv02": {**healthy, "gpu_expected_gpus": ""},
        "nv03": {**healthy, "gpu_expected_gpus": " 4 ", "ROCM_VERSION": "6.4.3"},
        "8x": {**healthy, "gpu_expected_gpus": "8x"},
        "vf": local(machines.azure_mi300x_vf(root / "vf"), gpu_expected_gpus="16"),
        "mixed": local(mixed, gpu_vendor="amd", gpu_expected_gpus=8),
        "odd": local(odd, rocm_state="purged"),
        "typo": {**healthy, "gpu_sysroot": str(root / "nowhere")},
        "down": DOWN,
    }


@pytest.fixture(scope="module")
def reported(fleet, tmp_path_factory):
    """In check mode, and with a relative path for the JSON."""
    folder = tmp_path_factory.mktemp("report")
    arguments = ("--check", "-e", "gpu_report_json=fleet.json")
    env = {"ANSIBLE_CONFIG": str(PROJECT / "ansible.cfg")}
    run = play(fleet, *arguments, playbook=REPORT, cwd=folder, env=env)
    assert f"The report is in {folder}/fleet.json" in run.text
    return run, json.loads((folder / "fleet.json").read_text())


def entry(report, name):
    return jmespath.search(f"hosts[?host=='{name}'] | [0]", report)


def stats(run):
    return json.loads(run.text.partition(" RUN: ")[2])


def test_every_host_is_listed_with_its_outcome_and_findings(reported):
    run, report = reported
    found = {
        host["host"]: (host["outcome"], {each["kind"] for each in host["findings"]} - {"notice"})
        for host in report["hosts"]
    }
    assert found == {
        **{name: ("ok", set()) for name in ("nv01", "nv02", "nv03")},
        "sick": ("drifted", {"health"}),
        "8x": ("refused", {"failure"}),
        "vf": ("drifted", {"no_driver", "gpu_count"}),
        "mixed": ("drifted", {"gpu_count"}),
        "odd": ("refused", {"failure"}),
        "stuck": ("failed", {"failure"}),
        "typo": ("failed", {"failure"}),
        "down": ("unreachable", {"unreachable"}),
    }
    assert re.search(r"^nv\[01:03\] +nvidia +4 +NVIDIA H100 SXM5 80GB +- +ok$", run.output, re.M)
    assert run.changed == 0


@pytest.mark.parametrize(
    "cause",
    [
        "gpu_expected_gpus is '8x'",
        "7 GPUs found, 8 expected",
        "product_name hangs",
        "rocm_state",
    ],
)
def test_the_table_names_the_real_cause(reported, cause):
    assert cause in reported[0].summary


def test_a_misspelt_variable_gets_a_warning(reported):
    assert "variable ROCM_VERSION. Did you mean rocm_version?" in reported[0].text


def test_text_from_a_host_stays_text(reported):
    run, report = reported
    assert "{{ 6 * 7 }}" in entry(report, "odd")["models"]
    assert "1 x {{ 6 * 7 }}" in run.summary


def test_the_json_keeps_the_form_of_version_1(reported):
    _run, report = reported
    documented = re.findall(
        r"^\| `hosts\[\]\.(\w+)`", (PROJECT / "docs/reference/report.md").read_text(), re.M
    )
    assert (report["format_version"], report["drift"]) == (1, True)
    assert all(list(host) == documented for host in report["hosts"])


def test_the_table_and_the_json_give_the_same_time(reported):
    run, report = reported
    time = datetime.strptime(report["time"], "%Y-%m-%dT%H:%M:%S%z")
    assert abs(datetime.now(timezone.utc) - time) < timedelta(minutes=20)
    assert f"Time: {report['time']}" in run.summary


def test_the_documented_queries_find_something(reported):
    queries = re.findall(
        r"^\| .* \| `(hosts.*)` \|$", (PROJECT / "docs/reference/report.md").read_text(), re.M
    )
    assert len(queries) >= 3
    for query in queries:
        assert jmespath.search(query, reported[1]), query


def test_a_strict_report_passes_without_drift_and_says_when_it_checked_nothing(tmp_path):
    run = play({"gpu1": local(machines.mi210(tmp_path))}, *STRICT, playbook=REPORT)
    assert "checked: hardware only" in run.summary
    assert "Nothing but the hardware was checked" in run.summary


def test_a_strict_report_names_the_odd_one_out_across_batches(tmp_path):
    usual, odd = (firmware.server(tmp_path / name, gpus=2, nics=1) for name in ("usual", "odd"))
    for machine, kernel, line in ((usual, "6.8.0-51", "iommu=pt"), (odd, "6.8.0-45", "ro")):
        tuning.untuned(machine.root, line)
        machines.write(machine.root / "proc/sys/kernel/osrelease", kernel)
    firmware.write_dmi(odd, bios_version="{{ 6 * 7 }}")
    hosts = {"gpu1": local(odd), "gpu2": local(usual), "gpu3": local(usual)}
    role = {"role": "gpufleet.node.gpu_report", "gpu_report_json": str(tmp_path / "fleet.json")}
    playbook = write_play(tmp_path, {"serial": 2, "roles": [role]})
    run = play(hosts, *STRICT, playbook=playbook, fails=True)

    assert "! It has BIOS {{ 6 * 7 }}, where 2 of 3 like hosts have 1.1." in run.summary
    assert "! It has kernel 6.8.0-45, where 2 of 3 like hosts have 6.8.0-51." in run.summary
    assert "! It has iommu unset, where 2 of 3 like hosts have pt." in run.summary
    assert run.summary.count("i It lacks what AMD requires: pci=realloc=off") == 2
    report = json.loads((tmp_path / "fleet.json").read_text())
    for kind in ("firmware", "tuning"):
        assert jmespath.search(f"hosts[?findings[?kind=='{kind}']].host", report) == ["gpu1"]
    assert entry(report, "gpu2")["firmware"]["gpus"][0]["versions"]["vbios"] == firmware.VBIOS


def test_the_json_can_go_to_standard_output(fleet, tmp_path):
    (tmp_path / "stdout").symlink_to("/proc/self/fd/1")  # as /dev/stdout is
    host = {**fleet["nv01"], "gpu_report_json": str(tmp_path / "stdout")}
    output = play({"nv01": host}, playbook=REPORT).output
    assert entry(json.loads(re.search(r"^\{$.*^\}$", output, re.M | re.S)[0]), "nv01")


def test_an_ini_inventory_means_what_was_typed_wherever_it_was_typed(fleet, tmp_path):
    inventory = f"""
        [login]
        login1 gpu_sysroot={fleet["nv01"]["gpu_sysroot"]}
        [gpu]
        gpu1 rocm_version=6.10
        gpu2 rocm_version=none
        [gpu:vars]
        gpu_sysroot={machines.mi210(tmp_path / "mi210").root}
        gpu_report_strict=true
        gpu_report_json={tmp_path}/fleet.json
        [all:vars]
    """ + "\n".join(f"{name}={value}" for name, value in LOCAL.items())
    assert "The fleet has drifted" in play(inventory, playbook=REPORT, fails=True).text

    _login, six_ten, unpinned = json.loads((tmp_path / "fleet.json").read_text())["hosts"]
    assert (six_ten["outcome"], six_ten["rocm_wanted"]) == ("refused", None)
    assert "6.10" in six_ten["findings"][0]["message"]
    assert (unpinned["outcome"], unpinned["checked"]) == ("ok", [])


@pytest.mark.parametrize(
    ("inventory", "arguments", "cause"),
    [
        ("[gpu]", (), "The inventory has no hosts"),
        ("[gpu]", ("--limit=gpu",), "The inventory has no hosts"),
        ("gpu1 ansible_host=127.0.0.1 ansible_port=9\n[gpu", (), "did not parse"),
    ],
)
def test_a_strict_report_fails_on_an_empty_or_broken_inventory(inventory, arguments, cause):
    assert cause in play(inventory, *STRICT, *arguments, playbook=REPORT, fails=True).text


def test_the_role_reports_once_under_serial_and_takes_the_profiles_parameters(fleet, tmp_path):
    role = {
        "role": "gpufleet.node.gpu_report",
        "gpu_report_json": str(tmp_path / "fleet.json"),
        "gpu_sysroot": str(machines.mi210(tmp_path / "mi210").root),
        "rocm_exporter_enabled": True,
        "rocm_exporter_mode": "htp",
    }
    hosts = {"down": DOWN, "gpu1": LOCAL, "gpu2": LOCAL}
    run = play(hosts, playbook=write_play(tmp_path, {"serial": 1, "roles": [role]}))

    assert run.text.count("HOST VENDOR") == 1
    assert "rocm_exporter_mode is 'htp'" in run.summary
    report = json.loads((tmp_path / "fleet.json").read_text())
    assert jmespath.search("hosts[].checked", report) == [[], ["rocm_exporter"], ["rocm_exporter"]]


def test_site_lists_failed_and_unreachable_hosts_and_fails_only_those(fleet, tmp_path):
    """None has an AMD GPU, so site.yml has nothing to change on this machine."""
    later = {"hosts": "all", "gather_facts": False, "tasks": [{"debug": {"msg": "Still here"}}]}
    playbook = tmp_path / "playbook.yml"
    playbook.write_text(json.dumps([{"import_playbook": "gpufleet.node.site"}, later]))
    hosts = {name: fleet[name] for name in ("down", "typo", "nv01")}
    arguments = ("--check", "-e", f"gpu_report_json={tmp_path}/r.json")
    run = play(hosts, *arguments, playbook=playbook, fails=True, env=SHOW_STATS)

    outcomes = {"down": "unreachable", "typo": "failed", "nv01": "ok"}
    report = json.loads((tmp_path / "r.json").read_text())
    assert {host["host"]: host["outcome"] for host in report["hosts"]} == outcomes
    assert stats(run) == {"gpu_outcomes": outcomes}
    assert "typo - - - - failed ! The sysroot" in run.summary
    assert "down - - - - unreachable ! Unreachable" in run.summary
    assert (run.count("failed"), run.count("unreachable"), run.text.count("Still here")) == (
        1,
        1,
        1,
    )


def test_site_fails_but_publishes_the_outcomes_when_the_json_cannot_be_written(fleet, tmp_path):
    os.mkfifo(tmp_path / "unread")
    host = {**fleet["nv01"], "gpu_report_json": str(tmp_path / "unread")}
    run = play({"nv01": host}, "--check", fails=True, env=SHOW_STATS)
    assert "Cannot write" in run.summary
    assert stats(run) == {"gpu_outcomes": {"nv01": "ok"}}


def test_the_documented_tags_are_listed():
    listed = re.findall(r"TASK TAGS: \[(.*)\]", play({"down": DOWN}, "--list-tags").output)
    section = (
        (PROJECT / "docs/reference/site.md")
        .read_text()
        .partition("## Tags")[2]
        .partition(" select")[0]
    )
    tags = {"always", *re.findall(r"`(\w+)`", section)}
    assert set(", ".join(listed).split(", ")) == tags


def test_site_refuses_a_json_that_cannot_be_written_before_it_changes_a_host(tmp_path):
    host = local(machines.mi210(tmp_path / "mi210"), gpu_report_json=f"{tmp_path}/nowhere/r.json")
    run = play({"gpu1": host}, "--check", fails=True)
    assert "refused ! gpu_report_json leads to" in run.summary
