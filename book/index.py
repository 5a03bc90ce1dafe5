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
# is nearer to a wolf than to a bus. This book teaches a method that puts such knowledge to work, checks it,
# and lets you use it on your own photos. The method is from
# *Hierarchical priors for Hyperspherical Prototypical Networks*, by {cite:t}`fonio2023`, which we call
# [the paper](https://doi.org/10.14428/esann/2023.ES2023-65).

# %% tags=["remove-input"]
from statistics import fmean, median

import matplotlib.pyplot as plt

from hproto.figures import PALETTE, use_style
from hproto.studies import CROSS_ENTROPY, PROPOSAL, ROWS, load_studies, printed, quote, row

use_style()
studies = load_studies()
faithful, quick = studies["table1-paper"], studies["table1"]

# %% [markdown] tags=["book-only"]
# ```{container} idea
# ![A tree that groups six classes into animals, plants and vehicles](pictures/tree.svg)
# ![A sphere with a point for each class. Related classes lie close together](pictures/sphere.svg)
# ![In the tree, a tiger is a short way from a wolf, and a long way from a bus](pictures/mistakes.svg)
# ```

# %% [markdown]
# We write that knowledge down as a **tree** of the classes. Each class then gets a fixed point on a sphere,
# its **prototype**, and related classes get neighbouring points. A network then learns to point each photo at
# the right one. Prototypes can follow the tree closely (**full**), loosely (**weak**) or not at all
# (**uniform**). The paper's loss is **pruned**: it ignores the classes that are already unlikely, and so
# concentrates on the near misses.
#
# ## What we found

# %% tags=["remove-cell"]
compared = [one for one in ROWS if one["loss"] in ("chps", "ce")]
gap = fmean(faithful.mean(one, 10) - printed("cifar100", one)[10] for one in compared)
assert abs(gap) < 1 and {(run["seed"], run["shots"]) for run in faithful.rows} == {(0, 10)}
cost = quick.at(10).difference(PROPOSAL, CROSS_ENTROPY, "hierarchical_cost")
assert cost.clear_sign == -1 and quick.at(10).difference(PROPOSAL, CROSS_ENTROPY).clear_sign == 0
full, weak = (quick.at(30).difference(row("cHPS 1/K", name), CROSS_ENTROPY) for name in ("full", "weak"))
assert (full.clear_sign, weak.clear_sign) == (-1, 1)
assert printed("cifar100", PROPOSAL)[30] > printed("cifar100", row("cHPS 1/K", "weak"))[30]
quote(
    theirs=printed("cifar100", PROPOSAL)[10],
    faithful=faithful.mean(PROPOSAL, 10),
    quick=quick.mean(PROPOSAL, 10),
    plain=quick.mean(CROSS_ENTROPY, 10),
    milder=-100 * cost.mean / quick.mean(CROSS_ENTROPY, 10, "hierarchical_cost"),
    behind=-full.mean,
    ahead=weak.mean,
)

# %% [markdown]
# We trained networks from scratch on a few images of each of CIFAR-100's classes.
#
# 1. **The paper's result comes out again.** With its training and 10 images per class, we get
#    {glue:text}`faithful:.1f`% right where it reports {glue:text}`theirs:.1f`%. That is one run, at that one
#    size.
# 2. **Better training matters more than the method.** Our own short training, which we call `quick`, takes
#    the method to {glue:text}`quick:.1f`%, and an ordinary classifier to {glue:text}`plain:.1f`%. The
#    method's mistakes are milder, though: its guesses lie {glue:text}`milder:.0f`% closer to the truth in the
#    tree.
# 3. **With short training, follow the tree loosely.** At 30 images per class, weak prototypes beat the
#    ordinary classifier by {glue:text}`ahead:.1f` points, and full ones lose to it by
#    {glue:text}`behind:.1f`. The paper, which trains for longer, has full ones ahead.

# %% tags=["remove-input"]
PUBLISHED = 35.02  # Reinders et al. 2022
figure, axes = plt.subplots(figsize=(6, 3.8))
for name, study in (("the paper's training", faithful), ("quick", quick)):
    alike = [run for run in study.at(10).rows if run["precision"] == "float32"]
    minutes = median(run["seconds"] * run["threads"] for run in alike) / 60
    ours = axes.plot(minutes, study.mean(PROPOSAL, 10), "o", color=PALETTE[0], markersize=9)
    plain = axes.plot(minutes, study.mean(CROSS_ENTROPY, 10), "x", color="0.2", markersize=7)
    axes.annotate(name, (minutes, study.mean(PROPOSAL, 10)), (0, 12), textcoords="offset points", ha="center")
papers_best = max(printed("cifar100", one)[10] for one in ROWS)
for name, accuracy in (
    ("the best of all the paper's rows", papers_best),
    ("the best published that we found", PUBLISHED),
):
    axes.axhline(accuracy, color="0.5", linestyle="--", linewidth=1)
    axes.text(1.1, accuracy + 0.4, f"{name}: {accuracy:.1f}%", color="0.3")
axes.set(xscale="log", xlim=(1, 1000), ylim=(10, 40), ylabel="test accuracy (%)")
axes.set_xticks([1, 10, 100, 1000], ["1", "10", "100", "1,000"])
axes.set_xlabel("minutes of training on one CPU core")
names = ["the paper's method", "an ordinary classifier"]
figure.legend(ours + plain, names, loc="outside lower center", ncols=2, frameon=False)
plt.show()

# %% [markdown] tags=["caption"]
# Accuracy against training time, with 10 images per class. The marks are our runs, at each training's median
# time in float32. The dashed lines are others' figures.
# <!-- alt: The quick recipe is far more accurate than the paper's training in a small part of the time, and
# still below the best published figure. -->

# %% [markdown]
# The upper line is ChimeraMix {cite:p}`reinders2022`, as a leaderboard quotes it. It trains for about a
# million steps, and is scored on a cleaned test set that may be a little harder.
#
# The paper also makes claims about which prototypes suit which loss. We tested each under `quick`, on
# CIFAR-100 and on photos of 50 bird species.
#
# ```{glue} verdicts
# :doc: ../notebooks/claims.py
# ```
#
# [Results](../notebooks/results.py) has the tables, [The claims](../notebooks/claims.py) the evidence on each
# line, and [The open question](../notebooks/open_question.py) our account of why pruning works.
#
# ## Where to start
#
# | To | Read |
# |---|---|
# | Learn the method, knowing some PyTorch | The course, from [Cost matrices](../notebooks/cost_matrices.py) |
# | Play with it | [The pruned loss](../notebooks/pruned_loss.py#the-gradient), on a circle |
# | Classify your own photos | [Your own photos](../notebooks/own_data.py), with `hproto fit` |
# | Rerun our studies | [Reproducing](../notebooks/reproducing.py) |
# | Run experiments of your own | [Parameters](manual/parameters.md) and [Sweeps](manual/sweeps.md) |
# | Use the losses in your own code | The [API reference](api.md) |
# | Teach it | [For instructors](instructors.md) |
#
# The chapters are notebooks over `hproto`, a small PyTorch library, and the button at the top of each saves
# it as `.ipynb` or `.py`. To train something now, in a clone of the project and with Python 3.11 or later:
#
# ```bash
# make install
# source .venv/bin/activate
# papermill notebooks/experiment.ipynb out.ipynb
# ```
#
# This uses handwritten digits, which need no download, and `out.ipynb` is
# [the run's lab report](../notebooks/experiment.py). Add `-p dataset cifar100` for the `quick` run above.
