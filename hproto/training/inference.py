"""Running a network over any number of images, a batch at a time, so that memory stays flat."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import torch
from torch import Tensor

from hproto.images import View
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
    """Yield the B × K scores of each batch of samples, on the CPU. ``load`` gives a batch's images."""
    model.eval()
    device = next(model.parameters()).device
    for batch in _batches(samples, view):
        with torch.no_grad(), autocast(device, precision):
            scores = model.classify(load(batch).to(device))
        yield scores.cpu()


@torch.no_grad()
def batch_features(
    model: Classifier, samples: Sequence[Item], view: View, load: Callable[[Sequence[Item]], Tensor]
) -> Iterator[Tensor]:
    """Yield the B × width float32 features of each batch of samples, on the CPU."""
    model.body.eval()
    for batch in _batches(samples, view):
        with autocast(model.mean.device, "float32"):
            features = model.features(load(batch).to(model.mean.device))
        yield features.cpu()


@torch.no_grad()
def head_scores(model: Classifier, features: Tensor) -> Iterator[Tensor]:
    """Yield the B × K scores of each batch of frozen features, on the CPU."""
    for batch in features.split(256):
        yield model.eval().classify(batch.to(model.mean.device)).cpu()
