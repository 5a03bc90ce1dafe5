"""``results.csv``: one row for each finished run of a sweep."""

import csv
import math
import warnings
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from hproto._support.files import atomic
from hproto._support.spreadsheets import to_csv
from hproto._support.text import decode_text
from hproto.experiment.folder import EARLIER, RECORD
from hproto.results.columns import NOTES, TEXT, became_number, column_order, read_cells
from hproto.results.rows import NOTE_SEPARATOR, Row, notes_of, run_row, same_result, typed_row
from hproto.settings import DEFINING

TABLE = "results.csv"
RUNS = "runs"


def table_rows(folder: Path) -> list[Row]:
    """Every row of a sweep's table, repeats included, with a user's own columns as text."""
    file = folder / TABLE
    if not file.exists():
        return []
    recorded_draws = cache(lambda: {row["run_id"]: row["draw_id"] for row in folder_rows(folder)})
    rows, where = [], ""
    first_seen: dict[str, tuple[int, str | None]] = {}
    try:
        text = decode_text(file.read_bytes())
        for line, cells in (read_cells(text) if text.strip() else {}).items():
            where = f"line {line}: "
            if cells.get("run_id") == "":
                raise ValueError("it has no run_id; keep totals and notes out of the table's rows")
            rows.append(row := typed_row(cells))
            earlier, stored = first_seen.setdefault(row["run_id"], (line, cells.get("run_id")))
            if cells.get("run_id") != stored:
                raise ValueError(
                    f"it has the settings of line {earlier} but another run_id; "
                    "a setting's column was lost or edited, or comes from a newer hproto"
                )
            if became_number(cells.get("draw_id", "")):
                if row["run_id"] not in recorded_draws():
                    raise ValueError(
                        f"a spreadsheet turned its draw_id into the number {row['draw_id']}, and its "
                        f"record is not under {RUNS}/. Copy the id from an earlier table, or empty that cell"
                    )
                row["draw_id"] = recorded_draws()[row["run_id"]]
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{file}: {where}{error}") from None
    return rows


def _by_run(rows: Iterable[Row]) -> dict[str, list[Row]]:
    """The different results of each run, in the order given."""
    results: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if not any(same_result(row, other) for other in results[row["run_id"]]):
            results[row["run_id"]].append(row)
    return results


def read_rows(folder: Path) -> list[Row]:
    """A row for each run in a sweep's table, with settings as ``Settings.defining()`` gives them.

    A run that stands twice counts once, by its first row. If the results differ, its notes name them all.

    Raises:
        ValueError: With the file, the line and the cause.
    """
    rows = []
    for row, *others in _by_run(table_rows(folder)).values():
        if others:
            accuracies = " and ".join(f"{result['accuracy']:.2f}" for result in (row, *others))
            note = f"run {row['run_id']} has several accuracies, {accuracies}; the first counts"
            row[NOTES] = NOTE_SEPARATOR.join([*notes_of(row), note])
        for name in row.keys() - {*DEFINING, *TEXT}:
            with suppress(ValueError):
                row[name] = math.nan if row[name] is None else float(row[name])
        rows.append(row)
    return rows


def folder_rows(folder: Path) -> list[Row]:
    """A row for each finished run under ``runs/``, wherever it was made.

    A warning names each record that cannot be read, and records with one id whose results differ.
    """
    rows: list[Row] = []
    first_seen: dict[str, tuple[Path, Row]] = {}
    # The runs that were set aside come last, so that in a new table the one that replaced them counts.
    for file in sorted(
        (folder / RUNS).rglob(RECORD), key=lambda file: (file.parent.parent.name == EARLIER, file)
    ):
        try:
            rows.append(row := run_row(file.parent))
        except ValueError as error:
            warnings.warn(f"a run is left out: {error}", stacklevel=1)
            continue
        first_file, first = first_seen.setdefault(row["run_id"], (file, row))
        if not same_result(first, row):
            warnings.warn(
                f"{first_file.parent} and {file.parent} hold different results of one run, with accuracies "
                f"{first['accuracy']:.2f} and {row['accuracy']:.2f}; each has a row, and the first counts",
                stacklevel=1,
            )
    return rows


def _row_order(row: Row) -> list[Any]:
    """By settings, with numbers before words, and with a setting's seeds together."""
    values = [row[name] for name in (*(name for name in DEFINING if name != "seed"), "seed", "run_id")]
    return [(1, value) if isinstance(value, str) else (0, value or 0) for value in values]


def _plain(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def add_rows(folder: Path, rows: Iterable[Row]) -> None:
    """Add the results that the table lacks, and the notes that its rows lack, atomically.

    It keeps all its rows and columns. Their order does not depend on the order in which runs finished.
    """
    table = table_rows(folder)
    results, changed = _by_run(table), False
    for row in rows:
        held = next((other for other in results[row["run_id"]] if same_result(row, other)), None)
        if held is None:
            table.append(row)
            results[row["run_id"]].append(row)
            changed = True
        elif row.get(NOTES) and not held.get(NOTES):
            held[NOTES], changed = row[NOTES], True
    if changed:
        table.sort(key=_row_order)
        columns = sorted(dict.fromkeys(name for row in table for name in row), key=column_order)
        cells = [[_plain(row.get(name)) for name in columns] for row in table]
        with atomic(folder / TABLE) as partial:
            partial.write_bytes(to_csv(pd.DataFrame(cells, columns=columns, dtype=object)).encode())
