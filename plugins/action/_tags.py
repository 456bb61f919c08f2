# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Say which roles the run's tags select, and refuse a tag that no task has."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from ansible import constants, context
from ansible.errors import AnsibleError
from ansible.playbook import Playbook
from ansible.playbook.block import Block
from ansible.plugins.action import ActionBase

from ..module_utils._base.errors import GpuError
from ..plugin_utils._fleet.tags import TAGS, OwnTags, is_selected, select

_ROOT = Path(__file__).resolve().parents[2]
_INCLUDES = ("include_tasks", "include_role")


class ActionModule(ActionBase):  # type: ignore[misc]
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        _result, args = self.validate_argument_spec(
            {"scope": {"required": True, "choices": list(TAGS)}}
        )
        run = task_vars.get("ansible_run_tags") or ["all"]
        skip = task_vars.get("ansible_skip_tags") or []
        inherited, read_own = self._inherited(), partial(self._read_own, run, skip)
        try:
            selected = select(args["scope"], inherited, run, skip, read_own, constants.TAGS_SKIP)
        except GpuError as error:
            return {"failed": True, "msg": str(error), "selected": []}
        left_out = [role for role in TAGS[args["scope"]] if role not in selected]
        return {"selected": selected, "left_out": left_out}

    def _inherited(self) -> set[str]:
        """From the task's own tags, a user's `always` could not be told from ours."""
        holders, parent = [self._task.get_play()], self._task
        while parent := parent._parent:
            holders += [parent, *(parent.get_dep_chain() or [])]
        return {str(tag) for holder in holders for tag in holder.tags}

    def _read_own(self, run: list[str], skip: list[str]) -> OwnTags | None:
        """Ansible shows a plugin only the current play, so the playbooks are loaded again."""
        paths = [path for path in context.CLIARGS["args"] if not _is_our_playbook(path)]
        if not paths:
            return None
        known: set[str] = set()
        is_complete = True
        for path in paths:
            try:
                playbook = Playbook.load(path, self._task.get_variable_manager(), self._loader)
            except AnsibleError:  # as where it is named as another collection's
                is_complete = False
                continue
            for task in (task for play in playbook.get_plays() for task in _tasks(play.compile())):
                tags = set(map(str, task.tags))
                known |= tags
                includes = task.action.rpartition(".")[2] in _INCLUDES and not _is_our_task(task)
                if (includes and is_selected(tags, run, skip)) or "{{" in "".join(tags):
                    is_complete = False
        return OwnTags(frozenset(known), is_complete)


def _tasks(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        if isinstance(item, Block):
            yield from _tasks([*item.block, *item.rescue, *item.always])
        else:
            yield item


def _is_our_playbook(path: str) -> bool:
    file = Path(path).resolve()
    is_by_name = path.startswith("gpufleet.node.") and not file.exists()
    return is_by_name or file.parent == _ROOT / "playbooks" or file == _ROOT / "site.yml"


def _is_our_task(task: Any) -> bool:
    folders = Path(task.get_path().rpartition(":")[0]).resolve().parents
    return _ROOT / "playbooks" in folders or _ROOT / "roles" in folders
