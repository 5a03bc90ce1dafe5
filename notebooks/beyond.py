# ---
# jupyter:
#   jupytext:
#     notebook_metadata_filter: kernelspec,-jupytext.text_representation.jupytext_version
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Beyond the paper
#
# **From 10 images per class, with no pretraining, an ensemble of four small networks gets
# {glue:text}`ensemble:.1f`% of CIFAR-100's test images right.** That is twice the paper's
# {glue:text}`theirs:.1f`%, and above the best published figure that we found, {glue:text}`published:.1f`%.
# It trains in {glue:text}`minutes:.0f` minutes on one CPU core that has bfloat16. One network alone, the
# recipe `strong`, gets {glue:text}`strong:.1f`%.
#
# Most of that gain needs no prototypes. But they still earn their place: against the best other use of the
# tree that we found, they are right more often by {glue:text}`lead_strong:.1f` points in one network, and by
# {glue:text}`lead_ensemble:.1f` in the ensemble. Their mistakes are fewer, but no milder.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import display

from hproto.figures import use_style
from hproto.markup import Table
from hproto.result_tables import results_table
from hproto.studies import (
    BEST_PUBLISHED,
    FRAME,
    HXE,
    PROPOSAL,
    RESULTS,
    ROWS,
    comparison_table,
    load_studies,
    printed,
    quote,
)
from hproto.study_plots import against_time, training_minutes

use_style()
studies = load_studies()
record, quick, tuning = studies["record"], studies["table1"], studies["tuning"]
STRONG, ENSEMBLE = {"recipe": "strong"}, {"recipe": "ensemble"}

# %% tags=["remove-input"]
against_time(studies)
plt.show()

# %% [markdown] tags=["caption"]
# Accuracy against training time, at 10 images per class. The marks are means of five seeds, or one seed for
# the paper's training. The prototypes are `frame` for `strong` and the ensemble, and `full` for the other
# two. The times are [the benchmark's](../book/manual/performance.md#recipes), and the dashed lines are
# others' figures.
# <!-- alt: Accuracy rises from quick to strong to the ensemble, which passes the best published figure in a
# small part of the time that the paper's training takes. -->

# %% [markdown]
# ## The figures
#
# [The two recipes](../book/manual/parameters.md#strong-and-ensemble) put fixed filters, called *stems*, in
# place of the first layers of `quick`'s network, since a thousand images are too few to learn those well. We
# ran each with two losses. One is the paper's pruned loss with `frame` prototypes, which have a closed form.
# The other is hierarchical cross-entropy, or HXE, which uses the tree without prototypes.
# [The course](other_uses.py) derives both.

# %%
RECIPES = {"strong": STRONG, "ensemble": ENSEMBLE}
ten = {name: record.mean(FRAME | one, 10) for name, one in RECIPES.items()}
assert record.done == len(record.planned)
assert ten["ensemble"] > BEST_PUBLISHED > ten["strong"]
assert 2 < ten["ensemble"] / printed("cifar100", PROPOSAL)[10] < 2.25

# %% tags=["remove-input"]
for section in record.sections:
    display(results_table(section))

# %% tags=["remove-cell"]
quote(**ten, theirs=printed("cifar100", PROPOSAL)[10], published=BEST_PUBLISHED)
quote(minutes=training_minutes()["ensemble"], at_thirty=record.mean(FRAME | ENSEMBLE, 30))
quote(quick_at_thirty=max(quick.mean(one, 30) for one in ROWS))
quote(theirs_at_thirty=printed("cifar100", PROPOSAL)[30])

# %% [markdown]
# At 30 per class the ensemble reaches {glue:text}`at_thirty:.1f`%. The best under `quick` is
# {glue:text}`quick_at_thirty:.1f`% there, and the paper {glue:text}`theirs_at_thirty:.1f`%.
#
# **We claim no record.** The published figure is that of ChimeraMix with AutoAugment
# {cite:p}`reinders2022`, as a leaderboard quotes it. It is one network where ours is four, though it trains
# for about a million steps. And it is scored on ciFAIR-100, a test set without duplicates of the training
# images, which may be about a point harder. A later method, HydraMix, claims more, in figures that we could
# not read.
#
# ## Prototypes against the best baseline
#
# Both losses see the same images in the same order, so we subtract them seed by seed.


# %%
def lead(recipe, metric):
    return record.at(10).difference(FRAME | recipe, HXE | recipe, metric)


measures = {
    "Accuracy (points)": "accuracy",
    "Hierarchical cost (edges)": "hierarchical_cost",
    "Distance of the five best guesses (edges)": "top5_distance",
    "Distance of the mistakes alone (edges)": "mistake_severity",
    "Living or not (points)": "accuracy_level_1",
}
leads = {
    name: {line: lead(recipe, metric) for line, metric in measures.items()}
    for name, recipe in RECIPES.items()
}
signs = {name: [one.clear_sign for one in column.values()] for name, column in leads.items()}
assert signs == {"strong": [1, -1, -1, 1, -1], "ensemble": [1, -1, -1, 0, 0]}
comparison_table("Prototypes minus HXE, at 10 per class", leads, "Lower is better for edges.")

# %% tags=["remove-cell"]
quote(lead_strong=lead(STRONG, "accuracy").mean, lead_ensemble=lead(ENSEMBLE, "accuracy").mean)
theirs = printed("cifar100", PROPOSAL)[10]
assert record.mean(HXE | ENSEMBLE, 10) - theirs > 0.8 * (ten["ensemble"] - theirs)

# %% [markdown]
# **Prototypes make fewer mistakes, but not milder ones.** Their cost is lower because they are right more
# often, and their five best guesses lie closer to the truth. **HXE wins at the top of the tree**, which its
# loss weighs most: as one network, it tells living things from others a little better, and its mistakes are
# slightly nearer. In the ensemble, those two differences are no longer clear.

# %% tags=["remove-input"]
against_time(studies, "hierarchical_cost")
plt.show()

# %% [markdown] tags=["caption"]
# The same runs by hierarchical cost, the mean distance in the tree from the prediction to the truth.
# <!-- alt: The cost falls from quick to strong to the ensemble, and is highest for the paper's training. -->

# %% [markdown]
# ## Where the gain comes from
#
# **The step to `strong` gives most, and averaging adds the rest.** The ensemble's first network is exactly
# the `strong` run of the same seed, so their difference is what the other three add. It averages cosines for
# the prototypes, and probabilities for HXE. The default run is the paper's proposal under `quick`.

# %%
METRICS = {"Accuracy (points)": "accuracy", "Cost (edges)": "hierarchical_cost"}
both, default = record.joined(quick).at(10), PROPOSAL | {"recipe": "quick"}
steps = {
    "From the default run to strong": (FRAME | STRONG, default),
    "From strong to the ensemble": (FRAME | ENSEMBLE, FRAME | STRONG),
    "The same step, for HXE": (HXE | ENSEMBLE, HXE | STRONG),
}
gains = {
    heading: {name: both.difference(*pair, metric) for name, pair in steps.items()}
    for heading, metric in METRICS.items()
}
to_strong, averaging, _ = gains["Accuracy (points)"].values()
assert to_strong.mean > 2 * averaging.mean and averaging.verdict == "holds"
note = "Two of the default's five runs are float32, and all the others bfloat16."
comparison_table("What each step gains, at 10 per class", gains, note)

# %% [markdown]
# The first step changes several things at once. Our trials take it apart, one change after another. They are
# single runs on 5,000 validation images, so a gap of under a point may be luck.

# %% tags=["hide-input"]
trials = pd.read_csv(RESULTS / "tuning" / "trials.csv")
tried = trials.pivot(index="changes", columns="loss", values="accuracy")
path = {
    "A wavelet stem": "stem=wavelet",
    "A whitening stem beside it": "stem=both, widths=(80,96,192)",
    "Twice the learning rate": "stem=both, widths=(80,96,192), muon_rate=0.1",
    "A wider network with dropout, in bfloat16: strong": (
        "stem=both, widths=(128,192,320), muon_rate=0.1, dropout=0.2, precision=bfloat16"
    ),
}
ladder = {"quick, with frame in 99 dimensions": [tuning.mean(one, 10) for one in (FRAME, HXE)]}
ladder |= {name: list(tried.loc[changes, ["chps", "hxe"]]) for name, changes in path.items()}
lines = [[name, *(f"{value:.1f}" for value in values)] for name, values in ladder.items()]
Table("Validation accuracy (%) after each change", ["", "Prototypes", "HXE"], [lines])

# %% tags=["remove-cell"]
start, _, with_stems, _, end = (values[0] for values in ladder.values())
assert 0.4 < (with_stems - start) / (end - start) < 0.6
assert (tried["chps"] > tried["hxe"]).all() and set(tried.idxmax()) == {list(path.values())[-1]}
assert 1 < to_strong.mean - (end - start) < 4
quote(remainder=to_strong.mean - (end - start))
quote(stems=with_stems - start, rest=end - with_stems, trials=len(tried))
assert not studies["baselines"].rows

# %% [markdown]
# The stems, with a wider layer after them, give {glue:text}`stems:.1f` points, and the last two changes
# {glue:text}`rest:.1f`. HXE gains from all of them too, so they are no part of the method. That leaves
# {glue:text}`remainder:.1f` points of the step. They are the change from `full` prototypes to `frame`, mixed
# with the luck of this one draw and with the gap between validation and test images. The study `baselines`
# would measure that change alone, and has not been run.
#
# ## The other baselines
#
# **Of four rivals, HXE and soft labels do best, and they catch up with `frame` prototypes when those have too
# few dimensions.** Each rival has one parameter of its own, for which we tried three or four values under
# `quick`. The table has its most accurate one. The first two are level within the noise, and we went on with
# HXE.

# %% tags=["hide-input"]
NAMES = {
    "hxe": "HXE",
    "soft": "Soft labels",
    "cosine": "Learned prototypes in 64 dimensions, no tree",
    "guided": "Learned prototypes in 64 dimensions, guided by the tree",
}
runs = pd.DataFrame(tuning.rows)
runs["name"] = runs["loss"].map(NAMES).fillna(runs["dim"].map("Frame prototypes in {:.0f} dimensions".format))
best = runs.sort_values("accuracy", ascending=False).drop_duplicates("name").set_index("name")
counts = runs["name"].value_counts()
lines = [
    [name, str(counts[name]), f"{run.accuracy:.1f}", f"{run.hierarchical_cost:.2f}"]
    for name, run in best.iterrows()
]
Table("On validation images, one run a value", ["", "Values tried", "Accuracy (%)", "Cost (edges)"], [lines])

# %% tags=["remove-cell"]
exact, rival, squeezed = (best.iloc[place] for place in range(3))
assert (exact["dim"], rival["loss"], squeezed["dim"]) == (99, "hxe", 64)
assert 0 < rival["accuracy"] - best.loc["Soft labels", "accuracy"] < 1
assert exact["hierarchical_cost"] < rival["hierarchical_cost"] < squeezed["hierarchical_cost"]
by_loss = runs["loss"].value_counts() + trials["loss"].value_counts()
assert (by_loss["chps"], by_loss["hxe"]) == (19, 20)  # The text adds the runs that were not kept to these.
quote(squeezed=exact["accuracy"] - squeezed["accuracy"])
quote(prototype_trials=int(by_loss["chps"]), hxe_trials=int(by_loss["hxe"]))

# %% [markdown]
# `frame` is exact only with a dimension for every class but one. At the default of 64 it loses
# {glue:text}`squeezed:.1f` points, and with them its lead. So this chapter sets `dim: 99`. The paper's own
# prototypes can lose outright: at 30 per class under `quick`, [plain cross-entropy beats them](claims.py).
#
# ## How we tuned
#
# Every choice was made on the validation images of seed 0's draw, which lie outside the draw and the test
# set. Those are 5,000 labelled images that someone with ten per class would not have. The recipes were
# frozen before their first test run.
#
# We tried each change to the network with both losses. `book/results/tuning` holds
# {glue:text}`prototype_trials` runs with prototypes and {glue:text}`hxe_trials` with HXE. Nine more with
# prototypes and eight with HXE were not kept, so in this round each had the same number. The prototypes are
# ahead with all {glue:text}`trials` stored changes.
#
# The prototypes still had a head start. [`quick` was tuned](../book/manual/parameters.md#quick) mostly with
# them, and so were the dozen or so early trials that suggested the stems and `frame`. HXE's best network is
# the same one as theirs, though. The ensemble's members were picked by averaging the trials' saved scores.
# `benchmarks/trials.py` makes further trials.
#
# To run the ensemble yourself:
#
# ```bash
# papermill notebooks/experiment.ipynb out.ipynb -p dataset cifar100 \
#   -p recipe ensemble -p hierarchy frame -p dim 99
# ```
