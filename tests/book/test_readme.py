"""The README's figures are typed, so they are checked here against the stored runs."""

import re
from importlib.resources import files
from pathlib import Path

import pandas as pd
from scipy.stats import ttest_rel

from hproto.studies import RESULTS

README = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
SECTION = README.partition("## Results")[2].partition("\n## ")[0]
METHOD, UNIFORM = "chps 1/K full", "chps 1/K uniform"


def named(runs):
    return runs.assign(
        row=runs[["loss", "gamma", "hierarchy"]].apply(lambda run: " ".join(run.dropna()), axis=1)
    )


def stored_runs(study):
    return named(pd.read_csv(RESULTS / study / "results.csv", dtype={"gamma": str}))


def test_the_comparison_with_the_paper_is_that_of_the_stored_runs():
    runs = stored_runs("table1-paper")
    assert f"{len(runs)} of the 325 runs" in README
    ours = runs.query("shots == 10").pivot(index="seed", columns="row", values="accuracy")
    printed = named(pd.read_csv(files("hproto") / "facts" / "paper_results.csv", dtype={"gamma": str}))
    theirs = printed.query("dataset == 'cifar100' and shots == 10").set_index("row")["mean"]
    gaps = ours.mean() - theirs
    assert list(ours.count()) == [5] * 13 and f"within {gaps.abs().nsmallest(11).max():.1f} points" in SECTION
    assert f"gets {ours[METHOD].mean():.2f}%" in SECTION and f"reports {theirs[METHOD]:.2f}%" in SECTION
    assert f"by {-gaps['hbl weak']:.1f} and {-gaps['hbl uniform']:.1f} points" in SECTION
    assert f"do {(ours['hps uniform'] - ours['hps full']).mean():.1f} points worse" in SECTION
    pairs = [(METHOD, "ce"), (METHOD, UNIFORM), (METHOD, "chps 0 full"), ("chps 0 weak", "chps 0 full")]
    expected = []
    for first, second in pairs:
        low, high = ttest_rel(ours[first], ours[second]).confidence_interval()
        gain = (ours[first] - ours[second]).mean()
        expected.append(f"{gain:.2f} [{low:.2f}, {high:.2f}] | {theirs[first] - theirs[second]:.2f}")
    assert re.findall(r"[\d.]+ \[.+\] \| [\d.]+", SECTION) == expected
    birds = stored_runs("cub2010").set_index("row")["accuracy"]
    assert f"adds {birds[METHOD] - birds[UNIFORM]:.1f} points" in SECTION


def test_the_recipes_accuracies_and_times_are_the_stored_ones():
    minutes = pd.read_csv(RESULTS / "record" / "times.csv", index_col="recipe")["seconds"] / 60
    studies = {"paper": "table1-paper", "quick": "baselines", "strong": "record", "ensemble": "record"}
    studies |= {"mixed": "mixed", "mixed-ensemble": "mixed"}
    expected = []
    for recipe, study in studies.items():
        cells = stored_runs(study).query("shots == 10").groupby(["recipe", "row"])["accuracy"]
        seeds = cells.get_group((recipe, METHOD if recipe == "paper" else "chps 1/K frame"))
        assert len(seeds) == 5
        expected.append((recipe, f"{seeds.mean():.1f}", f"{minutes[recipe]:.0f}"))
    assert re.findall(r"^\| `([\w-]+)`.* ([\d.]+)% \| (\d+)", SECTION, re.MULTILINE) == expected


def test_the_accuracies_of_mixed_without_the_tree_are_the_stored_ones():
    cells = stored_runs("mixed").query("recipe == 'mixed' and shots == 10").groupby("row")["accuracy"]
    for row, words in ((UNIFORM, "prototypes that ignore the tree"), ("ce", "cross-entropy")):
        seeds = cells.get_group(row)
        assert len(seeds) == 5 and f"{seeds.mean():.1f}% with {words}" in SECTION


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
