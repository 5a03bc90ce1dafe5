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
# **The paper's main result replicates.** With the paper's recipe and 10 CIFAR-100 images per class, its
# method gets {glue:text}`ours:.2f`% of the test images right. The paper reports {glue:text}`theirs:.2f`%.
# With five seeds each, eleven of the thirteen rows come within {glue:text}`widest:.1f` points of the paper's.
#
# **Two of our results differ from the paper's.** The hyperbolic loss falls short of the paper's figures in
# two rows, by up to {glue:text}`hbl_weak:.1f` points. And on 200 species of birds, cross-entropy does as well
# as the paper's method, in one seed.
#
# Nothing is trained here. Each figure is computed from a stored table when the book is built, and a number
# with a dotted underline leads to [its runs](../book/stored_runs.md).

# %% tags=["hide-input"]
from itertools import groupby

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns

from hproto.figures import HIERARCHY_COLOURS, use_style
from hproto.reporting.estimates import cell_mean
from hproto.reporting.markup import Cell, Table
from hproto.result_plots import against_shots
from hproto.result_tables import difference_cell, names_table, paper_table, results_table, signed, stored_runs
from hproto.studies import (
    AS_ON_CUB,
    CROSS_ENTROPY,
    DIFFERENCE_NOTE,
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
# ## Table 1: ours against the paper's
#
# Table 1 of {cite:t}`fonio2023` has a row for each loss and set of prototypes, and a column for each number
# of training images per class. We call *cHPS 1/K, full* **the paper's method**, since that row tops nearly
# all its columns. *CE* is ordinary cross-entropy, and [the other names](#the-names-of-the-rows) are below.
#
# A *recipe* is a network and a way to train it. The recipe `paper` trains a ResNet-18 {cite:p}`he2016` with
# the settings that the paper states, and [our choices](reproducing.py#where-we-had-to-interpret-the-paper)
# for the rest.


# %% tags=["remove-input"]
def beside_the_paper(one, shots):
    theirs = f"paper {printed('cifar100', one)[shots]:.2f}"
    if not (ours := cell_mean(faithful.runs(one | {"shots": shots}), "accuracy")):
        return Cell("not run", aside=theirs)
    spread = [f"±\N{NO-BREAK SPACE}{ours.deviation:.2f}"] if ours.count > 1 else []
    return Cell(f"{ours.mean:.2f}", [*spread, f"({ours.count})"], theirs, bold=True, runs=stored_runs(ours))


SIZES = list(printed("cifar100", PROPOSAL))
by_loss = [
    [[label(one), *(beside_the_paper(one, shots) for shots in SIZES)] for one in rows]
    for _, rows in groupby(ROWS, lambda one: (one["loss"], one.get("gamma")))
]
Table(
    "Table 1 under the paper's recipe: accuracy (%) on CIFAR-100",
    ["Images per class", *map(str, SIZES)],
    by_loss,
    f"Ours: mean ± standard deviation (seeds). {faithful.done} of {len(faithful.planned)} runs are done.",
)

# %% tags=["remove-cell"]
ten, thirty = faithful.at(10), faithful.at(30)
gaps = {label(one): ten.mean(one, 10) - printed("cifar100", one)[10] for one in ROWS}
assert len(ROWS) == 13 and all(len(ten.runs(one)) == 5 for one in ROWS)
short = [row("HBL", "weak"), row("HBL", "uniform")]
widest = max(abs(gaps[label(one)]) for one in ROWS if one not in short)
assert widest < 0.4 and gaps["HBL, weak"] < gaps["HBL, uniform"] < -1
assert all(cell_mean(ten.runs(one), "accuracy").interval[1] < printed("cifar100", one)[10] for one in short)
assert label(max(ROWS, key=lambda one: printed("cifar100", one)[10])) == "HBL, weak"
quote(ours=ten.mean(PROPOSAL, 10), theirs=printed("cifar100", PROPOSAL)[10], widest=widest)
quote(hbl_weak=-gaps["HBL, weak"], hbl_uniform=-gaps["HBL, uniform"])

# %% tags=["remove-cell"]
assert all(len(thirty.runs(one)) == (0 if one["loss"] == "hbl" else 2) for one in ROWS)
ran = [one for one in ROWS if thirty.has(one)]
assert len(ran) == 10 and max(ran, key=lambda one: thirty.mean(one, 30)) == PROPOSAL
later = {label(one): thirty.mean(one, 30) - printed("cifar100", one)[30] for one in ran}
hps_above = later.pop("HPS, full")
assert -hps_above < min(later.values()) < 0 < widest < max(later.values()) < hps_above
quote(ours_at_30=thirty.mean(PROPOSAL, 30), theirs_at_30=printed("cifar100", PROPOSAL)[30])
quote(hps_above=hps_above, below=-min(later.values()), above=max(later.values()))

# %% [markdown]
# **At 10 per class, the two rows that fall short both use HBL, the hyperbolic loss.** With weak prototypes it
# is the best row of the paper's column, and ours is {glue:text}`hbl_weak:.1f` points lower. With uniform
# prototypes ours is {glue:text}`hbl_uniform:.1f` lower. Both of the paper's figures lie above our 95%
# intervals. The paper may have given HBL
# [another network and batch size](reproducing.py#training-under-the-paper-recipe) than we did.
#
# **At 30 per class, the paper's method has the best mean of the ten rows that we ran.** It gets
# {glue:text}`ours_at_30:.2f`%, and the paper reports {glue:text}`theirs_at_30:.2f`%. This column has two
# seeds and no HBL, and it agrees less closely with the paper. HPS with full prototypes is farthest off, at
# {glue:text}`hps_above:.1f` points above the paper's figure. The other nine rows range from
# {glue:text}`below:.1f` points below to {glue:text}`above:.1f` above.
#
# ## The paper's argument
#
# The paper's argument rests on four differences between rows. **At 10 per class all four are clear in our
# runs, and each interval contains the paper's figure.** At 30 all four point the same way, but two seeds
# decide only the lead over cross-entropy.

# %% tags=["remove-input"]
UNIFORM = row("cHPS 1/K", "uniform")
ARGUMENT = {
    "The method against cross-entropy": (PROPOSAL, CROSS_ENTROPY),
    "The tree, under pruning": (PROPOSAL, UNIFORM),
    "Pruning, with full prototypes": (PROPOSAL, row("cHPS 0", "full")),
    "Weakening, without pruning": (row("cHPS 0", "weak"), row("cHPS 0", "full")),
}
lines = []
for name, (first, second) in ARGUMENT.items():
    ours, theirs = ten.difference(first, second), printed("cifar100", first)[10]
    theirs -= printed("cifar100", second)[10]
    assert 0 < ours.interval[0] < theirs < ours.interval[1]
    pair = Cell(name, aside=f"{label(first)} minus {label(second)}")
    lines.append([pair, difference_cell(ours), signed(theirs)])
Table("Points of accuracy, at 10 per class", ["", "Ours", "Paper"], [lines], DIFFERENCE_NOTE)

# %% tags=["remove-cell"]
at_thirty = [thirty.difference(*pair) for pair in ARGUMENT.values()]
assert all(one.mean > 0 for one in at_thirty) and [one.clear_sign for one in at_thirty] == [1, 0, 0, 0]

# %% [markdown]
# ## Birds under the paper's recipe
#
# **On 200 species the tree helps the pruned loss, but cross-entropy does as well as the paper's method.**
# Full prototypes beat uniform ones by {glue:text}`from_tree:.1f` points. The method then gets
# {glue:text}`on_birds:.1f`%, and cross-entropy {glue:text}`plain_on_birds:.1f`%. In the paper's Table 2, the
# method leads cross-entropy by {glue:text}`their_lead:.1f` points at this size.

# %% tags=["remove-input"]
all_birds = studies["cub2010"]
method, no_tree, plain = (all_birds.mean(one | AS_ON_CUB, 10) for one in (PROPOSAL, UNIFORM, CROSS_ENTROPY))
assert {run["seed"] for run in all_birds.rows} == {0} and abs(method - plain) < 0.2 < method - no_tree
quote(on_birds=method, plain_on_birds=plain, from_tree=method - no_tree)
quote(their_lead=printed("cub200", PROPOSAL)[10] - printed("cub200", CROSS_ENTROPY)[10])
results_table(all_birds.sections[0])

# %% [markdown]
# This is one seed, and it is no rerun of Table 2. The photos are from the earlier CUB-200-2010
# {cite:p}`welinder2010`, cropped to the bird, in [a split of our own](reproducing.py#the-images).
#
# ## A cheaper recipe: `quick`
#
# **A newer recipe, `quick`, lifts every row at 10 per class.** It adds {glue:text}`least_lift:.0f` to
# {glue:text}`most_lift:.0f` points. Cross-entropy gains most, and catches up with the paper's method.
#
# The losses, the prototypes and the test images stay as they were. The network is smaller, the schedule
# shorter, and the [optimiser and augmentation](../book/manual/recipes.md#quick) newer. A run takes minutes
# on a CPU, so this table is whole. `quick` also has three advantages over the paper's training:
#
# - Its augmentation was searched on CIFAR-10.
# - It averages the scores of a test image and its mirror image.
# - We tuned it on labelled images from outside the draw, though never on the test images.

# %% tags=["remove-input"]
results_table(quick.sections[0], beside_paper=True)

# %% tags=["remove-input"]
against_shots(quick.sections[0], beside_paper=True)
plt.show()

# %% [markdown] tags=["caption"]
# Every row of ours (markers, with one standard deviation) lies far above the paper's (dashes).
# <!-- alt: Accuracy on CIFAR-100 against training images per class, with a panel for each loss. -->

# %% tags=["remove-cell"]
lift = {label(one): quick.mean(one, 10) - ten.mean(one, 10) for one in ROWS}
best = {shots: label(max(ROWS, key=lambda one: quick.mean(one, shots))) for shots in (10, 30)}
assert min(lift.values()) > 5 and max(lift, key=lift.get) == "CE"
assert best == {10: "HBL, weak", 30: "cHPS 1/K, weak"}

# %% tags=["remove-cell"]
quote(least_lift=min(lift.values()), most_lift=lift["CE"])

# %% [markdown]
# The recipe also changes the order. Its best rows have weak prototypes, with HBL at 10 per class and the
# pruned loss at 30. [The claims](claims.py) tests which of these differences are real.
#
# ## How bad the mistakes are
#
# **On CIFAR-100 the paper's method makes milder mistakes than cross-entropy, under both recipes.** At 10 per
# class, its wrong answers lie {glue:text}`milder:.0f`% closer to the truth in the tree under the paper's
# recipe, and {glue:text}`milder_quick:.0f`% closer under `quick`.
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
# The thirteen rows under `quick`, at 10 images per class. The best corner is the lower right.
# <!-- alt: Mistake severity against accuracy. Uniform prototypes lie highest, and full ones lowest. -->

# %% tags=["remove-cell"]
against_ce = {
    name: {
        f"{shots} per class": study.at(shots).difference(PROPOSAL, CROSS_ENTROPY, "mistake_severity")
        for shots in (10, 30)
        if study.at(shots).has(PROPOSAL, CROSS_ENTROPY)
    }
    for name, study in (
        ("CIFAR-100, paper", faithful),
        ("CIFAR-100, quick", quick),
        ("50 birds, quick", birds),
    )
}
assert [[one.clear_sign for one in column.values()] for column in against_ce.values()] == [
    [-1, 0],
    [-1, -1],
    [0, -1],
]
assert against_ce["CIFAR-100, paper"]["30 per class"].mean < 0
assert against_ce["50 birds, quick"]["30 per class"].interval[1] > -0.05
for name, study in (("milder", ten), ("milder_quick", quick)):
    ours, plain = (study.mean(one, 10, "mistake_severity") for one in (PROPOSAL, CROSS_ENTROPY))
    quote(**{name: 100 * (1 - ours / plain)})

# %% [markdown]
# Whatever the loss, full prototypes make the mildest mistakes there. Weak ones come next, then cross-entropy,
# then uniform ones.
#
# Under the paper's recipe at 30 per class, the method's mistakes are milder than cross-entropy's on average,
# but two seeds cannot decide it. On [50 birds](#birds-under-quick), they are not clearly milder at 10 per
# class. At 30 they are barely so, and prototypes that are learned with no tree gain as much.

# %% tags=["remove-input"]
comparison_table("Mistake severity of the paper's method minus cross-entropy's, in edges", against_ce)

# %% tags=["remove-input"]
results_table(quick.sections[0], "hierarchical_cost")

# %% [markdown]
# ## Birds under `quick`
#
# **On 50 birds, at 10 per class, the pruned loss beats cross-entropy even without the tree.** At 30, three
# seeds cannot tell the paper's method from a *cosine head*, which learns its prototypes with no tree. This
# study uses the first 50 of the 200 species of CUB-200-2011 {cite:p}`wah2011`, at 64 pixels. With a quarter
# of the classes, its figures cannot be compared with the paper's Table 2.

# %% tags=["remove-input"]
tried = [run for run in birds.rows if run["evaluation"] == "validation"]
rate = max(tried, key=lambda run: run["accuracy"])["learning_rate"]
TUNED, COSINE = CROSS_ENTROPY | {"learning_rate": rate}, {"loss": "cosine"}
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
assert cosine_severity.clear_sign == -1
assert cosine_severity.mean < against_ce["50 birds, quick"]["30 per class"].mean
quote(rate=rate)

# %% [markdown]
# We made two predictions for 10 per class, and both hold:
#
# 1. The cosine head beats cross-entropy. It gets about half of the method's lead over cross-entropy.
# 2. The method still beats cross-entropy when we tune cross-entropy's learning rate. We tried three rates on
#    validation images, and the lowest, {glue:text}`rate`, did best. On the test images it gained nothing.
#
# At 30 per class the cosine head gets nearly all of the method's lead, though the intervals are wide. Three
# seeds cannot say what the tree itself adds.

# %% tags=["remove-input"]
results_table(birds.sections[0])

# %% tags=["remove-input"]
results_table(birds.sections[0], "hierarchical_cost")

# %% [markdown]
# ## The names of the rows
#
# HPS is from {cite:t}`mettes2019`, and HBL from {cite:t}`ghadimi2021`.

# %% tags=["remove-input"]
names_table(quick.sections)

# %% [markdown]
# ## The paper's own tables
#
# We have not rerun the second. [Rerun the paper](reproducing.py#rerun-the-paper) has its command and cost.

# %% tags=["remove-input"]
paper_table("cifar100")

# %% tags=["remove-input"]
paper_table("cub200")
