"""The reasons to doubt that some columns of a table are its levels. Each is a phrase, or else empty."""

import re
from itertools import pairwise

from hproto.taxonomy.columns import ASIDES, KINDS, LEVELS, PATH_MARK, Column

# A heading that says where its level stands: level 2, subcategory, kingdom.
PLACED = re.compile(r"(?i)\d|^(super|sub|coarse|top|main|parent|grand|root|kingdom|domain)")
LEVEL_WORD = "|".join(KINDS[kind] for kind in LEVELS)


def _subject(column: Column) -> tuple[str, list[str]]:
    """What a heading is about. It is the same for ``group``, ``group (de)`` and ``group_name``."""
    return re.sub(r" (name|label)$", "", column.words), re.findall(r"\d+", column.heading)


def are_twins(one: Column, other: Column) -> bool:
    """Whether two columns of groups may be one level written twice, as in two languages or with its id."""
    both_ranks = one.rank and other.rank
    headed_as_two = _subject(one) != _subject(other) and (
        both_ranks or PLACED.search(one.heading) or PLACED.search(other.heading)
    )
    return one.size > 1 and one.mirrors(other) and (one.is_numeric != other.is_numeric or not headed_as_two)


def _pair_doubt(upper: Column, lower: Column, last: Column, among_ranks: bool) -> str:
    """Why ``lower`` may not be the level below ``upper``. ``last`` is the finest level."""
    headings_known = all(column.kind in LEVELS and not column.has_paths for column in (upper, lower))
    subdivides = lower.divides(upper)
    if shared := lower.shared_names(upper):
        # Known headings may have the odd name under two parents. Most names or rows so are a cross-table.
        excused = not lower.cuts_across(upper) and (lower is not last or last.kind == "class")
        if not (headings_known and subdivides and excused):
            name, (one, other) = next(iter(shared.items()))
            example = f"{name!r} stands under both {one!r} and {other!r}"
            return f"{lower.heading!r} does not nest in {upper.heading!r}, since {example}"
    if upper.kind == "class" and lower.kind == "unknown" and subdivides:
        return f"{lower.heading!r} may list examples of each {upper.heading!r}, and not finer classes"
    if subdivides:
        return ""
    if lower is last and any("," in cell or ";" in cell for cell in last.values):
        return f"{last.heading!r} may list several classes in a cell, where each needs a row of its own"
    finer_rank = among_ranks and upper.rank and upper.rank < lower.rank
    follows_classes = upper.kind == "class" and not last.divides(upper) and lower.words != "class"
    # One class in each group is a tree, unless the groups are only the ids or other names of the classes.
    may_be_groups = _subject(upper) != _subject(lower) and (lower.is_numeric or not upper.is_numeric)
    repeats = are_twins(upper, lower) and not (lower is last and may_be_groups)
    if repeats or not headings_known or (follows_classes and not finer_rank):
        meaning = "so one may only describe or rename the other"
        return f"each {upper.heading!r} has just one {lower.heading!r}, {meaning}"
    return ""


def is_outline(column: Column) -> bool:
    """Whether a column may give each row's depth, as 1, 2, 3 or as family, genus, species."""
    headed_so = re.fullmatch("(?i)level|lvl|tier|rank|depth", column.heading)
    names_levels = all(re.fullmatch(LEVEL_WORD, cell.lower()) for cell in column.values)
    return bool(headed_so) or (column.size > 1 and names_levels and column.words not in ("group", "category"))


def _group_doubt(column: Column, levels: list[Column], columns: list[Column]) -> str:
    """Why a column before the classes may not hold their groups."""
    if is_outline(column):
        advice = "if so, rewrite the table with a column for each level, or as id,parent_id,name"
        return f"{column.heading!r} may give each row's depth in an outline; {advice}"
    if column.words == "order" and column.is_numeric and not levels[-1].is_numeric:
        return f"{column.heading!r} holds numbers, so it may be a sort order"
    if column.kind != "unknown":
        return ""
    if any(level.kind == "group" for level in levels):
        return f"{column.heading!r} is not a known heading, so it may describe the classes and not group them"
    ids = [other for other in columns if other is not column and other.words.endswith("id")]
    points_at_rows = column.size > 1 and any(len(column.values - other.values) <= 1 for other in ids)
    if points_at_rows and Column(column.words.removesuffix(" id")).kind != "group":
        advice = "if so, head it parent_id and leave levels out"
        return f"{column.heading!r} may hold the id of each row's parent; {advice}"
    return ""


def doubt(levels: list[Column], columns: list[Column]) -> str:
    """Why ``levels`` may not be those that a table of these ``columns`` means."""
    first, last = levels[0], levels[-1]
    among_ranks = sum(bool(column.rank) for column in levels) > 2
    reasons = [_pair_doubt(upper, lower, last, among_ranks) for upper, lower in pairwise(levels)]
    reasons += [_group_doubt(column, levels, columns) for column in levels[:-1]]
    if reason := next(filter(None, reasons), ""):
        return reason
    if first.has_paths and len({PATH_MARK.split(cell)[0] for cell in first.values}) == first.size > 3:
        return "no two paths start with the same name, so ids may stand in front of them; delete those"
    for column in levels:
        if mark := column.other_path_mark():
            advice = f"if so, replace each {mark} with ' > ' and leave levels out"
            return f"{column.heading!r} may hold paths; {advice}"
        is_only_grouping = len(levels) <= 2 and column is columns[0]  # As in colour,class.
        if column.kind == "attribute" and not is_only_grouping:
            return f"{column.heading!r} may describe the classes and not group them"
    for column in columns if len(levels) == 1 else ():
        if column is not last and any(code.rpartition(".")[0] in column.values for code in column.values):
            return f"{column.heading!r} may number an outline; if so, give each level a column"
    for column in columns if last.kind != "class" else ():
        is_finer = column.kind in ASIDES and not among_ranks and column.divides(*levels)
        if is_finer or (column.kind == "class" and not column.size):
            return f"{last.heading!r} may not hold the classes; see {column.heading!r}"
    return ""
