"""Random changes to a batch of images, on their own device, with separate parameters for each image.

Parameters are drawn on the CPU, so a seed makes the same choices on every device.
"""

import torch
from torch import Generator, Tensor
from torchvision.transforms import AutoAugment, AutoAugmentPolicy

from hproto.networks.layout import layout
from hproto.recipes import Augmentation
from hproto.training.operations import LARGEST_BLEND, OPERATIONS, crop_and_flip, rotate, send, zoom


def _operate(images: Tensor, numbers: Tensor, applied: Tensor, strengths: Tensor) -> None:
    """Put each image that is ``applied`` through the operation of its number, in place and in batches."""
    for number, operation in enumerate(OPERATIONS.values()):
        rows = (applied & (numbers == number)).nonzero().flatten()
        if len(rows):
            places = send(rows, images)
            images.index_copy_(0, places, operation(images.index_select(0, places), strengths[rows]))


def _any_operation(images: Tensor, share: float, generator: Generator) -> Tensor:
    """Give a share of the images one operation each. ``Invert`` has no mild form, so it is skipped."""
    numbers = torch.randint(len(OPERATIONS), (len(images),), generator=generator)
    chosen, strengths = torch.rand(2, len(images), generator=generator)
    applied, images = (chosen < share) & (numbers != list(OPERATIONS).index("Invert")), images.clone()
    _operate(images, numbers, applied, 2 * strengths - 1)
    return images


def _auto_augment(images: Tensor, share: float, generator: Generator) -> Tensor:
    """Give each image one of the policy's 25 pairs of operations."""
    policy, names = AutoAugment(AutoAugmentPolicy.CIFAR10).policies, list(OPERATIONS)
    table = torch.tensor(
        [[(names.index(name), odds, level or 0) for name, odds, level in pair] for pair in policy]
    )
    chosen = table[torch.randint(len(policy), (len(images),), generator=generator)]
    taking_part = torch.rand(len(images), generator=generator) < share
    images = images.clone()
    for operations, odds, levels in chosen.permute(1, 2, 0):
        applied = taking_part & (torch.rand(len(images), generator=generator) < odds)
        strengths = levels / 9 * (2 * torch.randint(2, (len(images),), generator=generator) - 1)
        _operate(images, operations, applied, strengths)
    return images


def _random_windows(count: int, areas: tuple[float, ...], generator: Generator) -> Tensor:
    """Windows for ``zoom``, with sides in a ratio of up to 4:3, placed anywhere that they fit."""
    area, ratio, *places = torch.rand(4, count, generator=generator)
    area, ratio = areas[0] + area * (areas[1] - areas[0]), (4 / 3) ** (2 * ratio - 1)
    extents = torch.stack([area * ratio, area / ratio], dim=1).sqrt()
    return torch.stack([extents, (1 - extents) * (2 * torch.stack(places, dim=1) - 1)], dim=2)


def augment(images: Tensor, augmentation: Augmentation, generator: Generator) -> Tensor:
    """A randomly changed copy of ``images``: N × 3 × size × size, uint8. ``generator`` is on the CPU."""
    count, shift = len(images), augmentation.shift
    if augmentation.operation:
        images = _any_operation(images, augmentation.operation, generator)
    if augmentation.policy:
        images = _auto_augment(images, augmentation.policy, generator)
    if augmentation.areas:
        images = zoom(images, _random_windows(count, augmentation.areas, generator))
    for name in ("Brightness", "Contrast", "Color") if augmentation.jitter else ():
        changes = augmentation.jitter * (2 * torch.rand(count, generator=generator) - 1)
        images = OPERATIONS[name](images, changes / LARGEST_BLEND)
    offsets = torch.randint(-shift, shift + 1, (count, 2), generator=generator)
    flipped = (torch.rand(count, generator=generator) < 0.5) & augmentation.mirror
    images = crop_and_flip(images, offsets, flipped, augmentation.reflect)
    if augmentation.rotation:
        images = rotate(images, (2 * torch.rand(count, generator=generator) - 1) * augmentation.rotation)
    return images.contiguous(memory_format=layout(images.device))
