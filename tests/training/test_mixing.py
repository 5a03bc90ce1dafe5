from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hproto.recipes import Augmentation, mixed_recipe
from hproto.training.batches import Batches
from hproto.training.mixing import blend, classmates, mixup


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def plain(values, size=8):
    return torch.tensor(values, dtype=torch.uint8).view(-1, 1, 1, 1).expand(-1, 3, size, size)


@given(st.lists(st.integers(0, 4), min_size=1, max_size=30), st.integers(0, 99))
def test_a_classmate_is_another_image_of_the_class_wherever_there_is_one(labels, seed):
    labels, rows = torch.tensor(labels), torch.randperm(len(labels), generator=seeded(seed))
    others = classmates(labels, rows, seeded(seed))
    assert torch.equal(labels[others], labels[rows])
    assert torch.equal(others == rows, labels.bincount()[labels[rows]] == 1)


def test_every_classmate_is_as_likely():
    others = classmates(torch.tensor([1, 0, 1, 1, 0, 1]), torch.full((3000,), 2), seeded())
    assert (others.bincount() / 3000).tolist() == pytest.approx([1 / 3, 0, 0, 1 / 3, 0, 1 / 3], abs=0.03)


def test_blending_keeps_each_corner_whole_and_fades_between_them():
    blended = blend(plain([0] * 2000), plain([200] * 2000), 0.4, seeded())
    assert set(blended[:, :, ::7, ::7].unique().tolist()) == {0, 200} and len(blended.unique()) > 5
    # One chosen image in sixteen has four coins that all keep it.
    assert float(blended.flatten(1).any(dim=1).float().mean()) == pytest.approx(0.4 * 15 / 16, abs=0.03)


def test_mixup_mixes_pixels_and_labels_by_one_share():
    images, shares = mixup(plain([0, 200] * 1000), torch.eye(2).repeat(1000, 1), 0.4, seeded())
    torch.testing.assert_close(images[:, 0, 0, 0].float(), 200 * shares[:, 1], rtol=0, atol=0.51)
    other = shares.amin(dim=1)
    assert shares.argmax(dim=1).tolist() == [0, 1] * 1000
    assert (float((other > 0).float().mean()), float(other[other > 0].mean())) == pytest.approx(
        (0.4, 0.25), abs=0.03
    )


def test_a_batch_is_blended_within_classes_and_its_labels_follow_its_pixels():
    labels = torch.arange(60) % 3
    recipe = replace(mixed_recipe("chps", 8), augmentation=Augmentation(blend=1, mixup=1), batch_size=25)
    batches = list(Batches(plain((100 * labels).tolist()), labels, recipe).epoch(0))
    images, shares = map(torch.cat, zip(*batches, strict=True))
    assert [len(part) for part, _ in batches] == [50, 50, 20] and (shares.amax(dim=1) < 1).sum() > 30
    expected = (shares @ torch.tensor([0.0, 100, 200])).view(-1, 1, 1, 1).expand_as(images)
    torch.testing.assert_close(images.float(), expected, rtol=0, atol=0.51)
