"""Go on with a task without taking up one of Ansible's forks.

Ansible counts a fork as free once its process has ended, and a host as busy until its result has
come. So the worker ends, and its child sends that result through the queue that it has inherited.
The other way for a host to wait is to run a task over and over, which on a large fleet would take
all the controller's time, and fill its memory and the terminal.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable

_has_left = False


def leave_fork(is_run_alive: Callable[[], bool]) -> None:
    global _has_left
    if _has_left:
        return
    _has_left = True
    if os.fork():
        os._exit(0)
    threading.Thread(target=_end_with_run, args=[is_run_alive], daemon=True).start()


def _end_with_run(is_run_alive: Callable[[], bool]) -> None:
    """Ansible no longer knows of this process, so it would not end it."""
    while is_run_alive():
        time.sleep(0.5)
    os._exit(1)
