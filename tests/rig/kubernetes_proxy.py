"""Stand between the client and the real API server, to time a race or to turn a request away."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def proxy(plane, intercept):
    """Yield a kubeconfig. `intercept(method, path)` returns a status to answer with, or None."""

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, data = intercept(self.command, self.path), b""
            if not status:
                status, data = plane.send(self.command, self.path, body, dict(self.headers))
            self.send_response(status)
            if status == 429:
                self.send_header("Retry-After", "1")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_PATCH = do_DELETE = relay

        def log_message(self, *_args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield plane.kubeconfig(server=f"http://127.0.0.1:{server.server_port}")
        finally:
            server.shutdown()
