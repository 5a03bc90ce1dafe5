import sys
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from photos import write_photos
from PIL import Image

import hproto
from hproto.networks import Classifier

BACKBONE = "resnet18.a1_in1k"


@pytest.fixture(scope="module")
def reference():
    try:
        return timm.create_model(BACKBONE, pretrained=True, num_classes=0).eval()
    except OSError as error:
        pytest.skip(f"the weights of {BACKBONE} cannot be fetched: {error}")


@pytest.fixture
def given(reference, tmp_path):
    return write_photos(tmp_path, train=3, test=2) | {"backbone": BACKBONE, "shots": 3}


def test_frozen_features_are_timms_own_and_are_computed_once(given, reference, monkeypatch):
    seen, features = [], Classifier.features
    monkeypatch.setattr(Classifier, "features", lambda *pair: seen.append(len(pair[1])) or features(*pair))
    record = hproto.run(**given, frozen=True, out="run", progress=None)
    assert record["pretrained"] and record["metrics"]["accuracy"] == 100
    torch.testing.assert_close(hproto.load_model("run").body.state_dict(), reference.state_dict())

    again = hproto.Experiment(hproto.Settings.parse(given | {"frozen": True, "loss": "ce"}))
    ours = again.trainer().inputs
    assert sum(seen) == 4 * (3 + 2)
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(reference))
    with torch.no_grad():
        theirs = reference(torch.stack([prepare(Image.open(sample.source)) for sample in again.plan.drawn]))
    assert torch.cosine_similarity(ours, theirs).min() > 0.995


@pytest.mark.parametrize("frozen", [True, False])
def test_a_pretrained_run_predicts_as_recorded_with_no_download(frozen, given, reference, monkeypatch):
    record = hproto.run(**given, frozen=frozen, epochs=2, out="run", progress=None)
    monkeypatch.setattr(timm.models._builder, "load_pretrained", None)
    assert torch.equal(hproto.load_model("run").body.conv1.weight, reference.conv1.weight) == frozen
    table = hproto.predict("run", given["dataset"] / "test")
    right = np.array([Path(path).parent.name for path in table["path"]]) == table["class"]
    assert 100 * right.mean() == record["metrics"]["accuracy"]


def test_a_misspelt_backbone_and_a_missing_timm_say_what_to_do(monkeypatch):
    with pytest.raises(ValueError, match=f"nearest is '{BACKBONE}'"):
        hproto.run(backbone="resnet18.a1_in1kk")
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(ValueError, match="pip install timm"):
        hproto.run(backbone=BACKBONE)
