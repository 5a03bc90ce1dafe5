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
# **Under the paper's own training, we get its figures back.** On average we land
# {glue:text}`shortfall:.1f` points below them, at the one size and in the one seed that we have run.
#
# **A newer and far cheaper training, the `quick` recipe, adds {glue:text}`least_lift:.0f` to
# {glue:text}`most_lift:.0f` points to every method** at 10 images per class, plain cross-entropy included. So
# that gain is the recipe's, and not the method's.
#
# **What the method reliably buys is milder mistakes.** At that size, it is about as accurate as
# cross-entropy, and its predictions lie {glue:text}`milder:.0f`% closer to the truth in the tree.
# [A classifier that uses the tree](beyond.py#four-baselines-under-quick) without prototypes gets as close.
#
# Nothing is trained here: each figure is computed from a stored table when the book is built.

# %% tags=["hide-input"]
from statistics import fmean

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns

from hproto.figures import HIERARCHY_COLOURS, use_style
from hproto.result_plots import against_shots
from hproto.result_tables import names_table, paper_table, results_table
from hproto.studies import CROSS_ENTROPY, PROPOSAL, ROWS, label, load_studies, printed, quote, row

use_style()
studies = load_studies()
faithful, quick, birds = studies["table1-paper"], studies["table1"], studies["cub50"]

# %% [markdown]
# ## The names of the rows
#
# The tables of {cite:t}`fonio2023` have a row for each loss and set of prototypes, and a column for each
# number of training images per class. We call *cHPS 1/K, full* **the paper's proposal**, since that row tops
# nearly all its columns. HPS is from {cite:t}`mettes2019`, and HBL from {cite:t}`ghadimi2021`.

# %% tags=["remove-input"]
names_table(quick.sections)

# %% [markdown]
# ## Like for like: the `paper` recipe
#
# This study trains the paper's ResNet-18 {cite:p}`he2016` on CIFAR-100 with the settings that the paper
# states, and [our choices](reproducing.py#where-we-had-to-interpret-the-paper) for the rest. A run takes
# one to four hours on a CPU core, so we have one seed at 10 images per class.

# %% tags=["remove-input"]
results_table(faithful.sections[0], beside_paper=True)

# %% [markdown]
# One run can stray from a mean of five by more than the paper's spread. So we judge by the average gap over
# the cHPS and CE rows, and call anything within a point a match.

# %%
contrastive_and_ce = [one for one in ROWS if one["loss"] in ("chps", "ce")]
gaps = [faithful.mean(one, 10) - printed("cifar100", one)[10] for one in contrastive_and_ce]
assert -1 < fmean(gaps) < 0 and {run["seed"] for run in faithful.rows} == {0}

# %% tags=["remove-cell"]
(cut_short,) = faithful.runs(row("HBL", "weak", epochs=200))
assert cut_short["train_accuracy"] < 90
quote(shortfall=-fmean(gaps), lowest_gap=min(gaps), highest_gap=max(gaps), fit=cut_short["train_accuracy"])

# %% [markdown]
# It is a match: our runs average {glue:text}`shortfall:.2f` points below the paper's, with single gaps from
# {glue:text}`lowest_gap:+.2f` to {glue:text}`highest_gap:+.2f`. They share one draw of images, whose luck
# does not average out. HBL's row is not like for like: it has 200 of the loss's 1,110 epochs, and had fitted
# only {glue:text}`fit:.0f`% of its training images by then.
#
# ## A cheaper recipe: `quick`
#
# The losses, the prototypes and the test images stay as they were. The network is smaller, the schedule
# shorter, and the [optimiser and augmentation](../book/manual/parameters.md#quick) newer. A run takes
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

# %%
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
# Accuracy counts every mistake alike. Hierarchical cost is the mean number of edges in the class tree between
# the predicted and the true class, so taking a maple for an oak costs less than taking it for a bus. The
# paper does not report it, yet it is where a tree should help most directly.

# %%
cost = {label(one): quick.mean(one, 10, "hierarchical_cost") for one in ROWS}
full, weak, uniform = (
    [value for name, value in cost.items() if name.endswith(hierarchy)]
    for hierarchy in ("full", "weak", "uniform")
)
assert max(full + weak) < cost["CE"] < min(uniform)
assert quick.at(10).difference(PROPOSAL, CROSS_ENTROPY).clear_sign == 0

# %% tags=["remove-input"]
points = pd.DataFrame(
    {
        "loss": label(one).partition(",")[0],
        "prototypes": one.get("hierarchy", "none"),
        "accuracy (%)": quick.mean(one, 10),
        "hierarchical cost (edges)": cost[label(one)],
    }
    for one in ROWS
)
marks = {"hue": "prototypes", "style": "loss", "palette": HIERARCHY_COLOURS | {"none": "0.25"}, "s": 70}
axes = sns.scatterplot(points, x="accuracy (%)", y="hierarchical cost (edges)", **marks)
sns.move_legend(axes, "upper left", bbox_to_anchor=(1, 1), frameon=False)
plt.show()

# %% [markdown] tags=["caption"]
# The thirteen rows at 10 images per class. The best corner is the lower right.
# <!-- alt: Hierarchical cost against accuracy. Uniform prototypes lie highest, and full ones lowest. -->

# %% tags=["remove-cell"]
proposals_cost = cost[label(PROPOSAL)]
quote(cost=proposals_cost, plain_cost=cost["CE"], milder=100 * (1 - proposals_cost / cost["CE"]))

# %% [markdown]
# At this size, whatever the loss, prototypes that follow the tree have a lower cost than cross-entropy, and
# prototypes that ignore it have a higher one. The proposal's predictions lie {glue:text}`cost:.2f` edges from
# the truth, and cross-entropy's {glue:text}`plain_cost:.2f`, at an accuracy that our runs cannot tell apart.

# %% tags=["remove-input"]
results_table(quick.sections[0], "hierarchical_cost")

# %% [markdown]
# ## Birds
#
# **On birds the pruned loss beats cross-entropy clearly, even without the tree.** This study uses the
# first 50 of the 200 species of CUB-200-2011 {cite:p}`wah2011`, at 64 pixels, under `quick`. With a quarter
# of the classes, its figures cannot be compared with the paper's Table 2.

# %%
lead = birds.at(10).difference(PROPOSAL, CROSS_ENTROPY)
lead_without_tree = birds.at(10).difference(row("cHPS 1/K", "uniform"), CROSS_ENTROPY)
from_tree = birds.at(10).difference(PROPOSAL, row("cHPS 1/K", "uniform"))
assert [one.verdict for one in (lead, lead_without_tree, from_tree)] == ["holds", "holds", "undecided"]

# %% tags=["remove-cell"]
assert not studies["table2-paper"].rows
quote(on_birds=lead.mean, without_tree=lead_without_tree.mean, from_tree=from_tree)

# %% [markdown]
# At 10 per class the proposal leads cross-entropy by {glue:text}`on_birds:.2f` points. With uniform
# prototypes, which know nothing of the tree, the same loss leads by {glue:text}`without_tree:.2f`. Three
# seeds cannot say what the tree itself adds: {glue:text}`from_tree`.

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
