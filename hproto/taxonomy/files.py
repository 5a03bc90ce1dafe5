"""Reading a taxonomy file: its format, its limits, and its cells as text."""

import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from hproto._support.names import clean_name, loose_name
from hproto.taxonomy.limits import MAX_ENTRIES, TOO_LONG, Names
from hproto.taxonomy.nested import json_paths, yaml_paths
from hproto.taxonomy.pairs import pair_paths
from hproto.taxonomy.tables import TITLE_ROWS, Rows, is_heading, table_paths

MAX_BYTES = 20_000_000
MAX_COLUMNS = 1000
MAX_CELLS = 5_000_000


def _text(file: Path) -> str:
    advice = "it is not UTF-8 text; save it as UTF-8 (in a spreadsheet, 'CSV UTF-8' or .xlsx)"
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(advice) from None
    if "\0" in text:
        raise ValueError(advice)
    return re.sub(r"(?m)^```\w*$", "", text).rstrip()  # A Markdown fence, pasted with the text, is no class.


def _lines(text: str) -> list[str]:
    if text.count("\n") > MAX_ENTRIES:
        raise ValueError(TOO_LONG)
    return text.split("\n")


def _rows(table: Iterable[Iterable[Any]]) -> Rows:
    rows = ([clean_name(str(cell)) for cell in row] for row in table)
    filled = {number: row for number, row in enumerate(rows, start=1) if any(row)}
    if not filled:
        raise ValueError("it is empty")
    return filled


def _separator(text: str, usual: str) -> str:
    """The mark found in the most rows, unless the rows at the top, and so the header, lack it."""
    lines = _lines(re.sub(r'"[^"\n]*"', "name", text))
    counts = {mark: sum(mark in line.strip(" \t") for line in lines) for mark in (usual, ";", "\t", ",", "|")}
    mark = max(counts, key=counts.__getitem__)
    top = [line for line in lines if line.strip()][:TITLE_ROWS]
    return mark if counts[mark] > 1 and any(mark in line for line in top) else usual


def _read_delimited(file: Path) -> list[Names]:
    text = _text(file)
    lines, separator = _lines(text), _separator(text, "\t" if file.suffix.lower() == ".tsv" else ",")
    width = 1 + max(line.count(separator) for line in lines)
    if width > MAX_COLUMNS or width * len(lines) > MAX_CELLS:
        raise ValueError(f"it is too large; the limits are {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells")
    options = {"dtype": object, "na_filter": False, "skip_blank_lines": False, "skipinitialspace": True}
    try:
        table = pd.read_csv(io.StringIO(text), sep=separator, names=range(width), **options)
    except pd.errors.ParserError as error:
        raise ValueError(f"a quotation mark is never closed ({error})") from error
    return table_paths(_rows(table.fillna("").to_numpy()))


def _read_workbook(file: Path) -> list[Names]:
    options = {"header": None, "dtype": object, "na_filter": False, "engine": "openpyxl"}
    try:
        with zipfile.ZipFile(file) as workbook:
            size = sum(part.file_size for part in workbook.infolist() if part.filename.endswith(".xml"))
        if size > MAX_BYTES:
            raise ValueError(f"unpacked it has {size:,} bytes, and the limit is {MAX_BYTES:,}; try CSV")
        sheets = {name: sheet for name, sheet in pd.read_excel(file, None, **options).items() if sheet.size}
        name = max(sheets, key=lambda name: sheets[name].shape[1] > 1, default=0)
        formulas = pd.read_excel(file, name, engine_kwargs={"data_only": False}, **options)
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise ValueError(f"it is not an .xlsx workbook, or is damaged ({error})") from error
    if len(sheets) > 1:
        warnings.warn(f"of the sheets in {file}, only {name!r} is read", stacklevel=2)
    sheet = sheets.get(name, formulas).reindex_like(formulas).fillna("")
    if (lost := ((sheet == "") & (formulas != "")).any(axis=1)).any():
        raise ValueError(f"row {lost.idxmax() + 1} has an error, or a formula with no value; type the name")
    paths = table_paths(_rows(sheet.to_numpy()))
    converted = {str(cell) for cell in sheet.to_numpy().flat if type(cell) not in (str, int)}
    if doubtful := [name for path in paths for name in path if name in converted]:
        warnings.warn(
            f"{file} holds {doubtful[0]!r} as a value, perhaps not as it was typed; format it as text",
            stacklevel=2,
        )
    return paths


def _read_pairs(file: Path) -> list[Names]:
    lines = ("" if line.startswith("# ") else line.strip() for line in _lines(_text(file)))
    rows = _rows(re.split(r"\t+", line) if "\t" in line else line.split() for line in lines)
    for number, row in rows.items():
        if len(row) != 2:
            raise ValueError(
                f"line {number} ({' '.join(row)[:80]}) is not a 'parent child' pair. Put a tab between names "
                "that hold spaces, and '# ' before a title; save a table or a list as .csv or .tsv"
            )
    first, *others = rows.values()
    if all(map(is_heading, first)) and set(first).isdisjoint(name for row in others for name in row):
        return table_paths(rows)
    if others and len({name for row in rows.values() for name in row}) == 2 * len(rows):
        raise ValueError("no two pairs share a name, so this is a list rather than 'parent child' pairs")
    return pair_paths({number: (parent, child) for number, (parent, child) in rows.items()})


READERS: dict[str, Callable[[Path], list[Names]]] = {
    ".csv": _read_delimited,
    ".tsv": _read_delimited,
    ".xlsx": _read_workbook,
    ".txt": _read_pairs,
    ".yml": lambda file: yaml_paths(_text(file)),
    ".yaml": lambda file: yaml_paths(_text(file)),
    ".json": lambda file: json_paths(_text(file)),
}


def _check_names(paths: list[Names]) -> None:
    """Refuse the slips that would still make a tree, but not the one meant."""
    for path in paths:
        if not all(path) or "\n" in "".join(path):
            raise ValueError(
                f"a name in {' > '.join(path)[:200]!r} is empty or holds a line break; "
                "remove the break, or close the quotation mark before it"
            )
    parents = dict.fromkeys(path[:-1] for path in paths)
    spellings: dict[Names, str] = {}
    for *above, name in dict.fromkeys(path[: end + 1] for path in parents for end in range(len(path))):
        if (other := spellings.setdefault((*above, loose_name(name)), name)) != name:
            raise ValueError(f"the groups {other!r} and {name!r} look like one; spell them alike, or apart")


def read_paths(file: Path) -> list[Names]:
    """The path of each class in a taxonomy file, in the file's order, each once."""
    if file.suffix.lower() not in READERS:
        raise ValueError(f"a taxonomy file ends in one of {', '.join(READERS)}")
    if (size := file.stat().st_size) > MAX_BYTES:
        raise ValueError(f"it has {size:,} bytes, and the limit is {MAX_BYTES:,}")
    paths = list(dict.fromkeys(READERS[file.suffix.lower()](file)))
    _check_names(paths)
    return paths
