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
# # Results
#
# This chapter sets our runs beside the tables of {cite:t}`fonio2023`. It asks two questions, and keeps them
# apart.
#
# - **Do the paper's figures come out again?** Only the `paper` recipe can say. It is our reading of their
#   network and training.
# - **How far do the same losses and prototypes go with cheaper training?** That is the `quick` recipe. Its
#   figures are not a reproduction, whatever their size.
#
# Nothing is trained here. The page is computed from the stored tables each time the book is built. A seed
# joins a column once all of that column's rows have it.

# %% tags=["parameters", "remove-cell"]
results = None  # a folder of studies; by default the book's own, book/results

# %% tags=["remove-input"]
from statistics import fmean

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from IPython.display import Markdown, display
from myst_nb import glue

from hproto.figures import HIERARCHY_COLOURS, use_style
from hproto.markup import Cell, Table
from hproto.metrics import METRICS
from hproto.result_plots import against_shots
from hproto.result_tables import paper_table, results_table, signed
from hproto.studies import (
    CROSS_ENTROPY,
    PROPOSAL,
    ROWS,
    explain_dashes,
    label,
    listed,
    load_studies,
    printed,
    progress_table,
)
from hproto.summaries import REPORTED

use_style()
studies = load_studies(results)
reported = [studies[name] for name in ("table1-paper", "table1", "cub50", "table2-paper")]
faithful, quick, birds, table2 = (study.evened() for study in reported)


def papers_best(shots):
    """The best row of a column of Table 1, and its accuracy."""
    return max(((row, printed("cifar100", row)[shots]) for row in ROWS), key=lambda rival: rival[1])


def show_tables(study, metric="accuracy"):
    for section in study.sections:
        display(results_table(section, metric, beside_paper=True))
    if not study.rows:
        display(Markdown(f"*No run of `{study.name}` is stored yet.*"))


def show_plots(study, metric="accuracy"):
    for section in study.sections:
        against_shots(section, metric, beside_paper=True)
        plt.show()


SIZES = list(printed("cifar100", PROPOSAL))
fewest = min(SIZES)
setting = f"On CIFAR-100 with {fewest} training images per class, from scratch,"
to_beat = f"{papers_best(fewest)[1]:.2f}%"
if best := quick.best(fewest):
    row, found = best
    name = "plain cross-entropy" if row == CROSS_ENTROPY else f"the row “{label(row)}”"
    mean = f"mean of {found.count} runs" if found.count > 1 else "1 run"
    headline = (
        f"{setting} we reach {found.mean:.2f}% test accuracy with {name} ({mean}; our best row), against "
        f"the paper’s best of {to_beat}. We use another network and training, the quick recipe, so this is "
        "not a reproduction, and the lead is not credited to the paper’s method."
    )
    if row != CROSS_ENTROPY and (plain := quick.mean(CROSS_ENTROPY, fewest)):
        headline += f" Under that recipe, plain cross-entropy reaches {plain.mean:.2f}% on the same images."
else:
    headline = f"{setting} the paper’s best test accuracy is {to_beat}. We have no run at that size yet."
glue("headline", headline, display=False)
display(Markdown(f"> {headline}"))
progress_table(reported)

# %% [markdown]
# ## What the paper reports
#
# A row is a loss and a set of prototypes, and a column is the number of training images per class. *cHPS 1/K*
# is the pruned contrastive loss, and *cHPS 0* the same loss without pruning. *HPS* {cite:p}`mettes2019` and
# *HBL* {cite:p}`ghadimi2021` are the two earlier prototype losses. *CE* is cross-entropy, which has no
# prototypes. Prototypes follow the class tree closely (*full*), loosely (*weak*) or not at all (*uniform*).

# %% tags=["remove-input"]
paper_table("cifar100")

# %% [markdown]
# ## Like for like: the `paper` recipe
#
# This study trains the paper's ResNet-18 {cite:p}`he2016` with the settings that the paper states. We had to
# supply the rest, and [Reproducing](reproducing.py#where-we-had-to-interpret-the-paper) lists each choice.
# The runs are slow, so the study is one column and one seed.
# A single run can differ from the mean of five by the spread that the paper prints, or
# more, so the test is the average gap over the cHPS and CE rows. We call it a match within one point. These
# rows share one draw of images, and averaging does not remove its luck. HBL's schedule is cut short, so its
# row is not like for like.

# %% tags=["remove-input"]
like_for_like = [row for row in ROWS if row["loss"] in ("chps", "ce")]
gaps = [
    found.mean - printed("cifar100", row)[fewest]
    for row in like_for_like
    if (found := faithful.mean(row, fewest))
]
if not gaps:
    reproduction = "**Not yet measured.** We have not shown that the paper's figures come out again."
else:
    show_tables(faithful)
    outcome = "A match on average." if abs(fmean(gaps)) <= 1 else "No match."
    reproduction = (
        f"**{outcome if len(gaps) == len(like_for_like) else 'Undecided.'}** Over {len(gaps)} of the "
        f"{len(like_for_like)} rows, ours minus the paper's averages {signed(fmean(gaps))} points. "
        f"The single gaps go from {signed(min(gaps))} to {signed(max(gaps))}."
    )
glue("reproduction", reproduction.replace("**", "").replace("'", "’"), display=False)
Markdown(reproduction)

# %% [markdown]
# ## A cheaper recipe: `quick`
#
# The losses, the prototypes and the test images stay as they were. The network is smaller, the schedule
# shorter, and the optimiser and augmentation newer. A test image's scores are averaged with those of its
# mirror image. Compare the rows with each other to learn about the method. Compare them with the paper's only
# to learn what the recipe is worth. It was [tuned on validation images](../book/manual/parameters.md#quick),
# mostly with the pruned loss and full prototypes.
#
# ### Accuracy

# %% tags=["remove-input"]
show_tables(quick)

# %% tags=["remove-input"]
show_plots(quick)

# %% [markdown] tags=["caption"]
# Our `quick` runs (markers, with one standard deviation where there are several seeds) and the paper's
# figures (dashes).
# <!-- alt: Accuracy on CIFAR-100 against training images per class, with a panel for each loss. -->

# %% [markdown]
# ### The gap to the paper
#
# The gap between our best row and the paper's best has two parts. One is what the recipe does to the paper's
# own best row. The other is what comes of choosing another row. Neither is evidence for the paper's method:
# [The claims](claims.py) looks for that, between rows trained alike.

# %% tags=["remove-input"]
lines, leads = [], {}
for shots in SIZES:
    if best := quick.best(shots):
        (row, found), (their_row, theirs) = best, papers_best(shots)
        same = quick.mean(their_row, shots)
        leads[shots] = found.mean - theirs
        parts = [signed(same.mean - theirs), signed(found.mean - same.mean)] if same else ["–", "–"]
        mine = Cell(f"{found.mean:.2f}", [f"({found.count})"], label(row))
        lines.append(
            [str(shots), mine, Cell(f"{theirs:.2f}", aside=label(their_row)), signed(leads[shots]), *parts]
        )
if leads:
    header = ["Images per class", "Our best", "The paper's best", "Gap", "From the recipe", "From the row"]
    note = (
        "In brackets: the number of seeds. Our best is picked on the test images, as the paper's is, which "
        "flatters both a little."
    )
    gap_table = Table("Accuracy (%) on CIFAR-100: the quick recipe against the paper", header, [lines], note)
    display(explain_dashes(gap_table, "we have not run the paper's best row yet"))
    low, high = (signed(end(leads.values())) for end in (min, max))
    gap_summary = f"The gap is {low if low == high else f'between {low} and {high}'} points."
    if by_cross_entropy := [shots for shots in leads if quick.best(shots)[0] == CROSS_ENTROPY]:
        gap_summary += f" At {listed(by_cross_entropy)} per class, our best row is plain cross-entropy."
    if waiting := [shots for shots in SIZES if shots not in leads]:
        gap_summary += f" There is no run yet at {listed(waiting)} per class."
else:
    gap_summary = "*Not yet measured.*"
Markdown(gap_summary)

# %% [markdown]
# ### Hierarchical cost
#
# Accuracy counts every mistake alike. Hierarchical cost is the mean number of edges in the class tree between
# the predicted and the true class, so mistaking a maple for an oak costs less than mistaking it for a bus.
# Lower is better. The paper's tables do not report it.

# %% tags=["remove-input"]
show_tables(quick, "hierarchical_cost")

# %% tags=["remove-input"]
show_plots(quick, "hierarchical_cost")

# %% [markdown] tags=["caption"]
# Hierarchical cost under the `quick` recipe, with one standard deviation over seeds.
# <!-- alt: Hierarchical cost on CIFAR-100 against training images per class, with a panel for each loss. -->

# %% tags=["remove-input"]
points = pd.DataFrame(
    {
        "row": label(row),
        "loss": label(row).partition(",")[0],
        "prototypes": row.get("hierarchy", "none"),
        **{metric: quick.mean(row, fewest, metric).mean for metric in REPORTED},
    }
    for row in ROWS
    if quick.mean(row, fewest)
)
if len(points) > 1:
    options = {"hue": "prototypes", "style": "loss", "palette": HIERARCHY_COLOURS | {"none": "0.25"}, "s": 70}
    axes = sns.scatterplot(points, x="accuracy", y="hierarchical_cost", **options)
    axes.set(xlabel=METRICS["accuracy"].label, ylabel=METRICS["hierarchical_cost"].label)
    axes.set_title(f"{quick.basis}, {fewest} images per class")
    sns.move_legend(axes, "upper left", bbox_to_anchor=(1, 1), frameon=False)
    plt.show()

# %% [markdown] tags=["caption"]
# The two measures together, as means over seeds. The best corner is the lower right.
# <!-- alt: A scatter plot of hierarchical cost against accuracy, with a point for each loss and hierarchy.
# -->

# %% tags=["remove-input"]
if len(points) > 1:
    most_accurate = points["row"][points["accuracy"].idxmax()]
    cheapest = points["row"][points["hierarchical_cost"].idxmin()]
    agreement = (
        f"*{cheapest}* has both the highest mean accuracy and the lowest mean cost"
        if cheapest == most_accurate
        else f"*{most_accurate}* has the highest mean accuracy, but *{cheapest}* the lowest mean cost"
    )
    display(Markdown(f"Among the {len(points)} rows run at {fewest} per class, {agreement}."))

# %% [markdown]
# ## Birds
#
# ### A 50-species subset, with the `quick` recipe
#
# This study uses the first 50 of the 200 species of CUB-200-2011 {cite:p}`wah2011`, at 64 pixels and from
# scratch. **This is not the paper's Table 2.** With a quarter of the classes, guessing alone scores four
# times as much, so no figure here can be compared with one there. It asks whether the order of the rows
# carries over to another tree.


# %% tags=["remove-input"]
def place(study, row, shots):
    """A row's rank in its column, or None if the column is not whole."""
    cells = [study.mean(other, shots) for other in ROWS]
    return sum(cell.mean >= study.mean(row, shots).mean for cell in cells) if all(cells) else None


ranks = [
    f"- At {shots} per class, *{label(row)}* ranks {on_birds} of {len(ROWS)} on birds, "
    f"and {on_cifar} on CIFAR-100."
    for row in (PROPOSAL, CROSS_ENTROPY)
    for shots in SIZES
    if (on_birds := place(birds, row, shots)) and (on_cifar := place(quick, row, shots))
]
if ranks:
    display(Markdown("\n".join(ranks)))

# %% tags=["remove-input"]
show_tables(birds)
if birds.rows:
    show_tables(birds, "hierarchical_cost")

# %% tags=["remove-input"]
show_plots(birds)

# %% [markdown] tags=["caption"]
# Accuracy on the 50-species subset under the `quick` recipe, with one standard deviation over seeds.
# <!-- alt: Accuracy on 50 bird species against training images per class, with a panel for each loss. -->

# %% [markdown]
# ### The paper's Table 2

# %% tags=["remove-input"]
if table2.rows:
    display(Markdown(f"Of the study that reruns it, {studies['table2-paper'].progress} are done."))
    show_tables(table2)
else:
    display(
        Markdown(
            "**We have not rerun this table.** It needs all of CUB-200-2011 and a GPU. Its grid, "
            f"`{table2.name}`, is ready for anyone who has both."
        )
    )
paper_table("cub200")
