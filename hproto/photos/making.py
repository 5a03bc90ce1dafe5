"""The work of ``hproto fit``: one run in this process, with its tables and its report."""

import sys
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from hproto._support.names import count_some
from hproto._support.progress import bars
from hproto._support.spreadsheets import write_table
from hproto.experiment.folder import DOUBTFUL, PROPOSED, REPORT
from hproto.experiment.identity import Sources, with_backbone_defaults
from hproto.experiment.plan import recipe_for
from hproto.experiment.records import Record
from hproto.experiment.steps import Experiment
from hproto.images.kept import keeping
from hproto.images.splits import Dataset
from hproto.photos.doubts import doubtful_labels, proposed_labels, review_marks
from hproto.photos.origin import write_origin
from hproto.photos.report import render
from hproto.settings import Settings


def _found(dataset: Dataset, classes: int) -> str:
    parts = {
        "labelled to a group": len(dataset.grouped),
        "unlabelled": len(dataset.unlabelled),
        "named in the table but unmatched": len(dataset.unmatched),
    }
    others = "".join(f", {count:,} {what}" for what, count in parts.items() if count)
    labelled = len(dataset.train) + len(dataset.test)
    return f"Found {labelled:,} photos labelled to one of {classes:,} classes{others}."


def make_run(parameters: Mapping[str, Any], model: Path) -> Record:
    """Run with these parameters into their ``out``. ``model`` is the folder to which that will be moved."""
    settings = Settings.parse(parameters)
    learns_from_all = settings.is_probe and settings.shots == "all"
    sources = Sources.of(settings, hold_out=not learns_from_all)
    with ExitStack() as stack:
        stack.enter_context(bars())
        if settings.is_probe:
            view = recipe_for(with_backbone_defaults(settings), side=0).view
            stack.enter_context(keeping(view, model))
        if len(sources.classes) < 2:
            raise ValueError(
                f"the photos have only one class, {min(sources.classes)!r}; add photos of another"
            )
        print(_found(sources.dataset, len(sources.classes)), file=sys.stderr)
        run = Experiment(settings, sources=sources)
        if settings.backbone:
            print(f"Loading {settings.backbone}. A first use may download it.", file=sys.stderr)
        run.train(None)
        measured = run.measure(*run.evaluate())
        doubts = doubtful_labels(run) if run.probing else None
        if doubts is not None:
            strays = doubts["path"][doubts["stray"]].tolist()
            for note in count_some(
                f"photos that are unlike every class are listed first in {DOUBTFUL}", strays
            ):
                run.note(note)
        record = run.finish(measured)
        if doubts is not None:
            write_table(doubts, run.folder / DOUBTFUL)
        if run.plan.grouped:
            write_table(proposed_labels(run), run.folder / PROPOSED)
        write_origin(run.folder, model)
        page = render(run, record, doubts, model, review_marks(sources.label_table).keys())
        (run.folder / REPORT).write_text(page, encoding="utf-8", errors="replace")
    return record
