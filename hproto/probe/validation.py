"""Scoring each photo with a head that was fitted without its fold."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from hproto._support.progress import counted
from hproto.probe.calibration import calibrate, class_balanced
from hproto.probe.scenes import NEVER, assign_folds, scene_shares

MOST_SCORES = 2**24  # Photos times classes. Past this, only an even selection of the photos is scored.


@dataclass(frozen=True)
class Trial:
    """How one head did on the left-out photos.

    Attributes:
        scores: Their M × K scores.
        scale: The best factor on those.
        entropies: The M cross-entropies under it.
        loss: Their mean, in which every class, and within it every scene, counts the same.
    """

    scores: Tensor
    scale: float
    entropies: Tensor
    loss: float


class Folds:
    """A division of N photos into parts that are left out in turn.

    Attributes:
        numbers: Each photo's fold, or ``NEVER``.
        rows: The M photos that are scored.
        labels: Their classes.
        shares: Their shares of a scene.
    """

    def __init__(self, scenes: Tensor, labels: Tensor, count: int) -> None:
        self.numbers = assign_folds(scenes, labels, count)
        rows = (self.numbers != NEVER).nonzero()[:, 0]
        self.rows = rows[:: max(1, math.ceil(len(rows) * (int(labels.max()) + 1) / MOST_SCORES))]
        self.labels = labels[self.rows]
        self.shares = scene_shares(scenes[self.rows], self.labels) if len(rows) else torch.zeros(0).double()

    def predict(self, score: Callable[[int, Tensor], Iterable[Tensor]], what: str = "") -> list[Tensor]:
        """Call ``score`` with each fold and its rows, and put together each of the results that it yields.

        With ``what``, the folds are counted as progress under that name.
        """
        own = self.numbers[self.rows]
        folds = own.unique().tolist()
        wholes: list[Tensor] = []
        for fold in counted(folds, what, len(folds)) if what else folds:
            for place, part in enumerate(score(fold, self.rows[own == fold])):
                if place == len(wholes):
                    wholes.append(part.new_empty(len(self.rows), *part.shape[1:]))
                wholes[place][own == fold] = part
        return wholes

    def trial(self, scores: Tensor) -> Trial:
        """Calibrate these left-out scores."""
        scale, entropies = calibrate(scores, self.labels, self.shares)
        return Trial(
            scores, scale, entropies, float(class_balanced(self.shares, self.labels) @ entropies.double())
        )
