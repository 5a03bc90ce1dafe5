"""Runs side by side on this machine, each with its share of the cores and GPUs."""

import os
import warnings
from collections.abc import Generator, Sequence
from concurrent.futures import as_completed
from pathlib import Path
from queue import SimpleQueue

import joblib
import torch

from hproto.experiment.identity import Run
from hproto.sweep.kernels import execute, kernel_pool
from hproto.training.devices import gpu_count, pick_device

Outcomes = Generator[tuple[Run, str | None], None, None]


def _gpu_places(runs: Sequence[Run]) -> list[dict[str, str]] | None:
    """For each GPU that a job can have, the environment that shows it alone. None if no run uses one."""
    devices = {pick_device(name) for name in {run.settings.device for run in runs}} - {torch.device("cpu")}
    if not devices:
        return None
    if devices != {torch.device("cuda")}:  # The grid names its GPU, or it is Apple's.
        return [{}]
    count, visible = gpu_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",")[:count] if visible else map(str, range(count))
    return [{"CUDA_VISIBLE_DEVICES": name.strip()} for name in names]


def share_machine(runs: Sequence[Run], jobs: int) -> tuple[list[dict[str, str]], int]:
    """An environment for each job that fits, and the threads of each. No core or GPU serves two jobs."""
    cores = joblib.cpu_count()  # It heeds the process's affinity and a container's quota.
    room = max(1, cores // max(run.settings.threads or 1 for run in runs))
    gpus = _gpu_places(runs)
    places = (gpus or [{}] * room)[: min(jobs, room)]
    if len(places) < jobs:
        limit = "each needs a GPU of its own" if gpus and len(gpus) < room else f"there are {cores} cores"
        warnings.warn(f"only {len(places)} of the {jobs} jobs will run at a time: {limit}", stacklevel=1)
    share = joblib.cpu_count(only_physical_cores=True) // len(places)
    return places, max(1, min(share, torch.get_num_threads()))  # PyTorch's count heeds OMP_NUM_THREADS.


def run_here(notebook: str, runs: Sequence[Run], folder: Path, jobs: int) -> Outcomes:
    """Execute the runs in order under ``folder``, and yield each as it ends, with its cause of failure."""
    places, threads = share_machine(runs, jobs)
    free: SimpleQueue[dict[str, str]] = SimpleQueue()
    for place in places:
        free.put(place)

    with kernel_pool(len(places)) as (pool, lifeline):

        def work(run: Run) -> tuple[Run, str | None]:
            place = free.get()
            try:
                return run, execute(notebook, run.with_threads(threads), folder / run.name, lifeline, place)
            finally:
                free.put(place)

        for future in as_completed([pool.submit(work, run) for run in runs]):
            yield future.result()
