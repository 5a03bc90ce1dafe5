"""Checking a whole grid against its data, and telling which of its runs are done."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from hproto.backbones import timm_config
from hproto.images.datasets import needs_download
from hproto.images.packs import OPEN_PACK
from hproto.images.splits import draw
from hproto.planning.identity import Run, Sources
from hproto.planning.parts import CODE, load_parts
from hproto.planning.plan import check_tree, held_out_images, identify, recipe_for
from hproto.results.rows import Row
from hproto.settings import DEFINING, Settings
from hproto.training.devices import pick_device, pick_precision


@dataclass(frozen=True)
class Checked:
    """A grid that can be run.

    Attributes:
        runs: Its distinct runs, finished or not.
        images: By id, how many images each unfinished run trains on, over all its epochs. It is None
            where the dataset is still to be downloaded.
        notes: Each note on the data or the device, after the dataset's name or "device".
    """

    runs: list[Run]
    images: dict[str, int | None]
    notes: list[tuple[str, str]]


def cell_of(settings: Mapping[str, Any]) -> tuple[object, ...]:
    """What the runs that differ only in their seed have in common."""
    return tuple(settings[name] for name in DEFINING if name != "seed")


def _commonest_precisions(rows: Sequence[Row]) -> dict[tuple[object, ...] | None, str]:
    """For each cell of a study, and under None for all of it. Frozen networks are always in float32."""
    counts: dict[tuple[object, ...] | None, Counter[str]] = defaultdict(Counter)
    for row in rows:
        if row.get("precision") in ("float32", "bfloat16") and not row["frozen"]:
            for key in (cell_of(row), None):
                counts[key][row["precision"]] += 1
    return {key: max(sorted(count), key=count.__getitem__) for key, count in counts.items()}


def check_runs(grid: Iterable[Settings], rows: Sequence[Row], dry: bool, here: bool) -> Checked:
    """Identify the runs of a grid, and check that those still to do can start.

    Args:
        grid: From ``read_grid``.
        rows: Those of the study's finished runs, which on a built-in dataset need no images.
            ``precision: auto`` becomes the precision of a run's other seeds, or else that of most rows.
        dry: Download nothing, and add nothing to the cache.
        here: Whether the runs will use this machine's devices and built-in datasets.
    """
    finished = {row["run_id"]: row for row in reversed(rows)}
    precisions = _commonest_precisions(list(finished.values()))
    own_parts = cache(load_parts)
    check_backbone = cache(timm_config)
    shared: dict[Sources, Sources] = {}
    notes: dict[tuple[str, str], None] = {}

    @cache
    def check_data(sources: Sources, shots: int | str, evaluation: str) -> int | None:
        """Returns how many images are drawn, if they are here."""
        if (dry or not here) and needs_download(sources.dataset_name) and OPEN_PACK not in os.environ:
            sources.tree_of(sources.official_classes or ())
            return None
        sources.tree_of(sources.classes)
        for note in held_out_images(sources, shots, 0, evaluation)[1]:  # Every seed passes or fails alike.
            notes[sources.dataset_name, note] = None
        return len(draw(sources.dataset.train, shots, 0))

    def check_device(settings: Settings, followed: str | None) -> None:
        def note(text: str) -> None:
            notes["device", text] = None

        device = pick_device(settings.device, settings.cuda_graph, note, settings.precision)
        if followed and followed != pick_precision(device):
            note(f"the runs are in {followed}, as the study's rows are; set precision to choose another")

    runs: dict[str, Run] = {}
    images: dict[str, int | None] = {}
    for settings in grid:
        sources = Sources.of(settings, remember=not dry)
        sources = shared.setdefault(sources, sources)  # An equal one may have read its files already.
        run = identify(settings, sources, own_parts(Settings(**settings.select(*CODE, "loss_options"))))
        if run.run_id not in finished:
            followed = None
            if settings.precision == "auto" and not settings.frozen:
                followed = precisions.get(cell_of(run.settings.defining()), precisions.get(None))
                run = run.changed(precision=followed or "auto")
            check_tree(settings, sources)
            drawn = check_data(sources, settings.shots, settings.evaluation)
            if settings.backbone:
                check_backbone(settings.backbone)
            if here:
                check_device(run.settings, followed)
            images[run.run_id] = drawn and drawn * recipe_for(run.settings, sources.dataset.side).passes
        runs.setdefault(run.run_id, run)
    return Checked(list(runs.values()), images, list(notes))
