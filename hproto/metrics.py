"""How good predictions are, in the light of the class tree, and what pruning kept."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor

from hproto.decisions import CONFIDENCE, Hedges
from hproto.prototypes import distortion_loss, uniform_loss
from hproto.scores import cosines, surviving

PRUNING = ("survivors", "gradient_share", "above_chance")
CALIBRATION_BINS = 10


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


def mean_distance(ranked: Tensor, labels: Tensor, cost: Tensor) -> float:
    """The mean tree distance from the true class over all of each image's N × k best guesses."""
    return float(hierarchical_cost(ranked, labels[:, None], cost))


def accuracy(ranked: Tensor, labels: Tensor) -> float:
    """The percentage of images whose label is among their guesses: ``ranked`` is N, or N × k for top-k."""
    return 100 * int((ranked.reshape(len(labels), -1) == labels[:, None]).sum()) / len(labels)


def class_mean_accuracy(predicted: Tensor, labels: Tensor) -> float:
    """The mean of the accuracies of the classes that occur, in percent."""
    return 100 * float((labels.bincount((predicted == labels).double()) / labels.bincount()).nanmean())


def level_accuracies(predicted: Tensor, labels: Tensor, ancestors: Tensor) -> list[float]:
    """The percentage of predictions in the right group at each level of ``Taxonomy.ancestors()``."""
    return [accuracy(nodes[predicted], nodes[labels]) for nodes in ancestors]


def reliability(probability: Tensor, right: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each tenth of probability that occurs: the count, the mean probability and the share right."""
    bins = (probability * CALIBRATION_BINS).long().clamp_max(CALIBRATION_BINS - 1)
    counts = bins.bincount()
    stated, found = (bins.bincount(values.double()) / counts for values in (probability, right))
    return counts[counts > 0], stated[counts > 0], found[counts > 0]


def calibration_error(probability: Tensor, predicted: Tensor, labels: Tensor) -> float:
    """The mean gap between the predictions' probability and their accuracy, over ten equal bins."""
    counts, stated, found = reliability(probability, predicted == labels)
    return float((counts * (stated - found).abs()).sum() / len(labels))


def _answer_share(name: str, hedges: Hedges, labels: Tensor) -> float:
    return hedges.shares(labels)[name]


def given_answers_right(hedges: Hedges, labels: Tensor, confidence: float = CONFIDENCE) -> float | None:
    """The percentage of right answers among those that are not empty, or None if all are."""
    shares = hedges.shares(labels, confidence)
    given = 100 - shares["empty"]
    return min(100, 100 * (shares["right"] - shares["empty"]) / given) if given else None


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
    occurring = present.nonzero().flatten().tolist()
    return {name: {distance: float(row[distance]) for distance in occurring} for name, row in scaled.items()}


def pruning_statistics(
    embeddings: Tensor,
    labels: Tensor,
    prototypes: Tensor,
    cost: Tensor,
    gamma: float | None,
    temperature: float = 1.0,
) -> dict[str, dict[str, float]]:
    """:func:`pruning_by_distance` as a record holds it, with the distances as text."""
    tables = pruning_by_distance(embeddings, labels, prototypes.cpu(), cost, gamma, temperature)
    return {name: {str(distance): value for distance, value in row.items()} for name, row in tables.items()}


@dataclass(frozen=True)
class Outcome:
    """What a finished run is measured on. A part that the run lacks is None.

    Attributes:
        ranked: The N × 5 best guesses, with the prediction first.
        labels: The N true classes.
        cost: K × K, if there is a tree.
        cautious: The N least-cost predictions.
        prototypes: K × n, if they are fixed.
        distance: The distance in Eq. 2.
        probability: The calibrated probabilities of the N predictions.
        hedges: The answers that those probabilities allow.
        familiar: N flags, for whether an image is like the training images.
    """

    ranked: Tensor
    labels: Tensor
    cost: Tensor | None = None
    cautious: Tensor | None = None
    prototypes: Tensor | None = None
    distance: str = "cosine"
    probability: Tensor | None = None
    hedges: Hedges | None = None
    familiar: Tensor | None = None

    @property
    def predicted(self) -> Tensor:
        return self.ranked[:, 0]


@dataclass(frozen=True)
class Metric:
    """A number that a record and ``results.csv`` hold.

    Attributes:
        label: Its name in tables and figures, with its unit.
        better: Which way is better.
        compute: Its formula.
        inputs: The parts of an :class:`Outcome` that the formula takes. A run without one lacks the metric.
        reported: Whether ``hproto report`` has a table of it.
    """

    label: str
    better: Literal["higher", "lower"]
    compute: Callable[..., Tensor | float | None]
    inputs: tuple[str, ...]
    reported: bool = False


_ON_TREE = ("labels", "cost")
_HEDGED = ("hedges", "labels")
METRICS = {
    "accuracy": Metric("accuracy (%)", "higher", accuracy, ("predicted", "labels"), reported=True),
    "hierarchical_cost": Metric(
        "hierarchical cost (edges)", "lower", hierarchical_cost, ("predicted", *_ON_TREE), reported=True
    ),
    "class_mean_accuracy": Metric(
        "mean accuracy of the classes (%)", "higher", class_mean_accuracy, ("predicted", "labels")
    ),
    "top5_accuracy": Metric("top-5 accuracy (%)", "higher", accuracy, ("ranked", "labels")),
    "mistake_severity": Metric(
        "mistake severity (edges)", "lower", mistake_severity, ("predicted", *_ON_TREE)
    ),
    "top5_distance": Metric("top-5 distance (edges)", "lower", mean_distance, ("ranked", *_ON_TREE)),
    "least_cost_accuracy": Metric("least-cost accuracy (%)", "higher", accuracy, ("cautious", "labels")),
    "least_cost_distance": Metric(
        "least-cost distance (edges)", "lower", hierarchical_cost, ("cautious", *_ON_TREE)
    ),
    "calibration_error": Metric(
        "calibration error", "lower", calibration_error, ("probability", "predicted", "labels")
    ),
    "answers_right": Metric(
        "answers that are right or empty (%)", "higher", partial(_answer_share, "right"), _HEDGED
    ),
    "given_answers_right": Metric("given answers that are right (%)", "higher", given_answers_right, _HEDGED),
    "answers_exact": Metric(
        "answers that name a class (%)", "higher", partial(_answer_share, "exact"), _HEDGED
    ),
    "answers_empty": Metric("answers that are empty (%)", "lower", partial(_answer_share, "empty"), _HEDGED),
    "familiar": Metric("familiar (%)", "higher", lambda flags: 100 * flags.double().mean(), ("familiar",)),
    "uniform_loss": Metric("separation (Eq. 1)", "lower", uniform_loss, ("prototypes",)),
    "distortion": Metric("distortion (Eq. 2)", "lower", distortion_loss, ("prototypes", "cost", "distance")),
}


def measure(outcome: Outcome) -> dict[str, float]:
    """Every metric whose inputs the outcome has."""
    inputs = {name: [getattr(outcome, part) for part in metric.inputs] for name, metric in METRICS.items()}
    values = {
        name: METRICS[name].compute(*parts)
        for name, parts in inputs.items()
        if all(part is not None for part in parts)
    }
    return {name: float(value) for name, value in values.items() if value is not None}
