"""The public photo folders under $HPROTO_INPUTS, and the Grocery Store Dataset under $HPROTO_DATA."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from hproto.images import View, load_images
from hproto.images.datasets import load_dataset
from hproto.images.decoding import decode
from hproto.images.given import images_to_predict

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

# Read now, because each test gets a data folder of its own.
DATA = os.environ.get("HPROTO_DATA")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    if not os.environ.get("HPROTO_INPUTS"):
        pytest.skip("$HPROTO_INPUTS does not name the folder of public input files")
    folder = tmp_path_factory.mktemp("public")
    subprocess.run(
        ["tar", "xzf", Path(os.environ["HPROTO_INPUTS"], "photos.tar.gz"), "-C", folder], check=True
    )
    return folder / "photos"


def test_grouped_folders_are_the_tree(photos):
    expected = (("bird", "owl"), ("bird", "wren"), ("mammal", "cat"), ("mammal", "dog"))
    assert load_dataset(str(photos / "grouped")).paths == expected


@pytest.mark.parametrize(
    ("name", "train", "test"),
    [("splitnames", "train_images", "test_images"), ("unlabelled-test", "train", "valid")],
)
def test_the_users_split_is_used(photos, name, train, test):
    dataset = load_dataset(str(photos / name))
    for samples, side in ((dataset.train, train), (dataset.test, test)):
        assert {Path(sample.source) for sample in samples} == set((photos / name / side).glob("*/*"))


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize(
    ("name", "message"), [("classfirst", "named like part of a split"), ("leak", "every test image")]
)
def test_what_would_train_on_test_images_is_refused(photos, name, message, named):
    with pytest.raises(ValueError, match=message):
        load_dataset(str(photos / name), list("abcd") if named else None)


@pytest.mark.parametrize(
    ("name", "picture", "notes"),
    [("twolabels", Path.read_bytes, 1), ("rawjpg", lambda file: file.with_suffix(""), 0)],
)
def test_copies_stay_on_one_side(photos, name, picture, notes):
    dataset = load_dataset(str(photos / name))
    train, test = (
        {picture(Path(sample.source)) for sample in side} for side in (dataset.train, dataset.test)
    )
    assert test and train.isdisjoint(test) and len(dataset.notes) == notes


@pytest.mark.parametrize("name", ["dim16", "whiteicons"])
def test_faint_pictures_survive(photos, name):
    pixels = load_images(load_dataset(str(photos / name)).train, View(8))
    assert pixels.float().std(dim=(1, 2, 3)).min() > 50


def test_single_files(photos):
    single = photos / "single"
    for name in ("gps-altref-text.jpg", "res-as-text.jpg", "IMG_0001.HEIC"):
        top_corners = decode(str(single / name), View(32))[4, [4, -4]]
        assert np.abs(top_corners - np.array([[250, 0, 0], [0, 250, 0]])).max() <= 8
    assert np.ptp(decode(str(single / "12bit.tif"), View(32))) == 255
    with pytest.raises(ValueError, match="ij.tif: it has 3 pages"):
        decode(str(single / "ij.tif"), View(32))


def test_a_prediction_names_what_it_leaves_out(photos):
    with pytest.warns(UserWarning, match="IMG_0003, .*b.CR2"):
        assert images_to_predict([photos / "predmix"], View(8)) == [str(photos / "predmix" / "a.png")]


def test_the_grocery_store_dataset_as_shipped():
    if not DATA or not Path(DATA, "grocery").is_dir():
        pytest.skip("$HPROTO_DATA/grocery is not the Grocery Store Dataset's dataset/ folder")
    dataset = load_dataset(str(Path(DATA, "grocery")))
    assert (len(dataset.train), len(dataset.test), dataset.leaked) == (2640, 2485, 0)
    assert len(dataset.paths) == len({sample.name for sample in dataset.test}) == 81
    assert {path[0] for path in dataset.paths} == {"Fruit", "Packages", "Vegetables"}
    assert {("Fruit", "Avocado"), ("Fruit", "Apple", "Granny-Smith")} <= set(dataset.paths)
