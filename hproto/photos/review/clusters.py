"""Finding classes that the model has not seen, as clusters of look-alikes among the most novel photos."""

from dataclasses import dataclass

import torch
from scipy.cluster.hierarchy import fcluster, linkage
from torch import Tensor
from torch.nn.functional import normalize

NOVEL_SHARE = 0.3
# These two are shares of the usual distance within a class.
REACH = 1.1  # Photos are joined up to this distance.
LEAST_GAP = 0.4  # A cluster whose centre is nearer to a class is only the fringe of that class.
# Far from every class, photos are joined up to this share of their gap, however tight the classes are.
FAR_REACH = 0.5
LEAST_PHOTOS = 5
LEAST_FLAGGED = 3  # A smaller cluster counts if the model has flagged this many of its photos.


@dataclass(frozen=True)
class Known:
    """The known classes in the network's last layer: their K directions, and :func:`usual_distance`."""

    means: Tensor
    usual: float

    def gaps(self, features: Tensor) -> Tensor:
        """Each unit row's distance to the nearest class."""
        return 1 - (features @ normalize(self.means).T).amax(dim=1)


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


def _look_alikes(features: Tensor, known: Known) -> Tensor:
    """A cluster's number for each unit row, by average linkage."""
    reaches = (FAR_REACH * known.gaps(features)).clamp_min(max(REACH * known.usual, 1e-9))
    shares = _distances(features) / torch.combinations(reaches).amin(dim=1)
    return torch.from_numpy(fcluster(linkage(shares.numpy(), "average"), 1, "distance"))


def novel_clusters(features: Tensor, novelty: Tensor, flagged: Tensor, known: Known) -> list[Tensor]:
    """The rows of each cluster, with the most novel cluster first, and in each its most typical photo.

    Args:
        features: N unit rows.
        novelty: The model's N values.
        flagged: N flags, for the photos that the model takes to be new or unfamiliar. Many photos of a new
            class pass for a known one, so the most novel of the others are clustered too.
        known: The model's classes.
    """
    candidates = (flagged | (novelty > novelty.quantile(1 - NOVEL_SHARE))).nonzero()[:, 0]
    if len(candidates) < LEAST_FLAGGED:
        return []
    numbers = _look_alikes(features[candidates], known)
    clusters = []
    for number in numbers.unique():
        rows = candidates[numbers == number]
        centre = normalize(features[rows].mean(dim=0, keepdim=True))
        is_large = len(rows) >= LEAST_PHOTOS or flagged[rows].sum() >= LEAST_FLAGGED
        is_apart = 2 * flagged[rows].sum() >= len(rows) or known.gaps(centre) >= LEAST_GAP * known.usual
        if is_large and is_apart:
            clusters.append(rows[(features[rows] @ centre[0]).argsort(descending=True, stable=True)])
    return sorted(clusters, key=lambda rows: -float(novelty[rows].mean()))
