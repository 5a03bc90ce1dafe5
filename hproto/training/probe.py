"""Fitting a probe: its head, its probabilities and what it calls familiar, from the training photos alone."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from hproto.losses.base import Epoch
from hproto.losses.fitted import Problem, Solutions
from hproto.metrics import accuracy
from hproto.networks.probe import COSINES_AT_ONCE, Probe

MOST_LEFT_OUT = 4096  # Enough to fit two numbers. It keeps the time linear in the number of photos.
ENOUGH_TO_CALIBRATE = 30
SAME_SCENE = 0.55  # As a share of the usual cosine distance within a class.
LONGEST_BURST = 8
UNFAMILIAR_SHARE = 0.01
SCALES = (1e-2, 1e3)


def bursts(features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """For an even selection of the photos, those that show the same scene, and the nearest of the rest.

    People take several shots of one scene. A shot that is left out alone is predicted by its twins, far
    better than any new photo will be. Two photos of a class count as one scene if they are much nearer than
    photos of one class usually are.

    Returns:
        M × G row numbers, as in ``Problem.left_out``, and the M largest cosines to a row outside each line.
    """
    rows = torch.arange(0, len(labels), math.ceil(len(labels) / MOST_LEFT_OUT))
    parts = rows.split(max(1, COSINES_AT_ONCE // len(labels)))
    nearest, usual = [], []
    for part in parts:
        distances = (1 - features[part] @ features.T).where(labels[part, None] == labels, math.nan)
        distances.scatter_(1, part[:, None], math.nan)
        usual.append(distances.nanmedian(dim=1).values)
        nearest.append(
            distances.nan_to_num(math.inf).topk(min(LONGEST_BURST, len(labels)) - 1, largest=False)
        )
    distances, twins = map(torch.cat, zip(*nearest, strict=True))
    same_scene = distances < SAME_SCENE * torch.cat(usual).nanmedian()
    lines = torch.cat([rows[:, None], twins.where(same_scene, rows[:, None])], dim=1)
    outside = (
        (features[part[:, 0]] @ features.T).scatter_(1, part, -1).amax(dim=1)
        for part in lines.split(len(parts[0]))
    )
    return lines, torch.cat(list(outside))


def pose(features: Tensor, labels: Tensor, prototypes: Tensor | None, lines: Tensor) -> Problem:
    """The problem in which those of the ``lines`` are left out that leave a photo of their class."""
    everything = Problem(
        features.double(), labels, None if prototypes is None else prototypes.cpu().double(), lines
    )
    return replace(
        everything, left_out=lines[everything.counted.sum(dim=1) < labels.bincount()[labels[lines[:, 0]]]]
    )


def calibrate(logits: Tensor, labels: Tensor) -> tuple[float, float]:
    """The factor on the logits that makes the labels likeliest, and the cross-entropy that it leaves.

    As in Platt's scaling, N labels are trusted only to (N + 1) / (N + 2). Otherwise a few photos that are
    all predicted rightly would make every answer certain.
    """
    count, classes = logits.shape
    smoothing = classes / (classes - 1) / (count + 2)
    target = torch.lerp(logits.gather(1, labels[:, None])[:, 0], logits.mean(dim=1), smoothing).sum()
    low, high = SCALES
    for _ in range(14):  # The cross-entropy is convex in the factor, so bisect on its slope.
        scale = math.sqrt(low * high)
        too_sharp = ((scale * logits).softmax(dim=1) * logits).sum() > target
        low, high = (low, scale) if too_sharp else (scale, high)
    return scale, float(cross_entropy(scale * logits, labels, label_smoothing=smoothing))


def calibration_note(left_out: int) -> str | None:
    """What the user is told if only this many photos could be left out in turn."""
    if not left_out:
        return (
            "no class has two training photos, which is too few to calibrate: probability, answer and "
            "familiar are not to be trusted. Add photos"
        )
    if left_out < ENOUGH_TO_CALIBRATE:
        return (
            f"{left_out} training photos are too few to calibrate well: probability, answer and familiar are "
            f"rough. Add photos until there are {ENOUGH_TO_CALIBRATE}, with two or more per class"
        )
    return None


@torch.no_grad()
def fit_probe(probe: Probe, features: Tensor, labels: Tensor, solve: Callable[[Problem], Solutions]) -> Epoch:
    """Fit the probe to N × d features on the CPU, and return the one entry of its history.

    Of the heads that ``solve`` offers, it takes the one whose left-out predictions are likeliest.
    """
    started, unit, loss = time.perf_counter(), normalize(features.float()), probe.loss
    lines, nearest_outside = bursts(unit, labels)
    problem = pose(unit, labels, probe.prototypes, lines)
    rows = problem.left_out[:, 0]
    loss.get_buffer("scale").fill_(1)
    best = None
    for solution in solve(problem):
        # With nothing to leave out, the training photos themselves have to set the scale.
        outputs = solution.left_out if len(rows) else problem.features @ solution.weight.T + solution.bias
        truth = labels[rows] if len(rows) else labels
        logits = loss.logits(outputs.to(probe.mean)).cpu()
        scale, entropy = calibrate(logits, truth)
        if best is None or entropy < best["loss"]:
            best = {"loss": entropy, "accuracy": accuracy(logits.argmax(dim=1), truth)}
            best |= {"penalty": solution.penalty, "scale": scale}
            probe.head.weight.copy_(solution.weight)
            probe.head.bias.copy_(solution.bias)
        if not len(rows):
            break
    assert best is not None
    loss.get_buffer("scale").fill_(best["scale"])
    probe.known = unit.to(probe.mean)
    probe.familiar_from.fill_(nearest_outside.quantile(UNFAMILIAR_SHARE))
    return {"epoch": 1, **best, "left_out": len(rows), "seconds": time.perf_counter() - started}
