"""The cluster example on a real kernel: NFS, confined jobs, and nodes that start for a job.

The tests share one virtual machine, and run in order.
"""

import json
import re

import pytest
import yaml

from rig import machines, vm_cluster
from rig.cloud import eventually
from rig.hosts import SYSROOT
from rig.playbook import play, write_play
from rig.shell import PROJECT, RigError

pytestmark = pytest.mark.xdist_group("blueprint")
EXAMPLE = PROJECT / "examples/hpc_cluster"
HOME, SOFTWARE = ({"path": path, "exported_by": "controller"} for path in ("/home", "/sw"))


def example():
    """Without Spack, and with nodes that fit in the machine."""
    files = (EXAMPLE / "group_vars/hpc_cluster.yml", EXAMPLE / "on_demand.yml")
    given = {k: v for file in files for k, v in yaml.safe_load(file.read_text()).items()}
    low_cost, compute = given["slurm_partitions"]
    compute["settings"] = {"OverSubscribe": "FORCE:2"}
    low_cost["cloud"].update(cpus=1, memory_mib=500)
    low_cost["settings"] = {"SuspendTime": 5}
    return {name: value for name, value in given.items() if "spack" not in name}


@pytest.fixture(scope="module")
def vm(tmp_path_factory):
    work = tmp_path_factory.mktemp("blueprint")
    machine = vm_cluster.boot(work, {SYSROOT: machines.mi210(work / "hardware").root})
    with machine.booted():
        machine.sh("install --directory --owner=cfd /home/cfd")
        vm_cluster.start_login(machine)
        yield machine


@pytest.fixture
def login(vm):
    return vm.neighbour


@pytest.fixture
def converge(vm, login, tmp_path):
    (tmp_path / "start").write_text(vm_cluster.START)
    (tmp_path / "stop").write_text(vm_cluster.STOP)

    def run(playbook, *args, fails=False, **variables):
        cluster = {
            "hosts": {"login": login.variables()},
            "children": {"compute": {"hosts": {"controller": vm.variables()}}},
            "vars": {**example(), **variables},
        }
        inventory = tmp_path / "inventory.json"
        inventory.write_text(json.dumps({"hpc_cluster": cluster}))
        return play({}, "-i", inventory, *args, playbook=playbook, fails=fails)

    return run


@pytest.fixture
def share(converge, tmp_path):
    playbook = write_play(tmp_path, {"roles": ["gpufleet.node.shared_storage"]})
    return lambda shares, *args, **more: converge(
        playbook, *args, shared_storage_shares=shares, **more
    )


def test_a_folder_with_files_and_a_dead_server_are_refused_together(share, login):
    dead = {"path": "/data", "server": "controller"}

    run = share([{**HOME, "path": "/srv"}, dead], "--limit=login", fails=True)

    assert "Mounting /srv would hide what it holds: debs, machine." in run.text
    assert "controller, the server of /data, does not answer on port 2049" in run.text
    assert run.changed == 0


def test_bare_hosts_become_a_cluster_with_one_home(converge, vm, login):
    assert vm.sh("command -v dbus-daemon exportfs slurmd || stat -fc %T /sys/fs/cgroup") == (
        "cgroup2fs\n"
    )

    converge("gpufleet.node.hpc_cluster")

    assert login.sh("findmnt --noheadings --output=FSTYPE,SOURCE /home").split() == [
        "nfs4",
        "controller:/home",
    ]
    assert login.sh("systemctl is-enabled home.mount sw.mount") == "enabled\nenabled\n"


def test_an_address_outside_the_cluster_cannot_mount(vm):
    with pytest.raises(RigError, match=r"access denied|No such file"):
        vm.sh("mount -t nfs -o retry=0 10.0.2.15:/home /media")


def test_a_job_opens_its_own_render_node_and_is_denied_the_other(login):
    """Two jobs at once, so that each GPU is somebody's own."""
    probe = """for node in /dev/dri/renderD12[89]; do
        (: <> $node) 2>&1 && echo opened $node
    done > /home/cfd/probe-$SLURM_JOB_ID
    until [ $(ls /home/cfd/probe-* | wc -l) = 2 ]; do sleep 1; done
    """
    srun = "runuser --user=cfd -- srun --time=3 --chdir=/ --gres=gpu:1 sh /home/probe"

    login.sh(f"cat > /home/probe; {srun} & {srun}; wait", input=probe)

    seen = login.sh("cat /home/cfd/probe-*")
    assert sorted(re.findall(r"opened \S+(12\d)", seen)) == ["128", "129"], seen
    assert sorted(re.findall(r"(12\d): Operation not permitted", seen)) == ["128", "129"], seen


def test_a_job_writes_to_the_nfs_home_on_a_node_that_started_for_it(vm, login):
    def running():
        return vm.sh("ls /var/lib/machines").split()

    assert running() == ["login"]

    sbatch = "sbatch --wait --partition=low_cost --chdir=/home/cfd --output=ran --error=errors"
    login.sh(f"runuser --user=cfd -- {sbatch} --wrap='hostname; stat -fc %T .'")

    assert vm.sh("cat /home/cfd/ran").split() == ["low-cost-1", "nfs"]
    eventually(running, ["login"])


def test_a_second_run_with_a_limit_and_without_the_networks_takes_nobodys_access(share, vm):
    assert share([HOME, SOFTWARE], "--limit=controller", shared_storage_networks=None).changed == 0
    assert re.findall(r"^/home (\S+)\(", vm.sh("cat /etc/exports.d/*"), re.M) == [
        "10.0.2.96/27",
        "10.0.2.16",
    ]


def test_a_dead_server_is_an_error_and_not_a_hang(share, vm, login):
    profile = (PROJECT / "roles/spack/templates/profile.sh.j2").read_text()
    vm.sh("mkdir -p /sw/share/spack; echo 'echo loaded' > /sw/share/spack/setup-env.sh")
    login.sh("cat > /tmp/spack.sh", input=profile.replace("{{ __spack_plan.root }}", "/sw"))
    log_in = "timeout --signal=KILL 30 bash -c '. /tmp/spack.sh; echo in'"
    assert login.sh(log_in) == "loaded\nin\n"

    vm.sh("rm -r /sw/share; systemctl stop nfs-server")

    assert login.sh(log_in) == "in\n"
    run = share([HOME], "--limit=login", fails=True)

    assert "/home is mounted, but controller does not serve it" in run.text


def test_a_run_revives_the_server_and_absent_keeps_the_files(share, vm, login):
    vm.sh("touch /sw/kept")

    share([HOME, {**SOFTWARE, "state": "absent"}])

    assert login.sh("ls -d /home/cfd; ls /sw; find /etc/systemd -name '*sw.*'") == "/home/cfd\n"
    assert vm.sh("ls /sw; exportfs -s | grep -c ^/sw || true") == "kept\n0\n"
