"""Telling photos of something quite different, and photos of a new class, from those of the known classes."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

MAD_TO_DEVIATION = 1.4826
DEVIATIONS = 3.0
LEAST_DEVIATION = 0.15  # A handful of distances can agree by chance.
GIVEN_UP = 0.05  # At most this share of the known classes' sure predictions is taken for new.


def nearest_cosine(features: Tensor, class_means: Tensor) -> Tensor:
    """Each unit row's cosine to the nearest class mean."""
    return (features @ normalize(class_means).T).amax(dim=1)


def familiar_from(cosines: Tensor) -> float:
    """The least cosine that is familiar, from those of left-out photos.

    Its log distance lies three deviations above theirs. The median and the median absolute deviation are
    used, since a few stray photos would move a quantile to where everything is familiar.
    """
    logarithms = (1 - cosines.double()).clamp_min(1e-6).log()
    centre = logarithms.quantile(0.5)
    deviation = MAD_TO_DEVIATION * (logarithms - centre).abs().quantile(0.5)
    return float(1 - (centre + DEVIATIONS * deviation.clamp_min(LEAST_DEVIATION)).exp())


def known_from(scores: Tensor, labels: Tensor, sure: Tensor) -> float:
    """The top score below which a photo is probably of a new class, from N × K scores of left-out photos.

    It is one that nearly all of the ``sure`` photos reach. Where no wrong class comes near that, it lies
    halfway down to the best wrong score, so that easy classes give up no answer.
    """
    tops = scores.amax(dim=1)
    reached = (tops[sure] if sure.any() else tops).quantile(GIVEN_UP)
    best_wrong = scores.scatter(1, labels[:, None], -torch.inf).max()
    return float(reached.minimum((reached + best_wrong) / 2))
