"""What every role of the profile promises: its plan writes nothing, applying leaves nothing to do,
and a variable that is left out takes nothing away. The tests share one host, and run in order.
"""

import json
import uuid

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar

from ansible_collections.gpufleet.node.plugins.module_utils._host.roles import ROLES
from ansible_collections.gpufleet.node.plugins.plugin_utils._controller.variables import (
    SPECS,
    Variables,
)
from ansible_collections.gpufleet.node.plugins.plugin_utils._inventory import profile
from rig import mirror, tuning
from rig.hosts import SYSROOT
from rig.partition_host import PartitionHost
from rig.playbook import play, write_play

pytestmark = pytest.mark.xdist_group("planners")
PLUGIN = "amd-k8s-device-plugin"
# Apart from caches and logs, and from what the timers leave.
WRITTEN = """find / -xdev -regextype egrep \
    -regex '/(proc|sys|tmp|var/(cache|log|tmp|lib/(prometheus|systemd)))' -prune \
    -o -cnewer /run/before ! -name run ! -name dev -print"""

# Every variable, each away from its default wherever this host allows that.
ON = {
    "rocm_version": "6.4.3",
    "rocm_keep_versions": ["6.2.4"],
    "rocm_state": "present",
    "rocm_source": "amd",
    "rocm_mirror": mirror.URL.replace("//", "//ops:s3cr%3At%2F%40%23@") + "/private",
    "rocm_packages": ["rocminfo", "rocm-smi-lib"],
    "rocm_prerequisites": ["libatomic1"],
    "rocm_gfx_targets": ["gfx942", "gfx90a"],
    "rocm_releases": {"6.4.3": {"driver": "6.4.3"}},
    "rocm_driver": "kernel",
    "rocm_firmware": False,
    **dict.fromkeys(("rocm_reboot", "rocm_adopt", "rocm_verify_files"), True),
    **{f"rocm_allow_{what}": True for what in ("unsupported_gpu", "busy_gpu", "other_sources")},
    **dict.fromkeys(("rocm_retries", "rocm_timeout", "rocm_lock_timeout"), 20),
    "gpu_partition_compute": "DPX",
    "gpu_partition_memory": "NPS1",
    "gpu_partition_devices": [0, 1],
    "gpu_partition_reload_driver": True,
    "is_kubernetes_node": True,
    "gpu_access_rules_mode": "0644",
    "gpu_access_users": "root, daemon",
    "gpu_access_cdi": True,
    "gpu_access_device_plugin_package": PLUGIN,
    "rocm_exporter_enabled": True,
    "rocm_exporter_mode": "http",
    "rocm_exporter_listen": "127.0.0.1:9402",
    "rocm_exporter_outfile": "/srv/gpu.prom",
    "rocm_exporter_interval": 30,
    "gpu_health_enabled": True,
    "gpu_health_interval": 600,
    "gpu_health_ignore": ["pcie_width"],
    "gpu_health_slurm": False,
    "gpu_health_kubernetes": False,
    "gpu_health_max_drained": 3,
    "gpu_expected_gpus": 8,
    "gpu_tuning_enabled": True,
    "gpu_tuning_skip": ["max_cstate"],
}
SWITCHES = ("is_kubernetes_node", "gpu_access_cdi", *(name for name in ON if "_enabled" in name))
OFF = {
    "rocm_state": "absent",
    "gpu_access_users": "root, daemon",
    **dict.fromkeys((*SWITCHES, "gpu_partition_compute", "gpu_partition_memory"), False),
}
ADDITIONS = ("write", "install", "add")
# Without these, a file keeps all that it had.
KEPT_AS_IT_IS = (
    *("rocm_keep_versions", "rocm_exporter_mode", "rocm_exporter_listen", "gpu_expected_gpus"),
    *(name for name in ON if name.startswith("gpu_partition_")),
)


@pytest.fixture(scope="module")
def host():
    container = PartitionHost(f"gpufleet-planners-{uuid.uuid4().hex[:8]}")
    stand_in = mirror.ensure("apt", "dnf")
    try:
        stand_in.serve(container.boot(stand_in.podman_args))
        container.sh(": > /etc/apt/sources.list")
        container.upload(tuning.untuned, SYSROOT)
        mirror.add_site_repository(container)
        container.sh("apt-get update")
        container.usual = {**container.variables(), "rocm_key_fingerprint": stand_in.fingerprint}
        yield container
    finally:
        container.remove()


def plans(host, wish):
    """Those of the roles that the variables ask for."""
    given = {**host.usual, **wish}
    variables = Variables(given, Templar(DataLoader(), given))
    roles = {r: profile.options(r, variables) for r in ROLES if profile.is_asked_for(r, variables)}
    secret = profile.take_secret(roles.get("rocm", {}))
    devices = host.module("gpu_facts", sysroot=SYSROOT)["ansible_facts"]["gpu"]["devices"]
    request = {"roles": roles, "devices": devices, "sysroot": SYSROOT, "node": None}
    return host.module("_plan", step="plan", given=request, secret=secret)["plans"]


def converge(host, wish, folder):
    host.sh("touch /run/before")
    assert [role for role, plan in plans(host, wish).items() if plan["changes"]] == list(ROLES)
    assert host.sh(WRITTEN) == ""
    playbook = write_play(folder, {"roles": ["gpufleet.node.amd_gpu"]})
    run = play({"gpu1": {**host.usual, **wish}}, playbook=playbook)
    assert [change for plan in plans(host, wish).values() for change in plan["changes"]] == []
    return run


def test_no_variable_is_left_out():
    obeyed = {name for role in ROLES for name in SPECS[role] if name.startswith(f"{role}_")}
    obeyed |= {name for role in ROLES.values() for name in role.borrows}
    assert obeyed - set(ON) == {"rocm_key_fingerprint", "gpu_kubernetes_kubeconfig"}


def test_everything_on(host, tmp_path):
    converge(host, ON, tmp_path)
    assert PLUGIN in host.sh("dpkg --list")


@pytest.mark.parametrize("name", ON)
def test_an_unset_variable_removes_nothing(host, name):
    found = plans(host, {key: value for key, value in ON.items() if key != name}).values()
    refusals = [f["message"] for plan in found for f in plan["findings"] if f["level"] == "refusal"]
    changes = [] if refusals else [change for plan in found for change in plan["changes"]]

    assert all(name in message for message in refusals)
    assert [c for c in changes if c["action"] not in ADDITIONS or c["disruptive"]] == []
    assert name not in KEPT_AS_IT_IS or not (changes or refusals), json.dumps(changes)


def test_everything_off(host, tmp_path):
    run = converge(host, OFF, tmp_path)
    assert PLUGIN not in host.sh("dpkg --list")
    assert "Must log in again to use the GPU: root, daemon." in run.text
    assert {"render", "video"} <= set(host.sh("id --groups --name daemon").split())
