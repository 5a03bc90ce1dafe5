"""Running a network over any number of images, a batch at a time, so that memory stays flat."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from hproto._support.cache import cache_folder, recall, remember
from hproto._support.hashing import digest
from hproto.images import Sample, View, load_images
from hproto.networks import Classifier, Model
from hproto.training.devices import autocast

PIXELS_A_BATCH = 2**17

Item = TypeVar("Item")


def _batches(samples: Sequence[Item], view: View) -> list[Sequence[Item]]:
    size = max(8, min(256, PIXELS_A_BATCH // view.size**2))
    return [samples[first : first + size] for first in range(0, len(samples), size)]


def batch_scores(
    model: Model,
    samples: Sequence[Item],
    view: View,
    load: Callable[[Sequence[Item]], Tensor],
    precision: str,
) -> Iterator[Tensor]:
    """Yield the B × K scores of each batch of samples, on the CPU.

    ``load`` turns a batch of samples into the model's input: images, or frozen features.
    """
    model.eval()
    device = next(model.parameters()).device
    for batch in _batches(samples, view):
        with torch.no_grad(), autocast(device, precision):
            scores = model.classify(load(batch).to(device))
        yield scores.cpu()


def best_guesses(
    model: Model,
    samples: Sequence[Item],
    view: View,
    load: Callable[[Sequence[Item]], Tensor],
    precision: str,
) -> tuple[Tensor, Tensor]:
    """The five best scores of each image and their labels, both N × 5 (or N × K if fewer)."""
    best = [
        scores.topk(min(5, scores.shape[1])) for scores in batch_scores(model, samples, view, load, precision)
    ]
    return torch.cat([part.values for part in best]), torch.cat([part.indices for part in best])


def frozen_features(model: Classifier, view: View) -> Callable[[Sequence[Sample]], Tensor]:
    """A function from samples to their N × width float32 features under the model's present body.

    Each image goes through the body once. Its features are cached under a hash of the image, the weights
    and the preprocessing, for later runs too.
    """
    weights = (digest(values.cpu().numpy().tobytes()) for values in model.body.state_dict().values())
    key = digest(f"{view} {model.mean.tolist()} {model.deviation.tolist()} {list(weights)}".encode())
    folder = cache_folder() / f"features-{key}"

    @torch.no_grad()
    def load(samples: Sequence[Sample]) -> Tensor:
        features = {}
        for sample in samples:
            if cached := recall(folder / sample.digest[:2] / sample.digest):
                features[sample.digest] = np.frombuffer(cached, dtype=np.float32)
        model.body.eval()
        for batch in _batches([sample for sample in samples if sample.digest not in features], view):
            with autocast(model.mean.device, "float32"):
                computed = model.features(load_images(batch, view).to(model.mean.device)).cpu().numpy()
            for sample, row in zip(batch, computed, strict=True):
                features[sample.digest] = row
                remember(folder / sample.digest[:2] / sample.digest, row.tobytes())
        return torch.from_numpy(np.stack([features[sample.digest] for sample in samples]))

    return load
