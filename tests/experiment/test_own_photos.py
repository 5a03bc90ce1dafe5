"""A user's folder under the default settings: nothing that tells its classes apart is thrown away."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import hproto
from hproto._support.cache import cache_folder


def write_folder(width, paints):
    """Noise 12 pixels high. Each class paints some columns of it white."""
    random = np.random.default_rng(0)
    for name, columns in paints.items():
        (place := Path("photos", name)).mkdir(parents=True)
        for number in range(50):
            pixels = random.integers(120, size=(12, width, 3), dtype=np.uint8)
            pixels[:, columns] = 255
            Image.fromarray(pixels).save(place / f"{number}.png")


def run(**given):
    return hproto.run(**{"dataset": "photos", "loss": "ce", "epochs": 20, "progress": None} | given)


@pytest.mark.parametrize(
    ("width", "paints", "harmful"),
    [
        (12, {"left": slice(0, 4), "right": slice(8, 12)}, "mirror"),
        (48, {"sides": slice(0, 12), "none": []}, "crop"),
    ],
)
def test_images_are_not_mirrored_or_cropped_unless_asked(width, paints, harmful):
    write_folder(width, paints)
    assert run()["metrics"]["accuracy"] > 90
    assert run(**{harmful: True})["metrics"]["accuracy"] < 80


def test_nested_folders_are_the_tree_if_there_is_no_taxonomy():
    write_folder(12, {"bird/owl": [0], "bird/hen": [4], "cat": [8]})
    record = run(loss="chps", epochs=1)
    assert sorted(record["paths"]) == [["bird", "hen"], ["bird", "owl"], ["cat"]]
    assert "hierarchical_cost" in record["metrics"]
    shutil.move("photos/bird/hen", "photos/hen")
    shutil.move("photos/cat", "photos/bird/cat")
    moved = run(loss="chps", epochs=1)
    assert moved["images_id"] == record["images_id"] and moved["run_id"] != record["run_id"]


def test_levels_choose_the_tree_and_count_only_by_the_tree_that_they_give():
    write_folder(12, {"owl": [0], "hen": [4], "cat": [8]})
    Path("wide.csv").write_text("seen by,name,kind\nAnn,owl,bird\nBob,hen,bird\nAnn,cat,mammal\n")
    Path("plain.csv").write_text("group,class\nbird,owl\nbird,hen\nmammal,cat\n")
    record = run(taxonomy="wide.csv", levels="kind > name", epochs=1)
    assert record["paths"] == [["bird", "owl"], ["bird", "hen"], ["mammal", "cat"]]
    assert record["run_id"] == run(taxonomy="plain.csv", epochs=1)["run_id"]


def test_a_zeroed_cache_changes_no_result():
    write_folder(12, {"left": slice(0, 4), "right": slice(8, 12)})
    before = run(epochs=3)
    entries = [file for file in cache_folder().rglob("*") if file.is_file()]
    for entry in entries:
        entry.write_bytes(bytes(entry.stat().st_size))
    after = run(epochs=3)
    assert len(entries) >= 40 and after["history"][-1]["loss"] == before["history"][-1]["loss"]
    assert after["metrics"] == before["metrics"]
