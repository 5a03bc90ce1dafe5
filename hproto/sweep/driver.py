"""A sweep: every run of a grid as an executed notebook, gathered in ``results.csv``."""

import os
import shutil
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import jupytext
from filelock import FileLock, Timeout
from tqdm import tqdm

from hproto._support.bundled import notebook_source
from hproto._support.cache import cache_folder
from hproto.experiment.records import RECORD, read_record
from hproto.notes import noting
from hproto.results import RUNS, TABLE, add_rows, folder_rows, read_rows, run_row
from hproto.sweep.checking import Run, check_runs
from hproto.sweep.grid import read_grid
from hproto.sweep.jobs import Outcomes, run_here

BAR = "{n_fmt}/{total_fmt} runs |{bar}| {desc}, {elapsed} spent, {remaining} left"


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Hold the folder's lock, which the operating system frees however the process ends."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise ValueError(f"another sweep is running in {folder}; wait for it, or use another --out") from None
    with lock:
        yield


@contextmanager
def _throwaway_cache() -> Iterator[None]:
    """Let images be checked against what the cache knows, without adding to it."""
    before, known = os.environ.get("HPROTO_CACHE", ""), cache_folder() / "index"
    with TemporaryDirectory(prefix="hproto-") as scratch:
        with suppress(OSError):
            shutil.copytree(known, Path(scratch, known.name))
        os.environ["HPROTO_CACHE"] = scratch
        try:
            yield
        finally:
            os.environ["HPROTO_CACHE"] = before


def _done(folder: Path) -> set[str]:
    return {row["run_id"] for row in (*read_rows(folder), *folder_rows(folder))}


def _clear_the_way(folder: Path, runs: Sequence[Run]) -> None:
    """Remove what a killed sweep left half written, and set aside records that are not their folder's run."""
    leftovers = list(folder.glob(f".{TABLE}.*.partial"))
    for place in (folder / RUNS / run.name for run in runs):
        leftovers += place.glob(".*.partial")
        if (place / RECORD).exists():
            (place / RECORD).replace(place / f"{RECORD}.old")
    for file in leftovers:
        file.unlink()


def _gather(outcomes: Outcomes, folder: Path, done: int, total: int, said: list[str]) -> dict[str, str]:
    """Enter each run in the table as it ends, and pass on those of its notes that were not ``said``."""
    failures: dict[str, str] = {}
    bar = tqdm(desc=f"{done} done, 0 failed", total=total, initial=done, bar_format=BAR, smoothing=0)
    with bar, closing(outcomes):
        for run, cause in outcomes:
            if cause:
                failures[run.name] = " ".join(cause.split())
                bar.write(f"failed  {run.name}: {failures[run.name]}", file=sys.stderr)
            else:
                done += 1
                row = run_row(folder / RUNS / run.name)
                bar.write(f"done    {run.name}: accuracy {row['accuracy']:.2f}%")
                sys.stdout.flush()
                for note in read_record(folder / RUNS / run.name)["notes"]:
                    if not any(warning.endswith(note) for warning in said):
                        warnings.warn(f"{run.name}: {note}", stacklevel=1)
                try:
                    add_rows(folder, [row])
                except (OSError, ValueError) as error:
                    warnings.warn(f"{TABLE} is not updated, but the run is kept: {error}", stacklevel=1)
            bar.set_description_str(f"{done} done, {len(failures)} failed", refresh=False)
            bar.update()
    return failures


def list_runs(grid: Path, folder: Path, scheduler: str | None = None) -> dict[str, bool]:
    """Check a grid, without downloading or writing anything. Returns whether each named run is done."""
    settings, done = read_grid(grid), _done(folder)
    with _throwaway_cache():
        runs = check_runs(settings, done, download=False, here=not scheduler)
    return {run.name: run.run_id in done for run in runs}


def sweep(grid: Path, folder: Path, jobs: int = 1, scheduler: str | None = None) -> dict[str, str]:
    """Execute the runs of a grid that ``folder`` does not hold yet.

    Args:
        grid: The YAML file.
        folder: Gets ``results.csv`` and ``runs/<name>/``.
        jobs: How many runs share this machine at a time.
        scheduler: The address of a Dask scheduler, whose workers then do the runs.

    Returns:
        The cause of each failed run, by name.

    Raises:
        ValueError: Before anything runs, for a fault in the grid, its data or the table.
    """
    said: list[str] = []
    with noting(said):
        runs = check_runs(read_grid(grid), _done(folder), download=not scheduler, here=not scheduler)
    notebook = jupytext.writes(jupytext.read(notebook_source("experiment")), "ipynb")
    with _alone_in(folder):
        add_rows(folder, folder_rows(folder))
        done = {row["run_id"] for row in read_rows(folder)}
        waiting = [run for run in runs if run.run_id not in done]
        _clear_the_way(folder, waiting)
        if not waiting:
            return {}
        if scheduler:
            from hproto.sweep.cluster import run_on_cluster

            outcomes = run_on_cluster(notebook, waiting, folder / RUNS, scheduler)
        else:
            outcomes = run_here(notebook, waiting, folder / RUNS, jobs)
        failures = _gather(outcomes, folder, len(runs) - len(waiting), len(runs), said)
        add_rows(folder, folder_rows(folder))  # Any that the table could not take earlier.
        return failures
