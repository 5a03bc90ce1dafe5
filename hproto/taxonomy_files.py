"""Reading taxonomy files: tables, ``parent child`` pairs, and nested YAML or JSON."""

import io
import json
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from hproto.taxonomy import MAX_DEPTH, MAX_LISTED, clean_name
from hproto.taxonomy_tables import (
    TITLE_ROWS,
    Names,
    Rows,
    drop_asides,
    is_heading,
    level_paths,
    parent_column,
    split_header,
)

MAX_BYTES = 20_000_000
MAX_ENTRIES = 2 * MAX_LISTED  # Rows, or names in a nested file: the classes and their groups.
MAX_CELLS = 5_000_000
TOO_DEEP = f"the tree is too deep; the limit is {MAX_DEPTH} levels"
TOO_LONG = (
    f"it has too many entries; the limit is {MAX_LISTED:,} classes, and {MAX_ENTRIES:,} with their groups"
)


def _text(file: Path) -> str:
    try:
        text = file.read_text(encoding="utf-8-sig")
        if "\0" not in text:
            return text
    except UnicodeDecodeError:
        pass
    raise ValueError("it is not UTF-8 text; save it as UTF-8 (in a spreadsheet, 'CSV UTF-8' or .xlsx)")


def _lines(text: str) -> list[str]:
    if (text := text.rstrip()).count("\n") > MAX_ENTRIES:
        raise ValueError(TOO_LONG)
    return text.split("\n")


def _rows(table: Iterable[Iterable[Any]]) -> Rows:
    rows = ([clean_name(str(cell)) for cell in row] for row in table)
    filled = {number: row for number, row in enumerate(rows, start=1) if any(row)}
    if not filled:
        raise ValueError("it is empty")
    return filled


def _pair_paths(rows: Rows) -> list[Names]:
    """The paths to the leaves from rows of (parent, child), below their root if they have just one."""
    groups = {parent for parent, child in rows.values() if child}
    parents: dict[str, str] = {}
    for number, (parent, child) in rows.items():
        if not parent and child not in groups:
            raise ValueError(f"{child!r} in row {number} has no parent; fill it in")
        if parent and child and parents.setdefault(child, parent) != parent:
            pairs = {tuple(row) for row in rows.values() if all(row)}
            swapped = len({first for first, _ in pairs}) == len(pairs)
            raise ValueError(
                f"{child!r} has two parents, {parents[child]!r} and {parent!r}"
                + ("; the pairs seem to be written 'child parent', not 'parent child'" if swapped else "")
            )
    names = dict.fromkeys(name for row in rows.values() for name in row if name)
    children = defaultdict(list)
    for name in names:
        children[parents.get(name)].append(name)
    roots = children[None]
    if len(roots) == len(parents) == len(groups) > 3:
        raise ValueError("no two pairs share a name, so this is a list rather than 'parent child' pairs")
    paths: dict[str, Names] = {root: (root,) if len(roots) > 1 else () for root in roots}
    reached = list(roots)
    for group in reached:
        if len(paths[group]) > MAX_DEPTH:
            raise ValueError(TOO_DEEP)
        paths |= {child: (*paths[group], child) for child in children[group]}
        reached += children[group]
    if stray := next((name for name in names if name not in paths), None):
        trail: dict[str, int] = {}
        while stray not in trail:
            trail[stray], stray = len(trail), parents[stray]
        cycle = [*list(trail)[trail[stray] :], stray]
        raise ValueError(f"the pairs form a cycle: {' > '.join(cycle[::-1][:MAX_DEPTH])}")
    return [paths[name] or (name,) for name in names if name not in groups]


def _refuse_hidden_pairs(paths: list[Names]) -> list[Names]:
    """Two levels whose groups are also classes of other groups are likely a deeper tree, written as pairs."""
    if all(len(path) <= 2 for path in paths):
        groups = {path[0] for path in paths}
        linked = [path[-1] for path in paths if path[-1] != path[0] and path[-1] in groups]
        advice = "If the file lists pairs, make it a table headed parent,child"
        if len(linked) > 1:
            raise ValueError(f"{linked[0]!r} and {linked[1]!r} are both groups and classes. {advice}")
        if linked:
            warnings.warn(f"the taxonomy has a group and a class named {linked[0]!r}. {advice}", stacklevel=2)
    return paths


def _table_paths(rows: Rows) -> list[Names]:
    header, rows = drop_asides(*split_header(rows))
    if (parent := parent_column(header)) is not None:
        return _pair_paths({number: [row[parent], row[1 - parent]] for number, row in rows.items()})
    return _refuse_hidden_pairs(level_paths(header, rows))


def _read_delimited(file: Path) -> list[Names]:
    text = _text(file)
    lines = _lines(text)
    unquoted = _lines(re.sub(r'"[^"\n]*"', "name", text))
    own = "\t" if file.suffix.lower() == ".tsv" else ","
    counts = {
        mark: sum(mark in line.strip(" \t") for line in unquoted) for mark in (own, ";", "\t", ",", "|")
    }
    separator = max(counts, key=counts.__getitem__)
    if counts[separator] < 2 or not any(separator in line for line in unquoted[:TITLE_ROWS]):
        separator = own  # The mark is part of a name, since the header lacks it.
    width = 1 + max(line.count(separator) for line in lines)
    if width * len(lines) > MAX_CELLS or width > 1000:
        raise ValueError(f"the table is too large; the limits are 1,000 columns and {MAX_CELLS:,} cells")
    options = {"dtype": object, "na_filter": False, "skip_blank_lines": False, "skipinitialspace": True}
    try:
        table = pd.read_csv(io.StringIO(text.rstrip()), sep=separator, names=range(width), **options)
    except pd.errors.ParserError as error:
        raise ValueError(f"a quotation mark is never closed ({error})") from error
    return _table_paths(_rows(table.fillna("").to_numpy()))


def _read_workbook(file: Path) -> list[Names]:
    try:
        with zipfile.ZipFile(file) as workbook:
            size = sum(part.file_size for part in workbook.infolist() if part.filename.endswith(".xml"))
        if size > MAX_BYTES:
            raise ValueError(f"unpacked it has {size:,} bytes, and the limit is {MAX_BYTES:,}; try CSV")
        options = {"header": None, "dtype": object, "na_filter": False, "engine": "openpyxl"}
        sheets = {name: sheet for name, sheet in pd.read_excel(file, None, **options).items() if sheet.size}
        name, sheet = next(iter(sheets.items()), (0, pd.DataFrame()))
        typed = pd.read_excel(file, name, engine_kwargs={"data_only": False}, **options)
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise ValueError(f"it is not an .xlsx workbook, or is damaged ({error})") from error
    if len(sheets) > 1:
        warnings.warn(f"only the first sheet of {file} is read: {name}", stacklevel=2)
    sheet = sheet.reindex_like(typed)
    lost = (sheet.isna() | (sheet == "")) & (typed != "")
    if lost.any(axis=None):
        raise ValueError(
            f"row {lost.any(axis=1).idxmax() + 1} has an error, or a formula with no value; type the name"
        )
    return _table_paths(_rows(sheet.fillna("").to_numpy()))


def _read_pairs(file: Path) -> list[Names]:
    lines = ("" if line.startswith("# ") else line.strip() for line in _lines(_text(file)))
    rows = _rows(re.split(r"\t+", line) if "\t" in line else line.split() for line in lines)
    for number, row in rows.items():
        if len(row) != 2:
            raise ValueError(
                f"line {number} ({' '.join(row)[:80]}) is not a 'parent child' pair. Put a tab between names "
                "that hold spaces, and '# ' before a title; save a table or a list as .csv or .tsv"
            )
    headed = sorted(cell.lower() for cell in next(iter(rows.values()))) == ["child", "parent"]
    return _table_paths(rows) if headed else _pair_paths(rows)


def _branches(node: Any, path: Names, listed: bool = False) -> Iterator[tuple[Names, bool]]:
    """Each class's path below a node, and whether it was a bare value. A mapping is a tuple of pairs."""
    place = " > ".join(path) or "the top"
    if len(path) > MAX_DEPTH:
        raise ValueError(TOO_DEEP)
    if isinstance(node, list) and node:
        for item in node:
            if isinstance(item, list) or not item:
                raise ValueError(f"a list under {place} has an entry with no name")
            yield from _branches(item, path, listed=True)
    elif isinstance(node, tuple) and node:
        fields = dict(node)
        if (
            isinstance(fields.get("name"), str)
            and len(fields) == len(node)
            and (listed or "children" in fields)
        ):
            others = [key for key, value in node if key != "children" and isinstance(value, list | tuple)]
            if others or any("parent" in key.lower() for key in fields):
                raise ValueError(f"{fields['name']!r} must list its members under the key 'children'")
            node = ((fields["name"], fields.get("children")),)
        for key, value in node:
            yield from _branches(value, (*path, clean_name(key)))
    elif isinstance(node, bool):
        yield from _branches(json.dumps(node), path, listed)
    elif node:
        if not listed and (not path or "," in node or is_heading(path[-1])):
            raise ValueError(f"under {place}, {node[:80]!r} is not a list of classes such as [cat, dog]")
        yield (*path, clean_name(node)), not listed
    elif path:
        yield path, False


def _nested_paths(tree: Any) -> list[Names]:
    paths = {}
    for path, bare in _branches(tree, ()):
        paths[path] = bare
        if len(paths) > MAX_LISTED:
            raise ValueError(TOO_LONG)
    if paths and all(paths.values()):
        raise ValueError(
            f"in '{': '.join(next(iter(paths))[-2:])}', either could be the class; "
            "list the classes under their group, such as 'mammal: [cat, dog]'"
        )
    return _refuse_hidden_pairs(list(paths))


def _read_json(file: Path) -> list[Names]:
    options: dict[str, Any] = dict.fromkeys(("parse_int", "parse_float", "parse_constant"), str)
    try:
        return _nested_paths(json.loads(_text(file), object_pairs_hook=tuple, **options))
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON: {error}") from error
    except RecursionError:
        raise ValueError(TOO_DEEP) from None


def _from_yaml(node: Any, is_value: bool = False) -> Any:
    """A YAML node in the shape that JSON is read in: names stay text, and repeated keys are all kept."""
    if isinstance(node, yaml.SequenceNode):
        return [_from_yaml(item) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        if not all(isinstance(key, yaml.ScalarNode) for key, _ in node.value):
            raise ValueError(f"a group near line {node.start_mark.line + 1} has a list for its name")
        return tuple((key.value, _from_yaml(value, is_value=True)) for key, value in node.value)
    return (
        None if node is None or (is_value and not node.style and node.value in ("~", "null")) else node.value
    )


def _read_yaml(file: Path) -> list[Names]:
    text, loader = _text(file), getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    depth = names = 0
    try:
        for event in yaml.parse(text, loader):  # The limits are checked before anything is built.
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            line = event.start_mark.line + 1
            if isinstance(event, yaml.AliasEvent):
                raise ValueError(f"line {line} has an alias, but a class stands in one place only")
            if isinstance(event, yaml.ScalarEvent):
                names += bool(event.value)
                if not event.style and event.end_mark.line >= line:
                    raise ValueError(f"a name runs on from line {line}; write 'group:' and '- class'")
            if depth > 2 * MAX_DEPTH + 2 or names > MAX_ENTRIES:
                raise ValueError(TOO_LONG if names > MAX_ENTRIES else TOO_DEEP)
        return _nested_paths(_from_yaml(yaml.compose(text, loader)))
    except yaml.YAMLError as error:
        raise ValueError(f"it is not valid YAML: {error}") from error


READERS = {
    ".csv": _read_delimited,
    ".tsv": _read_delimited,
    ".xlsx": _read_workbook,
    ".txt": _read_pairs,
    ".yml": _read_yaml,
    ".yaml": _read_yaml,
    ".json": _read_json,
}


def read_paths(file: Path) -> list[Names]:
    """The path of each class in a taxonomy file, in the file's order, each once."""
    if file.suffix.lower() not in READERS:
        raise ValueError(f"a taxonomy file ends in one of {', '.join(READERS)}")
    if (size := file.stat().st_size) > MAX_BYTES:
        raise ValueError(f"it has {size:,} bytes, and the limit is {MAX_BYTES:,}")
    paths = list(dict.fromkeys(READERS[file.suffix.lower()](file)))
    for path in paths:
        if not all(path) or "\n" in "".join(path):
            raise ValueError(
                f"a name in {' > '.join(path)[:200]!r} is empty or runs over a line, "
                "as after a stray quotation mark"
            )
    return paths
