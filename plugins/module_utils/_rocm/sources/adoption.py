"""What amdgpu-install, AMD's manual steps or Puppet left: take it over, or hand it back."""

from __future__ import annotations

import os
import stat
from glob import glob
from pathlib import Path
from urllib.parse import urlsplit

from ..._system.files import replace_file
from . import files
from .other_sources import Entry, entries, restored, without_rocm

_SOURCES = {
    "apt": (
        "/etc/apt/sources.list",
        "/etc/apt/sources.list.d/*.list",
        "/etc/apt/sources.list.d/*.sources",
    ),
    "dnf": ("/etc/yum.repos.d/*.repo",),
}
_PINS = {"apt": ("/etc/apt/preferences", "/etc/apt/preferences.d/*"), "dnf": ()}
_GLOBAL_KEYS = ("/etc/apt/trusted.gpg.d/*rocm*", "/etc/apt/trusted.gpg.d/amdgpu*")
_AMD_HOSTS = ("repo.radeon.com", "repo.amd.com", "stable.repo.amd.com")
_KEY_OFF = ".gpufleet.disabled"  # apt passes over this ending without a word
_BYTEWISE = "latin-1"  # so that every byte which is not ours is written back as it was


class Leftovers:
    """Read once. `sources` and `pins` have, for each file that serves ROCm, its text without it."""

    def __init__(self, manager: str, root: str = "") -> None:
        self.root = root
        self._sources = self._read(_SOURCES[manager], manager)
        self._pins = self._read(_PINS[manager], manager)
        self.sources, self.pins = _switched_off(self._sources), _switched_off(self._pins)

    def _read(self, patterns: tuple[str, ...], manager: str) -> dict[str, str]:
        ours = [self.root + path for path in files.all_source_paths(manager)]
        return {
            path: Path(path).read_bytes().decode(_BYTEWISE)
            for path in self._find(*patterns)
            if path not in ours and os.path.isfile(path) and not _is_ignored(path)
        }

    def _find(self, *patterns: str) -> list[str]:
        return sorted(path for pattern in patterns for path in glob(self.root + pattern))

    @property
    def enabled(self) -> list[Entry]:
        return [entry for path, text in self._sources.items() for entry in entries(path, text)]

    @property
    def keys(self) -> list[str]:
        """The key files that only the ROCm sources need. AMD's other repositories share them."""
        once = {e for path, text in self._sources.items() for e in entries(path, restored(text))}
        staying = {
            entry
            for path, text in {**self._sources, **self.sources}.items()
            for entry in entries(path, text)
        }
        going = once - staying
        named = {key for entry in going for key in entry.keys if key.startswith("/etc/")}
        found = {self.root + key for key in named if "/trusted.gpg" not in key}
        hosts = {*_AMD_HOSTS, *(urlsplit(entry.url).hostname for entry in going)}
        if going and not any(urlsplit(e.url).hostname in hosts for e in staying if not e.keys):
            found.update(self._find(*_GLOBAL_KEYS))
        found -= {self.root + key for entry in staying for key in entry.keys}
        ours = {self.root + path for path in files.all_source_paths("apt")}
        return sorted(p for p in found - ours if os.path.isfile(p) and not p.endswith(_KEY_OFF))

    @property
    def to_restore(self) -> dict[str, str]:
        texts = {**self._pins, **self._sources}
        return {path: restored(text) for path, text in texts.items() if restored(text) != text}

    @property
    def keys_to_restore(self) -> list[str]:
        named = {
            self.root + key + _KEY_OFF
            for path, text in self._sources.items()
            for entry in entries(path, restored(text))
            for key in entry.keys
        }
        found = {*filter(os.path.isfile, named), *self._find(f"/etc/apt/trusted.gpg.d/*{_KEY_OFF}")}
        return sorted(path.removesuffix(_KEY_OFF) for path in found)

    def adopt(self, *, check_mode: bool) -> list[files.FileChange]:
        """Sources before their keys, so that apt works at every moment."""
        keys = self.keys
        changes = self._rewrite({**self.sources, **self.pins}, check_mode)
        return changes + [_rename(key, key + _KEY_OFF, check_mode) for key in keys]

    def hand_back(self, *, check_mode: bool) -> list[files.FileChange]:
        changes = [_rename(key + _KEY_OFF, key, check_mode) for key in self.keys_to_restore]
        return changes + self._rewrite(self.to_restore, check_mode)

    def _rewrite(self, texts: dict[str, str], check_mode: bool) -> list[files.FileChange]:
        for path, text in {} if check_mode else texts.items():
            status = os.stat(path)
            mode, owner = stat.S_IMODE(status.st_mode), (status.st_uid, status.st_gid)
            replace_file(os.path.realpath(path), text.encode(_BYTEWISE), mode, owner)
        before = {**self._pins, **self._sources}
        return [files.FileChange(path, before[path], text) for path, text in texts.items()]

    def rehearse(self, stage: str) -> None:
        """Put the files into a rehearsal's folder as they would be without ROCm."""
        for path, text in {**self.sources, **self.pins}.items():
            os.makedirs(os.path.dirname(stage + path), exist_ok=True)
            replace_file(stage + path, text.encode(_BYTEWISE), 0o600)


def other_key_copies() -> list[str]:
    """Where AMD's instructions and amdgpu-install put the key."""
    patterns = (*_GLOBAL_KEYS, "/etc/apt/keyrings/rocm*", "/etc/amdgpu-install/rocm.gpg.key")
    return sorted(path for pattern in patterns for path in glob(pattern))


def _switched_off(texts: dict[str, str]) -> dict[str, str]:
    after = {path: without_rocm(path, text) for path, text in texts.items()}
    return {path: text for path, text in after.items() if text != texts[path]}


def _is_ignored(path: str) -> bool:
    """apt reads the preferences files that have no ending, or `.pref`."""
    name = os.path.basename(path)
    return "/preferences.d/" in path and (
        "~" in name or os.path.splitext(name)[1] not in ("", ".pref")
    )


def _rename(old: str, new: str, check_mode: bool) -> files.FileChange:
    if not check_mode:
        os.replace(old, new)
    return files.FileChange("key", f"{old}\n", f"{new}\n")
