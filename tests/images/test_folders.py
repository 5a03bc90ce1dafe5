"""Users' folders of images, joined to their taxonomy files."""

import os
import shutil
import sys
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import hproto
from hproto import Experiment, Settings
from hproto._support.files import data_folder
from hproto.experiment.plan import make_plan
from hproto.images import load_images
from hproto.images.datasets import load_dataset

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

NOISE = np.random.default_rng(0)


def photos(folder, count=3, suffix="png", level=0, **classes):
    """Distinct small images in ``folder``, or in a folder under it for each class, with its count."""
    for name, number in classes.items():
        photos(Path(folder, name), number, suffix)
    for number in range(0 if classes else count):
        Path(folder).mkdir(parents=True, exist_ok=True)
        pixels = level + NOISE.integers(10, size=(8, 8, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(Path(folder, f"{number}.{suffix}"))


def counts(samples):
    return dict(Counter(sample.name for sample in samples))


def settings(rows="pet,cat\npet,dog\nbird,owl", **given):
    Path("tree.csv").write_text("group,class\n" + rows, encoding="utf-8")
    return Settings.parse({"dataset": "photos", "taxonomy": "tree.csv", "shots": 2} | given)


@pytest.fixture
def split():
    photos("photos/train", cat=3, dog=3, owl=3)
    photos("photos/test", cat=1, dog=1, owl=1)


@pytest.mark.parametrize(
    ("train", "test"), [("train", "test"), ("train", "val"), ("Training", "Validation"), ("TRAIN", "Test")]
)
def test_split_folders_are_used_as_split(train, test):
    photos(f"photos/{train}", cat=3, dog=2)
    photos(f"photos/{test}", cat=1, dog=4)
    dataset = load_dataset("photos")
    assert (counts(dataset.train), counts(dataset.test)) == ({"cat": 3, "dog": 2}, {"cat": 1, "dog": 4})
    assert f"{test}/" in dataset.split


def test_test_is_preferred_to_val(split):
    photos("photos/val", cat=2, dog=2)
    with pytest.warns(UserWarning, match="and not: photos/val"):
        assert counts(load_dataset("photos").test) == {"cat": 1, "dog": 1, "owl": 1}


@pytest.mark.parametrize("folder", ["photos", "photos/train"])
def test_class_folders_alone_get_a_stratified_split_that_names_do_not_change(folder):
    photos(folder, cat=20, dog=10, owl=2, train=1)
    dataset = load_dataset("photos")
    assert counts(dataset.test) == {"cat": 4, "dog": 2, "owl": 1}
    assert counts(dataset.train) == {"cat": 16, "dog": 8, "owl": 1, "train": 1}
    for file in list(Path("photos").rglob("*.png")):
        file.rename(file.with_stem(f"renamed {99 - int(file.stem)}"))
    Path("photos").rename(data_folder() / "moved")
    assert load_dataset("moved").fingerprint() == dataset.fingerprint()


def test_copies_of_an_image_stay_on_one_side_of_the_split():
    photos("photos", cat=10, dog=10)
    for file in list(Path("photos").rglob("*.png")):
        shutil.copy(file, file.with_stem(f"{file.stem} copy"))
    dataset = load_dataset("photos")
    assert counts(dataset.test) == {"cat": 4, "dog": 4}
    assert {sample.digest for sample in dataset.train}.isdisjoint(sample.digest for sample in dataset.test)


def test_the_record_states_the_split_and_the_classes_short_of_images():
    photos("photos", cat=5, dog=5, owl=3)
    settings()
    with pytest.warns(UserWarning, match=r"fewer than 4 training images.*owl \(2\)"):
        record = hproto.run(
            dataset="photos", taxonomy="tree.csv", loss="ce", shots=4, epochs=1, progress=None
        )
    assert record["data"]["split"] == "stratified: 1 in 5 of each class held out, with split seed 0"
    assert (record["data"]["drawn"], record["data"]["evaluated"]) == (4 + 4 + 2, 3)
    assert "owl (2)" in record["notes"][0]


def test_labels_are_joined_by_name_and_do_not_shift_when_test_lacks_a_class():
    for name in ("1", "10", "2"):
        photos(f"photos/train/{name}", level=20 * int(name))
    for name in ("10", "2"):
        photos(f"photos/test/{name}", level=20 * int(name))
    with pytest.warns(UserWarning, match="no test image are not scored: 1$"):
        run = Experiment(settings("a,1\na,5\na,2\nb,10\nc,11"))
    assert run.plan.tree.classes == ["1", "2", "10"]
    assert run.cost.tolist() == [[0, 2, 4], [2, 0, 4], [4, 4, 0]]
    for samples in (run.plan.drawn, run.plan.held_out):
        shown = load_images(samples, run.plan.recipe.view)[:, 0, 0, 0] // 20
        assert [[1, 2, 10][label] for label in run.labels(samples)] == shown.tolist()


def test_accents_match_however_the_system_spells_them():
    composed, decomposed = (unicodedata.normalize(form, "émeu") for form in ("NFC", "NFD"))
    photos("photos/train", **{decomposed: 2, "cat ": 2})
    photos("photos/test", **{composed: 1, "cat": 1})
    plan = make_plan(settings(f"bird,{composed}\npet,cat"))
    assert counts(plan.drawn) == {"cat": 2, composed: 2}
    assert counts(plan.held_out) == {"cat": 1, composed: 1}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("pet,cat\npet,Dog\nbird,owl", "no class 'dog'; the nearest is 'Dog'"),
        ("pet,cat\npet,dog\nowl,barn\nowl,tawny", "'owl' is a group, not a class: it holds barn, tawny"),
    ],
)
def test_a_folder_that_is_no_class_of_the_taxonomy_is_named(split, rows, message):
    with pytest.raises(ValueError, match=f"photos do not fit the taxonomy tree.csv: .*{message}"):
        make_plan(settings(rows))


def test_a_missing_header_never_loses_a_class(split):
    given = settings()
    Path("tree.csv").write_text("bird,owl\npet,cat\npet,dog")
    with pytest.warns(UserWarning, match="read as its header"), pytest.raises(ValueError, match="'owl'"):
        make_plan(given)


def test_clutter_is_ignored_in_silence(split):
    clean = load_dataset("photos")
    for folder in ("photos", "photos/train", "photos/train/cat", "photos/test"):
        photos(f"{folder}/.ipynb_checkpoints")
        photos(f"{folder}/__MACOSX/cat")
        for name in (".DS_Store", "._0.jpg", "Thumbs.db", "desktop.ini"):
            Path(folder, name).write_bytes(b"\0\5\26\7")
    Path("photos/README.md").touch()
    assert load_dataset("photos") == clean


def test_extensions_count_in_any_letter_case(split):
    for suffix in ("JPG", "Jpeg", "WebP", "TIFF"):
        photos("photos/train/cat", 1, suffix)
    assert counts(load_dataset("photos").train)["cat"] == 7


@pytest.mark.parametrize(
    ("change", "warning", "cats"),
    [
        (lambda: Path("photos/train/eel").mkdir(), "no images are not classes: photos/train/eel", 3),
        (lambda: photos("photos/train", 1), "outside the class folders.*photos/train/0.png", 3),
        (lambda: Path("photos/train/cat/1.CR2").touch(), "not named as images.*1.CR2", 3),
        (lambda: photos("photos/train/cat/june", 2), "count as that class: photos/train/cat/june", 5),
        (lambda: shutil.copy("photos/test/cat/0.png", "photos/train/cat/9.png"), "also in train/", 4),
    ],
    ids=["empty class", "loose image", "other file", "inner folder", "test image in train"],
)
def test_what_may_be_a_slip_is_pointed_out(split, change, warning, cats):
    change()
    with pytest.warns(UserWarning, match=warning):
        assert counts(load_dataset("photos").train) == {"cat": cats, "dog": 3, "owl": 3}


def test_links_to_files_and_folders_are_followed_but_never_in_a_circle(split):
    photos("store/eel", 2)
    photos("store/loose", 1)
    Path("photos/train/eel").symlink_to(Path("store/eel").resolve())
    Path("photos/train/cat/link.png").symlink_to(Path("store/loose/0.png").resolve())
    Path("photos/train/dog/up").symlink_to("..")
    assert counts(load_dataset("photos").train) == {"cat": 4, "dog": 3, "eel": 2, "owl": 3}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda: os.truncate("photos/test/owl/0.png", 60), "cannot read the image photos/test/owl/0.png"),
        (
            lambda: Path("photos/train/cat/1.HEIC").write_bytes(b"\0\0\0\30ftypheic"),
            "1.HEIC.*save it as JPEG",
        ),
        (lambda: Path("photos/train/eel").symlink_to("gone"), "photos/train/eel: it is a broken link"),
        (lambda: photos("photos/test/Owls"), "no images in train/: Owls; the nearest to 'Owls' is 'owl'"),
        (lambda: shutil.rmtree("photos/train"), "has test/ but no train/"),
        (lambda: shutil.rmtree("photos"), "choose from digits, cifar100, cub200, or a folder"),
        (lambda: shutil.rmtree("photos") or photos("photos"), "holds no images in class folders"),
        (lambda: shutil.rmtree("photos") or photos("photos", cat=5), r"two classes.*\['cat'\]"),
        (lambda: shutil.rmtree("photos") or photos("photos", cat=1, dog=1), "leaves none to test on"),
    ],
)
def test_a_bad_folder_is_refused_before_training(split, change, message):
    change()
    with pytest.raises(ValueError, match=message):
        Experiment(settings())


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_class_name_in_an_old_encoding_is_refused(split):
    photos(os.fsdecode(b"photos/train/\xe9meu"))
    with pytest.raises(ValueError, match="meu' is not UTF-8 text; rename it"):
        load_dataset("photos")


def test_too_many_classes_are_refused_before_any_image_is_opened():
    for number in range(10_001):
        Path(f"photos/{number}").mkdir(parents=True)
    Path("photos/0/damaged.jpg").touch()
    with pytest.raises(ValueError, match="10,001 class folders; the limit is 10,000"):
        load_dataset("photos")


def test_a_changed_image_or_tree_makes_a_new_run_and_a_move_does_not():
    photos("photos/train", suffix="bmp", cat=3, dog=3, owl=3)
    photos("photos/test", suffix="bmp", cat=1, dog=1, owl=1)
    given = settings("aa,cat\naa,dog\nbb,owl")
    ids = [make_plan(given).run_id]
    for file, change in {
        "photos/train/cat/0.bmp": lambda content: content[:-1] + b"\xff",
        "photos/test/owl/0.bmp": lambda content: content[:-1] + b"\xff",
        "tree.csv": lambda content: content.replace(b"aa,dog", b"bb,dog"),
    }.items():
        before = Path(file).stat()
        Path(file).write_bytes(change(Path(file).read_bytes()))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert Path(file).stat().st_size == before.st_size
        ids.append(make_plan(given).run_id)
    Path("photos/train/cat/1.bmp").rename("photos/train/dog/relabelled.bmp")
    ids.append(make_plan(given).run_id)
    assert len(set(ids)) == 5

    Path("photos").rename("moved")
    assert make_plan(settings("aa, cat\r\nbb, dog\r\nbb, owl", dataset="moved")).run_id == ids[-1]
