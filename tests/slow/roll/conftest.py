import json
from contextlib import ExitStack
from functools import cache, partial

import pytest

from rig.kubernetes_site import Site
from rig.kubernetes_workloads import Cluster
from rig.playbook import write_play
from rig.roll import slurm_cluster, two_nodes
from rig.shell import PROJECT


@pytest.fixture(scope="package")
def nodes():
    with two_nodes() as started:
        yield started


@pytest.fixture(scope="package")
def running_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as started:
        started.kubectl("apply", "--filename", PROJECT / "examples/kubernetes/rbac.yml")
        token = started.kubectl("create", "token", "gpufleet", "--namespace", "kube-system")
        started.documented_rights = started.kubeconfig(token=token.strip())
        yield started


@pytest.fixture
def cluster(running_cluster):
    running_cluster.reset()
    running_cluster.add_gpu_nodes("gpu1", "gpu2")
    return running_cluster


@pytest.fixture
def site(nodes, cluster, tmp_path):
    return Site(nodes, cluster, tmp_path)


@pytest.fixture(scope="package")
def slurm_clusters():
    with ExitStack() as stack:
        yield cache(lambda version: stack.enter_context(slurm_cluster(version)))


@pytest.fixture
def slurm(request, slurm_clusters):
    """Two idle nodes, of the version that the test names with on_slurm."""
    nodes = slurm_clusters(request.param)
    nodes.restore()
    return nodes


@pytest.fixture
def roll(slurm):
    """site.yml on gpu1."""
    return partial(slurm.play, "--limit=gpu1", gpu_drain="slurm")


@pytest.fixture
def roll_json(slurm, tmp_path):
    """What a failing run on gpu1 writes of it."""

    def run(*args, **options):
        path = tmp_path / "report.json"
        path.unlink(missing_ok=True)
        slurm.play("--limit=gpu1", *args, gpu_report_json=str(path), fails=True, **options)
        return json.loads(path.read_text())["hosts"][0]

    return run


@pytest.fixture
def own_play(slurm, tmp_path):
    """A user's tasks on gpu1."""

    def run(*tasks, **options):
        playbook = write_play(tmp_path, {"tasks": tasks})
        return slurm.play("--limit=gpu1", "-v", playbook=playbook, **options)

    return run
