"""--tags and --skip-tags, on a replayed machine. Nothing here changes this one."""

import json
import sys

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._host.roles import ROLES
from rig import machines
from rig.playbook import play

REPORT = "gpufleet.node.report"
VALID = ", ".join(ROLES)
OWN_PLAY = {
    "hosts": "all",
    "gather_facts": False,
    "tasks": [{"debug": {"msg": "Own task ran"}, "tags": ["users", "rocm7"]}],
}


@pytest.fixture
def hosts(tmp_path):
    """A strict report fails on it if it checks the exporter, and only then."""
    host = {
        "ansible_connection": "local",
        "ansible_python_interpreter": sys.executable,
        "ansible_become": False,
        "gpu_sysroot": str(machines.mi210(tmp_path / "mi210").root),
        "gpu_report_strict": True,
        "gpu_report_json": str(tmp_path / "fleet.json"),
        "rocm_exporter_enabled": True,
        "rocm_exporter_mode": "htp",
    }
    return {"gpu1": host}


def own_playbook(folder, *plays):
    (folder / "own.yml").write_text(json.dumps(plays))
    return folder / "own.yml"


def has_checked(run):
    return "rocm_exporter_mode is 'htp'" in run.summary


def test_a_strict_report_checks_what_the_tags_name(hosts):
    assert has_checked(play(hosts, "--tags=rocm_exporter", playbook=REPORT, fails=True))


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("--tags=drivers", "--tags drivers matches no task."),
        ("--tags=gpu_access,ROCM", "--tags ROCM matches no task. Did you mean rocm?"),
        ("--skip-tags=drivers", "--skip-tags drivers matches no task."),
        ("--tags=gpu_kubernetes", "select nothing"),
        ("--tags=untagged", "select nothing"),
        ("--skip-tags=always", "Leave always out of --skip-tags"),
    ],
)
def test_tags_that_cannot_be_meant_are_refused_with_the_valid_ones(hosts, argument, cause):
    run = play(hosts, argument, playbook=REPORT, fails=True)
    assert cause in run.text
    assert VALID in run.text
    assert "Detect GPUs" not in run.text


@pytest.mark.parametrize(
    ("tags", "arguments"),
    [
        ([], ["--tags=users"]),
        ([], ["--tags=rocm7"]),
        (["never", "report"], []),
    ],
)
def test_a_run_of_the_users_own_tasks_makes_no_report(hosts, tmp_path, tags, arguments):
    playbook = own_playbook(tmp_path, {"import_playbook": REPORT, "tags": tags}, OWN_PLAY)
    run = play(hosts, *arguments, playbook=playbook)
    assert "Own task ran" in run.text
    assert "nothing was checked" in run.summary
    assert "Hosts:" not in run.summary
    assert not (tmp_path / "fleet.json").exists()


@pytest.mark.parametrize(
    ("tags", "argument"),
    [
        (["never", "report"], "--tags=report"),
        (["always"], "--tags=users"),
        ([], "--tags=users,rocm_exporter"),
        ([], "--skip-tags=rocm7,molecule-notest"),
    ],
)
def test_the_users_own_tags_can_select_the_report(hosts, tmp_path, tags, argument):
    playbook = own_playbook(tmp_path, OWN_PLAY, {"import_playbook": REPORT, "tags": tags})
    assert has_checked(play(hosts, argument, playbook=playbook, fails=True))


@pytest.mark.parametrize(
    ("argument", "meant"), [("--tags=usres", "users"), ("--skip-tags=Gpu-Health", "gpu_health")]
)
def test_a_typo_is_refused_in_the_users_playbook_too(hosts, tmp_path, argument, meant):
    playbook = own_playbook(tmp_path, {"import_playbook": REPORT}, OWN_PLAY)
    run = play(hosts, argument, playbook=playbook, fails=True)
    assert f"Did you mean {meant}?" in run.text
    assert "Own task ran" not in run.text


def test_a_tag_that_an_included_file_may_carry_gets_the_whole_report(hosts, tmp_path):
    (tmp_path / "tasks.yml").write_text(json.dumps(OWN_PLAY["tasks"]))
    including = {**OWN_PLAY, "tasks": [{"include_tasks": "tasks.yml", "tags": "always"}]}
    playbook = own_playbook(tmp_path, including, {"import_playbook": REPORT})
    assert has_checked(play(hosts, "--tags=users", playbook=playbook, fails=True))


@pytest.mark.parametrize(
    ("how", "tag"), [("import_role", "rocm_exporter"), ("include_role", "report")]
)
def test_the_role_obeys_tags(hosts, tmp_path, how, tag):
    task = {how: {"name": "gpufleet.node.gpu_report"}, "tags": "report"}
    playbook = own_playbook(tmp_path, {**OWN_PLAY, "tasks": [task]})
    assert has_checked(play(hosts, f"--tags={tag}", playbook=playbook, fails=True))


@pytest.mark.parametrize("tag", ["users", "always"])
def test_the_role_takes_the_tags_of_its_entry_under_roles(hosts, tmp_path, tag):
    role = {"role": "gpufleet.node.gpu_report", "tags": tag}
    playbook = own_playbook(tmp_path, {**OWN_PLAY, "roles": [role]})
    assert has_checked(play(hosts, "--tags=users", playbook=playbook, fails=True))


def test_the_role_reports_though_a_condition_keeps_it_from_the_first_host(hosts, tmp_path):
    role = {"role": "gpufleet.node.gpu_report", "when": "inventory_hostname == 'gpu1'"}
    playbook = own_playbook(tmp_path, {**OWN_PLAY, "roles": [role]})
    both = {"login": hosts["gpu1"], **hosts}
    assert has_checked(play(both, "--tags=rocm_exporter", playbook=playbook, fails=True))


@pytest.mark.parametrize("argument", ["--tags=gpu_access", "--skip-tags=rocm_exporter,gpu_health"])
def test_the_report_leaves_out_what_the_tags_do_and_says_so(hosts, argument):
    hosts["gpu1"]["gpu_health_enabled"] = True  # and not installed
    run = play(hosts, argument, playbook=REPORT)
    assert "rocm_exporter, gpu_health" in run.summary.partition("because of the tags:")[2]
    assert "no variable asks for a role that the tags select" in run.summary


@pytest.mark.parametrize("argument", ["--tags=rcom", "--skip-tags=ROCm"])
def test_site_refuses_a_typo_before_it_looks_at_a_host(hosts, argument):
    run = play(hosts, "--check", argument, fails=True)
    assert "Did you mean rocm?" in run.text
    assert f"{VALID}, gpu_kubernetes." in run.text
    assert "Detect GPUs" not in run.text


@pytest.mark.parametrize(("tags", "arguments"), [([], ["--tags=users"]), (["never", "gpu"], [])])
def test_site_calls_no_host_ok_in_a_run_of_the_users_own_tasks(hosts, tmp_path, tags, arguments):
    site = {"import_playbook": "gpufleet.node.site", "tags": tags}
    run = play(hosts, "--check", *arguments, playbook=own_playbook(tmp_path, site, OWN_PLAY))
    assert "Own task ran" in run.text
    assert "nothing was checked" in run.summary
    assert "Hosts:" not in run.summary


@pytest.mark.parametrize("tag", ["users", "always"])
def test_the_users_own_tags_can_select_site(hosts, tmp_path, tag):
    site = {"import_playbook": "gpufleet.node.site", "tags": tag}
    playbook = own_playbook(tmp_path, site, OWN_PLAY)
    assert has_checked(play(hosts, "--check", "--tags=users", playbook=playbook, fails=True))
