"""Reach the API server through the official client, in bounded time and with no secret shown."""

from __future__ import annotations

import json
import logging
import os
import random
import re
import threading
import time
from collections.abc import Collection, Iterator
from decimal import Decimal
from importlib import import_module
from typing import Any
from urllib.parse import urlencode

from ansible.module_utils.basic import missing_required_lib

from ...module_utils._base.errors import GpuError, OutageError
from .manifests import MANAGER
from .settings import Object

CONNECTIONS = 8
PAGE_SIZE = 500
TIMEOUT = 15  # seconds for one attempt
PATIENCE = 30  # seconds after which a request is not tried again

_BUSY = (429, 500, 502, 503, 504)
_NETWORK_ATTEMPTS = 3


class ApiError(GpuError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Api:
    """The client gives the credentials and the connections, alike in all of its versions.

    Its generated methods differ between versions, and cost more per Node than the request does.
    """

    def __init__(self, kubeconfig: str, context: str | None, scratch: str) -> None:
        """The client writes a kubeconfig's embedded keys to the folder `scratch`."""
        try:
            kubernetes = import_module("kubernetes")
            self._network_error = import_module("urllib3.exceptions").HTTPError
        except ImportError:
            raise GpuError(missing_required_lib("kubernetes")) from None
        if "\n" in kubeconfig or kubeconfig.startswith("{"):
            raise GpuError("gpu_kubernetes_kubeconfig takes a kubeconfig's path, not its content.")
        self._kubeconfig = os.path.abspath(os.path.expanduser(kubeconfig))
        self._config = _load(kubernetes, self._kubeconfig, context, scratch)
        self._pool = kubernetes.client.ApiClient(self._config).rest_client.pool_manager
        self._server = re.sub(r"//.*@", "//", self._config.host)
        self._token_lock = threading.Lock()

    def get(self, path: str) -> Object:
        return self._request("GET", path, {})

    def items(self, path: str, **filters: str) -> Iterator[Object]:
        query: Object = {"limit": PAGE_SIZE, **filters}
        while True:
            page = self._request("GET", path, query)
            yield from page["items"]
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return

    def apply(
        self, path: str, body: Object, *, force: bool, dry_run: bool = False, manager: str = MANAGER
    ) -> Object:
        query = {"fieldManager": manager, "force": str(force).lower()}
        return self._request(
            "PATCH", path, {**query, **({"dryRun": "All"} if dry_run else {})}, body
        )

    def delete(self, path: str, preconditions: Object, *, dry_run: bool = False) -> Object:
        options = {"preconditions": preconditions, "dryRun": ["All"] if dry_run else []}
        return self._request("DELETE", path, {}, options)

    def post(self, path: str, body: Object, tolerated: Collection[int] = ()) -> Object:
        """For a code in `tolerated`, the answer is the server's Status, at once."""
        return self._request("POST", path, {}, body, tolerated)

    def may(self, attributes: Object) -> bool:
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        review = self.post(path, {"spec": {"resourceAttributes": attributes}})
        return bool(review["status"]["allowed"])

    def _request(
        self,
        method: str,
        path: str,
        query: Object,
        body: Object | None = None,
        tolerated: Collection[int] = (),
    ) -> Object:
        deadline, attempts = time.monotonic() + PATIENCE, 0
        while True:
            attempts += 1
            pause = min(0.2 * 2**attempts, 5) * random.uniform(0.5, 1)
            try:
                response = self._send(method, f"{path}?{urlencode(query)}", body)
            except self._network_error as error:
                if attempts >= _NETWORK_ATTEMPTS or time.monotonic() + pause > deadline:
                    raise self._unreachable(error) from None
            else:
                if response.status in tolerated and b'"kind":"Status"' in response.data:
                    return dict(json.loads(response.data))
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    pause = max(pause, int(asked))
                if response.status not in _BUSY or time.monotonic() + pause > deadline:
                    return self._answer(response.status, response.data)
            time.sleep(pause)

    def _send(self, method: str, target: str, body: Object | None) -> Any:
        kind = "apply-patch+yaml" if method == "PATCH" else "json"
        headers = {
            "Accept": "application/json",
            "Content-Type": f"application/{kind}",
            "User-Agent": MANAGER,
        }
        with self._token_lock:  # this renews a token that has run out
            credentials = self._config.auth_settings().values()
        for credential in credentials:
            headers[credential["key"]] = (credential["value"] or "").strip()
        # Checked here, as the HTTP library's own complaint would quote the token.
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise GpuError(f"The token in {self._kubeconfig} is garbled. Copy it again.")
        return self._pool.request(
            method,
            self._config.host + target,
            body=None if body is None else json.dumps(body),
            headers=headers,
            timeout=TIMEOUT,
            retries=False,
        )

    def _unreachable(self, error: Exception) -> GpuError:
        cause = re.sub(r"<[^>]*>[:,] |\w+\(host=[^)]*\): |(?<=//)\S*@", "", str(error))
        return OutageError(
            f"Cannot reach the API server {self._server}: {cause}. Check that it is up, and the "
            f"server and certificates in {self._kubeconfig}."
        )

    def _answer(self, status: int, data: bytes) -> Object:
        try:
            answer = json.loads(data)
        except ValueError:
            answer = None
        from_kubernetes = isinstance(answer, dict) and "kind" in answer
        if from_kubernetes and status < 300:
            return dict(answer)
        said = str(answer.get("message", "")).rstrip(".") if from_kubernetes else "no reason given"
        if status == 401 or "system:anonymous" in said:
            raise GpuError(
                f"{self._server} does not accept the credentials in {self._kubeconfig}: they are "
                "missing, expired or revoked, or their exec plugin failed. Renew them."
            )
        if status == 403:
            raise GpuError(
                f"{self._server} forbids this: {said}. "
                "Grant the rights in the collection's examples/kubernetes/rbac.yml."
            )
        if status in _BUSY:
            raise OutageError(
                f"{self._server} keeps answering {status}: {said}. Run again once it has recovered."
            )
        if not from_kubernetes:
            raise GpuError(
                f"{self._server} answers {status}, but not as an API server does. "
                f"Check the server in {self._kubeconfig}."
            )
        raise ApiError(status, f"{self._server} refuses this: {said}.")


def quantity(text: str) -> Decimal:
    return Decimal(import_module("kubernetes.utils").parse_quantity(text))


def _load(kubernetes: Any, path: str, context: str | None, scratch: str) -> Any:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        raise GpuError(
            f"Cannot read the kubeconfig {path}. "
            "Set gpu_kubernetes_kubeconfig to a file on the controller."
        )
    config = kubernetes.client.Configuration()
    config.host = ""  # or a kubeconfig without a server would mean localhost
    config.connection_pool_maxsize = CONNECTIONS
    # The client's errors and log lines quote the file, tokens and keys included.
    logging.disable(logging.ERROR)
    try:
        kubernetes.config.load_kube_config(path, context, config, temp_file_path=scratch)
    except Exception:
        config.host = ""
    finally:
        logging.disable(logging.NOTSET)
    if not re.match(r"https?://", config.host):
        chosen = f"the context {context}" if context else "a current context"
        raise GpuError(
            f"{path} is not a usable kubeconfig. It must be valid YAML and have {chosen}, with a "
            "server's URL, and the files that it names must exist. Try it with kubectl."
        )
    return config
