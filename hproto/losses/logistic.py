"""Logistic regression: the usual head on frozen features, and the probe's strongest baseline."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from hproto.losses.base import LossEntry
from hproto.losses.fitted import Problem, ScaledLogits, Solution, Solutions

# Each is 1 / C in scikit-learn's terms. The first is used where nothing can be left out.
PENALTIES = (1e-2, 1.0, 0.3, 0.1, 3e-2, 3e-3, 1e-3, 1e-4)
FOLDS = 5
STRETCH = 10  # Unit features are small beside the bias, which would slow the search.


def _minimise(features: Tensor, labels: Tensor, weights: Tensor, penalty: float) -> tuple[Tensor, Tensor]:
    """The weight and bias with the least weighted sum of cross-entropies plus penalty · |weight|² / 2."""
    classes, mean = int(labels.max()) + 1, features.mean(dim=0)
    centred, weights = (STRETCH * (features - mean)).float(), weights.float()
    weight, bias = (torch.zeros(shape, requires_grad=True) for shape in ((classes, len(mean)), (classes,)))
    optimizer = torch.optim.LBFGS(
        [weight, bias], max_iter=200, history_size=10, tolerance_change=1e-8, line_search_fn="strong_wolfe"
    )

    def objective() -> Tensor:
        optimizer.zero_grad()
        losses = cross_entropy(centred @ weight.T + bias, labels, reduction="none")
        total = (weights @ losses + penalty * (STRETCH * weight).square().sum() / 2) / len(labels)
        total.backward()
        return total

    optimizer.step(objective)
    unstretched = STRETCH * weight.detach().double()
    return unstretched, bias.detach() - unstretched @ mean


def _without(labels: Tensor, lines: Tensor) -> Tensor:
    """Flags for the rows outside these lines. A class that would vanish loses only the first of each."""
    every = torch.ones(len(labels), dtype=torch.bool)
    kept = every.index_fill(0, lines.flatten(), False)
    return kept.where(torch.isin(labels, labels[kept]), every.index_fill(0, lines[:, 0], False))


def solve(problem: Problem) -> Solutions:
    """Yield the head for each penalty. With no closed form, rows are left out a fifth at a time."""
    features, labels, weights, rows = (
        problem.features,
        problem.labels,
        problem.weights,
        problem.left_out[:, 0],
    )
    folds = labels[rows].argsort(stable=True).argsort() % FOLDS  # No fold holds all of a class.
    for penalty in PENALTIES:
        left_out = features.new_zeros(len(rows), int(labels.max()) + 1)
        for fold in folds.unique():
            kept = _without(labels, problem.left_out[folds == fold])
            weight, bias = _minimise(features[kept], labels[kept], weights[kept], penalty)
            left_out[folds == fold] = features[rows[folds == fold]] @ weight.T + bias
        yield Solution(penalty, *_minimise(features, labels, weights, penalty), left_out)


ENTRY = LossEntry("logistic regression", ScaledLogits, "linear", "logits", solve=solve)
