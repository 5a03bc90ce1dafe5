"""Image operations with one strength an image. Images are N × 3 × size × size, uint8, on any device.

torchvision's own take one strength for a whole batch. Strengths are CPU tensors, sent to the device
without waiting, so that a GPU is never stalled.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.transforms.v2 import functional as vision

LARGEST_BLEND = 0.9


def send(values: Tensor, images: Tensor) -> Tensor:
    """``values`` on the device of ``images``. Only CUDA can copy safely without waiting."""
    return values.to(images.device, non_blocking=images.is_cuda)


def crop_and_flip(images: Tensor, offsets: Tensor, flipped: Tensor, reflect: bool = False) -> Tensor:
    """Move each image's window by ``offsets`` (N × 2: rows, columns), then mirror those ``flipped`` (N).

    What lies outside the image is black or, with ``reflect``, its mirrored border.
    """
    count, channels, size, _ = images.shape
    places = offsets[:, :, None] + torch.arange(size)
    places[:, 1] = torch.where(flipped[:, None], places[:, 1].flip(1), places[:, 1])
    inside = send((places >= 0) & (places < size), images)
    rows, columns = send(size - 1 - (size - 1 - places.abs()).abs(), images).unbind(1)
    sources = (rows[:, :, None] * size + columns[:, None, :]).view(count, -1, 1).expand(-1, -1, channels)
    moved = images.permute(0, 2, 3, 1).flatten(1, 2).gather(1, sources).view(count, size, size, channels)
    if not reflect:
        moved = moved * (inside[:, 0, :, None] & inside[:, 1, None, :])[..., None]
    return moved.permute(0, 3, 1, 2)


def _warp(images: Tensor, *entries: Tensor | float) -> Tensor:
    """Sample the nearest pixel through 2 × 3 matrices, given by their six entries; corners are black."""
    matrices = torch.stack([torch.as_tensor(entry).expand(len(images)) for entry in entries], dim=1)
    grid = functional.affine_grid(send(matrices.view(-1, 2, 3), images), list(images.shape), False)
    return functional.grid_sample(images.float(), grid, mode="nearest", align_corners=False).byte()


def rotate(images: Tensor, degrees: Tensor) -> Tensor:
    """Turn each image anticlockwise by its own angle."""
    cos, sin = degrees.deg2rad().cos(), degrees.deg2rad().sin()
    return _warp(images, cos, -sin, 0.0, sin, cos, 0.0)


def zoom(images: Tensor, windows: Tensor) -> Tensor:
    """Stretch a window of each image to the full size. Beyond its border, the image is mirrored.

    ``windows`` is N × 2 × 2: across and then down, the window's share of the side and its centre, where the
    image runs from −1 to 1.
    """
    matrices = torch.cat([windows[:, :, 0].diag_embed(), windows[:, :, 1:]], dim=2)
    grid = functional.affine_grid(send(matrices, images), list(images.shape), False)
    return functional.grid_sample(images.float(), grid, "bilinear", "reflection", False).round_().byte()


def _blend(images: Tensor, plain: Tensor, change: Tensor) -> Tensor:
    """Move each image away from a plain version of itself, or towards it for a negative ``change``."""
    return (images + send(change, images).view(-1, 1, 1, 1) * (images - plain)).clamp_(0, 255).byte()


def _grey(images: Tensor) -> Tensor:
    return vision.rgb_to_grayscale(images.float())


def _blurred(images: Tensor) -> Tensor:
    smooth = images.float()
    smooth[..., 1:-1, 1:-1] = (9 * functional.avg_pool2d(smooth, 3, 1) + 4 * smooth[..., 1:-1, 1:-1]) / 13
    return smooth


def _posterize(images: Tensor, strength: Tensor) -> Tensor:
    mask = (256 - 2 ** (4 * strength.abs()).round()).byte()
    return images & send(mask, images).view(-1, 1, 1, 1)


def _solarize(images: Tensor, strength: Tensor) -> Tensor:
    threshold = send(255 * (1 - strength.abs()), images).view(-1, 1, 1, 1)
    return torch.where(images >= threshold, ~images, images)


# AutoAugment's operations (Cubuk et al. 2019), under their names and ranges in torchvision.
# A strength runs from −1 to 1; a sign that means nothing to an operation is ignored.
OPERATIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "AutoContrast": lambda images, _: vision.autocontrast(images),
    "Brightness": lambda images, strength: _blend(images, images.new_zeros(()), LARGEST_BLEND * strength),
    "Color": lambda images, strength: _blend(images, _grey(images), LARGEST_BLEND * strength),
    "Contrast": lambda images, strength: _blend(
        images, _grey(images).mean((2, 3), True), LARGEST_BLEND * strength
    ),
    "Equalize": lambda images, _: vision.equalize(images.contiguous()),
    "Invert": lambda images, _: ~images,
    "Posterize": _posterize,
    "Rotate": lambda images, strength: rotate(images, 30 * strength),
    "Sharpness": lambda images, strength: _blend(images, _blurred(images), LARGEST_BLEND * strength),
    "ShearY": lambda images, strength: _warp(images, 1.0, 0.0, 0.0, 0.3 * strength, 1.0, 0.0),
    "Solarize": _solarize,
    "TranslateX": lambda images, strength: _warp(images, 1.0, 0.0, -300 / 331 * strength, 0.0, 1.0, 0.0),
    "TranslateY": lambda images, strength: _warp(images, 1.0, 0.0, 0.0, 0.0, 1.0, -300 / 331 * strength),
}
