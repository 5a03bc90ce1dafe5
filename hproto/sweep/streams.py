"""Several runs in turn from one thread, each on a CUDA stream of its own.

One run's kernels fill a small part of a large GPU. Those of different streams overlap, whereas processes
take turns. On a CPU there are no streams, and the runs simply alternate.
"""

import gc
import math
from collections import deque
from collections.abc import Generator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

import torch

from hproto.training.batches import batch_sizes
from hproto.training.learner import Learner
from hproto.training.loop import STEPS_IN_A_TURN

EPOCHS_TO_SETTLE = 3  # By then a run has its optimiser's state and its first graphs.
MEMORY_SHARE = 0.3  # The rest is for the graphs of up to three later learning rates, and for the notebooks.


@dataclass
class _Running:
    learner: Learner
    training: Generator[int, None, None]
    stream: torch.cuda.Stream | None
    turns: int = 0


def _turns_in_an_epoch(learner: Learner) -> int:
    steps = len(batch_sizes(len(learner.plan.drawn), learner.plan.recipe.batch_size))
    return math.ceil(steps / STEPS_IN_A_TURN)


def _pixels(learner: Learner) -> float:
    """How many the run trains on in a turn, on average."""
    recipe = learner.plan.recipe
    return len(learner.plan.drawn) * recipe.views * recipe.view.size**2 / _turns_in_an_epoch(learner)


class Streams:
    """The runs that share a device, of which there are at ``most`` so many."""

    def __init__(self, device: torch.device, most: int) -> None:
        self._device = device
        self._free = [torch.cuda.Stream(device) if device.type == "cuda" else None for _ in range(most)]
        self._running: deque[_Running] = deque()

    def __len__(self) -> int:
        return len(self._running)

    @property
    def next_up(self) -> Learner:
        """The run whose turn it is."""
        return self._running[0].learner

    def has_room(self) -> bool:
        """Whether a stream is free, and the GPU's memory would hold another run like those that it has."""
        if not self._free or not self._running or self._device.type != "cuda":
            return bool(self._free)
        if any(one.turns < EPOCHS_TO_SETTLE * _turns_in_an_epoch(one.learner) for one in self._running):
            return False
        taken, free = torch.cuda.memory_reserved(self._device), torch.cuda.mem_get_info(self._device)[0]
        return taken + taken / len(self) <= MEMORY_SHARE * (taken + free)

    def _share(self, learner: Learner) -> float:
        """A round's pixels over this run's, by which it divides the round's wall time."""
        return sum(_pixels(one.learner) for one in self._running) / _pixels(learner)

    def start(self, learner: Learner) -> None:
        """Give a prepared run a stream, and the last place in the round."""
        self._running.append(
            _Running(learner, learner.ahead(partial(self._share, learner)), self._free.pop())
        )

    def turn(self) -> int:
        """Queue the next run's next steps, and return their number of images. 0 means that the run has ended.

        A run that raises an error has ended too.
        """
        one, images = self._running[0], 0
        try:
            with torch.cuda.stream(one.stream) if one.stream else nullcontext():
                images = next(one.training, 0)
        finally:
            one.turns += 1
            if images:
                self._running.rotate(-1)
            else:
                self._end(self._running.popleft())
        return images

    def _end(self, one: _Running) -> None:
        # Destroying a graph frees its stream's cuBLAS workspace, which a later graph would go on using
        # (PyTorch's issue 193402). So a run's graphs must all be gone before its stream takes another.
        if one.stream:
            one.stream.synchronize()
            gc.collect()
            torch.cuda.empty_cache()  # The memory of a graph that is gone serves no other until then.
        self._free.append(one.stream)

    def close(self) -> None:
        """End the runs that are left. They can go on from their checkpoints."""
        while self._running:
            self._running[0].training.close()
            self._end(self._running.popleft())
