"""A stand-in for Compute Engine's API and metadata server, for the real gcloud.

Where its facts come from:
- Paths and fields: the client for compute v1 that ships in gcloud, compute_v1_client.py.
- insert and delete return an operation, and `wait` may return before it is done: the same file.
- A lack of machines or quota ends the operation with an error that has a code: gcloud's
  api_lib/compute/waiters.py and utils.py.
- The metadata server's paths: gcloud's core/credentials/gce_read.py.
"""

import json
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

from . import conda, gce_network

PROJECT_ID, ZONE, TEMPLATE = "cfd-project", "us-east4-c", "amd-compute"
HOST = "{}:{}".format(*gce_network.ADDRESS)
API = f"http://{HOST}/compute/v1/"
ZONE_PATH = f"projects/{PROJECT_ID}/zones/{ZONE}"
ACCOUNT, TOKEN = f"amd-controller@{PROJECT_ID}.iam.gserviceaccount.com", "the-controllers-token"
METADATA = {
    "project/numeric-project-id": "1234",
    "project/project-id": PROJECT_ID,
    "instance/zone": f"projects/1234/zones/{ZONE}",
    "universe/universe[-_]domain": "googleapis.com",
    "instance/service-accounts/?": f"{ACCOUNT}/\ndefault/\n",
    "instance/service-accounts/[^/]+/": {"email": ACCOUNT, "scopes": [], "aliases": ["default"]},
    "instance/service-accounts/[^/]+/email": ACCOUNT,
    "instance/service-accounts/[^/]+/token": {"access_token": TOKEN, "expires_in": 3599},
}


def refusal(status, reason, message):
    errors = [{"domain": "global", "reason": reason, "message": message}]
    return status, {"error": {"code": status, "message": message, "errors": errors}}


def not_found(path):
    return refusal(404, "notFound", f"The resource '{path}' was not found")


class ComputeEngine:
    def __init__(self):
        self.instances = {}
        self.inserted = []
        # By method: the answer that replaces the usual one.
        self.refusals = {}
        # If set, operations end with it and change nothing.
        self.operation_error = None
        self._operations = {}

    def add(self, name, labels, status="RUNNING"):
        links = {"zone": API + ZONE_PATH, "selfLink": f"{API}{ZONE_PATH}/instances/{name}"}
        self.instances[name] = {"name": name, "labels": labels, "status": status, **links}

    def run(self, argv, variables):
        """Run a program for which gcloud finds this stand-in, and no other host."""
        gcloud = conda.install("gcloud-588", "google-cloud-sdk=588") / "bin"
        env = {
            "PATH": f"{gcloud}{os.pathsep}{os.defpath}",
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE": API,
            "CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK": "true",
            "CLOUDSDK_CORE_DISABLE_USAGE_REPORTING": "true",
            **dict.fromkeys(("GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"), HOST),
            **variables,
        }
        pipes = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
        }
        process, listener = gce_network.start(argv, env=env, text=True, **pipes)
        with HTTPServer(gce_network.ADDRESS, _Handler, bind_and_activate=False) as server:
            server.socket.close()
            server.socket, server.engine = listener, self
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            try:
                output = process.communicate(timeout=120)[0]
            finally:
                process.kill()
                server.shutdown()
        return subprocess.CompletedProcess(argv, process.returncode, output)

    def answer(self, method, path, query, body):
        if not path.startswith(ZONE_PATH):
            return not_found("/".join(path.split("/")[:2]))
        if method in self.refusals:
            return self.refusals[method]
        kind, name, *_ = [*path.split("/")[4:], "", ""]
        if not kind:
            return 200, {"name": ZONE, "status": "UP"}
        if kind == "operations":
            return 200, next(self._operations[name])
        if method == "POST":
            return self._insert(body, query["sourceInstanceTemplate"][0])
        if not name:
            return 200, {"items": list(self.instances.values())}
        if name not in self.instances:
            return not_found(path)
        if method == "DELETE":
            return self._begin("delete", name, lambda: self.instances.pop(name))
        return 200, self.instances[name]

    def _insert(self, body, template):
        name = body["name"]
        if not template.endswith(f"projects/{PROJECT_ID}/global/instanceTemplates/{TEMPLATE}"):
            return not_found(template.removeprefix(API))
        if name in self.instances:
            message = f"The resource '{ZONE_PATH}/instances/{name}' already exists"
            return refusal(409, "alreadyExists", message)
        self.inserted.append(body)
        return self._begin("insert", name, lambda: self.add(name, body.get("labels", {})))

    def _begin(self, kind, instance, change):
        """The change happens only if the client asks about the operation twice more."""
        name = f"operation-{len(self._operations)}"
        operation = {
            "name": name,
            "operationType": kind,
            "zone": API + ZONE_PATH,
            "selfLink": f"{API}{ZONE_PATH}/operations/{name}",
            "targetLink": f"{API}{ZONE_PATH}/instances/{instance}",
        }

        def states():
            yield {**operation, "status": "RUNNING"}
            if self.operation_error:
                yield {**operation, "status": "DONE", "error": {"errors": [self.operation_error]}}
            else:
                change()
                yield {**operation, "status": "DONE"}

        self._operations[name] = states()
        return 200, {**operation, "status": "PENDING"}


class _Handler(BaseHTTPRequestHandler):
    def _answer(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if url.path.startswith("/compute/v1/"):
            if self.headers["Authorization"] != f"Bearer {TOKEN}":
                return refusal(401, "required", "Login Required.")
            path, query = url.path.removeprefix("/compute/v1/"), parse_qs(url.query)
            return self.server.engine.answer(self.command, path, query, body and json.loads(body))
        for pattern, value in METADATA.items():
            if re.fullmatch(f"/computeMetadata/v1/{pattern}", url.path):
                return 200, value
        return 404, ""

    def _respond(self):
        status, content = self._answer()
        is_text = isinstance(content, str)
        data = (content if is_text else json.dumps(content)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/text" if is_text else "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Metadata-Flavor", "Google")
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_DELETE = _respond
