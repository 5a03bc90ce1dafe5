"""CSV in which users' text stays text when a spreadsheet opens it."""

import re
from typing import Any

import pandas as pd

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
