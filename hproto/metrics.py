"""How good predictions are, in the light of the class tree, and what pruning kept."""

import math

import torch
from torch import Tensor

from hproto.losses import cosines, surviving


def hierarchical_cost(predicted: Tensor, labels: Tensor, cost: Tensor) -> Tensor:
    """The mean tree distance between the predicted and the true class, over all images.

    Args:
        predicted: N predicted labels.
        labels: N true labels.
        cost: K × K.
    """
    return cost[labels, predicted].to(torch.promote_types(cost.dtype, torch.float32)).mean()


def mistake_severity(predicted: Tensor, labels: Tensor, cost: Tensor) -> Tensor:
    """The mean tree distance over the wrong predictions alone; 0 where there is none."""
    wrong = predicted != labels
    return hierarchical_cost(predicted[wrong], labels[wrong], cost).nan_to_num()


def accuracy(ranked: Tensor, labels: Tensor) -> float:
    """The percentage of images whose label is among their guesses: ``ranked`` is N, or N × k for top-k."""
    return 100 * int((ranked.reshape(len(labels), -1) == labels[:, None]).sum()) / len(labels)


def level_accuracies(predicted: Tensor, labels: Tensor, ancestors: Tensor) -> list[float]:
    """The percentage of predictions in the right group at each level of ``Taxonomy.ancestors()``."""
    return [accuracy(nodes[predicted], nodes[labels]) for nodes in ancestors]


def pruning_by_distance(
    embeddings: Tensor,
    labels: Tensor,
    prototypes: Tensor,
    cost: Tensor,
    gamma: float | None,
    temperature: float = 1.0,
) -> dict[str, dict[int, float]]:
    """What Eq. 3 does with the wrong prototypes, by their tree distance from the true class.

    Args:
        embeddings: N × n.
        labels: N.
        prototypes: K × n.
        cost: K × K whole numbers.
        gamma: As in Eq. 3, or None for a loss such as HPS or HBL, where no wrong prototype takes part.
        temperature: As in Eq. 3.

    Returns:
        Three mappings from tree distance to a number. ``survivors`` is the mean count, for an image, of
        wrong prototypes in the loss. ``gradient_share`` is their share of the gradient on all the wrong
        scores, and sums to 1 if any survives. ``above_chance`` is the count that gamma = 1/K would keep.
    """
    totals = torch.zeros(3, int(cost.max()) + 1, dtype=torch.float64)
    present = torch.zeros(totals.shape[1], dtype=torch.bool)
    rows = max(1, 2**22 // len(prototypes))
    for batch, truth in zip(embeddings.split(rows), labels.split(rows), strict=True):
        scores = cosines(batch, prototypes) / temperature
        kept = surviving(scores, truth, 1.0 if gamma is None else gamma)
        # The derivative of Eq. 3 by a wrong score is its probability among the classes kept.
        gradient = scores.masked_fill(~kept, -math.inf).softmax(dim=1)
        distances = cost[truth].long().flatten()
        present[distances] = True
        for total, values in zip(
            totals, (kept, gradient, surviving(scores, truth, 1 / len(cost))), strict=True
        ):
            total += distances.bincount(values.flatten().double(), minlength=len(total))
    totals[:, 0], present[0] = 0, False
    scaled = {
        "survivors": totals[0] / len(labels),
        "gradient_share": totals[1] / totals[1].sum().clamp_min(1e-300),
        "above_chance": totals[2] / len(labels),
    }
    found = present.nonzero().flatten().tolist()
    return {name: {distance: float(row[distance]) for distance in found} for name, row in scaled.items()}
