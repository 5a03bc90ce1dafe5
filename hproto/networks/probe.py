"""A frozen network with a fitted head, which also remembers what its training photos looked like."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from hproto.losses.base import Loss
from hproto.networks.classifier import Classifier
from hproto.recipes import Recipe
from hproto.scores import cosines


class _UnitHead(nn.Linear):
    def forward(self, features: Tensor) -> Tensor:
        return super().forward(normalize(features))


class Probe(Classifier):
    """A classifier whose head sees features of unit length. ``training.probe.fit_probe`` fits it.

    Attributes:
        class_means: The direction of the mean of each class's features.
        familiar_from: The cosine to the nearest of those from which a photo is familiar.
    """

    class_means: Tensor
    familiar_from: Tensor

    def __init__(self, recipe: Recipe, classes: int, pretrained: bool, loss: Loss) -> None:
        super().__init__(recipe, classes, pretrained=pretrained, loss=loss)
        self.head = _UnitHead(self.head.in_features, loss.width)
        self.register_buffer("class_means", torch.zeros(classes, self.head.in_features))
        self.register_buffer("familiar_from", torch.zeros(()))

    def familiar(self, features: Tensor) -> Tensor:
        """For each row of features, whether it is about as near to some class as training photos are."""
        parts = features.to(self.class_means).split(1024)
        nearest = torch.cat([cosines(part, self.class_means).amax(dim=1) for part in parts])
        return (nearest >= self.familiar_from).cpu()
