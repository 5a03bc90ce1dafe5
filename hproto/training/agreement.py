"""SimCLR's loss (Chen et al. 2020), which asks two views of an image to agree whatever its class."""

import math

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from hproto.scores import cosines

TEMPERATURE = 0.2


def agreement_loss(projections: Tensor) -> Tensor:
    """Each row must pick its partner out of all the others. Rows 2i and 2i + 1 are views of one image."""
    rows = torch.arange(len(projections), device=projections.device)
    similarities = cosines(projections, projections) / TEMPERATURE
    return cross_entropy(similarities.masked_fill(rows[:, None] == rows, -math.inf), rows ^ 1)
