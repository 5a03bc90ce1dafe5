"""What ``fit`` prints about collections that used to flatter it."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from photos import write_photos
from PIL import Image
from scenes import write_bursts
from scipy.stats import binomtest

import hproto
from hproto.cli import main
from hproto.reporting.findings import wilson_interval


@pytest.fixture
def fit(small, capsys):
    def run(*more):
        assert main(["fit", "photos", "--out", "model", *small, *more]) == 0
        said = capsys.readouterr()
        return said.out + said.err, json.loads(Path("model/result.json").read_text())

    return run


def write(name, pixels):
    (file := Path("photos", name)).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.clip(pixels, 0, 255).astype(np.uint8)).save(file)


def write_colours(count):
    write_photos(Path("made"), train=count, test=1)
    Path("made/photos/train").rename("photos")


def test_scenes_are_counted_and_not_files(fit):
    random = np.random.default_rng(0)
    for name in "abcd":  # Nothing but its scenes sets a class apart, so new photos would get 25%.
        for scene in range(3):
            pixels = random.integers(256, size=(2, 2, 3)).repeat(16, axis=0).repeat(16, axis=1)
            for shot in range(12):
                write(f"{name}/{12 * scene + shot}.png", pixels + random.normal(0, 6, pixels.shape))
    said, record = fit()
    assert record["metrics"]["accuracy"] < 60 and record["data"]["drawn"] == 144
    scenes = sum(record["scenes"])  # Two scenes may look alike by chance.
    assert 10 <= scenes <= 12 and record["data"]["independent"] <= 12
    assert (
        f"look related: they show about {scenes} different scenes" in said
        and "scenes, in 144 photos, are too few" in said
    )


def test_turned_and_shifted_shots_get_the_estimate_that_their_scenes_give(fit):
    write_bursts("photos")
    said, found = fit("-p", "features", "last")
    rows = [
        f"{file},{file.parent.name},{file.parent} {int(file.stem) // 4}"
        for file in Path("photos").glob("*/*")
    ]
    Path("labels.csv").write_text("\n".join(["file,label,scene", *rows]))
    told = fit("-p", "features", "last", "--labels", "labels.csv", "--occasions", "scene")[1]
    assert (
        found["scenes"] == told["scenes"] and found["metrics"]["accuracy"] == told["metrics"]["accuracy"] < 50
    )
    assert "may have been missed" in said and "left out together" not in said


def test_a_probe_that_is_run_with_no_test_folder_gets_no_credit_for_bursts(backbone):
    write_bursts("photos", turn=2, shift=0.02)
    with pytest.warns(UserWarning, match="too few to calibrate"):
        record = hproto.run(dataset="photos", recipe="probe", backbone=backbone, shots="all", progress=None)
    assert record["metrics"]["accuracy"] <= 60 and record["data"]["independent"] == 5


def test_a_probe_says_so_if_it_sees_scenes_that_the_split_did_not(backbone):
    random = np.random.default_rng(0)
    for name, scene in np.ndindex(4, 4):  # The shots of a scene share only their colour.
        colour = random.integers(30, 226, 3)
        for shot in range(6):
            write(f"{name}/{6 * scene + shot}.png", random.normal(colour, 6, (32, 32, 3)))
    with pytest.warns(UserWarning) as warned:
        record = hproto.run(dataset="photos", recipe="probe", backbone=backbone, shots="all", progress=None)
    left_out = record["history"][0]["accuracy"]
    assert f"left out scene by scene, {left_out:.1f}% are right" in " ".join(str(w.message) for w in warned)
    assert left_out < record["metrics"]["accuracy"]


def test_subfolders_say_which_photos_are_related(fit):
    write_colours(10)
    for file in list(Path("photos").glob("*/*.jpg")):
        (place := file.parent / f"day {int(file.stem) % 2}").mkdir(exist_ok=True)
        file.rename(place / file.name)
    Path("tree.csv").write_text(Path("made/tree.csv").read_text())
    assert fit("--taxonomy", "tree.csv")[1]["scenes"] == [2] * 4


def test_a_thin_class_and_a_stray_are_named_and_uneven_classes_get_their_mean(fit):
    write_colours(20)
    for file in sorted(Path("photos/007").iterdir())[2:]:
        file.unlink()
    write("red/stray.png", np.full((32, 32, 3), (0, 255, 0)))
    said, _ = fit()
    assert "easily missed, and need more: 007 (2)" in said and "The mean over the classes" in said
    assert "): red/stray.png" in said
    doubts = pd.read_csv("model/doubtful_labels.csv")
    assert list(doubts)[:3] == ["path", "label", "suggestion"] and len(doubts) == 63
    assert doubts["path"][0].endswith("stray.png") and doubts["stray"].mean() < 0.05


def test_empty_answers_are_never_shown_as_a_success(fit):
    write_colours(2)
    for name in ("red", "007"):
        shutil.rmtree(f"photos/{name}")
    said, record = fit()
    assert record["metrics"]["answers_empty"] == 100 and "given_answers_right" not in record["metrics"]
    assert "no photo gets an answer" in said and "are right" not in said


def test_a_class_of_one_scene_is_named_and_the_others_are_counted(fit):
    write_colours(10)
    random = np.random.default_rng(0)
    for number in range(10):
        write(f"lime/{number}.png", random.normal((90, 230, 20), 1, (32, 32, 3)))
    said, record = fit()
    assert "all one scene cannot be checked, and need other photos: lime" in said and "too few" not in said
    assert "Only 4 of the 5 classes could be scored" in said
    assert (record["data"]["drawn"], record["data"]["evaluated"]) == (50, 40)


def test_one_photo_a_class_gives_a_model_that_cannot_be_scored(fit):
    write_colours(1)
    said, record = fit()
    assert "It cannot be scored" in said and "Accuracy" not in said and record["metrics"] == {}
    with pytest.warns(UserWarning, match="too few to calibrate"):
        assert hproto.predict("model", "made/photos/test/red")["class"].tolist() == ["red"]


def test_a_class_that_shows_only_at_the_edge_is_learned(fit):
    random = np.random.default_rng(0)
    for name, colour in (("left", (255, 0, 0)), ("plain", None)):
        for number in range(20):
            pixels = random.integers(60, 200, (32, 64, 3))
            pixels[:, :6] = colour or pixels[:, :6]
            write(f"{name}/{number}.png", pixels)
    assert fit()[1]["metrics"]["accuracy"] >= 95


def test_photos_known_to_a_group_are_learned_from_and_proposed_a_class_but_not_scored(fit):
    write_colours(10)
    rows = [(file.relative_to("photos"), file.parent.name) for file in sorted(Path("photos").glob("*/*"))]
    table = pd.DataFrame(rows, columns=["file", "class"]).merge(pd.read_csv("made/tree.csv"))
    table.loc[table.index % 10 >= 6, "class"] = ""
    table.loc[9, "group"] = ""
    table[["file", "group", "class"]].to_csv("labels.csv", index=False)
    said, record = fit("--labels", "labels.csv")
    assert "Found 24 photos labelled to one of 4 classes, 15 labelled to a group, 1 unlabelled." in said
    assert [record["data"][name] for name in ("drawn", "grouped", "evaluated")] == [24, 15, 24]
    proposed = pd.read_csv("model/proposed_labels.csv", dtype=str)
    assert proposed["suggestion"].str.lstrip("'").tolist() == [
        Path(path).parent.name for path in proposed["path"]
    ]
    with pytest.warns(UserWarning, match=r"only the probe learns from them \(\d+\)"):
        trained = hproto.run(dataset="photos", labels="labels.csv", epochs=1, shots="all", progress=None)
    assert trained["data"]["grouped"] == 0


@pytest.mark.parametrize(("right", "count"), [(0, 5), (7, 12), (973, 1000), (20, 20)])
def test_the_interval_is_wilsons(right, count):
    expected = binomtest(right, count).proportion_ci(method="wilson")
    assert wilson_interval(100 * right / count, count) == pytest.approx(100 * np.array(expected), abs=0.01)


@pytest.mark.parametrize(("each", "errors_kept"), [(2, 1 / 2), (5, 4 / 5), (8, 7 / 8)])
def test_the_interval_allows_for_the_photo_that_a_class_is_tested_without(fit, each, errors_kept):
    random = np.random.default_rng(0)
    for number in range(6 * each):
        write(f"{number % 6}/{number}.png", random.integers(256, size=(32, 32, 3)))
    said, record = fit("-p", "features", "last")
    assert record["scenes"] == [each] * 6
    right = round(record["metrics"]["accuracy"] / 100 * 6 * each)
    low, high = 100 * np.array(binomtest(right, 6 * each).proportion_ci(method="wilson"))
    low, high = math.floor(low), math.ceil(100 - errors_kept * (100 - high))
    assert high < 90 and f"between {low}% and {high}%" in said
    assert f"expect {low} to {high}." in Path("model/report.html").read_text()
    assert ("will probably do better" in said) == (each <= 5)


def test_a_test_folder_keeps_wilsons_interval(fit):
    random = np.random.default_rng(0)
    for number in range(36):
        part = "train" if number < 12 else "test"
        write(f"{part}/{number % 6}/{number}.png", random.integers(256, size=(32, 32, 3)))
    said, record = fit("-p", "features", "last")
    right = round(record["metrics"]["accuracy"] / 100 * 24)
    low, high = 100 * np.array(binomtest(right, 24).proportion_ci(method="wilson"))
    assert f"between {math.floor(low)}% and {math.ceil(high)}%" in said and "probably do better" not in said


def test_copies_of_one_photo_do_not_move_the_estimate(fit):
    random = np.random.default_rng(0)
    for number in range(20):
        write(f"{number % 2}/{number}.png", random.integers(256, size=(32, 32, 3)))
    before = fit("-p", "features", "last")[1]["metrics"]["accuracy"]
    right = pd.read_csv("model/held_out.csv").query("distance == 0").nlargest(1, "probability")["path"].item()
    for number in range(80):
        shutil.copy(right, Path(right).with_name(f"again {number}.png"))
    assert fit("-p", "features", "last")[1]["metrics"]["accuracy"] <= before + 10 < 90
