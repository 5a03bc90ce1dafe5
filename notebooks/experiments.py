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
# # Experiments
#
# One run proves little. With so few images, a lucky draw can be worth more than a better method. To compare
# methods we need many runs, made in the same way and gathered in a table that shows its own uncertainty.
# In this chapter we make a small such table from start to finish. The paper's tables need the same commands
# and more patience.
#
# **You will learn**
#
# - how papermill turns one notebook into any number of runs;
# - how to describe a study as a grid, run it, and go on after an interruption;
# - how to compare two methods seed by seed, and when a difference means nothing;
# - how to read the paper's own table with that in mind.

# %% tags=["parameters"]
shots = 2  # training images per class; so few that the digits are hard
epochs = 20  # the length of each run
seeds = 3  # runs of each method, at least 2
jobs = 1  # runs at a time
out = None  # a folder in which to keep the sweep; by default a temporary one

# %%
import io
from contextlib import chdir, redirect_stderr
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import pandas as pd
from scipy import stats

from hproto import cli, figures, result_tables, results, summaries
from hproto.course import check

figures.use_style()

# %% [markdown]
# ## One notebook, many runs
#
# All the runs of a study come from [one notebook](experiment.py). Like this chapter, it begins with
# a cell that is tagged `parameters`. [papermill](https://papermill.readthedocs.io) copies the notebook, puts
# a new cell with your values after that one, and executes the copy:
#
# ```bash
# papermill notebooks/experiment.ipynb out.ipynb -p hierarchy uniform -p seed 1
# ```
#
# The copy keeps its figures, so it is that run's lab report. When a number in a table looks odd, you can
# open the run behind it and see its images, prototypes and learning curves.
#
# ## A grid
#
# Our question is this: *with two images of each digit, do full prototypes beat uniform ones?* A **grid**
# lists the runs that will answer it. A parameter with one value applies to them all, and lists are crossed.

# %%
scratch = TemporaryDirectory()
folder = Path(out or scratch.name)
folder.mkdir(parents=True, exist_ok=True)

grid = f"""\
dataset: digits
shots: {shots}
epochs: {epochs}
hierarchy: [full, uniform]
seed: {list(range(seeds))}
"""
(folder / "grid.yml").write_text(grid)
print(grid)

# %% [markdown]
# The command `hproto sweep` calls papermill once for each run. You would type it in a terminal. To stay in
# the notebook, we use a small stand-in for one, which hides the progress bar. A **dry run** checks the grid
# and lists its runs, so that a typing error costs seconds and not a night.


# %%
def terminal(line):
    with chdir(folder), redirect_stderr(io.StringIO()) as messages:
        failed = cli.main(line.split()[1:])
    if failed:
        raise RuntimeError(messages.getvalue())


terminal("hproto sweep grid.yml --out study --dry-run")

# %% [markdown]
# Two hierarchies and three seeds make six runs. They are ordered seed by seed, so that a sweep stopped early
# still has every method. Now for real. This is the slow cell, since each run starts a Python of its own.

# %%
terminal(f"hproto sweep grid.yml --out study --jobs {jobs}")

# %% [markdown]
# Each run has left a folder with its notebook, weights and record, and a row in `results.csv`. A sweep skips
# the runs that it already has. So you can stop it at any time, or add seeds to the grid, and just give the
# same command again. Nothing is left to do here:

# %%
terminal("hproto sweep grid.yml --out study")

# %% [markdown]
# ## From rows to a table
#
# The table is an ordinary CSV file, with a column for every setting and metric.

# %%
runs = pd.read_csv(folder / "study" / "results.csv")
runs[["hierarchy", "seed", "accuracy", "draw_id"]].round(2)

# %% [markdown]
# The `draw_id` is a fingerprint of the training images. Runs with the same seed have the same one, whatever
# the method. That will matter in a moment. First, the usual summary: the mean and the standard deviation
# over the seeds.

# %%
runs.groupby("hierarchy")["accuracy"].agg(["mean", "std"]).reset_index().round(2)

# %% [markdown]
# hproto computes the same, and sets it out as the paper does.

# %%
(section,) = summaries.sections(results.read_rows(folder / "study"))
result_tables.results_table(section)

# %% [markdown]
# ## Is the difference real?
#
# Two means alone cannot tell us. Let us look at the runs themselves.

# %% tags=["hide-input"]
_, axes = plt.subplots(figsize=(5.5, 3.2))
for (seed, pair), marker in zip(runs.groupby("seed"), "os^Dv" * seeds, strict=False):
    axes.plot(pair["hierarchy"], pair["accuracy"], marker=marker, label=f"seed {seed}")
axes.set(xlabel="hierarchy", ylabel="test accuracy (%)", xlim=(-0.3, 1.3))
axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
plt.show()

# %% [markdown] tags=["caption"]
# The six runs. A line joins the two that trained on the same images.
# <!-- alt: Three lines, one for each seed, from the accuracy with full prototypes to the accuracy with
# uniform ones. -->

# %% [markdown]
# The *height* of a line is the luck of its draw, which both methods share. Only its *slope* says anything
# about the methods. So we subtract seed by seed, and the shared luck cancels. This is a **paired**
# comparison. If the $n$ differences have mean $\bar d$ and standard deviation $s$, then
#
# $$\bar d \;\pm\; t \, \frac{s}{\sqrt n}$$
#
# is a 95% confidence interval for the true difference. Here $t$ comes from Student's distribution with
# $n - 1$ degrees of freedom. It is 4.30 for three seeds and 2.78 for five, and tends to 1.96.

# %%
by_seed = runs.pivot(index="seed", columns="hierarchy", values="accuracy")
gains = by_seed["full"] - by_seed["uniform"]
low, high = stats.t.interval(0.95, len(gains) - 1, loc=gains.mean(), scale=gains.sem())

print("differences:", gains.round(2).tolist())
print(f"mean {gains.mean():+z.2f}, 95% interval {low:+.2f} to {high:+.2f}")

# %% [markdown]
# Here is the same comparison from hproto.

# %%
full, uniform = section.runs
result_tables.differences_table(section, reference=uniform)

# %% [markdown]
# Now read the interval, and not just the mean. If it holds zero, these runs cannot tell which
# method is better. That does not show that the two are equal: the interval also holds every other difference
# that we have failed to rule out, and with three seeds there are many of those.
#
# The interval has limits too. It covers other draws and other random starts, but not another test set,
# recipe or dataset. A result on digits, whose tree we made up, says nothing about CIFAR-100.
#
# `hproto report study` writes these tables and their plots as a web page, with LaTeX and CSV copies. The
# manual has more on [sweeps](../book/manual/sweeps.md) and [reports](../book/manual/reports.md).
#
# ## Reading the paper's table
#
# You now know every row of the paper's main table. These are its figures, and not ours.

# %%
result_tables.paper_table("cifar100")

# %% [markdown]
# Follow the first column, for 10 images per class. Without pruning, full prototypes (14.50) do *worse* than
# uniform ones (15.67), which the authors put down to crowded siblings. Either remedy turns that
# round. Weak prototypes reach 16.49, and pruning reaches 16.84. The two together, at 16.46, add nothing more.
#
# Those gains of two points are large beside spreads of 0.55 to 0.81. The gap between the two best methods is
# not. The second part of the book, starting with [Results](results.py), repeats these experiments and tests
# each of the paper's claims in the way that you just did.
#
# ## Summary
#
# - A run is an executed copy of one notebook. A grid lists runs, and a sweep does those that are missing.
# - Runs with the same seed share their images, so compare methods seed by seed.
# - Report a difference with its interval. Few seeds give wide ones.
#
# ## Exercises

# %% [markdown] tags=["exercise"]
# **Exercise 5.1 (Count the runs).** A grid has `loss: [chps, hps, hbl, ce]`, `gamma: [0, 1/K]` and
# `hierarchy: [full, weak, uniform]`, with five values of `shots` and five seeds. Crossing them gives 600
# combinations, but the sweep has fewer runs. How many, and why? Check with a dry run.

# %% [markdown] tags=["solution"]
# **Solution.** A setting that a loss ignores does not make a new run. Only cHPS has a threshold, and
# cross-entropy has no prototypes. That leaves $2 \cdot 3 + 3 + 3 + 1 = 13$ methods, the rows of the paper's
# table, and $13 \cdot 5 \cdot 5 = 325$ runs.

# %% [markdown] tags=["exercise"]
# **Exercise 5.2 (Cross a grid).** To run a study from a notebook, you can loop around `hproto.run` yourself.
# Write the function that turns a grid into its runs. For example,
# `{"shots": 5, "seed": [0, 1]}` gives `[{"shots": 5, "seed": 0}, {"shots": 5, "seed": 1}]`.


# %% tags=["exercise"]
def cross_grid(grid):
    """A list with a dictionary for each run. Only lists are crossed."""
    ...


check(cross_grid)

# %% [markdown] tags=["solution"]
# **Solution.** Start with one empty run, and multiply the runs by each parameter's values in turn.


# %% tags=["solution"]
def cross_grid(grid):
    crossed = [{}]
    for name, given in grid.items():
        values = given if isinstance(given, list) else [given]
        crossed = [run | {name: value} for run in crossed for value in values]
    return crossed


check(cross_grid)

# %% [markdown] tags=["exercise"]
# **Exercise 5.3 (The paired interval).** Compute the 95% interval from its formula. You may take quantiles
# from `stats.t.ppf`, but do the rest yourself.


# %% tags=["exercise"]
def paired_interval(first, second):
    """(low, high) for the mean of first − second: two tensors with a score a seed."""
    ...


check(paired_interval)

# %% [markdown] tags=["solution"]
# **Solution.** The interval leaves 2.5% on each side. PyTorch's `std` divides by $n - 1$, as it should here.
# NumPy's does not, unless you ask it to.


# %% tags=["solution"]
def paired_interval(first, second):
    gains, n = first - second, len(first)
    margin = stats.t.ppf(0.975, n - 1) * gains.std() / n**0.5
    return gains.mean() - margin, gains.mean() + margin


check(paired_interval)

# %% [markdown] tags=["exercise"]
# **Exercise 5.4 (Who won the first column?).** At 10 images per class, the paper has 17.13 ± 0.54 for HBL
# with weak prototypes, and 16.84 ± 0.55 for pruned cHPS with full ones. Take these as the standard deviations
# of five independent runs each. Find a 95% interval for the difference, with $t = 2.31$. About how many runs
# of each would shrink its margin to the size of that difference?

# %% [markdown] tags=["solution"]
# **Solution.** The difference is 0.29, with a standard error of $\sqrt{(0.54^2 + 0.55^2)/5} = 0.345$. The
# interval is $0.29 \pm 0.80$, so the table does not say which is better. With more runs $t$ is about 2, and
# $2 \sqrt{0.594 / n} = 0.29$ gives $n \approx 28$. Paired runs might need fewer, but a pairing cannot be
# recovered from means and spreads. That is a reason to publish every run.

# %% [markdown] tags=["exercise"]
# **Exercise 5.5 (The best of twenty).** You try 20 temperatures, one run each, and report the best test
# accuracy. Suppose that the temperature has no effect at all, and that runs scatter independently and
# normally, with a standard deviation of 0.5 points. Simulate how large a gain you will report. What should
# you have done?

# %% [markdown] tags=["solution"]
# **Solution.** You will report a gain of about 0.9 points, for nothing. That is more than many of the gaps
# in the paper's table. Choose settings with `evaluation: validation`, which scores a run on training images
# outside its draw. Then run the chosen setting on the test set, once, with new seeds.

# %% tags=["solution"]
noise = stats.norm.rvs(scale=0.5, size=(10_000, 20), random_state=0)
print(f"the best of 20 is {noise.max(axis=1).mean():.2f} points above the truth")

# %% [markdown] tags=["exercise"]
# **Exercise 5.6 (A research project).** We have left these questions unanswered. Take one, on
# CIFAR-100 with the `quick` recipe and about 10 images per class.
#
# 1. **Little room.** With `dim` at 4, 8 or 16, not even uniform prototypes can be far apart. Does the tree
#    then help more than in 64 dimensions, or less?
# 2. **A careless tree.** Move 5, 15 or 40 classes to a wrong superclass. Do only the moved classes suffer, or
#    their new siblings too?
# 3. **Which levels matter?** Keep only the 20 superclasses, or only the levels above them. Which part of the
#    tree is worth the work of writing it down?
# 4. **Rare classes.** Give half of the classes 18 images, and the others 2. Does a rare class gain from
#    common siblings, or is it taken for them?
# 5. **Wrong labels.** Give a fifth of the training images a wrong label, either a sibling's or any class's.
#    Does pruning make each kind of error more harmful, or less?
# 6. **A tree for free.** Cluster the classes by the mean colours of the drawn images. How much of the
#    published tree's effect does that tree have?
#
# For a tree of your own, start from `hproto.Taxonomy.load("cifar100").paths`. Write a CSV file with a row for
# each class and the headings `level1`, `level2` and so on, and set `taxonomy` to it. Costs under different
# trees cannot be compared, so score every run with the published one: `hproto.predict(run, images)` gives a
# finished run's class for each image file. To train on other images or labels, save them in a folder as
# `train/CLASS/` and `test/CLASS/`. Set `dataset` to that folder, with `taxonomy: cifar100`, `shots: all` and
# `mirror: true`.
#
# Before you run anything, write down what you expect, and which result would prove you wrong. Make all your
# choices on validation images, and then test with at least five seeds. Hand in your grid or code, a table
# of every run, and two pages with one figure and the paired intervals of both accuracy and cost.

# %% [markdown] tags=["solution"]
# **Solution.** The book gives none, and a well-supported "no" is as good as a "yes". As an example of a
# design, this grid of 30 runs would serve for the first question:
#
# ```yaml
# dataset: cifar100
# shots: 10
# hierarchy: [full, uniform]
# dim: [4, 16, 64]
# seed: [0, 1, 2, 3, 4]
# ```
#
# The question is about a difference of differences. For each seed, take *full minus uniform* in 4 dimensions,
# and subtract the same in 64. The interval of those five numbers answers it. That one gain is clear while the
# other is not would not show that the two differ.
