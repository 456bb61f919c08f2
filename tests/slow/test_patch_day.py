"""Real kernel updates and arguments, booted by GRUB. The tests run in order on one machine."""

import json

import pytest

from rig import tuning
from rig.hosts import SYSROOT
from rig.playbook import KILL
from rig.vm_grub import DRIVER, GrubNode
from rig.vm_slurm import Slurm

pytestmark = pytest.mark.xdist_group("patch_day")
PATCH = {"gpu_maintenance_patch": True, "gpu_maintenance_reboot": True}
DROP_IN = "/etc/default/grub.d/zz-gpufleet.cfg"
WHAT_RUNS = "uname -r; cat /sys/module/amdgpu/version"
TUNED = {"pci=realloc=off", "iommu=pt", "numa_balancing=disable", "processor.max_cstate=0"}
# The replayed GPUs get this machine's kernel, and a processor that is not virtual.
LEND_KERNEL = f"""
    cd {SYSROOT}; mkdir -p etc proc/sys/kernel; cat > proc/cpuinfo
    for path in proc/cmdline {tuning.NUMA} etc/sysctl.d; do ln -s /$path $path; done
"""


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with GrubNode(tmp_path_factory.mktemp("vm")).booted() as started:
        started.sh("update-grub")
        yield started


@pytest.fixture(scope="module")
def slurm(node):
    return Slurm(node)


@pytest.fixture
def report(node, tmp_path):
    def run():
        node.play("report", gpu_sysroot="/", gpu_report_json=str(tmp_path / "report.json"))
        return json.loads((tmp_path / "report.json").read_text())["hosts"][0]

    return run


def default(node):
    return node.sh("grep 'set default=' /boot/grub/grub.cfg | tail -1").split('"')[1]


def arguments(node):
    return set(node.sh("cat /proc/cmdline").split())


def test_tuning_is_switched_on_and_leaves_its_reboot_to_the_next_test(node):
    node.sh(f"{LEND_KERNEL} echo 1 > /{tuning.NUMA}", input=tuning.cpuinfo())
    boot = node.boot_id()

    said = node.play("site", gpu_tuning_enabled=True).summary

    assert said.count("A reboot is due, for pci=realloc=off, iommu=pt, processor.max_cstate=0") == 1
    assert (node.boot_id(), node.sh(f"cat /{tuning.NUMA}")) == (boot, "0\n")


def test_a_kernel_update_falls_between_two_jobs_and_outlives_a_killed_run(node, slurm):
    old, new, _too_new = node.kernels
    node.offer(new)
    running = slurm.submit("solve", f"until [ -e /tmp/finish ]; do sleep 1; done; {WHAT_RUNS}")
    slurm.wait_until(f"[ -e /var/tmp/job-{running} ]")
    queued = slurm.submit("next", WHAT_RUNS)
    downloads, lines = [], []

    def watch(line):
        if "waiting up to" in line and "solve" in line and not downloads:
            downloads.append(node.sh("ls /var/cache/apt/archives /boot; touch /tmp/finish"))
        lines.append(line)
        has_rebooted = line.startswith("changed") and ": Reboot]" in "".join(lines[-2:])
        return KILL if has_rebooted else None

    node.play("maintain", watch=watch, fails=True, **PATCH)

    assert f"linux-image-{new}_" in downloads[0]
    assert f"vmlinuz-{new}" not in downloads[0]
    # The new kernel is on trial, so a power cycle would bring the old one back.
    assert node.sh(WHAT_RUNS).split() == [new, DRIVER]
    assert old in default(node), "".join(lines)
    assert node.sh("grub-editenv list").split() == ["next_entry="]
    assert slurm.job_state(queued) == "PENDING"
    boot = node.boot_id()

    assert "Hosts: 1 changed" in node.play("maintain", **PATCH).summary

    assert (node.boot_id(), default(node)) == (boot, "0")
    node.sh(f"test ! -e {DROP_IN}")
    assert slurm.outcome(running) == ["COMPLETED", old, DRIVER]
    assert slurm.outcome(queued) == ["COMPLETED", new, DRIVER]
    assert slurm.node_state() == "idle none"


def test_tuning_has_come_with_that_reboot_and_goes_with_another(node, slurm):
    tuned = arguments(node)
    assert tuned >= TUNED
    assert "Hosts: 1 ok" in node.play("site", gpu_tuning_enabled=True).summary

    assert "due, for the removal of pci" in node.play("site", gpu_tuning_enabled=False).summary
    assert node.sh(f"cat /{tuning.NUMA}") == "1\n"
    assert "Hosts: 1 changed" in node.play("maintain", gpu_maintenance_reboot=True).summary

    assert arguments(node) == tuned - TUNED
    assert "tuning" not in node.sh("ls /run /var/lib/gpufleet /etc/sysctl.d /etc/default/grub.d")
    assert slurm.node_state() == "idle none"


def test_a_kernel_for_which_the_driver_does_not_build_is_never_booted(node, slurm, report):
    _old, running, too_new = node.kernels
    node.offer(too_new)
    boot = node.boot_id()

    said = node.play("maintain", fails=True, **PATCH).summary

    cause = f"Kernel {too_new} has no amdgpu from DKMS. Its build failed (error: #error this kernel"
    assert cause in said
    assert f"The host goes on booting {running}." in said
    assert f"linux-image-{too_new}" in said.partition("dpkg has left")[2].partition(" half")[0]
    assert node.boot_id() == boot
    assert slurm.node_state().startswith(
        f"drained gpufleet: failed: Kernel {too_new} has no amdgpu"
    )

    node.sh("update-grub")  # as any later package may
    host = report()
    assert running in default(node)
    assert (host["kernel"]["running"], host["kernel"]["next"]) == (running, running)
    assert [cause in each["message"] for each in host["findings"]].count(True) == 1


def test_the_report_finds_it_where_no_run_has_held_it_back(node, report):
    """As unattended-upgrades leaves a host."""
    node.sh(f"rm {DROP_IN}; update-grub")

    host = report()

    assert (host["kernel"]["next"], host["kernel"]["next_is_fit"]) == (node.kernels[2], False)
    assert "next_kernel" in [each["kind"] for each in host["findings"]]
