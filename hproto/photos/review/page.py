"""Putting the review page together: its photos, its screens, its table and its scripts."""

import hashlib
import json
import warnings
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

from hproto._support.files import atomic
from hproto._support.hashing import digest
from hproto._support.names import count_some
from hproto._support.progress import bars
from hproto.experiment.records import read_record
from hproto.images.kept import keeping
from hproto.images.labels import unmatched_rows
from hproto.photos.doubts import MARKS
from hproto.photos.pages import source, whole_page
from hproto.photos.review import table
from hproto.photos.review.collection import gather
from hproto.photos.review.contents import Contents, Data, label_text
from hproto.photos.review.judging import Judge
from hproto.taxonomy.nodes import groups_of

SCRIPTS = ("decisions.js", "saving.js", "picker.js", "page.js")


def _data(model: Path, contents: Contents) -> Data:
    """All that the page's scripts read."""
    collection = contents.collection
    record = contents.judge.record
    sheet = table.make_sheet(collection)
    labels = sorted((str(file), node) for file, node in collection.labels.items())
    for photo, file, picture in zip(contents.photos, contents.files, contents.pictures(), strict=True):
        photo |= {"picture": picture, "original": file.as_uri()}
    return {
        # The browser keeps decisions under this, so they outlast writing the page again with more photos.
        "id": digest(json.dumps([record["run_id"], labels, sorted(map(str, collection.marks))]).encode()),
        "title": f"Review of {collection.root.name}",
        "notes": contents.notes,
        "photos": contents.photos,
        "parts": contents.parts,
        "examples": contents.examples,
        "classes": list(map(label_text, dict.fromkeys([*collection.classes, *contents.judge.tree.paths]))),
        "groups": sorted(map(label_text, groups_of(collection.labels.values()))),
        "table": {
            "header": sheet.header,
            "rows": sheet.rows,
            "files": [file and table.file_cell(file, collection.root) for file in sheet.files],
            "heldOut": [file in collection.held_out for file in sheet.files],
            "labelColumn": sheet.header.index(table.LABEL),
            "markColumn": sheet.header.index(MARKS),
        },
        "command": table.next_command(model, record, collection).split(f" {table.SAVED} ", 1),
    }


def render(data: Data) -> str:
    """The page. Users' text is only in the JSON, and no other script than the page's own may run."""
    script = '"use strict";\n' + "\n".join(source(f"review/{name}") for name in SCRIPTS)
    allowed = b64encode(hashlib.sha256(script.encode()).digest()).decode()
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    body = (
        f'{source("review/page.html")}<script type="application/json" id="data">{text}</script>\n'
        f"<script>{script}</script>"
    )
    return whole_page(
        data["title"], body, "review/page.css", f"img-src data: file:; script-src 'sha256-{allowed}'"
    )


def review(model: Path, out: Path, new_photos: Sequence[str] = (), device: str = "auto") -> dict[str, int]:
    """Write the page for a model and any new photos, and return the number of photos in each part."""
    if read_record(model)["settings"]["recipe"] != "probe":
        raise ValueError(
            f"{model} is a trained network, which cannot judge labels; make a model with hproto fit and its "
            "default recipe, and review that"
        )
    judge = Judge(model, device)
    out.parent.mkdir(parents=True, exist_ok=True)
    with bars(delay=1), keeping(judge.view, out.parent):
        collection = gather(model, judge.record, new_photos, judge.view)
        contents = Contents(collection, judge)
        doubts, notes = judge.doubts(collection)
        unmatched = unmatched_rows(collection.table) if collection.table else []
        contents.notes += notes + table.misread_labels(collection)
        contents.notes += count_some("rows whose photos cannot be found are saved as they are", unmatched)
        contents.add_doubtful(doubts)
        contents.add_waiting()
        contents.add_examples(doubts)
        page = render(_data(model, contents))
    for note in contents.notes:
        warnings.warn(note, stacklevel=2)
    with atomic(out) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")
    return {name: sum(len(screen["photos"]) for screen in part) for name, part in contents.parts.items()}
