"""Finding classes that the model has not seen, as clusters of look-alikes among the most novel photos."""

import torch
from scipy.cluster.hierarchy import fcluster, linkage
from torch import Tensor

from hproto.probe.familiarity import nearest_cosine

REACH = 1.1
GAP_SHARE = 0.5
NOVEL_SHARE = 0.3
LEAST_PHOTOS = 5
LEAST_FLAGGED = 3  # A smaller cluster counts if the model has flagged this many of its photos.


def _distances(features: Tensor) -> Tensor:
    """The cosine distance of every pair of unit rows."""
    return torch.pdist(features.float()).square() / 2


def usual_distance(features: Tensor, labels: Tensor) -> float:
    """How far apart two photos of a class typically are. If no class has two, it is the nearest pair's."""
    within = [_distances(features[labels == label]) for label in labels.unique()]
    means = [distances.mean() for distances in within if len(distances)]
    if means:
        return float(torch.stack(means).median())
    return float(_distances(features).min()) if len(features) > 1 else 0.0


def reaches(features: Tensor, class_means: Tensor, usual: float) -> Tensor:
    """How far from each of N unit rows a look-alike may be.

    That is a little more than the usual distance within a class. Far from every class it is more, so that
    something quite different makes one cluster even if the known classes are tight.
    """
    return (GAP_SHARE * (1 - nearest_cosine(features, class_means))).clamp_min(max(REACH * usual, 1e-9))


def novel_clusters(features: Tensor, novelty: Tensor, flagged: Tensor, reach: Tensor) -> list[Tensor]:
    """The rows of each cluster, with the most novel cluster first, and in each its most typical photo.

    Args:
        features: N unit rows.
        novelty: The model's N values.
        flagged: N flags, for the photos that the model takes to be new or unfamiliar. Many photos of a new
            class pass for a known one, so the most novel of the others are clustered too.
        reach: From :func:`reaches`.
    """
    candidates = (flagged | (novelty > novelty.quantile(1 - NOVEL_SHARE))).nonzero()[:, 0]
    if len(candidates) < LEAST_FLAGGED:
        return []
    limits = torch.combinations(reach[candidates]).amin(dim=1)
    merges = linkage((_distances(features[candidates]) / limits).numpy(), "average")
    numbers = torch.from_numpy(fcluster(merges, 1, "distance"))
    clusters = []
    for number in numbers.unique():
        rows = candidates[numbers == number]
        if len(rows) >= LEAST_PHOTOS or flagged[rows].sum() >= LEAST_FLAGGED:
            typical = features[rows] @ features[rows].mean(dim=0)
            clusters.append(rows[typical.argsort(descending=True, stable=True)])
    return sorted(clusters, key=lambda rows: -float(novelty[rows].mean()))
