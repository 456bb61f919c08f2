"""What a host reports about itself, and what it is refused for."""

import subprocess

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._slurm import (
    host,
    jobs,
    node,
    ownership,
    readiness,
)
from ansible_collections.gpufleet.node.plugins.module_utils._system.platform import Platform
from rig.machines import write

DEBIAN = Platform("debian", "13")


def server(root, cores, kib=1024**3):
    """`cores` has each core's socket and its threads."""
    for socket, threads in cores:
        for thread in threads:
            topology = root / f"sys/devices/system/cpu/cpu{thread}/topology"
            write(topology / "physical_package_id", socket)
            write(topology / "thread_siblings_list", ",".join(map(str, threads)))
    write(root / "sys/devices/system/cpu/cpu99/online", 0)
    write(root / "proc/meminfo", f"MemTotal:  {kib} kB\nMemFree: 1 kB")
    return str(root)


def test_a_node_line_has_the_topology_less_memory_than_there_is_and_the_gpus(tmp_path):
    root = server(tmp_path, [(core // 3, (core, core + 6)) for core in range(6)])

    assert node.node_line("n1", "gpu:mi210:2", {"NodeHostname": "h"}, root) == (
        "NodeName=n1 NodeHostname=h CPUs=12 Sockets=2 CoresPerSocket=3 ThreadsPerCore=2 "
        "RealMemory=996096 Gres=gpu:mi210:2"
    )


def test_unlike_cores_give_only_a_count(tmp_path):
    root = server(tmp_path, [(0, (0, 1)), (0, (2,))])

    assert node.node_line("n1", None, {"realmemory": 5}, root).split()[2:] == [
        "CPUs=3",
        "RealMemory=5",
    ]


def test_gres_cannot_be_set_apart_from_gres_conf(tmp_path):
    with pytest.raises(GpuError, match="sets Gres"):
        node.node_line("n1", None, {"Gres": "gpu:9"}, server(tmp_path, [(0, (0,))]))


def test_a_node_that_the_controller_cannot_call_is_refused():
    node.check_addresses_resolve({"n1": "NodeName=n1 NodeHostname=a..b NodeAddr=127.0.0.1"})
    with pytest.raises(GpuError, match=r"cannot resolve a\.\.b"):
        node.check_addresses_resolve({"n1": "NodeName=n1 NodeHostname=a..b"})


def test_devices_are_confined_by_cgroup():
    assert host.cgroup_conf(True, {"ConstrainRAMSpace": True}).splitlines()[1:] == [
        "ConstrainCores=yes",
        "ConstrainDevices=yes",
        "ConstrainRAMSpace=yes",
    ]


def test_confinement_is_refused_where_it_cannot_work(tmp_path):
    with pytest.raises(GpuError, match="slurm_cgroups: false"):
        host.check_cgroups(DEBIAN, str(tmp_path))
    write(tmp_path / "cgroup.controllers", "cpuset cpu memory")
    host.check_cgroups(DEBIAN, str(tmp_path))
    with pytest.raises(GpuError, match="cannot use cgroup v2"):
        host.check_cgroups(Platform("ubuntu", "22.04"), str(tmp_path))


def test_a_slurm_without_amd_gpu_env_is_refused():
    with pytest.raises(GpuError, match="too old"):
        host.packages(Platform("debian", "11"), ["munge"])


def test_only_the_entries_of_gres_conf_count_as_a_change():
    assert not jobs.gpus_differ("# old\nA\nB # second\n", "# new\nB\nA\n")
    assert jobs.gpus_differ("A\nB\n", "A\n")


def test_a_job_is_found_by_its_process_when_no_controller_answers(monkeypatch):
    monkeypatch.setattr(jobs, "_squeue", lambda selection: None)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(["slurmstepd: [4711.batch]"], executable="cat", **pipes) as step:
        # Popen can return before the new command line is in /proc. An answer comes after that.
        step.stdin.write(b"\n")
        step.stdout.readline()
        with pytest.raises(GpuError, match=r"4711.*NodeName=n1 State=DRAIN"):
            jobs.check_no_jobs_here("n1")
        with pytest.raises(GpuError, match="does not say"):
            jobs.check_no_jobs_on_removed(["n1"], [])


@pytest.mark.parametrize("line", ["", "idle* none", "unknown none", "inval Low RealMemory"])
def test_a_node_that_has_not_joined_is_an_error(line):
    with pytest.raises(GpuError, match="has not joined"):
        readiness.judge("n1", line)


def test_a_drained_node_is_a_warning():
    assert readiness.judge("n1", "mixed none") is None
    assert "n1 is drained (bad fan)" in readiness.judge("n1", "drained bad fan")


def test_only_cgroup_v2_needs_dbus(tmp_path):
    assert not host.lacks_dbus(str(tmp_path))
    write(tmp_path / "sys/fs/cgroup/cgroup.controllers", "cpuset cpu memory")
    assert host.lacks_dbus(str(tmp_path))
    write(tmp_path / "run/dbus/system_bus_socket", "")
    assert not host.lacks_dbus(str(tmp_path))


def test_the_slurm_conf_of_an_rpm_counts_as_none_until_it_is_edited(tmp_path, monkeypatch):
    """Fedora's slurm.spec, from which EPEL builds, lists slurm.conf as %config(noreplace)."""
    conf = tmp_path / "slurm.conf"
    monkeypatch.setenv("HOME", str(tmp_path))
    write(tmp_path / ".rpmmacros", f"%_dbpath {tmp_path}/db")
    write(
        tmp_path / "slurm.spec",
        "Name: slurm\nVersion: 1\nRelease: 1\nSummary: s\nLicense: none\nBuildArch: noarch\n"
        f"%description\n%install\nmkdir -p %{{buildroot}}{tmp_path}\n"
        f"echo ClusterName=example > %{{buildroot}}{conf}\n%files\n%config(noreplace) {conf}",
    )
    install = "rpmbuild -bb slurm.spec && rpm --install --justdb --nodeps rpmbuild/RPMS/*/*.rpm"
    subprocess.run(install, shell=True, cwd=tmp_path, check=True, capture_output=True)

    conf.write_text("ClusterName=example\n")
    assert ownership.read_configured(str(conf)) == ""
    conf.write_text("ClusterName=theirs\n")
    assert ownership.read_configured(str(conf)) == "ClusterName=theirs\n"
