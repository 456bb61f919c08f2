"""The archive's first page, in plain text that can be pasted into a vendor's ticket."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping

from .._hardware.firmware import part_name
from .._health.memory import Memory, as_time
from .._health.verdict import Verdict

Files = dict[str, str]  # the text of each, by its path in the device's folder

_LAST_EVENTS = 10


def ticket(
    host: Mapping[str, str | None], verdict: Verdict, memory: Memory, devices: Mapping[str, Files]
) -> str:
    facts = {"Host": os.uname().nodename, "Time": as_time(time.time()), **host}
    faults = (*verdict.findings, *verdict.ignored, *verdict.warnings)
    sections = {
        f"GPU health: {verdict.word}, {verdict.summary}": [
            f"{title}: {value or 'not known'}" for title, value in facts.items()
        ],
        "Findings": [fault.message for fault in faults] + verdict.errors,
        "GPUs": list(_gpus(memory, devices)),
        "Latest events": memory.history[-_LAST_EVENTS:] if memory.is_kept else [],
    }
    return "\n\n".join(
        "\n".join([title, *(f"  {line}" for line in lines or ["None."])])
        for title, lines in sections.items()
    )


def _gpus(memory: Memory, devices: Mapping[str, Files]) -> Iterator[str]:
    for address, gpu in sorted(memory.gpus.items()):
        files = devices[address]
        firmware = (
            f"{part_name(path)} {version}"
            for path, version in files.items()
            if path.startswith("fw_version/")
        )
        details = {
            "part number": files.get("product_number"),
            "VBIOS": files.get("vbios_version"),
            "driver": files.get("driver/module/version"),
            "firmware": ", ".join(firmware),
            "not read": files.get("not read") or (not files and "It is not on the PCI bus."),
        }
        yield gpu.name(address)
        yield from (f"  {title}: {value}" for title, value in details.items() if value)
