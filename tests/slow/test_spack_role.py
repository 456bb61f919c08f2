"""The role spack on a real host, with real git, tar, systemd and GCC, and a stand-in for Spack.

The tests share one host, and run in order.
"""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig.hosts import Container
from rig.playbook import play
from rig.shell import PROJECT, RigError

pytestmark = pytest.mark.xdist_group("spack")

SOURCES = r"""
cd /srv
mkdir -p spack/bin spack/share/spack packages/repos/spack_repo/builtin
{ echo '#!/usr/bin/python3'; cat; } > spack/bin/spack
chmod 700 spack/bin/spack
echo 'PATH=$SPACK_ROOT/bin:$PATH' > spack/share/spack/setup-env.sh
touch packages/repos/spack_repo/builtin/repo.yaml
tar -czf spack.tar.gz --owner=1234 spack
tar -czf packages.tar.gz packages
useradd --create-home cfd
"""
ROCM = """
cd /opt; mkdir rocm-6.4.3; ln -s rocm-6.4.3 rocm; cd rocm
mkdir -p .info include/hip llvm/bin; touch llvm/bin/amdclang; echo 6.4.3-128 > .info/version
"""
CFD = {"cfd": {"specs": ["openfoam@2506"]}}


@pytest.fixture(scope="module")
def host():
    container = Container(f"gpufleet-spack-{os.getpid()}")
    try:
        container.start("debian13")
        container.sh(SOURCES, input=(PROJECT / "tests/rig/spack_stand_in.py").read_text())
        yield container
    finally:
        container.remove()


@pytest.fixture
def converge(host, tmp_path):
    playbook = tmp_path / "spack.yml"
    playbook.write_text("[{hosts: all, gather_facts: false, roles: [gpufleet.node.spack]}]")

    def archive(path):
        return {"archive": path, "sha256": host.sh(f"sha256sum {path}").split()[0]}

    def run(*args, fails=False, **variables):
        builder = {
            **host.variables(),
            "spack_builder": "builder",
            "spack_source": archive("/srv/spack.tar.gz"),
            "spack_packages_source": archive("/srv/packages.tar.gz"),
            "spack_environments": {"tools": {"specs": ["zlib"]}},
            **variables,
        }
        return play({"builder": builder}, *args, playbook=playbook, fails=fails)

    return run


def test_a_dry_run_on_a_bare_host_tells_all_and_changes_nothing(host, converge):
    run = converge("--check", "--diff")

    assert "Would fetch /sw/spack/spack-1.2.2, /sw/spack/packages-2026.06.0" in run.output
    assert "Would build tools" in run.output
    assert "sw" not in host.sh("ls /").split()


def test_an_install_serves_every_user_and_a_rerun_changes_nothing(host, converge):
    host.sh("echo 'exit 1 # of an earlier release' > /etc/profile.d/spack.sh")

    converge()

    assert host.sh("runuser --login cfd --command 'spack --version'") == "1.2.2 (stand-in)\n"
    assert host.sh("find /sw ! -user root -o ! -perm -o=r") == ""
    log = host.sh("cat /var/log/spack.log")
    assert "Installing zlib" in log
    assert "aocc" not in log
    assert converge().changed == 0


@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_a_shell_from_before_the_share_was_mounted_gets_spack_later(host, shell):
    session = "spack --version 2>&1; mv /sw/away /sw/spack; spack --version"

    before, after = host.sh(f"mv /sw/spack /sw/away; {shell} -lc '{session}'").splitlines()

    assert "Check that its share is mounted" in before
    assert after == "1.2.2 (stand-in)"


def test_another_release_than_the_pinned_one_is_refused(host, converge):
    run = converge(fails=True, spack_version="1.3.0")

    assert "does not hold release 1.3.0: it is 1.2.2" in run.text
    assert host.sh("ls -d /sw/spack/spack-*") == "/sw/spack/spack-1.2.2\n"


def test_git_gives_the_tag_and_what_was_uninstalled_is_rebuilt(host, converge):
    host.sh("""
        rm -r /sw/spack/opt; cd /srv/packages; git init --quiet; git add .
        git config user.name rig; git config user.email rig@example.org
        git commit --quiet -m Release; git tag v2026.10.0
        touch unreleased; git add .; git commit --quiet -m Later
    """)

    converge(
        spack_packages_version="v2026.10.0", spack_packages_source={"git": "file:///srv/packages"}
    )

    assert host.sh("ls /sw/spack/packages-2026.10.0") == "repos\n"
    assert len(host.sh("ls /sw/spack/opt").split()) == 1
    repos = json.loads(host.sh("tail -n +2 /sw/spack/spack-1.2.2/etc/spack/site/repos.yaml"))
    assert repos["repos"]["builtin"] == "/sw/spack/packages-2026.10.0/repos/spack_repo/builtin"


def test_a_failed_build_shows_the_end_of_the_log(converge):
    run = converge(fails=True, spack_environments={"tools": {"specs": ["broken"]}})

    assert "==> Error: broken does not build" in run.output


def test_a_build_outlives_its_connection(host, converge):
    def wait_for_log(text):
        deadline = time.monotonic() + 120
        while text not in host.sh("tail -n 1 /var/log/spack.log"):
            assert time.monotonic() < deadline
            time.sleep(0.3)

    with ThreadPoolExecutor() as pool:
        run = pool.submit(converge, spack_environments={"tools": {"specs": ["slow"]}})
        try:
            wait_for_log("Installing slow")
            # The sessions of this container's sshd, by their IDs.
            host.sh("kill $(cat /proc/$(systemctl show -P MainPID ssh)/task/*/children)")
            assert host.sh("systemctl show -P ActiveState spack-build") == "activating\n"
        finally:
            host.sh("touch /sw/spack/finish")
        run.result()
    wait_for_log("The build ends")


def test_openfoam_without_its_solver_fails_and_is_built_again(host, converge):
    host.sh("touch /sw/spack/out-of-memory")
    assert "has no program simpleFoam" in converge(fails=True, spack_environments=CFD).text
    host.sh("rm /sw/spack/out-of-memory")

    converge(spack_environments=CFD)

    assert host.sh("ls /sw/spack/opt/*/platforms/*/bin/simpleFoam")


def test_a_changed_target_rebuilds_and_rocm_is_registered_for_the_gpus(host, converge):
    assert "zen3" in host.sh("cat /sw/spack/environments/cfd/spack.lock")
    host.replay("mi210")
    host.sh(ROCM)
    try:
        # A preference, which Spack would put behind what is installed.
        converge(
            spack_environments=CFD,
            spack_config={"packages": {"all": {"target": ["x86_64_v3"]}}},
        )
    finally:
        host.sh("rm -r /opt/rocm*")

    lock = json.loads(host.sh("cat /sw/spack/environments/cfd/spack.lock"))
    ((built, node),) = lock["concrete_specs"].items()
    assert node["arch"]["target"]["name"] == "x86_64_v3"
    assert built in host.sh("ls /sw/spack/opt")
    site = json.loads(host.sh("tail -n +2 /sw/spack/spack-1.2.2/etc/spack/site/packages.yaml"))
    assert site["packages"]["all"]["variants"] == "amdgpu_target=gfx90a"
    assert site["packages"]["hip"]["externals"][0]["prefix"] == "/opt/rocm-6.4.3"


def test_the_script_installs_aocc_only_when_the_licence_is_accepted(host):
    before = host.sh("ls /sw/spack/opt")
    with pytest.raises(RigError, match="not accepted"):
        host.sh("spack-install-aocc", input="yes\n")
    assert host.sh("ls /sw/spack/opt") == before

    output = host.sh("spack-install-aocc 5.1.0", input="accept\n")

    assert "eula.html" in output
    assert "mpicc of openmpi@5 schedulers=none %aocc@5.1.0 builds a program that runs" in output


def test_aocc_counts_as_installed_only_while_it_compiles(host, converge):
    converge(spack_accept_aocc_eula=True)
    assert "clang of aocc@5.2.0 builds a program that runs" in host.sh("cat /var/log/spack.log")

    host.sh("rm /sw/spack/opt/*/bin/clang")

    assert "clang: not found" in converge(fails=True, spack_accept_aocc_eula=True).output
