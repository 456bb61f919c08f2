"""What the exporter says about healthy machines."""

import re

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._exporter import gpu_metrics, metrics
from ansible_collections.gpufleet.node.plugins.module_utils._system.active_rocm import active_rocm
from rig import exporter, machines
from rig.exporter_tables import BUSY, table
from rig.shell import PROJECT

FIRST = "0000:05:00.0"


def of(samples, name, card="card0"):
    """One card's samples of a metric, by the values of their other labels."""
    pattern = re.compile(rf'amd_rocm_gpu_{name}{{.*card="{card}"')
    return {
        "/".join(re.findall(r'(?<!card)="([^"]*)"[,}]', series)): value
        for series, value in samples.items()
        if pattern.match(series)
    }


def test_captures_give_the_samples_of_wikimedias_exporter(captured_machine, scrape):
    root, expect = captured_machine
    samples = scrape(root)

    assert samples["amd_rocm_gpus"] == expect["counts"].get("amd", 0)
    for series, value in expect.get("metrics", {}).items():
        rounding = 0.5 if "fan_usage" in series else 0
        assert samples[series] == pytest.approx(value, abs=rounding), series
    if "metrics" in expect:
        assert samples["amd_rocm_exporter_errors"] == 0
        assert of(samples, "power_consumption_watts")[""] > 0
    for file in root.glob("sys/bus/pci/devices/*/gpu_metrics"):
        if fields := gpu_metrics.parse(file.read_bytes()):
            assert fields["pcie_lanes"] == [int(file.with_name("current_link_width").read_text())]


def test_mi300x(tmp_path, scrape):
    exporter.mi300x(tmp_path, gpus=1).write(FIRST, {"serial_number": "S1", "unique_id": "0b1c"})
    samples = scrape(tmp_path)
    total = {"vram": 192 * 2**30, "vis": 192 * 2**30, "gtt": 256 * 2**30}
    expected = {
        "info": {
            f"{FIRST}/SPX/amdgpu//gfx942/NPS1/AMD Instinct MI300X OAM/S1/0b1c/113-TEST-001": 1
        },
        "usage_percent": {"": 42},
        "temperature_celsius": {"junction": 61, "mem": 52},
        "power_consumption_watts": {"": 310},
        "fan_usage_percent": {},
        "memory_total_bytes": total,
        "memory_used_bytes": {pool: size / 8 for pool, size in total.items()},
        "memory_activity_ratio": {"": 0.25},
        "clock_hertz": {"sclk": 2.1e9, "mclk": 1.3e9},
        "power_cap_watts": {"": 750},
        "temperature_limit_celsius": {
            **{"critical/junction": 100, "emergency/junction": 110},
            **{"critical/mem": 95, "emergency/mem": 105},
        },
        "pcie_lanes": {"": 16},
        "pcie_max_lanes": {"": 16},
        "pcie_transfers_per_second": {"": 32e9},
        "pcie_max_transfers_per_second": {"": 32e9},
        "pcie_replays_total": {"": 3},
        "bad_pages": {"reserved": 0, "pending": 0, "failed": 0},
        "energy_joules_total": {"": 5000},
        "ticks_total": {"": 90_000},
        "throttled_ticks_total": {
            **{"prochot": 100, "power": 200},
            **{"socket_thermal": 300, "vr_thermal": 400, "hbm_thermal": 500},
        },
        "xgmi_read_bytes_total": {str(link): (1000 + link) * 1024 for link in range(8)},
        "xgmi_written_bytes_total": {str(link): (2000 + link) * 1024 for link in range(8)},
        "xgmi_link_up": {**dict.fromkeys("123456", 1), "7": 0},
    }

    assert {name: of(samples, name) for name in expected} == expected
    assert of(samples, "ecc_errors_total")["xgmi_wafl/correctable"] == 2
    assert of(samples, "ecc_errors_total")["umc/deferred"] == 0
    assert samples["amd_rocm_exporter_errors"] == 0


def test_mi210_has_the_older_files(tmp_path, scrape):
    exporter.mi210(tmp_path)
    samples = scrape(tmp_path)

    assert of(samples, "temperature_celsius") == {
        **{"edge": 48, "junction": 61, "mem": 52},
        **{"hbm0": 50, "hbm1": 51, "hbm2": 52, "hbm3": 53},
    }
    assert of(samples, "ecc_errors_total") == {"umc/uncorrectable": 1, "umc/correctable": 12}
    assert of(samples, "bad_pages") == {"reserved": 1, "pending": 1, "failed": 0}
    assert of(samples, "throttled") == {"power": 0, "current": 0, "thermal": 1, "other": 0}


def test_cards_go_by_pci_order_and_keep_their_number_without_a_driver(tmp_path, scrape):
    machine = exporter.mi210(tmp_path)
    assert of(scrape(tmp_path), "usage_percent", "card1") == {"": 97}

    (machine.device("0000:23:00.0") / "driver").unlink()
    samples = scrape(tmp_path)

    assert of(samples, "usage_percent", "card1") == {"": 97}
    assert of(samples, "usage_percent") == {}
    assert of(samples, "state")["no_driver"] == 1


def test_partitions_are_not_cards(tmp_path, scrape):
    exporter.mi300x(tmp_path, gpus=2, partitions=8)
    samples = scrape(tmp_path)

    assert samples["amd_rocm_gpus"] == 2
    assert "/CPX/" in next(iter(of(samples, "info", "card1")))


def test_other_vendors_take_no_card_number(tmp_path, scrape):
    machines.h100(tmp_path).add("0000:90:00.0", "1002:740f", "0380", driver="vfio-pci")
    samples = scrape(tmp_path)

    assert samples["amd_rocm_gpus"] == 2
    assert of(samples, "state", "card1")["other_driver"] == 1


@pytest.mark.parametrize(
    ("files", "name", "expected"),
    [
        ({"hwmon/hwmon0/power1_average": 5_000_000}, "power_consumption_watts", {"": 5}),
        ({"hwmon/hwmon0/power1_cap": 0}, "power_cap_watts", {}),
        ({"hwmon/hwmon0/pwm1": 0, "hwmon/hwmon0/pwm1_max": 255}, "fan_usage_percent", {"": 0}),
        ({"hwmon/hwmon0/pwm1": 9, "hwmon/hwmon0/pwm1_max": 0}, "fan_usage_percent", {}),
        ({"current_link_width": 4}, "pcie_lanes", {"": 4}),
        ({"gpu_metrics": table(8, {**BUSY, "pcie_lanes": [8]})}, "pcie_lanes", {"": 8}),
        ({"max_link_width": 255}, "pcie_max_lanes", {}),
        ({"current_link_speed": "2.5 GT/s PCIe"}, "pcie_transfers_per_second", {"": 2.5e9}),
        ({"max_link_speed": "8 GT/s"}, "pcie_max_transfers_per_second", {"": 8e9}),
        ({"max_link_speed": "Unknown"}, "pcie_max_transfers_per_second", {}),
        ({"pcie_replay_count": ""}, "pcie_replays_total", {"": 7}),
        ({"pcie_replay_count": 0}, "pcie_replays_total", {"": 7}),
        ({"pcie_replay_count": 0, "gpu_metrics": table(3)}, "pcie_replays_total", {"": 0}),
        ({"gpu_metrics": table(3)}, "energy_joules_total", {"": 5000}),
        ({"gpu_metrics": table(5)}, "throttled", {"other": 1}),
        ({"gpu_metrics": table(3, {"energy": [0]})}, "energy_joules_total", {}),
        (
            {"gpu_metrics": table(9, {"hbm_temperature": [0, 70]})},
            "temperature_celsius",
            {"junction": 61, "mem": 52, "hbm1": 70},
        ),
        (
            {"ras/gpu_vram_bad_pages": "\n".join(["0x00000001 : 0x00001000 : R"] * 3000)},
            "bad_pages",
            {"reserved": 3000, "pending": 0, "failed": 0},
        ),
    ],
)
def test_variants_of_a_sensor(tmp_path, scrape, files, name, expected):
    exporter.mi300x(tmp_path, gpus=1).write(FIRST, files)

    assert of(scrape(tmp_path), name) == expected


@pytest.mark.parametrize(
    ("junction", "reasons", "thermal"),
    [(41_000, 1 << 36, 0), (99_000, 1 << 36, 1), (41_000, 1 << 36 | 1 << 35, 1)],
)
def test_a_cool_radeons_hotspot_flag_is_not_believed(tmp_path, scrape, junction, reasons, thermal):
    firmware = table(3, {"throttle_reasons": [reasons]})
    files = {"hwmon/hwmon0/temp2_input": junction, "gpu_metrics": firmware}
    exporter.radeon(tmp_path).write("0000:03:00.0", files)

    assert of(scrape(tmp_path), "throttled")["thermal"] == thermal


def test_a_generation_in_the_table_is_not_taken_for_a_speed(tmp_path, scrape):
    exporter.radeon(tmp_path).write("0000:03:00.0", {"gpu_metrics": table(3, {"pcie_speed": [4]})})

    assert of(scrape(tmp_path), "pcie_transfers_per_second") == {"": 16e9}


@pytest.mark.parametrize(
    ("ids", "energy"), [("1002:738c", {}), ("1002:744c", {}), ("1002:740f", {"": 5000})]
)
def test_an_energy_counter_that_wraps_is_left_out(tmp_path, scrape, ids, energy):
    files = {"gpu_metrics": table(3)}
    machines.cpu(tmp_path).add(FIRST, ids, "0380", driver="amdgpu", attributes=files)

    assert of(scrape(tmp_path), "energy_joules_total") == energy


@pytest.mark.parametrize(
    ("bridge", "lanes", "most"),
    [("1022:1470", 1, 8), ("1002:1478", 1, 8), ("1022:57ad", 16, 16), ("10b5:8747", 16, 16)],
    ids=["Vega's own", "Navi's own", "a chipset's", "a board's"],
)
def test_the_link_is_that_of_the_cards_own_switch(tmp_path, scrape, bridge, lanes, most):
    machine = exporter.radeon(tmp_path)
    upstream = machine.sys / "devices/pci0000:00/0000:00:01.0/0000:01:00.0"
    vendor, device = bridge.split(":")
    port = {"vendor": f"0x{vendor}", "device": f"0x{device}"}
    for name, value in {**port, "current_link_width": 1, "max_link_width": 8}.items():
        machines.write(upstream / name, value)
    (upstream / "0000:02:00.0").mkdir()
    behind = machine.device("0000:03:00.0").rename(upstream / "0000:02:00.0/0000:03:00.0")
    machine.device("0000:03:00.0").symlink_to(behind)
    samples = scrape(tmp_path)

    assert (of(samples, "pcie_lanes"), of(samples, "pcie_max_lanes")) == ({"": lanes}, {"": most})


def test_a_block_with_both_kinds_of_counter_is_reported_once(tmp_path, scrape):
    exporter.mi300x(tmp_path, gpus=1).write(FIRST, {"ras/umc_err_count": "ue: 0\nce: 0"})

    assert of(scrape(tmp_path), "ecc_errors_total")["umc/correctable"] == 2


DPKG = "Package: rocminfo-doc\nVersion: 1.0\n\nPackage: rocminfo\nVersion: 1:6.1.2-2+b1\n"


@pytest.mark.parametrize(
    ("files", "version"),
    [
        ({"opt/rocm/.info/version": "6.4.1-83"}, "6.4.1"),
        ({"opt/rocm/core/.info/version": "7.10.0"}, "7.10.0"),
        ({"usr/bin/rocminfo": "", "var/lib/dpkg/status": DPKG}, "6.1.2"),
        ({"var/lib/dpkg/status": DPKG}, None),
        ({"opt/rocm/.info/version": "garbled"}, None),
    ],
)
def test_installed_rocm(tmp_path, files, version):
    for path, content in files.items():
        machines.write(tmp_path / path, content)

    assert active_rocm(str(tmp_path)) == version


def test_the_manual_lists_exactly_the_metrics_and_their_labels(tmp_path, scrape):
    exporter.every_sensor(tmp_path)
    defined = [value for value in vars(metrics).values() if isinstance(value, metrics.Metric)]
    manual = (PROJECT / "docs/reference/exporter.md").read_text()
    rows = dict(re.findall(r"^\| `(amd_rocm_\w+)` \|([^|]*)\|", manual, re.M))

    collected = {series.partition("{")[0] for series in scrape(tmp_path)}
    assert collected | {metrics.INTERVAL.name} == rows.keys()
    assert {name: set(re.findall(r"`(\w+)`", labels)) for name, labels in rows.items()} == {
        metric.name: set(metric.labels) - {"card"} for metric in defined
    }
