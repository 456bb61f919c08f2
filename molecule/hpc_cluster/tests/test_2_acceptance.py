"""The playbook openfoam_test, with Debian's OpenFOAM."""

import re

PITZ_DAILY = "/usr/share/doc/openfoam-examples/examples/incompressible/simpleFoam/pitzDaily"


def test_pitzdaily_passes_on_two_nodes_without_ssh_keys(run_playbook, head):
    run = run_playbook(
        "openfoam_test",
        openfoam_test_user="cfd",
        openfoam_test_iterations=5,
        openfoam_test_sbatch_options=["--partition=wide", "--nodes=2"],
    )

    assert "simpleFoam ran 5 iterations on 2 ranks" in run.output
    folder = re.search(r"/home/cfd/openfoam_test/[\w-]+", run.output)[0]
    log = head.file(f"{folder}/log.simpleFoam")
    assert log.user == "cfd"
    assert "cpu1" in log.content_string
    assert "gpu1" in log.content_string
    assert head.file(f"{folder}/processor1/5/U").exists
    assert not head.file("/home/cfd/.ssh").exists


def test_a_broken_case_fails_with_the_solvers_message(run_playbook, gpu1):
    gpu1.check_output(
        f"rm -rf /sw/broken && cp -rL {PITZ_DAILY} /sw/broken"
        " && sed -i s/kEpsilon/kOmicron/ /sw/broken/constant/turbulenceProperties"
    )

    run = run_playbook(
        "openfoam_test",
        fails=True,
        openfoam_test_user="cfd",
        openfoam_test_case="/sw/broken",
        openfoam_test_sbatch_options=["--partition=wide"],
    )

    assert re.search(r"log.simpleFoam reports.*Unknown RAS\w* .*type kOmicron", run.text)


def test_a_job_that_cannot_fit_is_refused_at_once(run_playbook):
    run = run_playbook(
        "openfoam_test", fails=True, openfoam_test_user="cfd", openfoam_test_ranks=5000
    )

    assert "sbatch failed for cfd" in run.output
    assert "Submit the case" not in run.output
