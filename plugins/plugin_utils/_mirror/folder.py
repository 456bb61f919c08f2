"""Change the copy. Hosts see nothing of a run until all of it is fetched and verified."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ...module_utils._base.errors import GpuError, writing
from ...module_utils._system.files import make_folder, replace_file
from .files import File, amount
from .origin import Origin
from .signatures import Signer

INCOMPLETE = ".incomplete"
_PROGRESS_SECONDS = 15


@dataclass
class Work:
    """What the copy lacks. Both lists are in the order in which hosts may get to see them."""

    folder: Path
    files: list[File] = field(default_factory=list)
    contents: dict[str, bytes | None] = field(default_factory=dict)  # by path; None removes
    rpms: dict[File, Signer] = field(default_factory=dict)  # those that it has, too

    @property
    def paths(self) -> list[str]:
        return [*(file.path for file in self.files), *self.contents]

    def waiting(self, path: str, digest: str = "") -> Path:
        """With the digest, a part of a file's earlier build is never taken for this one's."""
        return self.folder / INCOMPLETE / hashlib.sha256(f"{path} {digest}".encode()).hexdigest()

    def bytes_to_fetch(self) -> int:
        def kept(place: Path) -> int:
            return place.stat().st_size if place.exists() else 0

        return sum(max(f.size - kept(self.waiting(f.path, f.digest)), 0) for f in self.files)


def carry_out(work: Work, origin: Origin, say: Callable[[str], None]) -> None:
    with writing(str(work.folder)), _alone_in(work.folder):
        make_folder(str(work.folder / INCOMPLETE))
        places = {file: work.waiting(file.path, file.digest) for file in work.files}
        progress = _progress(work, say)
        for file, place in places.items():
            origin.download(file, place, progress)
            place.chmod(0o644)
        by_signer: dict[Signer, dict[str, Path]] = defaultdict(dict)
        for file, signer in work.rpms.items():
            by_signer[signer][file.path] = places.get(file, work.folder / file.path)
        for signer, rpms in by_signer.items():
            signer.check_rpms(rpms)
        moves: dict[str, Path | None] = {file.path: place for file, place in places.items()}
        for path, content in work.contents.items():
            moves[path] = None if content is None else work.waiting(path)
            if content is not None:
                replace_file(str(work.waiting(path)), content, 0o644)
        _publish(work.folder, moves)
        shutil.rmtree(work.folder / INCOMPLETE)


def _publish(folder: Path, moves: dict[str, Path | None]) -> None:
    """Only renames, which need no space, and which Ctrl-C waits for."""
    for path in moves:
        make_folder(str((folder / path).parent))
    with _undisturbed():
        for path, source in moves.items():
            if source:
                source.replace(folder / path)
            else:
                (folder / path).unlink(missing_ok=True)


@contextmanager
def _undisturbed() -> Iterator[None]:
    """A signal mask would not do: it holds for one thread, and Ansible's workers have more."""
    caught: list[int] = []
    handlers = {
        stop: signal.signal(stop, lambda number, _frame: caught.append(number))
        for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    }
    try:
        yield
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
        for number in caught[:1]:
            signal.raise_signal(number)


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    make_folder(str(folder))
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise GpuError(f"Another run is filling {folder}. Let it finish first.") from None
        yield
    finally:
        os.close(descriptor)


def _progress(work: Work, say: Callable[[str], None]) -> Callable[[], None]:
    said = time.monotonic()

    def progress() -> None:
        nonlocal said
        if time.monotonic() - said > _PROGRESS_SECONDS:
            said = time.monotonic()
            say(f"{amount(work.bytes_to_fetch())} still to fetch.")

    return progress
