"""Serve the stand-in mirror on a test host's loopback. A URL's first folder can ask for a fault.

/key-NAME/  serves keys/NAME as the signing key      /hang/      never answers for an index
/private/   wants user "ops", password "s3cr:t/@#"   /no-files/  has indexes and no packages
/flaky/     fails once for the key, and twice breaks off in the middle of HIP's package
/no-hip/    lacks only that package                  /silent/    never answers at all
/busy/      fails once for apt's index of 6.4.3, and for the site's
"""

import base64
import time
from collections import Counter
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

LOGIN = "Basic " + base64.b64encode(b"ops:s3cr:t/@#").decode()
FAULTS = ("busy", "hang", "private", "no-files", "flaky", "no-hip", "silent")
BUSY = ("6.4.3/dists/jammy/InRelease", "site/apt/dists/stable/InRelease")
REQUESTS = Counter()


class Handler(SimpleHTTPRequestHandler):
    def __init__(self, *arguments):
        super().__init__(*arguments, directory=Path(__file__).parent)

    def do_GET(self):
        self.path = urlsplit(self.path).path  # as a proxy, it gets the whole URL
        fault, _slash, rest = self.path[1:].partition("/")
        is_key, is_hip = rest.endswith((".key", ".gpg")), "/hip-runtime-amd" in rest
        fails_once = {"flaky": is_key, "busy": rest.endswith(BUSY)}
        REQUESTS[fault, rest] += 1
        if fault in FAULTS or fault.startswith("key-"):
            self.path = f"/keys/{fault[4:]}" if fault.startswith("key-") and is_key else f"/{rest}"
        if fault == "silent" or (fault == "hang" and not is_key):
            print(f"GET {self.path}", flush=True)
            time.sleep(600)
        elif fails_once.get(fault) and REQUESTS[fault, rest] == 1:
            self.send_error(503)
        elif fault == "flaky" and is_hip and REQUESTS[fault, rest] <= 2:
            with self.send_head() as package:
                self.wfile.write(package.read(300))
        elif fault == "private" and self.headers["Authorization"] != LOGIN:
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="mirror"')
            self.send_header("Content-Length", "0")
            self.end_headers()
        elif (fault == "no-files" and rest.endswith((".deb", ".rpm"))) or (
            fault == "no-hip" and is_hip
        ):
            self.send_error(404)
        else:
            super().do_GET()


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
