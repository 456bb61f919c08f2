"""Which settings a host gets, and what the role says of them while it changes nothing."""

import json
import re
import struct
import sys
from dataclasses import asdict

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._hardware.scan import scan
from ansible_collections.gpufleet.node.plugins.module_utils._tuning import kernel
from ansible_collections.gpufleet.node.plugins.module_utils._tuning.planner import plan_tuning
from ansible_collections.gpufleet.node.plugins.module_utils._tuning.table import (
    FAMILIES,
    SETTINGS,
    Level,
)
from rig import machines, tuning
from rig.playbook import play
from rig.shell import PROJECT

GPU, BRIDGE = "0000:05:00.0", "sys/devices/pci0000:05"
USUAL = "pci=realloc=off iommu=pt numa_balancing=disable processor.max_cstate=0"


def test_the_manual_has_the_table():
    page = (PROJECT / "docs/reference/tuning.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| (.*) \|$", page.partition("## The settings")[2], re.M)

    def cells(setting):
        sets = max(setting.levels) > Level.REPORTED and setting.is_settable
        means = (setting.argument and setting.argument.text, setting.sysctl)
        yield ", ".join(f"`{each}`" for each in means if each) if sets else "never"
        yield from (level.name.lower() if level else "-" for level in setting.levels)
        yield "yes" if setting.in_vm else "no"
        yield f"`{setting.source}`"

    assert rows[: len(SETTINGS)] == [(each.name, " | ".join(cells(each))) for each in SETTINGS]
    assert " | ".join(map(", ".join, FAMILIES)) in page


@pytest.mark.parametrize(
    ("device", "processor", "added"),
    [
        ("74a1", {}, USUAL),
        ("740f", {}, USUAL),
        ("75a3", {}, USUAL),
        (
            "74a1",
            {"vendor": "GenuineIntel"},
            "pci=realloc=off iommu=pt intel_iommu=on numa_balancing=disable",
        ),
        ("74a0", {}, f"{USUAL.replace(' iommu=pt', '')} transparent_hugepage=always"),
        ("74a1", {"flags": "fpu hypervisor"}, "numa_balancing=disable"),
        ("74b5", {}, "numa_balancing=disable"),
        ("744c", {}, ""),
        ("66a1", {}, ""),
        ("7fff", {}, ""),
    ],
)
def test_a_host_gets_the_settings_of_its_gpus(host, role, device, processor, added):
    role.use_gpu(device)
    host.write("proc/cpuinfo", tuning.cpuinfo(**processor))
    role.apply(True)
    assert host.next_line() == f"{added} ro".strip()


def test_intels_iommu_is_not_turned_on_without_passthrough(host, role):
    host.write("proc/cpuinfo", tuning.cpuinfo("GenuineIntel"))
    role.apply(True, "iommu")
    assert "iommu" not in host.next_line()


@pytest.mark.parametrize(
    ("device", "skip", "missing"),
    [
        ("74a1", "", "pci=realloc=off, iommu=pt"),
        ("74a1", "IOMMU", "pci=realloc=off"),
        ("74a5", ["iommu", "pci_realloc"], "kernel.numa_balancing=0"),
        ("74a1", "iommu, pci_realloc", None),
        ("74b5", "", None),
        ("744c", "", None),
    ],
)
def test_unset_it_names_the_required_settings_that_are_missing(role, device, skip, missing):
    role.use_gpu(device)
    remedy = "See gpu_tuning_enabled and gpu_tuning_skip."
    notice = ("notice", f"It lacks what AMD requires: {missing}. {remedy}")
    assert role.findings(None, skip) == [notice] * bool(missing)


def test_the_values_are_the_running_kernels_whatever_is_asked(host, role):
    host.reboot("iommu.passthrough=Y pci=bfsort,realloc mitigations=auto,nosmt")
    for number, (name, disable) in enumerate((("POLL", 0), ("C1", 0), ("C2", 1))):
        host.write(f"sys/devices/system/cpu/cpu0/cpuidle/state{number}/name", name)
        host.write(f"sys/devices/system/cpu/cpu0/cpuidle/state{number}/disable", disable)
    shown = {
        **{"pci_realloc": "on", "iommu": "pt", "numa_balancing": "on", "max_cstate": "unset"},
        **{"transparent_hugepage": "madvise", "idle_state": "C1", "pci_bfsort": "on"},
        **{"pcie_aspm": "unset", "mitigations": "auto"},
    }
    for enabled in (None, True, False):
        state = role.plan(enabled, "amdgpu_blacklist").state
        assert state == {"settings": shown, "reboot_required": False}


def test_what_cannot_be_read_is_neither_missing_nor_fine(host, role):
    for name in ("proc/cmdline", tuning.NUMA):
        (host.root / name).unlink()
    assert role.plan().state["settings"] == {"transparent_hugepage": "madvise"}
    assert role.findings() == []
    names = "pci_realloc, iommu, numa_balancing, max_cstate"
    assert role.findings(True) == [
        ("notice", f"Not tuned, as the kernel does not show them: {names}.")
    ]


def test_a_captured_machine_shows_no_kernel_and_gets_no_change(host, captured_machine):
    root = str(captured_machine[0])
    devices = list(map(asdict, scan(root).devices))
    assert plan_tuning({}, devices, root).findings == []
    assert plan_tuning({"enabled": True}, devices, root).changes == []


def test_an_unknown_name_and_a_bad_switch_are_refused_together(role):
    switch, name = role.plan("maybe", ["iomu"]).refusals
    assert switch.startswith("gpu_tuning_enabled is 'maybe'")
    assert name.startswith("An item of gpu_tuning_skip is 'iomu'. Set it to pci_realloc, iommu, ")


def config(*capabilities):
    """Each is an ID, the next one's offset and a control word."""
    chain = (struct.pack("<4H8x", kind, to << 4 | 1, 0x5F, bits) for kind, to, bits in capabilities)
    return bytes(0x100) + b"".join(chain)


@pytest.mark.parametrize(
    ("space", "acs"),
    [
        (config((0x01, 0x110, 0), (0x0D, 0, 0x1D)), "on"),
        (config((0x0D, 0, 0x11)), "off"),
        (config((0x01, 0, 0x0C)), "off"),
        (config((0x01, 0x100, 0)), None),
        (b"\xff" * 0x1000, None),
        (bytes(64), None),  # all that a user may read
    ],
    ids=["redirects", "validates", "none", "loop", "dead", "not root"],
)
def test_acs_is_read_from_the_bridges_above_the_gpus(host, role, space, acs):
    host.write(f"{BRIDGE}/vendor", "0x1000")
    host.write(f"{BRIDGE}/config", space)
    plan = role.plan(True)
    assert plan.state["settings"].get("acs") == acs
    assert any("asks for acs off" in each.message for each in plan.findings) == (acs == "on")

    role.machine.write(GPU, {"power/runtime_status": "suspended"})
    assert "acs" not in role.plan().state["settings"]


def use_iommu(host, role, domain):
    host.write("sys/kernel/iommu_groups/7/type", domain)
    machines.link(role.machine.device(GPU) / "iommu_group", host.root / "sys/kernel/iommu_groups/7")


def test_an_mi300a_is_told_of_its_iommu_and_keeps_it(host, role):
    role.use_gpu("74a0")
    (host.root / "sys/kernel/iommu_groups").mkdir()
    assert role.plan().state["settings"]["iommu_mode"] == "off"
    use_iommu(host, role, "DMA-FQ")
    assert "iommu_mode off" in role.findings()[0][1]

    role.apply(True)

    assert "iommu" not in host.next_line()
    assert "AMD also asks for iommu_mode off." in role.findings(True)[-1][1]


@pytest.mark.parametrize(("domain", "kinds"), [("identity", []), ("DMA", ["tuning"])])
def test_an_iommu_that_ignores_its_argument_is_drift(host, role, domain, kinds):
    use_iommu(host, role, domain)
    role.apply(True)
    host.reboot()
    assert [kind for kind, _message in role.findings(True)] == kinds


def test_a_container_leaves_its_hosts_kernel_alone(host, role, monkeypatch):
    """The file is this machine's, so the test only plans."""
    monkeypatch.setattr(kernel, "_CONTAINER_MARKS", [str(host.root / "mark")])
    monkeypatch.setattr(kernel.systemd, "runs", lambda: True)
    host.write("mark", "")
    assert role.plan(True).changes
    (host.root / tuning.NUMA).unlink()
    (host.root / tuning.NUMA).symlink_to("/proc/sys/kernel/ostype")

    assert role.findings(True)[0][1].startswith("A container or a chroot")
    assert kernel.Kernel("/", []).is_borrowed([])

    (host.root / "mark").unlink()
    assert role.plan(True).changes
    monkeypatch.setattr(kernel.systemd, "runs", lambda: False)  # as in a pod, which has no mark
    assert not role.plan(True).changes


def test_the_report_gives_a_notice_while_it_is_unset_and_drift_once_it_is_on(tmp_path):
    tuning.untuned(machines.mi210(tmp_path / "machine").root)
    unset = {
        "ansible_connection": "local",
        "ansible_python_interpreter": sys.executable,
        "ansible_become": False,
        "gpu_sysroot": str(tmp_path / "machine"),
        "gpu_tuning_skip": "pci_realloc",
        "gpu_report_json": str(tmp_path / "report.json"),
    }
    hosts = {"unset": unset, "on": {**unset, "gpu_tuning_enabled": True}}

    run = play(hosts, "--tags=gpu_tuning", playbook="gpufleet.node.report")

    found = json.loads((tmp_path / "report.json").read_text())["hosts"]
    kinds = {each["host"]: {f["kind"] for f in each["findings"]} for each in found}
    assert kinds == {"unset": {"notice"}, "on": {"tuning"}}
    assert "It lacks what AMD requires: iommu=pt." in run.text
