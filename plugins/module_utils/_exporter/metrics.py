"""Every metric that the exporter has. Their names, labels and units are a public interface."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from .._base.errors import GpuError


class Metric(NamedTuple):
    name: str
    labels: tuple[str, ...]
    help: str


# A metric, the values of its labels, and the reading.
Sample = tuple[Metric, tuple[str, ...], float]


def _gpu(name: str, text: str, *labels: str) -> Metric:
    return Metric(f"amd_rocm_gpu_{name}", ("card", *labels), text)


# The metrics of Wikimedia's exporter.
USAGE = _gpu("usage_percent", "How busy the GPU is.")
TEMPERATURE = _gpu("temperature_celsius", "Temperature at a sensor.", "location")
POWER = _gpu("power_consumption_watts", "Power drawn. On an APU it includes the processor.")
FAN = _gpu("fan_usage_percent", "Duty cycle of the fan.")
MEMORY_TOTAL = _gpu("memory_total_bytes", "Size of a memory pool.", "memtype")
MEMORY_USED = _gpu("memory_used_bytes", "Allocated part of a memory pool.", "memtype")

INFO = _gpu(
    "info",
    "Always 1. Says which GPU a card is.",
    *("address", "product", "gfx_target", "vbios", "driver", "driver_version"),
    *("compute_partition", "memory_partition", "serial_number", "unique_id"),
)
STATE = _gpu("state", "1 for the state that the GPU is in, 0 for the others.", "state")
CLOCK = _gpu("clock_hertz", "Current frequency of a clock.", "clock")
POWER_CAP = _gpu("power_cap_watts", "Power limit in force.")
TEMPERATURE_LIMIT = _gpu(
    "temperature_limit_celsius", "Where the GPU throttles or shuts down.", "location", "limit"
)
MEMORY_ACTIVITY = _gpu("memory_activity_ratio", "How busy the memory controller is, 0 to 1.")
PCIE_LANES = _gpu("pcie_lanes", "Current width of the PCIe link.")
PCIE_MAX_LANES = _gpu("pcie_max_lanes", "Widest PCIe link that the GPU supports.")
PCIE_SPEED = _gpu("pcie_transfers_per_second", "Current speed of a PCIe lane.")
PCIE_MAX_SPEED = _gpu("pcie_max_transfers_per_second", "Fastest lane that the GPU supports.")
PCIE_REPLAYS = _gpu("pcie_replays_total", "PCIe packets that had to be sent again.")
ECC_ERRORS = _gpu("ecc_errors_total", "Errors found in a hardware block.", "block", "severity")
BAD_PAGES = _gpu("bad_pages", "Memory pages that the driver found faulty.", "status")
ENERGY = _gpu("energy_joules_total", "Energy used.")
THROTTLED = _gpu("throttled", "1 while the firmware flags a limit as reached.", "reason")
THROTTLED_TICKS = _gpu("throttled_ticks_total", "Firmware ticks spent throttled.", "reason")
TICKS = _gpu("ticks_total", "All firmware ticks, to divide the throttled ones by.")
XGMI_READ = _gpu("xgmi_read_bytes_total", "Data read over an XGMI link.", "link")
XGMI_WRITTEN = _gpu("xgmi_written_bytes_total", "Data written over an XGMI link.", "link")
XGMI_UP = _gpu("xgmi_link_up", "1 if an XGMI link is active.", "link")

GPUS = Metric("amd_rocm_gpus", (), "AMD GPUs on the PCI bus, with or without a driver.")
ROCM = Metric("amd_rocm_version_info", ("version",), "Always 1. Names the installed ROCm.")
HEALTH = Metric("amd_rocm_health", ("verdict",), "1 for gpu-health's verdict, 0 for the others.")
HEALTH_FINDING = Metric("amd_rocm_health_finding", ("kind", "address"), "Always 1. What is wrong.")
HEALTH_WARNING = Metric(
    "amd_rocm_health_warning", ("kind", "address"), "Always 1. What takes no node out, but is odd."
)
ERRORS = Metric("amd_rocm_exporter_errors", (), "Reads that failed in this collection.")
DURATION = Metric("amd_rocm_exporter_duration_seconds", (), "How long this collection took.")
COLLECTED = Metric("amd_rocm_exporter_timestamp_seconds", (), "When this collection ended.")
INTERVAL = Metric("amd_rocm_exporter_interval_seconds", (), "How often the file is written.")


class _Snapshot:
    def __init__(self, families: Iterable[Any]) -> None:
        self._families = families

    def collect(self) -> Iterable[Any]:
        return self._families


def render(samples: Iterable[Sample]) -> bytes:
    """Prometheus's text format."""
    # Imported late: the role loads this package on hosts that do not have the client yet.
    try:
        from prometheus_client import CollectorRegistry, generate_latest
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
    except ImportError as error:
        raise GpuError(
            f"{error}. Install python3-prometheus-client, or run the rocm_exporter role again."
        ) from error

    families: dict[str, Any] = {}
    for (name, labels, text), values, reading in samples:
        if name not in families:
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            families[name] = kind(name, text, labels=labels)
        families[name].add_metric(values, reading)

    registry = CollectorRegistry()
    registry.register(_Snapshot(families.values()))
    return generate_latest(registry)
