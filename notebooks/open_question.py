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
# # The open question
#
# Why does the pruned loss do best with full prototypes, when the same loss without pruning prefers weak ones?
# {cite:t}`fonio2023` leave that open. Our runs of their recipe show the same pattern, at 10 images per class.
# Without pruning, weak prototypes lead full ones by {glue:text}`weak_leads:.1f` points. With pruning, full
# ones lead by {glue:text}`full_leads:.1f`.
#
# **Our answer is that the tree both helps and hurts, and pruning takes away part of the harm.** Full
# prototypes tell the network which classes are alike, which we call *kinship*. They also put siblings so
# close that they are hard to tell apart, which we call *crowding*. Pruning helps the network to part crowded
# classes.
#
# **Long training takes away more of the harm.** Under our short recipe, `quick`, weak prototypes win with
# every loss. With four times the epochs, full ones catch up under pruning.

# %% tags=["hide-input"]
import math

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
import torch

import hproto
from hproto.figures import PALETTE, use_style
from hproto.metrics import pruning_by_distance
from hproto.reporting.markup import Table
from hproto.studies import (
    AS_ON_CIFAR,
    CROSS_ENTROPY,
    FRAME,
    HXE,
    LONGER,
    MEASURES,
    NO_TREE,
    PLANKTON_FRAME,
    PROPOSAL,
    PROTOTYPE_LOSSES,
    comparison_table,
    label,
    load_studies,
    minus,
    quote,
    row,
    weakened,
)
from hproto.studies.plots import training_minutes

use_style()
studies = load_studies()
table1, ablations, fresh, long = (studies[name] for name in ("table1", "ablations", "weakening", "long"))
PRUNED, UNPRUNED = "cHPS 1/K", "cHPS 0"
WEAKENINGS = [0, 0.3, 0.6, 0.85]

# %% tags=["remove-input"]
curves = {
    "10 per class\n40 epochs": (fresh, 10, WEAKENINGS, {}),
    "30 per class\n40 epochs": (fresh, 30, WEAKENINGS, {}),
    "30 per class\n160 epochs": (long, 30, [0, 0.85], LONGER),
}
figure, panels = plt.subplots(1, len(curves), figsize=(7, 3.6))
panels[2].sharey(panels[1])
for axes, (title, (study, shots, weakenings, schedule)) in zip(panels, curves.items(), strict=True):
    for loss, name, style, colour in ((PRUNED, "with pruning", "o-", 4), (UNPRUNED, "without", "s--", 7)):
        means = [study.mean(weakened(loss, amount) | schedule, shots) for amount in weakenings]
        axes.plot(weakenings, means, style, color=PALETTE[colour], label=name)
    axes.set(title=title, xlabel="weakening")
    axes.set_xticks(WEAKENINGS, ["0\nfull", "0.3", "0.6", "0.85\nweak"])
panels[0].set_ylabel("accuracy (%)")
panels[2].legend(frameon=False, loc="lower right")
plt.show()

# %% [markdown] tags=["caption"]
# Pruning gains most where the prototypes are most crowded, at the left of each panel, and so does longer
# training. These are means on CIFAR-100's test images under `quick`, of five seeds at 40 epochs and three
# others at 160, where 0.3 and 0.6 were not run.
# <!-- alt: Accuracy against weakening. The curve with pruning is higher near full. At 160 epochs it falls
# from full to weak, while the curve without pruning still rises. -->

# %% [markdown]
# Intervals and verdicts follow [the rule of the last chapter](claims.py#how-a-verdict-is-reached). Unless we
# say otherwise, runs are on CIFAR-100 under `quick`, with 10 images per class.
#
# ## Pruning moves the balance towards full
#
# Which prototypes are ahead depends on the training: under `quick`, averaged over the sizes, it is the weak
# ones. The sharper question is whether pruning *moves* the balance. That is a difference of two differences,
# taken seed by seed.


# %% tags=["remove-cell"]
def shift(study, first, second, more, less):
    """What going from one weakening to a lesser one gains under a loss, beyond its gain under another."""
    return study.contrast(
        plus=[weakened(first, less), weakened(second, more)],
        minus=[weakened(first, more), weakened(second, less)],
    )


def peaks(study, shots, weakenings=WEAKENINGS):
    """The best weakening with pruning, and without."""
    return [
        max(weakenings, key=lambda amount: study.mean(weakened(loss, amount), shots))
        for loss in (PRUNED, UNPRUNED)
    ]


at_the_ends = shift(table1, PRUNED, UNPRUNED, more=0.85, less=0)
in_the_middle = shift(ablations, PRUNED, UNPRUNED, more=0.6, less=0.3)
on_birds = shift(studies["cub50"], PRUNED, UNPRUNED, more=0.85, less=0)
assert [one.verdict for one in (at_the_ends, in_the_middle, on_birds)] == ["holds", "holds", "undecided"]
assert peaks(ablations, 10, [*WEAKENINGS, 1]) == [0.3, 0.6]

# %% tags=["remove-cell"]
assert all(
    table1.difference(row(loss, "full"), row(loss, "weak")).clear_sign < 0 for loss in PROTOTYPE_LOSSES
)
assert fresh.done == len(fresh.planned)
faithful = studies["table1-paper"].at(10)
full_leads, weak_leads = (
    faithful.difference(PROPOSAL, row(PRUNED, "weak")),
    faithful.difference(row(UNPRUNED, "weak"), row(UNPRUNED, "full")),
)
as_in_the_paper = shift(faithful, PRUNED, UNPRUNED, more=0.85, less=0)
assert full_leads.verdict == weak_leads.verdict == as_in_the_paper.verdict == "holds"
quote(full_leads=full_leads.mean, weak_leads=weak_leads.mean, as_in_the_paper=as_in_the_paper)
quote(at_the_ends=at_the_ends, in_the_middle=in_the_middle, on_birds=on_birds)

# %% [markdown]
# It does. Under the paper's recipe, pruning moves the balance from weak to full by
# {glue:text}`as_in_the_paper` points. Under `quick`, over all five sizes, it moves it by
# {glue:text}`at_the_ends`. On 50 birds we see no clear shift: {glue:text}`on_birds`.
#
# Under `quick` at 10 per class, the best weakening is 0.3 with pruning and 0.6 without. Going from 0.6 to
# 0.3 gains {glue:text}`in_the_middle` points more with pruning than without.
# We picked 0.3 and 0.6 after seeing the curves, which flatters that interval. So the study `weakening`
# repeats the test on five new seeds, with three predictions that were written into its grid beforehand.


# %% tags=["remove-input"]
def predictions(study):
    return {
        "1. From 0.6 to 0.3 gains more with pruning": shift(study, PRUNED, UNPRUNED, more=0.6, less=0.3),
        "2. So does going from 0.85 to full": shift(study, PRUNED, UNPRUNED, more=0.85, less=0),
        "3. With pruning, 0.3 still beats full": study.difference(weakened(PRUNED, 0.3), PROPOSAL),
    }


outcomes = {f"{shots} per class": predictions(fresh.at(shots)) for shots in (10, 30)}
assert {one.verdict for column in outcomes.values() for one in column.values()} == {"holds"}
assert (peaks(fresh, 10), peaks(fresh, 30)) == ([0.3, 0.6], [0.85, 0.85])
comparison_table("The predictions on weakening, in points of accuracy", outcomes)

# %% tags=["remove-cell"]
main, *_ = outcomes["10 per class"].values()
assert main.interval[0] < 0.1 and main.mean < in_the_middle.mean

# %% [markdown]
# **All three hold at both sizes, but the peak itself moves only at 10 per class.** At that size the first
# prediction, our main one, only just holds. Its effect is smaller in the new seeds than in the old ones. At
# 30 per class pruning flattens the curve, yet 0.85 has the best mean with it and without.
#
# ## Is it the short schedule?
#
# Crowded prototypes may simply take longer to fit, and `quick` stops after 40 epochs. If so, full should
# trail weak on the test images where it trails on its own training images.

# %% tags=["remove-cell"]
gaps = pd.DataFrame(
    {
        metric: [
            table1.at(shots).difference(row(loss, "full"), row(loss, "weak"), metric).mean
            for loss in PROTOTYPE_LOSSES
            for shots in (10, 15, 20, 25, 30)
        ]
        for metric in ("accuracy", "train_accuracy")
    }
)
correlation = gaps["accuracy"].corr(gaps["train_accuracy"])
assert correlation > 0.95 and (gaps["train_accuracy"] < 0).all()

# %% [markdown]
# It does: over the four losses and five sizes, the two gaps have a correlation of
# {glue:text}`correlation:.2f`. To see whether more epochs close them, the study `long` trains for 160. It
# uses three seeds at 30 per class, where full prototypes did worst. Three predictions were written before any
# run. The fourth came after the first seed, but before any longer run of cross-entropy.


# %% tags=["remove-input"]
def narrowing(loss):
    """How much longer training adds to the lead of full prototypes over weak ones."""
    full, weak = row(loss, "full"), row(loss, "weak")
    return long.contrast(plus=[full | LONGER, weak], minus=[weak | LONGER, full])


lead = {
    loss: long.difference(row(loss, "full") | LONGER, row(loss, "weak") | LONGER)
    for loss in (PRUNED, UNPRUNED)
}
over_ce = long.difference(PROPOSAL | LONGER, CROSS_ENTROPY | LONGER)
outcomes = {
    "1. With pruning, full gains on weak": narrowing(PRUNED),
    "2. So it does without pruning": narrowing(UNPRUNED),
    "3. With pruning, full ends ahead of weak": lead[PRUNED],
    "4. It also ends ahead of cross-entropy": over_ce,
}
assert [one.verdict for one in outcomes.values()] == ["holds", "holds", "undecided", "holds"]
assert lead[UNPRUNED].verdict == "fails"
comparison_table("The predictions on longer training, in points of accuracy", {"30 per class": outcomes})

# %% tags=["remove-input"]
trained = [*(row(loss, name) for loss in (PRUNED, UNPRUNED) for name in ("full", "weak")), CROSS_ENTROPY]
shown = [(metric, schedule) for metric in ("accuracy", "hierarchical_cost") for schedule in ({}, LONGER)]
lines = [
    [label(one), *(long.cell(one | schedule, 30, metric) for metric, schedule in shown)] for one in trained
]
headings = ["", "Accuracy at 40 (%)", "At 160", "Cost at 40 (edges)", "At 160"]
Table("After 40 and 160 epochs, at 30 per class", headings, [lines], "Means of three seeds, all in bfloat16.")

# %% tags=["remove-cell"]
seeds = [{"seed": seed} for seed in range(3)]
assert {len(long.runs(one | schedule)) for one in trained for schedule in ({}, LONGER)} == {3}
assert all(long.difference(PROPOSAL | LONGER | one, row(PRUNED, "weak") | LONGER).mean > 0 for one in seeds)
assert all(
    long.difference(one | LONGER, one).clear_sign == (one.get("hierarchy") == "full") for one in trained
)
milder = long.difference(row(PRUNED, "weak") | LONGER, PROPOSAL | LONGER, "mistake_severity")
late_pruning = long.difference(PROPOSAL | LONGER, row(UNPRUNED, "full") | LONGER)
underfit = long.difference(row(PRUNED, "weak") | LONGER, PROPOSAL | LONGER, "train_accuracy")
assert milder.clear_sign == late_pruning.clear_sign == underfit.clear_sign == 1
quote(correlation=correlation, still_behind=-lead[UNPRUNED].mean, milder=milder.mean)
quote(late_pruning=late_pruning, underfit=underfit.mean)

# %% [markdown]
# **The schedule is much of the cause: predictions 1, 2 and 4 hold, and 3 is undecided.** The extra epochs
# lift full prototypes, and add no clear accuracy to weak ones or to cross-entropy. Without pruning, full
# still trails weak by {glue:text}`still_behind:.1f` points. With pruning it is ahead in each of the three
# seeds, though by too little to decide. The paper's recipe, with its 200 epochs, gives the same order. With
# pruning, the mistakes of full prototypes also lie {glue:text}`milder:.2f` edges nearer to the truth than
# those of weak ones.
#
# Fitting is not the whole story, since those full prototypes still get {glue:text}`underfit:.1f` points fewer
# of their training images right. Nor does time replace pruning, which still adds {glue:text}`late_pruning`
# points to them. We retuned no row for the longer schedule, and have not tried it at other sizes, or with
# HPS or HBL.
#
# ## The rivals, trained for as long
#
# **After 160 epochs the paper's method is more accurate than two of three rivals.** It beats `frame`. It also
# beats uniform prototypes in 64 dimensions. It ties with HXE. After 40 epochs it trailed all three. We wrote
# three more predictions before any longer run of these rivals.

# %% tags=["remove-input"]
UNIFORM = row(PRUNED, "uniform")
rivals = long.joined(studies["baselines"]).at(30)  # It has the 40-epoch runs of frame and HXE.
outcomes = {
    "5. With pruning, full ends ahead of uniform": long.difference(PROPOSAL | LONGER, UNIFORM | LONGER),
    "6. Frame ends ahead of HXE": long.difference(FRAME | LONGER, HXE | LONGER),
    "7. With pruning, full gains on HXE": rivals.contrast(
        plus=[PROPOSAL | LONGER, HXE], minus=[HXE | LONGER, PROPOSAL]
    ),
}
assert [one.verdict for one in outcomes.values()] == ["holds", "undecided", "undecided"]
assert {run["precision"] for one in outcomes.values() for run in one.runs} == {"bfloat16"}
comparison_table("The predictions on the rivals, in points of accuracy", {"30 per class": outcomes})

# %% tags=["remove-input"]
ends = {
    heading: {
        minus(PROPOSAL, one): long.difference(PROPOSAL | LONGER, one | LONGER, metric)
        for one in (UNIFORM, FRAME, HXE)
    }
    for heading, metric in MEASURES.items()
}
signs = [[one.clear_sign for one in column.values()] for column in ends.values()]
assert signs == [[1, 1, 0], [-1, -1, -1], [-1, -1, 0]]
comparison_table("After 160 epochs, at 30 per class", ends)

# %% tags=["remove-cell"]
assert long.done == len(long.planned)
at_forty = table1.joined(studies["baselines"]).at(30)
assert all(at_forty.difference(PROPOSAL, one).clear_sign == -1 for one in (UNIFORM, FRAME, HXE))
for seed in seeds:
    assert long.difference(FRAME | LONGER | seed, HXE | LONGER).mean < 0
    assert rivals.contrast([PROPOSAL | LONGER | seed, HXE], [HXE | LONGER, PROPOSAL]).mean > 0
    assert rivals.difference(FRAME | LONGER | seed, FRAME).mean < 0
frame_change, over_short_frame = (rivals.difference(one | LONGER, FRAME) for one in (FRAME, PROPOSAL))
assert frame_change.clear_sign == over_short_frame.clear_sign == 0
quote(frame_change=frame_change, over_short_frame=over_short_frame)

# %% [markdown]
# **Prediction 5 holds, and 6 and 7 are undecided.** The paper's method gains on HXE in each seed, by amounts
# that vary too much to decide. Against our prediction, `frame` ends behind HXE in each seed. The second table
# also has what we did not predict: the method's lead over `frame`, and mistakes that are milder than all
# three rivals'.
#
# The extra epochs do not help `frame`, whose accuracy changes by {glue:text}`frame_change` points. Against
# `frame` after only 40 epochs, the paper's method after 160 has no clear lead: {glue:text}`over_short_frame`.
#
# Two things limit these comparisons. Uniform prototypes [gain much from 99
# dimensions](beyond.py#what-the-tree-adds) at 10 per class, and we have not trained those for longer. And the
# rivals' longer runs are in [emulated bfloat16](../book/manual/performance.md#bfloat16-on-a-cpu-without-it),
# while the paper's method and the 40-epoch runs in these differences are in native bfloat16. We expect that
# to matter no more than another random start, but no stored run measures it.

# %% [markdown]
# ## Kinship against crowding
#
# To separate the two, deal the same full prototypes to the classes at random. Every angle stays, so the
# crowding stays, but neighbours are no longer relatives.

# %% tags=["remove-input"]
parts = {}
for loss in (UNPRUNED, PRUNED, "HBL"):
    true, shuffled, uniform = row(loss, "full"), row(loss, "full", shuffle_tree=True), row(loss, "uniform")
    study = ablations.joined(table1.at(10))  # HBL's uniform row is in table1.
    parts[loss] = {
        "Crowding: shuffled minus uniform": study.difference(shuffled, uniform),
        "Kinship: true minus shuffled": study.difference(true, shuffled),
    }
    assert [one.clear_sign for one in parts[loss].values()] == [-1, 1]
comparison_table("The two effects of full prototypes, in points of accuracy", parts)

# %% tags=["remove-cell"]
on_shuffled = ablations.difference(*(row(loss, "full", shuffle_tree=True) for loss in (PRUNED, UNPRUNED)))
on_true = ablations.difference(row(PRUNED, "full"), row(UNPRUNED, "full"))
assert on_shuffled.verdict == "holds" and on_shuffled.mean > on_true.mean
net = table1.difference(row(UNPRUNED, "full"), row(UNPRUNED, "uniform")).by_shots
assert (net[10].clear_sign, net[30].clear_sign) == (0, -1)

# %% tags=["remove-cell"]
price, kinship = (one.mean for one in parts[UNPRUNED].values())
pruned_price, pruned_kinship = (one.mean for one in parts[PRUNED].values())
assert pruned_price < 0 < pruned_price + pruned_kinship
quote(price=-price, kinship=kinship, net=-net[30].mean, on_shuffled=on_shuffled, on_true=on_true)
quote(pruned_price=-pruned_price, pruned_net=pruned_price + pruned_kinship)

# %% [markdown]
# Without pruning, crowding costs {glue:text}`price:.1f` points, and kinship wins {glue:text}`kinship:.1f`
# back. The first figure is the price of crowding *strangers*, so it includes any harm that a wrong tree does.
# We have no shuffled runs with more images, but at 30 per class the two add up to a loss of
# {glue:text}`net:.1f`.
#
# **Pruning works on the crowding.** If it worked by contrasting relatives, it would do nothing on a shuffled
# tree. Yet there it gains {glue:text}`on_shuffled` points, against {glue:text}`on_true` on the true tree.
# It parts prototypes that are close, whether or not their classes are related.
#
# ## How pruning does it
#
# Take the scores $s_j$ of an image of class $k$, and let $q_j$ be their softmax over the classes that the
# loss keeps. Then $\partial L / \partial s_j = q_j$ for each wrong class $j$ that is kept. The embedding is
# pulled towards its own prototype, and pushed from each other one in proportion to $q_j$.
#
# The scores are cosines, so at temperature 1 no $q_j$ can be more than $e^2$ times another. The push is
# spread thinly over all the classes, and little is left for the nearest. Pruning drops the distant classes,
# and a low temperature starves them {cite:p}`wang2021`. We can measure that without training, for images that
# sit exactly on their own prototypes.

# %% tags=["remove-cell"]
cost = hproto.Taxonomy.load("cifar100").cost_matrix()
full, classes = hproto.learn_prototypes(cost, "full"), torch.arange(100)
variants = {"no pruning": (0, 1), "pruning at 1/K": (0.01, 1), "no pruning, temperature 0.2": (0, 0.2)}
push = pd.DataFrame(
    {
        name: pruning_by_distance(full, classes, full, cost, gamma, temperature)["gradient_share"]
        for name, (gamma, temperature) in variants.items()
    }
)
assert push.loc[2].is_monotonic_increasing  # Siblings are 2 edges apart.

# %% tags=["remove-input"]
bars = (100 * push).melt(ignore_index=False).reset_index()
axes = sns.barplot(bars, x="index", y="value", hue="variable", palette=[PALETTE[n] for n in (7, 4, 9)])
axes.set(xlabel="tree distance from the true class (edges)", ylabel="share of the push (%)")
axes.legend(title=None, frameon=False)
plt.show()
quote(**dict(zip(("plain", "aimed", "cooled"), 100 * push.loc[2], strict=True)))

# %% [markdown] tags=["caption"]
# Where the gradient on the wrong scores goes, with full CIFAR-100 prototypes. No network is involved.
# <!-- alt: Bars of the share of the gradient at each tree distance, with and without pruning. -->

# %% [markdown]
# The four siblings get {glue:text}`plain:.0f`% of the push without pruning, {glue:text}`aimed:.0f`% with it,
# and {glue:text}`cooled:.0f`% at temperature 0.2. Every run records the same share for its real embeddings.
# And if aim is what counts, a temperature should do pruning's job.

# %% tags=["remove-cell"]
share = {loss: ablations.mean(row(loss, "full"), 10, "gradient_share_d2") for loss in (UNPRUNED, PRUNED)}
cool = {loss: row(loss, "full", temperature=0.2) for loss in (UNPRUNED, PRUNED)}
from_cooling = ablations.difference(cool[UNPRUNED], row(UNPRUNED, "full"))
left_to_pruning = ablations.difference(cool[PRUNED], cool[UNPRUNED])
too_cold = ablations.difference(row(PRUNED, "full", temperature=0.1), PROPOSAL)
assert share[PRUNED] > 2 * share[UNPRUNED]
assert [one.verdict for one in (from_cooling, left_to_pruning, too_cold)] == ["holds", "undecided", "fails"]

# %% tags=["remove-cell"]
quote(real_plain=100 * share[UNPRUNED], real_aimed=100 * share[PRUNED], from_cooling=from_cooling)
quote(left_to_pruning=left_to_pruning, too_cold=-too_cold.mean)

# %% [markdown]
# **Both come true.** In real training, pruning raises the siblings' share from {glue:text}`real_plain:.0f`%
# to {glue:text}`real_aimed:.0f`%. A temperature of 0.2 lifts the unpruned loss by {glue:text}`from_cooling`
# points, about what pruning does, and adding pruning to it gives no clear gain:
# {glue:text}`left_to_pruning`. The aim can also be too sharp. At 0.1, the pruned loss loses
# {glue:text}`too_cold:.2f` points.
#
# ## And HBL?
#
# The paper finds that HBL also prefers full prototypes to weak ones. Our runs
# {ref}`only partly support that <claim-3>`. They do show that, under `quick`, full prototypes harm HBL far
# less than they harm HPS.
#
# Both losses look only at the true class, so neither has a push to aim. We compare their *pull*: how steeply
# each loss falls as the angle to the prototype closes. The embedding has the length that HBL likes best.

# %% tags=["remove-cell"]
hbl_shift = shift(table1, "HBL", "HPS", more=0.85, less=0)
hbl_lead = faithful.difference(row("HBL", "full"), row("HBL", "weak"))
assert hbl_shift.verdict == hbl_lead.verdict == "holds" and hbl_lead.count == 5

# %% tags=["hide-input"]
angles = torch.linspace(0.5, 89.5, 90, dtype=torch.float64).deg2rad().requires_grad_()
axis = torch.eye(full.shape[1], dtype=torch.float64)
directions = angles.cos()[:, None] * axis[0] + angles.sin()[:, None] * axis[1]
true_class = torch.zeros(len(angles), dtype=torch.long)

lengths = torch.full((len(angles), 1), 0.1, dtype=torch.float64, requires_grad=True)
for _ in range(100):
    loss = hproto.busemann_loss(lengths * directions.detach(), true_class, axis[:1])
    lengths = lengths - 0.05 * len(angles) * torch.autograd.grad(loss, lengths)[0]

pulls = {}
for name, function in {"HPS": hproto.hps_loss, "HBL": hproto.busemann_loss}.items():
    loss = function(lengths.detach() * directions, true_class, axis[:1])
    pulls[name] = torch.autograd.grad(loss, angles, retain_graph=True)[0]

# %% tags=["remove-input"]
degrees = angles.detach().rad2deg()
border = math.degrees(math.acos(hproto.uniform_loss(full))) / 2
figure, axes = plt.subplots(figsize=(6, 3))
for (name, pull), colour, dashes in zip(pulls.items(), (PALETTE[3], PALETTE[0]), ("--", "-"), strict=True):
    axes.plot(degrees, 100 * pull / pull.max(), dashes, color=colour, label=name)
axes.axvline(border, color="grey", linestyle=":", label="halfway to a sibling")
axes.set(xlabel="angle from the true prototype (degrees)", ylabel="pull (% of its largest)", xlim=(0, 90))
figure.legend(loc="outside lower center", ncols=3, frameon=False)
plt.show()
there = {
    name: float(100 * pull[(degrees - border).abs().argmin()] / pull.max()) for name, pull in pulls.items()
}
radius = float(lengths.detach().tanh().max())
assert there["HPS"] < 5 < there["HBL"] and math.isclose(radius, 1 / (0.1 * full.shape[1]), abs_tol=1e-3)
quote(border=border, radius=radius, hbl_shift=hbl_shift, **there)

# %% [markdown] tags=["caption"]
# The slope of each loss by the angle to the true prototype.
# <!-- alt: The pull of HPS fades quickly near the prototype, while that of HBL fades slowly. -->

# %% [markdown]
# Against HPS, HBL moves the balance towards full by {glue:text}`hbl_shift` points. With full prototypes, an
# embedding can stray {glue:text}`border:.0f`° before it is as near a sibling. There HPS pulls with
# {glue:text}`HPS:.0f`% of its largest pull, and HBL with {glue:text}`HBL:.0f`%. So HPS lets go before
# siblings are told apart.
#
# That cannot be the whole story, since cHPS 0 keeps pulling too, and it prefers weak prototypes.
#
# The authors guess instead that hyperbolic space suits trees {cite:p}`sarkar2011`. But with the penalty used
# here, HBL's best point is never farther than {glue:text}`radius:.2f` from the centre of the unit ball, where
# that space is nearly flat. Both remarks come from the formulas, and no run of ours tests them.
#
# ## The other settings
#
# **Of the changes in this table, a little weakening helps most, and a threshold above chance ruins the
# training.** Each row differs from the paper's method, *cHPS 1/K, full*, in the way that it names.

# %% tags=["remove-input"]
changed = [
    *(weakened(PRUNED, amount) for amount in (0.3, 0.6, 0.85, 1)),
    *(PROPOSAL | {"gamma": gamma} for gamma in (0, "0.8/K", "1.2/K", "2/K")),
    *(PROPOSAL | {"temperature": temperature} for temperature in (0.2, 0.1)),
    PROPOSAL | {"distance": "euclidean"},
    *(row("HBL", name) for name in ("full", "weak")),
    CROSS_ENTROPY,
]
accuracy, mistakes = (
    {label(one): ablations.difference(one, PROPOSAL, metric) for one in changed}
    for metric in ("accuracy", "hierarchical_cost")
)
best = max(accuracy, key=lambda name: accuracy[name].mean)
assert best == "cHPS 1/K, weak, weakening 0.3" and accuracy[best].verdict == "holds"
comparison_table(
    "Each row minus the paper's method", {"Accuracy (points)": accuracy, "Cost (edges)": mistakes}
)

# %% tags=["remove-cell"]
stalled = [run for gamma in ("1.2/K", "1.5/K", "2/K") for run in ablations.runs(PROPOSAL | {"gamma": gamma})]
assert all(run["train_loss"] < 0.05 and run["accuracy"] < 3 for run in stalled)
assert mistakes[best].clear_sign < 1 and accuracy["cHPS 1/K, full, distance euclidean"].verdict == "fails"
quote(stalled=max(run["accuracy"] for run in stalled))

# %% [markdown]
# Above chance, a network can satisfy Eq. 3 without classifying: it makes all classes about equally likely,
# and every rival is pruned. From 1.2/K on, the training loss ended almost at zero, and no run passed
# {glue:text}`stalled:.1f`%, where guessing gives 1%.
#
# ## Advice
#
# For everyday photos, [start from a pretrained network](own_data.py), which is far ahead of anything here.
# From scratch, [the recipe matters most](beyond.py), and then `hierarchy: frame`, for the recipe's own number
# of epochs. Try `loss: hxe` too, since `frame` has no clear lead over HXE [on plankton](beyond.py#plankton)
# or [after long training](#the-rivals-trained-for-as-long).
#
# Under the paper's recipe, keep its prototypes full. Under `quick`, weaken them a little at 10 per class. At
# 30, weaken them to 0.85, which costs no time. Or keep them full and train four times as long, which gives
# the lower hierarchical cost. Keep `gamma` at 1/K.
#
# The table compares the faster choices. [Beyond the paper](beyond.py#the-recipes) adds the slower `mixed`
# recipes.

# %% tags=["remove-input"]
choices = [
    *(FRAME | {"recipe": recipe} for recipe in ("ensemble", "strong")),
    *(FRAME, HXE, weakened(PRUNED, 0.3), row(PRUNED, "weak"), PROPOSAL | LONGER, row(UNPRUNED, "full")),
]
advice = {f"{one.get('recipe', 'quick')}: {label(one)}": one for one in choices}
known = table1.joined(fresh).joined(long).joined(studies["baselines"]).joined(studies["record"])
gains = {
    f"{shots} per class": {
        name: known.at(shots).difference(one, PROPOSAL)
        for name, one in advice.items()
        if known.at(shots).runs(one)
    }
    for shots in (10, 30)
}
for column, weakening in zip(gains.values(), (", weakening 0.3", ""), strict=True):
    assert sorted(column, key=lambda name: -column[name].mean)[:3] == list(advice)[:3]
    assert column[f"quick: cHPS 1/K, weak{weakening}"].verdict == "holds"
    assert column["quick: cHPS 0, full"].verdict == "fails"
assert gains["30 per class"]["quick: cHPS 1/K, full, epochs 160"].verdict == "holds"
assert long.difference(PROPOSAL | LONGER, row(PRUNED, "weak"), "hierarchical_cost").clear_sign < 0
assert studies["controls"].difference(PROPOSAL | {"dim": 99}, NO_TREE).mean < 0
assert studies["plankton"].difference(PLANKTON_FRAME | AS_ON_CIFAR, HXE | AS_ON_CIFAR).clear_sign == 0
minutes = training_minutes()
times = ", ".join(f"{name} {minutes[name]:.0f}" for name in ("quick", "strong", "ensemble"))
note = f"Minutes on one core, at 10 per class: {times}. Some pairs compare bfloat16 with float32."
comparison_table("Points of accuracy gained over the paper's method under quick", gains, note)

# %% [markdown]
# If you doubt your tree, compare it with `hierarchy: uniform` at the same `dim`. At 10 per class and in 64
# dimensions, full prototypes from a random tree lose {glue:text}`pruned_price:.1f` points to uniform ones,
# and those from the true tree gain {glue:text}`pruned_net:.1f`. In 99 dimensions
# [that gain is gone](beyond.py#what-the-tree-adds).
#
# These figures come from CIFAR-100 alone, and the best of several rows is always flattered. On your own
# classes, compare the few rows that matter with `evaluation: validation`, and keep the test images for the
# end.
