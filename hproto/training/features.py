"""The features that a frozen network gives for images. Each image goes through it once."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from hproto._support.cache import cache_folder, recall, remember
from hproto._support.hashing import digest
from hproto.images import Sample, View, load_images
from hproto.networks import Classifier
from hproto.training.devices import hardware_name
from hproto.training.inference import batch_features

SECONDS_BETWEEN_LINES = 2.0
FEATURES_LINE = "features"

Progress = Callable[[str], object] | None


class FrozenFeatures:
    """A function from samples to their N × width float32 features under a model's present body.

    Features are cached under a hash of the image, the weights and the preprocessing, for later runs too.
    Devices round differently, so each kind of GPU has a cache of its own, apart from the CPU's.
    """

    def __init__(self, model: Classifier, view: View) -> None:
        self.model, self.view, device = model, view, model.mean.device
        weights = [digest(values.cpu().numpy().tobytes()) for values in model.body.state_dict().values()]
        where = f"{device.type} {'' if device.type == 'cpu' else hardware_name(device)}"
        key = f"{view} {model.mean.tolist()} {model.deviation.tolist()} {weights} {where}"
        self.folder = cache_folder() / f"features-{digest(key.encode())}"

    def __call__(self, samples: Sequence[Sample], progress: Progress = None) -> Tensor:
        """``progress`` gets a line every few seconds while features are computed."""
        entries = {sample.digest: self.folder / sample.digest[:2] / sample.digest for sample in samples}
        features = {key: cached for key, entry in entries.items() if (cached := recall(entry))}
        missing = [sample for sample in samples if sample.digest not in features]
        load, next_line = partial(load_images, view=self.view, remember=False), 0.0
        rows = chain.from_iterable(batch_features(self.model, missing, self.view, load))
        for done, (sample, row) in enumerate(zip(missing, rows, strict=True), 1):
            features[sample.digest] = row.numpy().tobytes()
            remember(entries[sample.digest], features[sample.digest])
            if progress and (time.monotonic() >= next_line or done == len(missing)):
                progress(f"{FEATURES_LINE} {done}/{len(missing)}")
                next_line = time.monotonic() + SECONDS_BETWEEN_LINES
        return torch.from_numpy(
            np.stack([np.frombuffer(features[one.digest], np.float32) for one in samples])
        )
