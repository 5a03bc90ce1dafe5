"""Telling photos of something quite different, and photos of a new class, from those of the known classes."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

MAD_TO_DEVIATION = 1.4826
DEVIATIONS = 3.0
LEAST_DEVIATION = 0.15  # A handful of distances can agree by chance.
NEW_SHARE = 0.2  # How many of the photos to come are taken to be of new classes.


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


def known_from(scores: Tensor, labels: Tensor) -> float:
    """The top score below which a photo is probably of a new class, from N × K scores of left-out photos.

    Without the score of its own class, a left-out photo stands in for one of a new class. The threshold is
    the one that tells the two kinds apart with the fewest mistakes.
    """
    known = scores.amax(dim=1)
    new = scores.scatter(1, labels[:, None], -torch.inf).amax(dim=1)
    tops, order = torch.cat([known, new]).sort(stable=True)
    gains = torch.cat([torch.full_like(known, NEW_SHARE - 1), torch.full_like(new, NEW_SHARE)])
    totals = gains[order].cumsum(dim=0)
    best = int(totals.argmax())
    return float(tops[best : best + 2].mean()) if totals[best] > 0 else float(tops[0])
