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
# # Hierarchical prototypes
#
# With ten photos of each class, a network has little to go on. But we often know something else: a tiger is
# more like a wolf than like a bus. This book teaches a method that uses such knowledge. The method comes from
# [a paper](https://doi.org/10.14428/esann/2023.ES2023-65) by {cite:t}`fonio2023`, *Hierarchical priors for
# Hyperspherical Prototypical Networks*. We also repeat the paper's experiments.
#
# **The paper's main result replicates.** With ten CIFAR-100 photos per class, its method is about three
# points more accurate than ordinary training. You can [rerun the
# paper](../notebooks/reproducing.py#rerun-the-paper), or see [where to start](#where-to-start).
#
# ## The method

# %% tags=["remove-input"]
import matplotlib.pyplot as plt

from hproto.figures import HIERARCHY_COLOURS, use_style
from hproto.reporting.markup import Cell, Table
from hproto.studies import (
    AS_ON_CUB,
    CROSS_ENTROPY,
    FRAME,
    MIXED,
    MIXED_ENSEMBLE,
    PROPOSAL,
    ROWS,
    STRONG,
    label,
    load_studies,
    printed,
    quote,
    row,
    under,
)
from hproto.studies.plots import training_minutes

use_style()
studies = load_studies()
faithful, quick = studies["table1-paper"].at(10), studies["table1"].at(10)

# %% [markdown] tags=["book-only"]
# ```{container} idea
# ![A tree that groups six classes into animals, plants and vehicles](pictures/tree.svg)
# ![A sphere with a point for each class. Related classes lie close together](pictures/sphere.svg)
# ![In the tree, a tiger is a short way from a wolf, and a long way from a bus](pictures/mistakes.svg)
# ```

# %% [markdown]
# 1. Write down which classes are alike, as a **tree**.
# 2. Give each class a fixed point on a sphere, its **prototype**. Related classes get neighbouring points.
#    The real sphere has dozens of dimensions.
# 3. Train a network to place each photo on the sphere. The loss pulls a photo towards its class's prototype,
#    and pushes it away from the other prototypes.
# 4. Skip the push from any prototype that is already far from the photo. This is called **pruning**. It lets
#    the network concentrate on the classes that it confuses.
#
# A new photo then gets the class of its nearest prototype. Later chapters have sliders that show
# {ref}`where the prototypes go <play-weakening>` and {ref}`what pruning does <play-pruning>`.
#
# ## Our results against the paper's

# %% tags=["remove-cell"]
gaps = {label(one): faithful.mean(one, 10) - printed("cifar100", one)[10] for one in ROWS}
assert {len(faithful.runs(one)) for one in ROWS} == {5}
short = {name: gap for name, gap in gaps.items() if abs(gap) >= 0.4}
assert len(gaps) == 13 and set(short) == {"HBL, weak", "HBL, uniform"} and max(short.values()) < -1
widest = max(abs(gap) for name, gap in gaps.items() if name not in short)
lead = faithful.difference(PROPOSAL, CROSS_ENTROPY)
their_lead = printed("cifar100", PROPOSAL)[10] - printed("cifar100", CROSS_ENTROPY)[10]
assert lead.verdict == "holds" and round(lead.mean) == round(their_lead) == 3
best_hbl = max((one for one in ROWS if one["loss"] == "hbl"), key=lambda one: faithful.mean(one, 10))
assert abs(faithful.mean(best_hbl, 10) - faithful.mean(PROPOSAL, 10)) < 0.5
severity = faithful.difference(PROPOSAL, CROSS_ENTROPY, "mistake_severity")
assert severity.clear_sign == -1
assert -severity.mean < 0.1 * faithful.mean(CROSS_ENTROPY, 10, "mistake_severity")
quote(
    ours=faithful.mean(PROPOSAL, 10),
    theirs=printed("cifar100", PROPOSAL)[10],
    plain=faithful.mean(CROSS_ENTROPY, 10),
    widest=widest,
)

# %% [markdown]
# We trained the paper's network from scratch, on ten photos of each of CIFAR-100's 100 classes. The method
# gets {glue:text}`ours:.1f`% of the test photos right. The paper reports {glue:text}`theirs:.1f`%. Ordinary
# training, with the cross-entropy loss, gets {glue:text}`plain:.1f`%.
#
# The method also makes slightly milder mistakes than cross-entropy. When it is wrong, its answer is closer in
# the tree to the right class.
#
# The paper also tries other losses, and other ways to place the prototypes. Each combination is a *setup*.
# Counting the method and cross-entropy, there are thirteen setups.
#
# We reran all thirteen. In eleven, our accuracy is within {glue:text}`widest:.1f` points of the paper's. In
# the other two, ours is lower. Both of those use a rival loss, called HBL.

# %% tags=["remove-input"]
figure, axes = plt.subplots(figsize=(5, 4.6))
points = {label(one): (printed("cifar100", one)[10], faithful.mean(one, 10)) for one in ROWS}
axes.axline((11, 11), slope=1, color="0.5", linewidth=1, label="the same accuracy")
for title, is_hbl, style in (
    ("a setup", False, {"color": HIERARCHY_COLOURS["full"]}),
    ("a setup with HBL", True, {"color": HIERARCHY_COLOURS["weak"], "marker": "s"}),
):
    chosen = [point for name, point in points.items() if ("HBL" in name) == is_hbl]
    axes.scatter(*zip(*chosen, strict=True), label=title, zorder=3, **style)
pointer = {"textcoords": "offset points", "ha": "right", "arrowprops": {"arrowstyle": "-", "color": "0.3"}}
for one, title, offset in (
    (best_hbl, "our best with HBL", (-25, 6)),
    (PROPOSAL, "the method", (-45, -8)),
    (CROSS_ENTROPY, "cross-entropy", (-35, -3)),
):
    axes.annotate(title, points[label(one)], offset, fontweight="bold", **pointer)
axes.set(xlabel="the paper's accuracy (%)", ylabel="our accuracy (%)", xlim=(10.5, 18), ylim=(10.5, 18))
axes.legend(loc="lower right", edgecolor="none", framealpha=1)
plt.show()

# %% [markdown] tags=["caption"]
# Each mark is one setup. A mark on the line means that we got the paper's accuracy. We averaged five runs of
# each setup.
# <!-- alt: Our accuracy against the paper's, from 11% to 17%. All marks lie near the diagonal, except two
# setups with HBL, which lie below it. -->

# %% [markdown]
# Three setups use HBL. Two fall below the line. The third is about as accurate as the paper's method.
#
# The paper also trains on 15 to 30 photos per class. We have not yet repeated most of those runs.
#
# ## How far it can be pushed
#
# **With the same ten photos per class, we can more than double the paper's accuracy.** We made two changes:
#
# - We use better networks, and train them better. A *recipe* says which network to train, and how.
# - We use [prototypes of our own](../notebooks/other_uses.py#prototypes-in-closed-form). They also follow the
#   tree, but have more dimensions than the paper's.

# %% tags=["remove-input"]
RECIPES = {
    "paper": "the paper's ResNet-18",
    "quick": "a small network",
    "strong": "the small network, widened",
    "ensemble": "four networks, averaged",
    "mixed": "one wide network, on blended images",
    "mixed-ensemble": "three networks like that, averaged",
}
minutes, known = training_minutes(), faithful
for name in ("table1", "baselines", "record", "controls", "mixed"):
    known = known.joined(studies[name].at(10))


def accuracy(one):
    return known.cell(one, 10, decimals=1) if known.has(one) else "–"


lines = [
    [
        Cell(recipe, aside=words),
        *(accuracy(under(recipe, one)) for one in (CROSS_ENTROPY, PROPOSAL, FRAME)),
        f"{minutes[recipe]:.0f}",
    ]
    for recipe, words in RECIPES.items()
]
Table(
    "Our accuracy (%) on CIFAR-100, and the time to train",
    ["Recipe", "Cross-entropy", "The paper's method", "With our prototypes", "Minutes"],
    [lines],
    "Each accuracy is a mean of five runs. Times are for one core of a server CPU. A dash means not run.",
)

# %% tags=["remove-cell"]
shown = [under(recipe, one) for recipe in RECIPES for one in (CROSS_ENTROPY, PROPOSAL, FRAME)]
assert {len(known.runs(one)) for one in shown if known.has(one)} == {5}
for best in ({"recipe": "ensemble"}, MIXED):
    assert 2 < known.mean(FRAME | best, 10) / faithful.mean(PROPOSAL, 10) < 2.25
assert 2.25 < known.mean(FRAME | MIXED_ENSEMBLE, 10) / faithful.mean(PROPOSAL, 10) < 2.5
assert known.difference(FRAME | STRONG, PROPOSAL | STRONG, "uniform_loss").clear_sign == -1
plain_strong, plain = known.mean(CROSS_ENTROPY | STRONG, 10), faithful.mean(CROSS_ENTROPY, 10)
assert plain_strong > 2 * plain and plain_strong - plain > 3 * lead.mean
birds = studies["cub2010"]
assert abs(birds.difference(PROPOSAL | AS_ON_CUB, CROSS_ENTROPY | AS_ON_CUB).mean) < 0.2 and {
    run["seed"] for run in birds.rows
} == {0}
assert printed("cub200", PROPOSAL)[10] > printed("cub200", CROSS_ENTROPY)[10]
table1 = studies["table1-paper"]
assert table1.done - len(faithful.rows) < (len(table1.planned) - len(faithful.rows)) / 2
assert {run.shots for run in table1.planned} == {10, 15, 20, 25, 30}
assert quick.difference(PROPOSAL, CROSS_ENTROPY).clear_sign == 0 and not studies["table2-paper"].rows
assert studies["table1"].at(30).difference(PROPOSAL, CROSS_ENTROPY).clear_sign == -1
hps_drop = faithful.difference(row("HPS", "uniform"), row("HPS", "full"))
assert hps_drop.verdict == "holds" and abs(gaps["HPS, uniform"] - gaps["HPS, full"]) < 0.5
lead_strong = known.difference(PROPOSAL | STRONG, CROSS_ENTROPY | STRONG).mean
assert 0 < lead_strong < lead.mean
quote(method_strong=known.mean(PROPOSAL | STRONG, 10), hps_drop=hps_drop.mean)
quote(plain_strong=plain_strong, hbl_weak=-gaps["HBL, weak"], hbl_uniform=-gaps["HBL, uniform"])

# %% [markdown]
# **The recipe matters much more than the method.** The `strong` recipe lifts cross-entropy from
# {glue:text}`plain:.1f`% to {glue:text}`plain_strong:.1f`%. Switching to the paper's method then brings
# only a small further gain, to {glue:text}`method_strong:.1f`%. A later chapter shows
# [what each change adds](../notebooks/beyond.py).
#
# ## What did not hold
#
# - **HBL did worse for us than in the paper, in two of its three setups.** They fall short by
#   {glue:text}`hbl_weak:.1f` and {glue:text}`hbl_uniform:.1f` points.
# - **On a second dataset, of bird species, the method only tied with cross-entropy.** The paper reports a
#   win. Our evidence is thin: we made one run of each, on an older edition of that dataset.
# - **The tree can lower the accuracy.** The paper tries several losses with and without the tree, and claims
#   that the tree always helps. One of those losses is called HPS. With HPS, adding the tree lowered our
#   accuracy by {glue:text}`hps_drop:.1f` points. Despite its claim, the paper's own table shows
#   the same drop.
# - **The method does not win with every recipe.** With our `quick` recipe, it ties with cross-entropy at ten
#   photos per class, and loses at thirty.
#
# Later chapters give [all our results](../notebooks/results.py), and [a verdict on each of the paper's
# claims](../notebooks/claims.py).
#
# ## Where to start
#
# | If you want to | Read |
# |---|---|
# | Learn the method | The course, from [chapter 1](../notebooks/cost_matrices.py). It assumes some PyTorch |
# | Play with it | The sliders in {ref}`chapter 3 <play-pruning>` and {ref}`chapter 6 <play-answers>` |
# | Rerun the paper's Table 1 or Table 2 | [Rerun the paper](../notebooks/reproducing.py#rerun-the-paper) |
# | Explore why pruning helps | [The open question](../notebooks/open_question.py) |
# | Test a loss or a network of your own | [Try your own idea](../notebooks/own_idea.py) |
# | Run experiments of your own | [Parameters](manual/parameters.md) and [Sweeps](manual/sweeps.md) |
# | Use the losses in your own code | The [API reference](api.md) |
# | Teach it | [For instructors](instructors.md) |
# | Classify your own photos | [Your own photos](../notebooks/own_data.py), with `hproto fit` |
#
# Each chapter is a notebook, which you can download with the button at its top. The notebooks use `hproto`,
# a small PyTorch library.

# %% [markdown] tags=["book-only"]
# To train something now, you need Python 3.11 or later. {{ get_the_source }}

# %% [markdown]
# In the project's folder, run:
#
# ```bash
# make install
# source .venv/bin/activate
# papermill notebooks/experiment.ipynb out.ipynb
# ```
#
# This trains the method on handwritten digits, which need no download. It writes
# [a report of the run](../notebooks/experiment.py) to `out.ipynb`.
