"""A host under the collection's real guards, with the truth that a roll must never break."""

import json
import os
from contextlib import suppress
from importlib import import_module
from types import SimpleNamespace
from unittest import mock

from ansible.errors import AnsibleConnectionFailure

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._base.plan import Change, Impact, Plan
from ansible_collections.gpufleet.node.plugins.module_utils._health import settings as health
from ansible_collections.gpufleet.node.plugins.module_utils._health.verdict import Fault, Verdict
from ansible_collections.gpufleet.node.plugins.module_utils._host import repair, roll, survey
from ansible_collections.gpufleet.node.plugins.module_utils._maintenance import guard, store

from ..burn_in import Fleet
from .kubernetes import Kubernetes
from .slurm import Slurm

GPUS = ("0000:03:00.0", "0000:83:00.0")
AGENT = "gpuagent.service"
_PLUGINS = "ansible_collections.gpufleet.node.plugins"
MODULES = {"rocm": "rocm_release", "gpu_partition": "gpu_partition"}


class Killed(BaseException):
    pass


class World:
    """`happen(place)` is called wherever something else may get in between a run's steps."""

    def __init__(self, scheduler, folder, name):
        self.scheduler = {"slurm": Slurm, "kubernetes": Kubernetes}[scheduler](self._on_return)
        self.name = self.scheduler.node_name = name
        self.folder, self.now, self.runs = folder / name, 1e9, []
        self.happen = lambda _place: None
        self.installed = {"rocm": "6.2.4", "gpu_partition": "spx"}
        self.gpus, self.is_sick, self.has_driver = set(GPUS), False, True
        self.services, self.paused = {AGENT, "rdc.service"}, set()
        self.failing = set()  # roles, and "acceptance"
        self.is_reachable, self.needs_reboot, self.surprises = True, False, False
        self.reboots, self.modules, self.proofs, self.said = 0, [], [], []
        self.holders, self.debts, self.lost = set(), set(), set()  # the truth
        self.is_blacklisted = False
        self.figures, self.burn_ins = Fleet(), []
        self.is_harmless = False  # Its change disturbs no job.
        self.folder.mkdir(exist_ok=True)
        (self.folder / "keep").touch()  # The store removes its folder once that is empty.
        for file in ("record", "health"):
            (self.folder / file).unlink(missing_ok=True)

    @property
    def record(self):
        with mock.patch.object(store, "RECORD", str(self.folder / "record")):
            return store.load()

    # What people and programs do.

    def take_out(self, *how):
        was_in_service = self.scheduler.takes_work
        self.scheduler.take_out(*how)
        if self.scheduler.name == "slurm" or was_in_service:
            self.holders = {"admin"}

    def put_back(self):
        if self.scheduler.put_back():
            self.holders, self.debts, self.lost = set(), set(), set()

    def enable_health(self, **settings):
        (self.folder / "health").write_text(health.Settings(**settings).as_text())

    def lose_gpu(self):
        self.gpus.discard(GPUS[1])
        self.lost.add(GPUS[1])

    def drop_connection(self):
        raise AnsibleConnectionFailure("Connection reset by peer")

    def mend(self):
        self.gpus, self.is_sick, self.failing, self.lost = set(GPUS), False, set(), set()
        self.scheduler.is_silent, self.is_reachable = False, True
        if self.scheduler.name == "slurm":
            self.scheduler.register(valid=True)

    def boot(self):
        assert not self.scheduler.work(gpu=False), "rebooted under a job"
        self.reboots, self.needs_reboot = self.reboots + 1, False
        if self.scheduler.takes_work and self.scheduler.name == "slurm":
            self.holders.add("slurm")
        self.scheduler.boot()

    def _on_return(self):
        assert not self.holders - self.runs[-1].lifts, f"lifted the drain of {self.holders}"
        if not self.runs[-1].undoes_drain():
            assert not any((self.debts, self.lost, self.is_sick)), "gave back an unproven node"

    # The modules.

    def detection(self):
        devices = [
            {
                **dict.fromkeys(("driver_version", "integrated")),
                "vendor": "amd",
                "address": address,
                "serial_number": f"SN{address[5:7]}",
                "product_name": "AMD Instinct MI210",
                "driver": "amdgpu" if self.has_driver else None,
            }
            for address in sorted(self.gpus)
        ]
        gpu = {"vendor": "amd", "devices": devices, "warnings": []}
        return {"ansible_facts": {"gpu": gpu}, "set_up_for_amd": True}

    def run_module(self, name, arguments, environment, *, check=False):
        self.happen("call")
        if not self.is_reachable:
            raise AnsibleConnectionFailure("No route to host")
        name = name.rpartition(".")[2]
        if name == "_apply":
            name, arguments = MODULES[arguments["step"]], arguments["given"]["options"]
        self.modules.append(name)
        if name in ("rocm_release", "gpu_partition"):
            self.happen("module")
        os.environ.update(environment)
        try:
            result = getattr(self, f"_module_{name.lstrip('_')}")({**arguments, "check": check})
        except GpuError as error:
            result = {"failed": True, "msg": str(error), **error.details}
        finally:
            for variable in environment:
                del os.environ[variable]
        return json.loads(json.dumps(result))

    def _module_roll(self, arguments):
        return roll.serve(arguments["step"], **json.loads(json.dumps(arguments["given"])))

    def _module_plan(self, arguments):
        asked = arguments["given"]["roles"]
        plans = {role: self._plan(role, asked[role]).for_controller() for role in asked}
        return {"plans": plans, "is_root": True}

    def _module_step(self, arguments):
        if arguments["step"] == "burn_in":
            return self._burn_in(**arguments["given"])
        self.proofs.append((arguments["given"]["user"], sorted(self.paused)))
        self.happen("proof")
        if "acceptance" in self.failing:
            raise GpuError("The kernel gave a wrong answer.")
        self.debts.discard("acceptance")
        return {}

    def _burn_in(self, seconds, run, only=(), **_others):
        assert self.record.is_held_by(run)
        assert not self.scheduler.work(gpu=True), "loaded the GPUs under a job"
        self.burn_ins += [] if only else [seconds]
        self.happen("proof")
        if not self.figures.slow:
            self.debts.discard("acceptance")
        return {"result": json.dumps(self.figures.measure(self.name, only).as_dict())}

    def _module_rocm_release(self, options):
        return self._change("rocm", options)

    def _module_gpu_partition(self, options):
        return self._change("gpu_partition", options)

    def _plan(self, role, options):
        if role == "gpu_maintenance":
            return survey.survey_maintenance(options, [], True)
        if role == "repair":
            return repair.survey_repair(options)
        plan, wanted = Plan(), _wanted(role, options)
        plan.state = {"version": self.installed.get(role), "wanted": options.get("version")}
        plan.state["is_blacklisted"] = self.is_blacklisted
        if wanted and wanted != self.installed[role]:
            is_quiet = self.surprises or self.is_harmless
            plan.changes.append(Change("replace", role, disruptive=not is_quiet))
        if options.get("reboot") and self.needs_reboot:
            plan.changes.append(Change("reboot", "into the new driver", disruptive=True))
        plan.may_reboot = bool(options.get("reboot")) and bool(plan.impact)
        if not options.get("allow_busy_gpu"):
            guard.note_if_busy(plan)
        return plan

    def _change(self, role, options):
        wanted, allowed = _wanted(role, options), bool(options.get("allow_busy_gpu"))
        changes = wanted not in (None, self.installed[role])
        with guard.changing():
            if changes and not self.is_harmless:
                impact = max(self._plan(role, options).impact, Impact.GPU)
                guard.refuse_if_busy(impact, allowed=allowed)
            if changes and not options["check"]:
                self._disturb(role, wanted, allowed=allowed)
                self.needs_reboot |= bool(options.get("reboot"))
        left = self._plan(role, options).as_dict()
        return {"changed": changes, "plan": {**left, "findings": []}}

    def _disturb(self, role, wanted, *, allowed):
        assert allowed or not self.scheduler.work(gpu=True), "changed the GPUs under a job"
        record, run = self.record, self.runs[-1]
        assert not record or record.is_parked or record.holder == run.holder, "two runs at once"
        if record and record.holder == run.holder:
            assert not self.scheduler.takes_work or run.was_resumed, "changed a node in service"
            self.debts |= {role, *["acceptance"] * ("acceptance" in record.asked)}
            self.debts |= (
                {"acceptance"} if run.variables.get("gpu_maintenance_acceptance") else set()
            )
            if run.was_resumed and self.scheduler.takes_work:
                self.debts.clear()
        self.installed[role] = "half done"
        self.happen("change")
        if role in self.failing:
            raise GpuError(f"{role} broke off half way.")
        self.installed[role] = wanted
        self.debts.discard(role)

    # The parts below the collection's code.

    def sleep(self, seconds):
        self.now += seconds
        self.happen("wait")

    def check(self, _sysroot, expected, ignore):
        faults = [Fault("ecc", GPUS[0], "It has ECC errors.")] * self.is_sick
        faults += [Fault("missing", None, "Too few GPUs.")] * (len(self.gpus) < expected)
        return Verdict(len(self.gpus), faults, [], []).ignoring(ignore)

    def detect(self):
        if "ansible_facts" not in (found := self.detection()):
            raise GpuError(found["msg"])
        return found["ansible_facts"]["gpu"]

    def pause(self, units):
        self.paused |= set(units)

    def running(self, units):
        own = self.services - self.paused | {f"{self.scheduler.name}d.service"}
        return [unit for unit in units if unit in own]

    def holders_of_kfd(self):
        return [AGENT] if AGENT in self.services - self.paused else []

    def process(self, pid):
        return next((r.holder.process for r in self.runs if r.pid == pid), "")


def _wanted(role, options):
    if role == "rocm" and options.get("state") in ("absent", "unmanaged"):
        return "nothing" if options["state"] == "absent" else None
    return options.get({"rocm": "version", "gpu_partition": "compute"}.get(role))


def stand_ins(current, folder):
    """What is below the code under test. `current` gives the World of the moment."""
    clock = SimpleNamespace(
        CLOCK_BOOTTIME=0,
        time=lambda: current().now,
        monotonic=lambda: current().now,
        clock_gettime=lambda _clock: 1e6,
        sleep=lambda seconds: current().sleep(seconds),
    )

    def write(file):
        with suppress(FileNotFoundError):
            os.unlink(file.path)
        with open(file.path, "w") as stream:
            stream.write(file.content)

    def this_run():
        return current().runs[-1].holder

    def api(*_arguments):
        return current().scheduler

    class OwnFile(os.PathLike):
        def __init__(self, name):
            self._name = name

        def __fspath__(self):
            return f"{current().folder}/{self._name}"

        __str__ = __fspath__

    replaced = {
        "module_utils._base.wait": {"time": clock},
        "module_utils._health.settings": {"PATH": OwnFile("health")},
        "module_utils._maintenance.store": {
            "RECORD": OwnFile("record"),
            "_LOCK": OwnFile("lock"),
            "write_file": write,
            "time": clock,
        },
        "module_utils._maintenance.services": {
            "paused": lambda: sorted(current().paused),
            "running": lambda units: current().running(units),
            "pause": lambda units: current().pause(units),
            "unpause": lambda: current().paused.clear(),
        },
        "module_utils._host.roll": {
            "check": lambda *arguments: current().check(*arguments),
            "detect": lambda *_arguments: current().detect(),
            "is_set_up": lambda: True,
            "clear_kernel": lambda **_options: None,
        },
        "module_utils._host.repair": {
            "check": lambda *arguments: current().check(*arguments),
            "has_rocm": lambda: True,
            "has_kubelet": lambda: current().scheduler.name == "kubernetes",
            "trial": SimpleNamespace(
                **dict.fromkeys(("begin", "require_health"), lambda *_arguments: None),
                check=lambda *_arguments: Verdict(len(GPUS), [], [], []),
                acquit=lambda *_arguments: setattr(current(), "is_sick", False),
            ),
        },
        "module_utils._maintenance.guard": {
            "kfd_holders": lambda: current().holders_of_kfd(),
            "local_jobs": list,
        },
        "module_utils._system.slurm": {
            "attempt": lambda *argv, **options: current().scheduler.attempt(*argv, **options),
            "has": lambda _program: False,
            "_slurmd": lambda: current().scheduler.name == "slurm" and "/slurmd",
            "_words": lambda _path: ["slurmd", "-N", current().name],
        },
        "plugin_utils._controller.progress": {"time": clock, "show": lambda _lines: None},
        "plugin_utils._controller.task": {"gc": SimpleNamespace(freeze=lambda: None)},
        "plugin_utils._roll.remote": {"time": clock},
        "plugin_utils._roll.identity": {
            "_place": lambda: this_run().controller,
            "_process": lambda pid: current().process(pid),
        },
        "plugin_utils._roll.course": {"this_run": this_run},
        "plugin_utils._roll.clearance": {"this_run": this_run},
        "plugin_utils._roll.preflight": {"this_run": this_run},
        "plugin_utils._roll.place": {"time": clock, "leave_fork": lambda _is_alive: None},
        "plugin_utils._roll.board": {
            "show": lambda lines: current().said.extend(lines),
            "constants": SimpleNamespace(DEFAULT_LOCAL_TMP=folder),
        },
        "plugin_utils._roll.session": {"Api": api},
        "plugin_utils._fleet.preflight": {"show": lambda _lines: None, "time": clock},
    }
    return [
        mock.patch.multiple(import_module(f"{_PLUGINS}.{module}"), **names)
        for module, names in replaced.items()
    ]
