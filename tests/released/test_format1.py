"""What the first release stored still opens, predicts the same and counts as done."""

import csv
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch

import hproto
from hproto.cli import main
from hproto.results import read_rows
from hproto.summaries import sections

HERE = Path(__file__).parent
STUDIES = sorted((HERE.parents[1] / "book" / "results").glob("*/results.csv"))
RUNS = ("weak", "custom", "ce")


@pytest.fixture(autouse=True)
def unpacked(private_folders):
    shutil.unpack_archive(HERE / "format1.zip")


def stored_results(table):
    with table.open(encoding="utf-8") as file:
        return {row["run_id"]: float(row["accuracy"]) for row in csv.DictReader(file)}


@pytest.mark.parametrize("name", RUNS)
def test_a_run_predicts_as_it_did(name):
    before = pd.read_csv(f"{name}.csv", dtype={"class": str})
    now = hproto.predict(f"study/runs/{name}", "photos/test", "cpu")
    pd.testing.assert_frame_equal(now, before, atol=1e-4)


@pytest.mark.parametrize("name", RUNS)
def test_weights_keep_their_keys(name):
    stored = torch.load(f"study/runs/{name}/weights.pt", weights_only=True)
    model = hproto.load_model(f"study/runs/{name}")
    torch.testing.assert_close(dict(model.state_dict()), stored)
    assert model.prototypes is None if name == "ce" else torch.equal(model.prototypes, stored["prototypes"])


def test_a_new_record_has_every_key_of_an_old_one():
    def keys(record, above=()):
        inner = (keys(value, (*above, key)) for key, value in record.items() if isinstance(value, dict))
        return {(*above, key) for key in record}.union(*inner)

    old = json.loads(Path("study/runs/ce/result.json").read_text())
    new = hproto.run(loss="ce", epochs=6, device="cpu", precision="float32", progress=None)
    assert keys(old) <= keys(new)
    assert (new["run_id"], new["data"]["draw_id"]) == (old["run_id"], old["data"]["draw_id"])
    changes = new["recipe"]["augmentation"]
    later = [changes.pop(name) for name in ("areas", "jitter", "blend", "mixup", "operation")]
    assert later == [[], 0, 0, 0, 0]  # These came later, and are off.
    assert {name: new["recipe"][name] for name in old["recipe"]} == old["recipe"]


@pytest.mark.parametrize("removed", ["study/runs", "study/results.csv"])
def test_the_table_alone_or_the_folders_alone_count_as_done(removed, capsys):
    before = stored_results(Path("study/results.csv"))
    shutil.move(removed, "elsewhere")
    # The first release mirrored and cropped a user's photos. Today a grid has to ask for that.
    grid = Path("grid.yml").read_text()
    Path("grid.yml").write_text(grid.replace("dataset: photos", "dataset: photos, mirror: true, crop: true"))
    assert main(["sweep", "grid.yml", "--out", "study", "--dry-run"]) == 0
    assert capsys.readouterr().out.endswith("2 runs: 2 done, 0 to do\n")
    assert main(["sweep", "grid.yml", "--out", "study"]) == 0
    assert stored_results(Path("study/results.csv")) == before and len(before) == len(RUNS)


def test_old_runs_on_photos_are_not_passed_off_as_runs_under_todays_defaults(capsys):
    assert main(["sweep", "grid.yml", "--out", "study", "--dry-run"]) == 0
    assert "to do   photos-chps" in capsys.readouterr().out
    titles = [section.title for section in sections(read_rows(Path("study")))]
    assert ["mirrored, cropped" in title for title in titles] == [False, True]


@pytest.mark.parametrize("table", STUDIES, ids=lambda table: table.parent.name)
def test_the_books_rows_keep_their_ids_and_results(table):
    assert {row["run_id"]: row["accuracy"] for row in read_rows(table.parent)} == stored_results(table)
