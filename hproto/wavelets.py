"""Morlet wavelets: fixed filters that respond to edges, for the stems and for the probe."""

import math

import torch
from torch import Tensor
from torch.nn.functional import conv2d

ORIENTATIONS = 8
SCALES = ((0.8, 3 * math.pi / 4), (1.6, 3 * math.pi / 8))  # Each one's width and frequency.
RADIUS = 4


def morlet_filters() -> Tensor:
    """A complex 9 × 9 Morlet wavelet for each scale and orientation. Each sums to zero."""
    rows, columns = torch.meshgrid(2 * [torch.arange(-RADIUS, RADIUS + 1.0)], indexing="ij")
    filters = []
    for width, frequency in SCALES:
        for angle in torch.arange(ORIENTATIONS) * math.pi / ORIENTATIONS:
            along = columns * angle.cos() + rows * angle.sin()
            across = rows * angle.cos() - columns * angle.sin()
            envelope = (-(along.square() + (across / 2).square()) / (2 * width**2)).exp()
            envelope = envelope / envelope.sum()
            wave = (1j * frequency * along).exp()
            filters.append(envelope * (wave - (envelope * wave).sum()))
    return torch.stack(filters)


def modulus(images: Tensor, filters: Tensor) -> Tensor:
    """The size of the response to complex filters, given as all their real parts and then the imaginary."""
    real, imaginary = conv2d(images, filters).square_().chunk(2, dim=1)
    return (real + imaginary).sqrt_()
