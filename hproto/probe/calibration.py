"""From scores to probabilities that hold for new photos, by way of the scores of left-out ones."""

import math

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

SCALES = (1e-2, 1e3)
UNCALIBRATED_SCALE = 5.0
ENOUGH_SCENES = 30
MOST_DOUBT = 0.5
PEERS = 2  # A class is vouched for only by those with at most this many times its scenes.
NEIGHBOURS = 4


def class_balanced(shares: Tensor, labels: Tensor) -> Tensor:
    """These weights, rescaled so that they sum to 1 and every class has as much as any other."""
    weights = shares / labels.bincount(shares)[labels]
    return weights / weights.sum()


def _smoothing(count: float, classes: int) -> float:
    """The share to spread evenly, so that N right predictions give a probability of (N + 1) / (N + 2)."""
    return min(1.0, classes / (classes - 1) / (count + 2))


def effective_scenes(shares: Tensor, labels: Tensor) -> float:
    """Kish's effective number of scenes, where every class counts the same. Uneven classes lower it."""
    return float(1 / (class_balanced(shares, labels).square() / shares).sum())


def calibrate(scores: Tensor, labels: Tensor, shares: Tensor) -> tuple[float, Tensor]:
    """The factor on the scores that makes the labels likeliest, and the N cross-entropies that it leaves.

    Every class counts the same, and each row by its share of a scene. As in Platt's scaling, N scenes are
    trusted only to (N + 1) / (N + 2), or a few that are all right would make every answer certain. With
    very few, :func:`even_doubt` sees to most of that.
    """
    count = effective_scenes(shares, labels) * max(1.0, ENOUGH_SCENES / float(shares.sum()))
    smoothing = _smoothing(count, scores.shape[1])
    weights = class_balanced(shares, labels).to(scores)
    target = weights @ torch.lerp(scores.gather(1, labels[:, None])[:, 0], scores.mean(dim=1), smoothing)
    low, high = SCALES
    for _ in range(14):  # The cross-entropy is convex in the factor, so bisect on its slope.
        scale = math.sqrt(low * high)
        expected = weights @ ((scale * scores).softmax(dim=1) * scores).sum(dim=1)
        # Where the slope is flat, as for scores that tie, the lower factor wins.
        if expected > target - 1e-6:
            high = scale
        else:
            low = scale
    return scale, cross_entropy(scale * scores, labels, reduction="none", label_smoothing=smoothing)


def even_doubt(scenes: int, classes: int) -> float:
    """The share to spread over all classes. A factor from a handful of scenes can be far too large."""
    return min(MOST_DOUBT, _smoothing(scenes, classes)) if scenes < ENOUGH_SCENES else 0.0


def unproven_misses(sizes: Tensor, labels: Tensor, shares: Tensor, missed: Tensor) -> Tensor:
    """For each class, how much more often than others it may be missed, for all that the evidence shows.

    The evidence for a class comes from the left-out scenes of classes that are not much larger. By Laplace's
    rule, M misses in N scenes give a rate of (M + 1) / (N + 2), which is a half where there are none.

    Args:
        sizes: The K classes' numbers of scenes.
        labels: The classes of the N left-out rows.
        shares: Those rows' shares of a scene.
        missed: The probability that each gave to classes other than its own.
    """
    distinct, place = sizes.unique(return_inverse=True)
    peers = (sizes[labels] <= PEERS * distinct[:, None]).double()
    rates = (peers @ (shares * missed) + 1) / (peers @ shares + 2)
    return (rates - rates[-1]).clamp_min(0)[place]


def taken_for(scores: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    """The classes that each class would be taken for if it were missed, with 1 for the likeliest.

    ``scores`` are K × K, those of each class's mean. The results are the classes and their weights.
    """
    nearest = scores.clone().fill_diagonal_(-math.inf).topk(min(NEIGHBOURS, len(scores) - 1))
    return nearest.indices, (scale * (nearest.values - nearest.values[:, :1])).exp()
