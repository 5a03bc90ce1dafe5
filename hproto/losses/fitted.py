"""Heads that are solved for on frozen features, with no epochs: what the probe's losses share."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import torch
from torch import Tensor

from hproto.losses.base import Loss, Setup
from hproto.scores import widen


@dataclass(frozen=True)
class Problem:
    """What a head is fitted to, in float64 on the CPU.

    Attributes:
        features: N × d unit rows.
        labels: N class numbers, among which every class occurs.
        prototypes: K × n, if the loss has any.
        left_out: M × G row numbers. The first of each line is to be predicted with all of that line left
            out. They share a class, of which some row remains. A short line is filled up with its first.
    """

    features: Tensor
    labels: Tensor
    prototypes: Tensor | None
    left_out: Tensor

    @property
    def weights(self) -> Tensor:
        """A weight for each row, with a mean of 1, under which every class counts the same."""
        counts = self.labels.bincount().double()
        return len(self.labels) / len(counts) / counts[self.labels]

    @property
    def class_sums(self) -> Tensor:
        """K × d: the sum of each class's features."""
        sums = self.features.new_zeros(int(self.labels.max()) + 1, self.features.shape[1])
        return sums.index_add_(0, self.labels, self.features)

    @property
    def counted(self) -> Tensor:
        """M × G flags, which are false where a line of ``left_out`` is only filled up."""
        return (self.left_out != self.left_out[:, :1]) | (torch.arange(self.left_out.shape[1]) == 0)


@dataclass(frozen=True)
class Solution:
    """A linear head for one penalty.

    Attributes:
        penalty: The strength of its regularisation.
        weight: n × d.
        bias: n.
        left_out: M × K logits, not yet scaled, each from a head fitted without one line of ``left_out``.
        buffers: Further values for the loss's module, by name.
    """

    penalty: float
    weight: Tensor
    bias: Tensor
    left_out: Tensor
    buffers: dict[str, Tensor] = field(default_factory=dict)


Solutions = Iterator[Solution]


class Calibrated(Loss):
    """A head whose probabilities are fitted.

    Attributes:
        scale: The factor before the softmax.
        doubt: The share of the probability that is spread evenly, where there were few photos to go by.
    """

    scale: Tensor
    doubt: Tensor

    def __init__(self, width: int, prototypes: Tensor | None = None) -> None:
        super().__init__(width, prototypes)
        self.register_buffer("scale", torch.ones(()))
        self.register_buffer("doubt", torch.zeros(()))

    def probabilities(self, scores: Tensor) -> Tensor:
        return (1 - float(self.doubt)) * scores + float(self.doubt) / scores.shape[1]


class ScaledLogits(Calibrated):
    """A calibrated head with an output for each class."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(len(setup.tree.paths))

    def logits(self, outputs: Tensor) -> Tensor:
        return self.scale * widen(outputs)
