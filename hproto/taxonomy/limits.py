"""The limits that a tree and its readers share."""

MAX_CLASSES = 10_000  # In a run, which holds several K × K matrices.
MAX_LISTED = 100_000  # In a tree, which `select` cuts down to the classes that have images.
MAX_ENTRIES = 2 * MAX_LISTED  # The rows or names of a file: its classes and their groups.
MAX_DEPTH = 64
MAX_BYTES = 20_000_000
MAX_COLUMNS = 1000
MAX_CELLS = 5_000_000
TOO_LONG = f"it is too long; the limit is {MAX_LISTED:,} classes, or {MAX_ENTRIES:,} entries with the groups"
TOO_DEEP = f"the tree is too deep; the limit is {MAX_DEPTH} levels"

Names = tuple[str, ...]


def check_tree_size(entries: int, depth: int) -> None:
    """Refuse a tree that is too long or too deep."""
    if entries > MAX_ENTRIES or depth > MAX_DEPTH:
        raise ValueError(TOO_DEEP if depth > MAX_DEPTH else TOO_LONG)


def check_table_size(rows: int, columns: int) -> None:
    """Refuse a table that is too long or too wide. Its header is not an entry."""
    if rows - 1 > MAX_ENTRIES:
        raise ValueError(
            f"it is too long; the limit is {MAX_LISTED:,} classes, and {MAX_ENTRIES:,} rows in a table. "
            "Keep only the rows that you have photos for"
        )
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise ValueError(f"it is too large; the limits are {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells")
