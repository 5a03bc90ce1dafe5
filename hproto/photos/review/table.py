"""The table that the page saves, as it stands before any decision, and the command that learns from it."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path

from hproto._support.commands import command_line
from hproto._support.names import loose_name, name_some
from hproto.experiment.records import Record
from hproto.images.label_paths import find_nodes, row_paths
from hproto.images.label_tables import LabelTable
from hproto.images.matching import PhotoFinder
from hproto.photos.doubts import MARKS
from hproto.photos.fitting import DEFAULTS
from hproto.photos.origin import route, start_of
from hproto.photos.review.collection import Collection
from hproto.settings import Settings
from hproto.taxonomy.columns import Column

LABEL, OCCASION = "label", "occasion"
LOCAL = "local-dir:"  # The start of a backbone that is a folder.
SAVED = "SAVED_TABLE"  # In the command, the page puts the name of the file that it saved in place of this.
# The saved table holds the tree and the labels, and the next fit is to learn from all of them.
NOT_REPEATED = ("dataset", "taxonomy", "levels", "labels", "occasions", "shots", "evaluation")


@dataclass(frozen=True)
class Sheet:
    """Rows of text under a header that has ``LABEL`` and ``MARKS``, and each row's photo, if it has one."""

    header: list[str]
    rows: list[list[str]]
    files: list[Path | None]


def file_cell(file: Path, root: Path) -> str:
    """A path by which ``fit`` finds a photo wherever the table lies. A leading # would mark a comment."""
    cell = route(file, root)
    return f"./{cell}" if cell.startswith(("#", " ")) else cell


def _own_rows(table: LabelTable, root: Path) -> list[list[str]]:
    """The user's rows. A file cell changes only if it would not find its photo from another folder."""
    place = table.file_column
    finder = PhotoFinder(root, table.folder.all_images(), root)
    found = finder.match([row[place] for row in table.rows]).files
    rows = [list(row) for row in table.rows]
    for row, file in zip(rows, table.files, strict=True):
        if file and found.get(row[place]) != file:
            row[place] = file_cell(file, root)
    return rows


def _unused(heading: str, header: list[str]) -> str:
    headings = (heading if number == 1 else f"{heading} {number}" for number in count(1))
    return next(one for one in headings if loose_name(one) not in map(loose_name, header))


def _fill(sheet: Sheet, heading: str, cells: dict[Path, str]) -> None:
    """Write each photo's cell into the column with this heading, which is added if need be."""
    if heading not in sheet.header:
        sheet.header.append(heading)
        for row in sheet.rows:
            row.append("")
    place = sheet.header.index(heading)
    for row, file in zip(sheet.rows, sheet.files, strict=True):
        if file:
            row[place] = cells.get(file, "")


def _occasions(collection: Collection) -> dict[Path, str]:
    """A name for each occasion that the folders gave, which a table has to state."""
    if collection.table:
        return {}
    names: dict[str, str] = {}
    return {
        file: names.setdefault(sample.occasion, f"occasion {len(names) + 1}")
        for file, sample in collection.classed.items()
        if sample.occasion
    }


def make_sheet(collection: Collection) -> Sheet:
    """The user's table, or one made from the folders, with a row for every photo and its present label."""
    table = collection.table
    labels = {file: " > ".join(node) for file, node in collection.labels.items()}
    sheet = Sheet(["file"], [], [])
    if table:
        sheet = Sheet(list(table.header), _own_rows(table, collection.root), list(table.files))
    for place, heading in enumerate(sheet.header):
        cells = ((row[place], file) for row, file in zip(sheet.rows, sheet.files, strict=True) if file)
        if loose_name(heading) == LABEL:  # The user's own column is written to only if nothing in it is lost.
            is_same = all(cell == labels.get(file, "") for cell, file in cells)
            sheet.header[place] = LABEL if is_same else _unused(f"earlier {LABEL}", sheet.header)
    listed = set(sheet.files)
    for file in dict.fromkeys([*sorted(labels), *collection.waiting, *collection.marks]):
        if file not in listed:
            row = [""] * len(sheet.header)
            row[table.file_column if table else 0] = file_cell(file, collection.root)
            sheet.rows.append(row)
            sheet.files.append(file)
    if occasions := _occasions(collection):
        _fill(sheet, OCCASION, occasions)
    _fill(sheet, LABEL, labels)
    _fill(sheet, MARKS, collection.marks)
    return sheet


def misread_labels(collection: Collection) -> list[str]:
    """A note on the names that a table reads in another way than folders do, such as ``NA``."""
    nodes = sorted(set(collection.labels.values()))
    cells = tuple(map(" > ".join, nodes))
    paths = row_paths([Column(LABEL, cells)], range(len(cells)), (), [])
    try:
        read = find_nodes(list(filter(None, paths)), ())
    except ValueError as error:
        return [f"hproto fit will refuse the saved table until you rename a label: {error}"]
    misread = [cell for cell, path, node in zip(cells, paths, nodes, strict=True) if read.get(path) != node]
    return name_some("in the saved table, these would be read as other labels or none; rename them", misread)


def next_command(model: Path, record: Record, collection: Collection) -> str:
    """The fit that learns from the saved table, with the settings of this model."""
    settings = record["settings"]
    words: list[str | Path] = ["hproto", "fit", collection.root, "--labels", SAVED, "--levels", LABEL]
    if occasions := OCCASION if _occasions(collection) else settings.get("occasions"):
        words += [f"--occasions={occasions}"] if occasions.startswith("-") else ["--occasions", occasions]
    usual = Settings.parse(DEFAULTS | {"dataset": collection.root}).defining()
    if (network := settings["backbone"].removeprefix(LOCAL)) != settings["backbone"]:
        settings = settings | {"backbone": f"{LOCAL}{(start_of(model, network) or Path.cwd()) / network}"}
    for name, value in settings.items():
        if name not in NOT_REPEATED and value not in (None, usual.get(name)):
            words += ["-p", name, str(value)]
    return command_line(*words, "--out", model.absolute())
