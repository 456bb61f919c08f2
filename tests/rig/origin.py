"""Serve a folder on the test machine's loopback, as the server that a copy is taken from."""

import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


class Origin(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.url = folder, f"http://127.0.0.1:{self.server_port}"
        self.requests = []  # each path, and the offset that was asked for
        self.ranges = True
        self.login = None  # the Authorization header that it wants
        self.missing = 404  # a bucket that may not be listed says 403
        self.cut = None  # a pattern: those files break off after 100 bytes

    def packages_asked_for(self):
        return [request for request in self.requests if request[0].endswith((".deb", ".rpm"))]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        origin, path = self.server, unquote(self.path[1:])
        start = int(self.headers.get("Range", "bytes=0-")[len("bytes=") : -1])
        origin.requests.append((path, start))
        start *= origin.ranges
        if origin.login != self.headers["Authorization"]:
            self.send_error(401)
        elif not (origin.folder / path).is_file():
            self.send_error(origin.missing)
        else:
            content = (origin.folder / path).read_bytes()
            self.send_response(206 if start else 200)
            if start:
                self.send_header(
                    "Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}"
                )
            self.send_header("Content-Length", str(len(content) - start))
            self.end_headers()
            is_cut = origin.cut and re.search(origin.cut, path)
            self.wfile.write(content[start : start + 100 if is_cut else None])

    def log_message(self, *_arguments):
        pass


@contextmanager
def serve(folder):
    with Origin(folder) as origin:
        threading.Thread(target=origin.serve_forever, args=(0.01,)).start()
        try:
            yield origin
        finally:
            origin.shutdown()
