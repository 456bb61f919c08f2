"""The test hosts are safe on a developer's own machine."""

import os
import subprocess
import sys
import uuid

import pytest
from ansible.release import __version__

from rig.hosts import Container
from rig.kubernetes import eventually
from rig.shell import PROJECT, run
from rig.vm import SshHost

_START_AND_WAIT = """
import sys
from rig.hosts import Container
Container(sys.argv[1]).start("debian12")
print("started", flush=True)
sys.stdin.read()
"""


@pytest.fixture
def started():
    """A host, and the process that started it."""
    host = Container(f"gpufleet-rig-{uuid.uuid4().hex[:8]}")
    argv = [sys.executable, "-c", _START_AND_WAIT, host.name]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, cwd=PROJECT / "tests", **pipes) as owner:
        assert owner.stdout.readline() == b"started\n"
        yield host, owner
    host.remove()


def test_a_host_sees_only_its_own_cgroups_and_goes_with_a_killed_run(started):
    host, owner = started
    assert "libpod" not in host.sh("cat /proc/1/cgroup; find /sys/fs/cgroup -maxdepth 2")
    limit = host.sh("cd /sys/fs/cgroup; cat memory.max || cat memory/memory.limit_in_bytes")
    assert int(limit) == 4 << 30

    owner.kill()
    listing = ("podman", "ps", "--all", "--quiet", f"--filter=name={host.name}")
    eventually(lambda: not run(*listing), "the host to go")


def test_a_piped_module_runs_in_the_warm_python_with_its_own_setting(started):
    """Were it to fall back on a cold one, the suite would only get slower."""
    host, _owner = started
    program = f"""# {__version__}
import os, sys
print("ansible.module_utils.basic" in sys.modules, os.getcwd(), os.environ["NOTE"])
sys.exit(3)
"""
    script = "cd /srv; NOTE=mine python3 || echo $?"
    eventually(lambda: host.sh(script, input=program) == "True /srv mine\n3\n", "the server")


def test_a_tunnel_leaves_our_stderr_blocking_as_ansible_needs_it(started):
    host, _owner = started
    with SshHost(host.variables()["ansible_port"]).reaching(8000):
        pass
    assert os.get_blocking(2)
