"""Put a question to the GPUs as the ordinary user, in a process that a sick GPU may hang."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock
from typing import Any

from .._base.errors import GpuError
from .._system.program import PYTHON
from . import probe
from .user import User

# The user cannot read the module that Ansible has sent, so the sources go as an argument.
_LAUNCHER = """
import importlib.machinery, importlib.util, json, os, sys
sources, question, parameters = map(json.loads, sys.argv[1:])
for name, source in sources.items():
    spec = importlib.machinery.ModuleSpec(name, None)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    exec(source, vars(module))
with open(os.dup(1), "w") as answers:
    os.dup2(2, 1)  # ROCm's libraries print too.
    json.dump(getattr(module, question)(*parameters), answers)
"""
_READING = Lock()  # Neither zipimport nor linecache is safe in threads.


@dataclass(frozen=True)
class Asker:
    user: User
    prefix: str  # of ROCm
    timeout: int
    watch: Callable[[], None] = lambda: None  # It ends the process by raising an error.

    def ask(self, title: str, question: Callable[..., object], *arguments: object) -> Any:
        modules = (probe, inspect.getmodule(question) or probe)
        with _READING:
            sources = {module.__name__: inspect.getsource(module) for module in modules}
        parts = map(json.dumps, (sources, question.__name__, arguments))
        try:
            return json.loads(self.run(title, PYTHON, "-I", "-c", _LAUNCHER, *parts))
        except ValueError:
            raise GpuError(f"{title} ended without an answer.") from None

    def run(self, title: str, *argv: str) -> str:
        return self.user.run(
            title, list(argv), prefix=self.prefix, timeout=self.timeout, watch=self.watch
        )
