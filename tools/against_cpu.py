"""Every loss and recipe for a few steps on a device, against the same steps on the CPU.

``python -m tools.against_cpu DEVICE`` prints a line for each, and fails if any disagrees.
"""

import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from benchmarks.pictures import made_up_cifar
from hproto import Experiment, Settings
from hproto.experiment.models import build_model
from hproto.images import load_images
from hproto.losses import LOSSES
from hproto.probe.features import VIEWS
from hproto.recipes import AUTHORS_SETTINGS, PROBE_HEADS, RECIPES
from hproto.training.devices import pick_device, pick_precision

STEPS = 3
# The largest relative gaps that pass. Rounding grows with each step, so only the first is held closely.
# Each leaves room above the gaps between a CPU's two memory layouts, or between its two precisions.
LIMITS = {
    "float32": {"first loss": 0.001, "first gradient": 0.05, "all losses": 0.1, "features": 0.001},
    "bfloat16": {"first loss": 0.03, "first gradient": 0.6, "all losses": 0.25},
}


def cases() -> Iterator[dict[str, Any]]:
    """Each loss under the default recipe, each other recipe, the paper's other optimisers, and each probe."""
    others = [name for name in RECIPES if name not in (Settings.recipe, "probe")]
    yield from ({"recipe": Settings.recipe, "loss": loss} for loss in LOSSES)
    yield from ({"recipe": recipe, "loss": Settings.loss} for recipe in others)
    yield from ({"recipe": "paper", "loss": loss} for loss in AUTHORS_SETTINGS)
    yield from ({"recipe": "probe", "loss": loss, "image_size": 32} for loss in PROBE_HEADS)


def trace(given: dict[str, Any]) -> dict[str, Tensor]:
    """Take a whole small run, from its settings to its record, and return what is compared."""
    gradients: dict[int, Tensor] = {}

    def keep_first(number: int, gradient: Tensor) -> None:
        gradients.setdefault(number, gradient.flatten().to("cpu", copy=True))

    with tempfile.TemporaryDirectory() as out:
        run = Experiment(Settings.parse(given | {"epochs": STEPS, "hierarchy": "frame", "out": out}))
        # A backbone gets seeded random weights, so that nothing is downloaded.
        model = build_model(run.settings, run.plan.recipe, run.plan.tree, run.prototypes, pretrained=False)
        run.model = model.to(run.device)
        for module in model.modules():
            if isinstance(module, nn.Dropout):  # Each kind of device has random numbers of its own.
                module.p = 0.0
        for number, parameter in enumerate(model.parameters()):
            if parameter.requires_grad:
                parameter.register_hook(partial(keep_first, number))
        losses = torch.tensor([entry["loss"] for entry in run.train(None)])
        run.finish(run.measure(*run.evaluate()))
    if run.probing:
        images = load_images(run.plan.drawn, run.plan.recipe.view).to(run.device)
        seen = [run.probing.probe.see(images, view, run.probing.store.offered) for view in VIEWS]
        features = torch.cat([values for layers in seen for values in layers.values()], dim=1)
        return {"features": features.cpu(), "all losses": losses}
    gradient = torch.cat([gradients[number] for number in sorted(gradients)])
    return {"first loss": losses[0], "first gradient": gradient, "all losses": losses}


def gaps(found: dict[str, Tensor], expected: dict[str, Tensor]) -> dict[str, float]:
    """How far a device is from the CPU, as shares of the CPU's values."""
    return {name: float((found[name] - values).norm() / values.norm()) for name, values in expected.items()}


def compare(case: dict[str, Any], device: str) -> Iterator[tuple[bool, str]]:
    """For float32 and the device's own precision: whether it agrees with the CPU's float32, and the gaps."""
    expected = trace(case | {"device": "cpu", "precision": "float32"})
    own = "float32" if "features" in expected else pick_precision(pick_device(device))  # As a run chooses.
    for precision in dict.fromkeys(["float32", own]):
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
    warnings.filterwarnings("ignore", ".* too few to calibrate")
    with tempfile.TemporaryDirectory() as folder:
        data = made_up_cifar(Path(folder), classes=8, shots=2)  # One batch, so that an epoch is a step.
        for case in cases():
            for agrees, text in compare(data | case, device):
                print(f"{'agrees' if agrees else 'FAILS '} {case['recipe']}, {case['loss']}, {text}")
                verdicts.append(agrees)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
