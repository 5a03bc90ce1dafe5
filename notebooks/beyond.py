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
# **From 10 images per class, with no pretraining, we average just over 40% on CIFAR-100.** Three networks
# together get {glue:text}`together:.1f`%, as a mean of five seeds. The paper reports
# {glue:text}`theirs:.1f`%.
#
# We call a network with its training a *recipe*. Our best recipe with one network is `mixed`, which gets
# {glue:text}`mixed:.1f`%. It trains in {glue:text}`minutes:.0f` minutes, on one CPU core that has bfloat16.
#
# **Most of the gain over the paper comes from the network and its training.** Under `mixed`, ordinary
# cross-entropy already gets {glue:text}`mixed_plain:.1f`%. The paper's loss, on prototypes that ignore the
# tree, adds {glue:text}`from_loss:.1f` points to that. The tree adds another {glue:text}`from_tree:.1f`, and
# makes the mistakes milder.
#
# ## The recipes
#
# [Our recipes](../book/manual/recipes.md) use our variant of the method: the pruned loss with `frame`
# prototypes, which a formula computes from the tree. Their main rival is hierarchical cross-entropy, or HXE,
# which puts the tree into an ordinary loss. [The course](other_uses.py) derives both. Results explains [the
# other rows' names](results.py#the-names-of-the-rows).

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import display

from hproto.figures import use_style
from hproto.reporting.markup import Cell, Table
from hproto.result_tables import results_table
from hproto.studies import (
    AS_ON_CIFAR,
    BEST_PUBLISHED,
    CROSS_ENTROPY,
    FRAME,
    HXE,
    LONGER,
    MEASURES,
    MIXED,
    MIXED_CROSS_ENTROPY,
    MIXED_ENSEMBLE,
    NO_TREE,
    PLANKTON_FRAME,
    PROPOSAL,
    RESULTS,
    STRONG,
    comparison_table,
    label,
    load_studies,
    minus,
    printed,
    quote,
    row,
)
from hproto.studies.plots import against_time, training_minutes

use_style()
studies = load_studies()
record, controls, mixed, tuning = (studies[name] for name in ("record", "controls", "mixed", "tuning"))
quick = studies["baselines"].joined(studies["table1"])
known = record.joined(mixed).joined(quick)
QUICK, ENSEMBLE = {"recipe": "quick"}, {"recipe": "ensemble"}


def differences(study, pairs, measures=MEASURES, **shared):
    """For each measure, the difference within each pair of rows."""
    return {
        heading: {
            name: study.difference(first | shared, second | shared, metric)
            for name, (first, second) in pairs.items()
        }
        for heading, metric in measures.items()
    }


def signs_of(columns):
    return [[one.clear_sign for one in column.values()] for column in columns.values()]


# %% tags=["remove-input"]
RECIPES = {
    "quick": "a small network",
    "strong": "wider, with untrained first layers",
    "ensemble": "four networks like that, averaged",
    "mixed": "one wide network, on blended images",
    "mixed-ensemble": "three networks like that, averaged",
}
COLUMNS = {"Frame at 10": (FRAME, 10), "HXE at 10": (HXE, 10), "Frame at 30": (FRAME, 30)}


def accuracy(one, shots):
    return known.cell(one, shots, decimals=1) if known.at(shots).has(one) else "–"


lines = [
    [
        Cell(recipe, aside=words),
        *(accuracy(one | {"recipe": recipe}, shots) for one, shots in COLUMNS.values()),
    ]
    for recipe, words in RECIPES.items()
]
note = "Means of five seeds, and of three for strong and ensemble at 30. A dash: not run."
Table("Accuracy (%) on CIFAR-100, by images per class", ["Recipe", *COLUMNS], [lines], note)

# %% tags=["remove-cell"]
ten = {recipe: known.mean(FRAME | {"recipe": recipe}, 10) for recipe in RECIPES}
theirs = printed("cifar100", PROPOSAL)[10]
assert record.done == len(record.planned)
assert [len(mixed.at(10).runs(FRAME | one)) for one in (MIXED, MIXED_ENSEMBLE)] == [5, 5]
assert all(ten[best] > BEST_PUBLISHED and 2 < ten[best] / theirs < 2.25 for best in ("ensemble", "mixed"))
assert ten["mixed"] >= 37 and 40 < ten["mixed-ensemble"] < 41 and not mixed.at(30).rows
quote(together=ten["mixed-ensemble"])
mixed_leads = [known.at(10).difference(FRAME | MIXED, FRAME | one) for one in (STRONG, ENSEMBLE)]
assert [lead.clear_sign for lead in mixed_leads] == [1, 0]
minutes = training_minutes()
assert 2 * minutes["ensemble"] < minutes["mixed"] < minutes["paper"] < minutes["mixed-ensemble"]
quote(mixed=ten["mixed"], theirs=theirs, published=BEST_PUBLISHED, minutes=minutes["mixed"])

# %% tags=["remove-input"]
against_time(studies)
plt.show()

# %% [markdown] tags=["caption"]
# Accuracy at 10 images per class, against [training time](../book/manual/performance.md#recipes). Each mark
# is a mean over seeds. The dashed lines are others' figures.
# <!-- alt: Accuracy rises from quick to strong to the ensemble and mixed, and is highest for mixed-ensemble.
# Only that one takes longer than the paper's recipe. -->

# %% [markdown]
# **`mixed` beats `strong`, as we predicted, but only ties with the faster `ensemble`.** We also predicted a
# mean of at least 37% for `mixed`, and of 40% for `mixed-ensemble`. Both reach theirs, narrowly. We have not
# run either recipe at 30 per class.
#
# **We pass the best published figure that we found, but claim no record.** ChimeraMix {cite:p}`reinders2022`
# gets {glue:text}`published:.1f`% at 10 per class, as a leaderboard quotes it. Its test set, ciFAIR-100, may
# be about a point harder than ours. A later method, HydraMix, claims to beat ChimeraMix. We could not read
# its figures.
#
# ## Where the gain comes from
#
# **The two largest steps change only the network and its training.** The table starts from cross-entropy
# under the paper's recipe, and each line builds on the last. `ensemble` and `mixed` both start from `strong`.
# *Hierarchical cost* is the mean distance in the tree from an answer to the truth, counted in edges.

# %% tags=["remove-input"]
METRICS = {"Accuracy (points)": "accuracy", "Hierarchical cost (edges)": "hierarchical_cost"}
steps = {
    "The network and training of quick": (CROSS_ENTROPY | QUICK, CROSS_ENTROPY | {"recipe": "paper"}),
    "Full prototypes, in 64 dimensions": (row("cHPS 0", "full") | QUICK, CROSS_ENTROPY | QUICK),
    "Pruning the loss": (PROPOSAL | QUICK, row("cHPS 0", "full") | QUICK),
    "Frame prototypes, in 99 dimensions": (FRAME | QUICK, PROPOSAL | QUICK),
    "The network of strong": (FRAME | STRONG, FRAME | QUICK),
    "Averaging four networks, in ensemble": (FRAME | ENSEMBLE, FRAME | STRONG),
    "Or the recipe mixed": (FRAME | MIXED, FRAME | STRONG),
    "Averaging three mixed networks": (FRAME | MIXED_ENSEMBLE, FRAME | MIXED),
}
gains = differences(known.joined(studies["table1-paper"]).at(10), steps, METRICS)
note = "Two seeds under quick are float32, and all the other runs bfloat16."
comparison_table("What each step adds, at 10 per class", gains, note)

# %% tags=["remove-cell"]
to_quick, *others, network, averaging, mixing, together = (
    one.mean for one in gains["Accuracy (points)"].values()
)
assert to_quick > network > max(*others, averaging, mixing, together) and mixing > 0
trials = pd.read_csv(RESULTS / "tuning" / "trials.csv")
tried = trials.pivot(index="changes", columns="loss", values="accuracy")
start, with_stems = tuning.mean(FRAME, 10), tried.loc["stem=both, widths=(80,96,192)", "chps"]
assert 0.4 < (with_stems - start) / (tried["chps"].max() - start) < 0.6
for_hxe = known.at(10).difference(HXE | STRONG, HXE | QUICK)
assert for_hxe.verdict == "holds"
quote(hxe_network=for_hxe.mean)

# %% [markdown]
# HXE gains {glue:text}`hxe_network:.1f` points from the network of `strong` too, so that step does not need
# prototypes. In single trials on validation images, about half of the step came from untrained filters, with
# a wider layer after them.
#
# ## What the tree adds
#
# **The tree makes mistakes milder, and adds about a point of accuracy.** That gain is clear under `mixed` and
# `quick`, and undecided under `strong`. We replaced `frame` with other prototypes, and changed nothing else.
# Uniform ones ignore the tree, weak ones follow it loosely, and full ones closely. *Mistake severity* is the
# hierarchical cost of the wrong answers alone.

# %% tags=["remove-input"]
pairs = {
    "Under mixed: minus uniform": (FRAME | MIXED, NO_TREE | MIXED),
    "Under strong: minus uniform": (FRAME | STRONG, NO_TREE | STRONG),
    **{
        f"Under quick: minus {name}": (FRAME, FRAME | {"hierarchy": name})
        for name in ("uniform", "weak", "full")
    },
}
margins = differences(controls.joined(mixed.at(10)), pairs)
note = (
    "We predicted a lead in accuracy on every line. Under mixed we also predicted that the lead is below one "
    "point, which five seeds cannot decide."
)
comparison_table("Frame minus other prototypes in 99 dimensions, at 10 per class", margins, note)

# %% tags=["remove-cell"]
in_mixed, in_strong, in_quick, *_ = margins["Accuracy (points)"].values()
assert {one.count for one in margins["Accuracy (points)"].values()} == {5}
assert signs_of(margins)[:2] == [[1, 0, 1, 0, 1], [-1, -1, -1, -1, 1]]
assert round(in_mixed.mean) == round(in_strong.mean) == round(in_quick.mean) == 1
assert in_mixed.interval[0] < 1 < in_mixed.interval[1]
assert in_strong.interval[1] < (ten["strong"] - quick.mean(CROSS_ENTROPY, 10)) / 4
quote(from_tree=in_mixed.mean)

# %% [markdown]
# **Under `quick`, more dimensions add more accuracy than the tree does.** The paper's method is the pruned
# loss with full prototypes in 64 dimensions. Uniform prototypes in 99 dimensions beat it, which we did not
# predict.

# %% tags=["remove-input"]
pairs = {
    "Uniform in 99, minus uniform in 64": (NO_TREE, NO_TREE | {"dim": 64}),
    "Uniform in 99, minus the paper's method": (NO_TREE, PROPOSAL),
    "Weak minus uniform, both in 99": (FRAME | {"hierarchy": "weak"}, NO_TREE),
    "Full minus uniform, both in 99": (FRAME | {"hierarchy": "full"}, NO_TREE),
}
by_dimension = differences(controls.joined(quick).at(10), pairs)
note = "Three of the seeds in 64 dimensions are bfloat16, and the other runs float32."
comparison_table("The pruned loss under quick, at 10 per class", by_dimension, note)

# %% tags=["remove-cell"]
from_dimension, over_method, *_ = by_dimension["Accuracy (points)"].values()
assert signs_of(by_dimension)[0] == [1, 1, 1, -1] and from_dimension.mean > in_quick.mean
for difference in (from_dimension, over_method):
    assert [run["precision"] for run in difference.runs].count("bfloat16") == 3

# %% [markdown]
# ## What the loss adds
#
# **Under `mixed`, the paper's loss adds more accuracy than the tree, as we predicted.** Its gain is larger by
# {glue:text}`excess:.1f` points, with a 95% interval of {glue:text}`excess_low:.1f` to
# {glue:text}`excess_high:.1f`. But only the tree makes the mistakes clearly milder.
#
# The loss brings both fixed prototypes and pruning. No stored run under `mixed` tells those two apart.

# %% tags=["remove-input"]
pairs = {
    "The loss: uniform minus cross-entropy": (NO_TREE | MIXED, MIXED_CROSS_ENTROPY),
    "The loss and the tree: frame minus cross-entropy": (FRAME | MIXED, MIXED_CROSS_ENTROPY),
}
by_loss = differences(mixed.at(10), pairs)
note = "The recipe was tuned with the pruned loss. For cross-entropy we tuned only the learning rate."
comparison_table("The pruned loss against cross-entropy under mixed, at 10 per class", by_loss, note)

# %% tags=["remove-cell"]
from_loss, from_both = by_loss["Accuracy (points)"].values()
assert from_loss.count == from_both.count == 5 and signs_of(by_loss)[:2] == [[1, 1], [0, -1]]
excess = mixed.at(10).contrast(2 * [NO_TREE | MIXED], [MIXED_CROSS_ENTROPY, FRAME | MIXED])
mixed_plain = mixed.mean(MIXED_CROSS_ENTROPY, 10)
assert excess.verdict == "holds" and mixed_plain - theirs > 4 * from_both.mean
quote(mixed_plain=mixed_plain, from_loss=from_loss.mean)
quote(excess=excess.mean, excess_low=excess.interval[0], excess_high=excess.interval[1])

# %% [markdown]
# ## The paper's method in `strong`
#
# **In `strong` the paper's method narrowly beats cross-entropy, and makes the mildest mistakes.** `frame` is
# more accurate than both, as we predicted. Prototypes with no tree are also more accurate than the method.

# %% tags=["remove-input"]
pairs = [(PROPOSAL, CROSS_ENTROPY), (FRAME, CROSS_ENTROPY), (FRAME, PROPOSAL), (NO_TREE, PROPOSAL)]
gaps = differences(controls, {minus(*pair): pair for pair in pairs}, **STRONG)
note = "The paper's method, cHPS 1/K, full, keeps its 64 dimensions. The other prototypes have 99."
comparison_table("Under strong, at 10 per class", gaps, note)

# %% tags=["remove-cell"]
assert controls.done == len(controls.planned) and signs_of(gaps)[:2] == [[1, 1, 1, 1], [-1, -1, 1, 1]]
assert gaps["Accuracy (points)"][minus(PROPOSAL, CROSS_ENTROPY)].interval[0] < 0.2

# %% [markdown]
# ## Against other losses
#
# **`frame` prototypes make fewer mistakes than HXE, but HXE's are slightly milder.** That lead in accuracy is
# not all the tree's. In `strong`, uniform prototypes beat HXE too, though those two ran in different
# precisions. In a validation run under `quick`, `frame` lost its lead when we cut it to 64 dimensions.

# %% tags=["remove-input"]
measures = MEASURES | {"Living or not (points)": "accuracy_level_1"}
pairs = {f"Under {one['recipe']}": (FRAME | one, HXE | one) for one in (QUICK, STRONG, ENSEMBLE)}
leads = differences(known.at(10), pairs, measures)
note = "Lower is better for edges. Living or not: the accuracy at the first split of the tree."
comparison_table("Frame minus HXE, at 10 per class", leads, note)

# %% tags=["remove-cell"]
in_accuracy, in_severity, *_ = signs_of(leads)
assert in_accuracy == [1, 1, 1] and in_severity == [1, 1, 0]
assert controls.joined(record).difference(NO_TREE | STRONG, HXE | STRONG).verdict == "holds"
best_hxe = max(run["accuracy"] for run in tuning.rows if run["loss"] == "hxe")
assert tuning.mean(FRAME | {"dim": 64}, 10) < best_hxe < tuning.mean(FRAME, 10)

# %% [markdown]
# **Under `quick`, `frame` is more accurate than four [baselines](../book/manual/parameters.md#losses).** Two
# of them beat the paper's method at 10 per class, and three at 30.

# %% tags=["remove-input"]
RIVALS = [HXE, {"loss": "soft"}, {"loss": "cosine"}, {"loss": "guided"}]


def against(ours, name):
    return {
        f"{name} at {shots}": {label(one): quick.at(shots).difference(ours, one) for one in RIVALS}
        for shots in (10, 30)
    }


over_rivals = against(FRAME, "Frame") | against(PROPOSAL, "The method")
note = "The cosine head and Guided learn prototypes in 64 dimensions. We have not tried them in frame's 99."
comparison_table("The lead in accuracy over each baseline, by images per class", over_rivals, note)

# %% tags=["remove-cell"]
assert studies["baselines"].done == len(studies["baselines"].planned)
assert signs_of(over_rivals) == [[1, 1, 1, 1], [1, 1, 1, 1], [-1, -1, 1, 1], [-1, -1, -1, 1]]
for one in (FRAME, HXE, {"loss": "soft"}):  # As the course says.
    assert [quick.difference(one, CROSS_ENTROPY, metric).clear_sign for metric in METRICS.values()] == [1, -1]
long = studies["long"].at(30)
assert [long.difference(one | LONGER, FRAME | LONGER).clear_sign for one in (PROPOSAL, HXE)] == [1, 0]
assert long.difference(HXE | LONGER, FRAME | LONGER).mean > 0

# %% [markdown]
# **Longer training can change that order.** We ran three seeds at 30 per class for [four times the
# epochs](open_question.py#the-rivals-trained-for-as-long). There `frame` loses its lead over HXE, and the
# paper's method passes `frame`. The other three baselines have not run for longer.
#
# ## Plankton
#
# **On plankton the tree again makes mistakes milder, but `frame` has no clear lead over HXE.** We took
# `strong`, unchanged, to 109 kinds of plankton {cite:p}`cowen2015`. Before any run, we predicted three
# things:
#
# 1. The tree adds accuracy. **Undecided.**
# 2. `frame` is more accurate than each rival. **Undecided.**
# 3. The paper's method makes milder mistakes than cross-entropy. **Holds.**
#
# We did not predict that HXE would beat the paper's method in accuracy.

# %% tags=["remove-input"]
plankton = studies["plankton"]
no_tree = PLANKTON_FRAME | {"hierarchy": "uniform"}
tests = {
    "1. ": [(PLANKTON_FRAME, no_tree)],
    "2. ": [(PLANKTON_FRAME, rival) for rival in (HXE, CROSS_ENTROPY, PROPOSAL)],
    "3. ": [(PROPOSAL, CROSS_ENTROPY)],
    "": [(HXE, rival) for rival in (CROSS_ENTROPY, PROPOSAL, no_tree)],
}
on_plankton = {minus(*pair, number): pair for number, pairs in tests.items() for pair in pairs}
found = differences(plankton, on_plankton, **AS_ON_CIFAR)
display(results_table(plankton.sections[0]))
note = "Numbered lines test the predictions. The test set has ten images of each kind."
comparison_table("On plankton, at 10 per class", found, note)

# %% tags=["remove-cell"]
assert plankton.done == len(plankton.planned)
assert signs_of(found)[:2] == [[0, 0, 0, 0, 0, 1, 1, 1], [-1, 0, -1, 0, -1, -1, 0, -1]]

runs = pd.DataFrame(tuning.rows)
assert set(runs.query("loss != 'chps'")["loss"].value_counts()) == {3, 4}
for loss, name in (("soft", "beta"), ("hxe", "alpha"), ("cosine", "scale"), ("guided", "guidance")):
    values = runs[runs["loss"] == loss].set_index(name)
    assert values.index.min() < values["accuracy"].idxmax() < values.index.max()
    assert (values["accuracy"].idxmax() == values["hierarchical_cost"].idxmin()) == (loss == "hxe")
assert tried.notna().all(axis=None) and tried.idxmax().nunique() == 1

# %% [markdown]
# ## How we tuned
#
# We chose every setting on validation images, and froze each recipe before its first test run. Someone with
# ten images per class would not have those thousands of labelled images.
#
# | What we chose | How |
# |---|---|
# | A baseline's parameter | The most accurate of three or four values, even where another had a lower cost |
# | `quick`, the filters and `frame` | Mostly in runs with prototypes, which may disadvantage the baselines |
# | The network of `strong` | We tried each change with `frame` and with HXE. One network was best for both |
# | The members of `ensemble` | By averaging those trials' scores. Their script is in git, at `3fa4a2c` |
# | `mixed` | With `frame` alone. Its last trials are below |
# | Cross-entropy's rate under `mixed` | The best of four was the lowest, so a lower one may do better |
#
# [`mixed`](../book/manual/recipes.md#mixed-and-mixed-ensemble) trains on two changed copies of each image,
# called *views*. SimCLR's loss {cite:p}`chen2020` pulls the two together. Each trial without those two parts
# lost more than a point. So did a narrower network, and a shorter run.

# %% tags=["remove-input"]
trials = pd.read_csv(RESULTS / "mixed-tuning" / "trials.csv").query("seed == 0")
lines = [
    [str(one.views), "yes" if one.operation else "no", one.widths, str(one.epochs), f"{one.accuracy:.1f}"]
    for one in trials.itertuples()
]
headings = ["Views", "Extra operation", "Widths", "Epochs", "Accuracy (%)"]
note = (
    "One run each, on validation images. The best is the recipe, and may be partly luck. The extra operation "
    "is one more random change to a view, such as a turn."
)
Table("Trials for mixed", headings, [lines], note)

# %% tags=["remove-cell"]
best, second = trials.nlargest(2, "accuracy").itertuples()
assert (best.views, best.widths, best.epochs) == (2, "128 256 448", 120)
assert best.accuracy > second.accuracy + 1
rates = (
    pd.DataFrame(studies["mixed-tuning"].rows).query("loss == 'ce'").set_index("learning_rate")["accuracy"]
)
assert len(rates) == 4 and rates.idxmax() == rates.index.min() == MIXED_CROSS_ENTROPY["learning_rate"]
