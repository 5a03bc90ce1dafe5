"""Finding classes that the model has not seen, as clusters of look-alike photos that are mostly novel."""

import torch
from scipy.cluster.hierarchy import fcluster, linkage
from torch import Tensor

REACH = 1.0  # Photos are joined up to this share of the usual distance within a known class.
NOVEL_SHARE = 0.4
LEAST_PHOTOS = 3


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


def novel_clusters(features: Tensor, novel: Tensor, usual: float) -> list[Tensor]:
    """The rows of each cluster with its most typical first, from N unit rows and N flags.

    All photos are clustered, and not only the novel ones, since many of a new class pass for a known one.
    The clusters with the most novel photos come first.
    """
    if len(features) < LEAST_PHOTOS:
        return []
    merges = linkage(_distances(features).numpy(), "average")
    numbers = torch.from_numpy(fcluster(merges, REACH * usual, "distance"))
    clusters = []
    for number in numbers.unique():
        rows = (numbers == number).nonzero()[:, 0]
        if len(rows) >= LEAST_PHOTOS and novel[rows].float().mean() >= NOVEL_SHARE:
            typical = features[rows] @ features[rows].mean(dim=0)
            clusters.append(rows[typical.argsort(descending=True, stable=True)])
    return sorted(clusters, key=lambda rows: -int(novel[rows].sum()))
