"""Switch other tools' ROCm sources and pins off and on again, line by line. Pure.

A line that is switched off gets a prefix that makes it a comment. Where it also served another
repository, a marked line with only that one goes before it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import urlsplit

_OFF = "#gpufleet-off# "
_INSTEAD = "#gpufleet-instead: the next line#\n"
# By AMD's layout rather than its host name, so that mirrors are found too.
_ROCM_URL = re.compile(
    r"/rocm/(apt|yum|centos\d|el\d|rhel\d|packages|core/packages)"
    r"|/(amdgpu|graphics)/[^/\s]+/(ubuntu|el/|rhel/)"
)
_ROCM_COMPONENT = re.compile(r"thirdparty/amd-rocm")
_ROCM_PIN = re.compile(
    r"^Pin:.*(repo\.radeon\.com|repo\.amd\.com|AMD ROCm|thirdparty/amd-rocm)", re.I | re.M
)
_DISABLED = re.compile(r"^\s*enabled\s*[:=]\s*(no|false|off|0)\s*$", re.I | re.M)
_ONE_LINE = re.compile(r"(\s*deb(?:-src)?\s+(?:\[([^]]*)\]\s*)?)(\S+)\s+(\S+)([^#]*)")
_FIELD = re.compile(r"^([\w-]+):(.*\n?(?:(?:#.*\n)*[ \t]+\S.*\n?)*)", re.M)


class Entry(NamedTuple):
    """One enabled apt source."""

    url: str
    suite: str
    keys: tuple[str, ...]

    @property
    def identity(self) -> tuple[str | None, str, str]:
        """apt refuses to work at all while two entries that agree in this name different keys."""
        parts = urlsplit(self.url.strip('"'))
        return parts.netloc.rpartition("@")[2], parts.path.rstrip("/"), self.suite


def without_rocm(path: str, text: str) -> str:
    """The text of a sources or preferences file, with what serves ROCm switched off."""
    if "/apt/preferences" in path:
        return "".join(_off(part) if _ROCM_PIN.search(part) else part for part in _stanzas(text))
    if path.endswith(".repo"):
        return "".join(map(_section_without_rocm, re.split(r"^(?=\[)", text, flags=re.M)))
    if path.endswith(".sources"):
        return "".join(map(_stanza_without_rocm, _stanzas(text)))
    return "".join(map(_line_without_rocm, _lines(text)))


def restored(text: str) -> str:
    text = re.sub(rf"^{re.escape(_INSTEAD)}.*\n", "", text, flags=re.M)
    return re.sub(rf"^{re.escape(_OFF)}", "", text, flags=re.M)


def entries(path: str, text: str) -> Iterator[Entry]:
    if path.endswith(".list"):
        for match in filter(None, map(_ONE_LINE.match, _lines(text))):
            keys = re.findall(r"signed-by=(\S+)", match[2] or "", re.I)
            yield Entry(match[3], match[4], tuple(",".join(keys).split(",")) if keys else ())
    elif path.endswith(".sources"):
        for stanza in _stanzas(text):
            urls, suites, keys = (_words(stanza, name) for name in ("uris", "suites", "signed-by"))
            if not _DISABLED.search(stanza):
                yield from (Entry(url, suite, tuple(keys)) for url in urls for suite in suites)


def _line_without_rocm(line: str) -> str:
    match = _ONE_LINE.match(line)
    if not match:
        return line
    start, _options, url, suite, rest = match.groups()
    others = [word for word in rest.split() if not _ROCM_COMPONENT.search(word)]
    if _ROCM_URL.search(url) or (rest.split() and not others):
        return _off(line)
    if others == rest.split():
        return line
    return _replaced(line, f"{start}{url} {suite} {' '.join(others)}")


def _stanza_without_rocm(stanza: str) -> str:
    if _DISABLED.search(stanza):
        return stanza
    for name, pattern in (("uris", _ROCM_URL), ("components", _ROCM_COMPONENT)):
        words = _words(stanza, name)
        others = [word for word in words if not pattern.search(word)]
        if words and not others:
            return _off(stanza)
        if others != words:
            field = next(m for m in _FIELD.finditer(stanza) if m[1].lower() == name)
            kept = _replaced(field[0], f"{field[1]}: {' '.join(others)}")
            stanza = stanza[: field.start()] + kept + stanza[field.end() :]
    return stanza


def _section_without_rocm(section: str) -> str:
    active = re.sub(r"^\s*([#;]|gpgkey|name).*", "", section, flags=re.M)
    return _off(section) if _ROCM_URL.search(active) and not _DISABLED.search(active) else section


def _words(stanza: str, name: str) -> list[str]:
    values = (field[2] for field in _FIELD.finditer(stanza) if field[1].lower() == name)
    return re.sub(r"^#.*", "", next(values, ""), flags=re.M).split()


def _stanzas(text: str) -> list[str]:
    return re.split(r"(?<=\n)(?=[ \t\r]*\n)", text)


def _lines(text: str) -> list[str]:
    return re.findall(r".*\n|.+", text)


def _off(text: str) -> str:
    return re.sub(r"^(?=[ \t]*[^\s#])", _OFF, text, flags=re.M)


def _replaced(text: str, instead: str) -> str:
    """The new line goes first, as the old one may end the file without a newline."""
    return f"{_INSTEAD}{instead}\n{_off(text)}"
