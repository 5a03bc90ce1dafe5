"""First layers that are not trained, since a few images are too few to learn them well.

Each takes normalised images, and gives ``width`` maps at half their resolution.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, conv2d, gelu, max_pool2d, pad, pixel_unshuffle, unfold
from torchvision.transforms.v2.functional import rgb_to_grayscale

from hproto.networks.layout import in_safe_layout, layout

WHITENING_FILTERS = 24
VARIANCE_FLOOR = 5e-4  # Grey images have directions with no variance at all.
ORIENTATIONS = 8
SCALES = ((0.8, 3 * math.pi / 4), (1.6, 3 * math.pi / 8))  # Each one's width and frequency.
RADIUS = 4


class Stem(nn.Module):
    """Fixed ``filters`` that give ``width`` maps."""

    width: int
    filters: Tensor


class WhiteningStem(Stem):
    """The filters that whiten the drawn images' 3 × 3 patches, with both signs. Call :meth:`fit` first."""

    width = 2 * WHITENING_FILTERS

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("filters", torch.zeros(self.width, 3, 3, 3))

    def fit(self, images: Tensor) -> None:
        """Take the leading principal directions of these images' patches, each scaled to unit variance."""
        patches = unfold(images.cpu(), 3).transpose(1, 2).flatten(0, 1)
        variances, directions = torch.linalg.eigh(patches.T.double().cov())
        whitening = (directions / (variances + VARIANCE_FLOOR).sqrt()).T[-WHITENING_FILTERS:]
        self.filters.copy_(torch.cat([whitening, -whitening]).reshape(self.filters.shape).float())

    def forward(self, images: Tensor) -> Tensor:
        return gelu(max_pool2d(conv2d(pad(images, (1, 1, 1, 1), "replicate"), self.filters), 2))


def morlet_filters() -> Tensor:
    """A complex 9 × 9 Morlet wavelet for each scale and orientation. Each sums to zero."""
    rows, columns = torch.meshgrid(2 * [torch.arange(-RADIUS, RADIUS + 1.0)], indexing="ij")
    filters = []
    for width, frequency in SCALES:
        for angle in torch.arange(ORIENTATIONS) * math.pi / ORIENTATIONS:
            along = columns * angle.cos() + rows * angle.sin()
            across = rows * angle.cos() - columns * angle.sin()
            envelope = (-(along.square() + (across / 2).square()) / (2 * width**2)).exp()
            envelope, wave = envelope / envelope.sum(), (1j * frequency * along).exp()
            filters.append(envelope * (wave - (envelope * wave).sum()))
    return torch.stack(filters)


class WaveletStem(Stem):
    """The strength of the luminance's edges by scale and orientation, beside each 2 × 2 block's colours."""

    width = len(SCALES) * ORIENTATIONS + 12

    def __init__(self) -> None:
        super().__init__()
        wavelets = morlet_filters()
        filters = torch.cat([wavelets.real, wavelets.imag])[:, None]
        self.register_buffer("filters", filters.to(memory_format=torch.channels_last))
        self.norm = nn.BatchNorm2d(self.width, affine=False)

    def forward(self, images: Tensor) -> Tensor:
        even = images[..., : images.shape[2] // 2 * 2, : images.shape[3] // 2 * 2]
        luminance = pad(rgb_to_grayscale(even), 4 * [RADIUS], "reflect")
        real, imaginary = conv2d(luminance, in_safe_layout(self.filters)).square_().chunk(2, dim=1)
        edges = avg_pool2d((real + imaginary).sqrt_(), 2).sqrt_()
        maps = torch.cat([edges, pixel_unshuffle(even, 2)], dim=1)
        return self.norm(maps.contiguous(memory_format=layout(maps.device)))
