"""Argument specs, defaults, READMEs, docs and examples must tell the same story."""

import re
import runpy

import pytest
import yaml

from ansible_collections.gpufleet.node.plugins.module_utils._rocm.settings import Settings
from rig.shell import PROJECT

README_TOOL = runpy.run_path(str(PROJECT / "tools/role_readme.py"))
ROLES = README_TOOL["public_roles"]()
PAGES = sorted([*PROJECT.glob("*.md"), *PROJECT.glob("docs/*.md"), *PROJECT.glob("roles/*/*.md")])
EXAMPLES = sorted(PROJECT.glob("examples/**/inventory.yml"))
PREFIXES = "|".join(role.name for role in ROLES)
OTHERS_NAMES = {"rocm_smi_path", "amd_gpu_env"}  # Puppet's and Slurm's


def options(role):
    specs = yaml.safe_load((role / "meta/argument_specs.yml").read_text())["argument_specs"]
    return {name: spec for entry in specs.values() for name, spec in entry["options"].items()}


VARIABLES = {name for role in ROLES for name in options(role)}


@pytest.mark.parametrize("role", ROLES, ids=lambda role: role.name)
def test_defaults_and_readme_follow_the_argument_spec(role):
    path = role / "defaults/main.yml"
    defaults = yaml.safe_load(path.read_text()) if path.exists() else {}
    assert defaults == {
        k: spec["default"] for k, spec in options(role).items() if "default" in spec
    }
    assert (role / "README.md").read_text() == README_TOOL["render"](role), "run make docs"


def test_a_null_rocm_setting_means_the_roles_default():
    defaults = yaml.safe_load((PROJECT / "roles/rocm/defaults/main.yml").read_text())
    built_in = vars(Settings(None))
    shared = {k: v for k, v in built_in.items() if f"rocm_{k}" in defaults and isinstance(v, int)}
    assert len(shared) > 5
    assert shared == {name: defaults[f"rocm_{name}"] for name in shared}


@pytest.mark.parametrize("path", PAGES + EXAMPLES, ids=lambda path: str(path.relative_to(PROJECT)))
def test_every_variable_that_is_named_exists(path):
    named = re.findall(rf"(?:^ *|`)((?:{PREFIXES})_\w+)(?=: |`)", path.read_text(), re.M)
    others = {role.name for role in ROLES} | OTHERS_NAMES
    assert set(named) - VARIABLES - others == set()


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(PROJECT)))
def test_every_relative_link_leads_somewhere(path):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", path.read_text())
    assert [target for target in targets if not (path.parent / target).exists()] == []
