"""What the exporter says, and spares, when a GPU or a file misbehaves."""

import errno
import os
import threading

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ansible_collections.gpufleet.node.plugins.module_utils._exporter.readers import Readers
from rig import exporter, machines
from rig.exporter_tables import table

FIRST = "0000:05:00.0"
ERRORS = "amd_rocm_exporter_errors"
USAGE = 'amd_rocm_gpu_usage_percent{card="card0"}'
SHORT_TIMEOUT = 1


@pytest.fixture
def machine(tmp_path):
    return exporter.mi300x(tmp_path / "machine", gpus=2)


def state(samples, card="card0"):
    prefix = f'amd_rocm_gpu_state{{card="{card}",state="'
    (name,) = (key[len(prefix) : -2] for key in samples if key.startswith(prefix) and samples[key])
    return name


def readings(samples, card):
    return {
        series: value
        for series, value in samples.items()
        if f'card="{card}"' in series and not series.startswith("amd_rocm_gpu_info")
    }


@pytest.fixture
def driver_answers(monkeypatch):
    """Only a driver can make a read fail with these codes, so this stands in for it."""

    def answer(code, *prefixes, then=lambda: None):
        real_open = os.open

        def failing_open(path, *args, **options):
            if any(f"{FIRST}/{prefix}" in str(path) for prefix in prefixes):
                then()
                raise OSError(code, os.strerror(code))
            return real_open(path, *args, **options)

        monkeypatch.setattr(os, "open", failing_open)

    return answer


@pytest.mark.parametrize("content", ["", b"", "N/A", b"\xff\xfe", "9" * 5000, "nan", 65535])
def test_an_unreadable_sensor_loses_only_its_own_sample(machine, scrape, content):
    before = readings(scrape(machine.root), "card0")
    machine.write(FIRST, {"gpu_busy_percent": content})
    samples = scrape(machine.root)

    del before[USAGE]
    assert readings(samples, "card0") == before
    assert samples[ERRORS] == 1


@pytest.mark.parametrize(
    ("code", "errors"), [(errno.EOPNOTSUPP, 0), (errno.EINVAL, 0), (errno.EIO, 1)]
)
def test_an_unsupported_sensor_is_no_error(machine, scrape, driver_answers, code, errors):
    driver_answers(code, "gpu_busy_percent")
    samples = scrape(machine.root)

    assert USAGE not in samples
    assert (state(samples), samples[ERRORS]) == ("ok", errors)


@pytest.mark.parametrize(
    ("file", "content", "lost", "errors"),
    [
        ("gpu_metrics", table(8)[:200], "energy_joules_total{", 1),
        ("gpu_metrics", b"\x08\x00\x02\x01\0\0\0\0", "energy_joules_total{", 0),
        ("ras/aca_umc", "Query currently inaccessible", 'block="umc"', 0),
        ("ras/gpu_vram_bad_pages", "garbled", "bad_pages{", 1),
        ("gpu_metrics", b"", "energy_joules_total{", 1),
        ("ras/aca_umc", "", 'block="umc"', 1),
        ("ras/aca_umc", "ue: many", 'block="umc"', 1),
        ("max_link_speed", "fast", "max_transfers", 1),
        ("hwmon/hwmon0/temp3_input", 65_535_000, 'celsius{card="card0",location="mem"', 1),
    ],
    ids=[
        *("truncated table", "unknown table", "ECC not ready", "garbled pages", "empty table"),
        *("empty ECC", "garbled ECC", "garbled speed", "impossible temperature"),
    ],
)
def test_a_bad_listing_is_skipped(machine, scrape, file, content, lost, errors):
    assert any(lost in series for series in readings(scrape(machine.root), "card0"))
    machine.write(FIRST, {file: content})
    samples = scrape(machine.root)

    assert not any(lost in series for series in readings(samples, "card0"))
    assert (samples[USAGE], samples[ERRORS]) == (42, errors)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_no_content_of_a_file_disturbs_another_gpu(machine, scrape, data):
    before = readings(scrape(machine.root), "card1")
    files = sorted(path for path in machine.device(FIRST).rglob("*") if path.is_file())
    sensors = [file for file in files if file.name not in ("vendor", "device", "class")]
    file = data.draw(st.sampled_from(sensors))
    file.write_bytes(
        data.draw(st.binary() | st.text('0123456789-.: GT/s"\\\nuceR').map(str.encode))
    )

    assert readings(scrape(machine.root), "card1") == before


def test_a_gpu_that_gives_nothing_is_an_error(tmp_path, scrape):
    machines.cpu(tmp_path).add(FIRST, "1002:74a1", "1200", driver="amdgpu")

    assert scrape(tmp_path)[ERRORS] == 1


def test_a_gpu_whose_sensors_are_all_unsupported_is_an_error(machine, scrape, driver_answers):
    live = ("temp2_input", "temp3_input", "power1_input", "freq")
    driver_answers(errno.EINVAL, *(f"hwmon/hwmon0/{name}" for name in live))

    assert scrape(machine.root)[ERRORS] == 1


@pytest.mark.parametrize(
    "files", [{"power/runtime_status": "error"}, {"hwmon/hwmon0/temp1_input": 511_000}]
)
def test_a_failed_gpu_has_no_readings(machine, scrape, files):
    machine.write(FIRST, files)
    samples = scrape(machine.root)

    assert (state(samples), state(samples, "card1"), samples[ERRORS]) == ("failed", "ok", 1)
    assert {key.partition("{")[0] for key in readings(samples, "card0")} == {"amd_rocm_gpu_state"}


def test_a_gpu_that_kfd_skipped_is_not_ok_but_is_still_read(tmp_path, scrape):
    samples = scrape(machines.rx570_pair(tmp_path).root)

    assert (state(samples), state(samples, "card1")) == ("ok", "no_compute")
    assert samples['amd_rocm_gpu_usage_percent{card="card1"}'] == 42


def test_a_hung_vendor_file_costs_only_its_own_gpu(machine, scrape, wedge):
    healthy = readings(scrape(machine.root), "card1")
    wedge(machine.device(FIRST) / "vendor")
    samples, readers = {}, Readers(SHORT_TIMEOUT)
    collection = threading.Thread(
        target=lambda: samples.update(scrape(machine.root, readers)), daemon=True
    )
    collection.start()
    collection.join(30)

    assert samples, "the collection hangs"
    assert (state(samples), samples["amd_rocm_gpus"]) == ("unresponsive", 2)
    assert readings(samples, "card1") == healthy


@pytest.mark.parametrize("code", [errno.EPERM, errno.EBUSY])
def test_a_gpu_in_reset(machine, scrape, driver_answers, wedge, code):
    driver_answers(code, "gpu_busy_percent", "hwmon/")
    wedge(machine.device(FIRST) / "ras/aca_umc")
    samples = scrape(machine.root, Readers(5))

    assert (state(samples), state(samples, "card1")) == ("resetting", "ok")
    assert USAGE not in samples


def test_a_gpu_that_dozes_off_while_it_is_read_is_not_in_reset(machine, scrape, driver_answers):
    def doze():
        machine.write(FIRST, {"power/runtime_status": "suspended"})

    driver_answers(errno.EPERM, "gpu_busy_percent", then=doze)

    assert state(scrape(machine.root)) == "suspended"


def test_no_sensor_of_a_suspended_gpu_is_opened(machine, scrape, wedge):
    machine.write(FIRST, {"power/runtime_status": "suspended"})
    for pattern in ("*_percent", "gpu_metrics", "current_*", "pcie_*", "ras/*", "hwmon/*/*"):
        for file in list(machine.device(FIRST).glob(pattern)):
            wedge(file)
    samples = scrape(machine.root, Readers(5))

    assert (state(samples), samples[ERRORS]) == ("suspended", 0)


def test_files_with_side_effects_are_never_opened(machine, scrape, wedge):
    wedge(machine.device(FIRST) / "pcie_bw")
    wedge(machine.device(FIRST) / "xgmi_error")
    samples = scrape(machine.root, Readers(5))

    assert (state(samples), samples[ERRORS]) == ("ok", 0)


def test_a_hung_gpu_holds_one_reader_and_recovers(machine, scrape, wedge):
    healthy = readings(scrape(machine.root), "card1")
    release = wedge(machine.device(FIRST) / "gpu_metrics")
    readers, threads = Readers(SHORT_TIMEOUT), set(threading.enumerate())

    assert scrape(machine.root, readers)[USAGE] == 42
    for _again in range(3):
        samples = scrape(machine.root, readers)
        assert (state(samples), samples[ERRORS]) == ("unresponsive", 1)
        assert readings(samples, "card1") == healthy
    (stuck,) = set(threading.enumerate()) - threads

    release()
    stuck.join(30)
    assert state(scrape(machine.root, readers)) == "ok"


def test_a_later_run_passes_over_a_gpu_on_which_an_earlier_one_is_stuck(
    machine, scrape, wedge, tmp_path
):
    wedge(machine.device(FIRST) / "gpu_busy_percent")
    threads = set(threading.enumerate())
    for _run in range(3):
        samples = scrape(machine.root, Readers(SHORT_TIMEOUT, str(tmp_path)))
        assert (state(samples), state(samples, "card1")) == ("unresponsive", "ok")

    assert len(set(threading.enumerate()) - threads) == 1


@pytest.mark.parametrize(
    "file", [f"sys/bus/pci/devices/{FIRST}/current_compute_partition", "opt/rocm/.info/version"]
)
def test_a_hang_outside_the_sensors_loses_no_reading(machine, scrape, wedge, file):
    machines.write(machine.root / "opt/rocm/.info/version", "6.4.1")
    before = scrape(machine.root)
    wedge(machine.root / file)
    samples = scrape(machine.root, Readers(SHORT_TIMEOUT))

    assert samples[ERRORS] == 1
    for card in ("card0", "card1"):
        assert readings(samples, card) == readings(before, card)


def test_slow_gpus_are_read_side_by_side():
    everyone = threading.Barrier(4)
    jobs = dict.fromkeys("abcd", lambda: everyone.wait(30))

    assert Readers(30).run(jobs).keys() == jobs.keys()
