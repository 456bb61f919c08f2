# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""The steps that run on the controller, in Ansible's own Python whatever the inventory says."""

from __future__ import annotations

from ..plugin_utils._controller.task import Action, Result, Task
from ..plugin_utils._fleet import (
    burn_in,
    cluster,
    evidence,
    maintain,
    maintain_tasks,
    preflight,
    repair,
    summary,
    tags,
)

_STEPS = {
    "tags": tags.check_tags,
    "preflight": preflight.check_fleet,
    "clusters": cluster.serve_clusters,
    "follow": cluster.follow_change,
    "evidence": evidence.fetch,
    "download_patches": maintain.download,
    "begin_maintenance": maintain.begin,
    "fail_maintenance": maintain_tasks.fail,
    "patch": maintain.patch,
    "finish_maintenance": maintain.finish,
    "begin_repair": repair.begin,
    "finish_repair": repair.finish,
    "read_burn_in": burn_in.read,
    "check_burn_in_folders": burn_in.check_folders,
    "begin_burn_in": burn_in.begin,
    "compare_burn_in": burn_in.compare,
    "judge_burn_in": burn_in.judge,
    "end_burn_in": burn_in.end,
    "summary": summary.sum_up,
    "outcome": summary.show_outcome,
}


class ActionModule(Action):
    def work(self, task: Task) -> Result:
        if task.step in _STEPS:
            return _STEPS[task.step](task)
        from ..plugin_utils._mirror import steps  # Imported late, to spare every other playbook.

        return {"mirror_needs": steps.note_needs, "mirror_copy": steps.copy}[task.step](task)
