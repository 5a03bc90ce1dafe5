"""Fitting a probe: its head, its probabilities and what it calls familiar, from the training photos alone."""

import math
import time
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from hproto.losses.base import Epoch
from hproto.losses.fitted import Problem, Solutions
from hproto.metrics import accuracy
from hproto.networks.probe import Probe, nearest_cosines

MOST_LEFT_OUT = 4096  # Enough to fit two numbers. It keeps the time linear in the number of photos.
ENOUGH_TO_CALIBRATE = 30
UNFAMILIAR_SHARE = 0.01
SCALES = (1e-2, 1e3)


def _evenly(rows: Tensor) -> Tensor:
    return rows[:: max(1, math.ceil(len(rows) / MOST_LEFT_OUT))]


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
    rows = _evenly((labels.bincount()[labels] > 1).nonzero()[:, 0])
    prototypes = None if probe.prototypes is None else probe.prototypes.cpu().double()
    loss.get_buffer("scale").fill_(1)
    best = None
    for solution in solve(Problem(unit.double(), labels, prototypes, rows)):
        # With nothing to leave out, the training photos themselves have to set the scale.
        outputs = solution.left_out if len(rows) else unit.double() @ solution.weight.T + solution.bias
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
    neighbours = nearest_cosines(_evenly(unit), unit, 2)[:, -1]  # The nearest is the photo itself.
    probe.known = unit.to(probe.mean)
    probe.familiar_from.fill_(neighbours.quantile(UNFAMILIAR_SHARE))
    return {"epoch": 1, **best, "left_out": len(rows), "seconds": time.perf_counter() - started}
