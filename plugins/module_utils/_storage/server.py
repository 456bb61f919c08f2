"""A client's questions to an NFS server. None of them can hang."""

from __future__ import annotations

import re
import socket

from .._base.errors import GpuError
from .._system.commands import attempt
from .shares import Share

_PATIENCE = 20


def own_address(share: Share) -> str:
    """The one that the server sees. Connecting a datagram socket sends nothing."""
    try:
        family, kind, _proto, _name, address = socket.getaddrinfo(
            share.server, _port(share), type=socket.SOCK_DGRAM
        )[0]
        with socket.socket(family, kind) as probe:
            probe.connect(address)
            return str(probe.getsockname()[0])
    except (OSError, UnicodeError) as error:
        raise GpuError(
            f"This host cannot find {share.server}, the server of {share.path}: {error}. Add it "
            "to DNS or /etc/hosts, or set the share's server to its address."
        ) from None


def check_answers(share: Share) -> None:
    if any("rdma" in option for option in share.options):
        return
    try:
        socket.create_connection((share.server, _port(share)), _PATIENCE / 2).close()
    except OSError as error:
        raise GpuError(
            f"{share.server}, the server of {share.path}, does not answer on port {_port(share)}: "
            f"{error}. Start it, or open that port to this host."
        ) from None


def check_serves(share: Share) -> None:
    """Unlike stat, statfs is never answered from the client's cache."""
    if (asked := attempt("stat", "--file-system", share.path, timeout=_PATIENCE)).rc:
        raise GpuError(
            f"{share.path} is mounted, but {share.server} does not serve it: {asked.tail}. Check "
            f"that the server runs and exports {share.export} to {own_address(share)}."
        )


def _port(share: Share) -> int:
    given = re.findall(r"(?:^|,)port=([1-9][0-9]{0,4})\b", ",".join(share.options))
    return int(given[-1]) if given else 2049
