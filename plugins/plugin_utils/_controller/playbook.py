"""What Ansible knows of the run, and tells a plugin through no public interface."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ansible import context
from ansible.errors import AnsibleError
from ansible.playbook import Playbook
from ansible.playbook.block import Block

from .task import Task

_ROOT = Path(__file__).resolve().parents[3]
_INCLUDES = ("include_tasks", "include_role")


class OwnTags(NamedTuple):
    """Those of the user's playbooks."""

    known: frozenset[str] = frozenset()
    is_complete: bool = True  # What a dynamic include holds is not known until it runs.


def unparsed_sources(task: Task) -> list[str]:
    """Ansible only warns of an inventory that it cannot parse."""
    parsed = task.vars["hostvars"]._inventory._inventory.processed_sources
    sources = task.vars["ansible_inventory_sources"]
    return [each for each in sources if each not in parsed and not os.path.isdir(each)]


def inherited_tags(task: Task) -> set[str]:
    """From the task's own tags, a user's `always` could not be told from ours."""
    holders, parent = [task.own.get_play()], task.own
    while parent := parent._parent:
        holders += [parent, *(parent.get_dep_chain() or [])]
    return {str(tag) for holder in holders for tag in holder.tags}


def read_own_tags(task: Task, is_selected: Callable[[set[str]], bool]) -> OwnTags | None:
    """Ansible shows a plugin only the current play, so the playbooks are loaded again."""
    paths = [path for path in context.CLIARGS["args"] if not _is_our_playbook(path)]
    if not paths:
        return None
    known: set[str] = set()
    is_complete = True
    for path in paths:
        try:
            playbook = Playbook.load(path, task.own.get_variable_manager(), task.own.get_loader())
        except AnsibleError:  # as where it is named as another collection's
            is_complete = False
            continue
        for each in (t for play in playbook.get_plays() for t in _tasks(play.compile())):
            tags = set(map(str, each.tags))
            known |= tags
            includes = each.action.rpartition(".")[2] in _INCLUDES and not _is_our_task(each)
            if (includes and is_selected(tags)) or "{{" in "".join(tags):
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
