"""Runs on a World. The action plugins are the real ones, in the order of site.yml's tasks."""

import itertools
import json
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from types import SimpleNamespace
from unittest import mock

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.action import ActionBase, normal, reboot

from ansible_collections.gpufleet.node.plugins.module_utils._maintenance.record import Holder
from ansible_collections.gpufleet.node.plugins.plugin_utils._fleet import closing
from ansible_collections.gpufleet.node.plugins.plugin_utils._inventory.host import recorded
from ansible_collections.gpufleet.node.plugins.plugin_utils._inventory.placement import Placement

from .world import MODULES, Killed, World, stand_ins

NEW = "6.4.3"
PIN = {"rocm_version": NEW}
_PIDS = itertools.count(1)


class _FailedError(Exception):
    pass


class Run:
    def __init__(self, world, variables, *, tags=tuple(MODULES), check=False, controller="a"):
        self.world, self.check, self.pid = world, check, next(_PIDS)
        self.holder = Holder(f"r{self.pid}", controller, "ops", f"{controller} {self.pid} 0")
        self.lifts, self.was_resumed, self.task, self.tasks = set(), False, "", []
        cluster = {"gpu_kubernetes_kubeconfig": "config"}
        given = {
            "gpu_drain": world.scheduler.name,
            "gpu_maintenance_timeout": 20,
            "rocm_exporter_enabled": None,
            **(cluster if world.scheduler.name == "kubernetes" else {}),
            **variables,
        }
        self.variables = {
            **given,
            "inventory_hostname": world.name,
            "ansible_play_name": "a play",
            "ansible_play_batch": ["gpu1"],
            "ansible_play_hosts": ["gpu1"],
            "__gpu_tags": {"selected": list(tags)},
        }
        self.variables["hostvars"] = {"gpu1": self.variables}

    def undoes_drain(self):
        """A drain that fails before any change leaves a Node as it was, sick or not."""
        return self.task in ("hold", "drained") and not self.world.debts

    @contextmanager
    def alive(self):
        self.world.runs.append(self)
        try:
            yield
        except Killed:
            pass
        finally:
            self.world.runs.pop()

    def site(self):
        """The host as the table has it, or None if the run was killed."""
        with self.alive():
            self.survey("site")
            preflight = self.preflight()
            if preflight["hosts"]:
                self.take_turn()
            host, node = recorded(self.variables), preflight["nodes"].get("gpu1")
            host.take_fleet_step(preflight)
            closing.close_run(host, node and Placement.parse(json.loads(node)), check=self.check)
            return host
        return None

    def preflight(self):
        return self._task("_fleet", {"step": "preflight"}, "__gpu_preflight")

    def report(self):
        with self.alive():
            self.survey("gpu_report")
            closing.close_report([host := recorded(self.variables)])
            return host
        return None

    def module(self, name, /, **arguments):
        """One task in a user's own play."""
        with self.alive():
            self.task = arguments.get("state", "")
            return self._action("_apply" if name in MODULES.values() else name, arguments, name)
        return None

    def node(self, state, **arguments):
        """slurm_node or gpu_kubernetes_node."""
        world, arguments = self.world, {"timeout": 20, **arguments}
        if world.scheduler.name == "kubernetes":
            name, arguments = (
                "gpu_kubernetes_node",
                {"name": "gpu1", "kubeconfig": "c", **arguments},
            )
        else:
            name = "slurm_node"
        self.lifts = {"module"}
        result = self.module(name, state=state, **arguments)
        if "firmware" in world.scheduler.words:
            world.holders.add("module")
        elif state == "schedulable" and result and not result.get("failed"):
            world.holders.discard("module")
        return result

    @property
    def _host(self):
        return self.variables["__gpu_host"]

    def survey(self, scope, **arguments):
        self._detect()
        self._task("_plan", {"step": scope, "given": arguments}, "__gpu_host")

    def _detect(self):
        answer = self.world.detection() if self.world.is_reachable else {"unreachable": True}
        self.variables["__gpu_detection"] = answer

    def take_turn(self):
        again = self.variables["__gpu_preflight"]["window"]
        while again:
            again = self._task("_roll", {"step": "turn"}, "__gpu_host", "turn").get("again")
        if self._host.get("is_passed_over"):
            return
        self.survey("site", in_batch=True)
        try:
            if self._host["next_step"] == "drain":
                self._roll("drain", "empty")
            for role in (role for role in self._host["pending"] if role in MODULES):
                self._apply(role)
            if "repair" in self._host["pending"]:
                self._repair()
            self._task("_plan", {"step": "verify"}, "__gpu_host")
            if self._host["next_step"] == "return":
                self._roll("check", "return")
        except _FailedError as failure:
            self._task(
                "_plan", {"step": "verify", "given": {"failure": failure.args[0]}}, "__gpu_host"
            )
        if self._host["next_step"] == "hold":
            with suppress(_FailedError):
                self._roll("hold")
        self._task("_roll", {"step": "leave"}, "unread", "leave")

    def _apply(self, role):
        result = self._task("_apply", {"step": role}, f"__{role}_applied", MODULES[role])
        if any(
            change["action"] == "reboot" for change in result.get("plan", {}).get("changes", [])
        ):
            self._task("_reboot", {}, "__rocm_reboot")
        self._detect()

    def _repair(self):
        begun = self._task("_fleet", {"step": "begin_repair"}, "__repair_applied", "begin_repair")
        if begun["reboots"]:
            self._task("_reboot", {}, "unread")
        self._detect()
        self._task("_fleet", {"step": "finish_repair"}, "unread", "finish_repair")

    def _roll(self, *goals):
        for goal in goals:
            self._task("_roll", {"step": goal}, "__gpu_roll", goal)

    def _task(self, action, arguments, register, name=None):
        self.task, self.was_resumed = name or action, False
        self.tasks.append(self.task)
        self.world.happen("task")
        result = self.variables[register] = self._action(action, arguments, action)
        if result.get("failed"):
            raise _FailedError(result)
        return result

    def _action(self, action, arguments, module):
        kind = import_module(f"ansible_collections.gpufleet.node.plugins.action.{action}")
        plugin = kind.ActionModule.__new__(kind.ActionModule)
        plugin._task = task = SimpleNamespace(
            args=arguments,
            check_mode=self.check,
            environment=None,
            action=f"gpufleet.node.{module}",
            **dict.fromkeys(("async_val", "delegate_to")),
        )
        plugin._templar = SimpleNamespace(template=lambda value: value)
        plugin._connection = SimpleNamespace(transport="ssh")

        def execute(name, given, *_others):
            environment = {k: v for each in task.environment or () for k, v in each.items()}
            return self.world.run_module(name, given, environment, check=self.check)

        plugin._execute_module = execute
        try:
            return plugin.run(None, self.variables)
        except AnsibleConnectionFailure:
            return {"unreachable": True}


def at(world, place, task, event):
    """Let it happen once, when a run is at that place in that task."""

    def happen(now):
        if now == place and world.runs[-1].task == task:
            world.happen = lambda _place: None
            event()

    world.happen = happen


def kill():
    raise Killed


@contextmanager
def worlds(folder):
    """Gives a function that makes a new World, in which all runs from then on take place."""
    made = []

    def run_module(plugin, *_arguments):
        return plugin._execute_module(plugin._task.action, plugin._task.args)

    def boot(plugin, *_arguments):
        if not plugin._task.check_mode:
            made[-1].boot()
        return {"changed": True}

    def new_world(scheduler, name="gpu1"):
        enter(World(scheduler, folder, name))
        return made[-1]

    def enter(world):
        made[:] = [world]

    new_world.enter = enter
    with ExitStack() as stack:
        for patch in (
            *stand_ins(lambda: made[-1], folder),
            mock.patch.object(ActionBase, "run", return_value={}),
            mock.patch.object(normal.ActionModule, "run", run_module),
            mock.patch.object(reboot.ActionModule, "run", boot),
        ):
            stack.enter_context(patch)
        yield new_world
