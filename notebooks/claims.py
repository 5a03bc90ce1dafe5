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
# **Under the paper's own recipe we have one seed, which mostly sides with the paper and decides nothing.
# Under our `quick` recipe on CIFAR-100, weakening and pruning both work, but the paper's method is not the
# best row.** There, weak prototypes beat uniform ones with every loss, and pruning helps full ones. But full
# prototypes fall behind as images are added. At 30 per class the paper's method, which is pruning with full
# prototypes, loses to cross-entropy by {glue:text}`behind_ce:.2f` points, and to the same loss with no tree
# by {glue:text}`behind_uniform:.2f`. On birds it beats cross-entropy, and weak prototypes have no clear lead
# over uniform ones.
#
# **The short schedule is much of the cause.** On CIFAR-100 at 30 per class, with
# [four times the epochs](open_question.py#is-it-the-short-schedule), the paper's method beats cross-entropy
# by {glue:text}`longer_lead:.2f` points, and the loss with no tree, in the same 64 dimensions, by
# {glue:text}`over_uniform:.2f`. It no longer clearly trails weak prototypes.
#
# ```{glue} verdicts
# ```
#
# The verdicts, here and in the headings, are about `quick`. A claim that fails there may be true of the
# paper's recipe. [Results](results.py#the-names-of-the-rows) explains the names.

# %% tags=["hide-input"]
from statistics import fmean

import matplotlib.pyplot as plt

from hproto.figures import use_style
from hproto.reporting.markup import Cell, Table
from hproto.result_plots import interval_plot
from hproto.result_tables import difference_cell, signed
from hproto.studies import (
    CROSS_ENTROPY,
    DIFFERENCE_NOTE,
    LONGER,
    NO_TREE,
    PROPOSAL,
    PROTOTYPE_LOSSES,
    PROTOTYPE_ROWS,
    ROWS,
    STRONG,
    joint_verdict,
    label,
    load_studies,
    minus,
    printed,
    printed_wins,
    quote,
    row,
)

use_style()
studies = load_studies()
cifar, birds, faithful = studies["table1"], studies["cub50"], studies["table1-paper"]


class Claim:
    """Cases, in each of which one row should be ahead of some rivals."""

    def __init__(self, number, statement, cases):
        self.statement, self.section = statement, f"notebooks/claims#claim-{number}"
        self.pairs = [(winner, rival) for winner, *rivals in cases for rival in rivals]
        self.faithful = [faithful.difference(*pair) if faithful.has(*pair) else None for pair in self.pairs]
        self.cifar, self.birds = (
            [study.difference(*pair) for pair in self.pairs] for study in (cifar, birds)
        )
        self.papers_wins = [won for winner, *rivals in cases for won in printed_wins(winner, rivals)]

    def table(self):
        lines = []
        for pair, rerun, *ours in zip(self.pairs, self.faithful, self.cifar, self.birds, strict=True):
            first, second = (printed("cifar100", one) for one in pair)
            theirs = signed(fmean(first[shots] - second[shots] for shots in first))
            quick = [difference_cell(one, one.verdict) for one in ours]
            lines.append([minus(*pair), theirs, difference_cell(rerun, "1 seed"), *quick])
        header = ["Points of accuracy", Cell("Paper", aside="CIFAR-100"), *OURS]
        return Table(self.statement, header, [lines], DIFFERENCE_NOTE.replace("seeds", "verdict"))

    def summary(self):
        agree = [one.mean > 0 for one in self.faithful if one]
        return [
            Cell(self.statement, section=self.section),
            f"{sum(self.papers_wins)} of {len(self.papers_wins)}",
            f"{sum(agree)} of {len(agree)}" if agree else "not run",
            joint_verdict(self.cifar),
            joint_verdict(self.birds),
        ]


def plot_by_size(differences, axis):
    lines = {
        name: {f"{shots} per class": one for shots, one in difference.by_shots.items()}
        for name, difference in differences.items()
    }
    interval_plot(lines, axis)
    plt.show()


OURS = [
    Cell("Its recipe", aside="CIFAR-100"),
    Cell("quick", aside="CIFAR-100"),
    Cell("quick", aside="50 birds"),
]

# %% [markdown]
# ## How a verdict is reached
#
# Two runs with the same seed train on the same images, so subtracting one from the other takes out the luck
# of the draw. Each seed gives one difference $d_i$, its mean over the sizes, because a seed's draws at
# different sizes overlap and are not separate evidence. From $n$ seeds, with mean $\bar d$ and standard
# deviation $s$, Student's 95% interval is
#
# $$\bar d \pm t_{0.975,\,n-1}\,\frac{s}{\sqrt n}.$$
#
# We write it in square brackets after the mean. Under `quick`, CIFAR-100 has five seeds and five sizes, and
# the birds have three seeds and two sizes. [Our rerun of the paper's recipe](results.py#like-for-like) has
# one seed at 10 per class, and so no interval. A dash is a comparison that it lacks. The paper's column is
# the mean over its five sizes.
#
# | Verdict | One comparison | A claim |
# |---|---|---|
# | holds | The interval is above zero, and no single size has its own below zero | Every comparison holds |
# | fails | The interval is below zero | At least one fails |
# | undecided | Anything else | Anything else |
#
# *Undecided* does not mean equal: with so few seeds, only a large and steady difference is decided. The
# intervals are not widened for their number. They cover the draw and the training, but not the choice of test
# images, which every run shares.
#
# (claim-1)=
# ## 1. A tree always beats no tree: holds for weak, fails for full
#
# This is the reason to use a class tree at all. **On CIFAR-100 it is true of weak prototypes, and false of
# full ones.**

# %% tags=["remove-input"]
weak_wins = Claim(
    1,
    "Weak prototypes beat uniform ones",
    [(row(loss, "weak"), row(loss, "uniform")) for loss in PROTOTYPE_LOSSES],
)
assert joint_verdict(weak_wins.cifar) == "holds"
assert {one.verdict for one in weak_wins.birds} == {"undecided"}
weak_wins.table()

# %% tags=["remove-input"]
full_wins = Claim(
    1,
    "Full prototypes beat uniform ones",
    [(row(loss, "full"), row(loss, "uniform")) for loss in PROTOTYPE_LOSSES],
)
pruned, *others = full_wins.cifar
assert [one.verdict for one in others] == 3 * ["fails"]
assert (pruned.by_shots[10].clear_sign, pruned.by_shots[30].clear_sign) == (1, -1)
full_wins.table()

# %% tags=["remove-input"]
gains, lost = [one.mean for one in weak_wins.cifar], full_wins.papers_wins.count(False)
assert all(one.by_shots[30].mean < one.by_shots[10].mean for one in full_wins.cifar)
quote(least=min(gains), most=max(gains), lost=lost, cells=len(full_wins.papers_wins))
faithful_weak = faithful.difference(*weak_wins.pairs[0]).mean
assert faithful_weak < 0
weak_at_99, full_at_99 = (
    studies["controls"].difference(NO_TREE | {"hierarchy": name}, NO_TREE).mean for name in ("weak", "full")
)
assert full_at_99 < 0 < weak_at_99 < weak_wins.cifar[0].by_shots[10].mean
quote(faithful_weak=-faithful_weak, weak_at_99=weak_at_99, full_at_99=-full_at_99)
quote(ahead_uniform=pruned.by_shots[10].mean, behind_uniform=-pruned.by_shots[30].mean)
with_a_tree = zip(weak_wins.pairs + full_wins.pairs, weak_wins.cifar + full_wins.cifar, strict=True)
plot_by_size({label(pair[0]): one for pair, one in with_a_tree}, "accuracy minus that with uniform (points)")

# %% [markdown] tags=["caption"]
# What the tree adds on CIFAR-100, with 95% intervals. Weak prototypes gain the same at every size, and full
# ones lose more with each step.
# <!-- alt: The paired difference in accuracy between hierarchical and uniform prototypes, by size. -->

# %% [markdown]
# Weak prototypes gain {glue:text}`least:.1f` to {glue:text}`most:.1f` points, depending on the loss. Full
# ones lose under three losses of the four. Under the pruned loss they gain {glue:text}`ahead_uniform:.2f` at
# 10 per class and lose {glue:text}`behind_uniform:.2f` at 30, so the mean near zero hides a reversal.
# [Longer training](open_question.py#the-rivals-trained-for-as-long) turns that loss into a gain. The
# paper's own tables have full behind uniform in {glue:text}`lost` of {glue:text}`cells` cases. Against the
# claim for weak prototypes stands our one seed under the paper's recipe, where they trail uniform ones by
# {glue:text}`faithful_weak:.2f` with the pruned loss.
#
# All this is in the paper's 64 dimensions, and [uniform prototypes gain most from
# more](beyond.py#what-the-tree-adds). In 99, at 10 per class with pruning, weak ones lead them by
# {glue:text}`weak_at_99:.2f`, and full ones trail by {glue:text}`full_at_99:.2f`.
#
# (claim-2)=
# ## 2. Weak prototypes are best for cHPS 0 and HPS: holds
#
# Full prototypes put sibling classes close together, where they are hard to tell apart. The paper's first
# remedy is to spread them afterwards. **It works: on CIFAR-100, weak is ahead of both ends of that path.**

# %% tags=["remove-input"]
weak_is_best = Claim(
    2,
    "Weak is best for two losses that do not prune",
    [(row(loss, "weak"), row(loss, "full"), row(loss, "uniform")) for loss in ("cHPS 0", "HPS")],
)
assert joint_verdict(weak_is_best.cifar) == "holds"
weak_is_best.table()

# %% [markdown]
# (claim-3)=
# ## 3. HBL does better with full prototypes than with weak ones: fails
#
# The authors suspect that hyperbolic space, which holds trees with little distortion {cite:p}`sarkar2011`,
# has no need of the remedy. **Under `quick` it needs it like the others, at every size.**

# %% tags=["remove-input"]
hbl_prefers_full = Claim(
    3, "HBL, the hyperbolic loss, prefers full to weak", [(row("HBL", "full"), row("HBL", "weak"))]
)
assert all(one.clear_sign == -1 for one in hbl_prefers_full.cifar[0].by_shots.values())
hbl_prefers_full.table()

# %% [markdown]
# (claim-4)=
# ## 4. Pruning helps full prototypes: holds
#
# The second remedy leaves the prototypes alone, and drops from the loss each wrong class that is less likely
# than chance. The paper claims this for full prototypes only. **It holds, on both datasets.** We also give
# the verdict for the other two sets.

# %% tags=["remove-input"]
cases = [(row("cHPS 1/K", name), row("cHPS 0", name)) for name in ("full", "weak", "uniform")]
pruning_helps = Claim(4, "Pruning helps full prototypes", cases[:1])
pruning = Claim(4, "What pruning adds to each set of prototypes", cases)
assert [one.verdict for one in pruning.cifar] == ["holds", "undecided", "holds"]
assert [one.verdict for one in pruning.birds] == ["holds", "undecided", "fails"]
pruning.table()

# %% tags=["remove-cell"]
assert max(one.mean for one in pruning.cifar[1:]) < 0.5 and pruning.birds[2].interval[1] > -0.1
assert faithful.difference(*cases[0]).mean > 0
quote(pruning=pruning.cifar[0], faithful_pruning=faithful.difference(*cases[0]))

# %% [markdown]
# With full prototypes, pruning gains {glue:text}`pruning` points on CIFAR-100, and our one seed under the
# paper's recipe agrees, with {glue:text}`faithful_pruning`. Where no prototypes are crowded there is little
# to mend. On CIFAR-100 it gains under half a point with weak or uniform ones. On birds the uniform ones even
# lose, by an interval that barely leaves out zero.
#
# (claim-5)=
# ## 5. The paper's method is best: fails
#
# That row tops nearly every column of the paper, so we test it against all the others. **Under `quick` on
# CIFAR-100 it loses to three rows with weak prototypes, and to cross-entropy.** On birds it has the best
# mean, but few of its leads are clear. Under the paper's recipe it is ahead of every row that we ran.
# [In a better network](beyond.py#the-papers-method-in-strong) it narrowly beats cross-entropy, but is still
# not the most accurate row.

# %% tags=["remove-input"]
proposal_is_best = Claim(
    5, "The paper's method is best", [(PROPOSAL, *(one for one in ROWS if one != PROPOSAL))]
)
outcomes = zip(proposal_is_best.pairs, proposal_is_best.cifar, strict=True)
beaten_by = [label(rival) for (_, rival), lead in outcomes if lead.verdict == "fails"]
assert beaten_by == ["cHPS 1/K, weak", "cHPS 0, weak", "HBL, weak", "CE"]
assert all(lead.mean > 0 for lead in (*proposal_is_best.birds, *filter(None, proposal_is_best.faithful)))
assert sum(lead.verdict == "holds" for lead in proposal_is_best.birds) < 6
proposal_is_best.table()

# %% tags=["remove-cell"]
in_strong = [
    studies["controls"].difference(PROPOSAL | STRONG, one | STRONG) for one in (CROSS_ENTROPY, NO_TREE)
]
assert [one.clear_sign for one in in_strong] == [1, -1]

# %% [markdown]
# (claim-6)=
# ## 6. With pruning, weak is no better than full: fails
#
# If the two remedies cure the same trouble, the second leaves the first nothing to do. **At 10 per class our
# runs cannot tell the two apart, but from 20 on weak is clearly ahead.** (Our rule is strict here: a true tie
# would satisfy the claim, and yet stay undecided.)

# %% tags=["remove-input"]
weakening_is_idle = Claim(
    6, "With pruning, weak is no better than full", [(PROPOSAL, row("cHPS 1/K", "weak"))]
)
by_shots = weakening_is_idle.cifar[0].by_shots
assert [by_shots[shots].clear_sign for shots in (10, 15, 20, 25, 30)] == [0, 0, -1, -1, -1]
weakening_is_idle.table()

# %% tags=["remove-cell"]
faithful_lead = faithful.difference(*weakening_is_idle.pairs[0]).mean
longer_gap, longer_lead = (
    studies["long"].difference(PROPOSAL | LONGER, rival | LONGER)
    for rival in (row("cHPS 1/K", "weak"), CROSS_ENTROPY)
)
over_uniform = studies["long"].difference(PROPOSAL | LONGER, row("cHPS 1/K", "uniform") | LONGER)
assert faithful_lead > 0 and longer_gap.mean > 0 and over_uniform.verdict == "holds"
assert (longer_gap.verdict, longer_lead.verdict) == ("undecided", "holds")
quote(weak_lead=-by_shots[30].mean, faithful_lead=faithful_lead)
quote(longer_gap=longer_gap, longer_lead=longer_lead.mean, over_uniform=over_uniform.mean)

# %% [markdown]
# At 30 per class weak leads by {glue:text}`weak_lead:.2f` points. Longer training removes that lead, without
# clearly reversing it: after 160 epochs, full minus weak is {glue:text}`longer_gap`. Our one seed under the
# paper's recipe, at 10 per class, sides with the paper: full leads by {glue:text}`faithful_lead:.2f`.
#
# ## Cross-entropy beats most prototype rows
#
# Prototypes are worth their trouble only if they beat the loss that one would have used anyway. **On
# CIFAR-100 under `quick`, three rows with weak prototypes do, by under a point, and the other nine lose.**

# %% tags=["remove-cell"]
leads = {label(one): cifar.difference(one, CROSS_ENTROPY) for one in PROTOTYPE_ROWS}
winners = [name for name, lead in leads.items() if lead.verdict == "holds"]
assert winners == ["cHPS 1/K, weak", "cHPS 0, weak", "HBL, weak"]
assert all(0 < leads[name].mean < 1 if name in winners else leads[name].verdict == "fails" for name in leads)

# %% tags=["remove-input"]
plot_by_size(leads, "accuracy minus that of cross-entropy (points)")

# %% [markdown] tags=["caption"]
# Each prototype row against cross-entropy on CIFAR-100, with 95% intervals. Left of zero, cross-entropy is
# more accurate.
# <!-- alt: The paired difference in accuracy between each prototype row and cross-entropy, by size. -->

# %% [markdown]
# The two were not treated quite alike. Cross-entropy has label smoothing, while the prototype losses keep the
# paper's form, and the recipe was [tuned](../book/manual/recipes.md#quick) mostly on the pruned loss. No
# run of ours measures which way that tilts the comparison.
#
# **On hierarchical cost the tree wins.** Every row with full or weak prototypes is clearly ahead of
# cross-entropy, except HPS with full ones.

# %% tags=["remove-cell"]
costs = {label(one): cifar.difference(one, CROSS_ENTROPY, "hierarchical_cost") for one in PROTOTYPE_ROWS}
cheaper = {name for name, change in costs.items() if change.clear_sign == -1}
assert cheaper == {name for name in costs if "uniform" not in name} - {"HPS, full"}

# %% tags=["remove-input"]
plot_by_size(costs, "hierarchical cost minus that of cross-entropy (edges)")

# %% [markdown] tags=["caption"]
# The same for hierarchical cost. Left of zero, the prototypes' predictions lie closer to the truth in the
# tree.
# <!-- alt: The paired difference in hierarchical cost between each prototype row and cross-entropy, by size.
# -->

# %% tags=["remove-cell"]
claims = [weak_wins, full_wins, weak_is_best, hbl_prefers_full, pruning_helps, proposal_is_best]
lines = [claim.summary() for claim in [*claims, weakening_is_idle]]
assert [line[3] for line in lines] == ["holds", "fails", "holds", "fails", "holds", "fails", "fails"]
rerun = [one for claim in [*claims, weakening_is_idle] for one in claim.faithful if one]
assert {one.count for one in rerun} == {1} and fmean(one.mean > 0 for one in rerun) > 0.7
note = (
    "Paper: the cases in its own tables that agree. Its recipe: the comparisons that agree in our one seed, "
    "at 10 per class. quick: our verdict, by 95% intervals."
)
at_thirty = leads[label(PROPOSAL)].by_shots[30]
assert at_thirty.clear_sign == -1 and birds.difference(PROPOSAL, CROSS_ENTROPY).verdict == "holds"
quote(
    behind_ce=-at_thirty.mean, verdicts=Table("The paper's claims", ["Claim", "Paper", *OURS], [lines], note)
)
