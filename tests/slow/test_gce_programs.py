"""examples/cloud/gce, with the real gcloud and a stand-in for Google."""

import re
import sys

import pytest

from rig import gce
from rig.shell import PROJECT

NODE = "amd-compute-1"
SOLD_OUT = "ZONE_RESOURCE_POOL_EXHAUSTED"
OURS = {"gpufleet-cluster": "amd"}
BOOT_SCRIPT = "#!/bin/sh\necho 'a,b=c' \"$HOME\"\n"


@pytest.fixture
def cloud():
    return gce.ComputeEngine()


@pytest.fixture
def call(cloud, tmp_path):
    """Returns None on success, or else what would become the node's Reason."""
    boot_script = tmp_path / "boot, at=once"
    boot_script.write_text(BOOT_SCRIPT)

    def call(program, node=NODE, **changes):
        variables = {
            "HOME": str(tmp_path),
            "TMPDIR": str(tmp_path),
            "GCE_PROJECT": gce.PROJECT_ID,
            "GCE_ZONE": gce.ZONE,
            "GCE_INSTANCE_TEMPLATE": gce.TEMPLATE,
            "GPUFLEET_CLUSTER": "amd",
            "GPUFLEET_BOOT_SCRIPT": str(boot_script),
            **changes,
        }
        result = cloud.run([PROJECT / "examples/cloud/gce" / program, node], variables)
        assert list(tmp_path.iterdir()) == [boot_script]
        call.status = result.returncode
        return result.stdout.splitlines()[-1] if result.returncode else None

    return call


def test_programs_under_test_have_only_loopback(cloud):
    listing = "import socket; print(*(name for _, name in socket.if_nameindex()))"
    # A kernel with tunnel drivers puts their idle devices, such as sit0, in every namespace.
    devices = re.sub(
        r"\b(tunl|sit|\w*gre\w*|erspan|\w*vti|ip6tnl)0\b",
        "",
        cloud.run([sys.executable, "-c", listing], {}).stdout,
    )
    assert devices.split() == ["lo"]


def test_a_node_is_made_and_deleted_and_both_can_be_repeated(cloud, call):
    assert call("start") is None
    assert cloud.instances[NODE]["labels"] == OURS
    assert call("start") is None
    [request] = cloud.inserted
    metadata = {item["key"]: item["value"] for item in request["metadata"]["items"]}
    assert metadata == {"startup-script": BOOT_SCRIPT, "enable-oslogin": "TRUE"}
    # gcloud's defaults would be an external address and the project's own account.
    overridden = {"networkInterfaces", "serviceAccounts", "machineType", "disks", "scheduling"}
    assert [field for field in overridden if request.get(field)] == []

    assert call("stop") is None
    assert cloud.instances == {}
    assert call("stop") is None


@pytest.mark.parametrize(
    ("code", "message", "reason", "status"),
    [
        (SOLD_OUT, "No resources.", f"code: {SOLD_OUT}", 75),
        # kubernetes/k8s.io, issue 9834
        (f"{SOLD_OUT}_WITH_DETAILS", "No resources.", f"code: {SOLD_OUT}", 75),
        # GoogleCloudPlatform/compute-image-tools, issue 1960, where gcloud shows no code
        ("UNSHOWN", "The zone 'a' does not have enough resources available to", "The zone", 75),
        ("QUOTA_EXCEEDED", "Quota 'C2D_CPUS' exceeded.", "Quota 'C2D_CPUS' exceeded.", 1),
    ],
)
def test_start_names_why_the_operation_failed(cloud, call, code, message, reason, status):
    cloud.operation_error = {"code": code, "message": message}
    # Near the start, as sinfo cuts a Reason short.
    assert call("start").startswith(reason)
    assert call.status == status


def test_start_names_a_missing_template(call):
    assert "instanceTemplates/lost' was not found" in call("start", GCE_INSTANCE_TEMPLATE="lost")


def test_start_does_not_count_an_instance_that_is_switched_off(cloud, call):
    cloud.add(NODE, OURS, "TERMINATED")
    assert "is TERMINATED" in call("start")


@pytest.mark.parametrize(
    ("program", "labels"),
    [("start", {"gpufleet-cluster": "amd2"}), ("stop", {"gpufleet-cluster": "amd2"}), ("stop", {})],
)
def test_anothers_instance_is_neither_taken_nor_deleted(cloud, call, program, labels):
    cloud.add(NODE, labels)
    assert "is not this cluster's" in call(program)
    assert cloud.instances[NODE]["labels"] == labels


def test_stop_fails_if_the_deletion_does(cloud, call):
    cloud.add(NODE, OURS)
    cloud.operation_error = {"code": "INTERNAL_ERROR", "message": "Internal error."}
    assert call("stop") == "Internal error."


def test_stop_succeeds_if_another_deletion_came_first(cloud, call):
    cloud.add(NODE, OURS)
    cloud.refusals["DELETE"] = gce.not_found(f"{gce.ZONE_PATH}/instances/{NODE}")
    assert call("stop") is None


def test_stop_does_not_take_an_instance_that_it_cannot_see_for_gone(cloud, call):
    cloud.add(NODE, OURS)
    assert "'projects/mistyped' was not found" in call("stop", GCE_PROJECT="mistyped")
    cloud.refusals["GET"] = gce.refusal(403, "forbidden", "Required 'compute.instances.get'")
    assert "Required 'compute.instances.get'" in call("stop")


@pytest.mark.parametrize(
    ("program", "changes", "remedy"),
    [
        ("start", {"node": "low_cost-1"}, "cloud.name_prefix"),
        ("start", {"GPUFLEET_CLUSTER": "amd,team=cfd"}, "ClusterName"),
        ("start", {"GCE_INSTANCE_TEMPLATE": ""}, "GCE_INSTANCE_TEMPLATE is not set"),
        ("stop", {"GCE_ZONE": ""}, "GCE_ZONE is not set"),
    ],
)
def test_bad_input_is_refused_with_the_remedy(cloud, call, program, changes, remedy):
    assert remedy in call(program, **changes)
    assert cloud.inserted == []


def test_stop_takes_a_name_that_no_instance_can_have_for_gone(cloud, call):
    cloud.add(NODE, OURS)
    assert call("stop", node=cloud.instances[NODE]["selfLink"]) is None
    assert NODE in cloud.instances


def test_the_manuals_command_deletes_this_clusters_nodes_and_no_other_instance(cloud, tmp_path):
    page = (PROJECT / "docs/reference/cloud.md").read_text()
    [command] = re.findall(r"^gcloud compute instances list .*\n.*", page, re.M)
    cloud.add(NODE, OURS)
    cloud.add("amd-login", {})
    cloud.add("amd-2-compute-1", {"gpufleet-cluster": "amd-2"})
    result = cloud.run(["sh", "-c", command], {"HOME": str(tmp_path)})
    assert set(cloud.instances) == {"amd-login", "amd-2-compute-1"}, result.stdout
