"""``results.csv``: one row for each finished run of a sweep."""

from pathlib import Path
from typing import Any

import pandas as pd

from hproto.settings import Settings
from hproto.spreadsheets import restore

TABLE = "results.csv"
DEFINING = tuple(Settings().defining())
TEXT = ("device", "hardware", "precision", "torch", "draw_id", "images_id", "tree_id", "run_id")


def _typed(cells: dict[str, str]) -> dict[str, Any]:
    settings = Settings.parse({name: cells.get(name) for name in DEFINING})
    row: dict[str, Any] = settings.defining()
    for name, cell in cells.items():
        if name not in DEFINING:
            row[name] = (cell or None) if name in TEXT else float(cell or "nan")
    images_id, tree_id = row.setdefault("images_id", None), row.setdefault("tree_id", None)
    return row | {"run_id": settings.run_id(images_id, tree_id)}


def read_rows(folder: Path) -> list[dict[str, Any]]:
    """The rows of a sweep's table, with settings as ``Settings.defining()`` gives them."""
    if not (folder / TABLE).exists():
        return []
    table = pd.read_csv(folder / TABLE, dtype=str, keep_default_na=False).map(restore)
    return [_typed(cells) for cells in table.to_dict("records")]
