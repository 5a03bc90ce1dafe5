"""How fast each way of training the ``paper`` recipe goes on a GPU."""

from collections.abc import Callable
from contextlib import closing
from statistics import median

import torch

from benchmarks.baseline import plain_epoch
from benchmarks.measure import seconds
from hproto import Experiment
from hproto.sweep.streams import EPOCHS_TO_SETTLE, Streams

SIDE_BY_SIDE = (2, 4, 8)


def _report(way: str, images: int, work: Callable[[], object], rounds: int) -> None:
    rates = [images / seconds(work) for _ in range(rounds)]
    print(f"{way}: {median(rates):,.0f} images a second ({min(rates):,.0f} to {max(rates):,.0f})", flush=True)


def _usual_loop(run: Experiment, rounds: int, epochs: int) -> None:
    data = run.learner.trainer()
    epoch = plain_epoch(data.inputs.cpu(), data.labels.cpu(), run.prototypes, run.device)
    epoch()  # Warming up.
    _report("usual loop", epochs * len(data.labels), lambda: [epoch() for _ in range(epochs)], rounds)


def _in_streams(way: str, runs: list[Experiment], rounds: int, epochs: int) -> None:
    """Time the runs as a sweep's shared process trains them, their checkpoints included."""
    device, images = runs[0].device, sum(len(run.plan.drawn) for run in runs)

    def train(count: int) -> None:
        left = count * images
        while left > 0:
            left -= streams.turn()
        if device.type == "cuda":
            torch.cuda.synchronize(device)

    with closing(Streams(device, len(runs))) as streams:
        for run in runs:
            streams.start(run.learner)
        train(min(epochs, EPOCHS_TO_SETTLE + 1))  # Warming up.
        _report(way, epochs * images, lambda: train(epochs), rounds)


def gpu_rates(experiment: Callable[..., Experiment], rounds: int, epochs: int) -> None:
    """Print the images a second of each way, from ``rounds`` timings of so many ``epochs``."""

    def runs(count: int, **given: object) -> list[Experiment]:
        # The schedule is so long that no run ends, or changes its rate, while it is timed.
        return [experiment(recipe="paper", epochs=100_000, seed=seed, **given) for seed in range(count)]

    _usual_loop(runs(1)[0], rounds, epochs)
    _in_streams("eager", runs(1, cuda_graph=False), rounds, epochs)
    if (alone := runs(1))[0].device.type == "cuda":
        _in_streams("replayed", alone, rounds, epochs)
    for count in SIDE_BY_SIDE:
        _in_streams(f"{count} side by side", runs(count), rounds, epochs)
