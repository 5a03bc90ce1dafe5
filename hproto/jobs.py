"""Runs side by side on this machine, each with its share of the cores and GPUs."""

import os
import warnings
from collections.abc import Generator, Sequence
from concurrent.futures import as_completed
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue

import joblib
import torch

from hproto.checking import Run
from hproto.kernels import execute, kernel_pool

Outcomes = Generator[tuple[Run, str | None], None, None]


def share_cores(jobs: int, cores: int, threads: int = 1) -> tuple[int, int]:
    """How many jobs fit if a run may ask for ``threads``, and how many cores each job then has."""
    fitting = max(1, min(jobs, cores // threads))
    return fitting, cores // fitting


def deal_gpus(jobs: int) -> list[dict[str, str]]:
    """For each job, the environment in which it sees only its own GPU."""
    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",") if visible else [str(number) for number in range(count)]
    return [{"CUDA_VISIBLE_DEVICES": names[job % count].strip()} if count else {} for job in range(jobs)]


def run_here(notebook: str, runs: Sequence[Run], folder: Path, jobs: int) -> Outcomes:
    """Execute the runs in order under ``folder``, and yield each as it ends, with its cause of failure."""
    cores = joblib.cpu_count()  # It heeds the process's affinity and a container's quota.
    fitting, threads = share_cores(jobs, cores, max(run.settings.threads or 1 for run in runs))
    if fitting < jobs:
        warnings.warn(f"{cores} cores have room for {fitting} of the {jobs} jobs at a time", stacklevel=1)
    free: SimpleQueue[dict[str, str]] = SimpleQueue()
    for gpu in deal_gpus(fitting):
        free.put(gpu)

    with kernel_pool(fitting) as (pool, lifeline):

        def work(run: Run) -> tuple[Run, str | None]:
            gpu = free.get()
            try:
                settings = replace(run.settings, threads=run.settings.threads or threads)
                dealt = gpu if settings.device in ("auto", "cuda") else {}
                return run, execute(notebook, settings, folder / run.name, lifeline, dealt)
            finally:
                free.put(gpu)

        for future in as_completed([pool.submit(work, run) for run in runs]):
            yield future.result()
