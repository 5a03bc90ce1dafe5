"""Photos' layers, computed once. They are cached under a hash of the photo, the network and the view."""

from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

import torch
from safetensors.torch import load, save
from torch import Tensor

from hproto._support.cache import cache_folder, recall, remember
from hproto._support.hashing import digest, weights_digest
from hproto._support.progress import counted
from hproto.images import Sample, View, load_images
from hproto.probe.features import LAST, Extractor, Layers, join_views

BATCH = 8


class LayerStore:
    """Gives the layers of samples, and puts only those through the network that the cache lacks.

    Args:
        extractor: The network, on the device that it is to run on.
        view: How a photo becomes its input.
        hardware: Names that device. Devices round differently, so each kind has a cache of its own.
        before_first: Gets the first batch of images that goes through the network.
    """

    def __init__(
        self,
        extractor: Extractor,
        view: View,
        hardware: Callable[[], str] = lambda: "cpu",
        before_first: Callable[[Tensor], object] | None = None,
    ) -> None:
        self.extractor = extractor
        self.view = view
        self.offered = extractor.offered()
        self._hardware = hardware
        self._before_first = before_first
        normalisation = f"{extractor.mean.tolist()} {extractor.deviation.tolist()}"
        self._key = f"{view} {normalisation} {self.offered} {weights_digest(extractor.body.state_dict())}"

    def _entry(self, sample: Sample, view: str) -> Path:
        folder = f"layers-{digest(f'{self._key} {self._hardware()}'.encode())}"
        return cache_folder() / folder / view / sample.digest[:2] / sample.digest

    def _recall(self, sample: Sample, views: Sequence[str]) -> dict[str, Layers]:
        return {view: load(cached) for view in views if (cached := recall(self._entry(sample, view)))}

    @torch.no_grad()
    def _complete(self, batch: Sequence[Sample], views: Sequence[str]) -> list[dict[str, Layers]]:
        """Each sample's layers in each of these views."""
        known = [self._recall(sample, views) for sample in batch]
        images = load_images(batch, self.view, remember=False)
        if self._before_first:
            self._before_first(images)
            self._before_first = None
        images = images.to(self.extractor.mean.device)
        for view in views:
            rows = [row for row, found in enumerate(known) if view not in found]
            layers = self.extractor.see(images[rows], view, self.offered) if rows else {}
            for place, row in enumerate(rows):
                known[row][view] = {name: values[place].cpu().clone() for name, values in layers.items()}
                remember(self._entry(batch[row], view), save(known[row][view]))
        return known

    def _each(
        self, samples: Sequence[Sample], views: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Layers]]]:
        """Each sample's number and its layers by view, with the cached ones first."""
        missing = []
        for number, sample in enumerate(samples):
            if len(found := self._recall(sample, views)) == len(views):
                yield number, found
            else:
                missing.append(number)
        batches = (missing[first : first + BATCH] for first in range(0, len(missing), BATCH))
        computed = (
            pair
            for batch in batches
            for pair in zip(batch, self._complete([samples[number] for number in batch], views), strict=True)
        )
        yield from counted(computed, "features", len(missing))

    def by_view(self, samples: Sequence[Sample], views: Sequence[str]) -> dict[str, Layers]:
        """Every layer of a few samples, in each of these views."""
        rows = [found for _, found in sorted(self._each(samples, views), key=lambda pair: pair[0])]
        return {
            view: {name: torch.stack([row[view][name] for row in rows]) for name in rows[0][view]}
            for view in views
        }

    def joined(self, samples: Sequence[Sample], views: Sequence[str], names: Collection[str]) -> Layers:
        """The last layer and these others, over these views."""
        layers: Layers = {}
        for number, found in self._each(samples, views):
            joined = join_views([found[view] for view in views])
            for name in (LAST, *names):
                if name not in layers:
                    layers[name] = torch.empty(len(samples), len(joined[name]))
                layers[name][number] = joined[name]
        return layers
