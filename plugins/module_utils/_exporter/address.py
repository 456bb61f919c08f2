"""The address to listen on, as the program and the role both take it."""

from __future__ import annotations

import ipaddress

from .._base.errors import GpuError


def parse_address(text: str, setting: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    try:
        if host.startswith("[") and host.endswith("]") and "%" not in host:
            host = str(ipaddress.IPv6Address(host[1:-1]))
        else:
            host = str(
                ipaddress.IPv4Address({"": "0.0.0.0", "localhost": "127.0.0.1"}.get(host, host))
            )
        if colon and port.isascii() and port.isdigit() and 0 < int(port) < 65536:
            return host, int(port)
    except ValueError:
        pass
    raise GpuError(
        f"{setting} is {text!r}. Give an IP address and a port, such as 127.0.0.1:9401, "
        "0.0.0.0:9401 or [::]:9401."
    )
