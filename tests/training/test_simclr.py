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


@pytest.mark.parametrize("own", [None, lambda images, shares, _: (images[1:], shares[1:])])
def test_a_batch_has_two_different_views_of_the_same_images_in_the_same_order(own):
    images = torch.randint(256, (25, 3, 8, 8), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    images[:, 0] = torch.arange(25).view(-1, 1, 1)
    recipe = replace(mixed_recipe("chps", 8), augmentation=Augmentation(mirror=True), batch_size=20)
    (first, labels), (last, _) = Batches(images, torch.arange(25), recipe, own).epoch(0)
    assert (len(first), len(last)) == ((38, 8) if own else (40, 10))
    assert torch.equal(*labels.chunk(2)) and torch.equal(*first[:, 0].chunk(2))
    assert not torch.equal(*first.chunk(2))
