"""What is planned and refused for the partition modes. tests/slow carries the plans out."""

import subprocess
import sys

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import RefusedError
from ansible_collections.gpufleet.node.plugins.module_utils._maintenance import guard
from ansible_collections.gpufleet.node.plugins.module_utils._partition import boot, driver, unit
from ansible_collections.gpufleet.node.plugins.module_utils._partition.planner import (
    converge_partition,
    plan_partition,
)
from ansible_collections.gpufleet.node.plugins.module_utils._partition.settings import (
    Settings,
    Wish,
)
from rig import machines
from rig.amdgpu import VALID, Driver
from rig.kubernetes_requests import facts

FIRST, SECOND = "0000:05:00.0", "0000:07:00.0"


@pytest.fixture
def amdgpu(tmp_path):
    return Driver(tmp_path, gpus=2)


def plan(root, sysroot=None, **options):
    devices = facts.__wrapped__(root)["devices"]
    return plan_partition({"persistent": False, **options}, devices, sysroot or str(root))


def changes(root, **options):
    found = plan(root, **options)
    assert found.refusals == []
    return list(map(str, found.changes))


def refusal(root, **options):
    (message,) = plan(root, **options).refusals
    return message


def boot_command(root, **options):
    text = "".join(c.content or "" for c in plan(root, persistent=True, **options).changes)
    return text.partition("ExecStart=")[2].partition(" --sysroot")[0]


def remove(machine, name):
    for path in machine.sys.glob(f"devices/pci*/*/{name}"):
        path.unlink()


def test_memory_comes_first_and_only_the_modes_disturb_jobs(amdgpu):
    found = plan(amdgpu.root, compute="CPX", memory="NPS4", reload_driver=True, persistent=True)

    disruptive = [str(change) for change in found.changes if change.disruptive]
    assert disruptive == ["set NPS4 on 2 GPUs", "reload amdgpu", "set CPX on 2 GPUs"]
    assert str(found.changes[-1]) == "enable gpufleet-partition.service"
    assert found.state == {"modes": {"SPX/NPS1": 2}}


def test_a_mode_that_the_reload_would_reset_is_set_again(amdgpu):
    amdgpu.arrange(compute={FIRST: "CPX", SECOND: "CPX"})
    amdgpu.load()

    assert changes(amdgpu.root, compute="CPX", memory="NPS1") == []
    assert "set CPX on 2 GPUs" in changes(
        amdgpu.root, compute="CPX", memory="NPS4", reload_driver=1
    )


@pytest.mark.parametrize("present", VALID)
def test_from_any_memory_mode_just_the_drivers_pairs_are_accepted(tmp_path, present):
    Driver(tmp_path, gpus=1, memory=present)

    accepted = {
        (compute, memory)
        for compute in ("SPX", "DPX", "TPX", "QPX", "CPX")
        for memory in (*VALID, "NPS8")
        if not plan(tmp_path, compute=compute, memory=memory, reload_driver=True).refusals
    }

    assert accepted == {(compute, memory) for memory in VALID for compute in VALID[memory]}


def test_a_refusal_lists_the_pairs_that_the_firmware_leaves(amdgpu):
    offer = {"available_compute_partition": "SPX, CPX", "available_memory_partition": "NPS1, NPS4"}
    amdgpu.machine.write(SECOND, offer)

    message = refusal(amdgpu.root, compute="DPX")

    assert message.startswith(f"{SECOND}: the AMD Instinct MI300X OAM does not offer DPX/NPS1.")
    assert message.endswith("pairs: SPX/NPS1, CPX/NPS1, CPX/NPS4.")


@pytest.mark.parametrize(
    "typed",
    [
        {"compute": " dpx\r", "devices": "1"},
        {"compute": "'Dpx'", "devices": 1, "memory": ""},
        {"compute": "DPX", "devices": "['07:00.0']", "memory": "nps1"},
        {"compute": "DPX", "devices": f"1, {SECOND}", "memory": "no"},
        {"compute": "DPX", "devices": [SECOND], "reload_driver": "false"},
    ],
)
def test_values_as_people_type_them(amdgpu, typed):
    assert plan(amdgpu.root, **typed).changes[0].details == [f"{SECOND}: SPX/NPS1 -> DPX/NPS1"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"compute": True}, "Set it to SPX, DPX, TPX, QPX, CPX or false"),
        ({"compute": "NPS4"}, "gpu_partition_compute is 'NPS4'"),
        ({"memory": 4}, "gpu_partition_memory is 4"),
        ({"compute": "CPX", "devices": []}, "names no GPU"),
        ({"compute": "CPX", "devices": [300.0]}, "YAML can read a bare one as a number"),
        ({"compute": "CPX", "devices": [2]}, f"AMD GPUs: 0 ({FIRST}), 1 ({SECOND})"),
        ({"compute": "CPX", "reload_driver": "maybe"}, "gpu_partition_reload_driver is 'maybe'"),
        ({"memory": "NPS4"}, "gpu_partition_reload_driver: true"),
        ({"memory": "NPS4", "reload_driver": True, "devices": [0]}, f"change {SECOND} too"),
        ({"compute": False, "memory": "NPS4", "reload_driver": True}, "does not offer SPX/NPS4"),
    ],
)
def test_bad_settings_are_refused(amdgpu, options, words):
    assert words in refusal(amdgpu.root, **options)


def test_a_sysroot_that_a_unit_cannot_hold_is_refused(tmp_path):
    root = Driver(tmp_path / "a b", gpus=1).root
    assert "cannot hold" in refusal(root, compute="CPX", persistent=True)


@pytest.mark.parametrize(
    ("machine", "words"),
    [
        (machines.azure_mi300x_vf, "a virtual function"),
        (machines.mi210, "only the Instinct MI300 and later"),
        (machines.mi50, "only the Instinct MI300 and later"),
        (machines.cpu, "no AMD GPU"),
    ],
)
def test_other_gpus_are_refused_but_false_passes_over_them(tmp_path, machine, words):
    machine(tmp_path)

    assert words in refusal(tmp_path, compute="CPX")
    assert changes(tmp_path, compute=False, memory=False) == []


def test_a_gpu_that_is_passed_to_a_guest_counts_only_if_named(amdgpu):
    amdgpu.machine.add("0000:09:00.0", "1002:74a1", "1200", driver="vfio-pci")

    assert changes(amdgpu.root, compute="CPX") == ["set CPX on 2 GPUs"]
    assert "vfio-pci holds it" in refusal(amdgpu.root, compute="CPX", devices=[2])


def test_an_unlisted_virtual_function_is_known_by_its_files(amdgpu):
    remove(amdgpu.machine, "available_*")
    assert "as in a virtual machine" in refusal(amdgpu.root, compute="CPX")


def test_a_gpu_in_reset_is_refused(amdgpu):
    amdgpu.machine.write(FIRST, {"current_compute_partition": b""})
    assert refusal(amdgpu.root, compute="CPX").startswith(f"{FIRST} cannot be partitioned while in")


def test_a_host_that_awaits_its_driver_gets_the_boot_unit(amdgpu):
    amdgpu.power_on(load=False)

    found = plan(amdgpu.root, compute="CPX", persistent=True)

    assert [(finding.kind, finding.level) for finding in found.findings] == [("partition", "drift")]
    assert {change.action for change in found.changes} == {"write", "enable"}
    assert "No driver can set the modes" in refusal(amdgpu.root, compute="CPX")


def test_what_a_driver_lacks_does_not_count_if_it_is_about_to_be_replaced(amdgpu):
    remove(amdgpu.machine, "available_memory_partition")
    options = {"memory": "NPS4", "reload_driver": True, "persistent": True}

    assert "needs a newer amdgpu" in refusal(amdgpu.root, **options)
    assert plan(amdgpu.root, **options, new_driver=True).refusals == []


def test_the_unit_holds_only_what_is_to_be_kept(amdgpu):
    root, program = amdgpu.root, "/usr/local/sbin/gpufleet-partition"

    assert boot_command(root, compute="cpx", memory=False, reload_driver=True, devices="1") == (
        f"{program} --compute CPX --devices {SECOND}"
    )
    assert boot_command(root, memory="NPS1") == f"{program} --memory NPS1"


def test_at_boot_a_dead_gpu_does_not_keep_the_others_whole(amdgpu, monkeypatch):
    monkeypatch.setattr(driver, "START_SECONDS", 0)
    amdgpu.machine.add("0000:09:00.0", "1002:74a1", "1200")

    problems = boot.restore(Settings(Wish("CPX"), Wish()), str(amdgpu.root))

    assert problems == ["amdgpu did not bring up 0000:09:00.0. See dmesg."]
    assert plan(amdgpu.root).state == {"modes": {"CPX/NPS1": 2}}


def test_the_boot_program_has_all_that_it_imports(amdgpu, tmp_path):
    for path, source in unit.RESTORER.sources().items():
        machines.write(tmp_path / path, source)
    code = "import sys; from gpufleet_node._partition.boot import main; sys.exit(main())"
    arguments = ("--compute", "dpx", "--devices", SECOND, "--sysroot", amdgpu.root)

    subprocess.run([sys.executable, "-ESc", code, *arguments], cwd=tmp_path, check=True)

    assert plan(amdgpu.root).state == {"modes": {"SPX/NPS1": 1, "DPX/NPS1": 1}}


def test_no_mode_is_set_under_a_job(amdgpu, monkeypatch):
    monkeypatch.setattr(guard, "kfd_holders", lambda: ["python (pid 7)"])
    monkeypatch.setattr("os.geteuid", lambda: 0)
    options = {"compute": "CPX", "persistent": False, "sysroot": str(amdgpu.root)}

    with pytest.raises(RefusedError, match="in use by python"):
        converge_partition(options, options["sysroot"], check=False)
    assert plan(amdgpu.root).state == {"modes": {"SPX/NPS1": 2}}
