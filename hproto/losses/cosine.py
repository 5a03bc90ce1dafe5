"""A cosine head: the control that has prototypes on a sphere, but learns them and has no tree."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from hproto.losses.base import Loss, LossEntry, Setup
from hproto.scores import cosines


class CosineHead(Loss):
    """Cross-entropy on ``scale`` times the cosines to learned prototypes, with the recipe's smoothing."""

    def __init__(self, setup: Setup, scale: float) -> None:
        super().__init__(setup.dim)
        self.points = nn.Parameter(normalize(torch.randn(len(setup.tree.paths), setup.dim)))
        self.scale, self.label_smoothing = scale, setup.label_smoothing

    def logits(self, outputs: Tensor) -> Tensor:
        return self.scale * cosines(outputs, self.points)

    def forward(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(self.logits(outputs), labels, label_smoothing=self.label_smoothing)


ENTRY = LossEntry("Cosine head", CosineHead, "learned", parameters=("scale",))
