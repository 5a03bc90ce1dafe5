"""A sweep: every run of a grid as an executed notebook, gathered in ``results.csv``."""

import sys
import warnings
from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from pathlib import Path

from tqdm import tqdm

from hproto.experiment.folder import set_aside
from hproto.experiment.identity import Run
from hproto.experiment.records import read_record
from hproto.results import RUNS, TABLE, add_rows, folder_rows, read_rows
from hproto.results.rows import run_row
from hproto.sweep.checking import check_runs
from hproto.sweep.grid import read_grid
from hproto.sweep.jobs import Outcomes, run_here
from hproto.sweep.kernels import NOTEBOOK, experiment_notebook, report_is_unfinished
from hproto.sweep.sharing import alone_in
from hproto.training.loop import DAMAGED, damaged_message

BAR = "{n_fmt}/{total_fmt} runs |{bar}| {desc}, {elapsed} spent, {remaining} left"


def _checked(grid: Path, folder: Path, dry: bool, here: bool) -> tuple[list[Run], set[str], set[str]]:
    """The grid's runs, the ids of finished runs, and the notes on data and devices, which are warned of."""
    settings = read_grid(grid)
    done = {row["run_id"] for row in (*read_rows(folder), *folder_rows(folder))}
    runs, notes = check_runs(settings, done, dry, here)
    for subject, note in notes:
        warnings.warn(f"{subject}: {note}", stacklevel=1)
    return runs, done, {note for _, note in notes}


def _clear_the_way(folder: Path, runs: Sequence[Run]) -> None:
    """Remove what a killed sweep left half written, and set aside records that are not their folder's run."""
    leftovers = list(folder.glob(f".{TABLE}.*.partial"))
    for place in (folder / RUNS / run.name for run in runs):
        leftovers += place.glob(".*.partial")
        set_aside(place, NOTEBOOK)
    for file in leftovers:
        file.unlink()


def _enter(run: Run, folder: Path, said: Collection[str]) -> float:
    """Put a finished run in the table, pass on the warnings that are new, and return its accuracy."""
    place = folder / RUNS / run.name
    row = run_row(place)
    for note in (*read_record(place)["notes"], *map(damaged_message, place.glob(f"*{DAMAGED}"))):
        if note not in said:
            warnings.warn(f"{run.name}: {note}", stacklevel=1)
    try:
        add_rows(folder, [row])
    except (OSError, ValueError) as error:
        warnings.warn(f"{TABLE} is not updated, but the run is kept: {error}", stacklevel=1)
    return row["accuracy"]


def _gather(outcomes: Outcomes, folder: Path, done: int, total: int, said: Collection[str]) -> dict[str, str]:
    """Enter each run as it ends, under a progress bar. Returns the cause of each failure, by name."""
    failures: dict[str, str] = {}
    bar = tqdm(desc=f"{done} done, 0 failed", total=total, initial=done, bar_format=BAR, smoothing=0)
    with bar, closing(outcomes):
        for run, cause in outcomes:
            if cause:
                failures[run.name] = " ".join(cause.split())
                bar.write(f"failed  {run.name}: {failures[run.name]}", file=sys.stderr)
            else:
                done += 1
                bar.write(f"done    {run.name}: accuracy {_enter(run, folder, said):.2f}%")
                sys.stdout.flush()
            bar.set_description_str(f"{done} done, {len(failures)} failed", refresh=False)
            bar.update()
    return failures


def _complete_reports(notebook: str, runs: Sequence[Run], folder: Path, jobs: int) -> dict[str, str]:
    """Execute again, from the stored weights, each notebook that was cut off after it wrote its record."""
    unfinished = []
    for run in runs:
        with suppress(ValueError):  # There is no record in the run's own folder.
            place = folder / run.name
            if read_record(place)["run_id"] == run.run_id and report_is_unfinished(place):
                unfinished.append(run.changed(reuse=True, device="auto", cuda_graph=False))
    if not unfinished:
        return {}
    print(f"Completing {len(unfinished)} of the lab reports from their stored runs", flush=True)
    with closing(run_here(notebook, unfinished, folder, jobs)) as outcomes:
        return {run.name: cause for run, cause in outcomes if cause}


def list_runs(grid: Path, folder: Path, scheduler: str | None = None) -> dict[str, bool]:
    """Check a grid, without downloading or writing anything. Returns whether each named run is done."""
    runs, done, _ = _checked(grid, folder, dry=True, here=not scheduler)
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
    runs, _, said = _checked(grid, folder, dry=False, here=not scheduler)
    notebook = experiment_notebook()
    failures: dict[str, str] = {}
    with alone_in(folder):
        add_rows(folder, folder_rows(folder))
        done = {row["run_id"] for row in read_rows(folder)}
        waiting = [run for run in runs if run.run_id not in done]
        _clear_the_way(folder, waiting)
        if waiting:
            if scheduler:
                from hproto.sweep.cluster import run_on_cluster

                outcomes = run_on_cluster(notebook, waiting, folder / RUNS, scheduler)
            else:
                outcomes = run_here(notebook, waiting, folder / RUNS, jobs)
            failures = _gather(outcomes, folder, len(runs) - len(waiting), len(runs), said)
            add_rows(folder, folder_rows(folder))  # Any that the table could not take earlier.
        return failures | _complete_reports(notebook, runs, folder / RUNS, jobs)
