import numpy as np
import pytest
import timm
import torch
from made_up_features import noise, sample
from PIL import Image
from torch.nn.functional import normalize

from hproto.probe.features import VIEWS, Choice, Extractor
from hproto.probe.selection import MOST_PHOTOS, choose, sample_rows

NORMALISATION = ((0.5,) * 3, (0.25,) * 3)


def extractor_of(name, **options):
    torch.manual_seed(0)
    return Extractor(timm.create_model(name, num_classes=0, **options), 64, NORMALISATION)


def test_the_centre_is_pillows_enlargement_and_the_turned_view_a_quarter_turn():
    smooth = Image.fromarray(np.random.default_rng(0).integers(60, 200, (8, 8, 3), np.uint8)).resize((64, 64))
    images = torch.tensor(np.array(smooth)).permute(2, 0, 1)[None].float()
    expected = {"centre": smooth.crop((10, 10, 54, 54)).resize((64, 64)), "turned": smooth.rotate(90)}
    for name, picture in expected.items():
        found = VIEWS[name](extractor_of("test_resnet"), images)[0].permute(1, 2, 0)
        assert np.abs(found.numpy() - np.array(picture)).max() < 1.5


@pytest.mark.parametrize(
    ("name", "options"), [("test_vit", {"img_size": 64}), ("test_resnet", {}), ("test_convnext", {})]
)
def test_the_last_layer_is_timms_own_whichever_others_are_taken(name, options):
    extractor, images = extractor_of(name, **options), torch.rand(3, 3, 64, 64) * 255
    assert extractor.offered() == ("last", "late", "middle", "early", "edges")
    layers = extractor.see(images, "whole", extractor.offered())
    torch.testing.assert_close(layers["last"], normalize(extractor.body((images / 255 - 0.5) / 0.25)))
    for values in layers.values():
        torch.testing.assert_close(values.norm(dim=1), torch.ones(3))


def test_a_network_that_shows_no_inner_layers_still_offers_the_others():
    body = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten())
    assert Extractor(body, 64, NORMALISATION).offered() == ("last", "edges")


def test_edges_see_the_direction_of_stripes_and_not_their_light():
    stripes = (torch.arange(64) // 4 % 2 * 100.0).expand(1, 3, 64, 64)
    pictures = torch.cat([stripes, 2 * stripes + 40, stripes.mT, 0 * stripes])
    plain, brighter, turned, blank = extractor_of("test_resnet").edges(pictures)
    assert plain @ brighter > 0.99 and plain @ turned < 0.6 and blank.isfinite().all()


def chosen(whole, **others):
    labels = sample([10] * 10)[1]
    return choose({"whole": whole, **others}, labels, torch.arange(100))


def test_the_last_layer_of_the_whole_photo_stays_unless_another_is_clearly_better():
    good, useless = sample([10] * 10, spread=3)[0], normalize(noise(100, 7))
    choice = chosen({"last": good, "early": useless}, centre={"last": normalize(noise(100, 8))})
    assert choice.views == Choice().views and list(choice.layers) == ["last"]
    choice = chosen({"last": useless, "edges": good}, centre={"last": useless})
    assert choice.views == ("whole",) and list(choice.layers) == ["edges"]


def test_a_second_view_is_added_beside_the_whole_photo_where_it_helps():
    first, second = ({"last": sample([10] * 10, seed, spread=3)[0]} for seed in (1, 2))
    assert chosen(first, centre=first, turned=second).views == ("whole", "turned")


@pytest.mark.parametrize("counts", [[5000, 3, 1], [7] * 1000])
def test_the_choice_is_made_on_a_bounded_sample(counts):
    labels = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    sizes = labels[sample_rows(labels)].unique(return_counts=True)[1]
    assert sizes.sum() <= MOST_PHOTOS and sizes.min() >= 3 and len(sizes) >= 2
