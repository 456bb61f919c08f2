"""Find how a value was typed. Once loaded, 12:00:00 and 43200 are the same number."""

from __future__ import annotations

from functools import lru_cache

import yaml

try:
    from ansible._internal._datatag._tags import Origin
except ImportError:  # Before ansible-core 2.19, text has ansible_pos and numbers have nothing.
    Origin = None


def spelling(key: object, value: object) -> str | None:
    """The unquoted text that YAML read as `value`, a number or a boolean given under `key`."""
    # The value's own place also finds one that came through another variable.
    for node in (*_scalars_at(value), *_scalars_at(key)):
        if node.tag.endswith((":int", ":float", ":bool")):
            loaded = yaml.constructor.SafeConstructor().construct_object(node)
            if loaded == value and isinstance(loaded, bool) == isinstance(value, bool):
                return str(node.value)
    return None


def _scalars_at(loaded: object) -> list[yaml.Node]:
    if Origin is None:
        path, line, column = getattr(loaded, "ansible_pos", ("", 0, 0))
    elif origin := Origin.get_tag(loaded):
        path, line, column = origin.path, origin.line_num, origin.col_num
    else:
        return []
    return _index(path).get((line, column), []) if path else []


@lru_cache
def _index(path: str) -> dict[tuple[int, int], list[yaml.Node]]:
    """Each scalar by its line and column. A key's place gives its value, or its list's items."""
    try:
        with open(path, "rb") as file:
            pending = [yaml.compose(file, getattr(yaml, "CSafeLoader", yaml.SafeLoader))]
    except (OSError, yaml.YAMLError):  # --extra-vars, or an INI file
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
