import os
from dataclasses import asdict

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._hardware.scan import scan
from ansible_collections.gpufleet.node.plugins.module_utils._patch import kernels, menu
from ansible_collections.gpufleet.node.plugins.module_utils._system import reboot
from ansible_collections.gpufleet.node.plugins.module_utils._system.converge import converge
from ansible_collections.gpufleet.node.plugins.module_utils._tuning import (
    grubby,
    record,
    update_grub,
)
from ansible_collections.gpufleet.node.plugins.module_utils._tuning.planner import plan_tuning
from rig import machines, tuning


class Role:
    """On a host that is all in one folder, which is its sysroot too."""

    def __init__(self, host):
        self.host, self.machine = host, machines.cpu(host.root)
        self.machine.add("0000:05:00.0", "1002:74a1", "1200")

    def use_gpu(self, device_id):
        self.machine.write("0000:05:00.0", {"device": f"0x{device_id}"})

    def plan(self, enabled=None, skip=()):
        devices = list(map(asdict, scan(str(self.host.root)).devices))
        return plan_tuning({"enabled": enabled, "skip": skip}, devices, str(self.host.root))

    def apply(self, *options, check=False):
        if os.geteuid():
            pytest.skip("the files must be root's")
        return converge(lambda: self.plan(*options), check=check)

    def findings(self, *options):
        """Of a plan that has nothing left to change."""
        plan = self.plan(*options)
        assert plan.changes == []
        return [(each.kind, each.message) for each in plan.findings]


@pytest.fixture
def host(request, tmp_path, monkeypatch):
    host = getattr(request, "param", tuning.Debian)(tmp_path)
    for module, name, path in (
        (kernels, "BOOT", "boot"),
        (kernels, "MODULES", "lib/modules"),
        (menu, "BOOT", "boot"),
        (menu, "DROP_IN", "etc/default/grub.d/zz-gpufleet.cfg"),
        (reboot, "NOTE", "run/{}.reboot"),
        (record, "PATH", "var/lib/gpufleet/tuning.json"),
        (update_grub, "DEFAULTS", "etc/default/grub"),
        (grubby, "FOR_NEW_KERNELS", "etc/kernel/cmdline"),
    ):
        monkeypatch.setattr(module, name, str(tmp_path / path))
    for module in (update_grub, grubby):
        monkeypatch.setattr(module, "has", lambda program: program == host.tool)
        monkeypatch.setattr(module, "run", host.run)
    host.set_line("ro")
    host.reboot()
    return host


@pytest.fixture
def role(host):
    return Role(host)
