"""YAML, JSON and Newick as edges, or as a table where they hold records."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import yaml

from hproto._support.names import clean_name
from hproto.taxonomy.columns import LEVELS, PATH_MARK, Column
from hproto.taxonomy.edges import Edges
from hproto.taxonomy.limits import TOO_DEEP, Names, check_table_size, check_tree_size
from hproto.taxonomy.tables import Table

NESTED = (".json", ".yml", ".yaml", ".nwk", ".newick", ".tre", ".tree")


def _text(value: Any) -> str:
    """A plain value as text. Null, a list and a mapping have none."""
    return json.dumps(value) if isinstance(value, bool) else clean_name(value) if type(value) is str else ""


def _nodes(node: Any, path: Names, listed: bool = False) -> Iterator[Names]:
    """The path of every node below this one. A mapping is a tuple of pairs, so that a key may come twice."""
    if isinstance(node, list):
        for item in node:
            yield from _nodes(item if isinstance(item, tuple) else ((_text(item), None),), path, listed=True)
    elif isinstance(node, tuple):
        fields = {key.lower(): value for key, value in node}
        name = next(filter(None, map(_text, map(fields.get, ("name", "label", "title", "value")))), "")
        if (name and (listed or "children" in fields)) or (listed and "children" in fields):
            nested = {key for key, value in fields.items() if isinstance(value, list | tuple)}
            if nested - {"children"} or len(fields) < len(node) or "parent" in " ".join(fields):
                raise ValueError(f"{name!r} must list its members under one key, 'children'")
            node = ((name, fields.get("children")),)
        for key, value in node:
            parts = PATH_MARK.split(clean_name(key))
            yield from ((*path, *parts[: end + 1]) for end in range(len(parts)))
            yield from _nodes(value, (*path, *parts))
    elif text := _text(node):
        raise ValueError(f"{' > '.join([*path, text])[:200]!r} ends in no list; write 'pet: [cat, dog]'")


def _is_record(node: Any) -> bool:
    """Whether a node is a row of a table. One that holds lists must also have the keys of two levels."""
    if not isinstance(node, tuple) or "children" in dict(node) or not any(_text(value) for _, value in node):
        return False
    plain = [key for key, value in node if not isinstance(value, list | tuple)]
    return len(plain) == len(node) > 1 or sum(Column(key).kind in LEVELS for key in plain) > 1


def _column_lists(node: Any) -> list[Column]:
    """The columns of a mapping of equally long lists, as pandas writes a table. Empty if it holds groups."""
    if not isinstance(node, tuple) or not all(isinstance(value, list) for _, value in node):
        return []
    lengths = {len(value) for _, value in node}
    if len(node) < 2 or len(lengths) > 1 or any(type(item) is tuple for _, value in node for item in value):
        return []
    columns = [Column(key, tuple(map(_text, value))) for key, value in node]
    kinds = {
        column.kind for column in columns if column.words not in ("root", "leaf")
    }  # These may be groups.
    repeats = any(column.size < sum(map(bool, column.cells)) for column in columns)
    if ("class" in kinds and kinds & {"group", "id"}) or (repeats and kinds == {"group"}):
        return columns
    if all(column.heading.isdigit() for column in columns):
        # Numbered lists may be rows, as in {"0": ["n01440764", "tench"]}: pairs, or ids beside names.
        places = zip(*(column.cells for column in columns), strict=True)
        are_ids = {all(re.search(r"\d", cell) for cell in place) for place in places}
        if lengths == {2} or are_ids == {True, False}:
            advice = "Write a table headed group,class, or give the groups names in place of numbers"
            raise ValueError(f"each numbered list may be one class's id and names, and not a group. {advice}")
    if repeats:
        advice = "Head them as in {'group': [...], 'class': [...]}, or list each class of a group once"
        raise ValueError(f"its lists are equally long and repeat names, so they may be columns. {advice}")
    return []


def _table_or_edges(document: Any) -> Table | Edges:
    """A document's records or nodes. They may stand under one key, beside facts such as a version."""
    records = document
    if isinstance(document, tuple) and "children" not in dict(document):
        lists = tuple((key, value) for key, value in document if not _text(value))
        if len(lists) == 1 and isinstance(lists[0][1], list) and all(type(n) is tuple for n in lists[0][1]):
            document, records = lists, lists[0][1]
        if columns := _column_lists(lists[0][1] if len(lists) == 1 else lists):
            check_table_size(len(columns[0].cells), len(columns))
            return dict(enumerate(map(list, zip(*((c.heading, *c.cells) for c in columns), strict=True))))
        records = dict(document).get("categories", records)  # COCO has its images and annotations too.
    if isinstance(records, list) and records and all(map(_is_record, records)):
        header = list(dict.fromkeys(key for record in records for key, _ in record))
        check_table_size(len(records), len(header))
        rows = ([_text(record.get(key)) for key in header] for record in map(dict, records))
        return dict(enumerate([header, *rows]))
    if isinstance(document, list) and (mark := Column("", tuple(map(_text, document))).other_path_mark()):
        raise ValueError(
            f"its names may be paths; replace each {mark} with ' > ', or list them under a group"
        )
    edges = {}
    for path in _nodes(document, ()):
        edges[path] = (path[:-1], path, path[-1])
        check_tree_size(len(edges), len(path))
    return list(edges.values())


def _like_json(node: Any, is_value: bool = False) -> Any:
    """A YAML node in the shape that JSON is read in: names stay text, and repeated keys are all kept."""
    if isinstance(node, yaml.SequenceNode):
        return [_like_json(item) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        return tuple((_text(key.value), _like_json(value, is_value=True)) for key, value in node.value)
    return None if not node or (is_value and not node.style and node.value in ("~", "null")) else node.value


def _yaml(text: str) -> Any:
    loader, brackets, names = getattr(yaml, "CBaseLoader", yaml.BaseLoader), 0, 0
    events: Iterator[Any] = yaml.parse(text, loader)
    for event in events:  # The limits are checked before anything is built.
        brackets += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        line, last_line = event.start_mark.line + 1, event.end_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            raise ValueError(f"line {line} has an alias, but a class stands in one place only; write it out")
        if isinstance(event, yaml.ScalarEvent):
            names += bool(event.value)
            if event.style in ("|", ">") or (not event.style and last_line > line):
                raise ValueError(f"a name runs on from line {line}; write 'group:' and '- class'")
        check_tree_size(names, brackets // 2 - 1)
    return _like_json(yaml.compose(text, loader))


def _newick(text: str) -> Edges:
    """The edges of a Newick tree. An inner node with no label, or only a support value, is given a number."""
    import newick  # Only here, so that a machine that only trains can do without it.

    depths = accumulate(1 if bracket == "(" else -1 for bracket in re.findall("[()]", text))
    check_tree_size(text.count(",") + text.count("("), max(depths, default=0))
    try:
        (root,) = newick.loads(text, strip_comments=True)
    except ValueError as error:
        raise ValueError(f"it is not one Newick tree such as \"((cat,'sea lion'),owl);\": {error}") from error
    edges: Edges = []
    for number, node in enumerate(root.walk()):
        name = clean_name(node.unquoted_name or "")
        unnamed = node.descendants and re.fullmatch(r"[\d./]*", name)
        edges.append((node.ancestor or "", node, f"clade {number}" if unnamed else name))
    return edges


def nested_tree(text: str, suffix: str) -> Table | Edges:
    """The tree in the text of a file. Names such as ``no`` and ``1.10`` stay as they are written."""
    try:
        if suffix == ".json":
            return _table_or_edges(json.loads(text, object_pairs_hook=tuple, parse_int=str, parse_float=str))
        return _table_or_edges(_yaml(text)) if suffix in (".yml", ".yaml") else _newick(text)
    except (json.JSONDecodeError, yaml.YAMLError) as error:
        raise ValueError(f"it is not valid {suffix[1:].upper()}; correct this: {error}") from error
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
