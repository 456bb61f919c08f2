"""Nodes on demand: their part of slurm.conf, a new machine's checks, and the record of machines."""

import subprocess
import sys
import time
from pathlib import Path

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._slurm import cluster, pools
from ansible_collections.gpufleet.node.plugins.module_utils._slurm.cloud import (
    join,
    layout,
    machines,
    power,
)
from ansible_collections.gpufleet.node.plugins.module_utils._system.slurm import Node, Status
from rig.kubernetes_requests import facts
from rig.machines import cpu, mi210


def on_demand(name="low_cost", **cloud):
    shape = {"max_nodes": 2, "cpus": 4, "memory_mib": 1000, **cloud}
    return {"name": name, "cloud": shape, "default": False, "settings": {}}


def plan(*partitions, **changes):
    arguments = {"controller_hostname": "head", "settings": {}, "cgroups": True, "current": ""}
    fresh = {"a": "NodeName=a CPUs=2"}
    return cluster.plan(partitions=partitions, fresh_lines=fresh, **{**arguments, **changes})


def test_a_partition_can_have_hosts_too_and_slurm_never_stops_those():
    cloud = on_demand(gpus="8", gpu_type="MI300X", node_settings={"Weight": 9})

    assert set(plan({**cloud, "nodes": ["a"]}).content.splitlines()) >= {
        "SuspendExcNodes=a",
        "NodeName=low-cost-2 State=CLOUD CPUs=4 RealMemory=1000 Gres=gpu:mi300x:8 Weight=9",
        "PartitionName=low_cost Nodes=a,low-cost-1,low-cost-2 Default=yes SuspendTime=300 "
        "ResumeTimeout=600 SuspendTimeout=120",
    }


@pytest.mark.parametrize(
    ("version", "private", "parameters", "flat"),
    [
        ((22, 5), "jobs,cloud", "x,idle_on_node_suspend,cloud_reg_addrs", True),
        ((23, 2), "jobs", "x,idle_on_node_suspend,cloud_reg_addrs", True),
        ((23, 11), "jobs", "x,idle_on_node_suspend", False),
    ],
)
def test_each_slurm_gets_its_own_options_beside_the_users(version, private, parameters, flat):
    settings = {"privatedata": "jobs", "SlurmctldParameters": ["x", "idle_on_node_suspend"]}

    lines = plan(on_demand(), settings=settings, version=version).content.splitlines()

    assert f"privatedata={private}" in lines
    assert f"SlurmctldParameters={parameters}" in lines
    assert ("TreeWidth=65533" in lines) == flat


def test_a_smaller_or_other_pool_names_the_nodes_that_must_be_free():
    current = plan(on_demand()).content

    changed = plan(on_demand(max_nodes=1, cpus=2), current=current)
    weighted = plan(on_demand(max_nodes=3, node_settings={"Weight": 2}), current=current)

    assert (changed.removed_nodes, changed.reshaped_nodes) == (["low-cost-2"], ["low-cost-1"])
    assert (weighted.removed_nodes, weighted.reshaped_nodes) == ([], [])


@pytest.mark.parametrize(
    ("partitions", "message"),
    [
        ([on_demand(max_nodes=0)], "max_nodes of the partition low_cost is 0"),
        ([on_demand(memory_mib="16G")], "Give a whole number"),
        ([on_demand(gpu_type="mi300x")], "their number in gpus"),
        ([on_demand(name="8.gpus")], "Set name_prefix"),
        ([on_demand(), on_demand("low-cost")], "Two nodes would be called low-cost-1"),
        ([on_demand(environment={"VERSION": 6.10})], "put each value in quotes"),
        ([on_demand(environment={"A=B": "c"})], "Give names of letters"),
        ([on_demand(node_settings={"state": "UP"})], "the role works out itself"),
        ([{"name": "empty"}], "needs nodes, or cloud"),
    ],
)
def test_a_bad_partition_is_refused(partitions, message):
    with pytest.raises(GpuError, match=message):
        plan(*partitions)


def test_the_controller_cannot_describe_both_its_own_gpus_and_those_on_demand():
    with_gpus, without = (pools.read_pools([on_demand(gpus=count)]) for count in (1, 0))

    assert pools.gres_conf(without, "NodeName=head Gres=gpu:2") == ""
    assert "low-cost-[1-2] Name=gpu File=" in pools.gres_conf(with_gpus, "NodeName=head")
    with pytest.raises(GpuError, match="a controller without GPUs"):
        pools.gres_conf(with_gpus, "NodeName=head Gres=gpu:2")


def test_a_resume_program_of_ones_own_is_refused_only_beside_ours():
    settings = {"resumeprogram": "/bin/wake"}
    hosts = {"name": "p", "nodes": ["a"], "default": False, "settings": {}}

    assert "resumeprogram=/bin/wake" in plan(hosts, settings=settings).content
    with pytest.raises(GpuError, match="sets resumeprogram"):
        plan(on_demand(), settings=settings)


@pytest.mark.parametrize(
    ("declared", "machine", "has"),
    [
        ("gpu:mi210:1", mi210, "gpu:mi210:2"),
        ("gpu:mi300x:2", mi210, "gpu:mi210:2"),
        ("gpu:2", cpu, "no GPU"),
    ],
)
def test_a_machine_must_have_the_declared_gpus(declared, machine, has):
    for right in ("gpu:2", "gpu:mi210:2"):
        join.check_gpus(right, facts(mi210))
    with pytest.raises(GpuError, match=f"says {declared}, but the machine has {has}"):
        join.check_gpus(declared, facts(machine))


@pytest.mark.parametrize(
    "program", [layout.POWER, layout.join_program("/kit")], ids=["power", "join"]
)
def test_a_program_carries_all_that_it_imports(program, tmp_path):
    for path, source in program.sources().items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(source)

    argv = [sys.executable, "-S", "-c", f"from gpufleet_node.{program.entry} import main"]
    subprocess.run(argv, cwd=tmp_path, check=True)


class TestMachine:
    @pytest.fixture
    def machine(self, tmp_path):
        script = '#!/bin/sh\necho "${0##*/} $1 $ZONE" >> calls\n! cat "${0##*/}-fails" 2> /dev/null'
        for verb in ("start", "stop"):
            (tmp_path / verb).write_text(script)
            (tmp_path / verb).chmod(0o755)
        return machines.Machine("n-1", str(tmp_path), str(tmp_path))

    def calls(self, machine):
        return Path(machine.home, "calls").read_text().splitlines()

    def test_it_is_stopped_where_it_was_started_and_before_it_starts_anew(self, machine, tmp_path):
        machine.start({"ZONE": "a; b"}, "")
        (tmp_path / "stop-fails").write_text("busy")
        with pytest.raises(GpuError, match="busy"):
            machine.stop()
        (tmp_path / "stop-fails").unlink()

        machine.start({"ZONE": "c"}, "")

        assert self.calls(machine) == ["start n-1 a; b", *["stop n-1 a; b"] * 2, "start n-1 c"]
        assert not machine.is_unwanted
        machine.stop()
        assert machines.recorded(machine.home) == []

    def test_after_a_failed_start_it_is_stopped_again_for_a_while(
        self, machine, tmp_path, monkeypatch
    ):
        (tmp_path / "start-fails").write_text("timeout")
        with pytest.raises(GpuError, match="timeout"):
            machine.start({}, "")

        machine.stop()
        assert (machines.recorded(machine.home), machine.is_unwanted) == (["n-1"], True)

        later = time.time() + 16 * 60
        monkeypatch.setattr(machines.time, "time", lambda: later)
        machine.stop()
        assert machines.recorded(machine.home) == []

    @pytest.mark.parametrize(
        ("exit_status", "state", "reason", "is_given_back"),
        [
            (75, "DOWN POWERED_DOWN", "ResumeTimeout reached", True),  # as before Slurm 23.02
            (1, "DOWN POWERED_DOWN", "ResumeTimeout reached", False),
            (75, "DOWN POWERING_UP", "gpufleet: no capacity: none", False),
            (75, "DOWN DRAIN POWERED_DOWN", "gpufleet: no capacity: none", False),
        ],
    )
    def test_only_a_lack_of_capacity_ends_by_itself(
        self, machine, tmp_path, monkeypatch, exit_status, state, reason, is_given_back
    ):
        for status in (75, exit_status):  # The last start counts.
            (tmp_path / "start").write_text(f"#!/bin/sh\nexit {status}")
            with pytest.raises(GpuError):
                machine.start({}, "")
        shown, resumed = Status(frozenset(state.split()), reason, "", 0), []
        monkeypatch.setattr(Node, "status", lambda _node: shown)
        monkeypatch.setattr(Node, "resume", lambda node: resumed.append(node.name))

        power.tidy({"nodes": {"n-1": {}}}, machine)

        assert resumed == ["n-1"] * is_given_back
