"""Run a program in a network namespace that holds only loopback, so that it reaches no cloud."""

import os
import socket
import subprocess
import sys

ADDRESS = ("127.0.0.1", 8080)
# In a user namespace, root could not read a clone that is another user's.
UNSHARE = ("unshare", "--net", *(["--map-root-user"] if os.geteuid() else []))

_LISTEN_THEN_RUN = f"""
import fcntl, os, socket, struct, sys
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
with socket.socket(fileno=int(sys.argv[1])) as parent, socket.create_server({ADDRESS}) as listener:
    socket.send_fds(parent, [b"."], [listener.fileno()])
os.execvp(sys.argv[2], sys.argv[2:])
"""


def start(argv, **options):
    """Return the process, and the socket that gets its connections to ADDRESS."""
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            wrapper = (*UNSHARE, sys.executable, "-Ic", _LISTEN_THEN_RUN, str(theirs.fileno()))
            process = subprocess.Popen([*wrapper, *argv], pass_fds=[theirs.fileno()], **options)
        descriptors = socket.recv_fds(ours, 1, 1)[1]
    assert descriptors, f"No network namespace could be made: {process.communicate()}"
    return process, socket.socket(fileno=descriptors[0])
