"""udev, DKMS, a kubelet and reboots, on a real kernel. The tests run in order on one machine.

Those that need /dev/kfd come first: the stand-in for AMD's driver makes none.
"""

import pytest

from rig import vm_kubelet, vm_node
from rig.hosts import SYSROOT
from rig.kubernetes import eventually
from rig.mirror import MOUNT
from rig.playbook import write_play
from rig.roll import NEW, OLD
from rig.shell import PROJECT
from rig.vm_kubelet import gpu_pod_spec
from rig.vm_node import NAME, NEW_DRIVER, REAL_ROCM
from rig.vm_slurm import Slurm

pytestmark = pytest.mark.xdist_group("real_kernel")
BOOT_ID, DRIVER = "/proc/sys/kernel/random/boot_id", "/sys/module/amdgpu/version"
NODES = ["/dev/kfd", "/dev/dri/renderD128"]
SICK = "0000:83:00.0"
START_AGENT = r"""
    printf '[Service]\nExecStart=sleep infinity\n[Install]\nWantedBy=multi-user.target\n' \
        > /etc/systemd/system/gpuagent.service
    systemctl enable --now gpuagent
"""


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with vm_node.Node(tmp_path_factory.mktemp("vm")).booted() as started:
        yield started


@pytest.fixture
def cluster(node, tmp_path):
    with vm_kubelet.joined(node, tmp_path) as started:
        yield started


@pytest.fixture(scope="module")
def slurm(node):
    return Slurm(node)


def until_asked(name):
    return f"until [ -e /tmp/finish-{name} ]; do sleep 1; done"


def finish_when_awaited(node, name):
    """A `watch` that lets the job end only once the roll says that it is waiting for it."""

    def watch(line):
        if "waiting up to" in line and name in line:
            node.sh(f"touch /tmp/finish-{name}")

    return watch


def started_at(node, unit):
    return int(node.sh(f"systemctl show --value --property=ActiveEnterTimestampMonotonic {unit}"))


@pytest.fixture
def access(node, tmp_path):
    playbook = write_play(tmp_path, {"roles": ["gpufleet.node.gpu_access"]})
    return lambda wish: node.site(playbook=playbook, is_kubernetes_node=wish)


@pytest.fixture
def with_dkms(node, tmp_path):
    """The module alone, as each further one costs seconds here."""

    def release(version, **options):
        pin = {
            "version": version,
            "driver": "dkms",
            "sysroot": SYSROOT,
            "mirror": f"file://{MOUNT}",
        }
        task = {"gpufleet.node.rocm_release": {**pin, "key_fingerprint": node.stand_in.fingerprint}}
        show = {"ansible.builtin.debug": {"var": "result.plan"}}
        playbook = write_play(tmp_path, {"tasks": [{**task, "register": "result"}, show]})
        return node.site(playbook=playbook, **options).text

    return release


def opened_by_visitor(node):
    probe = f"for node in {' '.join(NODES)}; do (: <> $node) 2> /dev/null && echo $node; done; true"
    return node.sh(f"runuser -u visitor -- sh -c '{probe}'").split()


def test_the_kubernetes_flag_opens_both_nodes_at_once(node, access):
    assert opened_by_visitor(node) == []
    access(True)
    assert opened_by_visitor(node) == NODES
    rocminfo = f"env LD_LIBRARY_PATH={REAL_ROCM} {REAL_ROCM}/rocminfo"
    assert "HSA Agents" in node.sh(f"runuser -u visitor -- {rocminfo}")


def test_a_node_that_was_closed_by_hand_is_opened_again(node, access):
    node.sh("chmod 600 /dev/kfd")
    assert access(True).changed == 1
    assert opened_by_visitor(node) == NODES


def test_unset_leaves_them_open_and_false_closes_them(node, access):
    assert access(None).changed == 0
    assert opened_by_visitor(node) == NODES
    access(False)
    assert opened_by_visitor(node) == []


def test_a_kubelet_finishes_a_job_and_gets_its_service_back(node, cluster):
    cluster.kubectl("apply", "--filename", PROJECT / "examples/kubernetes/rbac.yml")
    token = cluster.kubectl("create", "token", "gpufleet", "--namespace", "kube-system").strip()
    tell_release = "cat /opt/rocm-*/.info/version >"
    train = f"{until_asked('train')}; {tell_release} /tmp/train"
    cluster.add_job("train", gpu_pod_spec(train))
    serve = f"{tell_release}> /tmp/serve; {until_asked('serve')}"
    cluster.add_controller("replicasets", "serve", gpu_pod_spec(serve))
    [first_server] = cluster.running("serve")

    run = node.site(
        watch=finish_when_awaited(node, "train"),
        gpu_drain="kubernetes",
        gpu_kubernetes_kubeconfig=cluster.kubeconfig(token=token),
        rocm_version=NEW,
    )

    assert (node.release(), cluster.is_cordoned(NAME)) == (NEW, False)
    eventually(lambda: cluster.running("serve"), "the service's return")
    eventually(lambda: len(node.sh("cat /tmp/serve").split()) > 1, "the service's start")
    assert node.sh("cut -d- -f1 /tmp/serve").split() == [OLD, NEW]
    evicted = {path.split("/")[-2] for _verb, path in cluster.writes() if "/eviction" in path}
    assert evicted == {first_server}
    assert f"{NAME}: waiting up to" in run.text
    assert cluster.job_outcome("train") == "Complete"
    assert node.sh("cut -d- -f1 /tmp/train").split() == [OLD]


def test_without_leave_a_reboot_is_only_reported(node, with_dkms):
    said = with_dkms(NEW)

    assert "Reboot to load the new driver" in said
    assert '"changes": []' in said
    node.sh(f"test ! -e {DRIVER}")


def test_slurm_runs_one_job_before_the_reboot_and_the_next_after_it(node, slurm):
    first_boot = node.boot_id().strip()
    node.sh(START_AGENT)
    running = slurm.submit("solve", f"exec < /dev/kfd; {until_asked('solve')}; cat {BOOT_ID}")
    slurm.wait_until(f"[ -e /var/tmp/job-{running} ]")
    queued = slurm.submit("next", f"systemctl is-active gpuagent; cat {BOOT_ID} {DRIVER}")

    run = node.site(
        watch=finish_when_awaited(node, "solve"),
        gpu_drain="slurm",
        gpu_health_enabled=True,
        rocm_version=NEW,
        rocm_driver="dkms",
        rocm_reboot=True,
    )

    second_boot = node.boot_id().strip()
    assert second_boot != first_boot
    assert "Hosts: 1 changed" in run.summary
    assert "Reboot to load" not in run.summary
    assert slurm.outcome(running) == ["COMPLETED", first_boot]
    assert slurm.outcome(queued) == ["COMPLETED", "active", second_boot, NEW_DRIVER]
    assert slurm.node_state() == "idle none"
    # Slurm logs a drain again whenever its reason changes.
    history = [each for each in slurm.history() if not each.startswith("state set to DRAIN")]
    assert history == [
        f"Allocate JobId={running}",
        f"JobId={running} done",
        "unexpectedly rebooted",
        "state set to IDLE",
        f"Allocate JobId={queued}",
        f"JobId={queued} done",
    ]
    # The boot passed over the paused daemon, and the roll started it later.
    assert started_at(node, "gpuagent") > started_at(node, "multi-user.target")


def test_a_failed_upgrade_brings_the_earlier_driver_back(node, with_dkms):
    """The next test boots into it."""
    node.sh("systemctl stop gpu-health.timer")

    said = with_dkms("7.2.2", fails=True)

    assert "The earlier driver" in said
    assert "#error this kernel is too new" in said
    assert node.sh("dpkg --audit; cat /opt/rocm/.info/version").startswith(NEW)


def test_the_check_reads_the_real_log_also_once_it_has_wrapped(node):
    def first_line(*options):
        return node.sh(f"gpu-health {' '.join(options)} | head -1").strip()

    lost = f"amdgpu {SICK}: amdgpu: device lost from bus!"
    node.sh(f"""
        ln -s /dev /proc {SYSROOT}; systemctl start gpu-health.service
        echo '<3>{lost}' > /dev/kmsg
        cp /usr/bin/python3 '/tmp/{lost}'
        '/tmp/{lost}' -c 'import ctypes; ctypes.string_at(0)' || dmesg | grep '^.* amdgpu.*segfault'
    """)
    assert first_line() == "healthy: 2 GPUs"

    node.kernel_says("x" * 500, times=1000)
    node.kernel_says(lost)

    assert "Linux version" not in node.sh("dmesg")
    assert first_line() == f"unhealthy: kernel_log {SICK}"
    assert first_line("--clear") == first_line() == "healthy: 2 GPUs"


def test_a_host_that_boots_after_a_fault_starts_no_job(node, slurm):
    """An earlier test has installed the health check."""
    # The timer and the partition come back with the boot, and Slurm keeps no node out for it.
    node.sh("""
        systemctl stop gpu-health.timer gpu-health.service
        scontrol update PartitionName=gpu State=DOWN
        rm /etc/default/slurmctld
    """)
    queued = slurm.submit("next", "echo ran")
    # No check sees it before the reboot, so only the journal can tell.
    node.kernel_says(f"amdgpu {SICK}: amdgpu: ERROR: GPU over temperature range(SW CTF) detected!")
    assert (slurm.job_state(queued), slurm.node_state()) == ("PENDING", "idle none")

    node.reboot()

    assert node.sh(f"cat {DRIVER}") == f"{NEW_DRIVER}\n"
    # With slurmd registered, the drain is all that holds the job back.
    slurm.wait_until("sinfo --noheader --format=%T | grep -x drained")
    assert slurm.node_state().startswith(f"drained gpu-health: kernel_log {SICK}")
    assert slurm.job_state(queued) == "PENDING"

    node.sh("gpu-health --clear; systemctl start gpu-health.service")
    assert slurm.outcome(queued) == ["COMPLETED", "ran"]
