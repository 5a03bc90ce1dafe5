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
# # Sweep report

# %% tags=["parameters", "remove-cell"]
folder = "."  # the sweep's folder

# %% tags=["remove-input"]
# ruff: noqa: E501
from pathlib import Path

import matplotlib.pyplot as plt
from IPython.display import HTML, Markdown, display

from hproto.cli.sweep_report.downloads import download
from hproto.cli.sweep_report.opening import opening
from hproto.figures import use_style
from hproto.result_plots import MOST_ROWS_PLOTTED, against_shots, differences_plot
from hproto.result_tables import differences_table, names_table, paper_table, results_table
from hproto.results import read_rows
from hproto.summaries import sections

use_style()
plt.rcParams["figure.dpi"] = 165  # Sharp when enlarged.
rows = read_rows(Path(folder))
tables = sections(rows)
plotted = [section for section in tables if len(section.runs) <= MOST_ROWS_PLOTTED]
if tables:
    display(HTML(opening(tables)))
Markdown(
    "A lead is *clear* if its 95% interval, paired by seed, lies above zero against every other row. "
    f"Finished runs: {len(rows):,}. Only runs that differ in nothing but the seed are averaged. "
    "A setting that is not named has its default, and a dash marks a cell with no run.\n\n"
    f"Download the tables as {download('table.tex', tables)} or {download('table.csv', tables)}, and the "
    f"paired differences as {download('differences.tex', tables)} or {download('differences.csv', tables)}."
    if rows
    else "**No run has finished in this folder yet.** Build the report again when one has."
)

# %% tags=["remove-input"]
if tables:
    display(names_table(tables))

# %% [markdown]
# ## Accuracy
#
# The share of held-out images whose class is predicted. A row trains from scratch unless it says *pretrained*.

# %% tags=["remove-input"]
for section in tables:
    display(results_table(section))
    if section not in plotted:
        display(Markdown(f"This table has more than {MOST_ROWS_PLOTTED} rows, so it is not plotted."))

# %% tags=["remove-input"] mystnb={"image": {"alt": "Accuracy against the number of training images per class, with a panel for each loss."}, "figure": {"caption": "Accuracy against training images per class. Bars are one standard deviation over seeds."}}
for section in plotted:
    against_shots(section)
    plt.show()

# %% [markdown]
# ## Hierarchical cost
#
# The mean number of edges in the class tree between the predicted and the true class. Lower is better. Costs
# under different taxonomies cannot be compared, and a run without a taxonomy has none.

# %% tags=["remove-input"]
with_tree = [section for section in tables if "hierarchical_cost" in section.metrics]
for section in with_tree:
    display(results_table(section, "hierarchical_cost"))
if not with_tree:
    display(Markdown("No finished run has a taxonomy."))

# %% tags=["remove-input"] mystnb={"image": {"alt": "Hierarchical cost against the number of training images per class, with a panel for each loss."}, "figure": {"caption": "Hierarchical cost against training images per class. Bars are one standard deviation over seeds."}}
for section in plotted:
    if section in with_tree:
        against_shots(section, "hierarchical_cost")
        plt.show()

# %% [markdown]
# ## Paired differences
#
# Runs with the same seed train on the same images, so the difference between two rows is taken seed by seed.
# The 95% interval is Student's, and one pair gives none. Each interval stands alone: among twenty comparisons
# of equal methods, expect one to leave out zero.

# %% tags=["remove-input"]
compared = []
for section in tables:
    if reference := section.reference:
        compared.append((section, reference))
        display(*(differences_table(section, reference, metric) for metric in section.metrics))
if not compared:
    display(Markdown("No two rows have a seed in common yet."))

# %% tags=["remove-input"] mystnb={"image": {"alt": "The difference in accuracy between each row and the reference row, with 95% intervals."}, "figure": {"caption": "Paired differences in accuracy, in points, with 95% intervals. A point to the right of zero is ahead of the reference."}}
for section, reference in compared:
    if section in plotted:
        differences_plot(section, reference)
        plt.show()

# %% [markdown] tags=["beside-paper"]
# ## Beside the paper
#
# Fonio et al. (2023) report test accuracy on CIFAR-100 and CUB-200-2011. Only the `paper` recipe sets out to
# reproduce it. The others have other networks and other ways of training.

# %% tags=["remove-input"]
comparable = [section for section in tables if section.paper]
for section in comparable:
    display(results_table(section, beside_paper=True))
for dataset in sorted({section.paper for section in comparable}):
    display(paper_table(dataset))

# %% tags=["remove-input"] mystnb={"image": {"alt": "Our accuracy and the paper's against the number of training images per class."}, "figure": {"caption": "Our runs, with the recipe named in the title, and the paper's figures for the same loss and hierarchy (dashed)."}}
for section in plotted:
    if section.paper:
        against_shots(section, beside_paper=True)
        plt.show()
