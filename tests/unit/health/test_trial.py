"""A repair, as the host's memory sees it."""

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._health import trial
from rig import health
from rig.health import ECC, FIRST, NO_ECC, SECOND, SERIAL, THIRD

LOST = f"amdgpu {SECOND}: amdgpu: device lost from bus!"


def repair(host, *ignore):
    trial.begin(host.root, ignore)
    host.kernel.boot()
    for address in (FIRST, SECOND, THIRD):
        host.write(address, {**NO_ECC, **health.events()})
    trial.acquit(host.root, 0, ignore)


def test_a_fault_stays_until_the_proof_and_marks_its_gpu_when_it_returns(host):
    host.write(SECOND, ECC)
    host.kernel.log(LOST)
    trial.begin(host.root, ())
    host.write(SECOND, NO_ECC)
    assert (trial.check(host.root, 0, ()).healthy, host.timer().healthy) == (True, False)

    trial.acquit(host.root, 0, ())
    assert host.timer().healthy is True

    for address in (SECOND, THIRD):
        host.write(address, ECC)
    again, first_time = host.timer().findings
    assert (bool(again.repaired), first_time.repaired) == (True, None)
    assert all(words in again.message for words in (SERIAL, "has not lasted", "replaced"))
    host.write(SECOND, {"serial_number": "a new one"})
    assert [fault.repaired for fault in host.timer().findings] == [None, None]


@pytest.mark.parametrize(
    "relapse",
    [
        lambda host: host.write(SECOND, ECC),
        lambda host: host.kernel.log(LOST),
        lambda host: (host.kernel.log(LOST), host.timer()),
        lambda host: health.lose(host.machine, THIRD),
    ],
)
def test_what_shows_during_the_repair_fails_it_and_nothing_is_cleared(host, relapse):
    host.kernel.log(LOST)
    trial.begin(host.root, ())
    host.kernel.boot()
    relapse(host)

    with pytest.raises(GpuError, match="has not helped"):
        trial.acquit(host.root, 0, ())

    assert ("kernel_log", SECOND) in host.found()


def test_what_the_old_boot_logs_on_its_way_down_does_not(host):
    trial.begin(host.root, ())
    host.kernel.log(LOST)
    host.timer()
    host.kernel.boot()

    trial.acquit(host.root, 0, ())

    assert host.timer().healthy is True


def test_a_hives_fault_is_a_relapse_only_where_no_gpu_is_to_blame(host):
    def fail(address=None):
        for each in (FIRST, SECOND, THIRD):
            host.write(each, {**health.events(fatal=1), **(ECC if each == address else {})})
        host.kernel.log(f"amdgpu {FIRST}: uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT)")
        return any(fault.repaired for fault in host.timer().findings)

    for address in (SECOND, None, THIRD):
        assert not fail(address)
        repair(host)

    assert fail()


def test_an_ignored_fault_is_not_cleared(host):
    host.write(SECOND, ECC)

    repair(host, "ecc")

    assert [(fault.address, fault.repaired) for fault in host.timer().findings] == [(SECOND, None)]
