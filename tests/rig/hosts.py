"""A test host: a container that runs systemd and sshd, published on loopback."""

import io
import json
import shutil
import subprocess
import tarfile
import tempfile
import time
import uuid
from functools import cache
from pathlib import Path

import ansible

from . import images, machines
from .images import CODE
from .shell import PROJECT, RigError, run

SYSROOT = "/srv/machine"

_VOLUMES = {
    "ansible": ansible.__path__[0],
    "plugins": PROJECT / "plugins",
    "rig": PROJECT / "tests/rig",
}

_CANNOT_START = """
The tests and the demo need podman and runc, and the right to start containers with CAP_SYS_ADMIN.
Run `make setup`, as root or on a machine with subordinate IDs for your user. Inside another
container, start that one with --privileged. `make lint unit` needs no container."""


# Under cgroup v1, podman's own mode for systemd lends a container this machine's whole hierarchy.
_SYSTEMD = (
    ("--systemd=always",)
    if Path("/sys/fs/cgroup/cgroup.controllers").exists()
    else (
        *("--systemd=false", "--stop-signal=SIGRTMIN+3"),
        *(f"--tmpfs={folder}" for folder in ("/run", "/run/lock", "/tmp", "/var/log/journal")),
    )
)
_LIMITS = ("--cgroupns=private", "--memory=4g", f"--timeout={4 * 3600}")
_REMOVE_AT_EOF = 'cat; podman ps -aq --filter "label=$0" | xargs -r podman rm --force --time 0'


@cache
def _removed_with_us():
    """A label, and the process that removes its containers however this one ends."""
    label = f"gpufleet-run={uuid.uuid4().hex}"
    return label, subprocess.Popen(
        ["sh", "-c", _REMOVE_AT_EOF, label],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def ssh_key():
    key = PROJECT / ".cache/id_ed25519"
    if not key.exists():
        key.parent.mkdir(exist_ok=True)
        # Made aside and linked, so that parallel tests agree on one key.
        with tempfile.TemporaryDirectory(dir=key.parent) as folder:
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", f"{folder}/key")
            subprocess.run(["ln", f"{folder}/key", key], capture_output=True, check=False)
    return key


def public_key():
    return run("ssh-keygen", "-y", "-f", ssh_key())


def ssh_variables(port):
    return {
        "ansible_host": "127.0.0.1",
        "ansible_port": port,
        "ansible_user": "root",
        "ansible_ssh_private_key_file": str(ssh_key()),
        "ansible_ssh_common_args": "-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
        " -o IdentitiesOnly=yes -o LogLevel=ERROR",
        "ansible_python_interpreter": "/usr/bin/python3",
        "gpu_sysroot": SYSROOT,
    }


class Container:
    def __init__(self, name):
        self.name = name
        self._idle_servers = []

    def start(self, image, machine="cpu", podman_args=(), *, stays=False):
        """`machine` names a function in rig.machines. One that `stays` outlives this process."""
        image = images.ensure(image)
        self.remove()
        try:
            run(
                *(*images.PODMAN_RUN, "--detach", *_SYSTEMD, *_LIMITS),
                *(() if stays else ("--label", _removed_with_us()[0])),
                # Sandboxed units need SYS_ADMIN, and seeing other users' open files SYS_PTRACE.
                *("--cap-add", "SYS_ADMIN,SYS_PTRACE"),
                *(f"--volume={path}:{CODE}/{name}:ro" for name, path in _VOLUMES.items()),
                *("--publish", "127.0.0.1::22", "--name", self.name, *podman_args),
                *(image, "/sbin/init"),
            )
        except RigError as error:
            raise RigError(f"{error}{_CANNOT_START}") from None
        self.replay(machine)
        self.sh(images.SHORTCUTS)
        self.sh("mkdir -p -m 700 /root/.ssh; cat > /root/.ssh/authorized_keys", input=public_key())
        self._wait_for_sshd()
        return self

    def _wait_for_sshd(self):
        deadline = time.monotonic() + 120
        while "active" not in self.sh("systemctl is-active ssh sshd ssh.socket 2>&1 || :").split():
            if time.monotonic() > deadline:
                raise RigError(f"systemd did not start sshd in {self.name}.{_CANNOT_START}")
            time.sleep(0.1)

    def replay(self, machine):
        """Swap the host's hardware."""
        self.sh(f"rm -rf {SYSROOT}")
        self.upload(getattr(machines, machine), SYSROOT)

    def upload(self, build, folder):
        """Lay the machine that `build` makes over a folder of the container."""
        with tempfile.TemporaryDirectory() as scratch:
            build(Path(scratch) / "root")
            archive = io.BytesIO()
            with tarfile.open(fileobj=archive, mode="w") as tar:
                tar.add(Path(scratch) / "root", ".")
        script = f"mkdir -p {folder}; tar -xo -C {folder}"
        argv = ["podman", "exec", "--interactive", self.name, "sh", "-ec", script]
        subprocess.run(argv, input=archive.getvalue(), check=True)

    def sh(self, script, input=""):
        try:
            server = self._idle_servers.pop()
        except IndexError:
            server = self._start_server()
        print(json.dumps([script, input]), file=server.stdin, flush=True)
        if not (answer := server.stdout.readline()):
            raise RigError(f"{self.name} has stopped:\n{server.communicate()[1]}")
        self._idle_servers.append(server)
        code, stdout, stderr = json.loads(answer)
        if code:
            raise RigError(f"{script} failed in {self.name}:\n{stdout[-3000:]}{stderr[-3000:]}")
        return stdout

    def _start_server(self):
        program = ("/usr/bin/python3", "-IS", f"{CODE}/rig/script_server.py")
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(["podman", "exec", "-i", self.name, *program], text=True, **pipes)

    def _stop_servers(self):
        while self._idle_servers:
            self._idle_servers.pop().communicate()

    def module(self, name, *, check=False, prelude="", **options):
        """The result of one of our modules, in a fifth of the time that Ansible takes to run it."""
        arguments = {"ANSIBLE_MODULE_ARGS": {**options, "_ansible_check_mode": check}}
        program = f"{prelude}\nfrom plugins.modules import {name}\n{name}.main()"
        script = f"cd {CODE}; python3 -Bc '{program}' || :"
        return json.loads(self.sh(script, input=json.dumps(arguments)))

    def reboot(self, *, patience=0):
        self._stop_servers()
        run("podman", "--runtime", "runc", "restart", "--time", patience, self.name)
        self._wait_for_sshd()
        self.sh("systemctl is-system-running --wait || :")

    def variables(self):
        return ssh_variables(int(run("podman", "port", self.name, "22").rsplit(":", 1)[1]))

    def remove(self):
        self._stop_servers()
        if shutil.which("podman"):
            run("podman", "rm", "--force", "--ignore", "--time", "0", self.name)
