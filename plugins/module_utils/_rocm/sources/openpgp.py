"""As much of OpenPGP (RFC 4880) as a key's fingerprint takes, for a host without gpg. Pure."""

from __future__ import annotations

import base64
import hashlib
import re
import textwrap
from collections.abc import Iterator

_BEGIN, _END = (f"-----{word} PGP PUBLIC KEY BLOCK-----" for word in ("BEGIN", "END"))
_BLOCK = re.compile(f"{_BEGIN}(.*?){_END}".encode(), re.S)
_BASE64_LINE = re.compile(rb"^([A-Za-z0-9+/][A-Za-z0-9+/=]*)\s*$", re.M)
_PRIMARY = 6
_PARTS_OF_A_KEY = (2, 12, 13, 14, 17)  # signature, trust, user ID, subkey, user attribute


def fingerprints(content: bytes) -> list[str]:
    """Those of the primary keys. None at all, unless every packet is understood."""
    found = []
    try:
        for tag, body in _packets(_binary(content)):
            if tag == _PRIMARY and body[0] == 4:
                hashed = b"\x99" + len(body).to_bytes(2, "big") + body
                found.append(hashlib.sha1(hashed, usedforsecurity=False).hexdigest().upper())
            elif tag not in _PARTS_OF_A_KEY:
                return []
    except (ValueError, IndexError, OverflowError):
        return []
    return found


def armored(content: bytes) -> str:
    """The packets that `fingerprints` has read, and nothing that stood around them."""
    packets = _binary(content)
    lines = textwrap.wrap(base64.b64encode(packets).decode(), 64)
    checksum = base64.b64encode(_crc24(packets).to_bytes(3, "big")).decode()
    return "\n".join([_BEGIN, "", *lines, f"={checksum}", _END, ""])


def _binary(content: bytes) -> bytes:
    if not (blocks := _BLOCK.findall(content)):
        return content
    return b"".join(base64.b64decode(b"".join(_BASE64_LINE.findall(block))) for block in blocks)


def _packets(data: bytes) -> Iterator[tuple[int, bytes]]:
    while data:
        tag, start, length = _header(data)
        if start + length > len(data):
            raise ValueError("a packet is cut short")
        yield tag, data[start : start + length]
        data = data[start + length :]


def _header(data: bytes) -> tuple[int, int, int]:
    """The packet's tag, and where its body starts and how long that is."""
    first, second = data[0], data[1]
    if first >> 6 == 0b10 and first & 3 != 3:  # the old format
        start = 1 + (1 << (first & 3))
        return first >> 2 & 0xF, start, int.from_bytes(data[1:start], "big")
    if first >> 6 == 0b11:
        if second < 192:
            return first & 0x3F, 2, second
        if second < 224:
            return first & 0x3F, 3, (second - 192 << 8) + data[2] + 192
        if second == 255:
            return first & 0x3F, 6, int.from_bytes(data[2:6], "big")
    raise ValueError("no packet of a known length")


def _crc24(data: bytes) -> int:
    crc = 0xB704CE
    for byte in data:
        crc ^= byte << 16
        for _bit in range(8):
            crc = crc << 1 ^ (0x1864CFB if crc & 0x800000 else 0)
    return crc
