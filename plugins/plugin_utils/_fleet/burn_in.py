"""The steps of a burn-in outside a roll. All hosts run it at once, and are then compared.

A job that started on a loaded GPU would find no memory, so an idle node is drained meanwhile.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from statistics import median

from ...module_utils._base.errors import GpuError, RefusedError
from ...module_utils._base.plan import Impact
from ...module_utils._burn_in.company import REMEDY
from ...module_utils._burn_in.result import HostResult
from ...module_utils._maintenance.marks import OURS, as_mark
from .._burn_in import comparison, request, results
from .._controller.task import Result, Task
from .._controller.terminal import plain, show
from .._inventory.maintenance import Settings, read_burn_in, read_settings
from .._kubernetes.nodes import find_node
from .._roll.kubernetes import Kubernetes, refuse_if_busy
from .._roll.remote import Remote
from .._roll.scheduler import Scheduler
from .._roll.session import connected
from .._roll.slurm import Slurm

# What the role registers.
_ASKED, _BEGUN = "__gpu_burn_in", "__gpu_burn_in_begun"
_FIRST, _AGAIN, _JUDGED = "__gpu_burn_in_first", "__gpu_burn_in_again", "__gpu_burn_in_judged"

_MARK = "burn-in"
_NO_CLUSTER = (
    "It has a kubelet, which could start a pod in the middle of the burn-in. Set "
    "gpu_kubernetes_kubeconfig, so that its Node can be cordoned meanwhile."
)
_STAYS_OUT = "The node stays out of service until a burn-in passes, or you put it back yourself."


def read(task: Task) -> Result:
    seconds, folder = read_burn_in(task.variables)
    return {"seconds": seconds, "folder": folder}


def check_folders(task: Task) -> Result:
    """Once for all hosts, as the earlier results of a large fleet take a while to read."""
    for folder in _hosts_by_folder(task):
        results.require_usable(folder)
    return {}


def begin(task: Task) -> Result:
    settings, gpu = read_settings(task.variables), task.vars["ansible_facts"]["gpu"]
    given = request.for_burn_in(settings, gpu)
    found = Remote(task, fenced=False).run("_step", "burn_in_survey", given)
    place = {"has_slurm": found["has_slurm"], "node": _node(task, settings, found["has_kubelet"])}
    _refuse_pods(settings, place["node"])
    with _schedulers(task, settings, place) as schedulers:
        standings = {name: each.observe() for name, each in schedulers.items()}
        if obstacle := "".join(each.obstacle for each in standings.values()):
            raise RefusedError(obstacle)
        drained = [name for name, s in standings.items() if not (s.marks.module or s.marks.other)]
        drained *= not task.check
        try:
            for name in drained:
                schedulers[name].drain("module", _MARK, Impact.NONE)
            _refuse_pods(settings, place["node"])  # One may have come before the cordon.
        except GpuError:
            for name in drained:
                schedulers[name].give_back("module")
            raise
    processes = 4 + 2 * sum(len(device["partitions"]) for device in gpu["devices"])
    limit = settings.burn_in + processes * settings.acceptance_timeout
    return {"given": given, "limit": limit, "drained": drained, **place}


def compare(task: Task) -> Result:
    hosts = (host for group in _compared(task).values() for host in group)
    return {"doubted": {host.host: only for host in hosts if (only := comparison.doubted(host))}}


def judge(task: Task) -> Result:
    verdicts, unsaved = {}, ""
    for folder, hosts in _compared(task).items():
        for host in hosts:
            again = task.vars["hostvars"][host.host].get(_AGAIN, {"skipped": True})
            is_measured = not again.get("skipped") or again.get("unreachable")
            comparison.conclude(host, request.answered(host.host, again) if is_measured else None)
            verdicts[host.host] = {"failed": bool(host.causes), "msg": _message(host)}
        failed = sum(bool(host.causes) for host in hosts)
        show([f"Burn-in: {len(hosts) - failed} passed, {failed} failed"])
        try:
            results.add(folder, hosts)
            show([f"The results are in {folder}/{results.PAGE} and {results.JSON}"])
        except GpuError as error:  # The nodes must still be given back.
            unsaved = f" {error}"
    return {"verdicts": verdicts, "unsaved": unsaved}


def end(task: Task) -> Result:
    if task.check:
        return {"skipped": True, "msg": "Check mode runs nothing, so no GPU was measured."}
    begun, first, judged = (task.vars[name] for name in (_BEGUN, _FIRST, _JUDGED))
    verdict, is_held = judged["verdicts"][task.host_name], False
    if first.get("unreachable") or task.vars[_AGAIN].get("unreachable"):
        return dict(verdict)
    has_answered = "result" in first or first.get("refused")
    is_untouched = has_answered and not request.answered("", first).seconds
    with _schedulers(task, read_settings(task.variables), begun) as schedulers:
        for name, scheduler in schedulers.items():
            if not scheduler.observe().marks.module.startswith(f"{OURS} {_MARK}"):
                continue
            if not verdict["failed"] or (is_untouched and name in begun["drained"]):
                scheduler.give_back("module")
            else:
                scheduler.drain("module", as_mark(f"{_MARK} failed: {verdict['msg']}"), Impact.NONE)
                is_held = True
    return {
        "failed": verdict["failed"] or bool(judged["unsaved"]),
        "msg": verdict["msg"] + f" {_STAYS_OUT}" * is_held + judged["unsaved"],
    }


def _node(task: Task, settings: Settings, has_kubelet: bool) -> str | None:
    name, why_not = None, _NO_CLUSTER
    if cluster := settings.cluster:
        hostname = Remote(task, fenced=False).look().hostname
        with connected(cluster.kubeconfig, cluster.context) as api:
            name, why_not = find_node(api, task.host_name, hostname, cluster.node_name)
    if has_kubelet and not name:
        raise RefusedError(why_not)
    return name


def _refuse_pods(settings: Settings, node: str | None) -> None:
    if node and (cluster := settings.cluster):
        with connected(cluster.kubeconfig, cluster.context) as api:
            refuse_if_busy(api, node, Impact.GPU, REMEDY)


@contextmanager
def _schedulers(task: Task, settings: Settings, place: Result) -> Iterator[dict[str, Scheduler]]:
    """Those that could start work on the host."""
    schedulers: dict[str, Scheduler] = {}
    with ExitStack() as stack:
        if place["node"] and (cluster := settings.cluster):
            api = stack.enter_context(connected(cluster.kubeconfig, cluster.context))
            schedulers["kubernetes"] = Kubernetes(api, place["node"], settings.rules)
        if place["has_slurm"]:
            schedulers["slurm"] = Slurm(Remote(task, fenced=False), settings.slurm_node)
        yield schedulers


def _hosts_by_folder(task: Task) -> dict[str, list[str]]:
    folders = defaultdict(list)
    for name in task.vars["ansible_play_batch"]:
        if (asked := task.vars["hostvars"][name].get(_ASKED, {})).get("seconds"):
            folders[asked["folder"]].append(name)
    return folders


def _compared(task: Task) -> dict[str, list[HostResult]]:
    compared = {}
    for folder, names in _hosts_by_folder(task).items():
        answers = ((name, task.vars["hostvars"][name].get(_FIRST)) for name in names)
        compared[folder] = [request.answered(name, answer) for name, answer in answers if answer]
        comparison.compare(compared[folder], results.load(folder))
    return compared


def _message(host: HostResult) -> str:
    figures = [figure for gpu in host.gpus for figure in gpu.figures]
    medians = (
        f"{median(rates):,.1f} GB/s in {name}"
        for measure, name in comparison.MEASURES.items()
        if (rates := [figure.gb_per_s for figure in figures if figure.measure == measure])
    )
    passed = (
        f"The burn-in has passed on {len(host.gpus)} of {len(host.gpus)} GPUs, after "
        f"{host.seconds} s under load. Their medians are {', '.join(medians)}."
    )
    return plain(" ".join([*(host.causes or [passed]), *host.notes]))
