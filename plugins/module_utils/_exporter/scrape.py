"""Ask the exporter for its metrics, as Prometheus would."""

from __future__ import annotations

from contextlib import closing

_SECONDS = 10  # Prometheus's default


def answers(address: str) -> bool:
    # Imported late: it brings ssl and email along, and most hosts are in textfile mode.
    from http.client import HTTPConnection, HTTPException

    try:
        with closing(HTTPConnection(address, timeout=_SECONDS)) as connection:
            connection.request("GET", "/metrics")
            response = connection.getresponse()
            return response.status == 200 and b"# TYPE amd_rocm_" in response.read()
    except (OSError, HTTPException):
        return False
