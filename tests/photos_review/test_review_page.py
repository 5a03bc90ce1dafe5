"""What ``hproto review`` puts on its page, and that the table there gives the same run again."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import torch
from reviewing import (
    AMBER,
    BLUE,
    COLOURS,
    HOSTILE,
    MISFILED,
    RED,
    files_in,
    fit,
    fit_with_a_misfiled_photo,
    paint,
    review,
    run_command,
    write_classes,
    write_new,
)
from torch.nn.functional import normalize

from hproto._support.spreadsheets import write_table
from hproto.cli import main
from hproto.decisions import Verdict
from hproto.photos.review import contents
from hproto.photos.review.clusters import Known, novel_clusters
from hproto.photos.review.screens import SCREENFUL, arrange
from hproto.probe.features import Extractor
from hproto.taxonomy import Taxonomy


def sheet(data):
    return pd.DataFrame(data["table"]["rows"], columns=data["table"]["header"])


def refit_from_elsewhere(data, monkeypatch, tmp_path):
    """Save the table with no decision in another folder, and run the page's command there."""
    monkeypatch.chdir(tmp_path)
    write_table(sheet(data), Path("saved.csv"))
    return run_command(" saved.csv ".join(data["command"]))


def test_the_three_parts(capsys):
    fit_with_a_misfiled_photo()
    assert "hproto review model --out review.html" in capsys.readouterr().out.splitlines()[-2]
    write_new()
    data = review("model", "new")
    assert files_in(data, "doubtful")[0] == [MISFILED]
    assert data["photos"][0]["guesses"][0][0] == AMBER
    assert MISFILED not in [data["photos"][photo]["file"] for photo in data["examples"][RED]]
    piles = {
        one["label"]: files for one, files in zip(data["parts"]["sort"], files_in(data, "sort"), strict=True)
    }
    assert sorted(piles[BLUE]) == [f"../new/blue{number}.png" for number in range(4)]
    assert [sorted(files) for files in files_in(data, "new")] == [[f"../new/violet{n}.png" for n in range(6)]]
    assert set(sheet(data).query("file.str.startswith('../new')")["label"]) == {""}
    assert HOSTILE not in Path("review.html").read_text(encoding="utf-8")


def test_photos_that_fit_has_seen_do_not_go_through_the_network_again(monkeypatch):
    fit_with_a_misfiled_photo()
    paint("new/one.png", (9, 9, 9))
    seen = []
    see = Extractor.see
    monkeypatch.setattr(Extractor, "see", lambda self, x, *more: seen.append(len(x)) or see(self, x, *more))
    review("model", "new", "photos")
    assert seen == [1]


def test_the_split_the_occasions_and_the_taxonomy_of_folders_are_kept(monkeypatch, tmp_path):
    for name, colour in COLOURS.items():
        leaf = name.partition("/")[2]
        for place in ("train/{}/may", "train/{}/june", "test/{}", "val/{}"):
            for number in range(2):
                paint(f"photos/{place.format(leaf)}/{number}.png", colour)
    Path("tree.csv").write_text("group,class\n" + "".join(f"{name}\n".replace("/", ",") for name in COLOURS))
    fit("--taxonomy", "tree.csv")
    before = json.loads(Path("model/result.json").read_text())
    model = Path("model").resolve()
    data = review("model")
    assert sheet(data).query("occasion != ''").groupby("occasion").size().tolist() == [2] * 8
    after = refit_from_elsewhere(data, monkeypatch, tmp_path)
    assert after["data"] == before["data"] and after["data"]["evaluated"] == 8
    assert sorted(after["paths"]) == sorted(before["paths"]) and after["scenes"] == before["scenes"]
    assert not review(model)["parts"]["sort"]


def test_a_table_keeps_its_own_columns_and_rows(monkeypatch, tmp_path, capsys):
    rows = [["gone.png", "5", "cool", "007", "S0", "lost"]]
    for number, (name, colour) in enumerate([*COLOURS.items()] * 6):
        folder = "outside" if number == 9 else "photos/may"
        paint(f"{folder}/{number}.png", colour)
        group, species = name.split("/")
        cell = f"outside/{number}.png" if number == 9 else f"{number}.png"
        labels = {0: [group, ""], 1: ["", ""]}.get(number, [group, species])
        rows.append([cell, str(number % 4), *labels, f"S{number // 2}", '=1+1, "a"'])
    paint("photos/#no row.png", (9, 9, 9))
    own = pd.DataFrame(rows, columns=["photo", "Label", "family", "species", "specimen", "remark"])
    write_table(own, Path("own.xlsx"))
    fit("--labels", "own.xlsx", "--levels", "family > species", "--occasions", "specimen")
    before = json.loads(Path("model/result.json").read_text())
    capsys.readouterr()
    data = review("model")
    assert "gone.png" in capsys.readouterr().err
    saved = sheet(data)
    assert list(saved) == ["photo", "earlier label", *list(own)[2:], "label", "hproto review"]
    own.loc[10, "photo"] = "../outside/9.png"
    assert saved.iloc[: len(own), :6].to_numpy().tolist() == own.to_numpy().tolist()
    assert saved["label"][:4].tolist() == ["", "=warm", "", BLUE]
    waiting = sum(files_in(data, "sort") + files_in(data, "new"), [])
    assert sorted(waiting) == ["./#no row.png", "may/0.png", "may/1.png"]
    (grouped,) = (photo for photo in data["photos"] if photo["file"] == "may/0.png")
    assert {label for label, _ in grouped["guesses"]} <= {RED, AMBER}
    model = Path("model").resolve()
    assert refit_from_elsewhere(data, monkeypatch, tmp_path)["images_id"] == before["images_id"]
    assert sheet(review(model)).equals(saved)


def test_a_flat_table_of_ids_takes_new_photos_and_chosen_features(monkeypatch, tmp_path):
    for number, colour in enumerate([*COLOURS.values()] * 5):
        paint(f"photos/{number:03}.png", colour)
    Path("ids.csv").write_text("id,label\n" + "".join(f"{n},{'abcd'[n % 4]}\n" for n in range(20)))
    fit("--labels", "ids.csv", "-p", "features", "auto", "-p", "loss", "logistic")
    write_new()
    data = review("model", "new")
    assert data["table"]["header"] == ["id", "label", "hproto review"]
    data["table"]["rows"][-1][1] = "violet"
    record = refit_from_elsewhere(data, monkeypatch, tmp_path)
    assert record["class_sizes"] == [5, 5, 5, 5, 1]
    assert (record["settings"]["features"], record["settings"]["loss"]) == ("auto", "logistic")


def test_it_finds_the_photos_from_another_folder_and_after_a_move(monkeypatch, tmp_path, capsys):
    fit_with_a_misfiled_photo()
    project = Path.cwd()
    monkeypatch.chdir(tmp_path)
    assert files_in(review(project / "model"), "doubtful")[0] == [MISFILED]
    shutil.move(project, "moved")
    Path("moved/photos/cool/007/3.png").unlink()
    capsys.readouterr()
    assert files_in(review("moved/model"), "doubtful")[0] == [MISFILED]
    assert str(Path("007/3.png")) in capsys.readouterr().err
    page = Path("review.html").read_bytes()
    shutil.rmtree("moved/photos")
    assert main(["review", "moved/model", "--out", "review.html"]) == 1
    assert "cannot find ./photos" in capsys.readouterr().err and Path("review.html").read_bytes() == page


def test_photos_past_the_limit_are_named_and_keep_their_rows(monkeypatch):
    fit_with_a_misfiled_photo()
    write_new()
    monkeypatch.setattr(contents, "MOST_WAITING", 4)
    monkeypatch.setattr(contents, "MOST_DOUBTFUL", 2)
    data = review("model", "new")
    assert len(files_in(data, "doubtful")) == 2
    assert len(sum(files_in(data, "sort") + files_in(data, "new"), [])) == 4
    assert "2 most doubtful" in data["notes"][0] and "later review (10)" in data["notes"][1]
    assert len(sheet(data)) == 33 + 14


def test_a_folder_name_that_a_table_reads_as_a_blank_is_named():
    write_classes("photos", 3)
    Path("photos/cool/007").rename("photos/cool/cool sp.")
    fit()
    assert "rename them: cool > cool sp." in review("model")["notes"][0]


def test_models_of_the_last_release(capsys):
    with zipfile.ZipFile(Path(__file__).parents[1] / "released" / "probes.zip") as archive:
        archive.extractall()
    data = review("runs/ridge", "other")
    assert "has no doubtful_labels.csv" in data["notes"][0]
    assert files_in(data, "sort") == [["../other/lime.png"]] and len(sheet(data)) == 37
    assert main(["review", "runs/ensemble", "--out", "other.html"]) == 1
    assert "default recipe" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nothing --out a.html", "not a finished run"),
        ("model missing --out a.html", "no image or folder missing"),
        ("model --out a.csv", "ends in .html"),
        ("model --out model/report.html", "would overwrite"),
    ],
)
def test_bad_arguments_are_refused_before_torch_is_imported(arguments, message):
    Path("model").mkdir()
    Path("model/result.json").write_text("{}")
    code = "import sys; from hproto.cli import main; print(main(sys.argv[1:]), 'torch' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, "review", *arguments.split()], capture_output=True, text=True
    )
    assert done.stdout.split() == ["1", "False"] and message in done.stderr


def test_a_cluster_needs_five_novel_photos_or_three_flagged_ones():
    kinds = torch.tensor([0] * 5 + [1] * 4 + [2] * 3 + [3] * 28)
    features = normalize(torch.eye(4)[kinds] + 0.02 * torch.linspace(0, 1, 160).view(40, 4))
    novelty = torch.tensor([0.5, 0.5, 0.9, 0.1])[kinds]
    clusters = novel_clusters(features, novelty, kinds == 2, Known(torch.eye(4)[3:], 0.1))
    assert [sorted(rows.tolist()) for rows in clusters] == [[9, 10, 11], [0, 1, 2, 3, 4]]
    fringe_is_known = Known(torch.eye(4)[[0, 3]], 0.1)
    assert len(novel_clusters(features, novelty, kinds == 2, fringe_is_known)) == 1


def test_screens_are_by_class_or_group_with_the_surest_first():
    tree = Taxonomy([*(("a", name) for name in "vwxyz"), ("b", "c")])
    sure = [[0.1 + n / 100, 0, 0, 0, 0, 0.9 - n / 100] for n in reversed(range(SCREENFUL + 1))]
    probabilities = torch.tensor([[1.0, 0, 0, 0, 0, 0], [0.2] * 5 + [0], *sure])
    count = len(probabilities)
    verdict = Verdict(probabilities, probabilities, torch.arange(count) > 0, torch.zeros(count))
    screens, clusters = arrange(verdict, torch.eye(count), tree, Known(torch.eye(count)[:6], 0.1))
    assert not clusters
    assert [screen.label for screen in screens] == [("b", "c"), ("b", "c"), ("a",), ()]
    assert sum((screen.photos for screen in screens), []) == list(reversed(range(count)))
