"""Tables in which users' text stays text when a spreadsheet opens it."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from hproto._support.files import atomic

NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
FORMULA = re.compile(r"'*(?![+-]?\d+(\.\d+)?\Z)[=+\-@\t\r]")


def protect(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def restore(cell: str) -> str:
    """Undo :func:`protect`."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def to_csv(table: pd.DataFrame) -> str:
    """The table as CSV text, without its index, and with every cell protected."""
    safe = table.astype(object).apply(lambda column: pd.Series(map(protect, column), column.index, object))
    # A cell is quoted if it holds a character of the line ending, so rows are first ended with both.
    text = safe.rename(columns=protect).to_csv(index=False, lineterminator="\r\n")
    return re.sub(r'("[^"]*")|\r\n', lambda found: found[1] or "\n", text)


def _write_workbook(table: pd.DataFrame, file: Path) -> None:
    from openpyxl import Workbook

    book = Workbook()
    sheet = book.active
    for row in (table.columns, *table.itertuples(index=False)):
        sheet.append([NOT_IN_XML.sub("\ufffd", cell) if isinstance(cell, str) else cell for cell in row])
    for cell in (cell for row in sheet.rows for cell in row if isinstance(cell.value, str)):
        cell.data_type = "s"  # Otherwise, text that starts with = is stored as a formula.
    sheet.freeze_panes = "A2"
    book.save(file)


def write_table(table: pd.DataFrame, file: Path) -> None:
    """Write an ``.xlsx`` workbook, or a CSV with the byte-order mark by which Excel knows UTF-8."""
    with atomic(file) as partial:
        if file.suffix.lower() == ".xlsx":
            _write_workbook(table, partial)
        else:
            partial.write_bytes(to_csv(table).encode("utf-8-sig", errors="surrogateescape"))
