"""Between planning the fleet and changing it: what only a look at all hosts can refuse."""

from __future__ import annotations

import json
import time
from dataclasses import asdict

from ...module_utils._base.errors import GpuError
from .._burn_in import results
from .._controller.task import Result, Task
from .._controller.terminal import show
from .._inventory.host import recorded_hosts
from .._kubernetes.fleet import converge, preflight
from .._kubernetes.report import Report
from .._report.table import table
from .._roll.board import Board
from .._roll.course import burn_in, can_advance
from .._roll.preflight import look
from .._roll.seating import open_window
from .._roll.status import forecast
from .settings import has_window, json_path, max_failures, serial_sizes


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
        proven = (host.maintenance for host in hosts if host.pending and burn_in(host))
        for folder in {settings.results_dir for settings in proven if settings}:
            results.require_usable(folder)
        serial, budget = serial_sizes(hosts), max_failures([h for h in hosts if h.pending])
    except GpuError as error:  # These settings hold for the whole run.
        serial, budget = [], 0
        for host in (host for host in hosts if host.outcome != "unreachable"):
            refused.setdefault(host.name, []).append(str(error))
    for host in hosts:
        host.take_fleet_step({"refused": refused})

    unfinished = {
        host.name
        for host in hosts
        if host.name in nodes and not host.problems and can_advance(host, nodes[host.name])
    }
    changing = [host for host in hosts if host.pending or host.name in unfinished]
    window = open_window(changing, nodes, serial, budget)
    is_rolled = bool(changing) and has_window(hosts)
    timeout = min((h.maintenance.timeout for h in changing if h.maintenance), default=0)
    order = [seat.host for seat in window.queue()]
    rolls_out = changing and not check
    if rolls_out and (left_out := [host for host in hosts if host.problems]):
        show(["These hosts are left as they are:", *table(left_out)])
    return {
        "refused": refused,
        # As JSON, because Ansible would search a reason for templates.
        "nodes": {name: json.dumps(asdict(node)) for name, node in nodes.items()},
        # With a comma, Ansible splits a pattern at nothing else.
        "hosts": "".join(f"{name}," for name in order),
        "serial": serial if rolls_out and not is_rolled else 0,
        "window": Board.put_up(window).folder if is_rolled and not check else "",
        "forecast": forecast(window, time.time(), timeout) if is_rolled and check else [],
        "has_cluster": bool(requests),
    }
