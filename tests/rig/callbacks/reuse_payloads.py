"""Spare a test's playbook the packing of its modules, which Ansible does anew in every run.

What one run has packed serves the next, as long as Ansible and the collection's code are the same.
"""

import gc
import hashlib
import os
import sys
from pathlib import Path

from ansible import constants, release
from ansible.plugins.callback import CallbackBase

from ansible_collections.gpufleet.node import plugins

_KEPT = Path(__file__).resolve().parents[3] / ".cache/payloads"


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "reuse_payloads"

    def __init__(self):
        super().__init__()
        gc.disable()  # In each forked worker, it would copy the whole heap.
        constants.DEFAULT_INTERNAL_POLL_INTERVAL = 0.005  # Waiting would cost 3% of a core.
        digest = hashlib.sha256(f"{sys.version}{release.__version__}".encode())
        for source in sorted(Path(plugins.__path__[0]).glob("module*/**/*.py")):
            digest.update(str(source).encode() + source.read_bytes())
        self._kept = _KEPT / digest.hexdigest()[:16]
        self._own = Path(constants.DEFAULT_LOCAL_TMP, "ansiballz_cache")
        self._own.mkdir(exist_ok=True)
        self._kept.mkdir(parents=True, exist_ok=True)
        for payload in self._kept.glob("[!.]*"):
            (self._own / payload.name).symlink_to(payload)

    def v2_playbook_on_stats(self, stats):
        for payload in self._own.iterdir():
            if not (payload.is_symlink() or payload.name.endswith(("lock", "part"))):
                draft = self._kept / f".{os.getpid()}"
                draft.write_bytes(payload.read_bytes())
                draft.rename(self._kept / payload.name)
