"""First layers that are not trained, since a few images are too few to learn them well.

Each takes normalised images, and gives ``width`` maps at half their resolution.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, conv2d, gelu, max_pool2d, normalize, pad, pixel_unshuffle, unfold
from torchvision.transforms.v2.functional import rgb_to_grayscale

from hproto.networks.layout import in_safe_layout, layout
from hproto.wavelets import ORIENTATIONS, RADIUS, SCALES, modulus, morlet_filters

WHITENING_FILTERS = 24
VARIANCE_FLOOR = 5e-4  # Grey images have directions with no variance at all.
PATCHES, PATCH_SIDE, PATCH_VARIANCE_FLOOR = 32, 5, 0.01
# Luminance, red against green, and yellow against blue.
COLOUR_AXES = ((1, 1, 1), (1, -1, 0), (0.5, 0.5, -1))


class Stem(nn.Module):
    """Fixed ``filters`` that give ``width`` maps, for a convolution of side ``next_kernel`` to combine."""

    width: int
    filters: Tensor
    next_kernel = 3

    def fit(self, images: Tensor) -> None:
        """Set any filters that depend on the drawn images."""


def _patches(images: Tensor, side: int, stride: int = 1) -> Tensor:
    """The images' square patches, one a row, on the CPU."""
    return unfold(images.cpu(), side, stride=stride).transpose(1, 2).flatten(0, 1)


class WhiteningStem(Stem):
    """The filters that whiten the drawn images' 3 × 3 patches, with both signs. Call :meth:`fit` first."""

    width = 2 * WHITENING_FILTERS

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("filters", torch.zeros(self.width, 3, 3, 3))

    def fit(self, images: Tensor) -> None:
        """Take the leading principal directions of these images' patches, each scaled to unit variance."""
        variances, directions = torch.linalg.eigh(_patches(images, 3).T.double().cov())
        whitening = (directions / (variances + VARIANCE_FLOOR).sqrt()).T[-WHITENING_FILTERS:]
        self.filters.copy_(torch.cat([whitening, -whitening]).reshape(self.filters.shape).float())

    def forward(self, images: Tensor) -> Tensor:
        return gelu(max_pool2d(conv2d(pad(images, (1, 1, 1, 1), "replicate"), self.filters), 2))


class PatchStem(Stem):
    """The likeness to whitened patches of the drawn images (Thiry et al. 2021). Call :meth:`fit` first."""

    width, next_kernel = 2 * PATCHES, 1

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("filters", torch.zeros(self.width, 3, PATCH_SIDE, PATCH_SIDE))
        self.norm = nn.BatchNorm2d(self.width, affine=False)

    def fit(self, images: Tensor) -> None:
        """Pick patches at random, but always the same ones of the same images, and keep both signs."""
        patches = _patches(images, PATCH_SIDE, stride=2).double()
        variances, directions = torch.linalg.eigh(patches.T.cov())
        whitening = directions / (variances + PATCH_VARIANCE_FLOOR).sqrt() @ directions.T
        picked = torch.randint(len(patches), (PATCHES,), generator=torch.Generator().manual_seed(0))
        filters = normalize(patches[picked] @ whitening) @ whitening
        self.filters.copy_(torch.cat([filters, -filters]).reshape(self.filters.shape).float())

    def forward(self, images: Tensor) -> Tensor:
        likeness = conv2d(pad(images, 4 * [PATCH_SIDE // 2], "reflect"), self.filters)
        return self.norm(avg_pool2d(likeness.relu_(), 2).sqrt_())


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
        edges = avg_pool2d(modulus(luminance, in_safe_layout(self.filters)), 2).sqrt_()
        maps = torch.cat([edges, pixel_unshuffle(even, 2)], dim=1)
        return self.norm(maps.contiguous(memory_format=layout(maps.device)))


class CoarseStem(Stem):
    """The strength of edges in the halved image: of its luminance at the larger scale, and of two colours."""

    width = len(COLOUR_AXES) * ORIENTATIONS

    def __init__(self) -> None:
        super().__init__()
        fine, coarse = morlet_filters().split(ORIENTATIONS)
        axes = torch.tensor(COLOUR_AXES)[:, None, :, None, None]
        wavelets = (torch.stack([coarse, fine, fine])[:, :, None] * axes).flatten(0, 1)
        self.register_buffer("filters", torch.cat([wavelets.real, wavelets.imag]))
        self.norm = nn.BatchNorm2d(self.width, affine=False)

    def forward(self, images: Tensor) -> Tensor:
        halved = avg_pool2d(images, 2)
        border = "reflect" if halved.shape[-1] > RADIUS else "replicate"  # A reflection has to fit.
        return self.norm(modulus(pad(halved, 4 * [RADIUS], border), self.filters).sqrt_())


STEMS: dict[str, type[Stem]] = {
    "wavelet": WaveletStem,
    "whitening": WhiteningStem,
    "patches": PatchStem,
    "coarse": CoarseStem,
}


class Stems(nn.ModuleList):
    """Several stems side by side, by their names."""

    def __init__(self, names: list[str]) -> None:
        super().__init__(stems := [STEMS[name]() for name in names])
        self.width = sum(stem.width for stem in stems)
        self.next_kernel = max(stem.next_kernel for stem in stems)

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat([stem(images) for stem in self], dim=1)
