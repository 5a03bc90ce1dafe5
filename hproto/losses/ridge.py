"""Ridge regression from frozen features to each class's prototype: the probe's own head."""

import torch

from hproto.losses.base import LossEntry
from hproto.losses.fitted import Problem, ScaledCosines, Solution, Solutions

# As multiples of the features' total variance. The first is used where nothing can be left out.
PENALTIES = [10 ** (exponent / 4) for exponent in (-2, *range(-8, -2), *range(-1, 9))]


def solve(problem: Problem) -> Solutions:
    """Yield the head for each penalty, with its exact left-out outputs.

    One singular value decomposition serves them all, and nothing of size N × N is formed. Leaving rows out
    multiplies their residuals by the inverse of 1 − H, where H is their block of the hat matrix.
    """
    assert problem.prototypes is not None
    weights, rows, counted = problem.weights[:, None], problem.left_out, problem.counted[:, :, None]
    features, targets = problem.features, problem.prototypes[problem.labels]
    feature_mean, target_mean = ((weights * values).mean(dim=0) for values in (features, targets))
    left, singular, right = torch.linalg.svd(weights.sqrt() * (features - feature_mean), full_matrices=False)
    projected = left.T @ (weights.sqrt() * (targets - target_mean))
    variance = max(float(singular.square().sum()) / len(features), 1e-12)
    blocks, from_bias = left[rows] * counted, weights[rows] / len(features) * counted * counted.mT
    for penalty in (multiple * variance for multiple in PENALTIES):
        inverse = 1 / (singular.square() + penalty)
        weight = projected.T * (singular * inverse) @ right
        bias = target_mean - weight @ feature_mean
        hat = blocks * (singular.square() * inverse) @ blocks.mT + from_bias
        mix = torch.linalg.inv(torch.eye(rows.shape[1]) - hat)[:, :1]
        # The rows of a line share their target, so their residuals mix as their features do.
        target, mixed = targets[rows[:, 0]], (mix @ features[rows])[:, 0]
        yield Solution(penalty, weight, bias, target - mix.sum(dim=2) * (target - bias) + mixed @ weight.T)


ENTRY = LossEntry("ridge", ScaledCosines, solve=solve)
