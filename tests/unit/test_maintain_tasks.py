"""The user's file of tasks is found, and refused before any drain if it cannot be run."""

from types import SimpleNamespace

import pytest
from ansible.parsing.dataloader import DataLoader

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.plugin_utils._fleet import maintain_tasks

GOOD = "- block: [{command: 'true', when: x}]\n  rescue: [{meta: noop}]"


def find(given, **task_vars):
    own = SimpleNamespace(get_loader=DataLoader)
    task = SimpleNamespace(variables={"gpu_maintenance_tasks": given}, vars=task_vars, own=own)
    return maintain_tasks.find(task)


def test_a_relative_path_starts_here_and_then_by_the_inventory(tmp_path, monkeypatch):
    for folder in ("here", "inventory"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "flash.yml").write_text(GOOD)
    monkeypatch.chdir(tmp_path / "here")
    inventory = {"inventory_dir": str(tmp_path / "inventory")}

    assert find(" flash.yml ", **inventory) == str(tmp_path / "here/flash.yml")
    (tmp_path / "here/flash.yml").unlink()
    assert find("flash.yml", **inventory) == str(tmp_path / "inventory/flash.yml")
    with pytest.raises(GpuError, match=r"there is no file \S+/here/flash.yml"):
        find("flash.yml")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "a list of tasks"),
        ("command: flash", "a list of tasks"),
        ("- import_tasks: more.yml", "more.yml"),
        ("- pause: {seconds: 60}", "use wait_for"),
        ("- block: [{meta: end_play}]", "cut the roll short"),
        ("- name: [", "cannot be run"),
        ("- {hosts: all, tasks: []}", "It is a playbook"),
        ("- block: [{command: flash, shell: flash}]", "conflicting action"),
    ],
)
def test_a_file_that_cannot_be_run_is_refused(tmp_path, text, cause):
    (tmp_path / "flash.yml").write_text(text)
    with pytest.raises(GpuError, match=cause):
        find(str(tmp_path / "flash.yml"))


@pytest.mark.parametrize(
    ("no_log", "result", "said"),
    [
        (False, {"msg": "No such file"}, "failed: No such file$"),
        (False, {"rc": 1, "stderr": "one\ntwo", "msg": "non-zero"}, "failed: two\none\ntwo"),
        (False, {"results": [{}, {"failed": True, "msg": "item 2"}]}, "failed: item 2"),
        (True, {"msg": "s3cret"}, r"failed\. Its output is hidden by no_log\.$"),
    ],
)
def test_a_failure_is_put_into_words(no_log, result, said):
    failed = {"name": "Flash", "no_log": no_log}
    task = SimpleNamespace(vars={"ansible_failed_task": failed, "ansible_failed_result": result})
    with pytest.raises(GpuError, match=f"The task 'Flash' {said}"):
        maintain_tasks.fail(task)
