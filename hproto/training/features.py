"""The features that a frozen network gives for images. Each image goes through it once."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from hproto._support.cache import cache_folder, recall, remember
from hproto._support.hashing import digest, weights_digest
from hproto._support.progress import counted
from hproto.images import Sample, View
from hproto.networks import Classifier
from hproto.training.devices import hardware_name
from hproto.training.inference import batch_features, image_batches


class FrozenFeatures:
    """A function from samples to their N × width float32 features under a model's present body.

    Features are cached under a hash of the image, the weights and the preprocessing, for later runs too.
    Devices round differently, so each kind of GPU has a cache of its own, apart from the CPU's.
    """

    def __init__(self, model: Classifier, view: View) -> None:
        self.model = model
        self.view = view
        device = model.mean.device
        weights = weights_digest(model.body.state_dict())
        where = f"{device.type} {'' if device.type == 'cpu' else hardware_name(device)}"
        key = f"{view} {model.mean.tolist()} {model.deviation.tolist()} {weights} {where}"
        self.folder = cache_folder() / f"features-{digest(key.encode())}"

    def __call__(self, samples: Sequence[Sample]) -> Tensor:
        entries = {sample.digest: self.folder / sample.digest[:2] / sample.digest for sample in samples}
        features = {key: cached for key, entry in entries.items() if (cached := recall(entry))}
        missing = [sample for sample in samples if sample.digest not in features]
        batches = batch_features(self.model, image_batches(missing, self.view, remember=False))
        for row, sample in zip(
            counted(chain.from_iterable(batches), "features", len(missing)), missing, strict=True
        ):
            features[sample.digest] = row.numpy().tobytes()
            remember(entries[sample.digest], features[sample.digest])
        return torch.from_numpy(
            np.stack([np.frombuffer(features[one.digest], np.float32) for one in samples])
        )
