"""What a verdict does to a Slurm node, from the timer, before slurmd starts and on removal."""

import os
from types import SimpleNamespace

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base import wait
from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._health import (
    act,
    boot,
    cli,
    plan_schedulers,
    planner,
    settings,
    units,
)
from ansible_collections.gpufleet.node.plugins.module_utils._health.slurm import follow
from ansible_collections.gpufleet.node.plugins.module_utils._health.verdict import Fault, Verdict
from ansible_collections.gpufleet.node.plugins.module_utils._system import deployment, systemd
from ansible_collections.gpufleet.node.plugins.module_utils._system import slurm as client
from ansible_collections.gpufleet.node.plugins.module_utils._system.slurm import Status

WELL, UNKNOWN = Verdict(2, [], [], []), Verdict(2, [], [], ["Cannot read a counter."])
SICK, LOADING = (Verdict(2, [Fault(kind, "A", "")], [], []) for kind in ("ecc", "no_driver"))
FLAPPING = Verdict(2, [Fault("rdma", "B", "", inferred=True)], [], [])
OURS = "gpu-health: ecc A"


class SlurmNode:
    """Notes in `told` each drain's reason and each resume. Without a state, Slurm is silent."""

    name, is_running, gres = "gpu1", True, "gpu:8"
    # As systemctl shows ExecStart.
    UNIT = SimpleNamespace(
        stdout="{ path=/opt/slurm/sbin/slurmd ; argv[]=/opt/slurm/sbin/slurmd -D "
        "-f /opt/slurm.conf $SLURMD_OPTIONS ; ignore_errors=no ; start_time=[n/a] }\n"
    )

    def __init__(self, state, reason="", jobs=()):
        self.state, self.reason, self.jobs, self.told = state, reason, lambda: jobs, []

    def status(self):
        if not self.state:
            raise GpuError("Unable to contact slurm controller.")
        return Status(frozenset(self.state.split("+")), self.reason, self.gres, boot_time=0)

    def drain(self, reason):
        self.state, self.reason = f"{self.state}+DRAIN", reason
        self.told.append(reason)

    def resume(self):
        self.state = "IDLE"
        self.told.append("resume")


@pytest.mark.parametrize(
    ("verdict", "state", "reason", "told"),
    [
        (SICK, "MIXED", "", [OURS]),
        (SICK, "IDLE", "a reason that a resume left behind", [OURS]),
        (SICK, "IDLE", OURS, [OURS]),
        (SICK, "DOWN+NOT_RESPONDING", "Not responding", [OURS]),
        (SICK, "DOWN", OURS, [OURS]),
        (SICK, "IDLE+DRAIN", "gpu-health: missing GPU", [OURS]),
        (SICK, "DOWN+DRAIN", f"{OURS} : reboot issued", []),
        (SICK, "DOWN+DRAIN", "Not responding", []),
        (SICK, "IDLE+DRAIN", "gpufleet: upgrade", []),
        (SICK, "DOWN", "a fan", []),
        (SICK, "IDLE+FAIL", "a fan", []),
        (WELL, "IDLE+DRAIN", OURS, ["resume"]),
        (WELL, "DOWN+DRAIN", OURS, ["resume"]),
        (WELL, "DOWN", OURS, []),
        (WELL, "IDLE", OURS, []),
        (WELL, "DOWN", "Not responding", []),
        (WELL, "IDLE+DRAIN", f"gpufleet: upgrade; {OURS}", []),
        (WELL, "MIXED+DRAIN+REBOOT_REQUESTED", OURS, []),
        (WELL, "DOWN+DRAIN+REBOOT_ISSUED", OURS, []),
        (WELL, "DOWN+DRAIN+NOT_RESPONDING", OURS, []),
        (Verdict(0, [], [], []), "IDLE+DRAIN", OURS, []),
        (UNKNOWN, "IDLE+DRAIN", OURS, []),
        (UNKNOWN, "IDLE", "", []),
    ],
)
def test_the_node_follows_the_verdict(verdict, state, reason, told):
    node = SlurmNode(state, reason)
    follow(node, verdict, "10%")
    assert node.told == told


def cluster_of(gpu_nodes, others=0):
    nodes = [SlurmNode("IDLE") for _node in range(gpu_nodes + others)]
    for number, node in enumerate(nodes):
        node.name, node.gres = f"n{number:03}", "gpu:8" if number < gpu_nodes else "(null)"
        node.cluster = lambda: {each.name: each.status() for each in nodes}
    return nodes


def drained(nodes):
    return [number for number, node in enumerate(nodes) if node.status().is_drained]


@pytest.mark.parametrize(("gpu_nodes", "most", "out"), [(25, "10%", 2), (3, "10%", 1), (9, "4", 4)])
def test_a_bad_switch_takes_out_no_more_than_its_share_of_the_gpu_nodes(gpu_nodes, most, out):
    nodes = cluster_of(gpu_nodes, others=100)

    for _interval in range(2):
        for node in reversed(nodes[:gpu_nodes]):
            follow(node, FLAPPING, most)

    assert drained(nodes) == list(range(gpu_nodes - out, gpu_nodes))
    assert sum(len(node.told) for node in nodes) == out


def test_nodes_that_drain_in_one_instant_settle_within_the_limit():
    nodes = cluster_of(20)
    before = nodes[0].cluster()
    for node in nodes:
        looks = iter([before])
        node.cluster = lambda looks=looks, real=node.cluster: next(looks, None) or real()
        follow(node, FLAPPING, "2")

    assert drained(nodes) == [0, 1]


def test_a_certain_fault_neither_heeds_the_limit_nor_uses_it_up():
    nodes = cluster_of(4)
    both = FLAPPING._replace(findings=[*FLAPPING.findings, *SICK.findings])

    for node, verdict in zip(nodes, (SICK, FLAPPING, FLAPPING, both)):
        follow(node, verdict, "1")

    assert drained(nodes) == [0, 1, 3]
    follow(nodes[3], FLAPPING._replace(errors=["The memory is damaged."]), "1")
    assert drained(nodes) == [0, 1, 3]
    follow(nodes[3], FLAPPING, "1")
    assert drained(nodes) == [0, 1]


@pytest.fixture
def start(monkeypatch, tmp_path):
    """Whether slurmd may start, when the checks give these verdicts and the last one stays."""
    monkeypatch.setattr(boot, "PASSED", str(tmp_path / "passed"))
    monkeypatch.setattr(settings, "load", settings.Settings)
    monkeypatch.setattr(systemd, "attempt", lambda *_argv: SlurmNode.UNIT)
    monkeypatch.setattr(os, "environ", dict(os.environ))

    def start(node, *verdicts):
        left, start.seconds = list(verdicts), 0
        monkeypatch.setattr(client, "find_node", lambda: node)
        monkeypatch.setattr(cli, "check", lambda *_, **__: left.pop(0) if left[1:] else left[0])
        clock = SimpleNamespace(
            monotonic=lambda: start.seconds,
            sleep=lambda seconds: setattr(start, "seconds", start.seconds + seconds),
        )
        monkeypatch.setattr(wait, "time", clock)
        return cli.main(["--before-slurmd"]) == 0

    return start


@pytest.mark.parametrize(
    ("verdict", "node", "starts", "told"),
    [
        (WELL, SlurmNode(None), True, []),
        (FLAPPING, SlurmNode(None), True, []),
        (WELL, SlurmNode("IDLE+DRAIN", OURS), True, []),
        (SICK, SlurmNode("IDLE"), True, [OURS]),
        (SICK, SlurmNode("DOWN+NOT_RESPONDING", "Not responding"), True, [OURS]),
        (SICK, SlurmNode("IDLE+DRAIN", "gpufleet: upgrade"), True, []),
        (UNKNOWN, SlurmNode("IDLE"), True, ["gpu-health: the GPUs could not be checked"]),
        (SICK, SlurmNode(None), False, []),
        (SICK, SlurmNode("DOWN", "a fan"), False, []),
        (SICK, SlurmNode("DOWN+DRAIN+REBOOT_ISSUED", "Reboot ASAP"), False, []),
        (SICK, SlurmNode("ALLOCATED", jobs=["job 7"]), False, [OURS]),
    ],
)
def test_slurmd_starts_only_where_no_job_can_reach_a_sick_gpu(start, verdict, node, starts, told):
    assert (start(node, verdict), node.told) == (starts, told)


def test_slurmd_is_held_back_until_it_has_passed_and_never_after(start):
    assert not start(None, SICK)
    assert not start(SlurmNode(None), SICK)
    assert start(SlurmNode(None), WELL)
    assert start(SlurmNode(None), SICK)


@pytest.mark.parametrize(
    ("verdicts", "seconds", "told"),
    [
        ((LOADING, UNKNOWN, WELL), 2, []),
        ((LOADING,), 30, ["gpu-health: no_driver A"]),
        ((SICK, WELL), 0, [OURS]),
    ],
)
def test_only_a_driver_is_waited_for_and_not_for_long(start, verdicts, seconds, told):
    node = SlurmNode("IDLE")
    assert start(node, *verdicts)
    assert (start.seconds, node.told) == (seconds, told)


def test_a_sites_slurm_is_found_from_the_unit_that_is_about_to_start(start):
    os.environ["SLURMD_OPTIONS"] = "-N gpu1"
    start(SlurmNode("IDLE"), SICK)

    assert "/opt/slurm/bin" in os.environ["PATH"].split(":")[:2]
    assert (os.environ["SLURMD_NODENAME"], os.environ["SLURM_CONF"]) == ("gpu1", "/opt/slurm.conf")


def test_systemd_heeds_the_check_before_slurmd_and_tries_again():
    (drop_in,) = (file for file in units.files(settings.Settings()) if "slurmd" in file.path)

    lines = set(drop_in.content.splitlines())

    assert {f"ExecStartPre={units.PROGRAM.path} --before-slurmd", "Restart=on-failure"} <= lines
    assert drop_in not in units.files(settings.Settings(slurm=False))


@pytest.mark.parametrize(
    ("argv", "variables", "slurm", "told"),
    [
        (["--act"], [], True, [OURS]),
        (["--act"], [], False, []),
        ([], ["SLURMD_NODENAME"], True, [OURS]),
        ([], ["SLURMD_NODENAME", "SLURM_JOB_ID"], True, []),
        ([], [], True, []),
    ],
)
def test_only_the_timer_and_slurmd_drain(monkeypatch, argv, variables, slurm, told):
    node = SlurmNode("IDLE")
    monkeypatch.setattr(os, "environ", dict.fromkeys(variables, "1"))
    monkeypatch.setattr(settings, "load", lambda: settings.Settings(slurm=slurm))
    monkeypatch.setattr(cli, "_check", lambda *_, **__: SICK)
    monkeypatch.setattr(act, "write_file", lambda _file: None)
    monkeypatch.setattr(act, "find_node", lambda: node)

    assert (cli.main(argv), node.told) == (1, told)


@pytest.fixture
def turn_off(monkeypatch, tmp_path):
    """Plans the removal of an installed check, and carries out only what it asks of Slurm."""
    monkeypatch.setattr(settings, "PATH", str(tmp_path / "gpu-health.json"))
    (tmp_path / "gpu-health.json").write_text(settings.Settings().as_text())
    monkeypatch.setattr(systemd, "runs", lambda: False)
    monkeypatch.setattr(deployment, "_remove", lambda _paths: None)

    def turn_off(node):
        monkeypatch.setattr(plan_schedulers, "find_node", lambda: node)
        planner.plan_setup({"enabled": False}, "/").accepted().apply()
        return node.told

    return turn_off


@pytest.mark.parametrize(("reason", "told"), [(OURS, ["resume"]), ("a fan", [])])
def test_turning_the_check_off_lifts_its_own_drain_alone(turn_off, reason, told):
    assert turn_off(SlurmNode("IDLE+DRAIN", reason)) == told


def test_the_check_stays_while_slurm_does_not_say_whose_drain_it_is(turn_off):
    with pytest.raises(GpuError, match="Cannot tell whether the health check has drained"):
        turn_off(SlurmNode(None))
