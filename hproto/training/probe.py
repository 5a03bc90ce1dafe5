"""Fitting a probe: its head, its probabilities and what it calls familiar, from the training photos alone."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from hproto.losses import means
from hproto.losses.base import Epoch
from hproto.losses.fitted import Problem, Solution, Solutions
from hproto.metrics import accuracy
from hproto.networks.probe import Probe

MOST_LEFT_OUT = 4096  # Enough to fit two numbers. It keeps the time linear in the number of photos.
ENOUGH_TO_CALIBRATE = 30
SAME_SCENE = 0.5  # As a share of the usual cosine distance within a class.
LONGEST_BURST = 8
COSINES_AT_ONCE = 2**21
UNCALIBRATED_SCALE = 5.0
MOST_DOUBT = 0.5
UNFAMILIAR_SHARE = 0.01
SCALES = (1e-2, 1e3)


def bursts(features: Tensor, labels: Tensor) -> Tensor:
    """For an even selection of the photos, those that show the same scene, as in ``Problem.left_out``.

    People take several shots of one scene. A shot that is left out alone is predicted by its twins, far
    better than any new photo will be. Two photos of a class count as one scene if they are much nearer than
    photos of one class usually are.
    """
    most = min(MOST_LEFT_OUT, COSINES_AT_ONCE // (int(labels.max()) + 1))
    rows = (labels.bincount()[labels] > 1).nonzero()[:, 0]
    rows, nearest, usual = rows[:: max(1, math.ceil(len(rows) / most))], [], []
    for part in rows.split(max(1, COSINES_AT_ONCE // len(labels))):
        distances = (1 - features[part] @ features.T).where(labels[part, None] == labels, math.nan)
        distances.scatter_(1, part[:, None], math.nan)
        usual.append(distances.nanmedian(dim=1).values)
        nearest.append(
            distances.nan_to_num(math.inf).topk(min(LONGEST_BURST, len(labels)) - 1, largest=False)
        )
    distances, twins = map(torch.cat, zip(*nearest, strict=True))
    same_scene = distances < SAME_SCENE * torch.cat(usual).nanmedian()
    return torch.cat([rows[:, None], twins.where(same_scene, rows[:, None])], dim=1)


def pose(features: Tensor, labels: Tensor, prototypes: Tensor | None) -> Problem:
    """The problem for these unit features. A burst is left out only if some photo of its class remains."""
    lines, targets = bursts(features, labels), None if prototypes is None else prototypes.cpu().double()
    problem = Problem(features.double(), labels, targets, lines)
    return replace(
        problem, left_out=lines[problem.counted.sum(dim=1) < labels.bincount()[labels[lines[:, 0]]]]
    )


def _smoothing(count: int, classes: int) -> float:
    """The share to spread evenly, so that N right predictions give a probability of (N + 1) / (N + 2)."""
    return classes / (classes - 1) / (count + 2)


def calibrate(logits: Tensor, labels: Tensor) -> tuple[float, float]:
    """The factor on the logits that makes the labels likeliest, and the cross-entropy that it leaves.

    As in Platt's scaling, N labels are trusted only to (N + 1) / (N + 2). Otherwise a few photos that are
    all predicted rightly would make every answer certain.
    """
    count, classes = logits.shape
    smoothing = _smoothing(count, classes)
    target = torch.lerp(logits.gather(1, labels[:, None])[:, 0], logits.mean(dim=1), smoothing).mean()
    low, high = SCALES
    for _ in range(14):  # The cross-entropy is convex in the factor, so bisect on its slope.
        scale = math.sqrt(low * high)
        # Where the slope is flat, as for logits that tie, the lower factor wins.
        too_sharp = ((scale * logits).softmax(dim=1) * logits).sum(dim=1).mean() > target - 1e-6
        low, high = (low, scale) if too_sharp else (scale, high)
    return scale, float(cross_entropy(scale * logits, labels, label_smoothing=smoothing))


def calibration_note(left_out: int) -> str | None:
    """What the user is told if only this many photos could be left out in turn."""
    if not left_out:
        return (
            "no class has two different training photos besides those held out, which is too few to "
            "calibrate: probabilities are kept low, and answer and familiar are not to be trusted. Add photos"
        )
    if left_out < ENOUGH_TO_CALIBRATE:
        return (
            f"{left_out} training photos are too few to calibrate well: probability, answer and familiar are "
            f"rough. Add photos until there are {ENOUGH_TO_CALIBRATE}, with two or more per class"
        )
    return None


def _choose(solutions: Solutions, truth: Tensor) -> tuple[Solution, Epoch]:
    """The solution under which the left-out photos' classes are likeliest, and how it did."""
    if not len(truth):
        return next(solutions), {"loss": 0.0, "accuracy": 0.0, "scale": UNCALIBRATED_SCALE}
    tried = ((solution, *calibrate(solution.left_out.float(), truth)) for solution in solutions)
    best, scale, entropy = min(tried, key=lambda one: one[2])
    return best, {"loss": entropy, "accuracy": accuracy(best.left_out.argmax(dim=1), truth), "scale": scale}


@torch.no_grad()
def fit_probe(probe: Probe, features: Tensor, labels: Tensor, solve: Callable[[Problem], Solutions]) -> Epoch:
    """Fit the probe to N × d features on the CPU, and return the one entry of its history."""
    started = time.perf_counter()
    problem = pose(normalize(features.float()), labels, probe.prototypes)
    truth = labels[problem.left_out[:, 0]]
    solution, entry = _choose(solve(problem), truth)
    probe.head.weight.copy_(solution.weight)
    probe.head.bias.copy_(solution.bias)
    # A factor that is fitted to a handful of photos can be far too large for the next one.
    few = len(truth) < ENOUGH_TO_CALIBRATE
    doubt = min(MOST_DOUBT, _smoothing(len(truth), len(probe.class_means))) if few else 0.0
    for name, values in {**solution.buffers, "scale": entry["scale"], "doubt": doubt}.items():
        probe.loss.get_buffer(name).copy_(torch.as_tensor(values))

    (by_means,) = means.solve(problem)
    # With nothing to leave out, the nearest other class has to stand in for a photo's own.
    nearest = by_means.left_out if len(truth) else (by_means.weight @ by_means.weight.T).fill_diagonal_(-1)
    probe.class_means.copy_(by_means.weight)
    probe.familiar_from.fill_(nearest.amax(dim=1).quantile(UNFAMILIAR_SHARE))
    entry |= {"penalty": solution.penalty, "left_out": len(truth)}
    return {"epoch": 1, **entry, "seconds": time.perf_counter() - started}
