"""The README's figures are typed, so they are checked here against the stored runs."""

import re
from pathlib import Path

import pandas as pd

from booktools.studies import RESULTS

README = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
HEADLINE = README.partition("## Results")[2].partition("\n## ")[0]


def stored_means(study):
    """Over the seeds that all 13 rows have at a size."""
    runs = pd.read_csv(RESULTS / study / "results.csv", dtype={"gamma": str})
    runs["row"] = runs[["loss", "gamma", "hierarchy"]].apply(lambda run: " ".join(run.dropna()), axis=1)
    whole = runs.groupby(["shots", "seed"]).filter(lambda draw: len(draw) == 13)
    cells = whole.groupby(["shots", "row"])
    return cells[["accuracy", "hierarchical_cost"]].mean().assign(seeds=cells.size())


def test_the_headline_figures_are_the_means_of_the_stored_runs():
    means, birds = stored_means("table1"), stored_means("cub50")["accuracy"]
    accuracy, cost = means["accuracy"], means["hierarchical_cost"]
    assert accuracy[10].idxmax() == "hbl weak"
    expected = [
        *(accuracy[10, "hbl weak"], 17.13),
        *(accuracy[10, "chps 1/K full"], 16.84),
        *(accuracy[10, "ce"], 13.95),
        *(accuracy[30, row] for row in ("ce", "chps 1/K full", "chps 1/K weak")),
        *(cost[10, row] for row in ("chps 1/K full", "ce")),
        *(birds[10, row] for row in ("chps 1/K full", "ce", "chps 1/K uniform")),
    ]
    assert re.findall(r"\d+\.\d+", HEADLINE) == [f"{figure:.2f}" for figure in expected]


def test_the_counts_of_seeds_are_those_of_the_stored_runs():
    cells = [("table1", 10), ("table1", 30), ("cub50", 10)]
    expected = [str(stored_means(study)["seeds"][shots, "ce"]) for study, shots in cells]
    assert re.findall(r"(\d+)\s+seeds", HEADLINE) == expected


def test_the_limits_say_whether_the_papers_recipe_has_been_run():
    assert ("has no stored run" in README) != (RESULTS / "table1-paper" / "results.csv").exists()
