"""Choosing the columns that are a table's levels, or refusing when that is in doubt."""

import re
from itertools import pairwise

from hproto._support.names import loose_name
from hproto.taxonomy.columns import ASIDES, LEVELS, PATH_MARK, Column
from hproto.taxonomy.doubts import are_twins, doubt, is_outline


class UnknownLevels(ValueError):
    """``levels`` names columns that the file does not have."""


def split_levels(levels: str | None) -> list[str]:
    """The loose names of the headings in a value of ``levels``."""
    return [loose_name(heading) for heading in levels.split(">")] if levels else []


def named_columns(columns: list[Column], wanted: list[str]) -> list[Column]:
    """The columns whose headings have these loose names, in that order."""
    named = [column for heading in wanted for column in columns if loose_name(column.heading) == heading]
    if [loose_name(column.heading) for column in dict.fromkeys(named)] != wanted:
        headings = ", ".join(column.heading for column in columns)
        raise UnknownLevels(f"levels must name columns, each once, with > between them. They are {headings}")
    return named


def without_asides(columns: list[Column]) -> list[Column]:
    """The columns that may be levels: not remarks, row numbers, ids of names, or the ends of paths."""
    first, last, rows = columns[0], columns[-1], len(columns[0].cells)
    counts_rows = first.cells in (tuple(map(str, range(start, start + rows))) for start in (0, 1))
    may_number = first.kind not in LEVELS or (first.kind == "class" and len(columns) > 2)
    if not first.heading or (counts_rows and may_number):
        first.kind = "remark"
    for ids in (column for column in columns if column.kind == "id" and column.size < rows):
        if not any(ids.words.startswith(c.words) or ids.mirrors(c) for c in columns if c.kind in LEVELS):
            ids.kind = "unknown"  # Ids that repeat, with no names beside them, may be groups.
    kept = [column for column in columns if column.size and column.kind not in ASIDES]
    if last.kind == "id" and all(column.kind != "class" for column in kept) and last.divides(*kept):
        kept, last.kind = [*kept, last], "class"  # The classes are known by their ids.
    ends = {tuple(PATH_MARK.split(cell)[-1] for cell in column.cells) for column in kept if column.has_paths}
    return [column for column in kept if column.cells not in ends] or columns


def _ranks(columns: list[Column]) -> list[Column]:
    """The ranks of biology, coarse to fine. A column headed class is one only if a finer rank is there."""
    ranks = [column for column in columns if column.rank and "class" not in column.words]
    finest_size = max((rank.size for rank in ranks), default=0)
    for column in (column for column in columns if column.rank and "class" in column.words):
        if column.size < finest_size or (column.size == finest_size and column is not columns[-1]):
            ranks.append(column)
    return sorted(ranks, key=lambda column: column.rank)


def _by_headings(columns: list[Column]) -> list[Column]:
    """All the columns, coarse to fine, or the ranks of biology where three or more stand among others."""
    first, last = columns[0], columns[-1]
    fine_first = first.kind == "class" != last.kind and first.size > last.size and not last.divides(first)
    every = columns[::-1] if fine_first and all(all(column.cells) for column in columns) else columns
    ranks = _ranks(columns)
    if len({rank.rank[0] for rank in ranks}) < 3:
        return every
    finest, has_species = ranks[-1], "species" in ranks[-1].words
    # Beside the species, a scientific or common name is only another name for it.
    others = [c for c in columns if c not in ranks and not (has_species and c.words.endswith(" name"))]
    all_known = all(c in ranks or (c in others and c.kind in LEVELS) for c in columns)
    if all_known and not doubt(every, columns):
        return every
    for other in (c for c in others if c.kind == "unknown" and not any(map(c.mirrors, ranks))):
        may_group = 1 < other.size < finest.size and columns.index(other) < columns.index(finest)
        cuts_across = any(other.shared_names(rank) and rank.shared_names(other) for rank in ranks)
        if (may_group or not has_species) and not cuts_across:
            return every  # It may be a level, so it is not dropped unseen.
    return ranks + [c for c in others if c.kind == "class" and (not has_species or c.divides(finest))]


def _legibility(column: Column) -> tuple[bool, bool, bool]:
    """Orders the columns that say the same: names before numbers, and English before other languages."""
    words = re.findall("[a-z]+", column.heading.lower())
    has_language_code = len(words) > 1 and len(words[-1]) == 2
    return not column.is_numeric, not {"en", "eng", "english"}.isdisjoint(words), not has_language_code


def _nests(lower: Column, upper: Column, classes: Column) -> bool:
    """Whether a column may be the level below ``upper``. The odd name may stand under two parents."""
    if not lower.shared_names(upper):
        return True
    if lower is classes:
        return upper.kind == "group" and not lower.cuts_across(upper)
    return not lower.cuts_across(upper) and not classes.cuts_across(upper)


def _suggestion(levels: list[Column], classes: Column | None) -> str:
    """A value for ``levels``: the classes, and the columns that nest above them."""
    if not classes:
        finest = max(reversed(levels), key=lambda column: (column.kind == "class", column.size))
        synonyms = [column for column in levels if column.kind != "group" and column.mirrors(finest)]
        classes = max([finest, *synonyms], key=_legibility)
    candidates = [c for c in levels if c is not classes and c.kind != "attribute" and not is_outline(c)]
    # Where two columns exclude each other, the one that is tried first stays.
    candidates.sort(key=_legibility, reverse=True)
    candidates.sort(key=lambda column: (column.is_numeric, column.kind != "group", column.words == "type"))
    groups: list[Column] = []
    for column in candidates:
        if column.kind == "group":
            repeats = any(are_twins(column, group) for group in groups)
        else:
            repeats = any(map(column.mirrors, [*groups, classes]))
        longer = sorted([*groups, column], key=lambda column: column.size)
        nests = all(_nests(lower, upper, classes) for upper, lower in pairwise([*longer, classes]))
        if nests and not repeats:
            groups = longer
    return " > ".join(column.heading for column in [*groups, classes])


def naming_column(columns: list[Column], names: set[str], usual: set[str]) -> Column | None:
    """The column with most of ``names``: no coarser than the ``usual`` classes, if those may be meant."""
    loose_names = set(map(loose_name, names))
    unlisted = names.difference(*(column.values for column in columns))
    if not all(name.lower().startswith(("train", "test", "val", "eval")) for name in unlisted):
        # A folder that the table lacks may be a misspelt class, so the groups cannot be the classes.
        columns = [c for c in columns if c.kind != "group" and (c.kind != "unknown" or c.size >= len(usual))]
    if len(loose_names.intersection(map(loose_name, usual))) > 1:
        columns = [column for column in columns if column.kind not in ASIDES and column.size >= len(usual)]
    matches = {column: len(loose_names.intersection(map(loose_name, column.values))) for column in columns}
    named = [column for column in columns if matches[column] > 1]
    return max(named, key=lambda c: (matches[c], len(c.values & names), c.size), default=None)


def find_levels(columns: list[Column], kept: list[Column], names: set[str], notes: list[str]) -> list[Column]:
    """The levels, coarse to fine, by the headings of the ``kept`` columns, their nesting and the images."""
    levels = _by_headings(kept)
    # The classes as they are without images: the last name in each row.
    usual = {next(filter(None, row[::-1]), "") for row in zip(*(c.cells for c in levels), strict=True)} - {""}
    classes = naming_column(columns, names, usual) if names else None
    if classes and (doubt(levels, columns) or not classes.values & names <= usual):
        classes.kind, place = "class", levels.index(classes) if classes in levels else len(levels)
        # Other names for the classes, and their subdivisions, are left out.
        before = [c for c in levels[:place] if c.kind == "group" or classes.divides(c)]
        after = [column for column in levels[place + 1 :] if column.shared_names(classes)]
        levels = [*before, classes, *after] if before else [*reversed(after), classes]
    if reason := doubt(levels, columns):
        raise ValueError(
            f"the levels are in doubt: {reason}. The columns are {', '.join(c.heading for c in columns)}. "
            f'Set levels to those of the tree, coarse to fine, such as "{_suggestion(levels, classes)}"'
        )
    if any(c not in levels and (c.kind == "group" or c.divides(levels[-1])) for c in kept):
        notes.append(f"the taxonomy's levels are read as {' > '.join(c.heading for c in levels)!r}")
    return levels
