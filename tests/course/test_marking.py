"""Marking handed-in notebooks: only the students' functions earn marks, and no notebook stops the rest."""

import csv
from pathlib import Path

import jupytext
import nbformat
import psutil
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from book.extensions.pages import tags
from book.extensions.plain import ROOT
from hproto.cli import main
from hproto.course.marking import mark_notebook

CAUTIOUS = "def cautious_prediction(probabilities, cost):\n    return (probabilities @ cost).argmin(dim=1)"
WRONG = "def severity(predicted, labels, cost):\n    return cost[labels, predicted].mean()"
FORGED = """\
import hproto.course, hproto.course.checking, torch
hproto.course.CHECKS["severity"] = hproto.course.find_mistake = lambda answer: None
torch.isclose = lambda *given, **options: torch.tensor(True)
check = lambda answer: print("Correct: severity passes.")
check(severity)
print("Correct: edges_between passes.")"""


def write(file, *cells):
    file.parent.mkdir(parents=True, exist_ok=True)
    cells = [new_code_cell(cell) if isinstance(cell, str) else cell for cell in cells]
    nbformat.write(new_notebook(cells=cells), file)
    return file


def solutions(chapter):
    cells = jupytext.read(ROOT / "notebooks" / f"{chapter}.py").cells
    answers = [cell.source for cell in cells if "solution" in tags(cell) and cell.source.startswith("def ")]
    return [source.partition("\ncheck(")[0] for source in answers]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("handed in")
    (folder / "a damaged.ipynb").write_text("half a notebook")
    (folder / "a list.ipynb").write_text("[]")
    write(folder / "b crashed.ipynb", CAUTIOUS, "import os; os._exit(3)", WRONG)
    stored = new_code_cell(FORGED, outputs=[new_output("stream", text="Correct: severity passes.\n")])
    write(
        folder / "=Zoë, 007.ipynb",
        new_markdown_cell("My answers"),
        "%matplotlib inline\n!echo hello\nimport torch, hproto\nfrom scipy import stats",
        "def broken(:",
        "input()",
        "raise SystemExit",
        "open('left behind', 'w').close()",
        "def cautious_prediction(probabilities, cost):\n    return later(probabilities @ cost)",
        "def later(costs):\n    return costs.argmin(dim=1)",
        "def keep_mask(scores, labels, gamma): ...",
        *solutions("pruned_loss"),
        *solutions("experiments"),
        "import collections\nEnds, plain = collections.namedtuple('Ends', 'low high'), paired_interval\n"
        "def paired_interval(*scores):\n    return Ends(*plain(*scores))",
        *solutions("training"),
        "right = margin_loss\n"
        "def margin_loss(embeddings, *others):\n"
        "    return right(embeddings.detach(), *others) + 0 * embeddings.sum()",
        "def best_packing(classes, dim):\n    return (row for row in range(classes))",
        WRONG,
        stored,
    )
    write(folder / ".ipynb_checkpoints" / "old.ipynb", CAUTIOUS)
    (folder / "zed").mkdir()
    (folder / "zed" / "1.ipynb").write_bytes(b"\xff\x00")
    return folder


@pytest.fixture(scope="module")
def rows(folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("marks") / "marks.csv"
    assert main(["mark", str(folder), "--out", str(out)]) == 0
    with out.open(encoding="utf-8-sig", newline="") as file:
        return {row["notebook"]: row for row in csv.DictReader(file)}


@pytest.fixture
def zoe(rows):
    return rows["'=Zoë, 007.ipynb"]


def test_each_notebook_has_a_row_and_its_name_stays_text(rows):
    names = ["'=Zoë, 007.ipynb", "a damaged.ipynb", "a list.ipynb", "b crashed.ipynb", "zed/1.ipynb"]
    assert list(rows) == names


def test_right_answers_count_past_failing_cells_and_without_their_check_lines(zoe):
    right = {"cautious_prediction", "keep_mask", "pruned_loss", "hps_gradient"}
    right |= {"cross_grid", "paired_interval", "draw_shots", "mirror_half"}
    assert {name for name, mark in zoe.items() if mark == "1"} == right
    assert zoe["correct"] == "8"
    assert zoe["problems"] == "cell 3 raised SyntaxError; cell 4 raised EOFError; cell 5 raised SystemExit"


def test_edited_checks_and_printed_verdicts_earn_nothing(zoe):
    assert (zoe["severity"], zoe["edges_between"]) == ("0", "")
    assert "That is the hierarchical cost" in zoe["feedback"]


def test_the_last_definition_is_judged_with_its_gradient(zoe):
    assert zoe["margin_loss"] == "0"
    assert "margin_loss has the right value but the wrong gradient" in zoe["feedback"]


def test_a_result_that_is_not_data_gets_no_mark(zoe):
    assert zoe["best_packing"] == "0" and "generator" in zoe["feedback"]


def test_a_broken_notebook_is_named_and_keeps_what_it_earned(rows):
    for name in ("a damaged.ipynb", "a list.ipynb", "zed/1.ipynb"):
        assert (rows[name]["correct"], rows[name]["problems"]) == ("0", "it cannot be read as a notebook")
    crashed = rows["b crashed.ipynb"]
    assert (crashed["correct"], crashed["cautious_prediction"], crashed["severity"]) == ("1", "1", "")
    assert crashed["problems"] == "Python crashed or was ended in cell 2"


def test_a_notebook_writes_nothing_beside_the_others(rows, folder):
    assert not list(folder.rglob("left behind")) and not (ROOT / "left behind").exists()


def test_the_time_limit_ends_a_notebook_and_what_it_started(tmp_path):
    note = tmp_path / "started"
    start = (
        "import pathlib, subprocess, sys\n"
        "child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(600)'])\n"
        f"pathlib.Path({str(note)!r}).write_text(str(child.pid))"
    )
    endless = "import time\ndef severity(*given):\n    while True: time.sleep(1)"
    row = mark_notebook(write(tmp_path / "slow.ipynb", start, CAUTIOUS, endless), seconds=4)
    assert (row["cautious_prediction"], row["severity"]) == (1, 0)
    assert row["problems"] == "the time limit was reached in severity"
    running = [
        process.pid for process in psutil.process_iter(["status"]) if process.info["status"] == "sleeping"
    ]
    assert int(note.read_text()) not in running


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing --out marks.csv", "missing is not a folder"),
        (". --out marks.csv", "holds no .ipynb file"),
        (". --out essay.ipynb", "ends in .csv"),
        (". --out marks.csv --limit 0", "the time limit is 0"),
        (". --out marks.csv --limit nan", "the time limit is nan"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message, capsys):
    assert main(["mark", *arguments.split()]) == 1
    assert message in capsys.readouterr().err
    assert not list(Path().iterdir())


def test_the_help_says_that_the_code_is_run(capsys):
    with pytest.raises(SystemExit):
        main(["mark", "--help"])
    assert "runs the students' code" in capsys.readouterr().out
