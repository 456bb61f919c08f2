"""Run an OpenFOAM case through sbatch, and judge its logs. Exit code 0 proves nothing."""

from __future__ import annotations

import pwd
import re
import time
from collections.abc import Mapping
from typing import Any

from .._base.errors import GpuError
from .._base.plan import Plan
from .._system import installer
from .._system.commands import Result, attempt

SOLVER_LOG = "log.simpleFoam"
LOGS = ("slurm.out", "log.blockMesh", "log.decomposePar", SOLVER_LOG)  # in the order of writing
_EXCERPT_LINES = 20
# With a deadline, Slurm removes a job that cannot start, where sbatch would wait for ever.
_SBATCH = ("sbatch", "--job-name=openfoam_test", "--time=30", "--deadline=now+1hour")


class User:
    """All files are touched as the user: a home can squash root, and can hold any link."""

    def __init__(self, name: str) -> None:
        try:
            account = pwd.getpwnam(name)
        except KeyError:
            account = None
        if account is None or account.pw_uid == 0:
            raise GpuError(
                f"openfoam_test_user is {name!r}. Set it to an account other than root that "
                "exists on every host of the cluster."
            )
        self.name, self.home = name, account.pw_dir

    def attempt(self, *argv: str) -> Result:
        clean = (f"HOME={self.home}", f"USER={self.name}", "PATH=/usr/local/bin:/usr/bin:/bin")
        return attempt("runuser", f"--user={self.name}", "--", "env", "-i", "-C/", *clean, *argv)

    def run(self, *argv: str) -> str:
        result = self.attempt(*argv)
        if result.rc:
            raise GpuError(f"{argv[0]} failed for {self.name}:\n{result.tail}")
        return result.stdout.strip()


def sbatch_command(params: Mapping[str, Any]) -> list[str]:
    if params["ranks"] < 2 or params["iterations"] < 1:
        raise GpuError(
            "Set openfoam_test_ranks to 2 or more, and openfoam_test_iterations to 1 or more."
        )
    if params["case"] and not params["case"].startswith("/"):
        raise GpuError("Set openfoam_test_case to the case's full path on the compute nodes.")
    return [*_SBATCH, *params["sbatch_options"], f"--ntasks={params['ranks']}"]


def solve(user: User, sbatch: list[str], params: Mapping[str, Any]) -> str:
    results = f"{user.home}/openfoam_test"
    user.run("mkdir", "--parents", results)
    folder = user.run("mktemp", "--directory", f"{results}/{time.strftime('%Y%m%d-%H%M%S')}-XXX")
    script = f"{folder}/job.sh"
    user.run("sh", "-c", 'printf %s "$1" > "$2"', "sh", params["script"], script)
    arguments = (str(params["iterations"]), params["case"], params["spack_environment"])
    job = user.attempt(
        *sbatch, "--wait", f"--chdir={folder}", "--output=slurm.out", script, *arguments
    )
    logs = {name: user.attempt("cat", f"{folder}/{name}").stdout for name in LOGS}
    try:
        verdict = judge(
            logs, exit_code=job.rc, ranks=params["ranks"], iterations=params["iterations"]
        )
    except GpuError as error:
        raise GpuError(f"{error}\n{job.tail}\nThe case and its logs are in {folder}.") from None
    return f"{verdict} The results are in {folder}."


def submit(params: Mapping[str, Any], *, check: bool) -> str:
    user, sbatch = User(params["user"]), sbatch_command(params)
    if check:
        user.run(*sbatch, "--test-only", "--wrap=true")
    return "Slurm would take the job." if check else solve(user, sbatch, params)


def plan_packages() -> Plan:
    if installer.package_manager() != "apt":
        raise GpuError(
            "Only Debian and Ubuntu package OpenFOAM. Set openfoam_test_spack_environment."
        )
    return Plan(changes=installer.installing(["openfoam", "openfoam-examples"]))


def judge(logs: Mapping[str, str], *, exit_code: int, ranks: int, iterations: int) -> str:
    """Say what was solved, or raise with the tool's own words."""
    for name, text in logs.items():
        if fatal := re.search(r"^.*FOAM FATAL", text, re.MULTILINE):
            excerpt = _lines(text[fatal.start() :])[:_EXCERPT_LINES]
            raise GpuError("\n".join([f"{name} reports:", *excerpt]))
    solver = logs.get(SOLVER_LOG, "")
    steps = re.findall(r"^Time = ([0-9]+)", solver, re.MULTILINE)
    last = int(steps[-1]) if steps else 0
    processes = re.search(r"^nProcs\s*: ([0-9]+)", solver, re.MULTILINE)
    converged = last > 0 and "solution converged in" in solver
    if exit_code:
        problem = f"The job ended with exit code {exit_code}."
    elif not processes:
        problem = "simpleFoam did not start."
    elif int(processes[1]) != ranks:
        problem = f"simpleFoam ran on {processes[1]} of {ranks} ranks."
    elif not (converged or last >= iterations) or "End" not in _lines(solver):
        problem = f"simpleFoam broke off at iteration {last} of {iterations}."
    else:
        return f"simpleFoam ran {last} iterations on {ranks} ranks."
    written = [name for name in LOGS if logs.get(name, "").strip()]
    ends = (
        line
        for name in dict.fromkeys(written[:1] + written[-1:])
        for line in (f"{name} ends:", *_lines(logs[name])[-_EXCERPT_LINES:])
    )
    raise GpuError("\n".join([problem, *ends]))


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.splitlines() if line.strip()]
