"""Seeded random inputs of several sizes, on which every self-check also tries an answer."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from hproto.taxonomy import Taxonomy

# Images, classes and dimensions. Each is the largest once, and two are equal once, where a sum over the wrong
# axis raises no error.
SIZES = ((1, 3, 2), (4, 4, 3), (3, 7, 9), (12, 5, 5), (6, 13, 4), (40, 24, 16))


@dataclass(frozen=True)
class Case:
    """B embeddings of any length, their labels, and a tree of K classes with K × n unit prototypes.

    The tree's leaves are all at one depth. ``seed`` counts the cases from 0.
    """

    seed: int
    embeddings: Tensor
    labels: Tensor
    prototypes: Tensor
    tree: Taxonomy
    generator: torch.Generator

    def normal(self, *shape: int) -> Tensor:
        """Further random numbers."""
        return torch.randn(shape, generator=self.generator)

    def __str__(self) -> str:
        return f"a random batch of {len(self.labels)} with {len(self.prototypes)} classes"


def random_cases() -> Iterator[Case]:
    """The same cases at every call. The global random state is left alone."""
    for seed, (images, classes, dim) in enumerate(SIZES):
        generator, names = torch.Generator().manual_seed(seed), random.Random(seed)
        paths = tuple(
            (*(names.choice("abc") for _ in range(1 + seed % 3)), f"class {number}")
            for number in range(classes)
        )
        yield Case(
            seed,
            embeddings=2 * torch.randn(images, dim, generator=generator),
            labels=torch.randint(classes, (images,), generator=generator),
            prototypes=normalize(torch.randn(classes, dim, generator=generator)),
            tree=Taxonomy(paths),
            generator=generator,
        )
