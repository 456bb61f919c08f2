"""One node of Slurm 24.11, behind scontrol and squeue.

It follows update_node and validate_node_specs in Slurm's src/slurmctld/node_mgr.c, under
ReturnToService=1. tests/slow/roll/test_slurm_model.py replays its `log` on the real one.
"""

from ansible_collections.gpufleet.node.plugins.module_utils._system.commands import Result

TOO_FEW = "gres/gpu count reported lower than configured (1 < 2)"
_OUT = {"DRAIN", "DOWN", "FAIL"}
_SILENT = "slurm_load_node error: Unable to contact slurm controller (connect failure)"


class Slurm:
    name = "slurm"

    def __init__(self, on_return):
        self._on_return = on_return
        self.flags, self.reason, self.jobs = set(), "", []
        self.config = "SuspendProgram = (null)\nSuspendTime = INFINITE\n"
        self.is_silent = False
        self.node_name, self.cluster, self.end = "gpu1", [self], 1e9 + 86400  # of its jobs
        self.on_drain = lambda: None
        self.log = []  # each event with the output of `scontrol show node` after it

    @property
    def takes_work(self):
        return self.flags.isdisjoint(_OUT)

    @property
    def words(self):
        """Why it is out. Without DRAIN or FAIL, a reason may be one that a resume has left."""
        if self.flags == {"DOWN"} and self.reason.startswith("gpufleet:"):
            return "Node unexpectedly rebooted"
        return "" if self.takes_work else self.reason

    def start_job(self, *, gpu=True):
        if self.takes_work and not self.jobs:
            self.jobs.append(gpu)
            self.reason = ""
            self._note("start_job", gpu)

    def end_jobs(self):
        if self.jobs:
            self.jobs.clear()
            self._note("end_jobs")

    def work(self, *, gpu):
        return [job for job in self.jobs if job or not gpu]

    def take_out(self, reason="bad fan", state="DRAIN"):
        self.update(state, reason)

    def put_back(self):
        return not self.update("RESUME").rc

    def boot(self):
        """Unlike 22.05, it lets a drained node be. A reason that a resume has left stays."""
        if "DRAIN" not in self.flags:
            self.flags.add("DOWN")
            self.reason = self.reason or "Node unexpectedly rebooted"
        self.jobs.clear()
        self._note("boot")

    def register(self, *, valid):
        if not valid:
            self.flags |= {"DRAIN", "INVALID_REG"}
            self.reason = TOO_FEW
        elif "INVALID_REG" not in self.flags:
            return
        else:
            self.flags.remove("INVALID_REG")
        self._note("register", valid)

    def update(self, state, reason=None):
        if state != "RESUME":
            self.flags = (self.flags - {"DRAIN": {"FAIL"}, "FAIL": {"DRAIN"}}.get(state, set())) | {
                state
            }
            self.reason = reason
        elif self.takes_work or "INVALID_REG" in self.flags:
            self._note("update", state, reason)
            return Result(1, "", "slurm_update error: Invalid node state specified")
        else:
            self.flags.clear()  # The reason stays until the next job starts.
        self._note("update", state, reason)
        return Result(0, "", "")

    def shown(self):
        base = "DOWN" if "DOWN" in self.flags else "MIXED" if self.jobs else "IDLE"
        state = "+".join([base, *sorted(self.flags - {"DOWN"})])
        reported = 1 if "INVALID_REG" in self.flags else 2
        lines = [
            f"NodeName={self.node_name} Arch=x86_64",
            f"Gres=gpu:mi210:{reported}(S:0)",
            f"GresUsed=gpu:mi210:{sum(self.jobs)}(IDX:N/A)",
            f"State={state} ThreadsPerCore=1",
            "Partitions=gpu",
            "BootTime=4000000000 SlurmdStartTime=4000000000",
            *[f"Reason={self.reason} [root@1700000000]"] * bool(self.reason),
        ]
        return "\n   ".join(lines) + "\n"

    def attempt(self, *argv, **_options):
        """In the place of commands.attempt."""
        if self.is_silent:
            return Result(1, "", _SILENT)
        if argv[-1] == "--format=%e %N":
            busy = (each for each in self.cluster if each.jobs)
            ends = (f"{(each.end and int(each.end)) or 'NONE'} {each.node_name}\n" for each in busy)
            return Result(0, "".join(ends), "")
        if "squeue" in argv:
            return Result(0, "job 7 (train, of alice)\n" * len(self.jobs), "")
        if "update" in argv:
            given = dict(word.split("=", 1) for word in argv[argv.index("update") + 1 :])
            if self.takes_work and given["State"] == "DRAIN":
                self.on_drain()
            result = self.update(given["State"], given.get("Reason"))
            if self.takes_work and not result.rc:
                self._on_return()
            return result
        if argv[-1] == "node":
            return Result(0, "\n".join(each.shown() for each in self.cluster), "")
        if "node" in argv:
            known = argv[-1] == self.node_name
            return (
                Result(0, self.shown(), "")
                if known
                else Result(1, f"Node {argv[-1]} not found", "")
            )
        return Result(0, self.config if "config" in argv else "PartitionName=gpu\n", "")

    def _note(self, *event):
        self.log.append((event, self.shown()))
