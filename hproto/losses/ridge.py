"""Ridge regression from frozen features to each class's prototype: the probe's own head.

The penalty keeps the outputs from reaching the prototypes, most of all where classes look alike. So a photo
is compared with where each class's training photos land on average, and not with where they were aimed.
"""

import torch
from torch import Tensor

from hproto.losses.base import LossEntry, Setup
from hproto.losses.fitted import Calibrated, Problem, Solution, Solutions
from hproto.scores import cosines

# As multiples of the features' total variance. The first is used where nothing can be left out.
# Photos from one occasion make smaller ones look good, but those did worse on validation photos.
PENALTIES = (1.0, 0.3, 0.55, 1.8, 3.0, 10.0, 30.0)


class Ridge(Calibrated):
    """Its scores are the cosines to the K × n ``landings``, which ``scale`` turns into probabilities."""

    landings: Tensor

    def __init__(self, setup: Setup) -> None:
        assert setup.prototypes is not None
        super().__init__(setup.prototypes.shape[1], setup.prototypes)
        self.register_buffer("landings", setup.prototypes.clone())

    def scores(self, outputs: Tensor) -> Tensor:
        return cosines(outputs, self.landings)

    def probabilities(self, scores: Tensor) -> Tensor:
        return super().probabilities((float(self.scale) * scores).softmax(dim=1))


def _cosines_to_moved(outputs: Tensor, landings: Tensor, pulls: Tensor, errors: Tensor) -> Tensor:
    """The M × K cosines between ``outputs`` and ``landings - pulls.mT @ errors``, without forming that."""
    products = outputs @ landings.T - (outputs[:, None] @ errors.mT @ pulls)[:, 0]
    change = (pulls * (errors @ errors.mT @ pulls - 2 * errors @ landings.T)).sum(dim=1)
    squares = (landings.square().sum(dim=1) + change) * outputs.square().sum(dim=1, keepdim=True)
    return products / squares.clamp_min(1e-30).sqrt()


def solve(problem: Problem) -> Solutions:
    """Yield the head for each penalty, with its exact left-out scores.

    One eigendecomposition in the features' dimension serves them all, so nothing of size N × N is formed.
    Left out, some rows have the errors (1 − H)⁻¹·r, where r are their residuals and H is their block of the
    hat matrix. Any other output moves by its entries of the hat matrix times those errors.
    """
    assert problem.prototypes is not None
    # Two opposite prototypes would put all outputs on a line, where every cosine is 1 or −1.
    aims = problem.prototypes
    aims = torch.eye(*aims.shape, dtype=aims.dtype) if len(aims) == 2 else aims
    labels, rows, counted = problem.labels, problem.left_out, problem.counted[:, :, None]
    weights, truth, count = problem.weights[:, None], labels[rows[:, 0]], len(labels)
    means, target_mean = problem.class_sums / labels.bincount()[:, None], aims.mean(dim=0)
    centred = problem.features - means.mean(dim=0)
    spread, axes = torch.linalg.eigh(centred.T @ (weights * centred))
    # From here on, features are centred and turned to those axes.
    blocks, turned_means = centred[rows] @ axes, (means - means.mean(dim=0)) @ axes
    moments = turned_means.T @ (aims - target_mean) * count / len(means)
    targets, share = aims[truth], weights[rows] * counted
    remaining = labels.bincount()[truth, None] - counted.sum(dim=1)
    for penalty in (multiple * max(float(spread.sum()) / count, 1e-12) for multiple in PENALTIES):
        inverse = 1 / (spread.clamp_min(0) + penalty)
        slopes = inverse[:, None] * moments
        landings = turned_means @ slopes + target_mean
        hat = share * (blocks * inverse @ blocks.mT + 1 / count) * counted.mT
        residuals = (targets[:, None] - blocks @ slopes - target_mean) * counted
        errors = torch.linalg.solve(torch.eye(rows.shape[1]) - hat, residuals)
        pulls = share * (blocks * inverse @ turned_means.T + 1 / count)
        outputs = (targets[:, None] - errors) * counted
        # The landing of their own class also loses the rows themselves.
        own = landings[truth] - (pulls[torch.arange(len(rows)), :, truth, None] * errors).sum(dim=1)
        own = own + (counted.sum(dim=1) * own - outputs.sum(dim=1)) / remaining
        scores = _cosines_to_moved(outputs[:, 0], landings, pulls, errors)
        scores.scatter_(1, truth[:, None], torch.cosine_similarity(outputs[:, 0], own)[:, None])
        weight = (axes @ slopes).T
        yield Solution(
            penalty, weight, target_mean - weight @ means.mean(dim=0), scores, {"landings": landings}
        )


ENTRY = LossEntry("ridge", Ridge, solve=solve)
