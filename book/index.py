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
#
# **We find that the paper's result comes out again, that better training doubles its accuracy, and that the
# tree makes mistakes milder.**

# %% tags=["remove-input"]
from statistics import fmean

import matplotlib.pyplot as plt

from hproto.figures import use_style
from hproto.studies import (
    CROSS_ENTROPY,
    FRAME,
    HXE,
    LONGER,
    PROPOSAL,
    ROWS,
    load_studies,
    printed,
    quote,
    row,
)
from hproto.studies.plots import against_time, training_minutes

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
# We write down which classes are alike as a **tree**. Each class then gets a fixed point on a sphere,
# its **prototype**, and related classes get neighbouring points. A network then learns to point each photo at
# the right one. Prototypes can follow the tree closely (**full**), loosely (**weak**) or not at all
# (**uniform**). The paper's loss is **pruned**: it ignores the classes that are already unlikely, and so
# concentrates on the near misses. *The paper's method* is that loss with full prototypes.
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
longer = studies["long"].difference(PROPOSAL | LONGER, CROSS_ENTROPY | LONGER)
assert longer.verdict == "holds"
assert studies["long"].difference(PROPOSAL | LONGER, row("cHPS 1/K", "weak") | LONGER).verdict == "undecided"
ensemble = studies["record"].mean(FRAME | {"recipe": "ensemble"}, 10)
assert 2 < ensemble / printed("cifar100", PROPOSAL)[10] < 2.25
rival = studies["record"].mean(HXE | {"recipe": "ensemble"}, 10)
assert ensemble - rival < 0.2 * (ensemble - printed("cifar100", PROPOSAL)[10])
rivals = studies["baselines"].joined(quick)
assert rivals.difference(HXE, PROPOSAL).verdict == rivals.difference(FRAME, HXE).verdict == "holds"
quote(
    theirs=printed("cifar100", PROPOSAL)[10],
    faithful=faithful.mean(PROPOSAL, 10),
    ensemble=ensemble,
    minutes=training_minutes()["ensemble"],
    milder=-100 * cost.mean / quick.mean(CROSS_ENTROPY, 10, "hierarchical_cost"),
    behind=-full.mean,
    ahead=weak.mean,
    longer=longer.mean,
)

# %% [markdown]
# We trained networks from scratch on a few images of each of CIFAR-100's classes.
#
# 1. **The paper's result comes out again.** With its training and 10 images per class, we get
#    {glue:text}`faithful:.1f`% right where it reports {glue:text}`theirs:.1f`%. That is one run, at that one
#    size.
# 2. **Better networks and training double it.** An *ensemble* of four small networks, whose answers are
#    averaged, gets {glue:text}`ensemble:.1f`% from the same ten images per class. It trains in
#    {glue:text}`minutes:.0f` minutes on one core of a recent CPU. Most of that gain needs no prototypes.
# 3. **The tree makes mistakes milder, but full prototypes can be slow to learn.** Under our shortest
#    training, `quick`, with 10 images per class, the method's guesses lie {glue:text}`milder:.0f`% closer to
#    the truth in the tree than an ordinary classifier's. At 30 per class the method loses to that classifier
#    by {glue:text}`behind:.1f` points, while weak prototypes beat it by {glue:text}`ahead:.1f`. When each
#    trains four times as long, the method beats the classifier by {glue:text}`longer:.1f`.

# %% tags=["remove-input"]
against_time(studies)
plt.show()

# %% [markdown] tags=["caption"]
# Accuracy against training time, with 10 images per class. The marks are our runs, and the dashed lines are
# others' figures. `strong` is the largest of the ensemble's networks, on its own. It and the ensemble
# place the prototypes by a formula, and the others use full ones.
# <!-- alt: Our three recipes are far more accurate than the paper's training, in a small part of the time.
# The ensemble passes the best published figure. -->

# %% [markdown]
# The upper line is ChimeraMix {cite:p}`reinders2022`, whose test set may be a little harder. The plus signs
# are a classifier that has the tree in its loss, and no prototypes. Under `quick` it is more accurate than
# the paper's method, but less so than prototypes placed by a formula.
# [Beyond the paper](../notebooks/beyond.py) makes both comparisons with care.
#
# The paper also makes claims about which prototypes suit which loss. We tested each under `quick`, on
# CIFAR-100 and on photos of 50 bird species. With four times the epochs, which we tried for a few rows at 30
# per class, the last two claims no longer clearly fail.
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
