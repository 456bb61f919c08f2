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
    def __init__(self, name: str, path: str, gfx_target: str = "") -> None:
        self.name, self.path, self.gfx_target = name, path, gfx_target
        self.samples: list[Sample] = []
        self.errors: list[str] = []
        self.refused = self.dead = False
        self.last_file = self.vbios = ""

    def add(self, metric: Metric, value: float | None, *labels: str, per: float = 1) -> None:
        """`per` is how many of the kernel's units make one of the metric's."""
        if value is not None:
            self.samples.append((metric, (self.name, *labels), value / per))

    def reading(self, metric: Metric, *labels: str) -> float | None:
        wanted = (metric, (self.name, *labels))
        return next((sample[2] for sample in self.samples if sample[:2] == wanted), None)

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
        return _decode(self.read(file))

    def sensor(self, file: str) -> str:
        """The text of a file that is never empty while its sensor works."""
        content = self.read(file)
        text = _decode(content)
        if content is not None and not text:
            self.fail(file, "empty")
        return text

    def number(self, file: str, possible: range | None = None) -> int | None:
        text = self.sensor(file)
        number = parse_number(text)
        if text and number is None:
            self.fail(file, "not a number")
        elif number is not None and possible and number not in possible:
            self.fail(file, "not a possible reading")
            return None
        return number


def _decode(content: bytes | None) -> str:
    return (content or b"").decode("ascii", "replace").strip("\0 \t\r\n")


def parse_number(text: str) -> int | None:
    """A decimal of at most 64 bits' length, as the kernel prints one."""
    digits = text.removeprefix("-")
    return int(text) if digits.isdigit() and len(digits) <= 20 else None
