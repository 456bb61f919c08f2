"""Nodes that are left cordoned: by a failure, by a user's own play, and by the release before."""

import json
import re
from functools import partial

import pytest

from rig.kubernetes_site import IN_SERVICE
from rig.kubernetes_workloads import pod_spec
from rig.playbook import kill_at, play, write_play
from rig.releases import unpack_first
from rig.roll import EMPTIED, INVENTORY

pytestmark = pytest.mark.xdist_group("roll")


def test_a_node_that_fails_stops_the_roll_and_stays_out_until_it_has_paid(
    nodes, cluster, site, tmp_path
):
    wanted, report = site.other_release(), tmp_path / "fleet.json"
    site.level()
    roll = partial(site, rocm_version=wanted, fails=True)

    def watch(line):
        if EMPTIED in line:
            site.lose_a_gpu()
        if "Move ROCm to the pin" in line:  # The hold must cordon again, whatever runs there.
            cluster.kubectl("uncordon", "gpu1")
            cluster.add_pod("bare", pod_spec("gpu1", gpu=True))

    try:
        failed = roll(gpu_maintenance_acceptance=True, gpu_maintenance_reason="OPS-1", watch=watch)
    finally:
        site.mend()
    assert "Hosts: 1 failed, 1 not run" in failed.summary
    assert "0000:83:00.0" in failed.summary
    assert cluster.is_cordoned("gpu1")
    assert re.fullmatch(
        r"failed: The GPU at 0000:83:00.0 .*OPS-1 \(GPUs: 2\)", cluster.mark("gpu1")
    )
    assert site.other_release("gpu2") == wanted
    cluster.kubectl("delete", "pod", "bare")

    options = {"gpu_report_strict": True, "gpu_report_json": str(report), "gpu_drain": None}
    shown = roll("--limit=gpu1", playbook="gpufleet.node.report", **options)
    [host] = json.loads(report.read_text())["hosts"]
    assert "out_of_service" in [finding["kind"] for finding in host["findings"]]
    assert (host["scheduler"]["state"], host["scheduler"]["holder"]) == ("drained", "roll")
    assert all(host["scheduler"][key] in shown.text for key in ("reason", "since"))

    # These hosts cannot pass the acceptance test, which this run does not ask for.
    assert "ROCm is not proven" in roll("--limit=gpu1").summary
    assert (cluster.is_cordoned("gpu1"), site.record()["owed"]) == (True, ["acceptance"])

    cluster.kubectl("uncordon", "gpu1")
    cluster.kubectl("cordon", "gpu2")
    finished = roll(fails=False)
    assert "Someone else has taken it out of service" in finished.summary
    assert finished.summary.count("give back") == 0
    assert site.traces("gpu1") == IN_SERVICE
    assert (nodes.release("gpu2"), site.traces("gpu2")) == (wanted, (True, *IN_SERVICE[1:]))


def test_a_plays_own_drain_outlasts_a_roll_and_ends_only_with_healthy_gpus(
    nodes, cluster, site, tmp_path
):
    wanted, marks = site.other_release(), []

    def own_play(state, *, fails=False):
        node = {"name": "gpu1", "kubeconfig": cluster.documented_rights, "reason": "firmware"}
        tasks = [{"gpufleet.node.gpu_kubernetes_node": {**node, "state": state}}]
        playbook = write_play(tmp_path, {"tasks": tasks})
        return site("--limit=gpu1", playbook=playbook, gpu_expected_gpus=2, fails=fails)

    def watch(line):
        if EMPTIED in line:
            marks.append(cluster.mark("gpu1"))

    own_play("drained")
    nightly = site("--limit=gpu1", rocm_version=wanted, watch=watch)
    assert marks == ["firmware; gpufleet: changing rocm (GPUs: 2)"]
    assert "A play has drained it with gpu_kubernetes_node" in nightly.summary
    assert "give back" not in nightly.summary
    assert (nodes.release("gpu1"), site.traces()) == (wanted, (True, "firmware", *IN_SERVICE[2:]))

    site.lose_a_gpu()
    try:
        assert "It stays out of service. 1 of 2 GPUs" in own_play("schedulable", fails=True).text
    finally:
        site.mend()
    assert cluster.is_cordoned("gpu1")
    own_play("schedulable")
    assert site.traces() == IN_SERVICE


def test_a_node_that_the_release_before_left_is_finished(nodes, cluster, site, tmp_path):
    old, wanted = unpack_first(tmp_path / "old"), site.other_release()
    variables = {**nodes["gpu1"].variables, **site.variables, "rocm_version": wanted}
    play(
        {"gpu1": {**variables, "gpu_maintenance_timeout": 180}},
        *("-i", INVENTORY, "--limit=gpu1"),
        cwd=old,
        watch=kill_at("Move ROCm to the pin"),
        fails=True,
    )
    assert site.traces()[:4] == (True, "changing rocm (GPUs: 2)", None, False)

    finish = partial(site, "--limit=gpu1", rocm_version=wanted, gpu_drain=None)
    assert "A roll has left it out of service" in finish("--skip-tags=rocm", fails=True).summary
    assert "give back gpu1" in finish().summary
    assert (nodes.release("gpu1"), site.traces()) == (wanted, IN_SERVICE)


def test_uninstall_gives_a_held_node_back_without_a_trace(nodes, cluster, site):
    release, labels = nodes.release("gpu1"), cluster.labels("gpu1")
    site("--limit=gpu1", rocm_version=release)
    assert cluster.labels("gpu1") != labels
    wanted = site.other_release()

    try:
        with site.before_the_change(site.lose_a_gpu) as options:
            site("--limit=gpu1", rocm_version=wanted, fails=True, **options)
        assert (cluster.is_cordoned("gpu1"), site.record()["phase"]) == (True, "held")
        site("--limit=gpu1", playbook="gpufleet.node.uninstall", rocm_version=wanted)
    finally:
        site.mend()

    assert (nodes["gpu1"].amd_packages(), cluster.labels("gpu1")) == ({}, labels)
    assert site.traces() == IN_SERVICE
    nodes["gpu1"].release(release, allow_busy_gpu=True)
