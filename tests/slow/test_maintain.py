"""The playbook maintain on real Slurm, apt and dnf. gpu2 has no GPU. The tests run in order."""

import json
import uuid
from functools import partial

import pytest

from rig import patches, repair
from rig.hosts import Container
from rig.playbook import kill_at, play
from rig.roll import IN_SERVICE, LOSE_GPU, own_inventory, two_nodes

pytestmark = pytest.mark.xdist_group("maintain")
MAINTAIN = "gpufleet.node.maintain"
LOOK = {"arguments": {}, "fence": None, "slurm": None}
FLASH = """
- name: Flash
  ansible.builtin.shell: |
    sinfo -h -n $(hostname) -o %T | tr -d '*' >> /srv/flashed
    sh -e /srv/flash
"""


@pytest.fixture(scope="module")
def nodes():
    with two_nodes(own_inventory("maintain", "debian12_slurm"), release=None) as started:
        started.play(playbook="gpufleet.node.hpc_cluster")
        started["gpu2"].host.replay("cpu")
        for host in started.values():
            repair.let_reboot(host)
        yield started


@pytest.fixture
def maintain(nodes, tmp_path):
    """From a folder that has flash.yml."""
    (tmp_path / "flash.yml").write_text("- ansible.builtin.import_tasks: beside.yml")
    (tmp_path / "beside.yml").write_text(FLASH)
    for host in nodes.values():
        host.sh(": > /srv/flashed; : > /srv/flash")
    return partial(nodes.play, playbook=MAINTAIN, cwd=tmp_path, gpu_maintenance_timeout=60)


@pytest.fixture(autouse=True)
def _from_any_folder(monkeypatch, pytestconfig):
    monkeypatch.setenv("ANSIBLE_CONFIG", str(pytestconfig.rootpath / "ansible.cfg"))


def flashed(nodes):
    """The node's state at each time."""
    return [host.sh("cat /srv/flashed").split() for host in nodes.values()]


def test_tasks_run_on_each_empty_node_and_once_for_a_reason(nodes, maintain):
    wish = {
        "gpu_maintenance_tasks": "flash.yml",
        "gpu_maintenance_reason": "OPS-1",
        "gpu_maintenance_reboot": "always",
        "gpu_expected_gpus": 2,
    }
    boots = [repair.boot_id(host) for host in nodes.values()]
    job, outcome = nodes.start_job("gpu1", gpu=False), []

    def end_the_job(line):
        if "waiting up to" in line and "train" in line and not outcome:
            outcome.extend([flashed(nodes)[0], nodes.finish_job("gpu1", job)[0]])

    assert "Would be drained: gpu[1:2]" in maintain("--check", **wish).summary
    assert "Hosts: 2 changed" in maintain(watch=end_the_job, **wish).summary
    assert "Hosts: 2 ok" in maintain(**wish).summary

    assert outcome == [[], "FAILED"]  # It has no rocminfo to run, and says so at its end.
    assert flashed(nodes) == [["drained"], ["drained"]]
    assert {*boots}.isdisjoint(repair.boot_id(host) for host in nodes.values())
    assert [(nodes.slurm_state(name), nodes.record(name)) for name in nodes] == [
        (IN_SERVICE, None)
    ] * 2


def test_a_misspelt_module_and_an_empty_wish_are_refused_before_any_drain(
    nodes, maintain, tmp_path
):
    (tmp_path / "typo.yml").write_text("- ansible.builtin.comand: flash")
    tasks = "{{ 'typo.yml' if inventory_hostname == 'gpu1' else '' }}"

    run = maintain(gpu_maintenance_tasks=tasks, fails=True)

    assert "ansible.builtin.comand" in run.summary
    assert "Nothing is asked of this host" in run.summary
    assert ("Hosts: 2 refused" in run.summary, run.changed) == (True, 0)


def test_only_the_tasks_that_failed_bring_their_node_back(nodes, maintain, tmp_path):
    on_gpu1 = partial(maintain, "--limit=gpu1", gpu_maintenance_reason="OPS-2")
    nodes["gpu1"].sh("echo 'echo {{ 6 }} bad images >&2; exit 3' > /srv/flash")
    (tmp_path / "other.yml").write_text("- ansible.builtin.ping:")

    said = on_gpu1(gpu_maintenance_tasks="flash.yml", fails=True).summary
    assert "The task 'Flash' failed: {{ 6 }} bad images" in said

    assert (
        "run gpufleet.node.maintain again"
        in on_gpu1(playbook="gpufleet.node.site", fails=True).summary
    )
    on_gpu1(playbook="gpufleet.node.repair", fails=True)
    said = on_gpu1(gpu_maintenance_tasks="other.yml", fails=True).summary
    assert "The tasks in flash.yml have not passed here" in said
    assert nodes.slurm_state("gpu1").startswith("drained gpufleet: failed: The task 'Flash' failed")

    nodes["gpu1"].sh(": > /srv/flash")
    on_gpu1(gpu_maintenance_tasks="flash.yml")
    assert (nodes.slurm_state("gpu1"), flashed(nodes)[0]) == (IN_SERVICE, ["drained"] * 2)


def test_tasks_that_cost_a_gpu_are_not_done(nodes, maintain):
    wish = {"gpu_maintenance_tasks": "flash.yml", "gpu_maintenance_reason": "OPS-3"}
    nodes["gpu1"].sh("cat > /srv/flash", input=LOSE_GPU)

    assert "0000:83:00.0 is gone" in maintain("--limit=gpu1", fails=True, **wish).summary

    assert nodes.record("gpu1")["owed"] == ["maintain"]
    nodes["gpu1"].host.replay("mi210")
    nodes["gpu1"].sh(": > /srv/flash")
    maintain("--limit=gpu1", **wish)
    assert (nodes.slurm_state("gpu1"), len(flashed(nodes)[0])) == (IN_SERVICE, 2)


def test_a_host_that_drops_out_of_the_tasks_has_not_passed_them(nodes, maintain, tmp_path):
    (tmp_path / "away.yml").write_text("- {ansible.builtin.ping: , vars: {ansible_port: 1}}")
    job = nodes.start_job("gpu1", gpu=False)  # so that it goes second

    said = maintain(gpu_maintenance_tasks="away.yml", fails=True).summary

    assert ("Not run, as gpu2 failed" in said, nodes.slurm_state("gpu1")) == (True, IN_SERVICE)
    nodes.finish_job("gpu1", job)
    assert nodes.record("gpu2")["owed"] == ["maintain"]
    view = nodes["gpu2"].host.module("_roll", step="look", given=LOOK)["view"]
    assert view["lease_left"] > 3600
    report = maintain("--limit=gpu2", playbook="gpufleet.node.report", gpu_sysroot="/")
    assert "next: not known" in report.text
    assert "left it out of service" in report.text
    nodes.update("gpu2", "State=RESUME")
    maintain("--limit=gpu2", gpu_maintenance_reboot=True)
    assert nodes["gpu2"].sh("ls /var/lib/gpufleet").split() == ["maintained.json"]


def test_apt_patches_within_the_limits_and_finishes_what_dpkg_has_left(nodes, maintain):
    gpu2, patch = nodes["gpu2"], partial(maintain, "--limit=gpu2", gpu_maintenance_patch=True)
    patches.publish(gpu2.host, "apt")
    patches.install(gpu2, "apt")
    index = gpu2.sh("ls /var/lib/apt/lists")
    assert "upgrade kubelet-rig" in patch("--check").summary
    assert gpu2.sh("ls /var/lib/apt/lists") == index

    patch(watch=kill_at("Let no more work start"), fails=True)
    assert "site-tool_2.0-1_amd64.deb" in gpu2.sh(
        f"ls /var/cache/apt/archives; : > {patches.BREAKS}"
    )
    assert "dpkg has left site-tool half installed" in patch(fails=True).summary
    assert nodes.slurm_state("gpu2").startswith("drained gpufleet: failed: dpkg has left site-tool")
    said = maintain("--limit=gpu2", gpu_maintenance_reboot=True, fails=True).summary
    assert "site-tool half installed" in said

    boot = repair.boot_id(gpu2)
    gpu2.sh(f"rm {patches.BREAKS}; : > /run/reboot-required")
    assert "A reboot is due, for /run/reboot-required" in patch().summary
    assert (gpu2.sh("dpkg --audit"), repair.boot_id(gpu2)) == ("", boot)
    assert patches.versions(gpu2, "apt") == patches.PATCHED
    assert "Hosts: 1 ok" in patch().summary

    assert "reboot for /run/reboot-required" in patch(gpu_maintenance_reboot="yes").summary
    assert (repair.boot_id(gpu2) != boot, nodes.slurm_state("gpu2")) == (True, IN_SERVICE)

    patches.offer(gpu2, "apt", "gone")
    assert "apt cannot read all of the host's sources" in patch(fails=True).summary


@pytest.fixture
def el_host():
    container = Container(f"gpufleet-maintain-{uuid.uuid4().hex[:8]}")
    yield container.start("el9", "h100")
    container.remove()


def test_dnf_patches_within_the_limits_on_a_host_without_a_scheduler(el_host, tmp_path):
    path = tmp_path / "report.json"
    wish = {**el_host.variables(), "gpu_maintenance_patch": True, "gpu_report_json": str(path)}
    patch = partial(play, {"el": wish}, playbook=MAINTAIN)
    patches.publish(el_host, "dnf")
    patches.install(el_host, "dnf")

    assert "Hosts: 1 changed" in patch().summary

    upgraded = {each["subject"] for each in json.loads(path.read_text())["hosts"][0]["changes"]}
    assert upgraded == dict(patches.PATCHED.items() - patches.INSTALLED.items()).keys()
    assert patches.versions(el_host, "dnf") == patches.PATCHED
    assert "Hosts: 1 ok" in patch().summary
    patches.offer(el_host, "dnf", "gone")
    assert "Hosts: 1 refused" in patch(fails=True).summary
