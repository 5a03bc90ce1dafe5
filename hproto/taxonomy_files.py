"""Reading taxonomy files."""

from pathlib import Path

import pandas as pd


def read_paths(file: Path) -> list[tuple[str, ...]]:
    """The path of each class in a table with a header and a column a level, coarse to fine."""
    return list(pd.read_csv(file, dtype=str, keep_default_na=False).itertuples(index=False, name=None))
