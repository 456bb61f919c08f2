"""What one host needs to be a member, with all of its refusals."""

from __future__ import annotations

import os
import pwd
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from .._base.errors import GpuError
from .._base.plan import Change, Plan
from .._base.values import switch
from .._system import installer, systemd
from .._system.commands import attempt, run
from .._system.deployment import Deployment, one_file
from .._system.files import ManagedFile, make_folder, read_file, write_file
from .._system.platform import supported_platform
from .._system.scratch import scratch_folder
from .._system.slurm import Node, short_hostname
from . import accounting, cluster, gres, host, jobs, node, syntax
from .ownership import read_configured

_UID = 64030  # Debian's packages make the account with it. It must be the same on every host.
_FOLDERS = ("/var/lib/slurm", "/var/lib/slurm/slurmctld", "/var/log/slurm")
_DROP_IN = """\
# Managed by Ansible (gpufleet.node.slurm).
# slurmd gives up if a GPU driver takes more than 20 seconds to load at boot.
[Service]
Restart=on-failure
RestartSec=30
"""
_WHILE_INSTALLING = "/run/systemd/system/slurmd.service.d/gpufleet-install.conf"


class Member(NamedTuple):
    name: str
    controller: bool
    gpu: Mapping[str, Any] | None  # ansible_facts.gpu, on a compute node
    cgroups: bool
    cgroup_settings: Mapping[str, object]
    node_settings: Mapping[str, object]
    accounting: object = None
    definition: str = ""  # a digest of the variables on which all hosts must agree

    @property
    def accounting_wish(self) -> str:
        wish = switch(self.accounting, "slurm_accounting")
        return wish if self.controller else "unset"


def plan_gres(gpu: Mapping[str, Any], name: str | None, path: str) -> Plan:
    plan = Plan()
    with plan.refusing():
        found = gres.resources(gpu)
        file = ManagedFile(path, syntax.HEADER + gres.gres_conf(found))
        differs = jobs.gpus_differ(read_file(path) or "", file.content)
        plan.state = {"gres": gres.node_gres(found)}
        plan.changes = [replace(c, disruptive=differs) for c in Deployment(files=[file]).changes()]
        with plan.refusing():
            node.check_devices_exist(found)
        if differs:
            jobs.check_no_jobs_here(name or short_hostname())
    return plan


def plan_member(member: Member) -> Plan:
    """Its state is what the cluster's plan needs, and its changes are those of plan_packages."""
    plan = plan_gres(member.gpu, member.name, host.GRES_CONF) if member.gpu else Plan()
    plan.state.update(name=member.name, definition=member.definition, node_line=None)
    with plan.refusing():
        plan.changes = plan_packages(member).changes
        if member.accounting_wish == "on":
            accounting.check_can_set_up()
    with plan.refusing():
        if member.gpu and member.cgroups:
            host.check_cgroups(supported_platform())
    with plan.refusing():
        cluster.check_is_ours(read_configured(cluster.SLURM_CONF))
    with plan.refusing():
        if member.gpu:
            own = plan.state.get("gres")
            plan.state["node_line"] = node.node_line(member.name, own, member.node_settings)
    with plan.refusing():
        host.cgroup_conf(member.cgroups, member.cgroup_settings)
    return plan


def plan_packages(member: Member) -> Plan:
    plan, platform, accounts = Plan(), supported_platform(), member.accounting_wish == "on"
    runs = {"slurmctld": member.controller, "slurmd": member.gpu}
    runs |= {"mariadb": accounts, "slurmdbd": accounts}
    packages = host.packages(platform, ["munge", *filter(runs.get, runs)])
    if platform.manager == "dnf" and attempt("id", "slurm").rc:
        account = (f"--uid={_UID}", f"--home-dir={_FOLDERS[0]}", "--shell=/sbin/nologin", "slurm")
        add = partial(run, "useradd", "--system", *account)
        plan.changes.append(Change("add", "the account slurm", do=add))
    installs = installer.installing([*packages, *["dbus"] * bool(member.gpu and host.lacks_dbus())])
    if any(change.subject == "slurmd" for change in installs) and systemd.runs():
        do = partial(_apply_without_slurmd, Plan(changes=installs))
        installs = [replace(change, do=do) for change in installs]
    plan.changes += installs
    return plan


def _apply_without_slurmd(plan: Plan) -> None:
    """Debian 13's package starts it, and waits 90 seconds while it looks for a slurm.conf."""
    one_file(_WHILE_INSTALLING, f"[Unit]\nConditionPathExists={cluster.SLURM_CONF}\n").apply()
    try:
        plan.apply()
    finally:
        one_file(_WHILE_INSTALLING, "").apply()


def plan_files(member: Member, slurm_conf: str, gres_lines: str) -> Plan:
    """`gres_lines` tell the controller of the GPUs of nodes on demand."""
    conf = ManagedFile(cluster.SLURM_CONF, slurm_conf)
    plan = Plan(changes=Deployment(files=[conf], before=partial(_validate, conf)).changes())
    for folder in _FOLDERS if supported_platform().manager == "dnf" else ():
        plan.changes += given_to_slurm(folder, 0o755)
    found = gres.resources(member.gpu) if member.gpu else []
    gres_conf = syntax.HEADER + gres.gres_conf(found) + gres_lines * member.controller
    files = [ManagedFile(host.GRES_CONF, gres_conf)] * bool(
        member.gpu or gres_lines * member.controller
    )
    stop = None
    if member.gpu:
        cgroup_conf = host.cgroup_conf(member.cgroups, member.cgroup_settings)
        files += [
            ManagedFile(host.CGROUP_CONF, cgroup_conf),
            ManagedFile(host.SLURMD_DROP_IN, _DROP_IN),
        ]
        if jobs.gpus_differ(read_file(host.GRES_CONF) or "", gres_conf):
            # Otherwise it reports its old GPUs to the restarted controller, which drains the node.
            stop = partial(systemd.tell, "stop", "slurmd")
    plan.changes += Deployment(files=files, before=stop).changes()
    return plan


def given_to_slurm(folder: str, mode: int) -> list[Change]:
    def give() -> None:
        make_folder(folder)
        os.chmod(folder, mode)
        shutil.chown(folder, "slurm", "slurm")

    with suppress(FileNotFoundError, KeyError):
        if os.stat(folder).st_uid == pwd.getpwnam("slurm").pw_uid:
            return []
    return [Change("give slurm", folder, do=give)]


def _validate(conf: ManagedFile) -> None:
    with scratch_folder() as folder:
        write_file(draft := conf._replace(path=f"{folder}/slurm.conf"))
        try:  # This parses the file and contacts nothing.
            Node("", conf=draft.path).ask("scontrol", "show", "hostnames", "localhost")
        except GpuError as error:
            raise GpuError(
                "Slurm cannot read the new slurm.conf, so the old one stays. Correct what it "
                f"names in slurm_settings, slurm_partitions or slurm_node_settings.\n{error}"
            ) from None
