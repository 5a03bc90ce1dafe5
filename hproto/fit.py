"""``hproto fit``: the experiment notebook as a probe on a folder of photos, with its report as a page."""

import io
import re
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jupytext
import nbformat
import torch
from tqdm import tqdm

from hproto._support.bundled import notebook_source
from hproto._support.files import atomic
from hproto.experiment.records import REPORT, Record, read_record, record_in
from hproto.notebook_page import render
from hproto.settings import Settings
from hproto.sweep.kernels import KERNEL_DIED, NOTEBOOK, kernel_pool, run_notebook
from hproto.training.features import FEATURES_LINE

DEFAULTS = {"recipe": "probe", "shots": "all", "reuse": True}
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


def fit(parameters: Mapping[str, Any], folder: Path) -> Record:
    """Run the experiment notebook into ``folder``, add ``report.html``, and return the run's record.

    A fit that fails leaves a run that is already there as it was.

    Raises:
        ValueError: With the cause of failure.
    """
    given = {"threads": torch.get_num_threads(), **DEFAULTS, **parameters, "out": str(folder.absolute())}
    settings = Settings.parse(given)
    if not record_in(folder) and (taken := [name for name in (REPORT, NOTEBOOK) if (folder / name).exists()]):
        raise ValueError(
            f"{folder / taken[0]} is not from a finished run, and would be lost; use another --out"
        )
    print(f"Checking the photos, and loading {settings.backbone or 'the network'}", file=sys.stderr)
    notebook, progress = jupytext.writes(jupytext.read(notebook_source("experiment")), "ipynb"), _Progress()
    with TemporaryDirectory(prefix="hproto-fit-") as scratch, kernel_pool(1) as (pool, lifeline):
        try:
            cause = pool.submit(
                run_notebook, notebook, settings, Path(scratch), lifeline, {}, None, progress
            ).result()
        finally:
            progress.end_bar()
        if cause:
            raise ValueError(KERNEL_DIED if KERNEL_DIED in cause else cause.removeprefix("ValueError: "))
        executed = nbformat.read(Path(scratch, NOTEBOOK), as_version=4)
    title = f"Lab report: {Path(settings.dataset).resolve().name}"
    for name, text in ((NOTEBOOK, nbformat.writes(executed)), (REPORT, render(executed, title))):
        with atomic(folder / name) as partial:
            partial.write_text(text, encoding="utf-8", errors="replace")
    record = read_record(folder)
    for note in record["notes"]:
        warnings.warn(note, stacklevel=1)
    return record
