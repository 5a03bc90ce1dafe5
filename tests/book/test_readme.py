"""The README's figures are typed, so they are checked here against the stored runs."""

import re
from pathlib import Path

import pandas as pd

from hproto.studies import RESULTS

README = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
SECTION = README.partition("## Results")[2].partition("\n## ")[0]


def stored_runs(study):
    runs = pd.read_csv(RESULTS / study / "results.csv", dtype={"gamma": str})
    runs["row"] = runs[["loss", "gamma", "hierarchy"]].apply(lambda run: " ".join(run.dropna()), axis=1)
    return runs


def test_the_results_are_the_means_of_the_stored_runs():
    faithful, quick, record, controls = (
        stored_runs(study).query("shots == 10").groupby(["recipe", "row"])
        for study in ("table1-paper", "table1", "record", "controls")
    )
    method, frame = "chps 1/K full", "chps 1/K frame"
    assert faithful.size()["paper", method] == 1 and record.size()["ensemble", frame] == 5
    strong, severity = controls["accuracy"].mean()["strong"], quick["mistake_severity"].mean()["quick"]
    expected = [
        faithful["accuracy"].mean()["paper", method],
        16.84,  # the paper's Table 1
        record["accuracy"].mean()["ensemble", frame],
        35.02,  # Reinders et al. 2022
        strong[frame] - strong["chps 1/K uniform"],
    ]
    assert re.findall(r"\d+\.\d+", SECTION) == [f"{figure:.1f}" for figure in expected]
    assert f"lie {1 - severity[method] / severity['ce']:.0%}" in SECTION
    on_plankton = stored_runs("plankton").groupby("row")["mistake_severity"].mean()
    assert severity[method] / severity["ce"] < on_plankton[method] / on_plankton["ce"] < 1
    assert "larger network, the gain is smaller" in SECTION


def test_the_probes_figures_are_the_means_of_the_stored_runs():
    means = (
        stored_runs("probe")
        .query("features == 'auto'")
        .groupby(["row", "shots", "dataset"])["accuracy"]
        .mean()
    )
    text = README.partition("## On your own photos")[2].partition("\n## ")[0]
    expected = [
        f"{means['ridge frame', 5, dataset]:.1f}" for dataset in ("grocery", "cub50", "plankton", "signs")
    ]
    assert re.findall(r"\d+\.\d+", text) == expected
    assert (means["ridge frame"][5] - means["ridge uniform"][5]).between(0, 2).all()
