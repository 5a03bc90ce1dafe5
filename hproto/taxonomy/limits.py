"""The limits that a tree and its readers share."""

MAX_CLASSES = 10_000  # In a run, which holds several K × K matrices.
MAX_LISTED = 100_000  # In a tree, which `select` cuts down to the classes that have images.
MAX_ENTRIES = 2 * MAX_LISTED  # The rows or names of a file: its classes and their groups.
MAX_DEPTH = 64
TOO_LONG = f"it is too long; the limit is {MAX_LISTED:,} classes, or {MAX_ENTRIES:,} entries with the groups"
TOO_DEEP = f"the tree is too deep; the limit is {MAX_DEPTH} levels"

Names = tuple[str, ...]
