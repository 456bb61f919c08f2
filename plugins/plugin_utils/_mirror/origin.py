"""Read from AMD's servers, or from a server that has their layout."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import quote, urlsplit

from ansible.module_utils.urls import open_url

from ...module_utils._base.errors import GpuError, writing
from ...module_utils._rocm.sources.downloads import NotThereError, TransientError, persevere
from .files import CHUNK, DamagedError, File, path_of

_LARGEST_UNLISTED = 16 << 20  # a key or a top index, whose size nothing gives beforehand


class DeniedError(GpuError):
    """No login, a wrong one, or what a bucket says of a file that it lacks."""


@dataclass(frozen=True)
class Origin:
    base: str | None  # None means AMD's own servers
    login: tuple[str, str] | None = field(repr=False)
    timeout: int
    retries: int

    def address(self, url: str) -> str:
        return f"{self.base or '://'.join(urlsplit(url)[:2])}/{quote(path_of(url))}"

    def read(self, url: str) -> bytes:
        def attempt() -> bytes:
            content = b""
            for _offset, chunk in self._chunks(url, 0):
                if len(content := content + chunk) > _LARGEST_UNLISTED:
                    raise DamagedError(f"{self.address(url)} is too large for a key or an index.")
            return content

        return persevere(attempt, self.retries, os.devnull)

    def download(
        self, file: File, place: Path, progress: Callable[[], None] = lambda: None
    ) -> None:
        """Go on from what is at `place`, and return once that has the right checksum."""

        def attempt() -> None:
            had = place.stat().st_size if place.exists() else 0
            if had < file.size or not had:
                with writing(str(place)):
                    self._append(file, place, had, progress)
            if not file.is_at(place):
                place.unlink()
                if had:  # the fault may be in the part that was kept
                    return attempt()
                raise DamagedError(
                    f"{self.address(file.url)} does not have the size and checksum that its index "
                    "gives. The origin may be in the middle of an update: run again later."
                )
            return None

        persevere(attempt, self.retries, str(place.parent))

    def _append(self, file: File, place: Path, had: int, progress: Callable[[], None]) -> None:
        with open(os.open(place, os.O_WRONLY | os.O_CREAT, 0o644), "wb") as stream:
            for offset, chunk in self._chunks(file.url, had):
                stream.seek(offset)
                stream.write(chunk)
                stream.flush()
                progress()
                if stream.tell() > file.size:
                    break
            os.fsync(stream.fileno())

    def _chunks(self, url: str, start: int) -> Iterator[tuple[int, bytes]]:
        """Each with its offset: a server that ignores Range starts from the beginning."""
        address = self.address(url)
        try:
            with self._open(address, start) as response:
                offset = start if response.status == HTTPStatus.PARTIAL_CONTENT else 0
                while chunk := response.read1(CHUNK):
                    yield offset, chunk
                    offset += len(chunk)
                if getattr(response, "length", None):
                    raise ConnectionError("the connection closed before the end")
        except HTTPError as error:
            error.close()
            # The file is shorter than the part that was kept, which then fails its checksum.
            if error.code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                raise _explained(address, error) from None
        except (OSError, HTTPException) as error:
            raise _explained(address, error) from None

    def _open(self, address: str, start: int) -> Any:
        user, password = self.login or (None, None)
        return open_url(
            address,
            headers={"Range": f"bytes={start}-"} if start else {},
            url_username=user,
            url_password=password,
            force_basic_auth=bool(self.login),
            unredirected_headers=["Authorization"],
            use_netrc=False,
            decompress=False,
            timeout=self.timeout,
        )


def _explained(address: str, error: Exception) -> GpuError:
    status = error.code if isinstance(error, HTTPError) else None
    cause = error.reason if isinstance(error, URLError) and not status else error
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE) or isinstance(cause, FileNotFoundError):
        return NotThereError(
            f"{address} is not there. Check that AMD built this release for this system; "
            "rocm_releases can name another driver or graphics folder."
        )
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return DeniedError(
            f"Access to {address} was denied. Check the proxy, and any user and password in "
            "rocm_mirror_copy_origin."
        )
    return TransientError(
        f"Cannot read {address}: {cause}. Check the network and the proxy, then run again."
    )
