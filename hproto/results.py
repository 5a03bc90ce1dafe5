"""``results.csv``: one row for each finished run of a sweep."""

import csv
import io
import math
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from hproto._support.files import atomic
from hproto._support.spreadsheets import restore, to_csv
from hproto.experiment.records import PRUNING, RECORD, read_record, table_row
from hproto.settings import Settings

TABLE = "results.csv"
RUNS = "runs"
DEFINING = tuple(Settings().defining())
TEXT = ("device", "hardware", "precision", "torch", "draw_id", "images_id", "tree_id", "run_id")
MEASURES = (
    *("accuracy", "hierarchical_cost", "top5_accuracy", "mistake_severity", "uniform_loss", "distortion"),
    *("train_loss", "train_accuracy", "seconds", "threads"),
)
FIXED = (*DEFINING, *MEASURES, *TEXT)
NUMBERED = re.compile(rf"(accuracy_level_|(?:{'|'.join(PRUNING)})(?:_last)?_d)(\d+)")
FRACTIONAL_SETTINGS = ("gamma", "temperature", "weakening")

Row = dict[str, Any]


def _is_measure(name: str) -> bool:
    return name in MEASURES or bool(NUMBERED.fullmatch(name))


def _column_name(cell: str) -> str:
    """One of our columns in any letter case, or a user's own as it is."""
    folded = re.sub(r"[\s-]+", "_", cell.lower())
    return folded if folded in FIXED or _is_measure(folded) else cell


def _split(text: str) -> tuple[list[str], dict[int, list[str]]]:
    """The header, and the rows below it by line number, whatever separator a spreadsheet chose."""
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        rows = ((reader.line_num, [restore(cell).strip() for cell in cells]) for cells in reader)
        for _, first in rows:
            if "accuracy" in (header := [_column_name(cell) for cell in first]) and len(header) > 1:
                return header, {line: cells for line, cells in rows if any(cells) and cells != first}
    raise ValueError("no line is a header with the settings and accuracy")


def _cells(text: str) -> dict[int, dict[str, str]]:
    """Each row's text by column name, with decimal points."""
    header, lines = _split(text)
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise ValueError(f"the column {twice[0]} stands twice in the header")
    for line, cells in lines.items():
        if stray := [cell for at, cell in enumerate(cells) if cell and not any(header[at : at + 1])]:
            raise ValueError(f"line {line}: {stray[0]!r} is in a column that has no name")
    rows = {
        line: {name: cells[at] if at < len(cells) else "" for at, name in enumerate(header) if name}
        for line, cells in lines.items()
    }
    numeric = [name for name in header if _is_measure(name) or name in FRACTIONAL_SETTINGS]
    # Where no number has a point, a comma is the decimal mark. A gamma such as 0.9/K is text.
    if not any("." in row[name] and "/" not in row[name] for row in rows.values() for name in numeric):
        for row in rows.values():
            row |= {name: row[name].replace(",", ".") for name in numeric}
    return rows


def _typed(cells: dict[str, str]) -> Row:
    settings = Settings.parse({name: cells.get(name) for name in DEFINING})
    row: Row = settings.defining()
    for name, cell in cells.items():
        if _is_measure(name):
            try:
                row[name] = float(cell or "nan")
            except ValueError:
                raise ValueError(f"{name} is {cell!r}, which is not a plain number") from None
        elif name not in DEFINING:
            row[name] = cell or None
    if not 0 <= row["accuracy"] <= 100:
        raise ValueError(f"accuracy is {cells['accuracy']!r}, but every row needs one from 0 to 100")
    images_id, tree_id = row.setdefault("images_id", None), row.setdefault("tree_id", None)
    return row | {"run_id": settings.run_id(images_id, tree_id)}


def _all_rows(file: Path) -> list[Row]:
    """Every row of the file, repeats included, with a user's own columns as text."""
    if not file.exists():
        return []
    rows, where = [], ""
    first_seen: dict[str, tuple[int, str | None]] = {}
    try:
        text = file.read_bytes().decode("utf-8-sig")
        for line, cells in (_cells(text) if text.strip() else {}).items():
            where = f"line {line}: "
            if cells.get("run_id") == "":
                raise ValueError("it has no run_id; keep totals and notes out of the table's rows")
            rows.append(_typed(cells))
            earlier, stored = first_seen.setdefault(rows[-1]["run_id"], (line, cells.get("run_id")))
            if cells.get("run_id") != stored:
                raise ValueError(
                    f"it has the settings of line {earlier} but another run_id; "
                    "a setting's column was lost or edited, or comes from a newer hproto"
                )
    except UnicodeDecodeError:
        raise ValueError(f"{file} is not UTF-8 text; save it as CSV UTF-8") from None
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{file}: {where}{error}") from None
    return rows


def read_rows(folder: Path) -> list[Row]:
    """The rows of a sweep's table, with settings as ``Settings.defining()`` gives them.

    A run that stands twice, as after joining two tables, counts once: its first row.

    Raises:
        ValueError: With the file, the line and the cause.
    """
    rows: dict[str, Row] = {}
    for row in _all_rows(folder / TABLE):
        for name in row.keys() - {*DEFINING, *TEXT}:
            with suppress(ValueError):
                row[name] = math.nan if row[name] is None else float(row[name])
        rows.setdefault(row["run_id"], row)
    return list(rows.values())


def run_row(run: Path) -> Row:
    """The row for a finished run's folder."""
    record = read_record(run)
    try:
        Settings.parse(record["settings"])
        return _typed(
            {name: "" if value is None else str(value) for name, value in table_row(record).items()}
        )
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{run / RECORD} is not a record that this hproto can read: {error!r}") from error


def folder_rows(folder: Path) -> list[Row]:
    """A row for each finished run under ``runs/``, wherever it was made. Unreadable ones give a warning."""
    rows = []
    for file in sorted((folder / RUNS).rglob(RECORD)):
        try:
            rows.append(run_row(file.parent))
        except ValueError as error:
            warnings.warn(f"a run is left out: {error}", stacklevel=1)
    return rows


def _row_order(row: Row) -> list[Any]:
    """By settings, with numbers before words, and with a setting's seeds together."""
    values = [row[name] for name in (*(name for name in DEFINING if name != "seed"), "seed", "run_id")]
    return [(1, value) if isinstance(value, str) else (0, value or 0) for value in values]


def _column_order(name: str) -> tuple[int, str, int]:
    if numbered := NUMBERED.fullmatch(name):
        return 1, numbered[1], int(numbered[2])
    return (0, "", FIXED.index(name)) if name in FIXED else (2, "", 0)


def _plain(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def add_rows(folder: Path, rows: Iterable[Row]) -> None:
    """Add the runs that the table lacks, atomically. It keeps all its rows and columns.

    The order of rows and columns does not depend on the order in which runs finished.
    """
    held = _all_rows(folder / TABLE)
    known = {row["run_id"] for row in held}
    new = {row["run_id"]: row for row in reversed(list(rows)) if row["run_id"] not in known}
    if not new:
        return
    table = sorted([*held, *new.values()], key=_row_order)
    columns = sorted(dict.fromkeys(name for row in table for name in row), key=_column_order)
    cells = [[_plain(row.get(name)) for name in columns] for row in table]
    with atomic(folder / TABLE) as partial:
        partial.write_bytes(to_csv(pd.DataFrame(cells, columns=columns, dtype=object)).encode())
