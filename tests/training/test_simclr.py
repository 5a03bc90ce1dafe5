import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import cosine_similarity

from hproto.recipes import Augmentation, mixed_recipe
from hproto.training.batches import Batches
from hproto.training.simclr import simclr_loss


@given(st.integers(1, 5), st.integers(0, 99))
def test_the_loss_is_the_first_equation_of_chen_et_al(images, seed):
    rows = torch.randn(2 * images, 3, generator=torch.Generator().manual_seed(seed))

    def odds(one, other):
        return math.exp(cosine_similarity(rows[one], rows[other], dim=0) / 0.25)

    def pair(one, twin):
        return -math.log(
            odds(one, twin) / sum(odds(one, other) for other in range(len(rows)) if other != one)
        )

    expected = sum(pair(one, one + images) + pair(one + images, one) for one in range(images)) / len(rows)
    assert float(simclr_loss(rows)) == pytest.approx(expected, abs=1e-4)


def shuffle(images, shares, generator):
    rows = torch.randperm(len(images), generator=generator)
    return images[rows], shares[rows]


def drop_by_the_global_generator(images, shares, _):
    kept = torch.rand(len(images)) < 0.8
    return images[kept], shares[kept]


def first_batch(own):
    """Each image has its number in its first channel, and noise in the others."""
    images = torch.randint(256, (40, 3, 8, 8), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    images[:, 0] = torch.arange(40).view(-1, 1, 1)
    recipe = replace(mixed_recipe("chps", 8), augmentation=Augmentation(mirror=True))
    return next(Batches(images, torch.arange(40), recipe, own).epoch(0))


@pytest.mark.parametrize("own", [None, shuffle, drop_by_the_global_generator])
def test_a_batch_has_two_different_views_of_the_same_images_in_the_same_order(own):
    images, labels = first_batch(own)
    assert len(images) > 40 and not torch.equal(*images.chunk(2))
    assert torch.equal(*labels.chunk(2)) and torch.equal(*images[:, 0].chunk(2))


def test_an_augmentation_that_leaves_the_views_unequal_is_refused():
    sizes = iter([10, 11])
    with pytest.raises(ValueError, match="same images in both views"):
        first_batch(lambda images, shares, _: (images[: (size := next(sizes))], shares[:size]))


def test_an_augmentation_that_shuffles_each_view_differently_is_refused():
    private = torch.Generator().manual_seed(0)
    with pytest.raises(ValueError, match="their order differs"):
        first_batch(lambda images, shares, _: shuffle(images, shares, private))


def test_an_augmentation_may_mix_each_view_with_other_images():
    private = torch.Generator().manual_seed(0)

    def mix(images, shares, _):
        other_images, other_shares = shuffle(images, shares, private)
        return 0.2 * images + 0.8 * other_images, 0.2 * shares + 0.8 * other_shares

    _, labels = first_batch(mix)
    assert not torch.equal(*labels.argmax(dim=1).chunk(2))
