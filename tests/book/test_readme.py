"""The README's figures are typed, so they are checked here against the stored runs."""

import re
from pathlib import Path

import pandas as pd

from hproto.studies import RESULTS

README = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
SECTION = README.partition("## Results")[2].partition("\n## ")[0]
COLUMNS = ["chps 1/K full", "chps 1/K weak", "ce"]


def stored_runs(study):
    runs = pd.read_csv(RESULTS / study / "results.csv", dtype={"gamma": str})
    runs["row"] = runs[["loss", "gamma", "hierarchy"]].apply(lambda run: " ".join(run.dropna()), axis=1)
    return runs


def test_the_results_are_the_means_of_the_stored_runs():
    faithful, quick = (stored_runs(study).groupby(["shots", "row"]) for study in ("table1-paper", "table1"))
    assert set(faithful.size()[10][COLUMNS]) == {1} and set(quick.size()) == {5}
    accuracy, cost = quick["accuracy"].mean(), quick["hierarchical_cost"].mean()
    record = stored_runs("record").groupby(["shots", "row", "recipe"])["accuracy"]
    assert set(record.size()[10]) == {5}
    rivals = stored_runs("baselines").groupby(["row", "shots"])["accuracy"].mean()
    longer = stored_runs("long").query("epochs == 160").groupby("row")["accuracy"]
    assert set(longer.size()) == {3}
    expected = [
        *record.mean()[10, "chps 1/K frame"][["ensemble", "strong"]],
        35.02,  # Reinders et al. 2022
        *(16.84, 16.46, 13.95),  # the paper's Table 1
        *faithful["accuracy"].mean()[10][COLUMNS],
        *accuracy[10][COLUMNS],
        *accuracy[30][COLUMNS],
        *longer.mean()[COLUMNS],
        *cost[10][["chps 1/K full", "ce"]],
        *accuracy[30][["ce", "chps 1/K uniform"]] - accuracy[30, "chps 1/K full"],
        *(rivals["hxe", shots] - accuracy[shots, "chps 1/K full"] for shots in (10, 30)),
        *rivals["chps 1/K frame"] - rivals["hxe"],
    ]
    assert re.findall(r"\d+\.\d+", SECTION) == [f"{figure:.2f}" for figure in expected]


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
