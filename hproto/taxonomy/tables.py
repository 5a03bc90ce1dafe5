"""From the cells of a table to its levels: which row is the header, and which columns are the tree."""

import re
import warnings
from collections import Counter

from hproto.taxonomy.limits import Names
from hproto.taxonomy.pairs import pair_paths, refuse_hidden_pairs

Rows = dict[int, list[str]]  # By row number in the file, all of one length, without empty rows.

FINE = re.compile(
    r"((sub|fine )?(class|label)|folder|product|item|model)(e?s| name)?|(common |scientific )?names?"
    r"|species|leaf|fine|breeds?|digits?|variety"
)
GROUP = re.compile(
    r"(super|sub|coarse|top|main|parent)? ?"
    r"(group|categor(y|ie)|class|label|famil(y|ie)|order|type)(e?s| name)?"
    r"|coarse|root|brand|make|department"
    r"|(level|lvl|l|tier|rank)( name)?|domain|kingdom|phylum|genus|(grand)?parent( name)?|child( name)?"
)
NUMBERING = re.compile(r"(.* )?(id|index|idx|no|nr|number|code|row|#)|unnamed|")
REMARKS = re.compile(
    r"(.* )?(notes?|comments?|remarks?|description|count|total|images|photos|samples|url|date)|n"
)
FOOTER = re.compile(r"#.*|.*: .*|(grand )?total\b.*", re.IGNORECASE)
CATCH_ALL = re.compile(r"others?|misc.*|unknown|general", re.IGNORECASE)
DITTO = ('"', "''", "〃", "ditto")
TITLE_ROWS = 10


def _words(heading: str) -> str:
    """A heading such as ``Level_1`` or ``classID`` in plain words: ``level``, ``class id``."""
    if re.fullmatch(r"\w?\d\d+", heading):  # A name, such as WordNet's n01440764.
        return heading
    return " ".join(re.findall(r"[^\W\d_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading))).lower()


def _is_level(heading: str) -> bool:
    return bool(FINE.fullmatch(_words(heading)) or GROUP.fullmatch(_words(heading)))


def is_heading(cell: str) -> bool:
    """Whether ``cell`` is a word that people put at the top of a column."""
    words = _words(cell)
    return bool(words and (_is_level(cell) or NUMBERING.fullmatch(words) or REMARKS.fullmatch(words)))


def _filled(row: list[str]) -> list[str]:
    return [cell for cell in row if cell]


def _distinct(cells: list[str]) -> bool:
    return all(cells) and len(set(cells)) == len(cells)


def _take(rows: Rows, columns: list[int]) -> Rows:
    return {number: [row[column] for column in columns] for number, row in rows.items()}


def _split_header(rows: Rows) -> tuple[list[str], Rows]:
    """The header and the rows below it, without titles, empty columns or repeated headers."""
    wide = [number for number, row in rows.items() if len(_filled(row)) > 1][:TITLE_ROWS]
    if not wide:
        first, *names = (_filled(row)[0] for row in rows.values())
        if not is_heading(first) or len({row.index(_filled(row)[0]) for row in rows.values()}) > 1:
            raise ValueError(
                f"it has one name a row and no header, but starts with {first!r}. "
                "Head a plain list 'class' in its first row, or give each level a column with a heading"
            )
        return ["class"], {number: [name] for number, name in zip(list(rows)[1:], names, strict=True)}
    known = {number: sum(map(is_heading, rows[number])) for number in wide}
    sure = [number for number in wide if 2 * known[number] > len(_filled(rows[number]))]
    # Rows such as group1,class1 and group1,class2 read like headers, but differ only in their numbers.
    alike = Counter(tuple(map(_words, row)) for row in {tuple(rows[number]) for number in sure})
    sure = [
        number
        for number in sure
        if alike[tuple(map(_words, rows[number]))] == 1 or not re.search(r"\d", "".join(rows[number]))
    ]
    # Nor is a row the header if it shares a name with one above it, other than a title in the first.
    above = {at: {cell for row in wide[1:] if row < at for cell in rows[row]} for at in sure}
    sure = [at for at in sure if above[at].isdisjoint(_filled(rows[at]))]
    top = max([wide[0], *sure], key=known.__getitem__)
    header = rows[top]
    body = {number: row for number, row in rows.items() if number > top and row != header}
    quoted = f"row {top} ({', '.join(_filled(header))})"
    if not body:
        raise ValueError(f"it needs at least two classes below its header, {quoted}")
    if top not in sure and any(cell and cell in row for row in body.values() for cell in header):
        raise ValueError(
            f"it has no header: the names in {quoted} recur below. Add a row such as group,class"
        )
    if top != wide[0] or not (top in sure or FINE.fullmatch(_filled(header)[-1].lower())):
        warnings.warn(
            f"{quoted} of the taxonomy is read as its header, and no class is read from it or above it. "
            "To make sure, start the file with a header such as group,class",
            stacklevel=2,
        )
    used = [column for column in range(len(header)) if any(row[column] for row in body.values())]
    if empty := list(filter(_is_level, header[used[-1] + 1 :])):
        warnings.warn(
            f"the taxonomy's column {empty[0]!r} is empty, so the classes come from the columns before it",
            stacklevel=2,
        )
    for column in used[1:]:
        if not header[column]:
            number = next(number for number, row in body.items() if row[column])
            raise ValueError(
                f"{body[number][column]!r} in row {number} has no heading in the header, {quoted}. "
                "Give each column one, remove any title above the header, and quote names that hold commas"
            )
    return [header[column] for column in used], _take(body, used)


def _is_aside(header: list[str], columns: list[list[str]], column: int) -> bool:
    """Whether a column holds remarks, or numbers either the rows or the names of another column."""
    words, cells = _words(header[column]), columns[column]
    if REMARKS.fullmatch(words):
        return True
    counting = cells in ([str(start + row) for row in range(len(cells))] for start in (0, 1))
    groups = _is_level(header[0]) and not (FINE.fullmatch(words) and len(header) > 2)
    if not (NUMBERING.fullmatch(words) or (column == 0 and counting and not groups)):
        return False
    named = [other for name, other in zip(header, columns, strict=True) if _is_level(name)]
    return _distinct(cells) or any(
        len(set(cells)) == len(set(other)) == len(set(zip(cells, other, strict=True))) for other in named
    )


def _drop_asides(header: list[str], rows: Rows) -> tuple[list[str], Rows]:
    """The table without its columns of row numbers, counts and notes."""
    if _parent_column(header) is not None:
        return header, rows
    columns = [list(cells) for cells in zip(*rows.values(), strict=True)]
    asides = [column for column in range(len(header)) if _is_aside(header, columns, column)]
    last, others = len(header) - 1, [columns[at] for at in range(len(header)) if at not in asides]
    if (
        NUMBERING.fullmatch(_words(header[last]))
        and not any(FINE.fullmatch(_words(heading)) for heading in header)
        and len(set(zip(*others, strict=True))) < len(set(columns[last]))
    ):
        asides = [column for column in asides if column != last]  # The classes are known by their ids.
    kept = [column for column in range(len(header)) if column not in asides]
    for column, heading in enumerate(header):
        parents = set(columns[column]) - {""}
        ids = [columns[aside] for aside in asides if aside != column]
        if "parent" in _words(heading).split() and any(parents <= set(cells) for cells in ids):
            raise ValueError(f"the column {heading!r} holds ids; write two columns of names, parent,child")
    levels = _take(rows, kept)
    first: dict[Names, int] = {}
    for number, row in levels.items():
        twin = first.setdefault(tuple(row), number)
        if rows[twin] != rows[number] and (any(row) or not kept):
            raise ValueError(
                f"rows {twin} and {number} differ only under {', '.join(repr(header[at]) for at in asides)}, "
                "which is not read as a level. Delete one, or head the column of classes 'class'"
            )
    return [header[column] for column in kept], {number: row for number, row in levels.items() if any(row)}


def _parent_column(header: list[str]) -> int | None:
    """Which of two columns holds the parents, if this is a table of pairs."""
    parents = [column for column, heading in enumerate(header) if "parent" in _words(heading).split()]
    return parents[0] if len(header) == 2 and len(parents) == 1 else None


def _coarse_first(header: list[str], rows: Rows) -> tuple[list[str], Rows]:
    """Turn a table whose headings say that it runs fine to coarse, and refuse one that only looks so."""
    unique = [list(row) for row in dict.fromkeys(map(tuple, rows.values()))]
    said = FINE.fullmatch(_words(header[0])) and not FINE.fullmatch(_words(header[-1]))
    firsts, lasts = ([_filled(row)[end] for row in unique] for end in (0, -1))
    groups_nothing = _distinct([row[0] for row in unique])
    if said and groups_nothing and all(map(all, unique)) and not _distinct([row[-1] for row in unique]):
        return header[::-1], {number: row[::-1] for number, row in rows.items()}
    advice = "the columns seem to run fine to coarse; put the coarsest first and the classes last"
    if _distinct(firsts) and not _distinct(lasts):
        name = Counter(lasts).most_common(1)[0][0]
        places = [" > ".join(_filled(row)) for row in unique if _filled(row)[-1] == name]
        raise ValueError(
            f"{name!r} ends more than one row ({' and '.join(places[:3])}). If it is a group, {advice}"
        )
    finer_than_next = len(header) > 2 and not _distinct(_filled([row[1] for row in unique]))
    if groups_nothing and (said or (len(unique) > 3 and (finer_than_next or not _is_level(header[0])))):
        raise ValueError(
            f"the column {header[0]!r} groups no two rows. Delete it if it numbers them; else {advice}"
        )
    return header, rows


def _fill_blanks(rows: Rows) -> list[Names]:
    """Each row's path. Blanks end a short row, or start one that continues the groups of the row above."""
    spelt_out = not _distinct(_filled([row[0] for row in rows.values() if row[0] not in DITTO]))
    *others, (last, cells) = rows.items()
    if not cells[0] and len(others) > 1 and not spelt_out and all(row[0] for _, row in others):
        warnings.warn(f"the taxonomy's row {last} starts blank, so it joins the group above", stacklevel=2)
    paths: list[Names] = []
    for number, row in rows.items():
        above = paths[-1] if paths else ()
        row = row[: max(column for column, cell in enumerate(row) if cell) + 1]
        row = [above[at] if cell in DITTO and at < len(above) - 1 else cell for at, cell in enumerate(row)]
        blanks = row.index(_filled(row)[0])
        if not all(row[blanks:]) or blanks > len(above) or (blanks and spelt_out):
            raise ValueError(
                f"row {number} has a blank cell before {row[-1]!r}, which may mean the group above or none. "
                "Fill it in, or move the names to the left"
            )
        if blanks and blanks == len(above):  # In an outline, a group has a row to itself.
            paths.pop()
        paths.append((*above[:blanks], *row[blanks:]))
    return paths


def _level_paths(header: list[str], rows: Rows) -> list[Names]:
    """The path of each class in a table with a column a level."""
    if len(header) < 2:
        return [tuple(row) for row in rows.values()]
    header, rows = _coarse_first(header, rows)
    paths = list(dict.fromkeys(_fill_blanks(rows)))
    if len({path[: len(header) - 1] for path in paths}) == len(paths):
        doubt = (
            f"the last column, {header[-1]!r}, divides nothing further. "
            "Head it 'class' if it names the classes, or else 'notes'"
        )
        after_classes, known = FINE.fullmatch(_words(header[-2])), _is_level(header[-1])
        if after_classes and not known:
            raise ValueError(doubt)
        if len(paths) > 3 and (not known or (after_classes and header[-1].lower() != "class")):
            warnings.warn(f"in the taxonomy, {doubt}", stacklevel=2)
    if remarks := [path[0] for path in paths if len(path) == 1 and FOOTER.fullmatch(path[0])]:
        warnings.warn(f"the taxonomy's row {remarks[0]!r} is read as a class", stacklevel=2)
    for level in range(1, len(header) - 1):
        links = {path[level - 1 : level + 1] for path in paths if len(path) > level + 1}
        links = {link for link in links if not CATCH_ALL.fullmatch(link[1])}
        if len(links) == len({link[0] for link in links}) > len({link[1] for link in links}):
            warnings.warn(
                f"the taxonomy's column {header[level]!r} looks coarser than {header[level - 1]!r}, "
                "but the columns are read coarse to fine",
                stacklevel=2,
            )
    return paths


def table_paths(rows: Rows) -> list[Names]:
    """The path of each class in a table of levels, or of parents and children."""
    header, rows = _drop_asides(*_split_header(rows))
    if (parent := _parent_column(header)) is not None:
        return pair_paths({number: (row[parent], row[1 - parent]) for number, row in rows.items()})
    return refuse_hidden_pairs(_level_paths(header, rows), headed=all(map(_is_level, header)))
