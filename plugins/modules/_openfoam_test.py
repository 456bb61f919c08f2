#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Submit the acceptance job as an ordinary user, and judge it."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _openfoam_test
short_description: Run an OpenFOAM case through sbatch (internal)
version_added: 1.0.0
author: The gpufleet.node maintainers (!UNKNOWN)
description:
  - Internal to the playbook C(openfoam_test). It can change in any release.
  - In check mode it asks Slurm whether it would take the job.
options:
  user:
    description: C(openfoam_test_user).
    type: str
    required: true
  script:
    description: The text of the job script.
    type: str
    required: true
  case:
    description: C(openfoam_test_case).
    type: str
    default: ""
  spack_environment:
    description: C(openfoam_test_spack_environment).
    type: str
    default: ""
  ranks:
    description: C(openfoam_test_ranks).
    type: int
    required: true
  iterations:
    description: C(openfoam_test_iterations).
    type: int
    required: true
  sbatch_options:
    description: C(openfoam_test_sbatch_options).
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Run pitzDaily
  gpufleet.node._openfoam_test:
    user: cfd
    script: "{{ lookup('ansible.builtin.file', 'openfoam_job.sh') }}"
    ranks: 2
    iterations: 50
"""

import pwd
import time
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import GpuError
from ..module_utils._slurm.openfoam import LOGS, judge
from ..module_utils._system.commands import Result, attempt
from ..module_utils._system.runner import run_module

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


def sbatch_command(params: dict[str, Any]) -> list[str]:
    if params["ranks"] < 2 or params["iterations"] < 1:
        raise GpuError(
            "Set openfoam_test_ranks to 2 or more, and openfoam_test_iterations to 1 or more."
        )
    if params["case"] and not params["case"].startswith("/"):
        raise GpuError("Set openfoam_test_case to the case's full path on the compute nodes.")
    return [*_SBATCH, *params["sbatch_options"], f"--ntasks={params['ranks']}"]


def solve(user: User, sbatch: list[str], params: dict[str, Any]) -> str:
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


def work(module: AnsibleModule) -> dict[str, Any]:
    user, sbatch = User(module.params["user"]), sbatch_command(module.params)
    if module.check_mode:
        user.run(*sbatch, "--test-only", "--wrap=true")
        return {"changed": True, "msg": "Slurm would take the job."}
    return {"changed": True, "msg": solve(user, sbatch, module.params)}


def main() -> None:
    run_module(
        {
            "user": {"type": "str", "required": True},
            "script": {"type": "str", "required": True},
            "case": {"type": "str", "default": ""},
            "spack_environment": {"type": "str", "default": ""},
            "ranks": {"type": "int", "required": True},
            "iterations": {"type": "int", "required": True},
            "sbatch_options": {"type": "list", "elements": "str", "default": []},
        },
        work,
    )


if __name__ == "__main__":
    main()
