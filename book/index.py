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
# With ten photos of each class, a network has little to go on. But we often know something else: that a tiger
# is nearer to a wolf than to a bus. This book teaches a method that puts such knowledge to work, and checks
# it. The method is from *Hierarchical priors for Hyperspherical Prototypical Networks*, by
# {cite:t}`fonio2023`, which we call [the paper](https://doi.org/10.14428/esann/2023.ES2023-65).
#
# **The paper's main result replicates.** With ten CIFAR-100 images per class, its method beats ordinary
# training by about three points of accuracy, as it reports. You can
# [rerun the paper](../notebooks/reproducing.py#rerun-the-paper), or see [where to start](#where-to-start).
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
    PROPOSAL,
    ROWS,
    STRONG,
    label,
    load_studies,
    printed,
    quote,
    row,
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
# 3. Train a network to point each photo at the prototype of its class.
# 4. **Prune** the loss: ignore the classes that are already unlikely, and so concentrate on the near misses.
#
# Prototypes can follow the tree closely (**full**), loosely (**weak**) or not at all (**uniform**). *The
# paper's method* is the pruned loss with full prototypes. In the course, you can move a slider to
# {ref}`weaken the prototypes <play-weakening>` or to {ref}`prune the loss <play-pruning>`.
#
# ## Ours against the paper's

# %% tags=["remove-cell"]
gaps = {label(one): faithful.mean(one, 10) - printed("cifar100", one)[10] for one in ROWS}
seeds = {label(one): len(faithful.runs(one)) for one in ROWS}
assert seeds == {name: 2 if "HBL" in name else 5 for name in seeds}
widest = max(abs(gap) for name, gap in gaps.items() if "HBL" not in name)
lead = faithful.difference(PROPOSAL, CROSS_ENTROPY)
their_lead = printed("cifar100", PROPOSAL)[10] - printed("cifar100", CROSS_ENTROPY)[10]
assert widest < 0.4 and lead.verdict == "holds" and round(lead.mean) == round(their_lead) == 3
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
# We trained the paper's network from scratch, on 10 images of each of CIFAR-100's 100 classes. The method
# gets {glue:text}`ours:.1f`% of the test images right, where the paper reports {glue:text}`theirs:.1f`%.
# Cross-entropy, the ordinary loss, gets {glue:text}`plain:.1f`%. The method's mistakes are also a little
# milder: its wrong answers are closer relatives of the right class.
#
# The paper also tries three other losses with its prototypes. The *unpruned* loss keeps every class. The
# *pull only* loss ignores the wrong classes altogether. The *hyperbolic* loss measures distance in a curved
# space.
#
# The figure has 13 rows: four losses with three kinds of prototypes each, and cross-entropy. We ran the three
# hyperbolic rows twice, and the other ten rows five times. Those ten means all come within
# {glue:text}`widest:.1f` points of the paper.

# %% tags=["remove-input"]
WORDS = {"cHPS 1/K": "pruned", "cHPS 0": "unpruned", "HPS": "pull only", "HBL": "hyperbolic"}
figure, axes = plt.subplots(figsize=(5.4, 4.4))
names = []
for place, one in enumerate(ROWS):
    loss, _, prototypes = label(one).partition(", ")
    names.append(f"{WORDS[loss]}, {prototypes}" if prototypes else "cross-entropy")
    accuracies = [run["accuracy"] for run in faithful.runs(one)]
    colour = HIERARCHY_COLOURS["full"]
    (spread,) = axes.plot([min(accuracies), max(accuracies)], [place, place], color=colour, alpha=0.4)
    (ours,) = axes.plot(faithful.mean(one, 10), place, "o", color=colour)
    (theirs,) = axes.plot(printed("cifar100", one)[10], place, "|", color="0.1", markersize=13, mew=2)
names[ROWS.index(PROPOSAL)] = "the paper's method"
axes.set_yticks(range(len(ROWS)), names)
axes.get_yticklabels()[ROWS.index(PROPOSAL)].set_fontweight("bold")
axes.set(xlabel="test accuracy (%)", ylim=(len(ROWS) - 0.5, -0.5))
figure.legend(
    [(spread, ours), theirs], ["ours", "the paper's"], loc="outside upper right", ncols=2, frameon=False
)
plt.show()

# %% [markdown] tags=["caption"]
# The first column of the paper's Table 1. Each row names a loss and its prototypes. A dot is our mean, and
# its line spans our runs.
# <!-- alt: Thirteen rows of accuracy, from 11% to 17%. Our means lie on the paper's figures, except that the
# hyperbolic loss with weak or uniform prototypes is lower. -->

# %% [markdown]
# ## How far it can be pushed
#
# **Other networks and training more than double the paper's accuracy, from the same ten images per class.**
# Each row below is a *recipe*: a network, and a way to train it. Our variant of the method keeps the tree and
# the loss, but spreads the prototypes further apart.

# %% tags=["remove-input"]
RECIPES = {
    "paper": "ResNet-18",
    "quick": "a small network",
    "strong": "a wider network",
    "ensemble": "four networks, averaged",
    "mixed": "one wide network, on blended images",
}
known = faithful
for name in ("table1", "baselines", "record", "controls", "mixed"):
    known = known.joined(studies[name].at(10))


def accuracy(one):
    return known.cell(one, 10, decimals=1) if known.has(one) else "–"


lines = [
    [
        Cell(recipe, aside=words),
        *(accuracy(one | {"recipe": recipe}) for one in (CROSS_ENTROPY, PROPOSAL, FRAME)),
        f"{training_minutes()[recipe]:.0f}",
    ]
    for recipe, words in RECIPES.items()
]
Table(
    "Accuracy (%) on CIFAR-100, and the time to train",
    ["Recipe", "Cross-entropy", "The paper's method", "Our variant", "Minutes"],
    [lines],
    "Means of five runs. Minutes on one CPU core are rough, since computers differ. A dash: not run.",
)

# %% tags=["remove-cell"]
for best in ({"recipe": "ensemble"}, MIXED):
    assert 2 < known.mean(FRAME | best, 10) / faithful.mean(PROPOSAL, 10) < 2.25
assert known.difference(FRAME | STRONG, PROPOSAL | STRONG, "uniform_loss").clear_sign == -1
plain_strong, plain = known.mean(CROSS_ENTROPY | STRONG, 10), faithful.mean(CROSS_ENTROPY, 10)
assert plain_strong > 2 * plain
birds = studies["cub2010"]
assert abs(birds.difference(PROPOSAL | AS_ON_CUB, CROSS_ENTROPY | AS_ON_CUB).mean) < 0.2 and {
    run["seed"] for run in birds.rows
} == {0}
assert printed("cub200", PROPOSAL)[10] > printed("cub200", CROSS_ENTROPY)[10]
assert max(gaps["HBL, weak"], gaps["HBL, uniform"]) < -1
table1 = studies["table1-paper"]
assert len({run.shots for run in table1.planned}) == 5 and len(faithful.rows) > 0.8 * table1.done
assert label(max(ROWS, key=lambda one: printed("cifar100", one)[10])) == "HBL, weak"
assert quick.difference(PROPOSAL, CROSS_ENTROPY).clear_sign == 0 and not studies["table2-paper"].rows
pull_only = faithful.difference(row("HPS", "uniform"), row("HPS", "full"))
assert pull_only.verdict == "holds"
assert printed("cifar100", row("HPS", "uniform"))[10] > printed("cifar100", row("HPS", "full"))[10]
quote(
    plain_strong=plain_strong,
    hbl_weak=-gaps["HBL, weak"],
    pull_only=pull_only.mean,
)

# %% [markdown]
# **Most of the doubling needs no tree.** Cross-entropy gets {glue:text}`plain:.1f`% with the paper's recipe,
# and {glue:text}`plain_strong:.1f`% with our recipe `strong`. [Beyond the paper](../notebooks/beyond.py)
# shows where the gain comes from.
#
# ## What did not hold
#
# - **Two of the hyperbolic rows fall short.** The paper reports that the row "hyperbolic, weak" slightly
#   beats its own method. Our result for that row is {glue:text}`hbl_weak:.1f` points below the reported one.
# - **On 200 species of birds, the method only ties with cross-entropy.** The paper has the method ahead on
#   birds. But we used an older set of photos, and made only one run of each.
# - **A tree does not always help.** With the pull only loss, full prototypes are {glue:text}`pull_only:.1f`
#   points less accurate than uniform ones. The paper's own table shows this too.
# - **The method's lead depends on the recipe.** With our recipe `quick`, cross-entropy is as accurate as the
#   method.
#
# Much is still unchecked. The paper's Table 1 has five sizes of training set, and we have mostly run the size
# of ten per class. Its Table 2 is on birds, and we have not run it on the paper's own photos.
# [Results](../notebooks/results.py) has every number, and [The claims](../notebooks/claims.py) judges the
# paper claim by claim.
#
# ## Where to start
#
# | To | Read |
# |---|---|
# | Learn the method, knowing some PyTorch | The course, from [Cost matrices](../notebooks/cost_matrices.py) |
# | Play with it | {ref}`Prune the loss <play-pruning>`, or {ref}`answer with a group <play-answers>` |
# | Rerun Table 1 or Table 2 | [Rerun the paper](../notebooks/reproducing.py#rerun-the-paper) |
# | See why pruning works | [The open question](../notebooks/open_question.py) |
# | Test a loss or a network of your own | [Try your own idea](../notebooks/own_idea.py) |
# | Run experiments of your own | [Parameters](manual/parameters.md) and [Sweeps](manual/sweeps.md) |
# | Use the losses in your own code | The [API reference](api.md) |
# | Teach it | [For instructors](instructors.md) |
# | Classify your own photos | [Your own photos](../notebooks/own_data.py), with `hproto fit` |
#
# The chapters are notebooks over `hproto`, a small PyTorch library. The button at the top of each saves it as
# `.ipynb` or `.py`.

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
# This trains the method on handwritten digits, which need no download. `out.ipynb` is then
# [the run's lab report](../notebooks/experiment.py).
