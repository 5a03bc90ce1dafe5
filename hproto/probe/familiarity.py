"""Telling photos of something quite different, and photos of a new class, from those of the known classes."""

import torch
from torch import Tensor

from hproto.probe.calibration import class_balanced

MAD_TO_DEVIATION = 1.4826
DEVIATIONS = 3.0
LEAST_DEVIATION = 0.15  # A handful of distances can agree by chance.
POOLED_SCENES = 5  # A class's own median counts for half once it has this many scenes.
GIVEN_UP = 0.05  # At most this share of the known classes' sure predictions is taken for new.


def _quantile(values: Tensor, weights: Tensor, share: float = 0.5) -> Tensor:
    """The lowest value at or below which this share of the weight lies."""
    ordered, order = values.sort()
    return ordered[(weights[order].cumsum(dim=0) >= share * weights.sum() - 1e-9).int().argmax()]


def familiar_from(cosines: Tensor, labels: Tensor, shares: Tensor) -> Tensor:
    """For each class, the least cosine to its mean that is familiar.

    The limit lies three deviations above the usual log distance of left-out photos to the nearest mean. A
    class whose photos vary more than others' has a wider one. Medians and the median absolute deviation are
    used, since a few stray photos would move a high quantile to where everything is familiar.

    Args:
        cosines: From N left-out photos to the K means.
        labels: Their classes.
        shares: Their shares of a scene.
    """
    logarithms = (1 - cosines.amax(dim=1).double()).clamp_min(1e-6).log()
    pooled = _quantile(logarithms, shares)
    centres = pooled.repeat(cosines.shape[1])
    for label in labels.unique():
        own = labels == label
        scenes = shares[own].sum()
        centres[label] = pooled.lerp(
            _quantile(logarithms[own], shares[own]), scenes / (scenes + POOLED_SCENES)
        )
    deviation = MAD_TO_DEVIATION * _quantile((logarithms - centres[labels]).abs(), shares)
    centres = centres.maximum(pooled)
    limits = centres + DEVIATIONS * deviation.clamp_min(LEAST_DEVIATION)
    # A few scenes can differ so much that the limit would take in everything. Unrelated things lie at log 1.
    return 1 - limits.minimum(centres / 2).maximum(centres + DEVIATIONS * LEAST_DEVIATION).exp()


def known_from(scores: Tensor, labels: Tensor, shares: Tensor, sure: Tensor) -> float:
    """The top score below which a photo is probably of a new class, from N × K scores of left-out photos.

    It is one that nearly all of the ``sure`` photos reach. Where no wrong class comes near that, it lies
    a quarter of the way down to the best wrong score, so that easy classes give up no answer.
    """
    weights = class_balanced(shares, labels)
    reached = _quantile(scores.amax(dim=1), weights * sure if sure.any() else weights, GIVEN_UP)
    best_wrong = scores.scatter(1, labels[:, None], -torch.inf).max()
    return float(reached.minimum(reached.lerp(best_wrong, 0.25)))
