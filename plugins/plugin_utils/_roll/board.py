"""The window, where every worker of a run can reach it. It lasts no longer than the run."""

from __future__ import annotations

import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from ansible import constants

from ...module_utils._base.errors import GpuError
from ...module_utils._system.locks import locked
from .._controller.terminal import show
from .status import progress
from .window import Stage, Window

_LOCK_SECONDS = 600


class Board:
    """A queued host reads two small files, and not the whole window, as a thousand may wait."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._window, self._watcher = Path(folder, "window"), Path(folder, "watcher")

    @classmethod
    def put_up(cls, window: Window) -> Board:
        board = cls(tempfile.mkdtemp(dir=constants.DEFAULT_LOCAL_TMP))  # Only this user can write.
        window.advance()
        board._save(window, set())
        return board

    @contextmanager
    def open(self) -> Iterator[Window]:
        stuck = GpuError("A worker of this run has kept the window locked. Run again.")
        with locked(f"{self.folder}/lock", _LOCK_SECONDS, stuck):
            window = pickle.loads(self._window.read_bytes())
            told, called = progress(window), _called(window)
            try:
                yield window
            finally:
                window.advance()
                self._save(window, called)
                if (now := progress(window)) != told:
                    show(now)

    def is_called(self, host: str) -> bool:
        return self._bell(host).exists()

    def is_watcher(self, host: str) -> bool:
        with suppress(FileNotFoundError):
            return self._watcher.read_text() == host
        return False

    def _save(self, window: Window, called: set[str]) -> None:
        draft = self._window.with_suffix(".new")
        draft.write_bytes(pickle.dumps(window))
        draft.replace(self._window)
        for host in _called(window) - called:
            self._bell(host).touch()
        for host in called - _called(window):
            self._bell(host).unlink()
        queue = window.queue() if window.at(Stage.CHANGING) else []
        self._watcher.write_text(queue[0].host if queue else "")

    def _bell(self, host: str) -> Path:
        return Path(self.folder, f"host-{quote(host, safe='')}")


def _called(window: Window) -> set[str]:
    return {seat.host for seat in window.seats.values() if seat.stage is not Stage.QUEUED}
