"""Find how a value was typed. Once loaded, 12:00:00 and 43200 are the same number."""

from __future__ import annotations

import json
import os
import re
from functools import lru_cache
from typing import NamedTuple

import yaml
from ansible import context
from ansible.errors import AnsibleError
from ansible.parsing import vault

try:
    from ansible._internal._datatag._tags import Origin
except ImportError:  # Before ansible-core 2.19, text has ansible_pos and numbers have nothing.
    Origin = None


class _Source(NamedTuple):
    path: str | None = None
    line: int | None = None
    column: int | None = None  # Only YAML's loader gives one.


def spelling(key: object, value: object) -> str | None:
    """The unquoted text that was read as `value`, a number or a boolean given under `key`."""
    # The value's own place also finds one that came through another variable.
    sources = (_source_of(value), _source_of(key))
    for node in (node for source in sources for node in _scalars_at(source)):
        if node.tag.endswith((":int", ":float", ":bool")):
            loaded = yaml.constructor.SafeConstructor().construct_object(node)
            if loaded == value and isinstance(loaded, bool) == isinstance(value, bool):
                return str(node.value)
    is_decimal = isinstance(value, int) and _is_in_json_or_ini(value, sources[0])
    return str(value) if is_decimal else None


def _source_of(loaded: object) -> _Source:
    if Origin is None:
        return _Source(*getattr(loaded, "ansible_pos", ()))
    origin = Origin.get_tag(loaded)
    return _Source(origin.path, origin.line_num, origin.col_num) if origin else _Source()


def _scalars_at(source: _Source) -> list[yaml.Node]:
    if not (source.line and source.column):
        return []
    place = (source.line, source.column)
    return [node for text in _texts(source.path) for node in _index(text).get(place, [])]


def _is_in_json_or_ini(number: int, source: _Source) -> bool:
    """Neither has another way to write a whole number, and Ansible notes no column in them."""
    if source.column:
        return False
    texts = [text for text in _texts(source.path) if source.path or _is_json(text)]
    return any(re.search(rf"(?<![\w.])(?<!\d:){number}(?![\w.:])", text) for text in texts)


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def _texts(path: str | None) -> list[str]:
    """What came from no file may be from --extra-vars, of which the last one wins."""
    if path and os.path.isabs(path):
        return [_read(path)]
    given = reversed(context.CLIARGS.get("extra_vars") or ())
    return [_read(text[1:]) if text.startswith("@") else text for text in given]


@lru_cache
def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            content = file.read()
        # Before ansible-core 2.19, a filter cannot reach the vault's passwords.
        if vault.is_encrypted(content) and hasattr(vault, "VaultSecretsContext"):
            secrets = vault.VaultSecretsContext.current().secrets
            content = vault.VaultLib(secrets).decrypt(content)
    except (OSError, ReferenceError, AnsibleError):
        return ""
    return content.decode(errors="replace")


@lru_cache
def _index(text: str) -> dict[tuple[int, int], list[yaml.Node]]:
    """Each scalar by its line and column. A key's place gives its value, or its list's items."""
    try:
        pending = [yaml.compose(text.encode(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))]
    except yaml.YAMLError:  # an INI file, or key=value
        return {}
    index: dict[tuple[int, int], list[yaml.Node]] = {}
    while pending:
        node = pending.pop()
        if isinstance(node, yaml.ScalarNode):
            index[_place(node)] = [node]
        elif isinstance(node, yaml.SequenceNode):
            pending += node.value
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                index[_place(key)] = value.value if value.id == "sequence" else [value]
                pending.append(value)
    return index


def _place(node: yaml.Node) -> tuple[int, int]:
    return node.start_mark.line + 1, node.start_mark.column + 1
