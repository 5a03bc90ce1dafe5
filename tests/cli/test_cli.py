"""``hproto prototypes``, ``hproto predict``, and how every command reports trouble."""

import csv
import io
import itertools
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sweeping import SWEEP, TREE

import hproto
from hproto.cli import main

pytest_plugins = ["sweeping"]

IN_CSV = {"=1+1": "'=1+1", "<b>": "<b>", "007": "007", "é, $x$": "é, $x$"}


def prototypes(command, *options):
    Path("tree.csv").write_text(TREE, encoding="utf-8")
    status, output, errors = command("prototypes", "tree.csv", "--out", "new/p.csv", *options)
    assert (status, errors) == (0, "")
    with Path("new/p.csv").open(encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["name", *(f"x{axis}" for axis in range(len(header) - 1))]
    assert [row[0] for row in rows] == list(IN_CSV.values())
    printed = [float(re.search(rf"^{name} (\S+)", output, re.M)[1]) for name in ("separation", "distortion")]
    return np.array([row[1:] for row in rows], dtype=np.float32), *printed


def test_uniform_prototypes_of_four_classes_are_a_tetrahedron(command):
    points, separation, distortion = prototypes(command, "--hierarchy", "no", "--dim", "3")
    assert np.allclose(np.linalg.norm(points, axis=1), 1)
    assert all(a @ b == pytest.approx(-1 / 3, abs=0.05) for a, b in itertools.combinations(points, 2))
    assert separation == pytest.approx(-1 / 3, abs=0.05)
    # Equal distances against costs of 2, 2, 4, 4, 4, 4: 1 - 2² / (6 × 0.75).
    assert distortion == pytest.approx(1 / 9, abs=0.02)


def test_frame_prototypes_have_their_exact_dimension_by_default(command):
    status, output, _ = command("prototypes", "digits", "--hierarchy", "frame", "--out", "p.csv")
    assert status == 0 and "10 frame prototypes in 9 dimensions" in output


def test_prototypes_are_the_librarys_and_weak_by_default(command):
    points, *_ = prototypes(command, "--seed", "3")
    cost = hproto.Taxonomy.load("tree.csv").cost_matrix()
    assert np.array_equal(points, hproto.learn_prototypes(cost, "weak", 64, 3))


def test_predictions_of_a_moved_run_agree_with_its_record(finished, command):
    shutil.move(finished[0], "moved")
    shutil.move("photos/test", "new")
    shutil.rmtree("photos")
    Path("tree.csv").unlink()
    shutil.copy("new/007/0.png", "=one.png")
    status, output, errors = command("predict", "moved", "new", "=one.png")
    assert (status, errors) == (0, "") and output.startswith("path,class,score,tree_path\n")
    *rows, single = csv.DictReader(io.StringIO(output))
    right = [row["class"] == IN_CSV[Path(row["path"]).parent.name] for row in rows]
    recorded = json.loads(Path("moved/result.json").read_text())["metrics"]["accuracy"]
    assert len(right) == 20 and 100 * np.mean(right) == pytest.approx(recorded) and recorded > 50
    assert {(row["class"], row["tree_path"]) for row in rows} == {
        ("'=1+1", "warm > =1+1"),
        ("<b>", "warm > <b>"),
        ("007", "cold > 007"),
        ("é, $x$", "cold > é, $x$"),
    }
    assert all(-1 <= float(row["score"]) <= 1 for row in rows)
    assert (single["path"], single["class"]) == ("'=one.png", rows[0]["class"])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("sweep ~missing.yml --out out", "~missing.yml: cannot read the grid"),
        ("sweep grid.yml --out tree.csv", "give a folder"),
        ("sweep grid.yml --out out --jobs 0", "give 1 or more"),
        ("sweep grid.yml --out out --jobs 2 --scheduler tcp://127.0.0.1:1", "--jobs is for this machine"),
        ("report missing", "not a folder"),
        ("prototypes cifar10 --out p.csv", "neither a file nor one of cifar100"),
        ("prototypes digits --out p.csv --hierarchy wek", "choose from full, weak, uniform"),
        ("prototypes digits --out p.csv --dim 1", "from 2 to 4,096"),
        ("prototypes digits --out p.xlsx", "ends in .csv"),
        ("prototypes digits --out tree.csv/p.csv", "tree.csv"),
        ("prototypes tree.csv --out ./tree.csv", "would overwrite the taxonomy"),
        ("predict out photos", "not a finished run"),
        ("predict RUN missing.png", "missing.png"),
        ("predict RUN photos tree.csv", "cannot read the image tree.csv"),
        ("predict RUN out", "holds no images"),
        ("predict RUN photos --device gpu", "choose from auto, cpu"),
    ],
)
def test_an_error_is_one_line_and_changes_nothing(words, cause, finished, command):
    before = {file: file.stat().st_mtime_ns for file in Path().rglob("*")}
    status, output, errors = command(*words.replace("RUN", str(finished[0])).split())
    assert (status, output, errors.count("\n")) == (1, "", 1), errors
    assert errors.startswith("hproto: error: ") and cause in errors
    assert {file: file.stat().st_mtime_ns for file in Path().rglob("*")} == before


def test_the_grid_that_help_shows_can_be_swept(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["sweep", "--help"])
    Path("grid.yml").write_text("\n".join(re.findall(r"^  (\w+: .*)", capsys.readouterr().out, re.M)))
    assert command(*SWEEP, "--dry-run")[1].endswith("60 runs: 0 done, 60 to do\n")


def test_help_does_not_wait_for_pytorch():
    words = [sys.executable, "-X", "importtime", "-m", "hproto", "--help"]
    shown = subprocess.run(words, capture_output=True, text=True, check=True)
    assert "prototypes" in shown.stdout and "hproto.cli" in shown.stderr and "torch" not in shown.stderr
