"""Runs in a test host: one shell script for each line of JSON, and one line in answer.

Through podman exec, starting each script would cost a fifth of a second.
"""

import json
import os
import signal
import subprocess
import sys
import threading

PATIENCE = 900  # Less than a test's, so that a script that hangs still shows what it printed.


def stream():
    """Not a pipe, which a daemon that the script starts would hold open."""
    return open(os.memfd_create("stream"), "w+", encoding="utf-8", errors="replace")


for line in sys.stdin:
    script, given = json.loads(line)
    with stream() as out, stream() as err:
        files = {"stdin": subprocess.PIPE, "stdout": out, "stderr": err}
        ran = subprocess.Popen(["sh", "-ec", script], start_new_session=True, **files)
        # With its children, or one that holds a lock would hold up each later test.
        timer = threading.Timer(PATIENCE, os.killpg, (ran.pid, signal.SIGKILL))
        timer.start()
        ran.communicate(given.encode())
        timer.cancel()
        out.seek(0)
        err.seek(0)
        print(json.dumps([ran.returncode, out.read(), err.read()]), flush=True)
