"""SimCLR's loss (Chen et al. 2020), which needs no label: each view of an image has to find the other."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

HIDDEN, PROJECTED = 512, 128
TEMPERATURE = 0.25


def projector(width: int) -> nn.Module:
    """The head from features to what the loss compares. It is dropped after training."""
    return nn.Sequential(
        nn.Linear(width, HIDDEN), nn.BatchNorm1d(HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, PROJECTED)
    )


def simclr_loss(projected: Tensor) -> Tensor:
    """The mean loss of 2B rows: the first views of B images, and then their second views."""
    directions, rows = normalize(projected), torch.arange(len(projected), device=projected.device)
    logits = (directions @ directions.T / TEMPERATURE).masked_fill(rows[:, None] == rows, -torch.inf)
    return cross_entropy(logits, rows.roll(len(rows) // 2))
