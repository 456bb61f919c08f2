"""examples/cloud, with the real OpenTofu and the real providers' schemas, and no network."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from rig import conda, gce_network, machines
from rig.shell import PROJECT, run

# One worker, so that OpenTofu runs once.
pytestmark = pytest.mark.xdist_group("cloud_example")

EXAMPLE = PROJECT / "examples/cloud"
VERSIONS = {
    "opentofu": "1.11.5",
    "terraform-provider-google": "7.33.0",
    "terraform-provider-local": "2.9.0",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A copy, without what applying the example has left."""
    own = shutil.ignore_patterns(".terraform*", "*.tfstate*", "*.tfvars", "inventory.yml")
    return shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("tofu") / "cloud", ignore=own)


@pytest.fixture(scope="module")
def tofu(folder):
    packages = [f"{name}={version}" for name, version in VERSIONS.items()]
    prefix = conda.install("-".join(["opentofu", *VERSIONS.values()]), *packages)
    # conda-forge files the providers under Terraform's registry.
    plugins = folder.parent / "plugins"
    source, target = prefix / "plugins/registry.terraform.io", plugins / "registry.opentofu.org"
    shutil.copytree(source, target, copy_function=os.symlink)
    (folder.parent / ".tofurc").touch()

    def tofu(*args):
        env = {"HOME": str(folder.parent), "PATH": os.defpath}
        return run(
            *gce_network.UNSHARE, prefix / "bin/tofu", *args, "-no-color", cwd=folder, env=env
        )

    tofu("init", f"-plugin-dir={plugins}")
    return tofu


@pytest.fixture(scope="module")
def events(tofu):
    """What `tofu test` reports, by type."""
    found = {}
    for event in map(json.loads, tofu("test", "-json", "-verbose").splitlines()):
        found.setdefault(event["type"], []).append(event.get(event["type"]))
    return found


@pytest.fixture(scope="module")
def resources(events):
    state = events["test_state"][0]
    return {each["address"]: each["values"] for each in state["values"]["root_module"]["resources"]}


@pytest.fixture(scope="module")
def inventory(resources, folder):
    written = resources["local_file.inventory"]
    path = folder / written["filename"]
    path.write_text(written["content"])
    env = {**os.environ, "ANSIBLE_INVENTORY_UNPARSED_FAILED": "true"}
    return json.loads(run("ansible-inventory", "--list", "--inventory", path, env=env, input=""))


@pytest.fixture(scope="module")
def variables(inventory):
    return inventory["_meta"]["hostvars"]["amd-controller"]


def test_it_is_formatted_and_valid_without_a_warning(tofu):
    assert tofu("fmt", "-check", "-diff", "-recursive") == ""
    assert json.loads(tofu("validate", "-json"))["diagnostics"] == []


def test_its_own_tests_pass(events):
    runs = (EXAMPLE / "tests/cluster.tftest.hcl").read_text().count('\nrun "')
    assert events["test_summary"][0]["passed"] == runs


def test_the_inventory_has_the_blueprints_cluster(inventory, variables, resources):
    assert inventory["hpc_cluster"]["hosts"] == ["amd-controller", "amd-login"]
    assert variables["slurm_controller"] == "amd-controller"
    assert variables["spack_builder"] == "amd-login"
    templates = {each["name"]: each for address, each in resources.items() if "template" in address}

    def shape(partition):
        cloud = partition["cloud"]
        template = templates[cloud["environment"]["GCE_INSTANCE_TEMPLATE"]]
        threads = template["advanced_machine_features"][0]["threads_per_core"]
        vcpus = int(template["machine_type"].split("-")[-1])
        # Slurm drains a node that has less than it was told. A vCPU is a thread, with 4 GiB.
        assert cloud["cpus"] == vcpus / 2 * threads
        assert 0.9 < cloud["memory_mib"] / (vcpus * 4096) < 0.965
        return partition["default"], cloud["max_nodes"], template["machine_type"]

    assert {each["name"]: shape(each) for each in variables["slurm_partitions"]} == {
        "low_cost": (False, 10, "c2d-standard-4"),
        "compute": (True, 50, "c2d-standard-112"),
    }
    shares = variables["shared_storage_shares"]
    assert {each["path"]: each["hide_files"] for each in shares} == {"/home": True, "/sw": False}


def test_the_roles_accept_every_variable(variables):
    unclaimed = {name for name in variables if not name.startswith(("ansible_", "openfoam_test_"))}
    for role in ("shared_storage", "slurm", "spack"):
        specs = yaml.safe_load((PROJECT / "roles" / role / "meta/argument_specs.yml").read_text())
        options = specs["argument_specs"]["main"]["options"]
        given = {name: variables[name] for name in options if name in variables}
        assert ArgumentSpecValidator(options).validate(given).error_messages == []
        unclaimed -= set(given)
    assert unclaimed == set()


def test_the_inventory_names_programs_that_exist(variables):
    for verb in ("start", "stop"):
        path = EXAMPLE / variables[f"slurm_cloud_{verb}_program"]
        assert f"Usage: {verb} NODE" in path.read_text()


def test_ssh_takes_the_tunnel_as_one_command(variables):
    options = shlex.split(variables["ansible_ssh_common_args"])
    settings = run("ssh", "-G", "-F", "none", *options, "amd-controller", input="")
    [command] = [line for line in settings.splitlines() if line.startswith("proxycommand gcloud")]
    assert {"start-iap-tunnel", "--project=cfd-project", "--zone=us-east4-c"} < set(command.split())


def test_the_controller_may_touch_the_nodes_and_no_other_instance(variables, resources):
    expression = resources["google_project_iam_member.scale"]["condition"][0]["expression"]
    instances = "projects/cfd-project/zones/us-east4-c/instances"
    assert expression.split(" || ") == [
        "resource.type != 'compute.googleapis.com/Instance'",
        *(
            f"resource.name.startsWith('{instances}/{each['cloud']['name_prefix']}-')"
            for each in variables["slurm_partitions"]
        ),
    ]


def test_the_toolkits_runner_installs_the_collection_and_plans_the_profile(tmp_path):
    """Ansible is there already, as from an earlier boot."""
    (tmp_path / "bin").symlink_to(Path(sys.executable).parent)
    run("ansible-galaxy", "collection", "build", "--output-path", tmp_path, PROJECT, input="")
    machines.h100(tmp_path / "machine")
    [module] = yaml.safe_load((EXAMPLE / "toolkit/module.yml").read_text())
    data, shell = module["settings"]["runners"]
    collection, *options = shell["args"].split()
    assert collection == data["destination"]
    output = run(
        *gce_network.UNSHARE,
        *(EXAMPLE / "toolkit" / shell["destination"], next(tmp_path.glob("*.tar.gz")), *options),
        *("--check", "--extra-vars", f"gpu_sysroot={tmp_path / 'machine'}"),
        cwd=tmp_path,
        env={"PATH": os.defpath, "GPUFLEET_PREFIX": str(tmp_path)},
        input="",
    )
    assert "NVIDIA H100" in output
    assert "Hosts: 1 ok" in output
