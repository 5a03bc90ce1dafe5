"""Choosing the columns that are a table's levels, or refusing when that is in doubt."""

from itertools import pairwise

from hproto._support.names import loose_name
from hproto.taxonomy.columns import ASIDES, LEVELS, PATH_MARK, Column


def without_asides(columns: list[Column]) -> list[Column]:
    """The columns that may be levels: not remarks, row numbers, ids of names, or the ends of paths."""
    first, last, rows = columns[0], columns[-1], len(columns[0].cells)
    counts_rows = first.cells in (tuple(map(str, range(start, start + rows))) for start in (0, 1))
    may_number = first.kind not in LEVELS or (first.kind == "class" and len(columns) > 2)
    if not first.heading or (counts_rows and may_number):
        first.kind = "remark"
    for ids in (column for column in columns if column.kind == "id" and column.size < rows):
        if not any(ids.words.startswith(c.words) or ids.mirrors(c) for c in columns if c.kind in LEVELS):
            ids.kind = "unknown"
    kept = [column for column in columns if column.size and column.kind not in ASIDES]
    if last.kind == "id" and all(column.kind != "class" for column in kept) and last.divides(*kept):
        kept, last.kind = [*kept, last], "class"  # The classes are known by their ids.
    ends = {tuple(PATH_MARK.split(cell)[-1] for cell in column.cells) for column in kept if column.has_paths}
    return [column for column in kept if column.cells not in ends] or columns


def _by_headings(columns: list[Column]) -> list[Column]:
    """All the columns, coarse to fine, or the ranks of biology where three or more stand among others."""
    first, last = columns[0], columns[-1]
    fine_first = first.kind == "class" != last.kind and first.size > last.size and not last.divides(first)
    every = columns[::-1] if fine_first and all(all(column.cells) for column in columns) else columns
    # A column headed class is a rank only where a finer one stands beside it.
    most = max((column.size for column in columns if column.rank and "class" not in column.words), default=0)
    ranks = [c for c in columns if c.rank and ("class" not in c.words or c.size < most + (c is not last))]
    if len({rank.rank[0] for rank in ranks}) < 3:
        return every
    ranks.sort(key=lambda column: column.rank)
    finest, species = ranks[-1], "species" in ranks[-1].words
    # Beside the species, a scientific or common name is only another name for it.
    others = [c for c in columns if c not in ranks and not (species and c.words.endswith(" name"))]
    if all(c in ranks or (c in others and c.kind in LEVELS) for c in columns) and not _doubt(every, columns):
        return every
    for other in (c for c in others if c.kind == "unknown" and not any(map(c.mirrors, ranks))):
        may_group = 1 < other.size < finest.size and columns.index(other) < columns.index(finest)
        if (may_group or not species) and not any(other.crossing(r) and r.crossing(other) for r in ranks):
            return every
    return ranks + [c for c in others if c.kind == "class" and (not species or c.divides(finest))]


def _doubt(levels: list[Column], columns: list[Column]) -> str:
    """Why these may not be the levels that the table means. Empty if nothing speaks against them."""
    first, last, among_ranks = levels[0], levels[-1], sum(bool(column.rank) for column in levels) > 2
    for upper, lower in pairwise(levels):
        unsure = any(column.kind not in LEVELS or column.has_paths for column in (upper, lower))
        idle, odd_end = not lower.divides(upper), lower is last and last.kind != "class"
        if (unsure or idle or odd_end) and (crossing := lower.crossing(upper)):
            return f"{lower.heading!r} does not nest in {upper.heading!r}, since {crossing}"
        if idle and lower is last and any("," in cell or ";" in cell for cell in last.values):
            return f"{last.heading!r} may list several classes in a cell, where each needs a row of its own"
        after_classes = upper.kind == "class" and not last.divides(upper) and lower.words != "class"
        if idle and (unsure or (after_classes and not (among_ranks and () < upper.rank < lower.rank))):
            return f"{lower.heading!r} divides {upper.heading!r} no further"
    if first.has_paths and len({PATH_MARK.split(cell)[0] for cell in first.values}) == first.size > 3:
        return "no two paths start with the same name, so ids may stand in front of them; delete those"
    for column in columns:
        attribute = column.kind == "attribute" and (len(levels) > 2 or column is not columns[0])
        if column in levels and (attribute or (among_ranks and column.kind == "unknown" and column != last)):
            return f"{column.heading!r} may describe the classes and not group them"
        splits_rows = column.kind in ASIDES and not among_ranks and column.divides(*levels)
        if last.kind != "class" and (splits_rows or (column.kind == "class" and not column.size)):
            return f"{last.heading!r} may not hold the classes; see {column.heading!r}"
    return ""


def _guess(classes: Column, columns: list[Column]) -> str:
    """A value for ``levels``: the classes, and the columns that nest above them, known headings first."""
    groups: list[Column] = []
    for column in sorted(columns, key=lambda column: column.kind != "group"):
        longer = sorted([*groups, column], key=lambda column: column.size)
        new = column.kind == "group" or not any(map(column.mirrors, [*groups, classes]))
        if new and column is not classes and column.kind != "attribute":
            groups = groups if any(low.crossing(up) for up, low in pairwise([*longer, classes])) else longer
    return " > ".join(column.heading for column in [*groups, classes])


def naming_column(columns: list[Column], names: set[str], usual: set[str]) -> Column | None:
    """The column with most of ``names``: no coarser than the ``usual`` classes, if those may be meant."""
    loose_names = set(map(loose_name, names))
    unlisted = names.difference(*(column.values for column in columns))
    if not all(name.lower().startswith(("train", "test", "val", "eval")) for name in unlisted):
        columns = [c for c in columns if c.kind != "group" and (c.kind != "unknown" or c.size >= len(usual))]
    if len(loose_names.intersection(map(loose_name, usual))) > 1:
        columns = [column for column in columns if column.kind not in ASIDES and column.size >= len(usual)]
    matches = {column: len(loose_names.intersection(map(loose_name, column.values))) for column in columns}
    named = [column for column in columns if matches[column] > 1]
    return max(named, key=lambda c: (matches[c], len(c.values & names), c.size), default=None)


def find_levels(columns: list[Column], kept: list[Column], names: set[str], notes: list[str]) -> list[Column]:
    """The levels, coarse to fine, by the headings of the ``kept`` columns, their nesting and the images."""
    levels = _by_headings(kept)
    usual = {next(filter(None, row[::-1]), "") for row in zip(*(c.cells for c in levels), strict=True)} - {""}
    classes = naming_column(columns, names, usual) if names else None
    if classes and (_doubt(levels, columns) or not classes.values & names <= usual):
        classes.kind, place = "class", levels.index(classes) if classes in levels else len(levels)
        # Other names for the classes, and their subdivisions, are left out.
        before = [c for c in levels[:place] if c.kind == "group" or classes.divides(c)]
        after = [column for column in levels[place + 1 :] if column.crossing(classes)]
        levels = [*before, classes, *after] if before else [*reversed(after), classes]
    if doubt := _doubt(levels, columns):
        classes = classes or max(reversed(levels), key=lambda column: (column.kind == "class", column.size))
        raise ValueError(
            f"the levels are in doubt: {doubt}. The columns are {', '.join(c.heading for c in columns)}. "
            f'Set levels to those of the tree, coarse to fine, such as "{_guess(classes, levels)}"'
        )
    if any(c not in levels and (c.kind == "group" or c.divides(levels[-1])) for c in kept):
        notes.append(f"the taxonomy's levels are read as {' > '.join(c.heading for c in levels)!r}")
    return levels
