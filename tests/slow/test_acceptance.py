"""The acceptance test, with Debian's rocminfo, hipcc and hiprtc. Only the GPU is stood in for."""

import json
import os

import pytest

from rig import hip, machines
from rig.hosts import SYSROOT, Container
from rig.images import CODE
from rig.kubernetes_requests import facts
from rig.playbook import play, write_play
from rig.shell import PROJECT

pytestmark = pytest.mark.xdist_group("acceptance")
KERNEL = PROJECT / "roles/gpu_acceptance/files/kernel.hip"
FIRST, SECOND = "0000:23:00.0", "0000:83:00.0"  # renderD129 and renderD128

INSTALL = f"{hip.INTO_ROCM}mkdir /dev/dri; useradd --groups render ann; useradd bob"


def partitioned(root):
    """Debian's compiler knows no GPU that has partitions, so these claim an MI210's target."""
    machine = machines.cpu(root).add(FIRST, "1002:74a1", "1200", driver="amdgpu")
    return machine.add_kfd(FIRST, 128, gfx=90010, compute_units=304, vram=2**36, partitions=2)


def two_models_in_a_cloud(root):
    """Only the PCI domain tells them apart."""
    machine = machines.Machine(root)
    for domain, ids, gfx in ((1, "1002:740f", 90010), (2, "1002:66a1", 90006)):
        machine.add(f"000{domain}:00:00.0", ids, "0380", driver="amdgpu")
        machine.add_kfd(f"000{domain}:00:00.0", 127 + domain, gfx=gfx, compute_units=60, vram=2**34)
    return machine


class Host(Container):
    def fit(self, machine, ailment=""):
        """The ailment is that of renderD129."""
        if machine != self.machine:
            self.sh(f"rm -r {SYSROOT}")
            self.upload(machine, SYSROOT)
            self.machine = machine
        self.sh(
            "for node in kfd dri/renderD128 dri/renderD129; do"
            " install -m 660 -g render /dev/null /dev/$node; done;"
            f"echo {ailment} > /dev/dri/renderD129"
        )

    def prove(self, before=":", check=False, **options):
        """`before` alters a mount namespace of the module's own."""
        arguments = {"gpu": facts(self.machine), "kernel": KERNEL.read_text(), "timeout": 120}
        script = f"cd {CODE}; {before}; python3 -Bm plugins.modules._step || :"
        given = {
            "step": "acceptance",
            "given": {**arguments, **options},
            "_ansible_check_mode": check,
        }
        request = json.dumps({"ANSIBLE_MODULE_ARGS": given})
        return json.loads(self.sh(f"unshare --mount sh -ec '{script}'", input=request))

    def refusal(self, *args, **options):
        result = self.prove(*args, **options)
        assert result["failed"], result
        return result["msg"]


@pytest.fixture(scope="module")
def installed():
    container = Host(f"gpufleet-acceptance-{os.getpid()}")
    volumes = (
        f"--volume={KERNEL}:/srv/kernel.hip:ro",
        "--ulimit=core=0",
    )
    try:
        container.start("debian12_hipcc", "mi210", volumes).machine = machines.mi210
        container.sh(INSTALL)
        yield container
    finally:
        container.remove()


@pytest.fixture
def host(installed):
    installed.fit(machines.mi210)
    return installed


def test_hipcc_compiles_the_kernel(host):
    host.sh(
        "hipcc --genco --offload-arch=gfx90a --no-gpu-bundle-output -Wall -Werror"
        " -Wno-unused-command-line-argument -include hip/hip_runtime.h /srv/kernel.hip -o /srv/code"
    )
    assert "global_store_dword" in host.sh(
        "llvm-objdump-15 --disassemble-symbols=scramble /srv/code"
    )


def test_the_playbook_on_a_sound_host_one_without_gpus_and_one_that_lost_them(host):
    host.upload(machines.cpu, "/srv/cpu")
    bare = {**host.variables(), "gpu_sysroot": "/srv/cpu"}
    hosts = {"sound": host.variables(), "bare": bare, "lost": {**bare, "gpu_expected_gpus": "2"}}
    result = play(hosts, playbook="gpufleet.node.acceptance", fails=True)
    assert "ROCm works for nobody in the group render: rocminfo lists 2 of 2 GPUs" in result.text
    assert "Passed over, as this is not an AMD GPU host." in result.text
    assert "0 of 2 AMD GPUs are on the PCI bus" in result.text
    assert (result.count("failed"), result.changed) == (1, 0)


def test_as_a_gate_one_wrong_bit_fails_the_host(host, tmp_path):
    host.fit(machines.mi210, "flips")
    gate = {"include_role": {"name": "gpufleet.node.gpu_acceptance", "tasks_from": "run"}}
    tasks = [{"gpufleet.node.gpu_facts": {"sysroot": SYSROOT}}, gate]
    playbook = write_play(tmp_path, {"become": True, "tasks": tasks})
    text = play({"gpu1": host.variables()}, playbook=playbook, fails=True).text
    assert f"MI210 at {FIRST}: The kernel on HIP's device 0 got 1 of 262144 values wrong" in text
    assert "not proven on 1 of 2 GPUs" in text


@pytest.mark.parametrize(
    ("ailment", "cause"),
    [
        ("idle", "values wrong"),
        ("faults", "was killed (Aborted): Memory access fault by GPU"),
        ("quits", "ended without an answer"),
        ("full", "failed: hipMalloc gave hipErrorOutOfMemory"),
        ("unlisted", "rocminfo lists 0 of 1 devices"),
        ("unsupported", "The kernel was not run: HIP offers 0 of 1 devices"),
    ],
)
def test_a_sick_gpu_is_named_and_its_neighbour_is_not(host, ailment, cause):
    host.fit(machines.mi210, ailment)
    message = host.refusal()
    assert (cause in message, FIRST in message, SECOND in message) == (True, True, False), message


def test_a_kernel_that_hangs_is_ended(host):
    host.fit(machines.mi210, "hangs")
    gpu = facts(machines.mi210)
    message = host.refusal(timeout="10", gpu={**gpu, "devices": gpu["devices"][:1]})
    assert "device 0 did not end within 10 seconds" in message
    host.sh("timeout 60 sh -c 'while grep -qs \"^Uid:.65534\" /proc/*/status; do sleep 0.2; done'")


def test_every_partition_is_tried(host):
    host.fit(partitioned, "flips")
    assert "device 1 got 1 of" in host.refusal()
    host.fit(partitioned, "unlisted")
    assert "rocminfo lists 1 of 2 devices" in host.refusal()


def test_each_gpu_gets_code_for_its_own_target_in_its_own_domain(host):
    host.fit(two_models_in_a_cloud, "flips")
    assert [gpu["computed"] for gpu in host.prove()["gpus"]] == [True, False]
    host.fit(two_models_in_a_cloud)
    assert "ROCm works" in host.prove()["msg"]


def test_a_gpu_that_is_newer_than_rocm(host):
    host.fit(lambda root: machines.mi300x(root, gpus=1))
    assert "The kernel was not run. Does this ROCm support gfx942?" in host.refusal()


def test_a_named_user_has_only_their_own_groups(host):
    assert "ROCm works for ann:" in host.prove(user=" ann")["msg"]
    assert "Nothing was run: bob cannot open /dev/kfd" in host.refusal(user="bob")


def test_the_default_user_is_not_given_roots_group(host):
    host.sh("chgrp root /dev/dri/renderD129")
    assert "nobody cannot open /dev/dri/renderD129" in host.refusal()


def test_debians_own_rocm_finds_no_gpu_here_and_so_proves_nothing(host):
    message = host.refusal("mount -t tmpfs tmpfs /opt")
    assert "rocminfo failed: " in message
    assert "The kernel was not run, as HIP failed: hipInit gave hipError" in message


def test_what_is_not_installed_is_named(host):
    message = host.refusal("mount -t tmpfs tmpfs /opt/rocm; mkdir /opt/rocm/lib")
    assert "rocminfo was not run: there is no /opt/rocm/bin/rocminfo" in message
    assert "libamdhip64, is not installed" in message


def test_a_gpu_that_is_passed_to_a_virtual_machine_is_not_this_hosts(host):
    first, second = facts(machines.mi210)["devices"]
    gpu = {"vendor": "amd", "devices": [{**first, "driver": "vfio-pci"}, second]}
    assert f"Not tried, as vfio-pci holds them: {FIRST}." in host.prove(gpu=gpu)["msg"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"user": "root"}, "'root' is root"),
        ({"user": "anne"}, "'anne' has no account here"),
        ({"timeout": 0}, "gpu_acceptance_timeout is 0"),
        ({"timeout": "2h"}, "gpu_acceptance_timeout is '2h'"),
        ({"expected_gpus": 3}, "2 of 3 AMD GPUs"),
        ({"gpu": facts(machines.h100)}, "no AMD GPU of its own"),
        ({"gpu": facts(machines.mi50)}, "0000:43:00.0: Nothing was run: its driver is missing"),
    ],
)
def test_what_stops_it_before_anything_runs(host, options, cause):
    assert cause in host.refusal(**options)


def test_check_mode_proves_nothing_and_says_so(host):
    result = host.prove(check=True)
    assert (result["skipped"], "not proven" in result["msg"]) == (True, True)
