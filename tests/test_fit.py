"""The probe and ``hproto fit``, on a real backbone with small inputs."""

import io
import json
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
import timm
from photos import write_photos
from PIL import Image
from sklearn.datasets import load_sample_image

import hproto
from hproto.cli import main
from hproto.recipes import PROBE_BACKBONE
from hproto.results import add_rows, folder_rows, read_rows
from hproto.summaries import sections

SMALL = ["-p", "image_size", "32"]


@pytest.fixture(scope="module")
def weights():
    try:
        timm.create_model(PROBE_BACKBONE, pretrained=True)
    except OSError as error:
        pytest.skip(f"the weights of {PROBE_BACKBONE} cannot be fetched: {error}")


def test_from_photos_to_answers_and_again_with_a_new_class(weights, capsys):
    write_photos(Path(), train=10, test=1)
    Path("photos/train").rename("digits")  # The name of a built-in dataset, and with no split of its own.
    Path("digits/red").rename("digits/赤")
    Path("tree.csv").write_text(
        Path("tree.csv").read_text().replace("red", "赤") + "cool,grey\n", encoding="utf-8"
    )
    command = ["fit", "digits", "--taxonomy", "tree.csv", "--out", "my model", *SMALL]
    assert main(command) == 0
    said = capsys.readouterr()
    assert (
        "Accuracy is 100.0% on 8 held-out images" in said.out
        and str(Path("my model/report.html")) in said.out
    )
    assert "features 32/32" in said.err and "features 8/8" in said.err
    page = Path("my model/report.html").read_text(encoding="utf-8")
    assert "赤" in page and "&lt;b&gt;teal" in page and "<b>teal" not in page and "<script" not in page
    assert page.index("Accuracy is") < page.index("<h2>") and 'alt="A reliability plot' in page

    shutil.copytree("digits/赤", "NEW_PHOTOS")
    Image.fromarray(load_sample_image("china.jpg")).save("NEW_PHOTOS/pagoda.png")
    printed = shlex.split(said.out.splitlines()[-1].partition(": hproto ")[2].partition(" > ")[0])
    assert main([*printed, "--top", "2"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert list(table)[3:] == [
        "tree_path",
        "probability",
        "answer",
        "familiar",
        "class_2",
        "score_2",
        "probability_2",
    ]
    assert (
        table["familiar"][:10].sum() >= 8 and not table["familiar"][10] and set(table["class"][:10]) == {"赤"}
    )
    for confidence, answer in ((0, "warm > 赤"), (0.9999, "")):
        assert set(hproto.predict("my model", "digits/赤", confidence=confidence)["answer"]) == {answer}

    Path("digits/grey").mkdir()
    Image.new("RGB", (70, 70), "grey").save("digits/grey/only.png")
    assert main(command) == 0
    assert (
        "features 1/1" in (said := capsys.readouterr()).err
        and "no test image are not scored: grey" in said.err
    )
    assert hproto.predict("my model", Image.new("RGB", (90, 60), (120, 120, 120)))["class"][0] == "grey"
    (earlier,) = Path("my model/earlier").iterdir()
    assert (earlier / "report.html").read_text(encoding="utf-8") == page
    assert len(hproto.predict(earlier, "NEW_PHOTOS")) == 11 and (earlier / "experiment.ipynb").exists()

    before = {file: file.read_bytes() for file in Path("my model").glob("*.*")}
    Path("digits/grey/torn.jpg").write_bytes(b"no photo")
    assert main(command) == 1 and "torn.jpg" in capsys.readouterr().err
    assert {file: file.read_bytes() for file in Path("my model").glob("*.*")} == before


def test_every_head_runs_with_no_tree_predicts_as_recorded_and_is_tabled(weights, tmp_path):
    given = {
        "dataset": write_photos(tmp_path, train=3, test=2)["dataset"],
        "recipe": "probe",
        "shots": 3,
        "image_size": 32,
    }
    for loss in ("chps", "ce", "means"):
        with pytest.warns(UserWarning, match="too few to calibrate"):
            record = hproto.run(**given, loss=loss, out=f"runs/{loss}", progress=None)
            table = hproto.predict(f"runs/{loss}", given["dataset"] / "test")
        stored = pd.read_csv(f"runs/{loss}/held_out.csv").set_index("path").loc[table["path"]]
        assert table["probability"].tolist() == pytest.approx(stored["probability"].tolist(), abs=1e-3)
        assert record["metrics"]["accuracy"] == 100 and "hierarchical_cost" not in record["metrics"]
        assert json.loads(Path(f"runs/{loss}/result.json").read_text())["pretrained"]
    add_rows(Path(), folder_rows(Path()))
    (section,) = sections(read_rows(Path()))
    assert [method.loss for method in section.runs] == ["ridge", "logistic regression", "nearest mean"]
    assert all("pretrained" in method.label for method in section.runs)


def test_with_no_network_it_says_how_to_bring_the_weights(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    assert main(["fit", str(write_photos(tmp_path, 2, 1)["dataset"]), "--out", "model"]) == 1
    assert f"hf download timm/{PROBE_BACKBONE} model.safetensors" in capsys.readouterr().err
    assert not Path("model").exists()


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["-p", "shot", "3"], "did you mean 'shots'"),
        (["-p", "loss", "hbl"], "ridge, logistic or means"),
        (["-p", "recipe", "quick", "-p", "loss", "ridge"], "use it with recipe probe"),
        (["-p", "out", "other"], "--out"),
        (["--out", "."], "report.html is not from a finished run"),
    ],
)
def test_a_bad_command_is_refused_before_anything_runs(more, message, capsys):
    Path("report.html").write_text("mine")
    assert main(["fit", "photos", "--out", "model", *more]) == 1
    assert message in capsys.readouterr().err and Path("report.html").read_text() == "mine"


@pytest.mark.parametrize("name", ["weights.pt", "held_out.csv"])
def test_a_file_of_the_users_own_in_the_way_is_never_lost(name, capsys):
    Path(name).write_text("mine")
    assert main(["fit", "photos", "--out", "."]) == 1 and name in capsys.readouterr().err
    hproto.run(epochs=1, hierarchy="frame", out=".", progress=None)
    assert [file.read_text() for file in Path("earlier").glob(f"*/{name}")] == ["mine"]


def test_the_probe_ignores_what_only_training_uses():
    plain = hproto.Settings.parse({"recipe": "probe"})
    assert (plain.loss, plain.hierarchy, plain.backbone, plain.frozen) == (
        "ridge",
        "frame",
        PROBE_BACKBONE,
        True,
    )
    assert (
        hproto.Settings.parse({"recipe": "probe", "epochs": 3, "dim": 8, "gamma": 0, "frozen": False})
        == plain
    )
    assert hproto.Settings.from_stored(plain.defining()).run_id() == plain.run_id()
