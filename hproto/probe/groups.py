"""Learning from photos that are known only to a group of classes."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from hproto.probe.heads import Examples, Solution

ROUNDS = 3
SHARPENING = 1.5
GUESSES = 3  # A photo counts towards this many of its group's classes.


@dataclass(frozen=True)
class Grouped:
    """M photos that are labelled to a group.

    Attributes:
        features: M × d unit rows.
        allowed: M × K flags, for the classes under each one's group.
        twins: For each, the row of the labelled photo that it is left out with.
    """

    features: Tensor
    allowed: Tensor
    twins: Tensor

    def select(self, kept: Tensor) -> "Grouped":
        """Those that these M flags keep."""
        return Grouped(self.features[kept], self.allowed[kept], self.twins[kept])


def nearest_rows(features: Tensor, labelled: Tensor) -> Tensor:
    """For each unit row, the number of the nearest labelled one."""
    return torch.cat([(part @ labelled.T).argmax(dim=1) for part in features.split(256)])


def self_train(
    solve: Callable[[Examples], Solution], labelled: Examples, grouped: Grouped, scale: float
) -> Solution:
    """Fit a head, let it guess each grouped photo's class within its group, and fit again with the guesses.

    A guess is a soft label, which counts for as much as its largest probability.
    """
    solution = solve(labelled)
    for _ in range(ROUNDS):
        logits = SHARPENING * scale * solution.scores(grouped.features)
        soft = logits.masked_fill(~grouped.allowed, -torch.inf).softmax(dim=1)
        best = soft.topk(min(GUESSES, soft.shape[1]))
        shares = best.values * best.values[:, :1]
        rows, ranks = (shares > 0.01).nonzero(as_tuple=True)
        examples = Examples(
            torch.cat([labelled.features, grouped.features[rows]]),
            torch.cat([labelled.labels, best.indices[rows, ranks]]),
            torch.cat([labelled.shares, shares[rows, ranks]]),
        )
        solution = solve(examples)
    return solution
