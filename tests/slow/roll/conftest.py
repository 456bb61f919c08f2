import pytest

from rig.kubernetes_workloads import Cluster
from rig.roll import two_nodes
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
