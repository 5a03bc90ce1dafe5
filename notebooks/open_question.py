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
# In the tables of {cite:t}`fonio2023`, two losses do best with weak prototypes, while the pruned loss and HBL
# lean to full ones. The authors leave open why. This chapter proposes an answer from the geometry, derives
# what should follow from it, and checks that against the stored runs. It ends with advice on settings.
#
# Our runs here use the `quick` recipe, and verdicts follow the rule in
# [The claims](claims.py#how-a-verdict-is-reached). We measure the pattern at every size, and test the answer
# on CIFAR-100 with the fewest images.

# %% tags=["parameters", "remove-cell"]
results = None  # a folder of studies; by default the book's own, book/results
shots = 10  # the size at which the answer is tested; the ablations have no other
temperature = 0.2  # the one that is tested against pruning

# %% tags=["remove-input"]
import math
from dataclasses import replace

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
import torch
from IPython.display import Markdown, display
from myst_nb import glue

import hproto
from hproto.figures import HIERARCHY_COLOURS, PALETTE, use_style
from hproto.markup import Cell, Table
from hproto.metrics import pruning_by_distance
from hproto.result_plots import interval_plot
from hproto.result_tables import signed
from hproto.studies import (
    CROSS_ENTROPY,
    DATASET_NAMES,
    DIFFERENCE_NOTE,
    FAILS,
    HOLDS,
    PAPERS_COLUMNS,
    PROPOSAL,
    PROTOTYPE_LOSSES,
    ROWS,
    UNDECIDED,
    UNMEASURED,
    chps,
    counted,
    difference_cell,
    explain_dashes,
    joint_verdict,
    label,
    listed,
    load_studies,
    printed_difference,
    progress_table,
    verdict,
)

use_style()
studies = load_studies(results)
every_size = studies["table1"]
patterned = [studies[name] for name in ("table1", "cub50") if name in studies]
sources = [every_size, studies["ablations"]]
pooled = {run["run_id"]: run for source in sources for run in source.rows if run["shots"] == shots}
study = replace(studies["ablations"], rows=list(pooled.values()))
basis = f"{study.basis}, {shots} per class"
findings = {}


def check(statement, plus, minus, what, metric="accuracy", source=study):
    """A line of a list: the verdict on a statement, which holds if the contrast is positive."""
    found = source.contrast(plus, minus, metric)
    findings[statement] = verdict(found)
    return f"- {statement}: **{verdict(found)}**." + (f" {what} {found}." if found else "")


def show_list(*lines):
    display(Markdown("\n".join(lines)))


progress_table([*patterned, studies["ablations"]])

# %% [markdown]
# ## Is there something to explain?
#
# First, the pattern itself. A positive difference favours the full hierarchy.

# %% tags=["remove-input"]
lines, balances = [], {}
for name, loss in PROTOTYPE_LOSSES.items():
    pair = (loss | {"hierarchy": "full"}, loss | {"hierarchy": "weak"})
    theirs = [signed(printed_difference(dataset, *pair)) for dataset in ("cifar100", "cub200")]
    balances[name] = every_size.difference(*pair)
    lines.append([name, *theirs, *(difference_cell(source.difference(*pair)) for source in patterned)])
header = ["Loss", *PAPERS_COLUMNS, *(Cell("Ours", aside=source.basis) for source in patterned)]
note = f"The paper's are means over its columns. {DIFFERENCE_NOTE}"
display(explain_dashes(Table("Full minus weak: points of accuracy", header, [lines], note)))
if turned := [name for name in ("cHPS 1/K", "HBL") if verdict(balances[name]) == FAILS]:
    lost = f"The paper's preference for full does not appear in our CIFAR-100 runs of {listed(turned)}"
    display(Markdown(f"**{lost}:** weak is clearly ahead."))

# %% [markdown]
# Which hierarchy is ahead may depend on the recipe. The sharper question is whether a change of loss *moves*
# the balance towards full. That is a difference of two differences, again taken seed by seed.


# %% tags=["remove-input"]
def shift(first, second):
    """The rows whose contrast is full minus weak under one loss, less the same under another."""
    full, weak = {"hierarchy": "full"}, {"hierarchy": "weak"}
    return [first | full, second | weak], [first | weak, second | full]


pruned, unpruned, hps, hbl = PROTOTYPE_LOSSES.values()
PRUNING_SHIFTS = "Pruning moves the balance towards full"
SHIFTS = {
    PRUNING_SHIFTS: (pruned, unpruned),
    "HBL leans to full more than HPS does": (hbl, hps),
    "HBL leans to full more than cHPS 0 does": (hbl, unpruned),
}
for source in patterned:
    where = "" if source is every_size else " on birds"
    show_list(
        f"**{DATASET_NAMES[source.dataset]}**\n",
        *(
            check(statement + where, *shift(*losses), "The shift in points is", source=source)
            for statement, losses in SHIFTS.items()
        ),
    )

# %% [markdown]
# Crowded prototypes may simply take longer to fit, and `quick` is a short schedule. If a row with full
# prototypes is behind on its own training images, part of its deficit may be the recipe's. Longer training
# could then change the order. None of our `quick` runs tests that.

# %% tags=["remove-input"]
even = every_size.evened()
sizes = sorted({run["shots"] for run in even.rows})


def fit(loss, at):
    full, weak = (even.mean(loss | {"hierarchy": name}, at, "train_accuracy") for name in ("full", "weak"))
    return Cell(f"{full.mean:.0f}", aside=f"weak {weak.mean:.0f}") if full and weak else "–"


if sizes:
    lines = [[f"{name}, full", *(fit(loss, at) for at in sizes)] for name, loss in PROTOTYPE_LOSSES.items()]
    note = "On the augmented training images of the last epoch; means over seeds."
    header = ["Images per class", *map(str, sizes)]
    display(Table(f"Training accuracy (%): {every_size.basis}", header, [lines], note))

# %% [markdown]
# ## Where the push goes
#
# Take the scores $s_j$ of an image of class $k$, and let $q_j$ be their softmax over the classes that the
# loss keeps. Then $\partial L / \partial s_j = q_j$ for each wrong class $j$ that is kept. The embedding is
# pulled towards its own prototype, and pushed from each other one in proportion to $q_j$.
#
# The scores are cosines, so at temperature 1 no $q_j$ can be more than $e^2$ times another. The push is
# spread thinly over all the classes, and most classes are distant ones. Little is left for the siblings,
# which full prototypes have made the hardest to tell apart. Pruning drops the distant classes, and a low
# temperature starves them {cite:p}`wang2021`.
#
# We can measure that without training. Suppose every image sat exactly on its own prototype.

# %%
cost = hproto.Taxonomy.load("cifar100").cost_matrix()
classes = torch.arange(len(cost))
placed = {
    "full": hproto.learn_prototypes(cost, "full"),
    "weak": hproto.learn_prototypes(cost, "weak"),
}
variants = {  # gamma and temperature
    "no pruning": (0, 1),
    "pruning at 1/K": (1 / len(cost), 1),
    f"no pruning, temperature {temperature}": (0, temperature),
}
ideal = {}
for hierarchy, prototypes in placed.items():
    for name, variant in variants.items():
        inputs = (prototypes, classes, prototypes, cost, *variant)
        ideal[hierarchy, name] = pruning_by_distance(*inputs)

# %% tags=["remove-input"]
available = ideal["full", "no pruning"]["survivors"]  # the wrong classes at each tree distance
nearest = min(available)
DISTANCE = "tree distance from the true class (edges)"

figure, panels = plt.subplots(1, 2, figsize=(7, 3.3), sharey=True)
for axes, hierarchy in zip(panels, placed, strict=True):
    shares = pd.DataFrame({name: ideal[hierarchy, name]["gradient_share"] for name in variants})
    shares = (100 * shares).melt(ignore_index=False).reset_index()
    colours = [PALETTE[7], PALETTE[4], PALETTE[9]]
    sns.barplot(shares, x="index", y="value", hue="variable", palette=colours, errorbar=None, ax=axes)
    axes.set(title=f"{hierarchy} prototypes", xlabel="tree distance (edges)", ylabel="share of the push (%)")
    axes.get_legend().remove()
figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
plt.show()

# %% [markdown] tags=["caption"]
# Where the gradient on the wrong scores goes, for an image on its own CIFAR-100 prototype. No network is
# involved.
# <!-- alt: Bars of the share of the gradient at each tree distance, for full and for weak prototypes. -->

# %% tags=["remove-cell"]
for (hierarchy, name), found in ideal.items():
    glue(f"{hierarchy}_{list(variants).index(name)}", 100 * found["gradient_share"][nearest], display=False)
glue("siblings", available[nearest], display=False)
glue("wrong", len(cost) - 1, display=False)
glue("temperature", temperature, display=False)

# %% [markdown]
# A class has {glue:text}`siblings:.0f` siblings among {glue:text}`wrong` wrong classes. With full prototypes
# they get {glue:text}`full_0:.0f`% of the push without pruning, {glue:text}`full_1:.0f`% with it, and
# {glue:text}`full_2:.0f`% at temperature {glue:text}`temperature`. With weak prototypes the three shares are
# {glue:text}`weak_0:.0f`%, {glue:text}`weak_1:.0f`% and {glue:text}`weak_2:.0f`%.
#
# This suggests an answer. **Full prototypes help by telling the network which classes are alike, and hurt by
# crowding siblings. A loss that aims its push at the nearest prototypes keeps the help and repairs some of
# the harm. Weak prototypes repair it by giving up part of the tree.** If that is right, three things follow:
#
# 1. In real training too, pruning moves the push towards siblings, and does so more with full prototypes.
# 2. A low temperature does the same job, and leaves pruning less to add.
# 3. The tree's meaning matters, and not only its shape.
#
# ## Test 1: what survives in real training
#
# Real embeddings do not sit on their prototypes. So every run records, for its training images, which wrong
# prototypes stayed in the loss and what share of the gradient each tree distance got.

# %% tags=["remove-input"]
recorded = pd.DataFrame(
    {
        "prototypes": hierarchy,
        "loss": name,
        DISTANCE: distance,
        "wrong prototypes kept (%)": 100 * run.get(f"survivors_d{distance}", math.nan) / count,
        "share of the push (%)": 100 * run.get(f"gradient_share_d{distance}", math.nan),
    }
    for hierarchy in ("full", "weak", "uniform")
    for name in ("cHPS 1/K", "cHPS 0")
    for run in study.runs(PROTOTYPE_LOSSES[name] | {"hierarchy": hierarchy})
    for distance, count in available.items()
).dropna()
if len(recorded):
    figure, panels = plt.subplots(1, 2, figsize=(7, 3.3))
    options = {"hue": "prototypes", "palette": HIERARCHY_COLOURS, "style": "loss", "markers": True}
    for axes, measure in zip(panels, recorded.columns[-2:], strict=True):
        sns.lineplot(
            recorded, x=DISTANCE, y=measure, errorbar="sd", legend=axes is panels[1], ax=axes, **options
        )
        axes.set(xticks=list(available), ylim=(0, None), xlabel="tree distance (edges)")
    sns.move_legend(panels[1], "upper left", bbox_to_anchor=(1, 1), frameon=False)
    figure.suptitle(basis, fontsize="medium")
    plt.show()

# %% [markdown] tags=["caption"]
# What the loss kept and where its gradient went, as means over all epochs. Bands are one standard deviation
# over seeds. The zigzag on the right follows the number of classes at each distance.
# <!-- alt: Surviving prototypes and gradient share against tree distance, with and without pruning. -->

# %% tags=["remove-input"]
SHARE = "siblings' share (%)"
for run in study.rows:
    run[SHARE] = 100 * run.get(f"gradient_share_d{nearest}", math.nan)
if len(recorded) and len(own := recorded.query("prototypes == 'full' and loss == 'cHPS 1/K'")):
    kept = own.groupby(DISTANCE)["wrong prototypes kept (%)"].mean()
    display(
        Markdown(
            f"With full prototypes, pruning kept {kept.iloc[0]:.0f}% of an image's siblings, and "
            f"{kept.iloc[-1]:.0f}% of the classes farthest from it in the tree."
        )
    )
AIMED = ["Pruning sends more of the push to siblings", "It does so more with full prototypes than with weak"]
show_list(
    check(AIMED[0], [PROPOSAL], [chps(0, "full")], "Their share changes, in points, by", SHARE),
    check(AIMED[1], *shift(pruned, unpruned), "The two changes differ by", SHARE),
)

# %% [markdown]
# ## Test 2: does a temperature do the same job?
#
# Test 1 describes the gradient, but cannot show that this is what changes accuracy. A temperature aims the
# push by another means. If aim is what counts, it should lift the unpruned loss, favour full prototypes, and
# take away some of what pruning adds.

# %% tags=["remove-input"]
cool = {"temperature": temperature}
SAME_JOB = [
    f"Temperature {temperature} helps the unpruned loss with full prototypes",
    "It moves the balance towards full",
    "It leaves pruning less to add",
]
show_list(
    check(SAME_JOB[0], [chps(0, "full") | cool], [chps(0, "full")], "Accuracy changes, in points, by"),
    check(SAME_JOB[1], *shift(unpruned | cool, unpruned), "The shift in points is"),
    check(
        SAME_JOB[2],
        [PROPOSAL, chps(0, "full") | cool],
        [chps(0, "full"), PROPOSAL | cool],
        "Pruning's gain at temperature 1, less its gain at the lower one, is",
    ),
)
temperatures = sorted({run.temperature for run in study.planned if run.temperature}, reverse=True)
for value in (value for value in temperatures if value < temperature):
    cooler = [chps(0, "full", temperature=value)], [chps(0, "full") | cool]
    if change := study.contrast(*cooler, "accuracy"):
        text = f"Going on down to {value:g} changes the unpruned loss's accuracy by {change}."
        if change.verdict == FAILS:
            text += " So a sharper aim is not always a better one."
        display(Markdown(text))
gains = {
    f"temperature {value:g}": {
        name: found.overall
        for name in placed
        if (found := study.difference(*(chps(gamma, name, temperature=value) for gamma in ("1/K", 0))))
    }
    for value in temperatures
}

# %% tags=["remove-input"]
if sum(map(bool, gains.values())) > 1:
    interval_plot(gains, "accuracy with pruning minus without (points)", basis)
    plt.show()

# %% [markdown] tags=["caption"]
# What pruning adds at each temperature, for full and weak prototypes, with 95% intervals.
# <!-- alt: The paired gain in accuracy from pruning, at each temperature. -->

# %% [markdown]
# ## Test 3: meaning or shape?
#
# Deal the same full prototypes to the classes at random. Every angle between prototypes stays, but neighbours
# are no longer relatives. If accuracy does not drop, the tree's meaning was not what helped. A drop alone
# says little, though, because a wrong tree may do harm. What the true tree is worth shows against uniform
# prototypes.

# %% tags=["remove-input"]
MEANING = {
    f"The true tree beats the shuffled one under {name}": name for name in ("cHPS 1/K", "cHPS 0", "HBL")
}
show_list(
    *(
        check(statement, [row], [row | {"shuffle_tree": True}], "The difference in points is")
        for statement, name in MEANING.items()
        for row in [PROTOTYPE_LOSSES[name] | {"hierarchy": "full"}]
    )
)
trees = {"True tree": {"hierarchy": "full"}, "Shuffled tree": {"hierarchy": "full", "shuffle_tree": True}}
lines = [
    [name, *(difference_cell(study.difference(loss | tree, uniform)) for tree in trees.values())]
    for name in MEANING.values()
    for loss in [PROTOTYPE_LOSSES[name]]
    for uniform in [loss | {"hierarchy": "uniform"}]
]
title = f"Full minus uniform, in points of accuracy: {basis}"
explain_dashes(Table(title, ["Loss", *trees], [lines], DIFFERENCE_NOTE))

# %% [markdown]
# The shuffled tree also separates two readings of what pruning does. If it works by contrasting relatives,
# it should not help there. If it works by parting crowded prototypes, related or not, it should.

# %% tags=["remove-input"]
CROWDING = "Pruning helps on the shuffled tree too"
shuffled = [[loss | trees["Shuffled tree"]] for loss in (pruned, unpruned)]
show_list(check(CROWDING, *shuffled, "Accuracy changes, in points, by"))

# %% [markdown]
# ## And HBL?
#
# HBL looks only at the true class's prototype. It has no push to aim, so the answer above cannot be HBL's.
# But we can compare its *pull* with that of HPS, the other loss that only pulls. For each angle from the
# prototype, give the embedding the length that HBL likes best, and see how steeply each loss falls as the
# angle closes.

# %% tags=["hide-input"]
angles = torch.linspace(0.5, 89.5, 90, dtype=torch.float64).deg2rad().requires_grad_()
axis = torch.eye(placed["full"].shape[1], dtype=torch.float64)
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
border = math.degrees(math.acos(hproto.uniform_loss(placed["full"]))) / 2
figure, axes = plt.subplots(figsize=(6, 3))
for (name, pull), colour, dashes in zip(pulls.items(), (PALETTE[3], PALETTE[0]), ("--", "-"), strict=True):
    axes.plot(degrees, 100 * pull / pull.max(), dashes, color=colour, label=name)
    glue(f"pull_{name}", float(100 * pull[(degrees - border).abs().argmin()] / pull.max()), display=False)
axes.axvline(border, color="grey", linestyle=":", label="halfway to a sibling")
axes.set(
    xlabel="angle from the true prototype (degrees)", ylabel="pull (% of its largest here)", xlim=(0, 90)
)
figure.legend(loc="outside lower center", ncols=3, frameon=False)
plt.show()
glue("border", border, display=False)
glue("radius", float(lengths.detach().tanh().max()), display=False)

# %% [markdown] tags=["caption"]
# The slope of each loss by the angle to the true prototype. HBL is at its best length for each angle.
# <!-- alt: The pull of HPS fades quickly near the prototype, while that of HBL fades slowly. -->

# %% [markdown]
# With full prototypes, an embedding can stray {glue:text}`border:.0f`° before it is as near a sibling. There
# HPS pulls with {glue:text}`pull_HPS:.0f`% of its largest pull, and HBL with {glue:text}`pull_HBL:.0f`%. HPS
# all but lets go before siblings are told apart, which would make crowding cost it more. That cannot be the
# whole story, since cHPS 0 keeps pulling too, and in the paper it prefers weak prototypes.
#
# The same calculation bears on the authors' guess that hyperbolic space suits trees {cite:p}`sarkar2011`.
# With the penalty used here, HBL's best point is never farther than {glue:text}`radius:.2f` from the centre
# of the unit ball, where that space is nearly flat. Both remarks come from the formulas. No run of ours tests
# them.
#
# ## What the tests say

# %% tags=["remove-input"]
tests = {
    "Pruning aims the push at siblings": joint_verdict(findings[name] for name in AIMED),
    "A temperature does the same job": joint_verdict(findings[name] for name in SAME_JOB),
    "The tree's meaning helps the pruned loss": joint_verdict(
        [findings[next(iter(MEANING))], verdict(study.difference(PROPOSAL, chps("1/K", "uniform")))]
    ),
}
pattern = {
    HOLDS: "Over all sizes on CIFAR-100, pruning moves the balance towards full, as in the paper.",
    FAILS: "Over all sizes on CIFAR-100, pruning moves the balance away from full, unlike in the paper.",
    UNDECIDED: "Our runs do not settle whether pruning favours the full hierarchy under this recipe.",
    UNMEASURED: "Whether pruning favours the full hierarchy under this recipe is not yet measured.",
}[findings[PRUNING_SHIFTS]]
answer = {
    HOLDS: "All three predictions hold. That supports the proposed answer, on one dataset and one size.",
    FAILS: "A prediction fails, so the proposed answer is wrong or incomplete.",
    UNDECIDED: "No prediction fails, but not all are confirmed. The proposed answer remains a hypothesis.",
    UNMEASURED: "No prediction has been tested, so the proposed answer is only a hypothesis.",
}[joint_verdict(tests.values())]
display(Table(f"The three predictions: {basis}", ["Prediction", "Verdict"], [list(tests.items())]))
Markdown(f"{pattern} {answer}")

# %% [markdown]
# ## The other settings
#
# The ablation study also moves the threshold to either side of chance, stops the weak stage earlier, and
# changes the distance in Eq. 2. Each row below differs from the default, *cHPS 1/K, full*, in the way that it
# names.


# %% tags=["remove-input"]
def planned(name, **fixed):
    """The values that the ablations give a setting."""
    runs = [run for run in study.planned if all(getattr(run, key) == value for key, value in fixed.items())]
    return list(dict.fromkeys(getattr(run, name) for run in runs if getattr(run, name) is not None))


thresholds = sorted(planned("gamma"), key=lambda gamma: float(str(gamma).removesuffix("/K")))
ALTERNATIVES = {
    "Loss": [PROTOTYPE_LOSSES[name] | {"hierarchy": "full"} for name in ("HPS", "HBL")] + [CROSS_ENTROPY],
    "Prototypes": [
        *(chps("1/K", "weak", weakening=value) for value in sorted(planned("weakening"))),
        chps("1/K", "uniform"),
    ],
    "Threshold": [chps(gamma, "full") for gamma in thresholds if gamma != "1/K"],
    "Temperature": [PROPOSAL | {"temperature": value} for value in temperatures if value != 1],
    "Distance in Eq. 2": [PROPOSAL | {"distance": "euclidean"}],
    "Another loss, with weak prototypes": [loss | {"hierarchy": "weak"} for loss in (unpruned, hps, hbl)],
}
GOALS = {"accuracy": 1, "hierarchical_cost": -1}  # which way is better
changes = {
    (label(row), metric): study.difference(row, PROPOSAL, metric)
    for rows in ALTERNATIVES.values()
    for row in rows
    for metric in GOALS
}
groups = [
    [[name, *(difference_cell(changes[name, metric]) for metric in GOALS)] for name in map(label, rows)]
    for rows in ALTERNATIVES.values()
]
header = ["Row", "Accuracy (points; higher is better)", "Hierarchical cost (edges; lower is better)"]
explain_dashes(Table(f"Each row minus the default: {basis}", header, groups, DIFFERENCE_NOTE))

# %% tags=["remove-input"]
stalled = {  # the thresholds at which every run ended with next to no loss, and yet hardly above guessing
    str(gamma): max(run["accuracy"] for run in runs)
    for gamma in thresholds
    if (runs := study.runs(chps(gamma, "full")))
    and all(run.get("train_loss", math.inf) < 0.05 and run["accuracy"] < 300 / len(cost) for run in runs)
}
if stalled:
    display(
        Markdown(
            f"**Too high a threshold stops the learning.** At {listed(list(stalled))}, the training loss "
            f"ended almost at zero, and no run passed {max(stalled.values()):.1f}%, where guessing gives "
            f"{100 / len(cost):.0f}%. Above chance, the network can satisfy Eq. 3 without classifying: it "
            "makes all classes about equally likely, and every rival is pruned."
        )
    )

# %% [markdown]
# ## Advice
#
# This follows from the table above by a fixed rule: leave the default only for a row whose whole interval is
# on the better side, and among such rows take the best mean. The best of several is flattered, so we call
# it *clear* only if it passes Bonferroni's correction for their number, and otherwise *likely*.


# %% tags=["remove-input"]
def advice(changes, better):
    """What to use in place of the default, and how sure that is.

    Args:
        changes: Each alternative minus the default, or None if it has not been run.
        better: 1 if a higher value is better, and −1 if a lower one is.
    """
    found = {name: difference for name, difference in changes.items() if difference}
    if not found:
        return "keep the default. *Untested:* no alternative has been run."
    winners = [name for name in found if found[name].overall.clear_sign == better]
    undecided = [name for name in found if found[name].overall.clear_sign == 0]
    best = max(winners or undecided or found, key=lambda name: better * found[name].overall.mean)
    missing = len(changes) - len(found)
    rest = f" Not yet run: {counted(missing, 'alternative')}." if missing else ""
    if winners:
        # Bonferroni's bound: the best of several has had several chances.
        sure = found[best].chance * len(found) < 0.05
        how = "*Clear:* it" if sure else f"*Likely:* the best of {len(found)} tried, it"
        return f"use **{best}**. {how} differs from the default by {found[best]}.{rest}"
    if not undecided:
        return f"keep the default. *Clear:* it beats every alternative measured.{rest}"
    return f"keep the default. *Unsure:* {best} may do as well, with a difference of {found[best]}.{rest}"


advised = {
    (choice, metric): advice({label(row): changes[label(row), metric] for row in rows}, better)
    for choice, rows in ALTERNATIVES.items()
    for metric, better in GOALS.items()
}
untested = [choice for choice in ALTERNATIVES if "Untested" in advised[choice, "accuracy"]]
tested = [choice for choice in ALTERNATIVES if choice not in untested]
HEADINGS = {"accuracy": "For accuracy", "hierarchical_cost": "For milder mistakes"}
for metric, goal in HEADINGS.items():
    if tested:
        show_list(
            f"**{goal}, at {shots} per class**\n",
            *(f"- {choice}: {advised[choice, metric]}" for choice in tested),
        )
if untested:
    names = "; ".join(choice[0].lower() + choice[1:] for choice in untested)
    display(
        Markdown(f"**Not yet measured:** {names}. There we keep the default, with no evidence of our own.")
    )

# %% [markdown]
# With more images, only the paper's thirteen rows have been run. The same rule chooses among them.

# %% tags=["remove-input"]
with_more = {
    (at, metric): advice(
        {label(row): every_size.at(at).difference(row, PROPOSAL, metric) for row in ROWS if row != PROPOSAL},
        better,
    )
    for metric, better in GOALS.items()
    for at in sizes
    if at > shots
}
for metric, goal in HEADINGS.items():
    if lines := [f"- {at} per class: {text}" for (at, name), text in with_more.items() if name == metric]:
        show_list(f"**{goal}**\n", *lines)
KEEP_PRUNING = "Over all sizes, the default is more accurate with its pruning than without"
show_list(check(KEEP_PRUNING, [PROPOSAL], [chps(0, "full")], "The gain in points is", source=every_size))

# %% [markdown]
# Each line is measured against the default alone. So the gains need not add up, and the settings of the
# prototypes matter only if you use prototypes. All of it comes from one dataset and one recipe, trained from
# scratch and scored on the test images. Take it as a place to start. On your own classes, compare the few
# rows that matter with `evaluation: validation`, and keep your test images for the end.
