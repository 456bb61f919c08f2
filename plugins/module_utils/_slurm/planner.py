"""What one host needs, with all of its refusals. The cluster's own file is cluster.py's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._base.plan import Change, Plan
from .._base.values import switch
from .._system.files import read_file
from .._system.packages import installed_packages, missing_packages
from .._system.platform import supported_platform
from .._system.slurm import short_hostname
from . import accounting, cluster, gres, host, jobs, node, syntax
from .ownership import read_configured


def plan_gres(gpu: Mapping[str, Any], name: str | None, path: str) -> Plan:
    plan = Plan()
    with plan.refusing():
        found = gres.resources(gpu)
        plan.state["gres"] = gres.node_gres(found)
        content = plan.steps["gres_conf"] = syntax.HEADER + gres.gres_conf(found)
        with plan.refusing():
            node.check_devices_exist(found)
        if jobs.gpus_differ(read_file(path) or "", content):
            plan.changes.append(Change("write", path, disruptive=True))
            jobs.check_no_jobs_here(name or short_hostname())
    return plan


def plan_member(options: Mapping[str, Any]) -> Plan:
    """`gpu` is given for a compute node only. Files other than gres.conf are left to copy."""
    name, gpu, cgroups = options["name"], options["gpu"], options["cgroups"]
    plan = plan_gres(gpu, name, host.GRES_CONF) if gpu else Plan()
    steps, state = plan.steps, plan.state
    steps.setdefault("gres_conf", syntax.HEADER)
    steps["gpus_change"] = bool(plan.changes)
    state.update(name=name, definition=options["definition"], node_line=None)
    runs = {"munge": True, "slurmctld": options["controller"], "slurmd": gpu}
    units = [unit for unit, wanted in runs.items() if wanted]
    accounting_units = []
    with plan.refusing():
        wish = switch(options.get("accounting"), "slurm_accounting")
        steps["accounting"] = wish if options["controller"] else "unset"
        if steps["accounting"] == "on":
            accounting_units = ["mariadb", "slurmdbd"]
            accounting.check_can_set_up()
    steps["start_dbus"] = bool(gpu) and host.lacks_dbus()
    with plan.refusing():
        platform = supported_platform()
        steps["manager"] = platform.manager
        packages = host.packages(platform, units + accounting_units)
        packages += ["dbus"] * steps["start_dbus"]
        steps["install"] = missing_packages(packages, installed_packages(platform.manager))
        plan.changes += [Change("install", package) for package in steps["install"]]
        if gpu and cgroups:
            host.check_cgroups(platform)
    with plan.refusing():
        cluster.check_is_ours(read_configured(cluster.SLURM_CONF))
    with plan.refusing():
        if gpu:
            state["node_line"] = node.node_line(name, state.get("gres"), options["node_settings"])
    with plan.refusing():
        steps["cgroup_conf"] = host.cgroup_conf(cgroups, options["cgroup_settings"])
    plan.changes += [Change("start", "dbus")] * steps["start_dbus"]
    steps["restart"] = [unit for unit in units if host.is_stale(unit)]
    plan.changes += [Change("restart", unit) for unit in steps["restart"]]
    return plan
