"""Scoring a trained network on a run's held-out images."""

from collections.abc import Iterable

import torch
from torch import Tensor

from hproto import metrics
from hproto.decisions import least_cost
from hproto.losses.base import Loss
from hproto.taxonomy import Taxonomy


def decide(batches: Iterable[Tensor], loss: Loss, cost: Tensor) -> tuple[Tensor, Tensor]:
    """From batches of scores: each image's five best guesses, and its least-cost prediction."""
    ranked, cautious = [], []
    for scores in batches:
        if not scores.isfinite().all():
            raise FloatingPointError("the trained network's outputs are not finite")
        ranked.append(scores.topk(min(5, scores.shape[1])).indices)
        cautious.append(least_cost(loss.probabilities(scores), cost))
    return torch.cat(ranked), torch.cat(cautious)


def measure(outcome: metrics.Outcome, tree: Taxonomy) -> dict[str, float]:
    """A record's metrics. With a tree, they include the accuracy at each of its levels."""
    levels = (
        []
        if outcome.cost is None
        else metrics.level_accuracies(outcome.predicted, outcome.labels, tree.ancestors())
    )
    return metrics.measure(outcome) | {
        f"accuracy_level_{level}": value for level, value in enumerate(levels, 1)
    }
