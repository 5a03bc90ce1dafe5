"""From a table to the path of each class."""

import re
from collections.abc import Iterator
from itertools import compress

from hproto._support.names import loose_name
from hproto.taxonomy.columns import DASH, KINDS, NO_VALUE, PATH_MARK, Column
from hproto.taxonomy.edges import Edges, edge_paths
from hproto.taxonomy.levels import find_levels, named_columns, naming_column, without_asides
from hproto.taxonomy.limits import Names
from hproto.taxonomy.nodes import groups_of

TITLE_ROWS = 10
Table = dict[int, list[str]]  # Rows of one length, by their numbers. Row 0, if there is one, is the header.


def known_header(table: Table) -> int | None:
    """The number of the row near the top with the most known headings, if it cannot be a row of names."""
    wide = [number for number, row in table.items() if len(set(row) - {""}) > 1][:TITLE_ROWS]
    known = {number: sum(Column(cell).kind != "unknown" for cell in table[number]) for number in wide}
    words = {tuple(table[number]): [Column(cell).words for cell in table[number]] for number in wide}
    for number in sorted(wide, key=lambda number: -known[number]):
        # Rows such as group1,class1 and group1,class2 read like headers, but differ only in their numbers.
        unique = list(words.values()).count(words[tuple(table[number])]) == 1
        above = {cell for other in wide[1:] if other < number for cell in table[other] if cell}
        enough = known[number] > min(sum(map(bool, table[number])) / 2, 2)
        if enough and unique and above.isdisjoint(table[number]):
            return number
    return None


def _columns(table: Table, wanted: set[str], notes: list[str]) -> list[Column]:
    """The columns below the header, without titles or repeats of the header."""
    if all(sum(map(bool, row)) == 1 for row in table.values()):  # A list of paths needs no header.
        lines = Column("path", tuple(map("".join, table.values())))
        tops = {parts[0] for parts in map(PATH_MARK.split, lines.cells) if len(parts) > 1}
        if PATH_MARK.split(lines.cells[0])[0] in tops:
            return [lines]
    given = (n for n in list(table)[:TITLE_ROWS] if wanted and wanted <= set(map(loose_name, table[n])))
    sure = 0 if 0 in table else next(given, known_header(table))
    top = next((n for n in table if sum(map(bool, table[n])) > 1), min(table)) if sure is None else sure
    header, quoted = table[top], f"row {top} ({', '.join(filter(None, table[top]))[:200]})"
    if not (body := [row for number, row in table.items() if number > top and row != header]):
        raise ValueError(f"it needs at least two classes below its header, {quoted}")
    columns = [Column(cells[0], cells[1:]) for cells in zip(header, *body, strict=True) if any(cells)]
    if stray := [min(column.values) for column in columns[1:] if not column.heading]:
        raise ValueError(f"{stray[0]!r} has no heading in {quoted}; add one, or quote names that hold commas")
    known = Column(columns[-1].heading).kind in (("class",) if columns[1:] else KINDS)
    if sure is None and (any(c.values & {*header} for c in columns) or not (known or columns[1:])):
        raise ValueError(f"it has no header, as {quoted} holds names; add one such as group,class or class")
    if sure is None and not known:
        notes.append(f"{quoted} of the taxonomy is read as its header, so no class comes from it or above it")
    return columns


def _without_fillers(columns: list[Column], names: set[str]) -> list[Column]:
    """The columns without what exporters write for nothing: a missing rank's NA, a top group's own row."""
    if sum(bool(column.rank) for column in columns) > 2:
        for place, column in enumerate(columns):
            if column.rank and not (column.words == "class" and column is columns[-1]):
                cells = (
                    "" if NO_VALUE.fullmatch(cell) and cell not in names else cell for cell in column.cells
                )
                columns[place] = Column(column.heading, tuple(cells))
    groups, classes = ([column for column in columns if column.kind == kind] for kind in ("group", "class"))
    if len(groups) != 1 or len(classes) != 1:
        return columns
    # Roboflow lists each group as a category too, under the supercategory "none".
    rows, group_names = zip(groups[0].cells, classes[0].cells, strict=True), groups[0].values - {"none"}
    is_class = [group != "none" or name not in group_names for group, name in rows]
    return [Column(column.heading, tuple(compress(column.cells, is_class))) for column in columns]


def _is_parent(column: Column) -> bool:
    return "parent" in column.words.split() or column.words in ("pid", "parentid")


def _edges(parent: Column, columns: list[Column], kept: list[Column], names: set[str]) -> Edges:
    """The rows as edges, if the table has pairs of names, or if ``parent`` points to other rows."""
    others = [column for column in kept if not _is_parent(column)]
    targets = [column for column in columns if column is not parent]
    parents = parent.cells
    if all(column.values.isdisjoint(parent.values) for column in targets if column.words.endswith("id")):
        # pandas writes whole numbers as 1.0 in a column that has blanks.
        whole = tuple(re.sub(r"^(-?\d+)\.0$", r"\1", cell) for cell in parents)
        parents = whole if any(column.values & ({*whole} - parent.values) for column in targets) else parents
    # The key is the column that the parents point to. An id counts for more than a row number that fits.
    keys = [column for column in targets if not column.values.isdisjoint(parents)]
    key = max(keys, key=lambda c: (c.words.endswith("id"), len(c.values.intersection(parents))), default=None)
    if parent in kept and len(kept) == 2 and len(others) == 1 and key in (None, *others):  # parent,child
        pairs = list(filter(any, zip(parents, others[0].cells, strict=True)))
        if orphans := [child for group, child in pairs if not group and child not in parent.values]:
            raise ValueError(f"{orphans[0]!r} has no parent; fill it in")
        return [(group, child, child) if child else ("", group, group) for group, child in pairs]
    if not key:
        return []
    holds_ids = key.is_numeric or Column(key.heading).kind == "id"
    if not holds_ids and any(map(str.__eq__, key.cells, parents)):
        return []  # A class named as its group, as in fish,fish: these columns are levels.
    if len(strays := set(parents) - key.values) > 1:  # The top nodes share one, such as 0 or none.
        raise ValueError(f"no row has {max(strays)!r} under {key.heading!r}; add that parent's row")
    by_images = naming_column([key, *others], names, set())
    named = [by_images] if by_images else [c for c in others if c.kind == "class"] or others or [key]
    if len(named) > 1:
        raise ValueError(f"set levels to the column of names, one of {', '.join(c.heading for c in named)}")
    return list(zip(parents, key.cells, named[0].cells, strict=True))


def _check_placeholders(levels: list[Column], names: set[str]) -> None:
    """Refuse a cell that may stand for a blank. A class may be called NA, or - among other symbols."""
    for column in levels:
        has_symbols = any(len(v) == 1 and not v.isalnum() and not DASH.match(v) for v in column.values)
        for row, cell in enumerate(column.cells):
            if NO_VALUE.fullmatch(cell) and cell not in names:
                is_group = any(lower.cells[row] for lower in levels[levels.index(column) + 1 :])
                if is_group or (DASH.match(cell) and not has_symbols):
                    advice = "empty the cell if so, or else write the name out"
                    raise ValueError(
                        f"{cell!r} under {column.heading!r} may mean that there is none; {advice}"
                    )


def _filled_rows(levels: list[Column]) -> Iterator[list[str]]:
    """Each row's names. A blank skips its level, unless each group is written once, as in merged cells."""
    written_once = [column.size == sum(map(bool, column.cells)) for column in levels]
    written_once[0] &= not all(levels[0].cells[:-1]) or levels[0].size == 1  # One last blank shows no habit.
    above, all_ranks = [""] * len(levels), all(column.rank for column in levels[:-1]) and len(levels) > 2
    for row in map(list, filter(any, zip(*(column.cells for column in levels), strict=True))):
        start = next(level for level, cell in enumerate(row) if cell) if written_once[0] else 0
        row[:start] = above[:start]
        for level in (level for level, cell in enumerate(row) if not cell and any(row[level:])):
            may_continue = written_once[level] and above[level] and row[:level] == above[:level]
            if (may_continue or not level) and not all_ranks:
                advice = "which may mean the group above or none; fill it in, or move the names left"
                raise ValueError(f"{','.join(row)!r} has a blank under {levels[level].heading!r}, {advice}")
        yield list(filter(None, above := row))


def table_paths(table: Table, wanted: list[str], names: set[str], notes: list[str]) -> list[Names]:
    """The path of each class in a table of levels, or of nodes and their parents."""
    columns = _columns(table, set(wanted), notes)
    columns = [column if column.values & names else column.unquoted() for column in columns]
    columns = _without_fillers(columns, names)
    kept = named_columns(columns, wanted) or without_asides(columns)
    parent = max(filter(_is_parent, columns), key=lambda column: column.words != "pid", default=None)
    ranked = sum(bool(column.rank) for column in columns) > 2
    has_lineage = any(column.has_paths for column in kept)  # A parent column beside it adds nothing.
    if (
        parent
        and not ranked
        and not has_lineage
        and len(wanted) < 2
        and (edges := _edges(parent, columns, kept, names))
    ):
        return edge_paths(edges)
    levels = kept if wanted else find_levels(columns, kept, names, notes)
    _check_placeholders(levels, names)
    paths = dict.fromkeys(
        tuple(name for cell in row for name in ([cell] if cell in names else PATH_MARK.split(cell)))
        for row in _filled_rows(levels)
    )
    groups = groups_of(paths)
    return [path for path in paths if path not in groups]
