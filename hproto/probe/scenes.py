"""Which photos are related, and folds that keep them together.

People take several shots on one occasion. A shot that is left out alone is predicted by its twins, far
better than any new photo will be. So related photos make one scene, and are left out together.
"""

import math
from dataclasses import dataclass
from statistics import median_low

import numpy as np
import torch
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform
from torch import Tensor

# Distances are cosine distances, as shares of the usual one between two photos of a class.
USUAL_QUANTILE = 0.75  # The median would lie within a scene, where a class has only two.
LEAST_USUAL = 0.6  # A class's usual distance is at least this share of the typical class's.
# Photos are joined up to the first reach. Where scenes still lie close together, the next is tried.
REACHES = (0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6)
# Scenes are apart once the median photo is this far from the others of its class. In collections of unrelated
# photos, it is 0.48 or more.
APART_FROM = 0.45
# In a larger class, the nearest photo is nearer by chance. That figure holds for a class of this size.
REFERENCE_SIZE, CROWDING = 20, 0.1
BLOCK = 2000  # A larger class is cut into blocks, so that time and memory grow linearly.
NEVER = -1


@dataclass(frozen=True)
class _Block:
    rows: np.ndarray
    distances: np.ndarray
    merges: np.ndarray


def connect(*groupings: np.ndarray) -> np.ndarray:
    """A number for each photo, which it shares with all that a chain of these groupings joins it to."""
    count = len(groupings[0])
    firsts = []
    for grouping in groupings:
        _, first, group = np.unique(grouping, return_index=True, return_inverse=True)
        firsts.append(first[group])
    ends = np.tile(np.arange(count), len(groupings)), np.concatenate(firsts)
    return connected_components(coo_array((np.ones(len(ends[0])), ends), (count, count)), directed=False)[1]


def _split_class(features: Tensor, rows: Tensor) -> tuple[Tensor, ...]:
    """A class's rows in blocks. They are sorted along one direction, so that twins mostly share a block."""
    if len(rows) <= BLOCK:
        return (rows,)
    direction = features[rows[0]] - features[rows[-1]]
    return rows[(features[rows] @ direction).argsort()].tensor_split(math.ceil(len(rows) / BLOCK))


def _merges(distances: np.ndarray, occasions: np.ndarray) -> np.ndarray:
    """The tree of average linkage, in which the photos of one occasion start out as one cluster."""
    own = np.unique(occasions, return_inverse=True)[1]
    members = coo_array((1 / np.bincount(own)[own], (own, np.arange(len(own))))).tocsr()
    between = members @ (members @ distances).T
    np.fill_diagonal(between, 0)
    return linkage(squareform(between[own][:, own], checks=False), "average")


def _blocks(features: Tensor, labels: Tensor, occasions: np.ndarray) -> list[_Block]:
    classes = labels.argsort(stable=True).split(labels.bincount().tolist())
    blocks = [block for rows in classes if len(rows) > 1 for block in _split_class(features, rows)]
    pairs = [(torch.pdist(features[rows].float()).square() / 2).numpy() for rows in blocks]
    usual = [float(np.quantile(distances, USUAL_QUANTILE)) for distances in pairs]
    # One stray would decide the usual distance of a tiny class.
    typical = [value for value, rows in zip(usual, blocks, strict=True) if len(rows) > 2] or usual or [0.0]
    least = max(LEAST_USUAL * median_low(typical), 1e-9)
    shares = (
        squareform(distances / max(value, least)) for distances, value in zip(pairs, usual, strict=True)
    )
    return [
        _Block(rows.numpy(), distances, _merges(distances, occasions[rows.numpy()]))
        for rows, distances in zip(blocks, shares, strict=True)
    ]


def _joined(blocks: list[_Block], occasions: np.ndarray, fixed: np.ndarray, reach: float) -> np.ndarray:
    """The scenes at this reach. A photo that is ``fixed`` is joined to none but those of its occasion."""
    clusters = np.arange(len(occasions))
    for block in blocks:
        clusters[block.rows] = block.rows[fcluster(block.merges, reach, "distance") - 1]
    return connect(occasions, np.where(fixed, -1 - occasions, clusters))


def _separation(blocks: list[_Block], scenes: np.ndarray) -> float:
    """The median distance from a photo to the nearest one of its class that is in another scene."""
    gaps = []
    for block in blocks:
        own = scenes[block.rows]
        if (count := len(np.unique(own))) > 1:
            nearest = np.where(own[:, None] == own, np.inf, block.distances).min(axis=1)
            gaps.append(nearest * (count / REFERENCE_SIZE) ** CROWDING)
    return float(np.median(np.concatenate(gaps))) if gaps else math.inf


def find_scenes(features: Tensor, labels: Tensor, occasions: Tensor | None = None) -> Tensor:
    """A scene's number for each of N unit rows. Rows with equal ``occasions`` are known to share one."""
    known = np.arange(len(labels)) if occasions is None else occasions.numpy()
    blocks = _blocks(features, labels, known)
    # One pair of look-alikes would otherwise join two sites, say, for all the classes that were seen there.
    spans_classes = np.bincount(np.unique([known, labels.numpy()], axis=1)[0])[known] > 1
    for reach in REACHES:
        scenes = _joined(blocks, known, spans_classes, reach)
        if _separation(blocks, scenes) >= APART_FROM:
            break
    return torch.from_numpy(scenes).long()


def assign_folds(scenes: Tensor, labels: Tensor, count: int) -> Tensor:
    """Each row's fold. Each class's scenes are dealt out in turn, starting with the rarest class.

    A class that lies in one fold could not be learned without it, so its rows are ``NEVER`` left out.
    """
    rarity = labels.bincount().argsort(stable=True).argsort()
    rarest = labels.new_zeros(int(scenes.max()) + 1)
    rarest.scatter_reduce_(0, scenes, rarity[labels], "amin", include_self=False)
    folds = (rarest.argsort(stable=True).argsort() % count)[scenes]
    folds_of_class = torch.stack([labels, folds]).unique(dim=1)[0].bincount()
    return folds.where(folds_of_class[labels] > 1, NEVER)


def scene_shares(scenes: Tensor, labels: Tensor) -> Tensor:
    """A weight for each row, under which a class's rows from one scene count as one together."""
    _, part, sizes = (scenes * (labels.max() + 1) + labels).unique(return_inverse=True, return_counts=True)
    return 1 / sizes[part].double()
