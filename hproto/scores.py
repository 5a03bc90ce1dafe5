"""From embeddings to a score for each class, in at least float32, also under autocast."""

import math

import torch
from torch import Tensor
from torch.nn.functional import normalize


def widen(values: Tensor) -> Tensor:
    """The values in float32, unless they are already wider."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def cosines(embeddings: Tensor, prototypes: Tensor) -> Tensor:
    """The cosine between every embedding and every prototype: B × K. The largest is the prediction."""
    embeddings = widen(embeddings)
    with torch.autocast(embeddings.device.type, enabled=False):
        return normalize(embeddings, dim=1) @ normalize(prototypes.to(embeddings), dim=1).T


def surviving(scores: Tensor, labels: Tensor, gamma: float) -> Tensor:
    """The mask of Eq. 3, B × K: the true class, and each class whose softmax probability exceeds gamma."""
    threshold = math.log(gamma) if gamma > 0 else -math.inf
    return (scores.detach().log_softmax(dim=1) > threshold).scatter(1, labels[:, None], True)
