"""The user's file of tasks: found and read before any drain, and their failure put into words."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any

from ansible import context
from ansible.errors import AnsibleError
from ansible.parsing.dataloader import DataLoader
from ansible.parsing.mod_args import ModuleArgsParser

from ...module_utils._base.errors import GpuError
from ...module_utils._base.values import text
from .._controller.task import Result, Task, failure_message

_NAME = "gpu_maintenance_tasks"
_PARTS = ("block", "rescue", "always")
# Ansible's free strategy has no support for the first two.
_ENDS_A_ROLL = {
    "pause": "To wait, use wait_for with a timeout.",
    "add_host": "Add the host to the inventory.",
    **dict.fromkeys(("end_play", "end_batch", "end_host"), "Put the tasks under a condition."),
}


def find(task: Task) -> str | None:
    """A relative path starts at the current folder, or else by the playbook or the inventory."""
    given = task.variables[_NAME]
    if isinstance(given, (list, dict)):
        raise GpuError(f"{_NAME} holds a list. Put the tasks into a file, and give its path.")
    if not (name := text(given)):
        return None
    playbooks = filter(os.path.isfile, context.CLIARGS.get("args", ()))
    folders = ("", *map(os.path.dirname, playbooks), task.vars.get("inventory_dir") or "")
    paths = [os.path.abspath(os.path.join(each, os.path.expanduser(name))) for each in folders]
    if not (path := next(filter(os.path.isfile, paths), None)):
        places = " or ".join(dict.fromkeys(paths))
        raise GpuError(f"{_NAME} is {name!r}, and there is no file {places}. Correct the path.")
    try:
        _check(path, task.own.get_loader(), ())
    except (AnsibleError, OSError) as error:
        raise GpuError(f"{_NAME} names {path}, which cannot be run. Correct it: {error}") from None
    return path


def _check(path: str, loader: DataLoader, importers: tuple[str, ...]) -> None:
    """With what it imports, as Ansible would end the whole run at an error there."""
    for each in _tasks(loader.load_from_file(path)):
        parser = ModuleArgsParser(each, collection_list=each.get("collections"))
        action, arguments, *_rest = parser.parse()
        name = str(arguments.get("_raw_params") or arguments.get("file"))
        kind = action.removeprefix("ansible.builtin.")
        if remedy := _ENDS_A_ROLL.get(name if kind == "meta" else kind):
            raise AnsibleError(f"It has a task {kind} that would cut the roll short. {remedy}")
        if action.endswith("import_tasks") and "{{" not in name:
            files = (path, *importers)
            paths = [os.path.join(os.path.dirname(file), name) for file in files]
            _check(next(filter(os.path.isfile, paths), paths[0]), loader, files)


def _tasks(items: object) -> Iterator[Any]:
    if not (isinstance(items, list) and items and all(isinstance(each, dict) for each in items)):
        raise AnsibleError("It must hold a list of tasks.")
    for item in items:
        if "hosts" in item or "import_playbook" in item:
            raise AnsibleError("It is a playbook. Keep only its list of tasks.")
        parts = [item[part] for part in _PARTS if item.get(part)]
        yield from (each for part in parts for each in _tasks(part)) if parts else [item]


def fail(task: Task) -> Result:
    """The first line becomes the node's reason, which every user of the cluster can read."""
    failed, result = task.vars["ansible_failed_task"], task.vars["ansible_failed_result"]
    name = failed.get("name") or failed.get("action") or "of your file"
    if failed.get("no_log") or result.get("_ansible_no_log"):
        raise GpuError(f"The task '{name}' failed. Its output is hidden by no_log.")
    result = next((each for each in result.get("results", ()) if _has_failed(each)), result)
    said = (
        str(result.get("stderr") or result.get("stdout") or "").strip() if result.get("rc") else ""
    )
    cause = said.splitlines()[-1] if said else failure_message(result)
    raise GpuError(f"The task '{name}' failed: {cause}" + f"\n{said}" * ("\n" in said))


def _has_failed(item: object) -> bool:
    return isinstance(item, Mapping) and bool(item.get("failed"))
