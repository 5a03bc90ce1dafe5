"""Trees written as nested YAML or JSON."""

import json
import warnings
from collections.abc import Iterator
from typing import Any

import yaml

from hproto._support.names import clean_name
from hproto.taxonomy.limits import MAX_DEPTH, MAX_ENTRIES, TOO_DEEP, TOO_LONG, Names
from hproto.taxonomy.pairs import refuse_hidden_pairs
from hproto.taxonomy.tables import is_heading


def _branches(node: Any, path: Names, listed: bool = False) -> Iterator[tuple[Names, bool]]:
    """Each class's path below a node, and whether it was a bare value. A mapping is a tuple of pairs."""
    if len(path) > MAX_DEPTH:
        raise ValueError(TOO_DEEP)
    if isinstance(node, list) and node:
        for item in node:
            if isinstance(item, list) or item in (None, "", ()):
                raise ValueError(f"a list under {' > '.join(path) or 'the top'} has an entry with no name")
            yield from _branches(item, path, listed=True)
    elif isinstance(node, tuple) and node:
        fields = dict(node)
        if isinstance(fields.get("name"), str) and (listed or "children" in fields):
            others = [key for key, value in node if key != "children" and isinstance(value, list | tuple)]
            if others or len(fields) < len(node) or any("parent" in key.lower() for key in fields):
                raise ValueError(f"{fields['name']!r} must list its members under one key, 'children'")
            if not path and "children" not in fields and len(fields) > 1:
                raise ValueError(
                    f"{fields['name']!r} is a row of a table; nest the classes, or save it as CSV"
                )
            node = ((fields["name"], fields.get("children")),)
        for key, value in node:
            yield from _branches(value, (*path, clean_name(key)))
    elif isinstance(node, bool):
        yield from _branches(json.dumps(node), path, listed)
    elif node:
        if not listed and (not path or "," in node or is_heading(path[-1])):
            raise ValueError(
                f"under {' > '.join(path) or 'the top'}, {node[:80]!r} is not a list such as [cat, dog]"
            )
        yield (*path, clean_name(node)), not listed
    elif path:
        yield path, False


def _paths(tree: Any) -> list[Names]:
    paths = {}
    for path, bare in _branches(tree, ()):
        paths[path] = bare
        if len(paths) > MAX_ENTRIES:
            raise ValueError(TOO_LONG)
    if lone := [": ".join(path[-2:]) for path, bare in paths.items() if bare]:
        advice = "list the classes under their group, such as 'mammal: [cat, dog]'"
        if len(lone) == len(paths):
            raise ValueError(f"in {lone[0]!r}, either could be the class; {advice}")
        warnings.warn(f"the taxonomy's {lone[0]!r} is read as a group and its class; {advice}", stacklevel=2)
    return refuse_hidden_pairs(list(paths))


def json_paths(text: str) -> list[Names]:
    """The path of each class in nested JSON. Numbers stay as they are written."""
    try:
        return _paths(
            json.loads(text, object_pairs_hook=tuple, parse_int=str, parse_float=str, parse_constant=str)
        )
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON: {error}") from error
    except RecursionError:
        raise ValueError(TOO_DEEP) from None


def _like_json(node: Any, is_value: bool = False) -> Any:
    """A YAML node in the shape that JSON is read in: names stay text, and repeated keys are all kept."""
    if isinstance(node, yaml.SequenceNode):
        return [_like_json(item) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        if not all(isinstance(key, yaml.ScalarNode) for key, _ in node.value):
            raise ValueError(f"a group near line {node.start_mark.line + 1} has a list for its name")
        return tuple((key.value, _like_json(value, is_value=True)) for key, value in node.value)
    if node is None or (is_value and not node.style and node.value in ("~", "null")):
        return None
    return node.value


def yaml_paths(text: str) -> list[Names]:
    """The path of each class in nested YAML. Names such as ``no`` and ``1.10`` stay as they are written."""
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    depth = names = 0
    try:
        events: Iterator[Any] = yaml.parse(text, loader)
        for event in events:  # The limits are checked before anything is built.
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            line, last_line = event.start_mark.line + 1, event.end_mark.line + 1
            if isinstance(event, yaml.AliasEvent):
                raise ValueError(f"line {line} has an alias, but a class stands in one place only")
            if isinstance(event, yaml.ScalarEvent):
                names += bool(event.value)
                if event.style in ("|", ">") or (not event.style and last_line > line):
                    raise ValueError(f"a name runs on from line {line}; write 'group:' and '- class'")
            if depth > 2 * MAX_DEPTH + 2 or names > MAX_ENTRIES:
                raise ValueError(TOO_LONG if names > MAX_ENTRIES else TOO_DEEP)
        return _paths(_like_json(yaml.compose(text, loader)))
    except yaml.YAMLError as error:
        raise ValueError(f"it is not valid YAML: {error}") from error
