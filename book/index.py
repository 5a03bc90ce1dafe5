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
# **On CIFAR-100, we find that one rerun lands near the paper's figures, that better networks and training
# double its accuracy, and that the tree makes mistakes milder.**
#
# See [where to start](#where-to-start), or play with a figure: {ref}`weaken the prototypes <play-weakening>`,
# {ref}`prune the loss <play-pruning>`, or {ref}`hedge an answer <play-answers>`.

# %% tags=["remove-input"]
from statistics import fmean

import matplotlib.pyplot as plt

from hproto.figures import use_style
from hproto.studies import (
    AS_ON_CIFAR,
    CROSS_ENTROPY,
    FRAME,
    HXE,
    LONGER,
    NO_TREE,
    PLANKTON_FRAME,
    PROPOSAL,
    ROWS,
    STRONG,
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
severity = quick.at(10).difference(PROPOSAL, CROSS_ENTROPY, "mistake_severity")
assert studies["cub50"].at(10).difference(PROPOSAL, CROSS_ENTROPY, "mistake_severity").clear_sign == 0
assert severity.clear_sign == -1 and quick.at(10).difference(PROPOSAL, CROSS_ENTROPY).clear_sign == 0
full, weak = (quick.at(30).difference(row("cHPS 1/K", name), CROSS_ENTROPY) for name in ("full", "weak"))
assert (full.clear_sign, weak.clear_sign) == (-1, 1)
longer, over_uniform, over_frame = (
    studies["long"].difference(PROPOSAL | LONGER, one | LONGER)
    for one in (CROSS_ENTROPY, row("cHPS 1/K", "uniform"), FRAME)
)
assert longer.verdict == over_uniform.verdict == over_frame.verdict == "holds"
assert studies["long"].difference(FRAME | LONGER, HXE | LONGER).clear_sign == 0
assert studies["long"].difference(PROPOSAL | LONGER, row("cHPS 1/K", "weak") | LONGER).verdict == "undecided"
ensemble = studies["record"].mean(FRAME | {"recipe": "ensemble"}, 10)
assert 2 < ensemble / printed("cifar100", PROPOSAL)[10] < 2.25
rival = studies["record"].mean(HXE | {"recipe": "ensemble"}, 10)
assert ensemble - rival < 0.2 * (ensemble - printed("cifar100", PROPOSAL)[10])
rivals = studies["baselines"].joined(quick)
assert rivals.difference(HXE, PROPOSAL).verdict == rivals.difference(FRAME, HXE).verdict == "holds"
assert studies["controls"].joined(quick).difference(NO_TREE, PROPOSAL).verdict == "holds"
from_tree = studies["controls"].difference(FRAME | STRONG, NO_TREE | STRONG)
assert from_tree.verdict == "undecided" and from_tree.count == 5
for metric in ("accuracy", "mistake_severity"):
    assert studies["controls"].difference(NO_TREE | STRONG, PROPOSAL | STRONG, metric).clear_sign == 1
plankton, plain = studies["plankton"], CROSS_ENTROPY | AS_ON_CIFAR
on_plankton = plankton.difference(PROPOSAL | AS_ON_CIFAR, plain, "mistake_severity")
assert on_plankton.clear_sign == -1
assert plankton.difference(PLANKTON_FRAME | AS_ON_CIFAR, HXE | AS_ON_CIFAR).clear_sign == 0
quote(
    theirs=printed("cifar100", PROPOSAL)[10],
    faithful=faithful.mean(PROPOSAL, 10),
    ensemble=ensemble,
    minutes=training_minutes()["ensemble"],
    milder=-100 * severity.mean / quick.mean(CROSS_ENTROPY, 10, "mistake_severity"),
    on_plankton=-100 * on_plankton.mean / plankton.mean(plain, 10, "mistake_severity"),
    from_tree=from_tree.mean,
    behind=-full.mean,
    ahead=weak.mean,
    longer=longer.mean,
    over_uniform=over_uniform.mean,
)

# %% [markdown]
# We trained networks from scratch on a few images of each of CIFAR-100's classes.
#
# 1. **One rerun lands near the paper's figure.** With the paper's recipe and 10 images per class, its method
#    gets {glue:text}`faithful:.1f`% right, where the paper reports {glue:text}`theirs:.1f`%. That is one seed
#    at one size, which is too little to confirm the paper's comparisons.
# 2. **Better networks and training double that.** An *ensemble* of four small networks, whose answers are
#    averaged, gets {glue:text}`ensemble:.1f`% from the same ten images per class. It trains in
#    {glue:text}`minutes:.0f` minutes on one core of a recent CPU. Little of that gain is the tree's: in the
#    largest of the four networks it adds {glue:text}`from_tree:.1f` points, which five seeds cannot tell from
#    nothing.
# 3. **The tree makes mistakes milder.** Under our shortest recipe, `quick`, with 10 images per class, the
#    wrong answers of the paper's method lie {glue:text}`milder:.0f`% closer to the truth in the tree than
#    those of cross-entropy, the usual loss. On images of plankton, in a larger network, they lie
#    {glue:text}`on_plankton:.0f`% closer. On photos of birds we could not show that at this size.
# 4. **Full prototypes can be slow to learn.** At 30 per class under `quick`, the paper's method loses to
#    cross-entropy by {glue:text}`behind:.1f` points, while weak prototypes beat it by
#    {glue:text}`ahead:.1f`. With four times the epochs, the paper's method beats cross-entropy by
#    {glue:text}`longer:.1f`, and the same loss with no tree, in the same 64 dimensions, by
#    {glue:text}`over_uniform:.1f`.

# %% tags=["remove-input"]
against_time(studies)
plt.show()

# %% [markdown] tags=["caption"]
# Accuracy against training time, with 10 images per class. The marks are our runs. The dashed lines are
# others' figures: ChimeraMix's is for one network, not four, on another test set, and a later method claims
# more.
# `strong` is the largest of the ensemble's networks, on its own.
# <!-- alt: Our three recipes are far more accurate than the paper's, in a small part of the time. Under each,
# frame prototypes lie highest. -->

# %% [markdown]
# `frame` prototypes are placed by a formula. Hierarchical cross-entropy has the tree in its loss, and no
# prototypes. Under `quick` it is more accurate than the paper's method, but less so than `frame`. With 99
# dimensions in place of 64, even prototypes with no tree are more accurate than the paper's method, under
# `quick` and `strong` alike, though their mistakes are worse. On plankton, `frame` has no clear lead over
# hierarchical cross-entropy. Its lead is also gone on CIFAR-100 at 30 per class, if all train for four times
# `quick`'s epochs, and there the paper's method passes `frame`.
# [Beyond the paper](../notebooks/beyond.py) has these comparisons, and that with ChimeraMix
# {cite:p}`reinders2022`.
#
# The paper also makes claims about which prototypes suit which loss. We tested each under `quick`, on
# CIFAR-100 and on photos of 50 bird species. With four times the epochs, which we tried for a few rows at 30
# per class, the last two claims no longer clearly fail, and with pruning full prototypes beat uniform ones.
# All these rows have the paper's 64 dimensions.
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
# | Play with it | {ref}`The pruned loss <play-pruning>`, on a circle |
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
# [the run's lab report](../notebooks/experiment.py). Add `-p dataset cifar100` for the paper's method under
# `quick`, as above.
