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
# **Under the paper's own recipe, three of its claims hold, three are undecided, and one fails.** The claim
# that fails is that full prototypes always beat uniform ones. The paper's own tables contradict that too. In
# the undecided claims, all our differences but one point the paper's way.
#
# **Under our shorter recipe, `quick`, full prototypes do worse, and four claims fail.** Much of the cause is
# [the short schedule](open_question.py#is-it-the-short-schedule).
#
# ```{glue} verdicts
# ```
#
# The verdicts in the headings below are those under the paper's recipe.
# [Results](results.py#the-names-of-the-rows) explains the names of the rows.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt

from hproto.figures import use_style
from hproto.reporting.markup import Cell, Table
from hproto.result_plots import interval_plot
from hproto.result_tables import difference_cell, signed
from hproto.studies import (
    AS_ON_CUB,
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
cifar, birds, faithful = studies["table1"], studies["cub50"], studies["table1-paper"].at(10)


class Claim:
    """Cases, in each of which one row should be ahead of some rivals."""

    def __init__(self, number, statement, cases):
        self.statement, self.section = statement, f"notebooks/claims#claim-{number}"
        self.pairs = [(winner, rival) for winner, *rivals in cases for rival in rivals]
        self.faithful, self.cifar, self.birds = (
            [study.difference(*pair) for pair in self.pairs] for study in (faithful, cifar, birds)
        )
        self.papers_wins = [won for winner, *rivals in cases for won in printed_wins(winner, rivals)]

    def table(self):
        lines = []
        for pair, *ours in zip(self.pairs, self.faithful, self.cifar, self.birds, strict=True):
            first, second = (printed("cifar100", one)[10] for one in pair)
            cells = [difference_cell(one, one.verdict) for one in ours]
            lines.append([minus(*pair), signed(first - second), *cells])
        header = ["Points of accuracy", Cell("Paper", aside="10 per class"), *OURS]
        return Table(self.statement, header, [lines], DIFFERENCE_NOTE.replace("seeds", "verdict"))

    def summary(self):
        agree = [one.mean > 0 for one in self.faithful]
        return [
            Cell(self.statement, section=self.section),
            f"{sum(self.papers_wins)} of {len(self.papers_wins)}",
            Cell(joint_verdict(self.faithful), aside=f"{sum(agree)} of {len(agree)} support it", bold=True),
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
    Cell("Its recipe", aside="10 per class"),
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
# We write it in square brackets after the mean. The tables have three columns of ours:
#
# - [The paper's recipe](results.py#table-1-ours-against-the-papers) on CIFAR-100, at 10 images per class,
#   with five seeds. The paper's own difference at that size stands beside it. We leave out our runs at 30
#   per class, which have only two seeds and no HBL.
# - `quick` on CIFAR-100, with five seeds and five sizes.
# - `quick` on 50 species of birds, with three seeds and two sizes.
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
# ## 1. A tree always beats no tree: undecided for weak, fails for full
#
# This is the reason to use a class tree at all. **Weak prototypes lead uniform ones with every loss, but
# clearly only with cHPS 0.** Under `quick` on CIFAR-100, all four leads are clear.

# %% tags=["remove-input"]
weak_wins = Claim(
    1,
    "Weak prototypes beat uniform ones",
    [(row(loss, "weak"), row(loss, "uniform")) for loss in PROTOTYPE_LOSSES],
)
assert [one.clear_sign for one in weak_wins.faithful] == [0, 1, 0, 0]
assert all(one.mean > 0 for one in weak_wins.faithful) and joint_verdict(weak_wins.cifar) == "holds"
assert {one.verdict for one in weak_wins.birds} == {"undecided"}
weak_wins.table()

# %% [markdown]
# **Full prototypes beat uniform ones with the pruned loss and with HBL, and lose to them with HPS.** The
# paper's own tables have full behind uniform in {glue:text}`lost` of {glue:text}`cells` cases.

# %% tags=["remove-input"]
full_wins = Claim(
    1,
    "Full prototypes beat uniform ones",
    [(row(loss, "full"), row(loss, "uniform")) for loss in PROTOTYPE_LOSSES],
)
assert [one.clear_sign for one in full_wins.faithful] == [1, 0, -1, 1]
pruned, *others = full_wins.cifar
assert [one.verdict for one in others] == 3 * ["fails"]
assert (pruned.by_shots[10].clear_sign, pruned.by_shots[30].clear_sign) == (1, -1)
full_wins.table()

# %% tags=["remove-input"]
gains, lost = [one.mean for one in weak_wins.cifar], full_wins.papers_wins.count(False)
assert all(one.by_shots[30].mean < one.by_shots[10].mean for one in full_wins.cifar)
quote(least=min(gains), most=max(gains), lost=lost, cells=len(full_wins.papers_wins))
weak_at_99, full_at_99 = (
    studies["controls"].difference(NO_TREE | {"hierarchy": name}, NO_TREE).mean for name in ("weak", "full")
)
assert full_at_99 < 0 < weak_at_99 < weak_wins.cifar[0].by_shots[10].mean
quote(weak_at_99=weak_at_99, full_at_99=-full_at_99)
quote(ahead_uniform=pruned.by_shots[10].mean, behind_uniform=-pruned.by_shots[30].mean)
with_a_tree = zip(weak_wins.pairs + full_wins.pairs, weak_wins.cifar + full_wins.cifar, strict=True)
plot_by_size({label(pair[0]): one for pair, one in with_a_tree}, "accuracy minus that with uniform (points)")

# %% [markdown] tags=["caption"]
# What the tree adds under `quick` on CIFAR-100, with 95% intervals. Weak prototypes gain the same at every
# size, and full ones lose more with each step.
# <!-- alt: The paired difference in accuracy between hierarchical and uniform prototypes, by size. -->

# %% [markdown]
# Under `quick`, weak prototypes gain {glue:text}`least:.1f` to {glue:text}`most:.1f` points over uniform
# ones. Full ones lose with three losses of the four. With the pruned loss they gain
# {glue:text}`ahead_uniform:.2f` points at 10 per class, and lose {glue:text}`behind_uniform:.2f` at 30.
# [Longer training](open_question.py#the-rivals-trained-for-as-long) turns that loss into a gain.
#
# All these rows have the paper's 64 dimensions, and [uniform prototypes gain most from
# more](beyond.py#what-the-tree-adds). We tried 99 under `quick`, with pruning, at 10 per class. There weak
# prototypes lead uniform ones by {glue:text}`weak_at_99:.2f` points, and full ones trail uniform ones by
# {glue:text}`full_at_99:.2f`.
#
# (claim-2)=
# ## 2. Weak prototypes are best for cHPS 0 and HPS: undecided
#
# Full prototypes put sibling classes close together, where they are hard to tell apart. The paper's first
# remedy is to spread them afterwards. **Weak prototypes clearly beat full ones with both losses.** Only
# their lead over uniform ones with HPS is too small to decide. Under `quick` on CIFAR-100, the claim holds.

# %% tags=["remove-input"]
weak_is_best = Claim(
    2,
    "Weak is best for two losses that do not prune",
    [(row(loss, "weak"), row(loss, "full"), row(loss, "uniform")) for loss in ("cHPS 0", "HPS")],
)
assert [one.clear_sign for one in weak_is_best.faithful] == [1, 1, 1, 0]
assert joint_verdict(weak_is_best.cifar) == "holds"
weak_is_best.table()

# %% [markdown]
# (claim-3)=
# ## 3. HBL does better with full prototypes than with weak ones: holds
#
# The authors suspect that hyperbolic space, which holds trees with little distortion {cite:p}`sarkar2011`,
# has no need of the remedy. **Full prototypes clearly lead weak ones.** The lead is
# {glue:text}`hbl_full_lead:.1f` points, but most of it comes from our weak row, which falls short of the
# paper's. At this size, the paper itself has weak slightly ahead. Under `quick`, weak prototypes win at every
# size.

# %% tags=["remove-input"]
hbl_prefers_full = Claim(
    3, "HBL, the hyperbolic loss, prefers full to weak", [(row("HBL", "full"), row("HBL", "weak"))]
)
assert all(one.clear_sign == -1 for one in hbl_prefers_full.cifar[0].by_shots.values())
assert printed("cifar100", row("HBL", "weak"))[10] > printed("cifar100", row("HBL", "full"))[10]
hbl_prefers_full.table()

# %% tags=["remove-cell"]
(hbl_lead,) = hbl_prefers_full.faithful
shortfall = printed("cifar100", row("HBL", "weak"))[10] - faithful.mean(row("HBL", "weak"), 10)
assert hbl_lead.clear_sign == 1 and shortfall > hbl_lead.mean / 2
assert all(len(faithful.runs(one)) == 5 for one in ROWS)
quote(hbl_full_lead=hbl_lead.mean)

# %% [markdown]
# (claim-4)=
# ## 4. Pruning helps full prototypes: holds
#
# The second remedy leaves the prototypes alone, and drops from the loss each wrong class that is less likely
# than chance. The paper claims this for full prototypes only. **Pruning clearly helps them.** It adds
# {glue:text}`pruning:.1f` points. The claim also holds under `quick`, on both datasets.

# %% tags=["remove-input"]
cases = [(row("cHPS 1/K", name), row("cHPS 0", name)) for name in ("full", "weak", "uniform")]
pruning_helps = Claim(4, "Pruning helps full prototypes", cases[:1])
pruning = Claim(4, "What pruning adds to each set of prototypes", cases)
assert [one.verdict for one in pruning.cifar] == ["holds", "undecided", "holds"]
assert [one.verdict for one in pruning.birds] == ["holds", "undecided", "fails"]
pruning.table()

# %% tags=["remove-cell"]
assert max(one.mean for one in pruning.cifar[1:]) < 0.5 and pruning.birds[2].interval[1] > -0.1
assert [one.clear_sign for one in pruning.faithful] == [1, 0, 0]
quote(pruning=pruning.faithful[0].mean)

# %% [markdown]
# Weak and uniform prototypes are not crowded, so there is little to mend. Pruning adds nothing clear to them
# under the paper's recipe, and under half a point under `quick`. On birds it even costs uniform ones a
# little.
#
# (claim-5)=
# ## 5. The paper's method is best: undecided
#
# That row tops nearly every column of the paper, so we test it against all the others. **It clearly beats
# ten of the twelve, cross-entropy among them, and clearly loses to none.** The other two are cHPS 0 with weak
# prototypes and HBL with full ones. Only the latter has a higher mean, and the paper has it ahead at this
# size too. One of the ten wins is doubtful: it is over HBL with weak prototypes, where
# {ref}`we fall short of the paper <claim-3>`.
#
# Under `quick` on CIFAR-100, the method loses to cross-entropy and to three rows with weak prototypes. On 50
# birds it has the best mean, but few of its leads are clear. On
# [200 birds](results.py#birds-under-the-papers-recipe) it ties with cross-entropy, in one seed.
# [In a better network](beyond.py#the-papers-method-in-strong) it narrowly beats cross-entropy, but is not the
# most accurate row.

# %% tags=["remove-input"]
proposal_is_best = Claim(
    5, "The paper's method is best", [(PROPOSAL, *(one for one in ROWS if one != PROPOSAL))]
)
outcomes = zip(proposal_is_best.pairs, proposal_is_best.cifar, strict=True)
beaten_by = [label(rival) for (_, rival), lead in outcomes if lead.verdict == "fails"]
assert beaten_by == ["cHPS 1/K, weak", "cHPS 0, weak", "HBL, weak", "CE"]
assert all(lead.mean > 0 for lead in proposal_is_best.birds)
rivals = [label(rival) for _, rival in proposal_is_best.pairs]
rerun = dict(zip(rivals, proposal_is_best.faithful, strict=True))
assert [name for name, lead in rerun.items() if lead.mean < 0] == ["HBL, full"]
assert sorted(lead.clear_sign for lead in rerun.values()) == 2 * [0] + 10 * [1]
assert [name for name, lead in rerun.items() if lead.clear_sign == 0] == ["cHPS 0, weak", "HBL, full"]
for name in ("full", "weak"):
    assert printed("cifar100", row("HBL", name))[10] > printed("cifar100", PROPOSAL)[10]
assert abs(studies["cub2010"].difference(PROPOSAL | AS_ON_CUB, CROSS_ENTROPY | AS_ON_CUB).mean) < 0.2
assert sum(lead.verdict == "holds" for lead in proposal_is_best.birds) < 6
proposal_is_best.table()

# %% tags=["remove-cell"]
in_strong = [
    studies["controls"].difference(PROPOSAL | STRONG, one | STRONG) for one in (CROSS_ENTROPY, NO_TREE)
]
assert [one.clear_sign for one in in_strong] == [1, -1]

# %% [markdown]
# (claim-6)=
# ## 6. With pruning, weak is no better than full: holds
#
# If the two remedies cure the same trouble, pruning leaves weakening nothing to do. **With pruning, full
# prototypes clearly lead weak ones.** The lead is {glue:text}`faithful_lead:.2f` points. Our rule is strict
# here: a true tie would satisfy the claim, and yet stay undecided.

# %% tags=["remove-input"]
weakening_is_idle = Claim(
    6, "With pruning, weak is no better than full", [(PROPOSAL, row("cHPS 1/K", "weak"))]
)
by_shots = weakening_is_idle.cifar[0].by_shots
assert [by_shots[shots].clear_sign for shots in (10, 15, 20, 25, 30)] == [0, 0, -1, -1, -1]
weakening_is_idle.table()

# %% tags=["remove-cell"]
longer_gap = studies["long"].difference(PROPOSAL | LONGER, row("cHPS 1/K", "weak") | LONGER)
assert longer_gap.mean > 0 and longer_gap.verdict == "undecided"
quote(weak_lead=-by_shots[30].mean, faithful_lead=weakening_is_idle.faithful[0].mean, longer_gap=longer_gap)

# %% [markdown]
# Under `quick`, weak prototypes are clearly ahead from 20 per class on. At 30 they lead full ones by
# {glue:text}`weak_lead:.2f` points. Four times the epochs remove that lead: full minus weak is then
# {glue:text}`longer_gap`.
#
# ## Do prototypes beat cross-entropy?
#
# Prototypes are worth their trouble only if they beat the loss that one would have used anyway. **Under the
# paper's recipe, nine of the twelve prototype rows clearly do.** Only HPS with full prototypes clearly loses.
#
# **Under `quick` on CIFAR-100, only three rows do, and by under a point.** All three have weak prototypes.
# The other nine lose to cross-entropy.

# %% tags=["remove-cell"]
signs = {label(one): faithful.difference(one, CROSS_ENTROPY).clear_sign for one in PROTOTYPE_ROWS}
assert sorted(signs.values()) == [-1] + 2 * [0] + 9 * [1] and signs["HPS, full"] == -1
leads = {label(one): cifar.difference(one, CROSS_ENTROPY) for one in PROTOTYPE_ROWS}
winners = [name for name, lead in leads.items() if lead.verdict == "holds"]
assert winners == ["cHPS 1/K, weak", "cHPS 0, weak", "HBL, weak"]
assert all(0 < leads[name].mean < 1 if name in winners else leads[name].verdict == "fails" for name in leads)

# %% tags=["remove-input"]
plot_by_size(leads, "accuracy minus that of cross-entropy (points)")

# %% [markdown] tags=["caption"]
# Each prototype row against cross-entropy under `quick`, with 95% intervals. Left of zero, cross-entropy is
# more accurate.
# <!-- alt: The paired difference in accuracy between each prototype row and cross-entropy, by size. -->

# %% [markdown]
# `quick` does not treat the two alike. Cross-entropy has label smoothing, while the prototype losses keep the
# paper's form, and the recipe was [tuned](../book/manual/recipes.md#quick) mostly on the pruned loss. No
# run of ours measures which way that tilts the comparison.
#
# **On hierarchical cost the tree wins, even under `quick`.** Every row with full or weak prototypes is
# clearly ahead of cross-entropy, except HPS with full ones.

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
assert [line[2].text for line in lines] == [
    *("undecided", "fails", "undecided"),
    *("holds", "holds", "undecided", "holds"),
]
assert (
    sum(one.mean < 0 for claim in (weak_wins, weak_is_best, proposal_is_best) for one in claim.faithful) == 1
)
note = (
    "Paper: the cases in its own two tables that support the claim. The other columns are our verdicts, "
    "by 95% intervals. Under its recipe we also count the differences that point the claim's way."
)
quote(verdicts=Table("The paper's claims", ["Claim", "Paper", *OURS], [lines], note))
