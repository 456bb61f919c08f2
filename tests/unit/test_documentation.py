"""Argument specs, defaults, READMEs, docs and examples must tell the same story."""

import re
import runpy

import pytest
import yaml

from ansible_collections.gpufleet.node.plugins.module_utils._rocm.catalog.options import (
    ARGUMENT_SPEC,
)
from rig.shell import PROJECT

README_TOOL = runpy.run_path(str(PROJECT / "tools/role_readme.py"))
ROLES = README_TOOL["public_roles"]()
PATTERNS = ("README.md", "CONTRIBUTING.md", "docs/*/*.md", "roles/*/*.md")
PAGES = sorted(page for pattern in PATTERNS for page in PROJECT.glob(pattern))
EXAMPLES = sorted(PROJECT.glob("examples/**/inventory.yml"))
MODULES = {path.stem for path in PROJECT.glob("plugins/modules/*.py")}
PREFIXES = "|".join(role.name for role in ROLES)
OTHERS_NAMES = {"rocm_smi_path", "amd_gpu_env"}  # Puppet's and Slurm's


def options(role):
    specs = yaml.safe_load((role / "meta/argument_specs.yml").read_text())["argument_specs"]
    return {name: spec for entry in specs.values() for name, spec in entry["options"].items()}


VARIABLES = {name for role in ROLES for name in options(role)} | {
    "gpu_serial",
    "gpu_uninstall_group",
}


def test_what_make_docs_writes_is_up_to_date():
    written = README_TOOL["written_files"]()
    assert [path for path, text in written if path.read_text() != text] == [], "run make docs"
    assert [
        r.name for r in ROLES if (r / "defaults").exists() != bool(README_TOOL["defaults"](r))
    ] == []


def test_the_role_rocm_has_the_options_and_defaults_of_its_module():
    own = {k: v for k, v in options(PROJECT / "roles/rocm").items() if k.startswith("rocm_")}
    assert {name: spec.get("default") for name, spec in own.items()} == {
        f"rocm_{name}": spec.get("default") for name, spec in ARGUMENT_SPEC.items()
    }


@pytest.mark.parametrize("role", ROLES, ids=lambda role: role.name)
def test_a_role_lists_every_variable_that_it_obeys(role):
    """Ansible refuses a role parameter that the spec lacks."""
    tasks = "".join(path.read_text() for path in role.glob("[tv]*/*.yml"))
    obeyed = set(re.findall(r"\b(?:is|gpu|amd_gpu|rocm)_\w+", tasks)) & VARIABLES
    if re.search("tasks_from: (detect|survey)", tasks):
        obeyed |= {"gpu_sysroot", "gpu_vendor", "amd_gpu_models"}
    assert obeyed - set(options(role)) == set()


def test_every_module_has_its_rows_for_ansible_test_and_for_core_2_16():
    ignored = (PROJECT / "tests/sanity/ignore-2.16.txt").read_text()
    assert set(re.findall(r"modules/(\w+)\.py .*gplv3", ignored)) == MODULES
    actions = {path.stem for path in PROJECT.glob("plugins/action/*.py")}
    routing = yaml.safe_load((PROJECT / "meta/runtime.yml").read_text())["plugin_routing"]
    internal = {name for name in routing["modules"] if name[0] == "_"}
    assert internal == {name for name in MODULES - actions if name[0] == "_"}


@pytest.mark.parametrize("path", PAGES + EXAMPLES, ids=lambda path: str(path.relative_to(PROJECT)))
def test_every_variable_that_is_named_exists(path):
    named = re.findall(rf"(?:^ *|`)((?:{PREFIXES})_\w+)(?=: |`)", path.read_text(), re.M)
    others = {role.name for role in ROLES} | MODULES | OTHERS_NAMES
    assert set(named) - VARIABLES - others == set()


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(PROJECT)))
def test_every_relative_link_leads_somewhere(path):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / name if name else path
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_every_page_that_the_code_names_exists():
    files = [*PROJECT.glob("plugins/**/*.py"), *PROJECT.glob("roles/**/*.yml")]
    named = {page for file in files for page in re.findall(r"docs/[\w/-]+\.md", file.read_text())}
    assert named
    assert [page for page in named if not (PROJECT / page).exists()] == []


def test_every_page_is_listed():
    lists = {"guides": PROJECT / "README.md", "reference": PROJECT / "docs/reference/README.md"}
    pages = [page for page in PROJECT.glob("docs/*/*.md") if page.name != "README.md"]
    assert [p for p in pages if f"{p.name})" not in lists[p.parent.name].read_text()] == []


def test_the_changelog_has_this_release():
    version = yaml.safe_load((PROJECT / "galaxy.yml").read_text())["version"]
    release = yaml.safe_load((PROJECT / "changelogs/changelog.yaml").read_text())["releases"][
        version
    ]
    summary = release["changes"].pop("release_summary")
    entries = [summary, *(entry for section in release["changes"].values() for entry in section)]
    written = (PROJECT / "CHANGELOG.md").read_text()
    assert [each for each in entries if each.replace("``", "`") not in written] == [], (
        "run make docs"
    )
