"""Device access and the DKMS driver on a real kernel. The tests run in order on one machine."""

import pytest

from rig import machines, mirror
from rig.hosts import SYSROOT
from rig.playbook import play
from rig.vm import VirtualMachine

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("vm")]
NODES = "/dev/kfd /dev/dri/renderD128"


@pytest.fixture(scope="module")
def vm(stand_in, tmp_path_factory):
    work = tmp_path_factory.mktemp("vm")
    hardware = machines.mi210(work / "hardware").root
    machine = VirtualMachine(work, {SYSROOT: hardware, mirror.MOUNT: stand_in.folder})
    with machine.booted():
        yield machine


@pytest.fixture
def converge(vm, stand_in):
    def run(tags, fails=False, **variables):
        usual = {**vm.variables(), **stand_in.variables, "rocm_mirror": f"file://{mirror.MOUNT}"}
        usual["gpu_access_device_plugin_package"] = ""
        return play({"vm": {**usual, **variables}}, "--tags", tags, fails=fails)

    return run


def opened_by_visitor(vm):
    probe = f"for node in {NODES}; do (: <> $node) 2> /dev/null && echo $node; done; true"
    return vm.sh(f"runuser -u visitor -- sh -c '{probe}'").split()


def test_the_kubernetes_flag_opens_both_nodes_at_once(vm, converge):
    assert opened_by_visitor(vm) == []
    converge("gpu_access", is_kubernetes_node=True)
    assert opened_by_visitor(vm) == NODES.split()
    assert "HSA Agents" in vm.sh("runuser -u visitor -- rocminfo")


def test_a_node_that_was_closed_by_hand_is_opened_again(vm, converge):
    vm.sh("chmod 600 /dev/kfd")
    assert converge("gpu_access", is_kubernetes_node=True).changed == 1
    assert opened_by_visitor(vm) == NODES.split()


def test_unset_leaves_them_open_and_false_closes_them(vm, converge):
    assert converge("gpu_access", is_kubernetes_node=None).changed == 0
    assert opened_by_visitor(vm) == NODES.split()
    converge("gpu_access", is_kubernetes_node=False)
    assert opened_by_visitor(vm) == []


def test_a_reboot_is_reported_and_happens_only_when_allowed(vm, converge):
    pin, first_boot = {"rocm_version": "6.4.3", "rocm_driver": "dkms"}, vm.boot_id()
    assert "Reboot to load the new driver" in converge("rocm", **pin).text
    assert vm.boot_id() == first_boot

    run = converge("rocm", **pin, rocm_reboot=True)
    assert vm.boot_id() != first_boot
    assert vm.sh("cat /sys/module/amdgpu/version") == "6.12.12\n"
    assert "Reboot to load" not in run.text.split("Show the fleet")[1]
    assert converge("rocm", **pin, rocm_reboot=True).changed == 0


def test_after_a_failed_upgrade_the_host_boots_with_the_earlier_driver(vm, converge):
    run = converge("rocm", fails=True, rocm_version="7.2.2", rocm_driver="dkms")
    assert "The earlier driver" in run.text
    assert "#error this kernel is too new" in run.output
    assert vm.sh("dpkg --audit; cat /opt/rocm/.info/version").startswith("6.4.3")
    vm.reboot()
    assert vm.sh("cat /sys/module/amdgpu/version") == "6.12.12\n"
