"""The fitted probe as modules: the head on features, and the whole model on images."""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor, nn

from hproto.decisions import Verdict
from hproto.probe.features import LAST, Choice, Extractor, Layers
from hproto.probe.heads import head_scores

# The keys under which a weights file holds these tensors of the head. The others' keys start with "head.".
FILE_KEYS = {
    "scale": "loss.scale",
    "doubt": "loss.doubt",
    "landings": "loss.landings",
    "prototypes": "prototypes",
    "class_means": "class_means",
    "familiar_from": "familiar_from",
}


class Head(nn.Module):
    """All that is fitted, as tensors by these names. Those from ``landings`` on may be absent.

    Attributes:
        weight: n × d.
        bias: n.
        scale: The factor on the scores before the softmax.
        doubt: The share of the probability that is spread evenly, where there were few scenes to go by.
        class_means: The direction of each class in the network's last layer.
        familiar_from: The cosine to each of those, or to any, from which a photo is familiar.
        landings: K × n, for ridge.
        prototypes: The K × n targets of ridge.
        known_from: The top score below which a photo is probably of a new class.
        neighbours: For each class, a few that it would be taken for.
        claims: The share of each neighbour's probability that the class gets too, for lack of evidence.
    """

    weight: Tensor
    bias: Tensor
    scale: Tensor
    doubt: Tensor
    class_means: Tensor
    familiar_from: Tensor
    landings: Tensor | None
    prototypes: Tensor | None
    known_from: Tensor | None
    neighbours: Tensor | None
    claims: Tensor | None

    def __init__(self, **tensors: Tensor | None) -> None:
        super().__init__()
        for name in Head.__annotations__:
            self.register_buffer(name, tensors.get(name))

    def judge(self, scores: Tensor, cosines: Tensor, allowed: Tensor | None = None) -> Verdict:
        """The verdict on N × K scores and cosines to the class means.

        With ``allowed`` flags, K or N × K, the other classes get no probability.
        """
        allowed = torch.ones_like(scores[0], dtype=torch.bool) if allowed is None else allowed
        remaining = scores.masked_fill(~allowed, -torch.inf)
        sharp = (self.scale * remaining).softmax(dim=1)
        probabilities = (1 - self.doubt) * sharp + self.doubt / allowed.sum(dim=-1, keepdim=True)
        if self.neighbours is not None and self.claims is not None:
            probabilities = probabilities + (sharp[:, self.neighbours] * self.claims).sum(dim=2)
        probabilities = probabilities * allowed
        top = remaining.amax(dim=1)
        return Verdict(
            scores=sharp if self.landings is None else scores,
            probabilities=probabilities / probabilities.sum(dim=1, keepdim=True),
            familiar=(cosines - self.familiar_from).amax(dim=1) >= 0,
            novelty=1 - top,
            new=None if self.known_from is None else top < self.known_from,
        )

    def forward(self, features: Tensor, last: Tensor, allowed: Tensor | None = None) -> Verdict:
        """The verdict on N unit rows of features, given those of the network's last layer too."""
        scores = head_scores(features, self.weight, self.bias, self.landings)
        return self.judge(scores, last @ self.class_means.T, allowed)


def _use_file_keys(_: nn.Module, weights: dict[str, Tensor], prefix: str, *__: object) -> None:
    for name, key in FILE_KEYS.items():
        if f"{prefix}head.{name}" in weights:
            weights[prefix + key] = weights.pop(f"{prefix}head.{name}")


def _use_own_keys(probe: "Probe", weights: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """Make room for the head that the weights hold, whose shapes only they know."""
    for name, key in FILE_KEYS.items():
        if prefix + key in weights:
            weights[f"{prefix}head.{name}"] = weights.pop(prefix + key)
    stored = {name: weights.get(f"{prefix}head.{name}") for name in Head.__annotations__}
    probe.head = Head(**{name: values.clone() for name, values in stored.items() if values is not None})


class Probe(Extractor):
    """A frozen network with a head. It is ready once ``choice`` and ``head`` are set, or weights loaded."""

    def __init__(self, body: nn.Module, size: int, normalisation: Collection[Collection[float]]) -> None:
        super().__init__(body, size, normalisation)
        self.choice = Choice()
        self.head = Head()
        self.register_state_dict_post_hook(_use_file_keys)
        self.register_load_state_dict_pre_hook(_use_own_keys)

    @property
    def prototypes(self) -> Tensor | None:
        """The K × n targets of the head, if it has any."""
        return self.head.prototypes

    def judge(self, layers: Layers, allowed: Tensor | None = None) -> Verdict:
        """The verdict on the layers of N photos."""
        return self.head(self.choice.mix(layers), layers[LAST], allowed)

    def verdict(self, images: Tensor, allowed: Tensor | None = None) -> Verdict:
        """The verdict on B × 3 × size × size values of 0 to 255."""
        return self.judge(self.layers(images, self.choice), allowed)

    def forward(self, images: Tensor) -> Tensor:
        """The B × K probabilities of those images' classes."""
        return self.verdict(images).probabilities
