import math

import pytest
import torch
from torch.nn.functional import conv2d

from hproto.networks import Classifier
from hproto.networks.stems import CoarseStem, PatchStem, WaveletStem, WhiteningStem
from hproto.recipes import ensemble_recipe, strong_recipe
from hproto.wavelets import morlet_filters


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


def test_each_patch_filter_is_a_patch_of_the_images_under_the_inverse_covariance():
    images = torch.randn(30, 3, 9, 9, generator=torch.Generator().manual_seed(0)).cumsum(dim=3)
    corners = [(top, left) for top in (0, 2, 4) for left in (0, 2, 4)]
    patches = torch.cat([images[..., top : top + 5, left : left + 5].flatten(1) for top, left in corners])
    stem = PatchStem()
    stem.fit(images)
    filters, negated = stem.filters.flatten(1).chunk(2)
    covariance = patches.T.cov() + 0.01 * torch.eye(75)
    likeness = torch.cosine_similarity((filters @ covariance)[:, None], patches, dim=2)
    torch.testing.assert_close(likeness.amax(dim=1), torch.ones(32))
    torch.testing.assert_close((filters @ covariance * filters).sum(dim=1), torch.ones(32))
    assert torch.equal(filters, -negated) and len(likeness.argmax(dim=1).unique()) > 25


@pytest.mark.parametrize(
    ("axis", "colour", "frequency"),
    [(0, (1, 1, 1), 3 * math.pi / 16), (1, (1, -1, 0), 3 * math.pi / 8), (2, (1, 1, -2), 3 * math.pi / 8)],
)
def test_the_coarse_stem_tells_broad_stripes_by_colour_and_direction(axis, colour, frequency):
    across = (frequency * torch.arange(32.0)).sin().expand(32, 32)
    for orientation, stripes in ((0, across), (4, across.T)):
        maps = CoarseStem().eval()(torch.tensor(colour).view(1, 3, 1, 1) * stripes)
        assert maps.mean(dim=(0, 2, 3)).argmax() == 8 * axis + orientation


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
