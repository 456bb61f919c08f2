"""gpu_access_cdi on a host with systemd, and its file in the hands of podman."""

import os
import re
from functools import partial

import pytest

from rig import machines
from rig.hosts import SYSROOT, Container
from rig.playbook import play, write_play
from rig.shell import run

pytestmark = pytest.mark.xdist_group("cdi")
FILE = "/etc/cdi/gpufleet-amd.json"
UNIT = "gpufleet-cdi.service"
TRACES = "find /etc /usr/local -name '*gpufleet*' -prune"

# A podman within a test host has no cgroups. So this machine's runs, with a store of its own and
# in a mount namespace where /etc holds the file and /dev/zero stands in for every GPU's nodes.
PODMAN = r"""
mount -t tmpfs tmpfs /mnt; cd /mnt  # podman refuses a --runroot of over 50 characters.
mkdir -p dev/dri dev/pts dev/shm upper work root
stand() { touch "dev/$2"; mount --bind "/dev/$1" "dev/$2"; }
for name in null zero full random urandom tty; do stand $name $name; done
for name in kfd $(seq -f dri/renderD%g 128 143); do stand zero $name; done
mount --rbind dev /dev
mount -t overlay overlay -o "lowerdir=/etc,upperdir=$PWD/upper,workdir=$PWD/work" /etc
mkdir -p /etc/cdi; mount -t tmpfs tmpfs /etc/cdi; cat > /etc/cdi/gpufleet-amd.json
ln -s usr/bin usr/lib usr/lib64 root
for name; do
    podman --root "$PWD/store" --runroot "$PWD/run" --tmpdir "$PWD/tmp" --storage-driver vfs \
        --events-backend none --runtime runc run --rm --network none --user 65534 \
        --ulimit nofile=1024:1024 --ulimit nproc=4096:4096 --volume /usr:/usr:ro \
        --device "amd.com/gpu=$name" --rootfs "$PWD/root" \
        sh -c 'for node in /dev/kfd /dev/dri/*; do true <> $node && printf "%s " $node; done; echo'
done
"""
# udevd does not run in a container, but its own parser says what it would start.
UDEV_EVENT = """
mount -t tmpfs tmpfs /sys
node=/sys/devices/gpu/drm/{name}
mkdir -p $node /sys/class/drm; ln -s /sys/class/drm $node/subsystem; touch $node/uevent
SYSTEMD_DEVICE_VERIFY_SYSFS=0 udevadm test --action={action} $node 2>&1
"""


class Host(Container):
    def apply(self, value, *args, fails=False):
        hosts = {"gpu1": {**self.variables(), "gpu_access_cdi": value}}
        return play(hosts, *args, playbook=self.playbook, fails=fails)

    def opened_by_containers(self, *names):
        script = ("unshare", "--mount", "sh", "-ec", PODMAN, "sh")
        lines = run(*script, *names, input=self.sh(f"cat {FILE}")).splitlines()
        return [[os.path.basename(node) for node in line.split()] for line in lines]

    def started_by_udev(self, action, name):
        event = UDEV_EVENT.format(action=action, name=name)
        return re.findall(r"run: '(.*)'", self.sh("unshare --mount sh -e", input=event))

    def wait_for_jobs(self):
        idle = "until systemctl list-jobs 2>&1 | grep -q '^No jobs'; do sleep 0.2; done"
        self.sh("timeout 120 sh", input=idle)


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """The tests take it through one life, in their order."""
    container = Host(f"gpufleet-cdi-{os.getpid()}")
    role = {"roles": ["gpufleet.node.gpu_access"]}
    container.playbook = write_play(tmp_path_factory.mktemp("cdi"), role)
    try:
        container.start("debian12", "mi210")
        container.check = container.apply(True, "--check", "--diff"), container.sh(TRACES)
        container.apply(True)
        yield container
    finally:
        container.remove()


def test_check_mode_shows_the_file_and_writes_nothing(host):
    result, traces = host.check
    assert '+ "kind": "amd.com/gpu"' in result.text
    assert (result.changed, traces) == (1, "")


def test_a_container_gets_that_gpu_and_no_other(host):
    assert host.opened_by_containers("0", "0000:83:00.0", "all") == [
        ["kfd", "renderD129"],
        ["kfd", "renderD128"],
        ["kfd", "renderD128", "renderD129"],
    ]


def test_a_second_run_changes_nothing(host):
    assert host.apply("yes").changed == 0


def test_after_a_boot_with_partitions_the_file_is_right_before_docker_starts(host):
    host.sh(
        f"cat > /etc/systemd/system/docker.service; systemctl enable docker; rm -r {SYSROOT}",
        input=f"[Service]\nType=oneshot\nExecStart=cp {FILE} /srv/seen\n"
        "[Install]\nWantedBy=multi-user.target\n",
    )
    host.upload(partial(machines.mi300x, gpus=2, partitions=8), "/srv/partitioned")
    host.sh(
        "cat > /etc/systemd/system/gpufleet-partition.service; systemctl enable gpufleet-partition",
        input="[Service]\nType=oneshot\nExecStart=sleep 1\n"
        f"ExecStart=mv /srv/partitioned {SYSROOT}\n[Install]\nWantedBy=multi-user.target\n",
    )
    host.reboot(patience=60)
    host.wait_for_jobs()
    host.sh("systemctl disable gpufleet-partition; rm /etc/systemd/system/gpufleet-partition.*")
    assert host.sh("cat /srv/seen") == host.sh(f"cat {FILE}")
    assert host.opened_by_containers("9", "0000:05:00.0-2", "0000:07:00.0") == [
        ["kfd", "renderD137"],
        ["kfd", "renderD130"],
        ["kfd", *(f"renderD{minor}" for minor in range(136, 144))],
    ]


def test_the_file_goes_and_comes_with_the_driver(host):
    assert host.started_by_udev("add", "card0") == []
    for machine, action, files in (("mi50", "remove", []), ("mi210", "add", [FILE])):
        host.replay(machine)
        (command,) = host.started_by_udev(action, "renderD128")
        host.sh(command)
        host.wait_for_jobs()
        assert host.sh("find /etc/cdi -type f").split() == files


def test_false_removes_all_of_ours_and_nothing_else(host):
    host.sh("cat > /etc/cdi/amd.json", input='{"kind": "amd.com/gpu"}')
    assert "another tool's CDI file for amd.com/gpu: /etc/cdi/amd.json" in host.apply(False).text
    assert (host.sh(TRACES), host.sh("ls /etc/cdi")) == ("", "amd.json\n")
    assert UNIT not in host.sh("systemctl list-units --all")
