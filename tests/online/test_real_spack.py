"""The role spack against the real pinned Spack and AMD's real ROCm, in a container.

This needs the internet, so only the GitHub workflow runs it. The tests share one host, in order.
"""

import json
import os
import re
import shlex

import pytest
import yaml

from rig.hosts import Container
from rig.playbook import play, write_play
from rig.shell import PROJECT

SMALL = {
    "spack_builder": "builder",
    "spack_environments": {"small": {"specs": ["pigz"]}},
    "spack_programs": {"pigz": ["pigz --version"]},
}
ROCM = {"rocm_version": "7.2.3", "rocm_packages": ["rocm-hip-runtime-dev"]}


def documented_specs():
    """Without AOCC's, which Spack solves only once somebody has accepted its licence."""
    blocks = re.findall(
        r"```yaml\n(.*?)```", (PROJECT / "docs/reference/spack.md").read_text(), re.DOTALL
    )
    return [
        spec
        for block in blocks
        for environment in yaml.safe_load(block).get("spack_environments", {}).values()
        for spec in environment["specs"]
        if "aocc" not in spec
    ]


@pytest.fixture(scope="module")
def host():
    container = Container(f"gpufleet-real-spack-{os.getpid()}")
    try:
        yield container.start("debian12", "mi210")
    finally:
        container.remove()


@pytest.fixture
def converge(host, tmp_path):
    def run(role="spack", **variables):
        playbook = write_play(tmp_path, {"roles": [f"gpufleet.node.{role}"]})
        return play({"builder": {**host.variables(), **SMALL, **variables}}, playbook=playbook)

    return run


def as_user(host, command):
    return host.sh(f"runuser --login nobody --shell /bin/bash --command {shlex.quote(command)}")


def solved(host, spec):
    answer = host.sh(f"/sw/spack/spack-*/bin/spack spec --json {shlex.quote(spec)}")
    return {node["name"]: node for node in json.loads(answer)["spec"]["nodes"]}


def test_a_user_loads_what_was_built_and_a_rerun_changes_nothing(host, converge):
    converge()
    host.sh("mkdir /home/nobody; chown nobody /home/nobody; usermod --home /home/nobody nobody")

    for load in ("spack env activate small", "spack load pigz"):
        output = as_user(host, f"{load} && command -v pigz && echo works | pigz | pigz -d")
        assert re.search(r"^/sw/spack/.*/pigz\nworks$", output, re.MULTILINE)
    assert converge().changed == 0


def test_a_lost_program_is_built_again(host, converge):
    host.sh("rm /sw/spack/opt/*/pigz-*/bin/pigz")

    converge()

    assert "pigz" in host.sh("/sw/spack/opt/*/pigz-*/bin/pigz --version")


def test_a_changed_target_rebuilds(host, converge):
    converge(spack_config={"packages": {"all": {"require": ["target=x86_64_v2"]}}})

    program = host.sh("readlink -f /sw/spack/environments/small/.spack-env/view/bin/pigz")
    assert "/linux-x86_64_v2/" in program


def test_rocm_is_not_built_and_the_gpus_target_is_the_default(host, converge):
    converge("rocm", **ROCM)
    converge()

    nodes = solved(host, "kokkos +rocm")

    assert nodes["kokkos"]["parameters"]["amdgpu_target"] == ["gfx90a"]
    for name in ("hip", "hsa-rocr-dev", "llvm-amdgpu"):
        assert nodes[name]["external"]["path"].startswith("/opt/rocm-7.2.3")


@pytest.mark.parametrize("spec", documented_specs())
def test_a_documented_spec_concretizes(host, spec):
    assert re.match(r"[\w-]+", spec)[0] in solved(host, spec)
