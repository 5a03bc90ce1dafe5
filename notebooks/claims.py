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
# # The claims
#
# {cite:t}`fonio2023` draw several conclusions from their two tables. This chapter checks each one twice:
# against those tables, and against our own runs. [Results](results.py) explains the names of the rows and the
# two recipes.

# %% tags=["parameters", "remove-cell"]
results = None  # a folder of studies; by default the book's own, book/results

# %% tags=["remove-input"]
from dataclasses import replace

import matplotlib.pyplot as plt
from IPython.display import Markdown, display
from myst_nb import glue

from hproto.figures import use_style
from hproto.markup import Cell, Table
from hproto.recipes import quick_recipe
from hproto.result_plots import interval_plot
from hproto.result_tables import signed
from hproto.studies import (
    CROSS_ENTROPY,
    DIFFERENCE_NOTE,
    FAILS,
    HOLDS,
    PAPERS_COLUMNS,
    PROPOSAL,
    PROTOTYPE_LOSSES,
    PROTOTYPE_ROWS,
    ROWS,
    UNDECIDED,
    chps,
    counted,
    difference_cell,
    explain_dashes,
    joint_verdict,
    label,
    listed,
    load_studies,
    printed_difference,
    printed_wins,
    verdict,
)

use_style()
studies = load_studies(results)
evidence = [studies[name] for name in ("table1", "cub50", "table1-paper")]
evidence += [studies["table2-paper"]] if studies["table2-paper"].rows else []


def prefers(losses, winner, *rivals):
    """For each loss, the row with one hierarchy and its rivals with others."""
    return [
        (loss | {"hierarchy": winner}, [loss | {"hierarchy": rival} for rival in rivals])
        for loss in map(PROTOTYPE_LOSSES.get, losses)
    ]


# A claim is a list of cases. In each, one row should be ahead of some rivals.
CLAIMS = {
    "1a. Weak beats uniform": prefers(PROTOTYPE_LOSSES, "weak", "uniform"),
    "1b. Full beats uniform": prefers(PROTOTYPE_LOSSES, "full", "uniform"),
    "2. Weak is best for cHPS 0 and HPS": prefers(["cHPS 0", "HPS"], "weak", "full", "uniform"),
    "3. HBL prefers full to weak": prefers(["HBL"], "full", "weak"),
    "4. Pruning helps": [(chps("1/K", name), [chps(0, name)]) for name in ("full", "weak", "uniform")],
    "5. cHPS 1/K, full is the best row": [(PROPOSAL, [row for row in ROWS if row != PROPOSAL])],
    "6. With pruning, weak is no better than full": prefers(["cHPS 1/K"], "full", "weak"),
}


def pairs(claim):
    return [(winner, rival) for winner, rivals in CLAIMS[claim] for rival in rivals]


def name_of(winner, rival):
    loss, _, hierarchy = label(rival).partition(", ")
    return f"{label(winner)} − {hierarchy if label(winner).startswith(f'{loss},') else label(rival)}"


def papers_tally(claim):
    wins = [won for winner, rivals in CLAIMS[claim] for won in printed_wins(winner, rivals)]
    return f"{sum(wins)} of {len(wins)}"


measured = {
    (claim, study.name): [study.difference(*pair) for pair in pairs(claim)]
    for claim in CLAIMS
    for study in evidence
}
verdicts = {key: joint_verdict(map(verdict, found)) for key, found in measured.items()}


def in_grid(claim, study):
    """How many of a claim's comparisons a study will have when it is finished."""
    return sum(study.plans(*pair) for pair in pairs(claim))


def conclusion(claim, study):
    """A verdict, with the recipe, the data and the comparisons that it rests on."""
    found = [difference for difference in measured[claim, study.name] if difference]
    each = list(map(verdict, measured[claim, study.name]))
    sizes = listed(sorted({at for difference in found for at in difference.shots}))
    text = f"- **{verdicts[claim, study.name].capitalize()}** ({study.basis}, {sizes} per class)."
    agreeing = sum(difference.overall.mean > 0 for difference in found)
    if len(found) == 1:
        text += f" Our mean {'agrees with' if agreeing else 'goes against'} it."
    else:
        text += f" Our means agree with it in {agreeing} of {len(found)} comparisons."
    if all(difference.overall.count == 1 for difference in found):
        text += " One seed gives no interval."
    elif agreeing and len(found) > 1:
        text += f" The intervals confirm {each.count(HOLDS) or 'none'} of them."
    against = [f"*{name_of(*pair)}*" for pair, kind in zip(pairs(claim), each, strict=True) if kind == FAILS]
    if against:
        text += f" Clearly against it: {listed(against, '; ')}."
    contrary = [difference.chance for difference in found if difference.verdict == FAILS]
    if contrary and min(contrary) * len(found) >= 0.05:
        text += f" That is marginal: it would not survive a correction for {len(found)} comparisons."
    if missing := in_grid(claim, study) - len(found):
        text += f" Not yet measured: {missing} more."
    if outside := len(each) - in_grid(claim, study):
        text += f" Not in this study: {outside} more."
    return text


def our_cell(study, pair):
    """Our difference. Under the paper's recipe, the paper's own at the same sizes goes with it."""
    found = study.difference(*pair)
    cell = difference_cell(found, verdicts=True)
    if found and study.planned[0].recipe == "paper":
        theirs = signed(printed_difference(study.dataset, *pair, found.shots))
        return replace(cell, aside=f"{cell.aside}; paper {theirs}")
    return cell


def examine(number):
    """Show the evidence on a claim, and the verdicts."""
    claim = next(name for name in CLAIMS if name.startswith(f"{number}."))
    shown = [study for study in evidence if any(measured[claim, study.name])]
    lines = [
        [
            name_of(*pair),
            *(signed(printed_difference(dataset, *pair)) for dataset in ("cifar100", "cub200")),
            *(our_cell(study, pair) for study in shown),
        ]
        for pair in pairs(claim)
    ]
    header = ["Difference", *PAPERS_COLUMNS, *(Cell("Ours", aside=study.basis) for study in shown)]
    note = f"The paper's are means over its columns. {DIFFERENCE_NOTE if shown else ''}"
    table = Table(f"Claim {claim}: points of accuracy", header, [lines], note)
    display(explain_dashes(table, "not measured"))  # Not "yet": a study may leave a pair out for good.
    theirs = f"- In the paper's own tables, the means agree with it in **{papers_tally(claim)}** cases."
    items = [theirs, *(conclusion(claim, study) for study in shown)]
    if waiting := [study.basis for study in evidence if study not in shown and in_grid(claim, study)]:
        items.append(f"- **Not yet measured** ({'; '.join(waiting)}).")
    display(Markdown("\n".join(items)))


def overview(study):
    """The claims by verdict, for the front page."""
    names = {HOLDS: "Holding", FAILS: "Failing", UNDECIDED: "Undecided"}
    sorted_claims = {
        name: [f"“{claim.partition(' ')[2]}”" for claim in CLAIMS if verdicts[claim, study.name] == kind]
        for kind, name in names.items()
    }
    parts = [f"{name}: {listed(claims)}." for name, claims in sorted_claims.items() if claims]
    return " ".join(parts) or "None is measured yet."


def verdict_cell(claim, study):
    return verdicts[claim, study.name] if in_grid(claim, study) else "not in this study"


glue("verdicts", overview(studies["table1"]), display=False)
glue("smoothing", quick_recipe("ce", 32).label_smoothing, display=False)
Table(
    "The verdicts",
    [
        "Claim",
        "The paper's tables",
        *(Cell("Ours", [study.basis], study.progress) for study in evidence),
    ],
    [[[claim, papers_tally(claim), *(verdict_cell(claim, study) for study in evidence)] for claim in CLAIMS]],
    "For the paper: the cases, over all columns of both tables, in which its means agree with the claim.",
)

# %% [markdown]
# A verdict is about the recipe that it names. A claim that fails under `quick` may still be true of the
# paper's training, and only the `paper` recipe can say. Our study with it has one seed, so it can compare
# the means with the paper's, but cannot decide a claim.
#
# ## How a verdict is reached
#
# Two runs with the same seed train on the same images. Subtracting one from the other takes out the luck of
# the draw that they share. Each seed gives one difference $d_i$, its mean over the sizes measured, because a
# seed's draws at different sizes overlap and are not separate evidence. From $n$ seeds, with mean $\bar d$
# and standard deviation $s$, Student's 95% interval is
#
# $$\bar d \pm t_{0.975,\,n-1}\,\frac{s}{\sqrt n}.$$
#
# | Verdict | One comparison | A claim |
# |---|---|---|
# | holds | The interval is above zero, and no single size has its own below zero | Every comparison holds |
# | fails | The interval is below zero | At least one fails |
# | undecided | Anything else, such as a single seed | Anything else |
# | not yet measured | No seed has both runs | No comparison is measured |
#
# In an unfinished study we use the largest block of seeds and sizes that has no gap. *Undecided* does not
# mean equal: with so few seeds, only a large and steady difference is decided. The intervals are not
# widened for their number, so a claim with many comparisons has more chances to fail by luck. We call a
# failure *marginal* if it does not pass Bonferroni's correction for them. The intervals cover the draw and
# the training, but not the choice of test images, which every run shares. A few pairs were trained in
# [different precisions](reproducing.py#hardware-and-cost).
#
# ## 1. Hierarchical prototypes always beat uniform ones
#
# This is the reason to use a class tree at all. There are two kinds of hierarchical prototypes, and the
# paper's tables treat them differently, so we take them one at a time.

# %% tags=["remove-input"]
examine("1a")
examine("1b")

# %% [markdown]
# A mean over sizes can hide a trend. A prior should count for most where the images are fewest, so here are
# the same differences size by size.


# %% tags=["remove-input"]
def plot_by_size(named_pairs, axis, metric="accuracy"):
    study = studies["table1"]
    found = {name: study.difference(*pair, metric) for name, pair in named_pairs.items()}
    found = {name: difference.by_shots for name, difference in found.items() if difference}
    if sizes := sorted({at for cells in found.values() for at in cells}):
        lines = {name: {f"{at} per class": cells.get(at) for at in sizes} for name, cells in found.items()}
        interval_plot(lines, axis, study.basis)
        plt.show()


with_a_tree = [pair for claim in CLAIMS if claim.startswith("1") for pair in pairs(claim)]
plot_by_size({label(pair[0]): pair for pair in with_a_tree}, "accuracy minus that with uniform (points)")

# %% [markdown] tags=["caption"]
# What the tree adds to each loss at each size, with 95% intervals. Left of zero, uniform prototypes do
# better.
# <!-- alt: The paired difference in accuracy between hierarchical and uniform prototypes, by size. -->

# %% [markdown]
# ## 2. Weak prototypes are best for cHPS 0 and HPS
#
# Full prototypes put sibling classes close together, where they are hard to tell apart. The paper's first
# remedy is to spread them afterwards. If it works, weak should be ahead of both ends of the path.

# %% tags=["remove-input"]
examine(2)

# %% [markdown]
# ## 3. HBL does better with full prototypes than with weak ones
#
# The authors suspect that hyperbolic space, which holds trees with little distortion {cite:p}`sarkar2011`,
# has no need of the remedy.

# %% tags=["remove-input"]
examine(3)

# %% [markdown]
# ## 4. Pruning helps
#
# The second remedy leaves the prototypes alone, and drops from the loss each wrong class that is less likely
# than chance. Here each pruned row meets the unpruned row with the same prototypes.

# %% tags=["remove-input"]
examine(4)

# %% [markdown]
# ## 5. The pruned loss with full prototypes is best
#
# The paper says that the pruned loss is best almost everywhere. Wherever it tops a column there, it does so
# with full prototypes, so we test that row against all the others. Picking our own best pruned row after
# seeing the results would tilt the test.

# %% tags=["remove-input"]
examine(5)

# %% tags=["remove-input"]
tops = []
for study in evidence:
    even = study.evened()
    sizes = {run["shots"] for run in even.rows}
    if best := [even.best(at)[0] for at in sizes if all(even.mean(row, at) for row in ROWS)]:
        won = sum(row.get("gamma") == "1/K" for row in best)
        tops.append(f"{won} of {counted(len(best), 'column')} ({study.basis})")
if tops:
    looser = "The paper's looser wording allows any prototypes. Read so, and by the means alone,"
    display(Markdown(f"{looser} the pruned loss tops {listed(tops)}."))

# %% [markdown]
# ## 6. With pruning, weak is no better than full
#
# If the two remedies cure the same trouble, the second leaves the first nothing to do. Our rule is strict
# here: a true tie would satisfy the claim, but would stay undecided. The lower end of the interval says how
# much better weak could still be.

# %% tags=["remove-input"]
examine(6)

# %% [markdown]
# ## Does plain cross-entropy win?
#
# Prototypes are worth their trouble only if they beat the loss that one would have used anyway. Under
# `quick`, cross-entropy has label smoothing of {glue:text}`smoothing`, while the prototype losses keep the
# paper's form, with no temperature. That favours cross-entropy. Against it, the recipe was
# [tuned](../book/manual/parameters.md#quick) mostly on the pruned loss.


# %% tags=["remove-input"]
def against_cross_entropy(study, metric, better):
    """Sentences that sort the prototype rows by how cross-entropy fares against them."""
    found = {label(row): study.difference(CROSS_ENTROPY, row, metric) for row in PROTOTYPE_ROWS}
    found = {name: difference.overall for name, difference in found.items() if difference}
    if not found:
        return "Not yet measured."
    ahead = sum(better * cell.mean > 0 for cell in found.values())
    text = f"By the means, cross-entropy is ahead of {ahead} of the {counted(len(found), 'prototype row')}."
    for sign, words in (
        (better, "**Cross-entropy clearly wins** against"),
        (-better, "It **clearly loses** to"),
    ):
        if names := [f"*{name}*" for name, cell in found.items() if cell.clear_sign == sign]:
            text += f" {words} {'all of them' if len(names) == len(found) > 1 else listed(names, '; ')}."
    if unclear := sum(cell.clear_sign == 0 for cell in found.values()):
        text += f" Our runs leave {counted(unclear, 'comparison')} undecided."
    return text


def cross_entropy_list(metric, better):
    items = (
        f"- **{study.basis[0].upper()}{study.basis[1:]}.** {against_cross_entropy(study, metric, better)}"
        for study in evidence
    )
    return Markdown("\n".join(items))


def cross_entropy_plot(metric, axis):
    plot_by_size({label(row): (row, CROSS_ENTROPY) for row in PROTOTYPE_ROWS}, axis, metric)


cross_entropy_list("accuracy", better=1)

# %% tags=["remove-input"]
cross_entropy_plot("accuracy", "accuracy minus that of cross-entropy (points)")

# %% [markdown] tags=["caption"]
# Each prototype row against cross-entropy, with a 95% interval where there are several seeds. Left of zero,
# cross-entropy is more accurate.
# <!-- alt: The paired difference in accuracy between each prototype row and cross-entropy, by size. -->

# %% [markdown]
# ### And on hierarchical cost?
#
# The paper makes no claim about how bad the mistakes are. Yet that is where a tree should help most directly,
# and cross-entropy knows nothing of the tree.

# %% tags=["remove-input"]
cross_entropy_list("hierarchical_cost", better=-1)

# %% tags=["remove-input"]
cross_entropy_plot("hierarchical_cost", "hierarchical cost minus that of cross-entropy (edges)")

# %% [markdown] tags=["caption"]
# The same for hierarchical cost. Left of zero, the prototypes' predictions lie closer to the truth in the
# tree.
# <!-- alt: The paired difference in hierarchical cost between each prototype row and cross-entropy, by size.
# -->
