"""Metric-guided prototypes (Landrieu and Sainte Fare Garnot 2021): learned, and held to the tree."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from hproto.losses.base import Loss, LossEntry, Setup
from hproto.prototypes import distortion, inverse_costs
from hproto.scores import widen


def _distances(first: Tensor, second: Tensor) -> Tensor:
    squares = first.square().sum(dim=1, keepdim=True) + second.square().sum(dim=1) - 2 * first @ second.T
    return squares.clamp_min(1e-12).sqrt()  # The floor keeps the root's gradient finite.


class Guided(Loss):
    """Cross-entropy on minus the Euclidean distances to the prototypes, plus ``guidance`` times Eq. 2."""

    inverse_costs: Tensor

    def __init__(self, setup: Setup, guidance: float) -> None:
        super().__init__(setup.dim)
        self.points = nn.Parameter(normalize(torch.randn(len(setup.tree.paths), setup.dim)))
        self.guidance = guidance
        self.register_buffer("inverse_costs", inverse_costs(setup.tree.cost_matrix()), persistent=False)

    def logits(self, outputs: Tensor) -> Tensor:
        return -_distances(widen(outputs), self.points)

    def forward(self, outputs: Tensor, labels: Tensor) -> Tensor:
        mismatch = distortion(_distances(self.points, self.points), self.inverse_costs)
        return cross_entropy(self.logits(outputs), labels) + self.guidance * mismatch


ENTRY = LossEntry("Guided", Guided, "learned", parameters=("guidance",), needs_tree=True)
