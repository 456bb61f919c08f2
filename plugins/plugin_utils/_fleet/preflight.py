"""Between planning the fleet and changing it: what only a look at all hosts can refuse."""

from __future__ import annotations

import json
from dataclasses import asdict

from ...module_utils._base.errors import GpuError
from .._controller.task import Result, Task
from .._controller.terminal import show
from .._inventory.host import recorded_hosts
from .._kubernetes.fleet import converge, preflight
from .._kubernetes.report import Report
from .._report.table import table
from .._roll.course import can_advance
from .._roll.preflight import in_order, look
from .settings import batch_sizes, json_path


def check_fleet(task: Task) -> Result:
    hosts = recorded_hosts(task.vars)
    requests = {host.name: host.cluster_request for host in hosts if host.cluster_request}
    check, limited = task.check, task.is_limited
    # The preflight tries the rights to write, which a dry run does not need.
    cluster = converge(requests, check, limited) if check else preflight(requests, limited)
    nodes = look(hosts, Report(failures=cluster.failures))
    refused = {name: message.splitlines() for name, message in cluster.failures.items()}
    try:
        json_path(hosts)  # for its refusals
        serial = batch_sizes(hosts)
    except GpuError as error:  # These settings hold for the whole run.
        serial = []
        for host in (host for host in hosts if host.outcome != "unreachable"):
            refused.setdefault(host.name, []).append(str(error))
    for host in hosts:
        host.take_fleet_step({"refused": refused})

    unfinished = {
        host.name
        for host in hosts
        if host.name in nodes and not host.problems and can_advance(host, nodes[host.name])
    }
    changing = [
        host.name for host in in_order(hosts, nodes) if host.pending or host.name in unfinished
    ]
    rolls_out = changing and not check
    if rolls_out and (left_out := [host for host in hosts if host.problems]):
        show(["These hosts are left as they are:", *table(left_out)])
    return {
        "refused": refused,
        # As JSON, because Ansible would search a reason for templates.
        "nodes": {name: json.dumps(asdict(node)) for name, node in nodes.items()},
        # With a comma, Ansible splits a pattern at nothing else.
        "hosts": "".join(f"{name}," for name in changing),
        "serial": serial if rolls_out else 0,
        "has_cluster": bool(requests),
    }
