"""Reach the API server as this host's kubelet does, with its kubeconfig."""

from __future__ import annotations

import json
import os
import ssl
from base64 import b64decode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.client import HTTPException, HTTPSConnection
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .._base.errors import GpuError
from .._maintenance.cordon import Object
from .._system.commands import attempt
from .kubelet import Kubelet

_SECONDS = 10
_WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
_NODES_OWN = "system:node:"


class RefusedRequestError(GpuError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Api:
    def __init__(self, kubelet: Kubelet) -> None:
        self._kubelet, self._folder = kubelet, os.path.dirname(kubelet.kubeconfig)
        try:
            yaml = import_module("yaml")
        except ImportError:
            raise GpuError("Python lacks PyYAML. Run the role gpu_health again.") from None
        try:
            cluster, user = _chosen(yaml.safe_load(Path(kubelet.kubeconfig).read_bytes()))
            if "exec" in user:
                user = _from_plugin(user["exec"])
            self._server = urlsplit(cluster["server"])
            self._tls = self._context(cluster, user)
            token = self._content(user, "tokenFile")
            self._token = token.decode().strip() if token else user.get("token")
        except (
            yaml.YAMLError,
            OSError,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
        ) as error:
            # A parser quotes the line that it stops at, which may be a key.
            cause = error if isinstance(error, OSError) else "it is no complete kubeconfig"
            raise GpuError(f"Cannot use {kubelet.kubeconfig}: {cause}.") from None

    def node_name(self) -> str:
        """By its credentials, as a cloud may name a Node otherwise than its host."""
        try:
            review = self.request("POST", _WHO_AM_I, {"kind": "SelfSubjectReview"})
            user: str = review["status"]["userInfo"]["username"]
        except RefusedRequestError:  # before Kubernetes 1.28
            user = ""
        is_node = user.startswith(_NODES_OWN)
        return user.removeprefix(_NODES_OWN) if is_node else self._kubelet.hostname

    def request(self, method: str, path: str, body: Object | None = None) -> Object:
        kind = "apply-patch+yaml" if method == "PATCH" else "json"
        headers = {"Content-Type": f"application/{kind}", "User-Agent": "gpu-health"}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        try:
            connection = HTTPSConnection(self._server.netloc, timeout=_SECONDS, context=self._tls)
            target = self._server.path.rstrip("/") + path
            connection.request(method, target, json.dumps(body) if body else None, headers)
            with connection.getresponse() as response:
                answer: Object = json.load(response)
        except (OSError, HTTPException, ValueError) as error:
            raise GpuError(f"The API server at {self._server.hostname} fails: {error}.") from None
        if response.status >= 300:
            message = f"The API server refuses the kubelet: {answer.get('message')}."
            raise RefusedRequestError(response.status, message)
        return answer

    def _context(self, cluster: Object, user: Object) -> ssl.SSLContext:
        authority = self._content(cluster, "certificate-authority")
        context = ssl.create_default_context(cadata=authority.decode() or None)
        # From Python 3.13 the default asks more of an authority than Kubernetes does.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if certificate := self._content(user, "client-certificate"):
            with _in_memory(certificate + b"\n" + self._content(user, "client-key")) as path:
                context.load_cert_chain(path)
        return context

    def _content(self, section: Object, key: str) -> bytes:
        if data := section.get(f"{key}-data"):
            return data if isinstance(data, bytes) else b64decode(data)
        return Path(self._folder, section[key]).read_bytes() if section.get(key) else b""


def _chosen(config: Object) -> tuple[Object, Object]:
    def named(kind: str, name: str) -> Object:
        return dict({entry["name"]: entry[kind] for entry in config[f"{kind}s"]}[name])

    context = named("context", config["current-context"])
    return named("cluster", context["cluster"]), named("user", context["user"])


def _from_plugin(plugin: Mapping[str, Any]) -> Object:
    """As on EKS and GKE, whose kubelets get their credentials from a program."""
    asked = {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": {}}
    env = {each["name"]: each["value"] for each in plugin.get("env") or ()}
    env["KUBERNETES_EXEC_INFO"] = json.dumps(asked)
    result = attempt(plugin["command"], *plugin.get("args") or (), timeout=_SECONDS, env=env)
    if result.rc:
        raise GpuError(f"{plugin['command']} gives no credentials: {result.stderr.strip()}.")
    status = json.loads(result.stdout)["status"]
    return {
        "token": status.get("token"),
        "client-certificate-data": status.get("clientCertificateData", "").encode(),
        "client-key-data": status.get("clientKeyData", "").encode(),
    }


@contextmanager
def _in_memory(secret: bytes) -> Iterator[str]:
    """Python reads a key only from a path, and this one must not reach a disk."""
    with open(os.memfd_create("key"), "wb", buffering=0) as file:
        file.write(secret)
        yield f"/proc/self/fd/{file.fileno()}"
