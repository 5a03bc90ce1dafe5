"""An epoch's batches: shuffled, changed as the recipe says, and then by the user's own augmentation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Generator, Tensor
from torch.nn.functional import one_hot

from hproto.recipes import Recipe
from hproto.seeds import seeded
from hproto.training.augment import augment
from hproto.training.mixing import blend, classmates, mixup
from hproto.training.operations import send

VALUES_AUGMENTED_AT_ONCE = 2**22
LEAST_PAIRED = 0.9  # Not 1, since a mixing augmentation may cover an image wholly.
OWN_SALT = 0xA06  # An own augmentation has its own generator, so that the recipe's choices stay the same.

Batch = tuple[Tensor, Tensor]
Augment = Callable[[Tensor, Tensor, Generator], Batch]


def batch_sizes(count: int, batch_size: int) -> list[int]:
    """An epoch's batch sizes. A last batch of under four, too few for batch norm, joins the one before."""
    whole, left = divmod(count, batch_size)
    if 0 < left < 4 and whole:
        return [batch_size] * (whole - 1) + [batch_size + left]
    return [batch_size] * whole + [left] * (left > 0)


def _joined(views: Sequence[Batch]) -> Batch:
    images, labels = zip(*views, strict=True)
    return views[0] if len(views) == 1 else (torch.cat(images), torch.cat(labels))


@dataclass
class Batches:
    """The training images, to be gone through any number of times.

    Attributes:
        inputs: N × 3 × size × size uint8 images, or N × width frozen features, which are not augmented.
        labels: N class numbers, on the same device. Every class has an image.
        recipe: The batch size and the augmentation.
        own: The user's augmentation, if there is one.
    """

    inputs: Tensor
    labels: Tensor
    recipe: Recipe
    own: Augment | None = None
    _pairs_are_checked: bool = field(default=False, init=False)

    @cached_property
    def sizes(self) -> list[int]:
        """The size of each batch."""
        return batch_sizes(len(self.labels), self.recipe.batch_size)

    @cached_property
    def _labels_on_cpu(self) -> Tensor:
        return self.labels.cpu()

    def _changed(self, rows: Tensor, generator: Generator) -> Batch:
        """These rows after the recipe's changes. Their labels become shares if anything may mix them."""
        changes, places = self.recipe.augmentation, send(rows, self.inputs)
        images, labels = self.inputs[places], self.labels[places]
        if images.ndim == 2:
            return images, labels
        if changes.blend:
            others = send(classmates(self._labels_on_cpu, rows, generator), images)
            images = blend(images, self.inputs[others], changes.blend, generator)
        images = augment(images, changes, generator)
        if changes.mixup or self.own:
            labels = one_hot(labels, int(self._labels_on_cpu.max()) + 1).float()
        return mixup(images, labels, changes.mixup, generator) if changes.mixup else (images, labels)

    def _after_own(self, views: Sequence[Batch], generator: Generator) -> Sequence[Batch]:
        """The user's changes. Two views get the same random choices, so that shuffled rows stay paired."""
        if not self.own:
            return views
        if len(views) == 1:
            return [self.own(*views[0], generator)]
        seed, changed = int(torch.randint(2**31, (), generator=generator)), []
        for images, labels in views:
            with seeded(seed, images.device):
                changed.append(self.own(images, labels, Generator().manual_seed(seed)))
        self._check_pairs(*(labels for _, labels in changed))
        return changed

    def _check_pairs(self, first: Tensor, second: Tensor) -> None:
        """Two views of an image share its class. That is checked once only, since it stalls a GPU."""
        rule = "augment must keep the same images in both views of a batch"
        if len(first) != len(second):
            raise ValueError(f"{rule}, but their numbers differ")
        if not self._pairs_are_checked and (first * second).any(dim=1).float().mean() < LEAST_PAIRED:
            raise ValueError(f"{rule}, but their order differs; draw from the generator that it is given")
        self._pairs_are_checked = True

    def epoch(self, seed: int) -> Iterator[Batch]:
        """Yield each batch's images and labels, one view of its images after the other.

        Many batches are changed at once, to save kernel launches.
        """
        generator, own_generator = Generator().manual_seed(seed), Generator().manual_seed(seed ^ OWN_SALT)
        order = torch.randperm(len(self.labels), generator=generator)
        together = max(1, VALUES_AUGMENTED_AT_ONCE // (self.inputs[0].numel() * self.sizes[0]))
        groups = [self.sizes[first : first + together] for first in range(0, len(self.sizes), together)]
        for group, rows in zip(groups, order.split([sum(group) for group in groups]), strict=True):
            changed = [self._changed(rows, generator) for _ in range(self.recipe.views)]
            split = [zip(images.split(group), labels.split(group), strict=True) for images, labels in changed]
            for views in zip(*split, strict=True):
                yield _joined(self._after_own(views, own_generator))
