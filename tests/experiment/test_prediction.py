import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from photos import write_photos
from PIL import Image

import hproto


class Payload:
    """Unpickling this would create a file."""

    def __reduce__(self):
        return Path("unpickled").touch, ()


@pytest.fixture
def trained(tmp_path):
    def train(**given):
        return hproto.run(**write_photos(tmp_path) | given, shots=5, out=tmp_path / "run", progress=None)

    return train


@pytest.mark.parametrize("given", [{"epochs": 1}, {"epochs": 1, "loss": "ce"}, {"epochs": 12}])
def test_a_moved_run_predicts_its_recorded_accuracy_without_the_data_or_the_tree(given, trained, tmp_path):
    record = trained(**given)
    (tmp_path / "photos" / "test").rename("new photos")
    (tmp_path / "run").rename("moved")
    shutil.rmtree(tmp_path)
    table = hproto.predict("moved", "new photos")
    assert list(table) == ["path", "class", "score", "tree_path"] and len(table) == 16
    right = [Path(path).parent.name for path in table["path"]] == table["class"]
    assert 100 * right.mean() == record["metrics"]["accuracy"]
    if given["epochs"] == 12:
        assert right.all()
        assert set(table["tree_path"]) == {"warm > red", "warm > =amber", "cool > 007", "cool > <b>teal"}


def test_the_score_is_the_cosine_to_the_class_prototype(trained, tmp_path):
    record = trained(epochs=2, precision="float32")
    Image.new("RGB", (100, 70), (200, 50, 50)).save("plain.png")
    ((_, name, score, _),) = hproto.predict(tmp_path / "run", ["plain.png"]).values
    model, size = hproto.load_model(tmp_path / "run"), record["recipe"]["view"]["size"]
    output = model(torch.tensor([200, 50, 50]).view(1, 3, 1, 1).expand(1, 3, size, size)).detach()
    cosines = torch.cosine_similarity(output, model.prototypes)
    assert (name, score) == (
        record["classes"][cosines.argmax()],
        pytest.approx(float(cosines.max()), abs=1e-4),
    )


def test_what_cannot_be_predicted_is_named(trained, tmp_path):
    trained(epochs=1)
    Path("empty").mkdir()
    Path("broken.jpg").write_bytes(b"no image")
    for images in ("empty", "broken.jpg", "missing.png"):
        with pytest.raises(ValueError, match=images):
            hproto.predict(tmp_path / "run", images)
    with pytest.raises(ValueError, match="not a finished run"):
        hproto.predict("empty", tmp_path / "photos")


@pytest.mark.parametrize("content", [{"prototypes": Payload()}, [1, 2], {"head.weight": torch.ones(1)}])
def test_loading_runs_no_pickled_code_and_refuses_other_files(content, trained, tmp_path):
    trained(epochs=1)
    torch.save(content, tmp_path / "run" / "weights.pt")
    with pytest.raises(ValueError, match="weights.pt"):
        hproto.load_model(tmp_path / "run")
    assert not Path("unpickled").exists()


def test_without_a_taxonomy_only_the_methods_that_need_none_run(tmp_path):
    given = {"dataset": write_photos(tmp_path)["dataset"], "shots": 5, "epochs": 1, "progress": None}
    for method in ({"loss": "ce"}, {"hierarchy": "uniform"}):
        found = hproto.run(**given | method)["metrics"]
        assert "accuracy" in found and "hierarchical_cost" not in found
    with pytest.raises(ValueError, match="needs a class tree"):
        hproto.run(**given)


def test_images_in_memory_give_what_their_file_gives(trained, tmp_path):
    trained(epochs=2, precision="float32")
    pixels = np.random.default_rng(0).integers(256, size=(50, 70, 3), dtype=np.uint8)
    Image.fromarray(pixels).save("one.png")
    tensor, picture = torch.tensor(pixels).permute(2, 0, 1), Image.open("one.png")
    table = hproto.predict(tmp_path / "run", ["one.png", picture, picture.convert("RGBA"), pixels, tensor])
    assert table["path"][0] == "one.png" and table["path"][1:].isna().all()
    assert table["score"].tolist() == pytest.approx(5 * [table["score"][0]], abs=1e-5)
    for given, count in ((picture, 1), (pixels, 1), (pixels[..., 0], 1), (torch.stack([tensor] * 3), 3)):
        assert len(hproto.predict(tmp_path / "run", given)) == count
    for bad, message in (
        (pixels / 255, "uint8"),
        (tensor.numpy(), "height × width × channels"),
        (b"", "bytes"),
    ):
        with pytest.raises(ValueError, match=message):
            hproto.predict(tmp_path / "run", bad)


def test_any_run_gives_its_further_guesses_and_stores_its_held_out_predictions(trained, tmp_path):
    record = trained(epochs=1, loss="ce", precision="float32")
    table = hproto.predict(tmp_path / "run", tmp_path / "photos" / "test", top=9)
    assert list(table)[4:] == [f"{name}_{rank}" for rank in (2, 3, 4) for name in ("class", "score")]
    assert table.filter(like="score").sum(axis=1).tolist() == pytest.approx([1] * 16, abs=1e-5)
    assert (table.filter(like="class").nunique(axis=1) == 4).all()

    stored = pd.read_csv(tmp_path / "run" / "held_out.csv", dtype={"class": str, "true_class": str})
    assert list(stored) == ["path", "true_class", "class", "score", "tree_path", "distance"]
    assert "'=amber" in set(stored["true_class"])
    assert 100 * (stored["class"] == stored["true_class"]).mean() == record["metrics"]["accuracy"]
    assert stored["distance"].mean() == record["metrics"]["hierarchical_cost"]
    assert stored.set_index("path")["score"].to_dict() == pytest.approx(
        table.set_index("path")["score"].to_dict(), abs=1e-5
    )
    with pytest.warns(UserWarning, match="only a probe"):
        hproto.predict(tmp_path / "run", table["path"][0], confidence=0.5)
