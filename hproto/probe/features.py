"""What a probe can see of a photo: a few views of it, a few depths of a frozen network, and fixed edges."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, conv2d, interpolate, normalize, pad

from hproto.wavelets import RADIUS, modulus, morlet_filters

WHOLE, LAST, EDGES = "whole", "last", "edges"
# How far through the network each inner layer lies. In twelve blocks, these are the 11th, 7th and 3rd.
DEPTHS = {"late": 11 / 12, "middle": 7 / 12, "early": 3 / 12}
CENTRE = 0.7  # The share of each side that the closer view keeps.
LUMINANCE = (0.299, 0.587, 0.114)
EDGE_SIDE, EDGE_WINDOW, EDGE_STRIDE, EDGE_FLOOR = 32, 6, 4, 0.05

Layers = dict[str, Tensor]  # For each layer's name, N × width unit rows.


@dataclass(frozen=True)
class Choice:
    """Which features a head sees. The default is ``features: last``.

    Attributes:
        views: Names in ``VIEWS``, with the whole photo first. Each costs one pass through the network.
        layers: A factor for each layer that is used.
    """

    views: tuple[str, ...] = (WHOLE,)
    layers: Mapping[str, float] = field(default_factory=lambda: {LAST: 1.0})

    def mix(self, layers: Layers) -> Tensor:
        """The head's N × d unit features: the layers side by side."""
        return normalize(torch.cat([factor * layers[name] for name, factor in self.layers.items()], dim=1))


def resampling(side: int, new_side: int) -> Tensor:
    """The matrix R for which R · image · Rᵀ resizes an image. Unlike a filter, every runtime has that."""
    identity = torch.eye(side)[None, None]
    return interpolate(identity, (new_side, side), mode="bicubic", antialias=True)[0, 0]


def join_views(views: list[Layers]) -> Layers:
    """Each layer's direction over the views that have it."""
    parts = {name: [view[name] for view in views if name in view] for name in views[0]}
    return {name: normalize(torch.stack(vectors).sum(dim=0), dim=-1) for name, vectors in parts.items()}


def _pooled(maps: Tensor | tuple[Tensor, Tensor | None]) -> Tensor:
    """A layer's mean over the picture, beside its class token if it has one."""
    places, tokens = maps if isinstance(maps, tuple) else (maps, None)
    vectors = [places.mean(dim=(2, 3))] + ([] if tokens is None else [tokens[:, 0]])
    return normalize(torch.cat([normalize(vector) for vector in vectors], dim=1))


class Extractor(nn.Module):
    """A frozen timm network, with all that turns B × 3 × size × size values of 0 to 255 into its layers.

    Args:
        body: The network, without its classifier.
        size: The side of its input.
        normalisation: The mean and deviation of each channel, on a scale of 0 to 1.
    """

    mean: Tensor
    deviation: Tensor
    enlarging: Tensor
    shrinking: Tensor
    wavelets: Tensor
    luminance: Tensor

    def __init__(self, body: nn.Module, size: int, normalisation: Collection[Collection[float]]) -> None:
        super().__init__()
        self.body: Any = body.requires_grad_(False).eval()
        self.size = size
        for name, values in zip(("mean", "deviation"), normalisation, strict=True):
            self.register_buffer(name, 255 * torch.tensor(values).view(3, 1, 1))
        margin = round(size * (1 - CENTRE) / 2)
        wavelets = morlet_filters()
        constants = {
            "enlarging": pad(resampling(size - 2 * margin, size), (margin, margin)),
            "shrinking": resampling(size, EDGE_SIDE),
            "wavelets": torch.cat([wavelets.real, wavelets.imag])[:, None],
            "luminance": torch.tensor(LUMINANCE).view(1, 3, 1, 1),
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant, persistent=False)

    def edges(self, images: Tensor) -> Tensor:
        """The strength of edges by scale and orientation, in each cell of an 8 × 8 grid on the picture."""
        grey = self.shrinking @ conv2d(images, self.luminance) @ self.shrinking.T
        grey = grey - grey.mean(dim=(2, 3), keepdim=True)
        grey = grey / (grey.square().mean(dim=(2, 3), keepdim=True).sqrt() + 1)
        strengths = modulus(pad(grey, 4 * [RADIUS + 1], "reflect"), self.wavelets)
        cells = avg_pool2d(strengths, EDGE_WINDOW, EDGE_STRIDE).sqrt()
        cells = cells / (cells.square().sum(dim=1, keepdim=True) + EDGE_FLOOR).sqrt()
        return normalize(cells.flatten(1))

    def _all_depths(self, inputs: Tensor) -> Layers:
        options = {"norm": True}
        if "return_prefix_tokens" in inspect.signature(self.body.forward_intermediates).parameters:
            options["return_prefix_tokens"] = True
        final, maps = self.body.forward_intermediates(inputs, **options)
        inner = {name: _pooled(maps[max(1, round(depth * len(maps))) - 1]) for name, depth in DEPTHS.items()}
        return {LAST: normalize(self.body.forward_head(final)), **inner}

    @torch.no_grad()
    def offered(self) -> tuple[str, ...]:
        """The layers that it can give. Not every network in timm shows its inner ones."""
        inputs = torch.randn(1, 3, self.size, self.size, generator=torch.Generator().manual_seed(0))
        inputs = inputs.to(self.mean.device)
        try:
            agrees = torch.allclose(self._all_depths(inputs)[LAST], normalize(self.body(inputs)), atol=1e-4)
        except (AttributeError, AssertionError, IndexError, RuntimeError, TypeError, ValueError):
            agrees = False
        return (LAST, *(DEPTHS if agrees else ()), EDGES)

    def see(self, images: Tensor, view: str, names: Collection[str]) -> Layers:
        """One view's last layer and its other layers of these names. Only the whole photo has edges."""
        images = images.float()
        inputs = (VIEWS[view](self, images) - self.mean) / self.deviation
        inner = any(name in DEPTHS for name in names)
        layers = self._all_depths(inputs) if inner else {LAST: normalize(self.body(inputs))}
        if view == WHOLE and EDGES in names:
            layers[EDGES] = self.edges(images)
        return layers

    def layers(self, images: Tensor, choice: Choice) -> Layers:
        """The last layer and the chosen ones, over the chosen views."""
        return join_views([self.see(images, view, choice.layers) for view in choice.views])


VIEWS: dict[str, Callable[[Extractor, Tensor], Tensor]] = {
    WHOLE: lambda extractor, images: images,
    "centre": lambda extractor, images: extractor.enlarging @ images @ extractor.enlarging.T,
    "turned": lambda extractor, images: images.transpose(2, 3).flip(2),
}
