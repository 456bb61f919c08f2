"""What the plan says of a newer kernel. tests/slow/rocm/test_driver.py builds for one."""

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.plan import Plan
from ansible_collections.gpufleet.node.plugins.module_utils._rocm import plan_driver
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.settings import (
    parse_settings,
)
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.target import make_target
from ansible_collections.gpufleet.node.plugins.module_utils._rocm.driver import (
    amdgpu,
    kernel_packages,
    kernels,
)
from ansible_collections.gpufleet.node.plugins.module_utils._system.packages import Package
from ansible_collections.gpufleet.node.plugins.module_utils._system.platform import Platform

RUNNING, NEWER = "6.11.0-26-generic", "6.14.0-24-generic"
DRIVER = Package("amdgpu-dkms", "1:6.12.12.60401-2164967.24.04")


@pytest.mark.parametrize(
    ("running", "others", "newer"),
    [
        ("6.8.0-99-generic", "6.8.0-100-generic 6.8.0-9-generic", "6.8.0-100-generic"),
        ("6.12.48+deb13-amd64", "6.12.9+deb13-amd64 6.12.48+deb13-rt-amd64", None),
        ("5.14.0-570.el9.x86_64", "5.14.0-570.2.1.el9_6.x86_64", "5.14.0-570.2.1.el9_6.x86_64"),
    ],
)
def test_kernels_are_ordered_by_their_numbers(monkeypatch, running, others, newer):
    monkeypatch.setattr(kernels, "running_kernel", lambda: running)
    monkeypatch.setattr(kernels, "glob", lambda _: [f"/boot/config-{k}" for k in others.split()])
    monkeypatch.setattr(kernels.os.path, "isdir", lambda _path: True)
    assert kernels.newer_kernel() == newer


@pytest.fixture
def plan(monkeypatch):
    """On a host that has a newer kernel with headers, and a reboot due."""
    monkeypatch.setattr(amdgpu, "running_kernel", lambda: RUNNING)
    monkeypatch.setattr(kernels, "newer_kernel", lambda: NEWER)
    monkeypatch.setattr(kernels, "has_headers", lambda _kernel: True)
    monkeypatch.setattr(amdgpu, "is_outdated", lambda dkms: dkms)
    monkeypatch.setattr(amdgpu, "changed_since_boot", lambda _kernel: True)

    def plan(installed, built):
        monkeypatch.setattr(amdgpu, "is_built", lambda _package, kernel: kernel in built)
        settings = parse_settings({"version": "6.4.1", "driver": "dkms", "reboot": True})
        target, made = make_target(settings, Platform("ubuntu", "24.04"), []), Plan()
        made.changes += plan_driver.driver_changes(made, target, installed)
        plan_driver.describe_driver(made, target, target.platform, installed, [], "/nowhere")
        return made

    return plan


def test_a_driver_that_is_known_to_fail_for_the_newer_kernel_is_refused(plan):
    [refusal] = plan([], built=[]).refusals
    assert f"does not build for kernel {NEWER}. It is not running" in refusal


def test_no_reboot_leads_into_a_kernel_without_the_driver(plan):
    assert plan([DRIVER], built=[RUNNING, NEWER]).changes == [plan_driver.REBOOT]

    refused = plan([DRIVER], built=[RUNNING])

    assert refused.changes == []
    assert f"not rebooted. AMD's driver is not built for kernel {NEWER}" in refused.refusals[0]


def test_only_a_metapackage_of_a_kernel_gets_a_companion():
    image = f"linux-image-{NEWER}"
    installed = [
        Package(image, "1", requires=f"linux-modules-{NEWER}"),
        Package("linux-image-generic", "2", requires=f"{image}, linux-modules-extra-{NEWER}"),
        Package("linux-image-extra-virtual", "2", requires="linux-image-generic"),
        Package("linux-image-amd64-dbg", "2", requires=f"{image}-dbg"),
    ]
    missing = kernel_packages.missing_metapackages
    assert missing("linux-headers", installed) == {"linux-headers-generic": "2"}
    assert missing("linux-modules-extra", installed) == {}
