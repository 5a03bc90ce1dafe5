"""Checking a whole grid against its data, and telling which of its runs are done."""

import warnings
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from functools import cache

from hproto._support.files import data_folder
from hproto.experiment.plan import Plan, make_plan
from hproto.images import Sample, datasets
from hproto.images.datasets import Dataset, load_dataset
from hproto.settings import Settings
from hproto.taxonomy import Taxonomy
from hproto.training.devices import pick_device

UNPACKED = {"cifar100": "cifar-100-python", "cub200": "CUB_200_2011"}


@dataclass(frozen=True)
class Run:
    """One run of a sweep, and its id."""

    settings: Settings
    run_id: str

    @property
    def name(self) -> str:
        """The name of its folder."""
        return self.settings.run_name(self.run_id)

    def with_threads(self, threads: int) -> "Run":
        """The same run on this many threads, unless its grid gives a number."""
        return replace(self, settings=replace(self.settings, threads=self.settings.threads or threads))


def _class_names_only(name: str) -> Dataset:
    """A built-in dataset without its images, which is enough to identify a run and to check its tree."""
    samples = [Sample("", label, label, 32) for label in Taxonomy.load(name).classes]
    return Dataset(samples, samples, "")


def _needs_download(name: str) -> bool:
    return name in UNPACKED and not any(
        (data_folder() / place).is_dir() for place in (f"{name}/train", UNPACKED[name])
    )


def _check_device(settings: Settings) -> None:
    device = pick_device(settings.device)
    if settings.cuda_graph and device.type != "cuda":
        raise ValueError(f"cuda_graph needs a CUDA device, but the device is {device}")


def check_runs(grid: Iterable[Settings], done: Container[str], download: bool, here: bool) -> list[Run]:
    """The distinct runs of a grid, once it is known that those still to do can start.

    Args:
        grid: From ``read_grid``.
        done: The ids of finished runs. On a built-in dataset, those need no images.
        download: Whether to fetch a built-in dataset that is missing.
        here: Whether the runs will use this machine's devices.
    """
    load = cache(load_dataset)

    @cache
    def planned(settings: Settings, images: bool) -> Plan:
        if not images:
            return make_plan(replace(settings, shots=1, evaluation="test"), _class_names_only)
        plan = make_plan(settings, load)
        for note in plan.notes:
            warnings.warn(f"{settings.dataset}: {note}", stacklevel=1)
        return plan

    def identify(settings: Settings, images: bool, backbone: str | None) -> str:
        # Runs that agree in these settings pass or fail together, so one plan serves them all.
        shared = {name: getattr(settings, name) for name in ("dataset", "taxonomy", "shots", "evaluation")}
        hierarchy = None if settings.taxonomy else settings.hierarchy
        plan = planned(Settings(**shared, hierarchy=hierarchy, backbone=backbone), images)
        return settings.run_id(plan.images_id, plan.tree_id)

    runs: dict[str, Run] = {}
    for settings in grid:
        run_id = identify(settings, settings.dataset not in datasets.BUILT_IN, None)
        if run_id not in done:
            run_id = identify(settings, download or not _needs_download(settings.dataset), settings.backbone)
            if here:
                _check_device(settings)
        runs.setdefault(run_id, Run(settings, run_id))
    return list(runs.values())
