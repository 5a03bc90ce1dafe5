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
# # Results
#
# **One seed of the paper's recipe lands near the paper's figures, but is too little to confirm its
# comparisons.** At 10 images per class, our runs average {glue:text}`shortfall:.1f` points below them.
#
# **A newer and far cheaper recipe, `quick`, adds {glue:text}`least_lift:.0f` to
# {glue:text}`most_lift:.0f` points to every row** at that size, cross-entropy included. So that gain is the
# recipe's, and not the method's.
#
# **On CIFAR-100 the paper's method makes milder mistakes. On birds, at that size, we cannot show it.** Under
# `quick` it is about as accurate on CIFAR-100 as cross-entropy, and its wrong answers lie
# {glue:text}`milder:.0f`% closer to the truth in the tree.
#
# Nothing is trained here: each figure is computed from a stored table when the book is built, and a number
# with a dotted underline leads to [its runs](../book/stored_runs.md).

# %% tags=["hide-input"]
from statistics import fmean

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns

from hproto.figures import HIERARCHY_COLOURS, use_style
from hproto.reporting.markup import Cell, Table
from hproto.result_plots import against_shots
from hproto.result_tables import difference_cell, names_table, paper_table, results_table, signed
from hproto.studies import (
    CROSS_ENTROPY,
    PROPOSAL,
    ROWS,
    comparison_table,
    label,
    load_studies,
    minus,
    printed,
    quote,
    row,
)

use_style()
studies = load_studies()
faithful, quick, birds = studies["table1-paper"], studies["table1"], studies["cub50"]

# %% [markdown]
# ## The names of the rows
#
# The tables of {cite:t}`fonio2023` have a row for each loss and set of prototypes, and a column for each
# number of training images per class. We call *cHPS 1/K, full* **the paper's method**, since that row tops
# nearly all its columns. HPS is from {cite:t}`mettes2019`, and HBL from {cite:t}`ghadimi2021`.

# %% tags=["remove-input"]
names_table(quick.sections)

# %% [markdown]
# ## Like for like
#
# The `paper` recipe trains the paper's ResNet-18 {cite:p}`he2016` on CIFAR-100 with the settings that the
# paper states, and [our choices](reproducing.py#where-we-had-to-interpret-the-paper) for the rest. A run
# takes from 45 minutes to over three hours of a CPU core, so we have one seed at 10 images per class.

# %% tags=["remove-input"]
results_table(faithful.sections[0], beside_paper=True)

# %% tags=["remove-cell"]
contrastive_and_ce = [one for one in ROWS if one["loss"] in ("chps", "ce")]
gaps = [faithful.mean(one, 10) - printed("cifar100", one)[10] for one in contrastive_and_ce]
assert -1 < fmean(gaps) < 0 and {run["seed"] for run in faithful.rows} == {0}

# %% tags=["remove-cell"]
(cut_short,) = faithful.runs(row("HBL", "weak", epochs=200))
assert cut_short["train_accuracy"] < 90
quote(shortfall=-fmean(gaps), lowest_gap=min(gaps), highest_gap=max(gaps), fit=cut_short["train_accuracy"])

# %% [markdown]
# Our cHPS and CE rows average {glue:text}`shortfall:.2f` points below the paper's, with single gaps from
# {glue:text}`lowest_gap:+.2f` to {glue:text}`highest_gap:+.2f`. They share one draw of images, whose luck
# does not average out. HBL's row is not like for like: it has 200 of the loss's 1,110 epochs, and had fitted
# only {glue:text}`fit:.0f`% of its training images by then.
#
# The paper's argument rests on four differences. **Each has the paper's sign in our one seed.**

# %% tags=["remove-input"]
ARGUMENT = {
    "The tree": (PROPOSAL, row("cHPS 1/K", "uniform")),
    "Pruning": (PROPOSAL, row("cHPS 0", "full")),
    "Weakening": (row("cHPS 0", "weak"), row("cHPS 0", "full")),
    "The method": (PROPOSAL, CROSS_ENTROPY),
}
lines = []
for name, (first, second) in ARGUMENT.items():
    ours, theirs = faithful.difference(first, second), printed("cifar100", first)[10]
    theirs -= printed("cifar100", second)[10]
    assert ours.count == 1 and min(ours.mean, theirs) > 0
    precisions = " minus ".join(dict.fromkeys(run["precision"] for run in ours.runs))
    pair = Cell(name, aside=f"{label(first)} minus {label(second)}")
    lines.append([pair, signed(theirs), difference_cell(ours, "1 seed"), precisions])
Table("Points of accuracy, at 10 per class", ["", "Paper", "Its recipe", "Our precision"], [lines])

# %% tags=["remove-cell"]
assert ["minus" in line[-1] for line in lines] == [False, False, True, True]
luck = max(quick.at(10).difference(*pair).deviation for pair in ARGUMENT.values())
assert luck > faithful.difference(*ARGUMENT["The tree"]).mean
quote(luck=luck)

# %% [markdown]
# Under `quick`, such a difference has a standard deviation of up to {glue:text}`luck:.1f` points from seed to
# seed, which is more than the tree adds here. And the last two pairs also differ in
# [precision](reproducing.py#hardware-and-cost).
#
# ## A cheaper recipe: `quick`
#
# The losses, the prototypes and the test images stay as they were. The network is smaller, the schedule
# shorter, and the [optimiser and augmentation](../book/manual/recipes.md#quick) newer. A run takes
# minutes, so here is the whole table, with five seeds in each cell. It has three advantages over the paper's
# training. Its augmentation was searched on CIFAR-10, it averages the scores of a test image and its mirror
# image, and we tuned it on labelled images from outside the draw, though never on the test images.

# %% tags=["remove-input"]
results_table(quick.sections[0], beside_paper=True)

# %% tags=["remove-input"]
against_shots(quick.sections[0], beside_paper=True)
plt.show()

# %% [markdown] tags=["caption"]
# Every row of ours (markers, with one standard deviation) lies far above the paper's (dashes).
# <!-- alt: Accuracy on CIFAR-100 against training images per class, with a panel for each loss. -->

# %% tags=["remove-cell"]
lift = {label(one): quick.mean(one, 10) - printed("cifar100", one)[10] for one in ROWS}
best = {shots: label(max(ROWS, key=lambda one: quick.mean(one, shots))) for shots in (10, 30)}
assert min(lift.values()) > 5 and max(lift, key=lift.get) == "CE"
assert best == {10: "HBL, weak", 30: "cHPS 1/K, weak"}

# %% tags=["remove-cell"]
quote(least_lift=min(lift.values()), most_lift=lift["CE"])

# %% [markdown]
# At 10 per class, the recipe lifts every row by at least {glue:text}`least_lift:.1f` points. It lifts
# cross-entropy most, by {glue:text}`most_lift:.1f`, and so closes the gap that the paper found between that
# loss and its own. It also changes the order: the best rows now have weak prototypes, with HBL at 10 per
# class and the pruned loss at 30. [The claims](claims.py) tests which of these differences are real.
#
# ## How bad the mistakes are
#
# Accuracy counts every mistake alike, but taking a maple for an oak is better than taking it for a bus. We
# count the edges in the class tree between the predicted and the true class. **Mistake severity** is their
# mean over the wrong answers, and by *milder mistakes* we always mean that it is lower. **Hierarchical cost**
# is their mean over all answers, so it also falls when mistakes get fewer. The paper reports neither, yet
# this is where a tree should help most directly.

# %% tags=["remove-cell"]
severity = {label(one): quick.mean(one, 10, "mistake_severity") for one in ROWS}
full, weak, uniform = (
    [value for name, value in severity.items() if name.endswith(hierarchy)]
    for hierarchy in ("full", "weak", "uniform")
)
assert max(full) < min(weak) and max(weak) < severity["CE"] < min(uniform)
assert quick.at(10).difference(PROPOSAL, CROSS_ENTROPY).clear_sign == 0

# %% tags=["remove-input"]
points = pd.DataFrame(
    {
        "loss": label(one).partition(",")[0],
        "prototypes": one.get("hierarchy", "none"),
        "accuracy (%)": quick.mean(one, 10),
        "mistake severity (edges)": severity[label(one)],
    }
    for one in ROWS
)
marks = {"hue": "prototypes", "style": "loss", "palette": HIERARCHY_COLOURS | {"none": "0.25"}, "s": 70}
axes = sns.scatterplot(points, x="accuracy (%)", y="mistake severity (edges)", **marks)
sns.move_legend(axes, "upper left", bbox_to_anchor=(1, 1), frameon=False)
plt.show()

# %% [markdown] tags=["caption"]
# The thirteen rows at 10 images per class. The best corner is the lower right.
# <!-- alt: Mistake severity against accuracy. Uniform prototypes lie highest, and full ones lowest. -->

# %% tags=["remove-cell"]
against_ce = {
    name: {
        f"{shots} per class": study.at(shots).difference(PROPOSAL, CROSS_ENTROPY, "mistake_severity")
        for shots in (10, 30)
    }
    for name, study in (("CIFAR-100", quick), ("50 birds", birds))
}
assert [one.clear_sign for column in against_ce.values() for one in column.values()] == [-1, -1, 0, -1]
assert against_ce["50 birds"]["30 per class"].interval[1] > -0.05
ours, plain = severity[label(PROPOSAL)], severity["CE"]
quote(severity=ours, plain_severity=plain, milder=100 * (1 - ours / plain))

# %% [markdown]
# At this size, whatever the loss, full prototypes make the mildest mistakes, then weak ones, then
# cross-entropy, then uniform ones. The wrong answers of the paper's method lie {glue:text}`severity:.2f`
# edges from the truth, and cross-entropy's {glue:text}`plain_severity:.2f`, at an accuracy that our runs
# cannot tell apart. On [birds](#birds) there is no clear difference at 10 per class, and barely one at 30,
# where the cosine head, which learns its prototypes with no tree, shows about the same gain.

# %% tags=["remove-input"]
comparison_table("Mistake severity of the paper's method minus cross-entropy's, in edges", against_ce)

# %% tags=["remove-input"]
results_table(quick.sections[0], "hierarchical_cost")

# %% [markdown]
# ## Birds
#
# **On birds, at 10 per class, the pruned loss beats cross-entropy even without the tree. At 30, three seeds
# cannot tell the paper's method from prototypes that are learned with no tree.** We call those a *cosine
# head*. This study uses the first 50 of the 200 species of CUB-200-2011 {cite:p}`wah2011`, at 64 pixels,
# under `quick`. With a quarter of the classes, its figures cannot be compared with the paper's Table 2.

# %% tags=["remove-input"]
tried = [run for run in birds.rows if run["evaluation"] == "validation"]
rate = max(tried, key=lambda run: run["accuracy"])["learning_rate"]
TUNED, COSINE, UNIFORM = (
    CROSS_ENTROPY | {"learning_rate": rate},
    {"loss": "cosine"},
    row("cHPS 1/K", "uniform"),
)
pairs = [
    (PROPOSAL, CROSS_ENTROPY),
    (PROPOSAL, TUNED),
    (UNIFORM, CROSS_ENTROPY),
    (UNIFORM, TUNED),
    (COSINE, CROSS_ENTROPY),
    (PROPOSAL, COSINE),
    (PROPOSAL, UNIFORM),
]
leads = {
    f"{shots} per class": {minus(*pair): birds.at(shots).difference(*pair) for pair in pairs}
    for shots in (10, 30)
}
comparison_table("Points of accuracy on birds", leads)

# %% tags=["remove-cell"]
signs = [[one.clear_sign for one in column.values()] for column in leads.values()]
assert birds.done == len(birds.planned) and signs == [[1, 1, 1, 1, 1, 1, 0], [1, 1, 0, 1, 0, 0, 0]]
assert len(tried) == 3 and rate == min(run["learning_rate"] or 1 for run in tried)
assert all(one.mean < 0 for one in birds.difference(TUNED, CROSS_ENTROPY).by_shots.values())
cosine_lead, method_lead = (birds.difference(one, CROSS_ENTROPY).by_shots for one in (COSINE, PROPOSAL))
assert 0.4 < cosine_lead[10].mean / method_lead[10].mean < 0.6
assert cosine_lead[30].mean / method_lead[30].mean > 0.9 and not studies["table2-paper"].rows
cosine_severity = birds.at(30).difference(COSINE, CROSS_ENTROPY, "mistake_severity")
assert cosine_severity.clear_sign == -1 and cosine_severity.mean < against_ce["50 birds"]["30 per class"].mean
quote(rate=rate)

# %% [markdown]
# Both of the grid's predictions, which are about 10 per class, hold. Another learning rate did not close the
# gap. Of three, {glue:text}`rate` did best for cross-entropy in one validation run at 10 per class, and it
# does no better on the test images at either size. It was the lowest that we tried. The cosine head gets
# about half of the method's lead at 10 per class, and on average nearly all of it at 30, where the intervals
# are wide. Three seeds cannot say what the tree itself adds.

# %% tags=["remove-input"]
results_table(birds.sections[0])

# %% tags=["remove-input"]
results_table(birds.sections[0], "hierarchical_cost")

# %% [markdown]
# ## The paper's own tables
#
# We have not rerun the second. It needs all of CUB-200-2011 and a GPU, and its grid, `table2-paper`, is ready
# for anyone who has both.

# %% tags=["remove-input"]
paper_table("cifar100")

# %% tags=["remove-input"]
paper_table("cub200")
