"""One GPU during one collection: its files, and the samples and errors that they gave."""

from __future__ import annotations

import errno
import os

from .metrics import Metric, Sample

# How amdgpu says that this chip has no such sensor.
_UNSUPPORTED = (errno.ENOENT, errno.EOPNOTSUPP, errno.EINVAL, errno.ENODATA)
# How it refuses a sensor during a reset: EPERM before Linux 6.18, then EBUSY.
_REFUSED = (errno.EPERM, errno.EBUSY)
_PAGE, _LARGEST_FILE = 4096, 1 << 20


class Card:
    def __init__(self, name: str, path: str) -> None:
        self.name, self.path = name, path
        self.samples: list[Sample] = []
        self.errors: list[str] = []
        self.refused = False
        self.last_file = self.vbios = ""

    def add(self, metric: Metric, value: float | None, *labels: str, per: float = 1) -> None:
        """`per` is how many of the kernel's units make one of the metric's."""
        if value is not None:
            self.samples.append((metric, (self.name, *labels), value / per))

    def fail(self, file: str, reason: str) -> None:
        self.errors.append(f"{self.name}: {self.path}/{file}: {reason}")

    def read(self, file: str) -> bytes | None:
        """Unlike the hardware reader, this minds why a read fails."""
        self.last_file = file
        try:
            descriptor = os.open(f"{self.path}/{file}", os.O_RDONLY)
            try:
                content = os.read(descriptor, _PAGE)
                # sysfs hands out about a page at a time, so a short file is complete.
                while _PAGE // 2 < len(content) < _LARGEST_FILE and (
                    more := os.read(descriptor, _PAGE)
                ):
                    content += more
                return content
            finally:
                os.close(descriptor)
        except OSError as error:
            if error.errno in _REFUSED:
                self.refused = True
            elif error.errno not in _UNSUPPORTED:
                self.fail(file, str(error.strerror))
            return None

    def text(self, file: str) -> str:
        return (self.read(file) or b"").decode("ascii", "replace").strip("\0 \t\r\n")

    def number(self, file: str) -> int | None:
        text = self.text(file)
        number = parse_number(text)
        if text and number is None:
            self.fail(file, "not a number")
        return number


def parse_number(text: str) -> int | None:
    """A decimal of at most 64 bits' length, as the kernel prints one."""
    digits = text.removeprefix("-")
    return int(text) if digits.isdigit() and len(digits) <= 20 else None
