"""Every loss and recipe for a few steps on a device, against the same steps on the CPU.

``python -m tools.against_cpu DEVICE`` prints a line for each, and fails if any disagrees.
"""

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from benchmarks.pictures import made_up_cifar
from hproto import Experiment, Settings
from hproto.losses import LOSSES
from hproto.recipes import AUTHORS_SETTINGS, RECIPES
from hproto.training.devices import pick_device, pick_precision

STEPS = 3
# The largest relative gaps that pass. Rounding grows with each step, so only the first is held closely.
LIMITS = {
    "float32": {"first loss": 0.001, "first gradient": 0.05, "later losses": 0.1},
    "bfloat16": {"first loss": 0.03, "first gradient": 0.6, "later losses": 0.25},
}


@dataclass(frozen=True)
class Trace:
    """What a few steps gave: the loss of each, and the first gradient of all parameters as one vector."""

    losses: Tensor
    gradient: Tensor


def cases() -> Iterator[dict[str, str]]:
    """Each loss under the default recipe, each other recipe, and the paper's other optimisers."""
    yield from ({"recipe": Settings.recipe, "loss": loss} for loss in LOSSES)
    yield from ({"recipe": recipe, "loss": Settings.loss} for recipe in RECIPES if recipe != Settings.recipe)
    yield from ({"recipe": "paper", "loss": loss} for loss in AUTHORS_SETTINGS)


def trace(given: dict[str, Any]) -> Trace:
    """Take a whole small run, from its settings to its record."""
    gradients: dict[int, Tensor] = {}

    def keep_first(number: int, gradient: Tensor) -> None:
        gradients.setdefault(number, gradient.flatten().to("cpu", copy=True))

    with tempfile.TemporaryDirectory() as out:
        experiment = Experiment(Settings.parse(given | {"epochs": STEPS, "hierarchy": "frame", "out": out}))
        for module in experiment.model.modules():
            if isinstance(module, nn.Dropout):  # Each kind of device has random numbers of its own.
                module.p = 0.0
        for number, parameter in enumerate(experiment.model.parameters()):
            parameter.register_hook(partial(keep_first, number))
        history = experiment.train(None)
        experiment.finish(experiment.measure(*experiment.evaluate()))
    losses = torch.tensor([entry["loss"] for entry in history])
    return Trace(losses, torch.cat([gradients[number] for number in sorted(gradients)]))


def gaps(found: Trace, expected: Trace) -> dict[str, float]:
    """How far a device is from the CPU, as shares of the CPU's values."""
    losses = (found.losses - expected.losses).abs() / expected.losses.abs().max()
    return {
        "first loss": float(losses[0]),
        "first gradient": float((found.gradient - expected.gradient).norm() / expected.gradient.norm()),
        "later losses": float(losses[1:].max()),
    }


def compare(case: dict[str, Any], device: str) -> Iterator[tuple[bool, str]]:
    """For float32 and the device's own precision: whether it agrees with the CPU's float32, and the gaps."""
    expected = trace(case | {"device": "cpu", "precision": "float32"})
    for precision in dict.fromkeys(["float32", pick_precision(pick_device(device))]):
        try:
            measured = gaps(trace(case | {"device": device, "precision": precision}), expected)
        except Exception as error:  # One case's trouble must not hide the others.
            yield False, f"{precision}: {type(error).__name__}: {error}"
            continue
        agrees = all(gap <= LIMITS[precision][name] for name, gap in measured.items())
        yield agrees, f"{precision}: " + ", ".join(f"{name} {gap:.1e}" for name, gap in measured.items())


def main(device: str) -> int:
    """Compare every case, and return the exit status."""
    verdicts = []
    with tempfile.TemporaryDirectory() as folder:
        data = made_up_cifar(Path(folder), classes=8, shots=2)  # One batch, so that an epoch is a step.
        for case in cases():
            for agrees, text in compare(data | case, device):
                print(f"{'agrees' if agrees else 'FAILS '} {case['recipe']}, {case['loss']}, {text}")
                verdicts.append(agrees)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
