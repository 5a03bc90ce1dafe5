"""A frozen network with a fitted head, which also remembers what its training photos looked like."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from hproto.losses.base import Loss
from hproto.networks.classifier import Classifier
from hproto.recipes import Recipe

COSINES_AT_ONCE = 2**22


class _UnitHead(nn.Linear):
    def forward(self, features: Tensor) -> Tensor:
        return super().forward(normalize(features))


def _make_room(probe: nn.Module, weights: dict[str, Tensor], prefix: str, *_: object) -> None:
    if prefix + "known" in weights:
        probe.known = torch.empty_like(weights[prefix + "known"])


class Probe(Classifier):
    """A classifier whose head sees features of unit length. ``training.probe.fit_probe`` fits it.

    Attributes:
        known: The unit features of the training photos.
        familiar_from: The cosine to the nearest of those from which a photo is familiar.
    """

    known: Tensor
    familiar_from: Tensor

    def __init__(self, recipe: Recipe, classes: int, pretrained: bool, loss: Loss) -> None:
        super().__init__(recipe, classes, pretrained=pretrained, loss=loss)
        self.head = _UnitHead(self.head.in_features, loss.width)
        self.register_buffer("known", torch.empty(0, self.head.in_features))
        self.register_buffer("familiar_from", torch.zeros(()))
        self.register_load_state_dict_pre_hook(_make_room)

    def familiar(self, features: Tensor) -> Tensor:
        """For each row, whether it is about as near to the training photos as they are to each other."""
        parts = normalize(features.to(self.known)).split(max(1, COSINES_AT_ONCE // len(self.known)))
        nearest = torch.cat([(part @ self.known.T).amax(dim=1) for part in parts])
        return (nearest >= self.familiar_from).cpu()
