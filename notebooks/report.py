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
from urllib.parse import quote

import matplotlib.pyplot as plt
from IPython.display import Markdown, display

from hproto.figures import use_style
from hproto.result_plots import MOST_ROWS_PLOTTED, against_shots, differences_plot
from hproto.result_tables import (
    csv_export,
    differences_table,
    latex_export,
    names_table,
    paper_table,
    results_table,
)
from hproto.results import read_rows
from hproto.summaries import sections


def download(words, name, text):
    """A link that holds the file itself. From file://, a browser would show a linked file and not save it."""
    return f'<a href="data:text/plain;charset=utf-8,{quote(text)}" download="{name}">{words}</a>'


use_style()
rows = read_rows(Path(folder))
tables = sections(rows)
plotted = [section for section in tables if len(section.runs) <= MOST_ROWS_PLOTTED]
Markdown(
    f"Finished runs: {len(rows):,}. Only runs that differ in nothing but the seed are averaged. "
    "A setting that is not named has its default, and a dash marks a cell with no run. "
    f"The tables are also here as {download('LaTeX', 'table.tex', latex_export(tables))} and "
    f"{download('CSV', 'table.csv', csv_export(tables))}."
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
    # The reference is the first row that has a run to pair.
    paired = (method for method in section.runs if any(section.differences(method, "accuracy").values()))
    if reference := next(paired, None):
        compared.append((section, reference))
        display(*(differences_table(section, reference, metric) for metric in section.metrics))
if not compared:
    display(Markdown("No two rows have a seed in common yet."))

# %% tags=["remove-input"] mystnb={"image": {"alt": "The difference in accuracy between each row and the reference row, with 95% intervals."}, "figure": {"caption": "Paired differences in accuracy, in points, with 95% intervals. A point to the right of zero is ahead of the reference."}}
for section, reference in compared:
    if section in plotted:
        differences_plot(section, reference)
        plt.show()

# %% [markdown]
# ## Beside the paper
#
# Fonio et al. (2023) report test accuracy on CIFAR-100 and CUB-200-2011. Only the `paper` recipe sets out to
# reproduce it. The `quick` recipe has another network and another way of training.

# %% tags=["remove-input"]
comparable = [section for section in tables if section.paper]
for section in comparable:
    display(results_table(section, beside_paper=True))
for dataset in sorted({section.paper for section in comparable}):
    display(paper_table(dataset))
if not comparable:
    display(Markdown("No run here was scored on the test images of either, so there is nothing to compare."))

# %% tags=["remove-input"] mystnb={"image": {"alt": "Our accuracy and the paper's against the number of training images per class."}, "figure": {"caption": "Our runs, with the recipe named in the title, and the paper's figures for the same loss and hierarchy (dashed)."}}
for section in plotted:
    if section.paper:
        against_shots(section, beside_paper=True)
        plt.show()
