"""Checking a whole grid against its data, and telling which of its runs are done."""

from collections.abc import Container, Iterable
from functools import cache

from hproto.backbones import timm_config
from hproto.experiment.identity import Run, Sources, identify, load_own_loss
from hproto.experiment.plan import check_tree, held_out_images
from hproto.images.datasets import needs_download
from hproto.settings import Settings
from hproto.training.devices import pick_device


def check_runs(
    grid: Iterable[Settings], done: Container[str], dry: bool, here: bool
) -> tuple[list[Run], list[tuple[str, str]]]:
    """Identify the runs of a grid, and check that those still to do can start.

    Args:
        grid: From ``read_grid``.
        done: The ids of finished runs. On a built-in dataset, those need no images.
        dry: Download nothing, and add nothing to the cache.
        here: Whether the runs will use this machine's devices and built-in datasets.

    Returns:
        The distinct runs, and each note on their data or device, after the dataset's name or "device".
    """
    own_loss = cache(load_own_loss)
    check_backbone = cache(timm_config)
    shared: dict[Sources, Sources] = {}
    notes: dict[tuple[str, str], None] = {}

    @cache
    def check_data(sources: Sources, shots: int | str, evaluation: str) -> None:
        if (dry or not here) and needs_download(sources.dataset_name):
            sources.tree_of(sources.official_classes or ())
            return
        sources.tree_of(sources.classes)
        for note in held_out_images(sources, shots, 0, evaluation)[1]:  # Every seed passes or fails alike.
            notes[sources.dataset_name, note] = None

    runs: dict[str, Run] = {}
    for settings in grid:
        sources = Sources.of(settings, remember=not dry)
        sources = shared.setdefault(sources, sources)  # An equal one may have read its files already.
        run = identify(settings, sources, own_loss(settings.loss, settings.loss_options))
        if run.run_id not in done:
            check_tree(settings, sources)
            check_data(sources, settings.shots, settings.evaluation)
            if settings.backbone:
                check_backbone(settings.backbone)
            if here:
                pick_device(
                    settings.device, settings.cuda_graph, lambda note: notes.setdefault(("device", note))
                )
        runs.setdefault(run.run_id, run)
    return list(runs.values()), list(notes)
