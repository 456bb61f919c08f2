"""Cordon this host's Node while it is sick. Nothing is evicted.

The server keeps a cordon for as long as any manager claims it. So we lift ours by dropping our
claim, and a cordon of the roll's or of a person's stays.
"""

from __future__ import annotations

from http import HTTPStatus
from urllib.parse import quote

from .._base.errors import GpuError
from .._maintenance.cordon import (
    HEALTH_ANNOTATION,
    HEALTH_MANAGER,
    Object,
    annotation,
    claim,
    cordon_setters,
)
from .kubelet import Kubelet
from .kubelet_api import Api, RefusedRequestError
from .verdict import Verdict

_ATTEMPTS = 5


class Node:
    def __init__(self, kubelet: Kubelet) -> None:
        self._api = Api(kubelet)
        self.name = self._api.node_name()
        self._path = f"/api/v1/nodes/{quote(self.name, safe='')}"

    def read(self) -> Object:
        return self._api.request("GET", self._path)

    def uncordon(self) -> bool:
        return self.cordon(None)

    def cordon(self, reason: str | None) -> bool:
        """Whether that changed anything."""
        for _attempt in range(_ATTEMPTS):
            node = self.read()
            setters = cordon_setters(node)
            # Were we the only claimant of a cordon that has none, we would lift it later.
            is_nobodys = node["spec"].get("unschedulable") and not setters
            cordons = bool(reason) and not is_nobodys
            claimed = annotation(node, HEALTH_ANNOTATION), HEALTH_MANAGER in setters
            if claimed == (reason, cordons):
                return False
            body = claim(node, HEALTH_ANNOTATION, reason, cordon=cordons)
            try:
                query = f"?force=true&fieldManager={quote(HEALTH_MANAGER, safe='')}"
                self._api.request("PATCH", self._path + query, body)
            except RefusedRequestError as error:
                if error.status != HTTPStatus.CONFLICT:
                    raise
            else:
                return True
        raise GpuError(f"Something keeps changing the Node {self.name}.")


def follow(node: Node, verdict: Verdict) -> str | None:
    """Returns what was done, if anything."""
    if verdict.healthy is False and not verdict.is_inferred:
        return f"Cordoned the Node {node.name}." if node.cordon(verdict.summary) else None
    # A kubelet may not list the other Nodes, so it cannot keep to gpu_health_max_drained.
    if verdict.is_free_of_certain_faults and node.uncordon():
        return f"Lifted the check's cordon of the Node {node.name}."
    return None
