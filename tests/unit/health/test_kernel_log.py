"""The lines are as the kernel's source and users' reports have them, at our own addresses."""

import io
import tracemalloc

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ansible_collections.gpufleet.node.plugins.module_utils._health import (
    cli,
    kmsg,
    settings,
    store,
)
from ansible_collections.gpufleet.node.plugins.module_utils._health.check import check, remember
from ansible_collections.gpufleet.node.plugins.module_utils._health.memory import DAY
from ansible_collections.gpufleet.node.plugins.module_utils._health.messages import Class, classify
from rig import health, machines
from rig.health import SECOND, THIRD

RAS = f"amdgpu {SECOND}: "
GPU = f"{RAS}amdgpu: "
UNCORRECTABLE = (
    f"{RAS}{{3}}socket: 1, die: 0, 1 new uncorrectable hardware errors detected in umc block"
)
RESET = (f"{GPU}GPU reset begin!", f"{GPU}GPU reset(1) succeeded!")
PAGE_FAULT = f"{GPU}[gfxhub0] no-retry page fault (src_id:0 ring:24 vmid:1 pasid:32770, for process"
FAULT = [("kernel_log", SECOND)]


@pytest.mark.parametrize(
    "line",
    [
        f"{RAS}{{1}}uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!",
        UNCORRECTABLE,
        f"{RAS}socket: 1, die: 0, 2 uncorrectable hardware errors detected in total in gfx block",
        f"{GPU}socket: 0, die: 1 1 uncorrectable hardware errors detected in sdma block",
        f"{GPU}2 uncorrectable hardware errors detected in umc block",
        f"{RAS}{{4}}GPU reset for gfx RAS poison consumption is issued!",
        f"{GPU}poison is consumed by client 10, kick off gpu reset flow",
        f"{GPU}Saved bad pages 130 reaches threshold value 128",
        f"{GPU}RAS records:130 exceed threshold:128",
        f"{GPU}device lost from bus!",
        f"{GPU}GPU reset(2) failed",
        f"{GPU}GPU mode1 reset failed",
        f"{GPU}ASIC reset failed with error, -62 for drm dev, {SECOND}",
        f"{GPU}GPU reset end with ret = -19",
        f"{RAS}GPU reset end with ret = -19",
        f"{GPU}ERROR: GPU over temperature range(SW CTF) detected!",
        f"{GPU}ERROR: GPU HW Critical Temperature Fault(aka CTF) detected!",
        f"{RAS}PCIe Bus Error: severity=Uncorrectable (Fatal), type=Inaccessible, (Receiver ID)",
    ],
)
def test_a_hardware_message_is_a_certain_fault_through_a_reboot(host, line):
    host.kernel.log(line)
    (fault,) = host.timer().findings
    host.kernel.boot()

    assert host.timer().findings == [fault]
    assert (fault.address, fault.serial_number, fault.inferred) == (SECOND, health.SERIAL, False)
    assert line[-18:] in fault.message


HARMLESS = (
    f"{PAGE_FAULT} python pid 9214 thread python pid 9235)",
    f"{PAGE_FAULT} x\\x0a{UNCORRECTABLE} pid 1)",
    f"{GPU}  for process device lost from bus! pid 9214",
    f"{GPU}Illegal instruction in command stream",
    "amdgpu: sq_intr: error, se 0, data 0x0, sh 0, priv 0, wave_id 0, simd_id 0, err_type 2",
    f"{GPU}Runlist is getting oversubscribed. Expect reduced ROCm performance.",
    f"{GPU}WARN: GPU is throttled, expect performance decrease. PPT.",
    f"{RAS}socket: 1, die: 1, 0 uncorrectable hardware errors detected in total in umc block",
    f"{GPU}GPU reset end with ret = 0",
    f"{GPU}GPU reset begin!. Source:  3",
    f"{GPU}GPU reset begin!. Source:  5",
    f"{RAS}PCIe Bus Error: severity=Correctable, type=Physical Layer, (Receiver ID)",
    "{359}[Hardware Error]: event severity: corrected",
    "pcieport 0000:00:03.1: pciehp: Slot(4): Card not present",  # a disk's
    f"python[7]: segfault at 0 ip 1 sp 2 error 4 in {UNCORRECTABLE}[400000+1000]",
)


def test_what_a_job_causes_never_is_however_often(host):
    for line in HARMLESS:
        host.kernel.log(*[line] * 120, after=300)

    assert host.timer().healthy is True


@pytest.mark.parametrize(
    "hang",
    [
        "[drm:amdgpu_job_timedout [amdgpu]] *ERROR* ring gfx timeout, signaled seq=1",
        f"{RAS}[drm] *ERROR* ring comp_1.0.0 timeout, signaled seq=1234, emitted seq=1236",
        f"{GPU}qcm fence wait loop timeout expired",
        "amdgpu: The cp might be in an unrecoverable state",
        f"amdgpu {THIRD}: amdgpu: Queue preemption failed for queue with doorbell_id: 80004008",
        f"{GPU}MES might be in unrecoverable state, issue a GPU reset",
    ],
)
def test_nor_are_the_resets_after_a_hung_kernel(host, hang):
    for _job in range(4):
        host.kernel.log(hang, after=600)
        host.timer()  # It may come between the two.
        host.kernel.log(*RESET)

    assert host.timer().healthy is True


@given(
    st.text(min_size=1, max_size=15),
    st.sampled_from([UNCORRECTABLE, f"{GPU}device lost from bus!"]),
)
@example("amdgpu: poison ", "is consumed by client")
@example("a 0000:07:00.0:", "containment event")
def test_no_name_of_a_process_makes_a_fault(name, file):
    for line in (f"{name}[7]: segfault at 0 in {file}", f"{name} invoked oom-killer: {file}"):
        found = classify(line)
        assert not found or found[0].of is Class.PROGRAM


def test_only_the_kernels_own_facility_counts(host):
    host.kernel.log(UNCORRECTABLE, priority=14)

    assert host.timer().healthy is True


@pytest.mark.parametrize(
    ("lines", "times"),
    [
        (RESET, 3),
        ([f"{GPU}GPU reset begin!. Source:  2"], 3),
        ([f"{RAS}{{2}}socket: 0, die: 0, 1 new deferred hardware errors detected in umc block"], 3),
        ([f"{RAS}socket: 0, die: 0, 5 new correctable hardware errors detected in umc block"], 100),
    ],
)
def test_a_counted_message_is_an_inferred_fault_when_it_recurs_across_boots(host, lines, times):
    host.kernel.log(*lines * (times - 1))
    assert (host.timer().healthy, host.timer().healthy) == (True, True), "each counts once"
    host.kernel.boot()

    host.kernel.log(*lines)

    assert (host.found(), host.timer().is_inferred) == (FAULT, True)


@pytest.mark.parametrize(("apart", "since"), [(DAY * 2 // 3, 0), (60, 2 * DAY)])
def test_resets_that_are_rare_or_long_past_are_no_fault(host, apart, since):
    host.kernel.boot()
    host.kernel.log(*[RESET[0]] * 5, after=apart)
    host.kernel.log("the latest", after=since)

    assert host.timer().healthy is True


def test_a_gpu_that_looks_dead_during_a_reset_is_not_taken_for_dead(host):
    host.kernel.log(f"{GPU}ring gfx timeout", RESET[0])
    config = (host.machine.device(SECOND) / "config").read_bytes()
    host.write(SECOND, {"config": b"\xff" * 64})
    assert host.timer().healthy is None

    host.write(SECOND, {"config": config})

    assert host.timer().healthy is True


@pytest.mark.parametrize(
    "line",
    [f"{GPU}amdgpu: finishing device.", "[drm] initializing kernel modesetting (IP 0x1002)."],
)
def test_what_a_reload_of_the_driver_shows_in_passing_is_not_remembered(host, line):
    host.kernel.log(line)
    host.write(SECOND, health.hive(2))
    assert host.found() == [("xgmi", SECOND)]

    host.write(SECOND, health.hive(1))

    assert host.timer().healthy is True


def test_a_bridges_message_is_about_the_gpu_below_it_also_once_that_is_gone(host):
    moved = host.machine.device("0000:00:01.1") / SECOND
    moved.parent.mkdir(parents=True)
    driver = (host.machine.device(SECOND) / "driver").resolve()
    host.machine.device(SECOND).rename(moved)
    for path, target in (
        (moved / "driver", driver),
        (host.machine.sys / "bus/pci/devices" / SECOND, moved),
    ):
        path.unlink()
        machines.link(path, target)
    assert host.timer().healthy is True

    (host.machine.sys / "bus/pci/devices" / SECOND).unlink()
    host.kernel.log("pcieport 0000:00:01.1: DPC: containment event, status:0x1f01 source:0x0000")

    assert host.found() == [("missing", SECOND), *FAULT]


def test_a_nics_message_counts_if_its_port_has_been_up(host):
    for number in (1, 5):
        where = f"mlx5_core {health.nic_address(number)}: print_health_info:431:(pid 0):"
        host.kernel.log(f"{where} synd 0x8: unrecoverable hardware error")

    assert host.found() == [("kernel_log", health.nic_address(1))]


def test_a_processors_graphics_have_no_say(host):
    host.machine.add("0000:0e:00.0", "1002:164e", "0300")
    host.kernel.log("amdgpu 0000:0e:00.0: amdgpu: GPU reset(1) failed")

    assert host.timer().healthy is True


@pytest.mark.parametrize("cure", ["reload", "reboot"])
def test_a_failed_start_ends_with_a_good_one(host, cure):
    host.kernel.log(f"{GPU}Fatal error during GPU init")
    assert host.found() == FAULT

    if cure == "reboot":
        host.kernel.boot()
    else:
        host.kernel.log(f"[drm] Initialized amdgpu 3.59.0 20150101 for {SECOND} on minor 2")

    assert host.timer().healthy is True


def test_only_what_comes_after_a_clear_counts(host):
    host.kernel.log(UNCORRECTABLE, *RESET, *RESET)

    assert cli.main(["--clear"]) == 0
    host.kernel.log(*RESET)
    assert host.timer().healthy is True

    host.kernel.log(UNCORRECTABLE)
    assert host.found() == FAULT


def test_without_the_installed_check_this_boots_log_counts(host, monkeypatch):
    monkeypatch.setattr(settings, "PATH", "/nowhere")
    host.kernel.log(UNCORRECTABLE)

    assert [(f.kind, f.since) for f in check(host.root).findings] == [("kernel_log", None)]


def test_a_reader_that_is_overtaken_goes_on(host, monkeypatch):
    host.kernel.log("one", UNCORRECTABLE)
    reads = [b"6,1,1,-;one\n", BrokenPipeError(), f"6,9,9,-;{UNCORRECTABLE}\n".encode()]

    class Device(io.RawIOBase):
        def readable(self):
            return True

        def readinto(self, buffer):
            if not reads:
                return None  # EAGAIN
            if isinstance(record := reads.pop(0), Exception):
                raise record
            buffer[: len(record)] = record
            return len(record)

    monkeypatch.setattr(kmsg, "open", lambda *_, **__: io.BufferedReader(Device()), raising=False)

    assert remember(host.root, 0, ()).summary == f"kernel_log {SECOND}"
    assert store.load().position.sequence == 9


def test_a_log_that_cannot_be_read_vouches_for_nothing(host):
    host.kernel.kmsg.unlink()
    host.kernel.kmsg.mkdir()

    assert host.timer().errors == ["Cannot read the kernel's log: Is a directory."]


def test_a_long_log_takes_no_more_memory_than_a_short_one(host):
    host.kernel.log(UNCORRECTABLE)
    host.timer()  # The table is compiled once.
    host.kernel.log(*[UNCORRECTABLE, RESET[0], HARMLESS[0], "eth0: link up"] * 3000, after=200)
    tracemalloc.start()

    remember(host.root, 0, ())

    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < host.kernel.kmsg.stat().st_size / 4
