"""The installed program, the planner's findings, and the verdict's way to the exporter."""

import json
import subprocess

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._base.values import count_or_share
from ansible_collections.gpufleet.node.plugins.module_utils._exporter import health as handover
from ansible_collections.gpufleet.node.plugins.module_utils._hardware.facts import detect
from ansible_collections.gpufleet.node.plugins.module_utils._health import cli, settings
from ansible_collections.gpufleet.node.plugins.module_utils._health.planner import plan_health
from ansible_collections.gpufleet.node.plugins.module_utils._health.units import PROGRAM
from rig import exporter, health, machines
from rig.health import ECC, SECOND
from rig.shell import PROJECT


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return exporter.install(tmp_path_factory.mktemp("program"), original=PROGRAM)


@pytest.fixture
def machine(tmp_path):
    return health.mi300x(tmp_path, 2)


@pytest.fixture
def run(program, machine):
    def run(*args):
        argv = [program, "--sysroot", machine.root, *args]
        result = subprocess.run(argv, capture_output=True, text=True, timeout=60, env={})
        return result.returncode, result.stdout

    return run


def plan(machine, **options):
    root = str(machine.root)
    return plan_health(options, detect(root, None, None)["devices"], root)


def test_the_exit_code_and_the_first_line_give_the_verdict(run, machine):
    assert run() == (0, "healthy: 2 GPUs\n")
    machine.write(SECOND, ECC)

    code, output = run("--expected-gpus", "3")

    assert (code, output.splitlines()[0]) == (1, f"unhealthy: missing GPU; ecc {SECOND}")
    assert health.SERIAL in output


def test_json_keeps_what_was_ignored(run, machine):
    machine.write(SECOND, ECC)

    code, output = run("--json", "--ignore", "pcie_width,ECC")

    answer = json.loads(output)
    assert (code, answer["healthy"], answer["findings"]) == (0, True, [])
    assert answer["ignored"][0]["address"] == SECOND


@pytest.mark.parametrize(
    "args", [("--sysroot", "/nowhere"), ("--expected-gpus", "-1"), ("--what",)]
)
def test_a_mistake_does_not_read_as_a_sick_gpu(run, args):
    assert run(*args)[0] == 2


def test_nor_does_a_crash(monkeypatch, capsys):
    monkeypatch.setattr(cli, "check", lambda *_: 1 / 0)

    assert cli.main([]) == 2
    assert capsys.readouterr().out.startswith("unknown: ")


def test_settings_come_back_as_they_were_saved_or_are_refused(tmp_path):
    saved, path = settings.Settings("/a b", 8, ("ecc",), 30, slurm=False), tmp_path / "settings"
    path.write_text(saved.as_text())
    assert settings.load(path) == saved

    path.write_text("[]")
    with pytest.raises(GpuError, match="Run the role"):
        settings.load(path)


def test_the_example_for_node_problem_detector_runs_the_program_and_outwaits_two_hangs():
    monitor = json.loads((PROJECT / "examples/kubernetes/gpu-health-monitor.json").read_text())

    (rule,) = monitor["rules"]
    assert rule["path"] == PROGRAM.path
    assert rule["condition"] in [condition["type"] for condition in monitor["conditions"]]
    assert int(monitor["pluginConfig"]["timeout"].removesuffix("s")) > 15


def test_unset_changes_nothing_and_reports_what_the_fleet_does_not(machine):
    machine.write(SECOND, ECC)
    machine.add("0000:0b:00.0", "1002:74a1", "1200")

    found = plan(machine, gpu_expected_gpus=4)

    assert found.changes == []
    assert [(each.level, "uncorrectable" in each.message) for each in found.findings] == [
        ("drift", True)
    ]
    assert (found.state["healthy"], len(found.state["findings"])) == (False, 3)
    assert plan(machine, enabled="No").findings == []
    assert plan(machine, ignore="ecc no_driver").state == {"healthy": True, "findings": []}


def test_what_could_not_be_checked_is_a_notice(machine):
    machine.write(SECOND, {"ras/aca_umc": "garbled"})

    found = plan(machine)

    assert found.state["healthy"] is None
    assert [finding.level for finding in found.findings] == ["notice"]


def test_every_bad_setting_is_refused_at_once(machine):
    bad = {"enabled": "maybe", "ignore": ["heat"], "interval": "2h", "slurm": "auto"}
    bad |= {"kubernetes": "auto", "max_drained": "0%"}

    refusals = plan(machine, **bad).refusals

    assert [refusal.split()[0] for refusal in refusals] == [f"gpu_health_{name}" for name in bad]


@pytest.mark.parametrize(
    ("typed", "most"), [(3, "3"), (3.0, "3"), ("'03'", "3"), (" 25 %\r", "25%"), ('"100%"', "100%")]
)
def test_the_limit_is_read_as_it_is_typed(typed, most):
    assert count_or_share(typed, "gpu_health_max_drained") == most


@pytest.mark.parametrize("typed", [0, 0.25, "2.5%", "101%", -1, True, "all"])
def test_a_limit_that_is_no_count_and_no_share_is_refused(typed):
    with pytest.raises(GpuError, match="Give a number from 1 up, or a share"):
        count_or_share(typed, "gpu_health_max_drained")


def metrics_of(root, content):
    machines.write(root / handover.FILE.lstrip("/"), content)
    return {labels for _metric, labels, value in handover.read_verdict(str(root)) if value}


def test_the_exporter_repeats_a_verdict_until_it_is_too_old(tmp_path):
    findings = [("missing", None), ("ecc", SECOND), ("ecc", SECOND)]
    fresh, stale = (handover.verdict_file("unhealthy", s, findings).content for s in (600, -2))
    assert handover.read_verdict(str(tmp_path)) == []

    assert metrics_of(tmp_path, fresh.encode()) == {
        ("unhealthy",),
        ("missing", ""),
        ("ecc", SECOND),
    }
    for content in (stale.encode(), b"", b"healthy \xc2\xb2", b"\xff\n\n"):
        assert metrics_of(tmp_path, content) == {("unknown",)}
