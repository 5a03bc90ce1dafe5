"""The built-in datasets and the few-shot draw."""

import csv
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hproto import Taxonomy
from hproto._support.hashing import digest
from hproto.images import Sample, View, load_images
from hproto.images.datasets import load_dataset
from hproto.images.splits import draw, fingerprint, validation_images

sizes = st.lists(st.integers(1, 25), min_size=2, max_size=5)
seeds = st.integers(0, 2**31)


def pool(sizes):
    return [
        Sample(f"{label}/{n}.png", f"class{label}", digest(f"{label} {n}".encode()), 32)
        for label, size in enumerate(sizes)
        for n in range(size)
    ]


def pins(name, side):
    """The sizes and fingerprint of a dataset, and hashes of its draw of 10 and of a tenth of those pixels."""
    dataset = load_dataset(name)
    drawn = draw(dataset.train, 10, seed=0)
    order = digest(" ".join(sample.digest for sample in drawn).encode())
    pixels = digest(load_images(drawn[::10], View(side)).contiguous().numpy().tobytes())
    return len(dataset.train), len(dataset.test), dataset.fingerprint(), order, pixels


# The stored results rest on these values. A change here makes them all stale.
def test_digits_are_pinned():
    expected = ("f291cd93bd184f0f4ca26b3f", "58f74fb8a15fea186c491df6", "326ccc3d192c57a231da5665")
    assert pins("digits", 16) == (1201, 596, *expected)


def test_cifar100_is_pinned(real_data):
    expected = ("f8cd680f04af5ca8b4017add", "3bdf67ec456ab74edd8bb81d", "ef91581fe09f5d4a86484fe4")
    assert pins("cifar100", 32) == (50_000, 10_000, *expected)


def test_cub50_is_pinned(real_data):
    expected = ("9fba5c4473eb51e376698289", "cb29b387c1faa36477613b44", "bed77c3e207756ade2bf69cc")
    assert pins("cub50", 64) == (1500, 1389, *expected)


def test_cub50_gives_the_ids_in_the_books_results(real_data):
    dataset = load_dataset("cub50", Taxonomy.load("cub200").classes)
    assert (dataset.notes, dataset.paths, dataset.leaked) == ((), None, 0)
    with (Path(__file__).parents[2] / "book/results/cub50/results.csv").open(encoding="utf-8") as table:
        stored = {
            (row["images_id"], row["shots"], row["seed"], row["draw_id"]) for row in csv.DictReader(table)
        }
    assert stored
    for images_id, shots, seed, draw_id in stored:
        assert images_id == dataset.fingerprint()
        assert draw_id == fingerprint(draw(dataset.train, shots, int(seed)))[:12]


@given(sizes, seeds, st.randoms(use_true_random=False))
def test_the_draw_ignores_the_order_of_listing(sizes, seed, random):
    samples = pool(sizes)
    assert draw(random.sample(samples, len(samples)), 10, seed) == draw(samples, 10, seed)


@given(sizes, seeds)
def test_a_smaller_draw_lies_inside_a_larger_one(sizes, seed):
    ten, fifteen, everything = (draw(pool(sizes), shots, seed) for shots in (10, 15, "all"))
    assert set(ten) <= set(fifteen) <= set(everything) == set(pool(sizes))
    assert list(Counter(sample.name for sample in ten).values()) == [min(10, size) for size in sizes]


def test_every_image_is_drawn_about_equally_often():
    samples = pool([10])
    times = Counter(sample for seed in range(1000) for sample in draw(samples, 3, seed))
    assert all(240 < times[sample] < 360 for sample in samples)  # 300, within four standard deviations.


def test_validation_images_lie_outside_the_draw_and_are_shared_between_sizes():
    samples = pool([100, 70])
    held = validation_images(samples, 10, seed=3)
    assert Counter(sample.name for sample in held) == {"class0": 50, "class1": 50}
    assert held == validation_images(samples, 20, seed=3)
    assert set(validation_images(samples, 60, seed=3)) == set(samples) - set(draw(samples, 60, seed=3))
    with pytest.raises(ValueError, match="shots=100 draws every training image"):
        validation_images(samples, 100, seed=3)


def test_no_validation_image_shares_an_occasion_with_a_drawn_one():
    samples = [Sample("", "owl", str(number), 8, occasion=f"specimen {number // 5}") for number in range(30)]
    drawn = {sample.occasion for sample in draw(samples, 3, 0)}
    assert (
        set(validation_images(samples, 3, 0))
        == {one for one in samples if one.occasion not in drawn}
        != set()
    )
