"""Read apt's and dnf's indexes. Every path in them goes through `below`."""

from __future__ import annotations

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from ...module_utils._base.errors import GpuError
from ...module_utils._system.commands import run
from ...module_utils._system.packages import Package, relation_names
from .files import File, below

_UNPACKERS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".xz": lzma.decompress,
    ".bz2": bz2.decompress,
}
_ALGORITHMS = {"sha": "sha1", **{f"sha{bits}": f"sha{bits}" for bits in (1, 224, 256, 384, 512)}}
_XML_BASE = "{http://www.w3.org/XML/1998/namespace}base"


class Entry(NamedTuple):
    package: Package
    file: File
    needs: list[list[str]]  # each is a list of alternatives
    provides: list[str]


@contextmanager
def parsing(url: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, ValueError, SyntaxError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise GpuError(
            f"{url} is not an index that can be read ({error!r}). Check where the copy is taken "
            "from, and that no proxy answers in its place."
        ) from None


def unpacked(place: Path, name: str) -> str:
    if name.endswith(".zst"):
        return run("zstd", "--decompress", "--stdout", str(place))
    unpack = _UNPACKERS.get(Path(name).suffix, bytes)
    return unpack(place.read_bytes()).decode(errors="replace")


def release_files(suite_url: str, release: str) -> list[File]:
    """Those that apt may ask for on a host with our sources file."""
    rows = next(_stanzas(release), {})["SHA256"].strip().splitlines()
    return [
        File(below(suite_url, path), int(size), "sha256", digest.lower())
        for digest, size, path in map(str.split, rows)
        if re.match("main/(binary-amd64|binary-all|i18n)/", path)
    ]


def deb_entries(url: str, packages: str) -> list[Entry]:
    return [_deb(url, fields) for fields in _stanzas(packages)]


def _deb(url: str, fields: dict[str, str]) -> Entry:
    def relations(*names: str) -> str:
        return " ".join(", ".join(fields.get(name, "") for name in names).split())

    requires = relations("Pre-Depends", "Depends")
    package = Package(
        fields["Package"],
        fields["Version"],
        maker=fields.get("Maintainer", ""),
        requires=requires,
        recommends=relations("Recommends"),
    )
    file = File(
        below(url, fields["Filename"]), int(fields["Size"]), "sha256", fields["SHA256"].lower()
    )
    needs = list(filter(None, map(relation_names, requires.split(","))))
    return Entry(package, file, needs, relation_names(relations("Provides")))


def _stanzas(text: str) -> Iterator[dict[str, str]]:
    for stanza in re.split(r"\n\s*\n", text):
        if fields := re.findall(r"^([\w-]+):(.*(?:\n[ \t].*)*)", stanza, re.M):
            yield {name: value.strip() for name, value in fields}


def repomd_files(url: str, repomd: bytes) -> dict[str, File]:
    """By their type, such as primary."""
    return {
        data.attrib["type"]: _rpm_file(url, data, _child(data, "size").text or "")
        for data in ElementTree.fromstring(repomd).iterfind("{*}data")
    }


def rpm_entries(url: str, primary: str) -> list[Entry]:
    packages = ElementTree.fromstring(primary).iterfind("{*}package")
    return [
        _rpm(url, each) for each in packages if each.findtext("{*}arch") in ("x86_64", "noarch")
    ]


def _rpm(url: str, element: ElementTree.Element) -> Entry:
    def names(kind: str) -> list[str]:
        return [entry.attrib["name"] for entry in element.iterfind(f"{{*}}format/{{*}}{kind}/*")]

    package = Package(
        element.findtext("{*}name", ""),
        "{ver}-{rel}".format_map(_child(element, "version").attrib),
        maker=" ".join(element.findtext(tag, "") for tag in ("{*}format/{*}vendor", "{*}packager")),
        requires=",".join(names("requires")),
        recommends=",".join(names("recommends")),
    )
    file = _rpm_file(url, element, _child(element, "size").attrib["package"])
    paths = [path.text or "" for path in element.iterfind("{*}format/{*}file")]
    return Entry(package, file, list(map(_rpm_need, names("requires"))), names("provides") + paths)


def _rpm_need(need: str) -> list[str]:
    """Every name in a rich dependency, such as (a >= 1 or b), counts as an alternative."""
    if not need.startswith("("):
        return [need]
    words = re.sub(r"[<>=]+ [^\s)]+", "", need)
    names = re.findall(r"[^\s()]+(?:\([^\s()]*\))*", words)
    return [name for name in names if not re.fullmatch("and|or|if|else|with(out)?|unless", name)]


def _rpm_file(url: str, element: ElementTree.Element, size: str) -> File:
    location, checksum = _child(element, "location"), _child(element, "checksum")
    # xml:base would send the hosts to another server.
    path = location.get(_XML_BASE, "") + location.attrib["href"]
    algorithm = _ALGORITHMS[checksum.attrib["type"]]
    return File(below(url, path), int(size), algorithm, (checksum.text or "").strip().lower())


def _child(element: ElementTree.Element, name: str) -> ElementTree.Element:
    if (found := element.find(f"{{*}}{name}")) is None:
        raise KeyError(name)
    return found
