"""A result is never dropped from a table, nor filed under another run's name."""

import csv
import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from made_up_results import row, stored

import hproto
from hproto.experiment.folder import set_aside
from hproto.result_tables import csv_export, differences_table, latex_export, results_table
from hproto.results import add_rows, folder_rows, read_rows
from hproto.summaries import sections

STUDY = Path("study")
TABLE = STUDY / "results.csv"


@pytest.fixture
def released():
    shutil.unpack_archive(Path(__file__).parents[1] / "released" / "format1.zip")


def edit_table(change):
    change(pd.read_csv(TABLE, dtype=str)).to_csv(TABLE, index=False)


def page(table):
    return BeautifulSoup(table._repr_html_(), "html.parser")


@pytest.mark.parametrize(("name", "value"), [("epochs", 3), ("shots", 5), ("recipe", "paper")])
def test_a_deleted_column_that_would_relabel_a_row_is_refused_by_line(name, value):
    stored(STUDY, [row(10, loss="ce"), row(20, loss="hps", **{name: value})])
    line = 2 + list(pd.read_csv(TABLE)["accuracy"]).index(20)
    edit_table(lambda table: table.drop(columns=name))
    with pytest.raises(ValueError, match=f"results.csv: line {line}: its run_id, .* column was deleted"):
        read_rows(STUDY)


@pytest.mark.parametrize("damaged", ["1.23E+11", "1,23E+11", "123000000000", "12345678901", "inf"])
def test_a_draw_id_that_became_a_number_is_restored_from_the_record_or_refused(damaged, released):
    before = [run["draw_id"] for run in read_rows(STUDY)]
    edit_table(lambda table: table.assign(draw_id=damaged))
    assert [run["draw_id"] for run in read_rows(STUDY)] == before
    shutil.rmtree(STUDY / "runs")
    with pytest.raises(ValueError, match="line 2: a spreadsheet turned its draw_id into the number"):
        read_rows(STUDY)


@pytest.mark.parametrize("draw_id", ["123456789012", "012345678901", "1234567e8901"])
def test_a_whole_id_that_looks_like_a_number_is_kept(draw_id):
    assert stored(STUDY, [row(10, extra={"draw_id": draw_id})])[0]["draw_id"] == draw_id


def test_two_records_with_one_id_and_different_results_are_both_kept_and_named(released):
    other = shutil.copytree(STUDY / "runs" / "custom", STUDY / "runs" / "other beta") / "result.json"
    record = json.loads(other.read_text())
    other.write_text(json.dumps(record | {"metrics": record["metrics"] | {"accuracy": 75.0}}))
    for _ in range(2):
        with pytest.warns(UserWarning, match="runs.custom and .*other beta hold different results"):
            add_rows(STUDY, folder_rows(STUDY))
    assert list(pd.read_csv(TABLE).query("loss == 'custom:pull'")["accuracy"]) == [50, 75]
    text = page(results_table(sections(read_rows(STUDY))[1])).text
    assert f"run {record['run_id']} has several accuracies, 50.00 and 75.00" in text


def test_a_table_saved_with_two_decimals_still_matches_its_records(released):
    pd.read_csv(TABLE).round(2).to_csv(TABLE, index=False)
    before = TABLE.read_bytes()
    add_rows(STUDY, folder_rows(STUDY))
    assert TABLE.read_bytes() == before


def test_a_collapsed_run_marks_its_cell_in_html_latex_and_csv():
    with pytest.warns(UserWarning, match="gradient vanishes"):
        for number, gamma in enumerate((0, 0.5)):
            hproto.run(gamma=gamma, epochs=1, out=STUDY / "runs" / str(number), progress=None)
    add_rows(STUDY, folder_rows(STUDY))
    edit_table(lambda table: table.drop(columns="run_notes").assign(notes="mine"))  # As an older table.
    add_rows(STUDY, folder_rows(STUDY))
    assert pd.read_csv(TABLE, keep_default_na=False)["run_notes"].str[:12].tolist() == ["", "gamma prunes"]

    (section,) = sections(read_rows(STUDY))
    shown = page(results_table(section))
    assert [bool(line.sup) for line in shown("tr")[1:]] == [False, True]
    assert "†1 gamma prunes every wrong prototype" in shown.text and "mine" not in shown.text
    assert page(differences_table(section, next(iter(section.runs)))).sup.text == "†1"
    latex = latex_export([section]).splitlines()
    assert {line.partition(" & ")[0] for line in latex if r"\textsuperscript{\dag{}1}" in line} == {
        "cHPS 0.5, full"
    }
    assert any(line.startswith(r"\par{\footnotesize \dag{}1 gamma prunes") for line in latex)
    lines = csv.DictReader(io.StringIO(csv_export([section])))
    assert [line["run_notes"][:12] for line in lines] == ["", "gamma prunes"]


@pytest.mark.parametrize("name", ["dataset", "taxonomy", "loss"])
def test_a_deleted_column_is_noticed_where_a_hash_stands_for_it(name):
    hashes = {"images_id": "a" * 24, "tree_id": "b" * 24, "loss_id": "c" * 24}
    own = {"dataset": "photos", "taxonomy": "tree.csv", "loss": "mine:pull"}
    stored(STUDY, [row(10, extra=hashes, **own)])
    edit_table(lambda table: table.drop(columns=name))
    with pytest.raises(ValueError, match=f"line 2: .* but no {name}"):
        read_rows(STUDY)


def test_in_a_new_table_a_rerun_counts_and_the_run_that_it_replaced_is_named(released):
    folder = STUDY / "runs" / "weak"
    record = json.loads((folder / "result.json").read_text())
    set_aside(folder)
    (folder / "result.json").write_text(
        json.dumps(record | {"metrics": record["metrics"] | {"accuracy": 25}})
    )
    TABLE.unlink()
    with pytest.warns(UserWarning, match="hold different results"):
        add_rows(STUDY, folder_rows(STUDY))
    (counted,) = (run for run in read_rows(STUDY) if run["run_id"] == record["run_id"])
    assert counted["accuracy"] == 25 and "25.00 and 91.67" in counted["run_notes"]
