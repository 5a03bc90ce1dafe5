"""``hproto fit``: the experiment notebook as a probe on a folder of photos, with its report as a page."""

import io
import re
import shutil
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
import torch
from tqdm import tqdm

from hproto.experiment.records import (
    HELD_OUT,
    RECORD,
    REPORT,
    WEIGHTS,
    Record,
    read_record,
    record_in,
    set_aside,
)
from hproto.reporting.notebook_page import render
from hproto.settings import Settings
from hproto.sweep.kernels import KERNEL_DIED, NOTEBOOK, experiment_notebook, kernel_pool, run_notebook
from hproto.training.features import FEATURES_LINE

DEFAULTS = {"recipe": "probe", "shots": "all"}
STAGED = ".fitting"
BAR = "{desc} {n_fmt}/{total_fmt} |{bar}| {elapsed} spent, {remaining} left"
COUNTED = re.compile(rf"^({FEATURES_LINE}|epoch) (\d+)/(\d+)", re.MULTILINE)


class _Progress(io.StringIO):
    """Takes what the notebook prints, and turns its lines that count something into progress bars."""

    bar: tqdm | None = None

    def write(self, text: str) -> int:
        for what, done, total in COUNTED.findall(text):
            if self.bar is None:
                self.bar = tqdm(desc=what, initial=int(done), total=int(total), bar_format=BAR, mininterval=0)
            self.bar.update(int(done) - self.bar.n)
            if done == total:
                self.end_bar()
        return len(text)

    def end_bar(self) -> None:
        if self.bar is not None:
            self.bar.close()
        self.bar = None


def _execute(settings: Settings) -> nbformat.NotebookNode:
    """The executed experiment notebook."""
    notebook, progress = experiment_notebook(), _Progress()
    with TemporaryDirectory(prefix="hproto-fit-") as scratch, kernel_pool(1) as (pool, lifeline):
        running = pool.submit(run_notebook, notebook, settings, Path(scratch), lifeline, {}, None, progress)
        try:
            cause = running.result()
        finally:
            progress.end_bar()
        if cause:
            raise ValueError(KERNEL_DIED if KERNEL_DIED in cause else cause.removeprefix("ValueError: "))
        return nbformat.read(Path(scratch, NOTEBOOK), as_version=4)


def fit(parameters: Mapping[str, Any], folder: Path) -> Record:
    """Run the experiment notebook into ``folder``, add ``report.html``, and return the run's record.

    The new run is made in a hidden folder, so one that is already there stays until the new one is whole.

    Raises:
        ValueError: With the cause of failure.
    """
    staged, names = folder.absolute() / STAGED, (NOTEBOOK, REPORT, HELD_OUT, WEIGHTS, RECORD)
    settings = Settings.parse({"threads": torch.get_num_threads(), **DEFAULTS, **parameters, "out": staged})
    if not record_in(folder) and (taken := [name for name in names if (folder / name).exists()]):
        raise ValueError(
            f"{folder / taken[0]} is not from a finished run, and would be lost; use another --out"
        )
    network = (
        f"{settings.backbone}, which is downloaded the first time" if settings.backbone else "the network"
    )
    print(f"Checking the photos, and loading {network}", file=sys.stderr)
    executed = _execute(settings)
    title = f"Lab report: {Path(settings.dataset).resolve().name}"
    for name, text in ((NOTEBOOK, nbformat.writes(executed)), (REPORT, render(executed, title))):
        (staged / name).write_text(text, encoding="utf-8", errors="replace")
    set_aside(folder, NOTEBOOK)
    for name in names:
        (staged / name).replace(folder / name)
    shutil.rmtree(staged)
    record = read_record(folder)
    for note in record["notes"]:
        warnings.warn(note, stacklevel=1)
    return record
