"""The CDI document, and its plan. tests/slow/test_cdi.py gives it to podman."""

import json
import subprocess
import sys

import pytest
from ansible.errors import AnsibleFilterError

from ansible_collections.gpufleet.node.plugins.filter.cdi_spec import cdi_spec
from ansible_collections.gpufleet.node.plugins.module_utils._access import cdi_file, cdi_setup
from ansible_collections.gpufleet.node.plugins.module_utils._access.planner import plan_access
from ansible_collections.gpufleet.node.plugins.module_utils._system import systemd
from rig import machines
from rig.kubernetes_requests import facts


def minors(gpu):
    return {
        device["name"]: [int(node["path"][-3:]) for node in device["containerEdits"]["deviceNodes"]]
        for device in cdi_spec(gpu)["devices"]
    }


def test_numbers_follow_the_pci_address_and_not_the_render_node():
    assert minors(facts(machines.mi210)) == {
        "0": [129],
        "1": [128],
        "0000:23:00.0": [129],
        "0000:83:00.0": [128],
        "all": [129, 128],
    }


def test_a_number_is_a_partition_and_an_address_the_whole_gpu():
    names = minors(facts(machines.mi300x, gpus=2, partitions=8))
    assert names["9"] == names["0000:07:00.0-1"] == [137]
    assert names["0000:07:00.0"] == [*range(136, 144)]
    assert (names["all"], len(names)) == ([*range(128, 144)], 16 + 16 + 2 + 1)


def test_a_gpu_at_fault_is_left_out_and_its_number_is_not_reused(tmp_path):
    machines.mi210(tmp_path).write("0000:23:00.0", {"power/runtime_status": "error"})
    assert minors(facts(tmp_path)) == {"1": [128], "0000:83:00.0": [128], "all": [128]}


def test_integrated_graphics_are_left_out_beside_a_gpu(tmp_path):
    machine = machines.mi210(tmp_path).add("0000:0e:00.0", "1002:164e", "0300", driver="amdgpu")
    machine.add_kfd("0000:0e:00.0", 130, gfx=100306, compute_units=2, vram=2**29)
    assert minors(facts(tmp_path)) == minors(facts(machines.mi210))


@pytest.mark.parametrize("machine", [machines.cpu, machines.mi50, machines.h100])
def test_a_document_without_devices_is_an_error(machine):
    with pytest.raises(AnsibleFilterError, match="No AMD GPU of this host can compute"):
        cdi_spec(facts(machine))


@pytest.mark.parametrize("given", [None, "amd", [], {"gpu": {}}])
def test_other_input_is_an_error(given):
    with pytest.raises(AnsibleFilterError, match=r"Expected ansible_facts\.gpu"):
        cdi_spec(given)


def test_the_programs_library_holds_all_that_it_imports(tmp_path):
    for path, source in cdi_setup.PROGRAM.sources().items():
        machines.write(tmp_path / path, source)
    statement = f"import gpufleet_node.{cdi_setup.PROGRAM.entry}"
    subprocess.run([sys.executable, "-S", "-c", statement], cwd=tmp_path, check=True)


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.setattr(cdi_setup, "SPEC_FOLDERS", [tmp_path / "etc", tmp_path / "run"])
    monkeypatch.setattr(cdi_file, "PATH", str(tmp_path / "etc/ours.json"))
    monkeypatch.setattr(systemd, "is_installed", lambda: True)

    def make(cdi, machine=machines.mi210, sysroot="machine"):
        machine(tmp_path / sysroot)
        return plan_access({"cdi": cdi}, str(tmp_path / sysroot))

    return make


def test_the_role_writes_what_the_filter_gives(plan):
    written = {change.subject: change.content for change in plan(" Yes").changes}
    assert json.loads(written[cdi_file.PATH]) == cdi_spec(facts(machines.mi210))


def test_without_a_driver_the_old_file_goes_and_the_unit_comes(plan, tmp_path):
    machines.write(tmp_path / "etc/ours.json", '{"kind": "amd.com/gpu"}')
    found = plan(True, machines.mi50)
    assert {f"remove {cdi_file.PATH}", "enable gpufleet-cdi.service"} < {*map(str, found.changes)}
    assert [finding.level for finding in found.findings] == ["notice"]


@pytest.mark.parametrize(
    ("name", "text", "clashes"),
    [
        ("etc/amd.json", '{"cdiVersion":"0.6.0","kind":"amd.com/gpu","devices":[]}', True),
        ("run/amd.yaml", "---\r\ncdiVersion: 0.5.0\r\nkind: amd.com/gpu\r\n", True),
        ("etc/.site.yaml", "kind: 'amd.com/gpu'  # ours", True),
        ("etc/amd.json.old", '{"kind": "amd.com/gpu"}', False),
        ("etc/nvidia.yaml", "# kind: amd.com/gpu\nkind: nvidia.com/gpu", False),
        ("run/claim.yaml", "kind: k8s.gpu.amd.com/gpu", False),
        ("etc/site.yaml", "kind: amd.com/gpu-video", False),
    ],
)
def test_another_tools_file_for_the_same_kind_is_refused(plan, tmp_path, name, text, clashes):
    machines.write(tmp_path / name, text)
    found = plan(True)
    assert [str(tmp_path / name) in refusal for refusal in found.refusals] == [True] * clashes
    assert bool(found.changes) != clashes


def test_false_names_another_tools_file_and_leaves_it(plan, tmp_path):
    machines.write(tmp_path / "etc/amd.json", '{"kind": "amd.com/gpu"}')
    found = plan("false")
    assert (found.state["cdi"], found.changes, found.refusals) == ("absent", [], [])
    assert "etc/amd.json" in found.findings[0].message


@pytest.mark.parametrize(
    ("cdi", "sysroot", "cause"),
    [("ture", "m", "gpu_access_cdi is 'ture'"), (True, "a %h", "goes into a systemd unit")],
)
def test_bad_settings_are_refused(plan, cdi, sysroot, cause):
    (refusal,) = plan(cdi, sysroot=sysroot).refusals
    assert cause in refusal
