"""The jobs that stop a change to Slurm's files. squeue and systemctl are scripts."""

import os

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._slurm import jobs
from rig.machines import write

CHECKS = {
    "here": lambda: jobs.check_no_jobs_here("n1"),
    "removed": lambda: jobs.check_no_jobs_on_removed(["n1"], []),
    "reshaped": lambda: jobs.check_no_jobs_on_reshaped(["n1"]),
}


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(jobs, "local_jobs", list)

    def host(squeue, slurmd_runs=True):
        scripts = {"squeue": squeue, "systemctl": f"exit {0 if slurmd_runs else 3}"}
        for name, script in {**scripts, "slurmd": "", "scontrol": "exit 1"}.items():
            write(tmp_path / name, f"#!/bin/sh\n{script}")
            (tmp_path / name).chmod(0o755)

    return host


@pytest.mark.parametrize("state", ["running", "signaling", "resizing", "stage_out"])
def test_neither_its_state_nor_a_profile_hides_a_job(host, monkeypatch, state):
    monkeypatch.setenv("SQUEUE_USERS", "root")
    host(f'case "$SQUEUE_USERS$*" in root*) ;; *{state}*) echo 4711;; esac')
    with pytest.raises(GpuError, match="4711"):
        CHECKS["here"]()


@pytest.mark.parametrize("check", CHECKS.values(), ids=CHECKS)
def test_no_answer_is_not_an_empty_queue(host, check):
    host("exit 0")
    check()
    host("exit 1")
    with pytest.raises(GpuError, match="does not say"):
        check()


def test_a_first_build_needs_no_controller(host):
    host("exit 1", slurmd_runs=False)
    jobs.check_no_jobs_here("n1")
    jobs.check_no_jobs_on_removed([], [])
    jobs.check_no_jobs_on_reshaped([])
