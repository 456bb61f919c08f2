"""Which roles --tags and --skip-tags select. Ansible itself accepts any word as a tag."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from difflib import get_close_matches
from functools import partial

from ansible import constants

from ...module_utils._base.errors import GpuError
from ...module_utils._host.roles import ROLES
from .._controller.playbook import OwnTags, inherited_tags, read_own_tags
from .._controller.task import Result, Task, failed

REGISTER = "__gpu_tags"
TAGS = {"site": (*ROLES, "gpu_kubernetes"), "gpu_report": tuple(ROLES)}  # by scope

_RESERVED = ("all", "always", "never", "tagged", "untagged")


def check_tags(task: Task) -> Result:
    """Say which roles the run's tags select, and refuse a tag that no task has."""
    scope = task.given["scope"]
    run, skip = (
        task.vars.get("ansible_run_tags") or ["all"],
        task.vars.get("ansible_skip_tags") or [],
    )
    read_own = partial(read_own_tags, task, lambda tags: is_selected(tags, run, skip))
    try:
        selected = select(scope, inherited_tags(task), run, skip, read_own, constants.TAGS_SKIP)
    except GpuError as error:
        return {**failed(error), "selected": []}
    return {
        "selected": selected,
        "left_out": [role for role in TAGS[scope] if role not in selected],
    }


def is_selected(tags: Collection[str], run: Collection[str], skip: Collection[str]) -> bool:
    """Whether a task with these tags would run. One task plans every role, so it has to ask."""
    groups = () if "never" in tags else ("all", "tagged")
    is_run = "always" in tags or not {*tags, *groups}.isdisjoint(run)
    if "all" in skip:
        return "always" in tags and "always" not in skip
    return is_run and {*tags, "tagged"}.isdisjoint(skip)


def select(
    scope: str,
    inherited: Collection[str],
    run: Collection[str],
    skip: Collection[str],
    read_own: Callable[[], OwnTags | None],
    configured: Collection[str],
) -> list[str]:
    """The roles to plan.

    `read_own` gives None where the run has no playbook but ours. `configured` are the tags that
    ansible.cfg skips, which it does for playbooks that have them and for those that do not.
    """
    valid = f"The tags of gpufleet.node here are {', '.join(TAGS[scope])}."
    if "always" in skip:
        raise GpuError(f"Nothing can be planned. Leave always out of --skip-tags. {valid}")
    selected = [role for role in TAGS[scope] if is_selected({role, *inherited}, run, skip)]
    strangers = {*run, *skip} - {*TAGS["site"], *_RESERVED, *inherited, *configured}
    if selected and not strangers:
        return selected

    own = read_own()
    own_tags = own.known if own else frozenset()
    if typos := list(_typos(strangers - own_tags, run, own)):
        raise GpuError(" ".join([*typos, valid]))
    if not selected and own is None:
        raise GpuError(f"The tags select nothing, so nothing would be checked. {valid}")
    if not selected and scope == "gpu_report" and {*run} - {*own_tags, *_RESERVED}:
        # It may be a typo after all, on which a strict report must not pass unchecked.
        return [role for role in TAGS[scope] if is_selected({role, *inherited}, ["all"], skip)]
    return selected


def _typos(strangers: Collection[str], run: Collection[str], own: OwnTags | None) -> Iterator[str]:
    for tag in sorted(strangers):
        ours = get_close_matches(tag.lower(), TAGS["site"], n=1, cutoff=0.75)
        # Tools such as Molecule skip tags that a playbook need not have.
        if ours or own is None or (own.is_complete and tag in run):
            meant = ours or get_close_matches(tag.lower(), own.known if own else (), n=1)
            yield f"{'--tags' if tag in run else '--skip-tags'} {tag} matches no task."
            yield from (f"Did you mean {name}?" for name in meant)
