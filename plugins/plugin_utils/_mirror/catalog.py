"""The origin's keys and indexes, each fetched once and verified. The copy is only read."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...module_utils._base.errors import GpuError
from ...module_utils._rocm.catalog.repositories import Key, Place, Repository
from ...module_utils._rocm.sources import keys
from ...module_utils._rocm.sources.downloads import NotThereError
from . import formats
from .files import DamagedError, File, path_of
from .formats import Entry
from .origin import DeniedError, Origin
from .signatures import Signer

_ABSENT = (NotThereError, DeniedError)
_FORMS = ("", ".gz", ".xz", ".bz2", ".zst")


@dataclass
class Index:
    place: Place
    signer: Signer
    entries: list[Entry]
    parts: list[File]  # of the index, still to be fetched
    # The parts that were read, by path, with the top one last. None: the copy must not have it.
    contents: dict[str, bytes | None]


class Catalog:
    def __init__(self, origin: Origin, folder: Path, scratch: Path) -> None:
        self._origin, self._folder, self._scratch = origin, folder, scratch
        self._signers: dict[Key, Signer] = {}
        self._indexes: dict[tuple[Place, Key], Index | NotThereError] = {}
        self.keys: dict[str, bytes | None] = {}  # what the copy is to have, by path

    def index(self, repository: Repository) -> Index:
        """From the first place that has one, as a host chooses."""
        signer, errors = self._signer(repository.key), []
        for place in repository.places:
            if (place, repository.key) not in self._indexes:
                self._indexes[place, repository.key] = self._read_index(place, signer)
            if isinstance(found := self._indexes[place, repository.key], Index):
                return found
            errors.append(found)
        raise errors[0]

    def held(self, place: Place) -> list[Entry]:
        """The packages that hosts can get from the copy now."""
        top, entries = self._folder / path_of(place.index_url), []
        with suppress(GpuError, OSError), formats.parsing(place.url):  # then it serves nobody
            if place.suite:
                for path in sorted(top.parent.glob("main/binary-amd64/Packages*"))[:1]:
                    entries = formats.deb_entries(place.url, formats.unpacked(path, path.name))
            else:
                primary = formats.repomd_files(place.url, top.read_bytes())["primary"]
                text = formats.unpacked(self._folder / primary.path, primary.path)
                entries = formats.rpm_entries(place.url, text)
        return [entry for entry in entries if (self._folder / entry.file.path).exists()]

    def _signer(self, key: Key) -> Signer:
        if key not in self._signers:
            path, fetched = path_of(key.url), self._origin.read(key.url)
            ours, named = self._folder / path, key._replace(url=self._origin.address(key.url))
            keyring = keys.keyring(named, fetched, [str(ours)])
            # Merged only where the copy knows more, such as a self-signature that Debian 13 needs.
            is_all = not ours.exists() or ours.read_bytes() == fetched
            self.keys[path] = fetched if is_all else keyring.encode()
            self._signers[key] = Signer(keys.pinned_fingerprint(named, fetched), keyring)
        return self._signers[key]

    def _read_index(self, place: Place, signer: Signer) -> Index | NotThereError:
        try:
            top = self._origin.read(place.index_url)
        except NotThereError as error:
            return error
        with formats.parsing(self._origin.address(place.index_url)):
            index = (self._apt if place.suite else self._dnf)(place, signer, top)
        index.contents[path_of(place.index_url)] = top
        return index

    def _apt(self, place: Place, signer: Signer, top: bytes) -> Index:
        suite = place.index_url.rpartition("/")[0]
        release = signer.signed_text(self._origin.address(place.index_url), top)
        found: dict[str, Path] = {}
        contents: dict[str, bytes | None] = {}
        failures: list[GpuError] = []
        for file in formats.release_files(suite, release):
            # AMD's CDN has served a stale Packages.gz beside a sound Packages for days. apt, like
            # us, takes the next form where one is missing.
            try:
                found[file.url] = self._part(file)
                contents[file.path] = found[file.url].read_bytes()
            except (*_ABSENT, DamagedError) as error:
                contents[file.path] = None
                failures.append(error)
        entries = []
        for arch in ("amd64", "all"):
            forms = (f"{suite}/main/binary-{arch}/Packages{form}" for form in _FORMS)
            if url := next((url for url in forms if url in found), None):
                entries += formats.deb_entries(place.url, formats.unpacked(found[url], url))
            elif arch == "amd64":
                raise failures[0] if failures else KeyError("main/binary-amd64/Packages")
        return Index(place, signer, entries, [], contents)

    def _dnf(self, place: Place, signer: Signer, top: bytes) -> Index:
        """Hosts trust the packages' own signatures. One on the index is checked and kept too."""
        signature = None
        with suppress(*_ABSENT):
            signature = self._origin.read(f"{place.index_url}.asc")
        if signature is not None:
            signer.check_detached(self._origin.address(place.index_url), top, signature)
        parts = formats.repomd_files(place.url, top)
        for part in parts.values():
            if part.url.rpartition("/")[0] != f"{place.url}/repodata":
                raise ValueError(f"{part.path} is outside repodata")
        primary = parts.pop("primary")
        found = self._part(primary)
        entries = formats.rpm_entries(place.url, formats.unpacked(found, primary.path))
        contents = {primary.path: found.read_bytes(), f"{path_of(place.index_url)}.asc": signature}
        return Index(place, signer, entries, list(parts.values()), contents)

    def _part(self, file: File) -> Path:
        if file.is_at(ours := self._folder / file.path):
            return ours
        place = self._scratch / file.path
        place.parent.mkdir(parents=True, exist_ok=True)
        self._origin.download(file, place)
        return place
