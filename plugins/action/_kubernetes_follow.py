# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Tell the cluster what one changed host now holds, before pods come back to it."""

from __future__ import annotations

from tempfile import TemporaryDirectory
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._core.errors import GpuError
from ..plugin_utils._fleet.host import Host, recorded
from ..plugin_utils._kubernetes.api import Api
from ..plugin_utils._kubernetes.drain import Drain
from ..plugin_utils._kubernetes.fleet import converge


class ActionModule(ActionBase):  # type: ignore[misc]
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        host = recorded(task_vars)
        if not (host and host.maintenance["cluster"] and host.roll["node"]):
            return {"skipped": True}
        try:
            return {"changed": _follow(host)}
        except GpuError as error:
            return {"failed": True, "msg": str(error)}


def _follow(host: Host) -> bool:
    cluster, request = host.maintenance["cluster"], host.cluster_request
    with TemporaryDirectory() as scratch:
        api = Api(cluster["kubeconfig"], cluster["context"], scratch)
        drain = Drain(api, host.roll["node"], host.maintenance["timeout"])
        restarted = drain.restart_device_plugin()
    report = converge({host.name: request} if request else {}, check=False, limited=True)
    if report.failures:
        raise GpuError(report.failures[host.name])
    return restarted or bool(report.diffs)
