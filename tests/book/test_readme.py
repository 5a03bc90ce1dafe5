"""The README's figures are typed, so they are checked here against the stored runs."""

import re
from pathlib import Path

import pandas as pd

from hproto.studies import RESULTS

README = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
SECTION = README.partition("## Results")[2].partition("\n## ")[0]
HEADLINE, _, LIKE_FOR_LIKE = " ".join(SECTION.split()).partition("The like-for-like check")
PRINTED = {  # the paper's Table 1, at 10 per class
    "chps 1/K full": 16.84,
    "chps 1/K weak": 16.46,
    "chps 1/K uniform": 15.88,
    "chps 0 full": 14.50,
    "chps 0 weak": 16.49,
    "chps 0 uniform": 15.67,
    "ce": 13.95,
}


def stored_runs(study):
    runs = pd.read_csv(RESULTS / study / "results.csv", dtype={"gamma": str})
    runs["row"] = runs[["loss", "gamma", "hierarchy"]].apply(lambda run: " ".join(run.dropna()), axis=1)
    return runs


def stored_means(study):
    """Over the seeds that all 13 rows have at a size."""
    whole = stored_runs(study).groupby(["shots", "seed"]).filter(lambda draw: len(draw) == 13)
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


def test_the_gap_to_the_paper_is_that_of_the_stored_runs():
    runs = stored_runs("table1-paper").query("shots == 10 and seed == 0").set_index("row")
    gaps = (runs["accuracy"] - pd.Series(PRINTED)).dropna()
    assert len(gaps) == len(PRINTED) and f"the {len(gaps)} contrastive" in LIKE_FOR_LIKE
    assert ("It matches the paper on average" in LIKE_FOR_LIKE) == (abs(gaps.mean()) <= 1)
    expected = [f"{gap:+.2f}".replace("-", "−") for gap in (gaps.mean(), gaps.min(), gaps.max())]
    expected += [f"{runs['accuracy'][row]:.2f}" for row in ("chps 1/K full", "ce", "hps weak")]
    expected += ["15.39"]  # the paper's HPS, weak
    hbl = runs.loc["hbl weak"]
    expected += [f"{hbl['accuracy']:.2f}", "17.13", f"{hbl['train_accuracy']:.1f}"]
    assert f"{hbl['epochs']:.0f} of HBL's 1,110 epochs" in LIKE_FOR_LIKE
    assert re.findall(r"[−+]?\d+\.\d+", LIKE_FOR_LIKE) == expected


def test_the_probes_figures_are_the_means_of_the_stored_runs():
    means = stored_runs("probe").groupby(["row", "shots", "dataset"])["accuracy"].mean()
    text = README.partition("## On your own photos")[2].partition("\n## ")[0]
    expected = [f"{means['ridge frame', 5, dataset]:.1f}" for dataset in ("grocery", "cub50")]
    assert re.findall(r"\d+\.\d+", text) == expected
    assert (means["ridge frame"] - means["ridge uniform"]).between(0, 1).all()
