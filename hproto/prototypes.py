"""Placing class prototypes on the unit sphere: Eq. 1, Eq. 2 and the path between them.

Everything works from the K × K Gram matrix, so memory does not grow with the dimension.
"""

import warnings
from collections.abc import Callable, Iterator
from itertools import islice

import torch
from torch import Tensor
from torch.nn.functional import normalize

HIERARCHIES = ("full", "weak", "uniform")
DISTANCES = ("cosine", "euclidean")
WEAKENING = 0.85
STEPS = 1000
MAX_WEAK_STEPS = 10_000
MANY_CLASSES = 3000


def uniform_loss(prototypes: Tensor) -> Tensor:
    """Eq. 1: the mean cosine between each prototype and its nearest neighbour.

    Args:
        prototypes: K × n. Rows are scaled to unit length first.
    """
    unit = normalize(prototypes, dim=1)
    with torch.no_grad():
        nearest = (unit @ unit.T).fill_diagonal_(-2).argmax(dim=1)
    return (unit * unit.index_select(0, nearest)).sum(dim=1).mean()


def distortion_loss(prototypes: Tensor, cost: Tensor, distance: str = "cosine") -> Tensor:
    """Eq. 2: the mean squared relative gap between prototype distances and costs, at the best scale.

    With a = d / H over the N = K(K − 1) pairs, the best scale is z = Σa / Σa², and the mean of
    (z·a − 1)² is then 1 − (Σa)² / (N·Σa²).

    Args:
        prototypes: K × n. Rows are scaled to unit length first.
        cost: K × K, positive off the diagonal.
        distance: ``"cosine"`` for 1 − cos, or ``"euclidean"`` for the chord.
    """
    if cost.shape != (len(prototypes), len(prototypes)):
        raise ValueError(
            f"{len(prototypes)} prototypes do not fit a cost matrix of shape {tuple(cost.shape)}"
        )
    return _distortion(prototypes, _inverse_costs(cost.to(prototypes)), distance)


def _inverse_costs(cost: Tensor) -> Tensor:
    if cost.ndim != 2 or cost.shape[0] != cost.shape[1] or len(cost) < 2:
        raise ValueError(f"cost must be K × K with K of at least 2, not {tuple(cost.shape)}")
    inverse = cost.reciprocal().fill_diagonal_(1)
    if not (inverse.isfinite() & (inverse > 0)).all():
        raise ValueError("the cost between two different classes must be positive and finite")
    return inverse.fill_diagonal_(0)


def _distortion(prototypes: Tensor, inverse_costs: Tensor, distance: str) -> Tensor:
    if distance not in DISTANCES:
        raise ValueError(f"distance is {distance!r}; choose from {', '.join(DISTANCES)}")
    unit = normalize(prototypes, dim=1)
    distances = torch.addmm(unit.new_ones(()), unit, unit.T, alpha=-1)
    if distance == "euclidean":
        # The floor keeps the root's gradient finite on the diagonal.
        distances = (2 * distances).clamp_min(1e-12).sqrt()
    ratios = (distances * inverse_costs).flatten()
    pairs = len(unit) * (len(unit) - 1)
    return (1 - ratios.sum().square() / (pairs * ratios.square().sum()).clamp_min(1e-30)).clamp_min(0)


def _descend(
    start: Tensor, loss: Callable[[Tensor], Tensor], optimizer: type, **options: float
) -> Iterator[Tensor]:
    """Yield the prototypes after each step of gradient descent on the sphere, without end."""
    points = start.detach().clone().requires_grad_()
    stepper = optimizer([points], **options)
    while True:
        stepper.zero_grad()
        with torch.enable_grad():
            loss(points).backward()
        stepper.step()
        with torch.no_grad():
            points.copy_(normalize(points, dim=1))
        yield points.detach().clone()


def fitting_steps(start: Tensor, cost: Tensor, distance: str = "cosine") -> Iterator[Tensor]:
    """Yield the K × n prototypes after each step on Eq. 2: the way to ``full``."""
    inverse = _inverse_costs(cost.to(start))
    return _descend(start, lambda points: _distortion(points, inverse, distance), torch.optim.Adam, lr=0.01)


def spreading_steps(start: Tensor, rate: float = 5e-3) -> Iterator[Tensor]:
    """Yield the K × n prototypes after each step on Eq. 1: the way from ``full`` through ``weak``.

    ``rate`` is for 100 classes. Eq. 1's gradient shrinks as 1/K, so it is scaled by K/100.
    """
    return _descend(start, uniform_loss, torch.optim.SGD, lr=rate * len(start) / 100, momentum=0.9)


def slow_placing(count: int) -> str | None:
    """A warning about the wait, if there are enough prototypes to need one."""
    if count > MANY_CLASSES:
        return f"placing {count:,} prototypes takes minutes to hours, since the work grows as K²"
    return None


def learn_prototypes(
    cost: Tensor,
    hierarchy: str = "weak",
    dim: int = 64,
    seed: int = 0,
    *,
    weakening: float = WEAKENING,
    distance: str = "cosine",
) -> Tensor:
    """Place one unit vector a class: K × dim, float32, on the CPU.

    Args:
        cost: K × K tree distances.
        hierarchy: ``"full"`` minimises Eq. 2. ``"uniform"`` (the paper's ``"no"``) minimises Eq. 1 and
            ignores the tree. ``"weak"`` starts from full and then minimises Eq. 1 for a while.
        dim: The dimension n, at least 2.
        seed: Fixes the random start.
        weakening: Weak stops when Eq. 1 has gone this fraction of the way from full's value to uniform's.
        distance: The distance in Eq. 2.
    """
    if hierarchy not in (*HIERARCHIES, "no"):
        raise ValueError(f"hierarchy is {hierarchy!r}; choose from {', '.join(HIERARCHIES)}")
    if dim < 2:
        raise ValueError(f"dim is {dim}; a sphere needs at least 2")
    if not 0 <= weakening <= 1:
        raise ValueError(f"weakening is {weakening}; it must lie between 0 and 1")
    if slow := slow_placing(len(cost)):
        warnings.warn(slow, stacklevel=2)
    start = normalize(torch.randn(len(cost), dim, generator=torch.Generator().manual_seed(seed)), dim=1)

    def converged(steps: Iterator[Tensor]) -> Tensor:
        return next(islice(steps, STEPS - 1, None))

    if hierarchy == "full":
        return converged(fitting_steps(start, cost, distance))
    uniform = converged(spreading_steps(start, rate=0.1))
    if hierarchy != "weak":
        # Eq. 1 is a mean, so in a crowded space it can gain by giving up on one pair.
        if (uniform @ uniform.T).fill_diagonal_(0).max() > 0.999:
            warnings.warn(f"two prototypes nearly coincide at dim {dim}; use a larger dim", stacklevel=2)
        return uniform

    points = converged(fitting_steps(start, cost, distance))
    target = torch.lerp(uniform_loss(points), uniform_loss(uniform), weakening)
    for following in islice(spreading_steps(points), MAX_WEAK_STEPS):
        if uniform_loss(points) <= target:
            return points
        points = following
    warnings.warn(
        f"weak prototypes stopped after {MAX_WEAK_STEPS:,} steps with Eq. 1 at {uniform_loss(points):.3f}, "
        f"short of {target:.3f}; a larger dim or a smaller weakening is easier to reach",
        stacklevel=2,
    )
    return points
