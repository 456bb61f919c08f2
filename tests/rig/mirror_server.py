"""Serve the stand-in mirror on a test host's loopback. A URL's first folder can ask for a fault.

/key-NAME/  serves keys/NAME as the signing key      /hang/      never answers for an index
/private/   wants user "ops", password "s3cr:t/@#"   /no-files/  has indexes and no packages
"""

import base64
import time
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

LOGIN = "Basic " + base64.b64encode(b"ops:s3cr:t/@#").decode()


class Handler(SimpleHTTPRequestHandler):
    def __init__(self, *arguments):
        super().__init__(*arguments, directory=Path(__file__).parent)

    def do_GET(self):
        self.path = urlsplit(self.path).path  # as a proxy, it gets the whole URL
        fault, _slash, rest = self.path[1:].partition("/")
        is_key = rest.endswith((".key", ".gpg"))
        if fault in ("hang", "private", "no-files") or fault.startswith("key-"):
            self.path = f"/keys/{fault[4:]}" if fault.startswith("key-") and is_key else f"/{rest}"
        if fault == "hang" and not is_key:
            time.sleep(600)
        elif fault == "private" and self.headers["Authorization"] != LOGIN:
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="mirror"')
            self.send_header("Content-Length", "0")
            self.end_headers()
        elif fault == "no-files" and rest.endswith((".deb", ".rpm")):
            self.send_error(404)
        else:
            super().do_GET()


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
