"""The probes and the ensemble that the second release stored still open, whole, and predict the same."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch

import hproto
from hproto.results.rows import run_row

RUNS = ("ridge", "logistic", "means", "ensemble")
pytestmark = pytest.mark.filterwarnings("ignore:.*(too few to calibrate|confidence is not used)")


@pytest.fixture(autouse=True)
def unpacked(private_folders):
    shutil.unpack_archive(Path(__file__).with_name("probes.zip"))


@pytest.mark.parametrize("name", RUNS)
def test_a_run_predicts_as_it_did_but_gives_an_unfamiliar_photo_no_answer(name):
    before = pd.read_csv(f"{name}.csv", keep_default_na=False)
    if name != "ensemble":
        assert set(before["familiar"]) == {True, False}
        before["answer"] = before["answer"].where(before["familiar"], "")
    now = hproto.predict(f"runs/{name}", ["photos/test", "other"], "cpu", confidence=0.7, top=2)
    pd.testing.assert_frame_equal(now[before.columns], before, atol=1e-4)


@pytest.mark.parametrize("name", RUNS)
def test_weights_keep_their_keys_and_a_record_its_id(name):
    stored = torch.load(f"runs/{name}/weights.pt", weights_only=True)
    predictor = hproto.Predictor(f"runs/{name}")
    torch.testing.assert_close(dict(predictor.model.state_dict()), stored)
    row = run_row(Path("runs", name))
    assert row["run_id"] == predictor.record["run_id"]
    assert row["features"] == (None if name == "ensemble" else "last")


def test_another_probes_weights_are_refused():
    shutil.copy("runs/means/weights.pt", "runs/logistic")
    with pytest.raises(ValueError, match="does not hold the weights of the run beside it"):
        hproto.load_model("runs/logistic")
