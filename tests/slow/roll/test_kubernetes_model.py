"""The in-memory Node of the seeded histories, held to a real API server and kubectl."""

from dataclasses import replace

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.plan import Impact
from ansible_collections.gpufleet.node.plugins.plugin_utils._kubernetes.api import Api
from ansible_collections.gpufleet.node.plugins.plugin_utils._kubernetes.eviction import Rules
from ansible_collections.gpufleet.node.plugins.plugin_utils._roll.kubernetes import (
    ANNOTATION,
    Kubernetes,
    standing,
)
from rig.kubernetes import NODES
from rig.model import histories, kubernetes, runs

pytestmark = pytest.mark.xdist_group("roll")
SEEDS, SAMPLE = range(120), 24


def seen(node):
    """Of the time, only whether there is one."""
    found = standing(node)
    annotations = node["metadata"].get("annotations", {})
    return replace(found, since=bool(found.since)), annotations.get(ANNOTATION)


def replay(cluster, api, name, log):
    cluster.add_gpu_nodes(name)
    path = f"{NODES}/{name}"
    for count, ((verb, *arguments), modelled) in enumerate(log, 1):
        if verb == "apply":
            body, force, manager = arguments
            live = api.get(path)["metadata"]
            identity = {key: live[key] for key in ("name", "uid", "resourceVersion")}
            body = {**body, "metadata": {**body["metadata"], **identity}}
            api.apply(path, body, force=force, manager=manager)
        else:
            cluster.kubectl(verb, name)
        assert seen(modelled) == seen(api.get(path)), (name, [event for event, _ in log[:count]])


@pytest.fixture
def api(cluster, tmp_path):
    return Api(cluster.documented_rights, None, tmp_path)


def test_the_most_varied_histories_go_the_same_on_a_real_server(cluster, api, tmp_path):
    with runs.worlds(tmp_path) as new_world:
        logs = {seed: histories.play(new_world, "kubernetes", seed).scheduler.log for seed in SEEDS}

    def variety(seed):
        return len({(event[0], seen(node)) for event, node in logs[seed]})

    sample = sorted(logs, key=variety)[-SAMPLE:]
    verbs = {event[0] for seed in sample for event, _node in logs[seed]}
    assert verbs == {"apply", "cordon", "uncordon"}
    for seed in sample:
        replay(cluster, api, f"seed-{seed}", logs[seed])


def test_so_does_a_cordon_that_two_have_set_at_once(cluster, api):
    """No history has it, as it takes a person between the roll's read and its write."""
    model = kubernetes.Kubernetes(lambda: None)
    free = {"apiVersion": "v1", "kind": "Node", "metadata": {}}
    held = {**free, "spec": {"unschedulable": True}}
    ours = {"force": True, "manager": "gpufleet.node/maintenance"}

    for end in (lambda: model.apply("", free, **ours), model.put_back):
        model.take_out()
        model.apply("", held, **ours)
        end()
    replay(cluster, api, "race", model.log)


def test_a_mark_that_arrives_between_a_read_and_a_write_is_kept(cluster, api, monkeypatch):
    roll, module = (Kubernetes(api, "gpu1", Rules()) for _each in range(2))
    roll.drain("roll", "changing rocm (GPUs: 2)", Impact.NONE)
    write = api.apply

    def write_late(*arguments, **options):
        monkeypatch.setattr(api, "apply", write)
        module.drain("module", "firmware", Impact.NONE)
        return write(*arguments, **options)

    monkeypatch.setattr(api, "apply", write_late)
    roll.give_back("roll")

    assert (cluster.is_cordoned("gpu1"), cluster.mark("gpu1")) == (True, "firmware")
