"""The training loop, for every recipe, loss and device."""

import math
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from hproto.losses.base import Epoch, Loss
from hproto.recipes import Recipe
from hproto.seeds import seeded
from hproto.training import checkpoints
from hproto.training.batches import Augment, Batches
from hproto.training.bfloat16 import fast_products
from hproto.training.devices import conditions
from hproto.training.operations import send
from hproto.training.replay import Replayer, own_stream, stream_for_graphs
from hproto.training.step import Step

SHARE_SPENT_SAVING = 0.02
# Runs side by side overlap only if their turns are short. Eight runs on an H200 trained 19,000 images a
# second in turns of 94 steps, and 35,000 in turns of 32.
STEPS_IN_A_TURN = 32
NOISE_SALT = 0x5EED5EED
PROJECTOR_SALT = 0x51AC
TRAINED = "trained"  # In the history, it says how an epoch was trained, unless that was eagerly and alone.

Queued = tuple[Tensor, Tensor, Tensor]  # A loss, outputs and labels, which the device may not have yet.
Describe = Callable[[Tensor, Tensor], Epoch]


class Trainer:
    """A network with its loss and optimisers, trained an epoch at a time.

    Args:
        network: On the device of ``inputs``.
        inputs: N × 3 × size × size uint8 images, or N × width frozen features, which are not augmented.
        labels: N, on the same device.
        loss: On the same device. Any parameters of its own are trained too.
        recipe: The augmentation, optimiser and schedule.
        seed: With the epoch's number, it fixes every random choice of that epoch.
        precision: ``float32`` or ``bfloat16``.
        cuda_graph: Replay the step, instead of launching each of its kernels. It needs a CUDA device.
        augment: A user's own augmentation, which follows the recipe's.
        outside_state: Names a user's part whose state has changed outside any module, or returns None.
            Neither a checkpoint nor a graph would hold that state.
        note: Gets the text of each warning.
    """

    def __init__(
        self,
        network: nn.Module,
        inputs: Tensor,
        labels: Tensor,
        loss: Loss,
        recipe: Recipe,
        seed: int = 0,
        precision: str = "float32",
        cuda_graph: bool = False,
        *,
        augment: Augment | None = None,
        outside_state: Callable[[], str | None] = lambda: None,
        note: Callable[[str], object] = warnings.warn,
    ) -> None:
        self.network, self.loss, self.inputs, self.labels = network, loss, inputs, labels
        self.recipe, self.seed, self.precision = recipe, seed, precision
        self.outside_state, self._warn = outside_state, note
        self._notes: list[str] = []
        self.batches = Batches(inputs, labels, recipe, augment)
        with seeded(seed ^ PROJECTOR_SALT):
            self.step = Step(network, loss, recipe, precision)
        self.replayer = Replayer(self.step, self.note, outside_state) if cuda_graph else None
        self.stream = stream_for_graphs(inputs.device) if cuda_graph and inputs.is_cuda else None
        self.history: list[Epoch] = []

    def note(self, text: str) -> None:
        """Warn of something once, and keep it in the checkpoints, since another process may end the run."""
        if text not in self._notes:
            self._notes.append(text)
            self._warn(text)

    def _rate_factors(self, epoch: int) -> Sequence[float | Tensor]:
        """One for each step. A graph freezes numbers, so on CUDA one that keeps changing is a tensor."""
        steps = len(self.batches.sizes)
        factors = [self.recipe.rate_factor(epoch * steps + step, steps) for step in range(steps)]
        if self.inputs.is_cuda and not self.recipe.milestones:
            return send(torch.tensor(factors), self.inputs).unbind()
        return factors

    def _dropout(self, count: int) -> list[Tensor]:
        """A batch's factors for the head, if it has dropout. They are drawn on the CPU.

        Graphs that are replayed side by side would share the GPU's one generator.
        """
        if not self.recipe.dropout:
            return []
        head: Any = getattr(self.network, "head", self.network)
        kept, width = 1 - self.recipe.dropout, head.in_features
        return [send(torch.empty(count, width).bernoulli_(kept) / kept, self.inputs)]

    def _steps(self, epoch: int, seed: int) -> Iterator[Queued]:
        """Queue one step after another. Yield the sum of the losses so far, and its outputs and labels."""
        step, total = self.replayer or self.step, torch.zeros((), device=self.inputs.device)
        for factor, (images, labels) in zip(self._rate_factors(epoch), self.batches.epoch(seed), strict=True):
            loss, outputs = step(factor, images, labels, *self._dropout(len(labels)))
            total.add_(loss, alpha=len(labels))
            yield total, outputs.clone(), labels if labels.ndim == 1 else labels.argmax(dim=1)

    def _in_turns(self, epoch: int, most: int | None) -> Iterator[list[Queued]]:
        """Queue an epoch's steps, at ``most`` so many at a time. Other runs may work between two turns."""
        device, count = self.inputs.device, len(self.batches.sizes)
        seed = (self.seed * 1_000_003 + epoch + 1) % 2**32
        self.network.train()
        self.loss.train()
        self.loss.epoch = epoch
        steps, noise = self._steps(epoch, seed), None
        for _ in range(0, count, most or count):
            with (
                own_stream(self.stream),
                seeded(seed ^ NOISE_SALT, device),
                fast_products(device, self.precision),
            ):
                if noise is not None:  # Dropout goes on from where the last turn left the generator.
                    torch.set_rng_state(noise)
                turn = list(islice(steps, most))
                noise = torch.get_rng_state()
            yield turn

    def _gathered(self, steps: Sequence[Queued]) -> Queued:
        totals, outputs, labels = zip(*steps, strict=True)
        with own_stream(self.stream):
            return totals[-1] / sum(map(len, labels)), torch.cat(outputs), torch.cat(labels)

    def run_epoch(self, epoch: int) -> Queued:
        """Train on each input once, without waiting for the device. Epochs count from 0.

        Returns:
            The mean loss, the N × n outputs and their N labels, all still on the device. The label of a
            mixed image is its largest share.
        """
        (steps,) = self._in_turns(epoch, None)
        return self._gathered(steps)

    def _entry(self, queued: Queued, describe: Describe, side_by_side: bool) -> Epoch:
        """Wait for the epoch that is queued, and describe it."""
        loss, outputs, labels = (values.cpu() for values in queued)
        epoch = len(self.history) + 1
        if not math.isfinite(loss):
            raise FloatingPointError(f"the loss became {float(loss)} in epoch {epoch}")
        entry = {"epoch": epoch, "loss": float(loss), **describe(outputs, labels)}
        way = "replayed" if self.replayer and self.replayer.graphs and not self.replayer.failed else "eager"
        way += ", side by side" if side_by_side else ""
        return entry if way == "eager" else entry | {TRAINED: way}

    def _save(self, checkpoint: Path) -> None:
        if state := self.outside_state():
            self.note(f"{state}, so this run cannot resume if it is interrupted")
        else:
            checkpoints.save(
                checkpoint,
                self.step,
                self.history,
                self._notes,
                conditions(self.inputs.device, self.precision),
            )

    def turns(
        self,
        describe: Describe,
        checkpoint: Path | None = None,
        save_last: bool = False,
        share: Callable[[], float] | None = None,
    ) -> Generator[Epoch | int, None, None]:
        """Train to the end of the schedule. Yield how many images each turn queues, and each epoch's entry.

        After a turn the device works, and the caller can turn to other runs. Without ``share``, a turn is a
        whole epoch.

        Args:
            describe: From an epoch's outputs and labels, on the CPU, to further items of its entry.
            checkpoint: Training goes on from this file if it exists and is whole. It is written after
                the first epoch, and then as often as costs a fiftieth of the time.
            save_last: Also write it after the last epoch.
            share: Where runs take turns, the work of all of them over this one's. It divides the wall time.
                Such a run may draw only from PyTorch's generator on the CPU, since the other global ones
                start afresh in each turn.

        Raises:
            FloatingPointError: If the loss stops being finite.
        """
        if checkpoint and checkpoint.exists():
            now = conditions(self.inputs.device, self.precision)
            self.history = checkpoints.restore(checkpoint, self.step, now, self.note)
        next_save = 0.0
        try:
            for epoch in range(len(self.history), self.recipe.epochs):
                started, steps = time.perf_counter(), []
                for turn in self._in_turns(epoch, STEPS_IN_A_TURN if share else None):
                    steps += turn
                    yield sum(len(labels) for _, _, labels in turn)
                entry = self._entry(self._gathered(steps), describe, side_by_side=share is not None)
                ended, runs = time.perf_counter(), share() if share else 1
                self.history.append(entry | {"seconds": (ended - started) / runs})
                if checkpoint and (ended >= next_save or (save_last and epoch + 1 == self.recipe.epochs)):
                    self._save(checkpoint)
                    next_save = ended + runs * (time.perf_counter() - ended) / SHARE_SPENT_SAVING
                yield self.history[-1]
        finally:
            if self.stream:
                self.stream.synchronize()
            if self.replayer:
                self.replayer.close()
