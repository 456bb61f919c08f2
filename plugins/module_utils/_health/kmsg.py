"""Read the kernel's own messages on from a position, in constant memory."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from .memory import Position
from .messages import CANDIDATE

Message = tuple[int, str]  # microseconds since the boot, and the text

# Priority, sequence number and microseconds. A priority below 8 has the facility of the kernel,
# which no program can write.
_RECORD = re.compile(rf"[0-7],(\d+),(\d+),[^;]*;(?={CANDIDATE})".encode())
_HEADER = re.compile(rb"\d+,(\d+),(\d+),")
_IN_JOURNAL = re.compile(r"^\[ *(\d+)\.(\d{6})\] kernel: (.*)", re.M)
_BUFFER = 1 << 16  # A read that cannot hold a whole record fails.
_JOURNAL_SECONDS = 10


def read_on(sysroot: str, position: Position) -> Iterator[Message]:
    """Those that the table may know. At the end of the log, it moves `position` there."""
    last = b""
    for line in records(sysroot):
        if line[:1].isdigit():  # The others continue a record.
            last = line
            if (found := _RECORD.match(line)) and int(found[1]) > position.sequence:
                yield int(found[2]), line[found.end() :].decode("ascii", "replace").rstrip()
    if header := _HEADER.match(last):
        position.sequence, position.microseconds = int(header[1]), int(header[2])


def records(sysroot: str) -> Iterator[bytes]:
    """The device cannot seek to a record, so this starts with the oldest that is left."""
    descriptor = os.open(os.path.join(sysroot, "dev/kmsg"), os.O_RDONLY | os.O_NONBLOCK)
    with open(descriptor, "rb", buffering=_BUFFER) as log:
        while True:
            with suppress(BrokenPipeError):  # The buffer has wrapped. The next read goes on.
                yield from log
                return


def rest_of_boot(position: Position) -> Iterator[Message]:
    """What an earlier boot logged after its last check, as a GPU that overheats ends the boot."""
    for seconds, fraction, text in _IN_JOURNAL.findall(journal(position.boot)):
        if (microseconds := int(seconds + fraction)) > position.microseconds:
            yield microseconds, text


def journal(boot: str, lines: int = 5000) -> str:
    """The kernel's last lines in the boot of that ID or offset, if the journal has them."""
    if not boot:
        return ""
    from .._system.commands import attempt  # Imported late, to spare every other run.

    shape = ("--quiet", "--no-hostname", "--output=short-monotonic", f"--lines={lines}")
    plain = re.sub(r"\b-", "", boot)  # journalctl takes an ID without its hyphens.
    selection = (f"--boot={plain}", "_TRANSPORT=kernel", "SYSLOG_FACILITY=0")
    return attempt("journalctl", *shape, *selection, timeout=_JOURNAL_SECONDS).stdout
