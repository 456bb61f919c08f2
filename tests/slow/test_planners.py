"""What every planner promises: one shape, nothing written, and nothing left after applying."""

import json
import re
import uuid

import ansible
import pytest

from rig import mirror
from rig.amdgpu import Driver
from rig.hosts import SYSROOT, Container
from rig.kubernetes_requests import facts
from rig.playbook import play
from rig.shell import PROJECT

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("planners")]
UTILS = PROJECT / "plugins/module_utils"
PLUGIN = "amd-k8s-device-plugin"
GRES_CONF = "/etc/gres.conf"

PROBE = """
import dataclasses, importlib, json, sys
plans = {}
for name, (package, *arguments) in json.load(sys.stdin).items():
    planner = getattr(importlib.import_module(f"utils.{package}.planner"), name)
    plans[name] = dataclasses.asdict(planner(*arguments))
print(json.dumps(plans))
"""
# Apart from apt's cache, and from what the exporter's timer leaves.
WRITTEN = """find / -xdev -regextype egrep \
    -regex '/(proc|sys|tmp|var/(cache|log|tmp|lib/(prometheus|systemd)))' -prune \
    -o -cnewer /run/before ! -name run ! -name dev -print"""
PLAYBOOK = """
- hosts: all
  gather_facts: false
  roles: [gpufleet.node.amd_gpu]
  tasks:
    - ansible.builtin.import_role: {name: gpufleet.node.slurm, tasks_from: gres}
"""

SWITCHES = ("is_kubernetes_node", "gpu_access_cdi", "rocm_exporter_enabled", "gpu_health_enabled")
ON = {"rocm_version": "6.4.3", "gpu_partition_compute": "SPX", **dict.fromkeys(SWITCHES, True)}
OFF = {
    "rocm_state": "absent",
    "gpu_partition_compute": False,
    "gpu_access_users": "root, daemon",
    **dict.fromkeys(SWITCHES, False),
}

# The cluster's own tests apply these, twice.
CLUSTER_PLANNERS = ("plan_member", "plan_storage", "plan_cloud")
SHARE = {"path": "/srv", "exported_by": "n"}
CLOUD = {
    "partitions": [{"name": "p", "cloud": {"max_nodes": 1, "cpus": 1, "memory_mib": 500}}],
    "folder": "/srv/cloud",
    "slurm_conf": "ClusterName=c\n",
    "shares": [],
    **dict.fromkeys(("start_program", "stop_program"), "#!/bin/sh\n"),
    **dict.fromkeys(("networks", "packages", "setup", "detection", "cgroups", "cgroup_settings")),
}


def mi300x(root):
    return Driver(root, gpus=2).machine


def calls(variables):
    """Each planner's package and arguments, for these variables of the inventory."""

    def options(prefix):
        return {k.removeprefix(prefix): v for k, v in variables.items() if k.startswith(prefix)}

    gpu = facts(mi300x)
    rocm = {k: v for k, v in options("rocm_").items() if not k.startswith("exporter_")}
    access = {**options("gpu_access_"), "is_kubernetes_node": variables.get("is_kubernetes_node")}
    member = {"name": "n", "gpu": gpu, "controller": True, "cgroups": False, "definition": ""}
    return {
        "plan_storage": ["_storage", {"name": "n", "shares": [SHARE]}],
        "plan_cloud": ["_slurm.cloud", CLOUD],
        "plan_rocm": ["_rocm", rocm, gpu["devices"], SYSROOT],
        "plan_partition": ["_partition", options("gpu_partition_"), gpu["devices"], SYSROOT],
        "plan_access": ["_access", {**access, "sysroot": SYSROOT}],
        "plan_health": ["_health", options("gpu_health_"), gpu["devices"], SYSROOT],
        "plan_exporter": ["_exporter", options("rocm_exporter_"), SYSROOT],
        "plan_gres": ["_slurm", gpu, None, GRES_CONF],
        "plan_member": ["_slurm", {**member, "node_settings": {}, "cgroup_settings": {}}],
    }


def plans(host, variables):
    host.sh("touch /run/before")
    output = host.sh(f"cd /mnt; python3 -Bc '{PROBE}'", input=json.dumps(calls(variables)))
    assert host.sh(WRITTEN) == ""
    found = json.loads(output)
    for name, plan in found.items():
        assert list(map(type, plan.values())) == [dict, list, list, dict]
        assert list(plan) == ["state", "changes", "findings", "steps"]
        for change in plan["changes"]:
            assert list(map(type, change.values())) == [str, str, bool]
        if name != "plan_storage":  # It refuses where the containers' kernel has no NFS.
            assert {each["level"] for each in plan["findings"]} <= {"notice"}, plan["findings"]
    return {name: plan for name, plan in found.items() if name not in CLUSTER_PLANNERS}


@pytest.fixture
def host():
    container = Container(f"gpufleet-planners-{uuid.uuid4().hex[:8]}")
    try:
        code = (
            f"--volume={UTILS}:/mnt/utils:ro",
            f"--volume={ansible.__path__[0]}:/mnt/ansible:ro",
        )
        container.start("debian12", "cpu", (*mirror.ensure("apt", "dnf").podman_args, *code))
        container.sh(f"rm -r {SYSROOT}")
        container.upload(mi300x, SYSROOT)
        nodes = [node for gpu in facts(mi300x)["devices"] for node in gpu["render_nodes"]]
        container.sh(f"mkdir -p /dev/dri; touch {' '.join(nodes)}")
        yield container
    finally:
        container.remove()


def test_no_planner_is_left_out():
    sources = (path.read_text() for path in UTILS.glob("**/planner.py"))
    planners = {name for text in sources for name in re.findall(r"def (plan_\w+)", text)}
    assert planners - {"plan_setup"} == {*calls({})}  # That one is a part of plan_health.


def test_on_and_off_again(host, tmp_path):
    stand_in = mirror.ensure("apt", "dnf")
    stand_in.serve(host)
    mirror.add_site_repository(host)
    playbook = tmp_path / "playbook.yml"
    playbook.write_text(PLAYBOOK)

    for wish in (ON, OFF):
        variables = {**host.variables(), **stand_in.variables, "slurm_gres_file": GRES_CONF, **wish}
        host.sh(f"rm -f {GRES_CONF}")
        assert [name for name, plan in plans(host, variables).items() if not plan["changes"]] == []
        run = play({"gpu1": variables}, playbook=playbook)
        assert [c for plan in plans(host, variables).values() for c in plan["changes"]] == []
        assert (PLUGIN in host.sh("dpkg --list")) == wish["is_kubernetes_node"]

    assert "Must log in again to use the GPU: root, daemon." in run.text
    assert {"render", "video"} <= set(host.sh("id --groups --name daemon").split())
