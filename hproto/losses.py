"""The three prototype losses. Each takes raw network outputs and returns the batch mean.

Shapes throughout: ``embeddings`` B × n, ``labels`` B, ``prototypes`` K × n. Cosines and logarithms
are computed in at least float32, also under autocast.
"""

import math
import warnings

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

PRUNED_EVERYTHING = "gamma prunes every wrong prototype, so the gradient vanishes; use 1/K or less"


def _widen(values: Tensor) -> Tensor:
    return values.to(torch.promote_types(values.dtype, torch.float32))


def cosines(embeddings: Tensor, prototypes: Tensor) -> Tensor:
    """The cosine between every embedding and every prototype: B × K. The largest is the prediction."""
    embeddings = _widen(embeddings)
    with torch.autocast(embeddings.device.type, enabled=False):
        return normalize(embeddings, dim=1) @ normalize(prototypes.to(embeddings), dim=1).T


def surviving(scores: Tensor, labels: Tensor, gamma: float) -> Tensor:
    """The mask of Eq. 3, B × K: the true class, and each class whose softmax probability exceeds gamma."""
    threshold = math.log(gamma) if gamma > 0 else -math.inf
    return (scores.detach().log_softmax(dim=1) > threshold).scatter(1, labels[:, None], True)


def contrastive_loss(
    embeddings: Tensor, labels: Tensor, prototypes: Tensor, gamma: float = 0.0, temperature: float = 1.0
) -> Tensor:
    """Eq. 3, cHPS: cross-entropy on the cosines, among the classes that survive pruning.

    The paper's scores are 1 + cos. The 1 cancels in every softmax, so it is left out.

    Args:
        embeddings: B × n.
        labels: B class numbers.
        prototypes: K × n.
        gamma: A wrong class counts only where its probability exceeds this. The paper uses 0 and 1/K.
        temperature: Divides the scores before both the mask and the loss. The paper has none, which is 1.
    """
    if not 0 <= gamma <= 1:
        raise ValueError(f"gamma is {gamma}; it must lie between 0 and 1")
    if not temperature > 0:
        raise ValueError(f"temperature is {temperature}; it must be positive")
    scores = cosines(embeddings, prototypes) / temperature
    kept = surviving(scores, labels, gamma)
    # Only on the CPU: elsewhere, reading the count would stall the device at every step.
    if scores.is_cpu and gamma > 1 / len(prototypes) and kept.sum() == len(labels):
        warnings.warn(PRUNED_EVERYTHING, stacklevel=2)
    return cross_entropy(scores.masked_fill(~kept, -math.inf), labels)


def hps_loss(embeddings: Tensor, labels: Tensor, prototypes: Tensor) -> Tensor:
    """HPS (Mettes et al. 2019): (1 − cos)² to the true class's prototype."""
    return (1 - cosines(embeddings, prototypes).gather(1, labels[:, None])).square().mean()


def busemann_loss(embeddings: Tensor, labels: Tensor, prototypes: Tensor) -> Tensor:
    """HBL (Ghadimi Atigh et al. 2021): the penalised Busemann loss in the Poincaré ball.

    With x = tanh(‖f‖)·f/‖f‖ and φ = 0.1·n, it is
    2·log‖π − x‖ − (1 + φ)·log(1 − ‖x‖² + 1e-6) + φ·log 2. It stays finite, with its gradient, for zero
    and huge embeddings.
    """
    embeddings = _widen(embeddings)
    # tanh is 1 long before 1e4. Shrinking larger rows keeps their direction, and their norm from overflow.
    embeddings = embeddings / (embeddings.detach().abs().amax(dim=1, keepdim=True) / 1e4).clamp_min(1)
    length = embeddings.norm(dim=1, keepdim=True).clamp_min(1e-12)
    radius = length.tanh()
    ideal = normalize(prototypes.to(embeddings), dim=1)[labels]
    gap = (ideal - radius * embeddings / length).square().sum(dim=1, keepdim=True).clamp_min(1e-12)
    penalty = 0.1 * embeddings.shape[1]
    return (gap.log() - (1 + penalty) * (1 - radius.square() + 1e-6).log()).mean() + penalty * math.log(2)
