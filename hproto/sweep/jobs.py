"""A sweep on this machine: shared processes train ahead, and notebooks run side by side on its cores."""

import warnings
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import Future, as_completed
from contextlib import ExitStack, closing
from pathlib import Path
from queue import SimpleQueue

from hproto.experiment.folder import RECORD
from hproto.planning.identity import Run
from hproto.sweep.ahead import STOCK_TRAINING, SharedProcess, can_train_ahead, training_digest
from hproto.sweep.kernels import execute, kernel_pool
from hproto.sweep.sharing import Lane, Share, deal_to_lanes, helpers_for, notebooks_beside, share_machine
from hproto.sweep.worker import Event, Orders

Outcomes = Generator[tuple[Run, str | None], None, None]
Trained = Callable[[Run, int], object]

STREAMS = 8  # On an H200, eight were only a seventh faster than four.


def in_notebooks(notebook: str, runs: Sequence[Run], folder: Path, shares: Sequence[Share]) -> Outcomes:
    """Execute the runs in order under ``folder``, and yield each as it ends, with its cause of failure."""
    free: SimpleQueue[Share] = SimpleQueue()
    for share in shares:
        free.put(share)

    with kernel_pool(len(shares)) as (pool, lifeline):

        def work(run: Run) -> tuple[Run, str | None]:
            share = free.get()
            try:
                place = folder / run.name
                return run, execute(notebook, share.given_to(run), place, lifeline, share.environment)
            finally:
                free.put(share)

        for future in as_completed([pool.submit(work, run) for run in runs]):
            yield future.result()


def _trained_ahead(
    notebook: str, lanes: Sequence[Lane], folder: Path, streams: int, notebooks: int, trained: Trained
) -> Outcomes:
    """Train each lane's runs in its shared process, and execute each notebook once its run is trained.

    It yields only the runs that get as far as a record.
    """
    news: SimpleQueue[tuple[SharedProcess, str] | Future[tuple[Run, str | None]]] = SimpleQueue()
    unfinished = {run.run_id: (run, lane) for lane in lanes for run in lane.runs}
    with ExitStack() as stack:
        # Each lane has its own notebooks, so that they cannot all crowd onto one GPU.
        pools = {
            id(lane): stack.enter_context(kernel_pool(max(1, notebooks // len(lanes)))) for lane in lanes
        }

        def finish(run: Run, lane: Lane, lifeline: int) -> tuple[Run, str | None]:
            return run, execute(notebook, run, folder / run.name, lifeline, lane.environment)

        for lane in lanes:
            placed = [run.changed(out=str((folder / run.name).absolute())) for run in lane.runs]
            orders = Orders(placed, lane.device, streams, helpers_for(lanes))
            stack.enter_context(closing(SharedProcess(orders, lane.environment, news.put)))
        while unfinished:
            item = news.get()
            if isinstance(item, Future):
                run, cause = item.result()
                del unfinished[run.run_id]
                if (folder / run.name / RECORD).exists():
                    yield run, cause
                continue
            process, line = item
            for event, run_id, images in process.heed(line):
                if event == Event.QUEUED:
                    trained(unfinished[run_id][0], images)
                elif event == Event.TRAINED:
                    run, lane = unfinished[run_id]
                    pool, lifeline = pools[id(lane)]
                    pool.submit(finish, run, lane, lifeline).add_done_callback(news.put)
                elif event == Event.FAILED:
                    del unfinished[run_id]


def run_here(
    notebook: str,
    runs: Sequence[Run],
    folder: Path,
    images: Mapping[str, int],
    jobs: int | None,
    streams: int | None,
    trained: Trained,
) -> Outcomes:
    """Do the runs under ``folder``, and yield each as it ends, with its cause of failure.

    Those that can be trained ahead come first. The others then train in their notebooks, and so does any
    that failed on the way: with the device to itself it may succeed, and else its notebook shows the cause.

    Args:
        notebook: The text of the experiment notebook.
        runs: In order.
        folder: Gets a folder for each.
        images: By id, how many images each trains on.
        jobs: How many notebooks run at a time, or None to choose.
        streams: The most runs side by side on a device. With None, only CUDA devices train ahead.
        trained: Is told of the images that are trained ahead.
    """
    shares, left = share_machine(runs, jobs), {run.run_id: run for run in runs}
    chosen = [run for run in runs if streams != 0 and can_train_ahead(run.settings)]
    lanes = deal_to_lanes(chosen, images, shares[0].threads, on_cpu=bool(streams))
    if lanes and training_digest(notebook) != STOCK_TRAINING:
        warnings.warn("the experiment notebook is edited, so each run trains in its notebook", stacklevel=1)
    elif lanes:
        for run in (run for lane in lanes for run in lane.runs):  # A run keeps these to its end.
            left[run.run_id] = left[run.run_id].changed(**run.settings.select("threads", "precision"))
        notebooks = len(shares) if jobs else notebooks_beside(lanes)
        with closing(
            _trained_ahead(notebook, lanes, folder, streams or STREAMS, notebooks, trained)
        ) as ahead:
            for run, cause in ahead:
                del left[run.run_id]
                yield run, cause
    yield from in_notebooks(notebook, list(left.values()), folder, shares)
