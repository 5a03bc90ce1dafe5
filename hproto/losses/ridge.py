"""Ridge regression from frozen features to each class's prototype: the probe's own head."""

import torch

from hproto.losses.base import LossEntry
from hproto.losses.fitted import Problem, ScaledCosines, Solution, Solutions

# As multiples of the features' total variance. The first is used where nothing can be left out.
PENALTIES = [10 ** (exponent / 4) for exponent in (-2, *range(-8, -2), *range(-1, 9))]


def solve(problem: Problem) -> Solutions:
    """Yield the head for each penalty, with its exact leave-one-out outputs.

    One singular value decomposition serves them all, and nothing of size N × N is formed. Leaving a row
    out divides its residual by 1 − its leverage.
    """
    assert problem.prototypes is not None
    weights, rows = problem.weights[:, None], problem.left_out
    features, targets = problem.features, problem.prototypes[problem.labels]
    feature_mean, target_mean = ((weights * values).mean(dim=0) for values in (features, targets))
    left, singular, right = torch.linalg.svd(weights.sqrt() * (features - feature_mean), full_matrices=False)
    projected = left.T @ (weights.sqrt() * (targets - target_mean))
    variance = max(float(singular.square().sum()) / len(features), 1e-12)
    for penalty in (multiple * variance for multiple in PENALTIES):
        inverse = 1 / (singular.square() + penalty)
        weight = projected.T * (singular * inverse) @ right
        bias = target_mean - weight @ feature_mean
        leverage = left[rows].square() @ (singular.square() * inverse) + weights[rows, 0] / len(features)
        residuals = targets[rows] - features[rows] @ weight.T - bias
        yield Solution(penalty, weight, bias, targets[rows] - residuals / (1 - leverage[:, None]))


ENTRY = LossEntry("ridge", ScaledCosines, solve=solve)
