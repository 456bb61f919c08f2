"""Serve /metrics. The GPUs are read by one scrape at a time, and the threads are bounded."""

from __future__ import annotations

import socket
import socketserver
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any

from .._base.errors import GpuError

_CONNECTIONS = 64
_GRACE = 0.5  # seconds for which a client may keep its thread waiting while others need one


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def __init__(self, address: tuple[str, int], scrape: Callable[[], bytes]) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self._scrape = scrape
        self._slots = threading.Semaphore(_CONNECTIONS)
        self.awaited: dict[socket.socket, float] = {}  # clients that we wait for, and since when
        self._turn = threading.Lock()
        self._page, self._page_begun = b"", float("-inf")
        try:
            super().__init__(address, _Handler)
        except OSError as error:
            raise GpuError(
                f"Cannot listen on port {address[1]} of {address[0]}: {error.strerror}. "
                "Choose a free port on one of this host's addresses."
            ) from error

    def page(self) -> bytes:
        """Scrapes that wait together share a collection, but never one from before they came."""
        asked = time.monotonic()
        with self._turn:
            if self._page_begun <= asked:
                begun = time.monotonic()
                self._page, self._page_begun = self._scrape(), begun
            return self._page

    def process_request(self, request: Any, client_address: Any) -> None:
        while not self._slots.acquire(timeout=_GRACE / 10):
            self._drop_slow_clients()
        self.awaited[request] = time.monotonic()
        super().process_request(request, client_address)

    def _drop_slow_clients(self) -> None:
        for client, since in self.awaited.copy().items():
            if time.monotonic() - since > _GRACE:
                with suppress(OSError):  # It has just left.
                    client.shutdown(socket.SHUT_RDWR)

    def shutdown_request(self, request: Any) -> None:
        self.awaited.pop(request, None)
        super().shutdown_request(request)
        self._slots.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], ConnectionError):  # A client may leave early.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 5

    def do_GET(self) -> None:
        if self.path.partition("?")[0] != "/metrics":
            self._answer(HTTPStatus.NOT_FOUND, b"The metrics are at /metrics.\n")
            return
        self.server.awaited.pop(self.request, None)  # A slow collection is not its doing.
        try:
            self._answer(HTTPStatus.OK, self.server.page())
        except GpuError as error:
            self._answer(HTTPStatus.INTERNAL_SERVER_ERROR, f"{error}\n".encode())

    def _answer(self, status: HTTPStatus, body: bytes) -> None:
        self.server.awaited[self.request] = time.monotonic()
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Keep a line for every scrape out of the journal."""
