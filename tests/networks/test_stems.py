import math

import pytest
import torch
from torch.nn.functional import conv2d

from hproto.networks import Classifier
from hproto.networks.stems import WaveletStem, WhiteningStem, morlet_filters
from hproto.recipes import ensemble_recipe, strong_recipe


def test_the_whitening_filters_decorrelate_the_patches_that_they_were_fitted_to():
    images = torch.randn(40, 3, 12, 12, generator=torch.Generator().manual_seed(0)).cumsum(dim=3)
    stem = WhiteningStem()
    stem.fit(images)
    first, negated = conv2d(images, stem.filters).transpose(0, 1).flatten(1).chunk(2)
    torch.testing.assert_close(first.cov(), torch.eye(24), atol=0.01, rtol=0)
    torch.testing.assert_close(first, -negated)


@pytest.mark.parametrize("orientation", range(8))
@pytest.mark.parametrize(("scale", "frequency"), [(0, 3 * math.pi / 4), (1, 3 * math.pi / 8)])
def test_each_wavelet_answers_most_to_stripes_of_its_own_direction_whatever_their_phase(
    orientation, scale, frequency
):
    rows, columns = torch.meshgrid(2 * [torch.arange(32.0)], indexing="ij")
    angle = math.pi * orientation / 8
    stripes = (frequency * (columns * math.cos(angle) + rows * math.sin(angle))).sin()
    edges = WaveletStem().eval()(stripes.expand(1, 3, 32, 32))[0, 8 * scale : 8 * scale + 8, 3:-3, 3:-3]
    assert edges.mean(dim=(1, 2)).argmax() == orientation
    assert (
        edges[orientation].min() > 0.75 * edges[orientation].max()
    )  # The stripes themselves pass through 0.


def test_a_wavelet_ignores_plain_brightness():
    assert morlet_filters().sum(dim=(1, 2)).abs().max() < 1e-6


@pytest.mark.parametrize("size", [8, 9, 32, 50, 64])
def test_every_new_network_takes_any_image_size_and_grey_images(size):
    images = torch.randint(256, (4, 1, size, size), generator=torch.Generator().manual_seed(0)).expand(
        -1, 3, -1, -1
    )
    for recipe in (strong_recipe("ce", 32), *ensemble_recipe("ce", 32).members):
        network = Classifier(recipe.adjusted(image_size=size), 5)
        network.adapt(images)
        assert network(images).shape == (4, 5) and network(images).isfinite().all()
