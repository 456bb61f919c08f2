# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Tell the cluster what one changed host now holds, before pods come back to it."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._base.errors import GpuError
from ..plugin_utils._controller.progress import Wait
from ..plugin_utils._inventory.host import Host, recorded
from ..plugin_utils._kubernetes.advertisers import restart
from ..plugin_utils._kubernetes.fleet import converge
from ..plugin_utils._roll.session import connected, failed


class ActionModule(ActionBase):  # type: ignore[misc]
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        host = recorded(task_vars)
        try:
            return _follow(host) if host else {"skipped": True}
        except GpuError as error:
            return failed(error)


def _follow(host: Host) -> dict[str, bool]:
    settings, node, request = host.maintenance, host.node, host.cluster_request
    if not (settings and settings.cluster and node and node.scheduler == "kubernetes"):
        return {"skipped": True}
    with connected(settings.cluster.kubeconfig, settings.cluster.context) as api:
        restarted = restart(api, node.name, Wait(node.name, settings.timeout))
    report = converge({host.name: request} if request else {}, check=False, limited=True)
    if report.failures:
        raise GpuError(report.failures[host.name])
    return {"changed": restarted or bool(report.diffs)}
