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
# # Your own photos
#
# Does a class tree help with *your* few labelled photos? To find out you need a folder and a spreadsheet, and
# no code. This chapter goes from those two to a comparison of the methods, and then to labels for new photos.
#
# **You will learn**
#
# - how to lay out the photos and write down the tree;
# - how to train one model, and how to compare several;
# - how to classify new photos;
# - what a pretrained network buys, on real photos of birds.

# %% tags=["parameters"]
shots = 2  # training photos per class; so few that the shapes are hard
seeds = 1  # runs of each method; use at least 3 for a real comparison
out = None  # an empty folder in which to keep everything; by default a temporary one

# %% tags=["hide-input"]
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from IPython.display import Markdown, display
from PIL import Image, ImageDraw

import hproto
from hproto import figures, result_tables, results, summaries
from hproto.studies import CROSS_ENTROPY, PROPOSAL, UNMEASURED, load_studies

figures.use_style()
scratch = TemporaryDirectory()
folder = Path(out or scratch.name)

# %% [markdown]
# ## 1. A folder for each class
#
# Put each class's photos in a folder of its name. They may have any size, and any common format.
#
# ```text
# photos/
#     disc/       0.jpg  1.jpg  ...
#     ring/       0.jpg  1.jpg  ...
#     ...
# ```
#
# A fifth of each class is then set aside for testing. To choose the test photos yourself, make
# `photos/train/` and `photos/test/`, with the class folders inside. Do that if some photos are near copies,
# such as frames of one video, or the test will be too easy.
#
# By default the network sees each photo whole, squashed to a square, and never flipped. Two settings change
# that:
#
# - Set `mirror` if a mirror image keeps its class, as a bird's does. It gives a few photos more variety.
#   Leave it off for arrows, writing, or left and right hands.
# - Set `crop` if the subject is always in the middle. The network then sees the central square, undistorted.
#   Leave it off if what matters can lie at the sides.
#
# So that this page runs anywhere, we draw our "photos": six shapes, in random colours and places.

# %% tags=["hide-input"]
random = np.random.default_rng(0)
SHAPES = {  # The number of corners, and whether the shape is filled.
    "disc": (40, True),
    "square": (4, True),
    "triangle": (3, True),
    "ring": (40, False),
    "frame": (4, False),
    "warning": (3, False),
}


def draw_photo(name, file):
    corners, filled = SHAPES[name]
    photo = Image.fromarray(random.integers(0, 90, (40, 40, 3), dtype=np.uint8))
    circle = (*random.uniform(17, 23, 2), random.uniform(12, 17))
    colour = tuple(random.integers(130, 256, 3).tolist())
    style = {"fill": colour} if filled else {"outline": colour, "width": 2}
    ImageDraw.Draw(photo).regular_polygon(circle, corners, random.uniform(-20, 20), **style)
    file.parent.mkdir(parents=True, exist_ok=True)
    photo.save(file)
    return torch.tensor(np.array(photo)).permute(2, 0, 1)


drawn = {
    name: torch.stack([draw_photo(name, folder / "photos" / name / f"{number}.jpg") for number in range(50)])
    for name in SHAPES
}
figures.image_rows({name: photos[:10] for name, photos in drawn.items()})
plt.show()

# %% [markdown] tags=["caption"]
# Ten of the 50 pictures in each of the six folders.
# <!-- alt: Six rows of small pictures: filled discs, squares and triangles, and the outlines of each. -->

# %% [markdown]
# ## 2. The tree, as a spreadsheet
#
# Write a row for each class and a column for each level, from coarse to fine, under a header. The last column
# holds the folders' names. Save it as `.xlsx` or CSV. [Other forms](../book/manual/taxonomies.md) work too.
# Or skip the spreadsheet and nest the folders, as in `photos/filled/disc/`: the folders are then the tree.

# %%
sheet = pd.DataFrame({"group": ["filled"] * 3 + ["outline"] * 3, "class": list(SHAPES)})
sheet.to_excel(folder / "tree.xlsx", index=False)
sheet

# %% [markdown]
# Check that it says what you meant. Two classes of one group are 2 edges apart, and the others 4.

# %%
tree = hproto.Taxonomy.load(folder / "tree.xlsx")
pd.DataFrame(tree.cost_matrix().int().tolist(), index=tree.classes, columns=tree.classes)

# %% [markdown]
# The method pulls the classes of a group together, so group those that look alike, or that you would least
# mind seeing confused.
#
# ## 3. Train and compare
#
# For one model and its lab report, this command is all you need:
#
# ```bash
# papermill notebooks/experiment.ipynb report.ipynb -p dataset photos -p taxonomy tree.xlsx -p out model
# ```
#
# One model cannot tell you whether the tree helped. For that, list the rivals in a **grid**: the paper's loss
# with the tree, the same loss without it, and plain cross-entropy.

# %%
grid = f"""\
dataset: photos
taxonomy: tree.xlsx
shots: {shots}
loss: [chps, ce]
hierarchy: [full, uniform]
seed: {list(range(seeds))}
"""
(folder / "grid.yml").write_text(grid)
print(grid)

# %% [markdown]
# In a terminal, the first of these commands trains them all, and the second writes the comparison as a web
# page. If a photo is damaged, or a folder is missing from the spreadsheet, the first stops at once and names
# it.
#
# ```bash
# hproto sweep grid.yml --out study
# hproto report study
# ```
#
# Here we run the sweep from the notebook, and show the report's tables.

# %%
command = [sys.executable, "-m", "hproto", "sweep", "grid.yml", "--out", "study"]
sweep = subprocess.run(command, cwd=folder, capture_output=True, text=True)
if sweep.returncode:
    raise RuntimeError(sweep.stderr)

(section,) = summaries.sections(results.read_rows(folder / "study"))
for metric in ("accuracy", "hierarchical_cost"):
    display(result_tables.results_table(section, metric))

# %% [markdown]
# Accuracy says how often a model is right. Hierarchical cost also says how far off it is, in edges of your
# tree.
#
# Do not pick a winner from these tables. They rest on one seed and 60 test pictures, where a single picture
# is worth 1.7 points. With three seeds or more, the report adds the
# [paired intervals](experiments.py#is-the-difference-real) that
# tell a difference from luck. While you are still choosing settings, add `evaluation: validation` to the
# grid, and keep the test photos for the end. Once you have chosen, train with `shots: all`.
#
# ## 4. Classify new photos
#
# Each run has a folder under `study/runs/`. That folder is the model: copy it anywhere, without the photos or
# the spreadsheet.
#
# ```bash
# hproto predict study/runs/NAME new_photos > predictions.csv
# ```
#
# The same works from Python. We draw one more picture of each shape, and ask the model that knows the tree.

# %%
for name in SHAPES:
    draw_photo(name, folder / "new_photos" / f"a-{name}.jpg")

model = min((folder / "study" / "runs").glob("*-full-*"))
predictions = hproto.predict(model, folder / "new_photos")
predictions.assign(path=[Path(path).name for path in predictions["path"]]).round(2)

# %% [markdown]
# With so few training pictures, expect some mistakes. The score is the cosine to the class's prototype, and
# not a probability. A model always names one of its classes, even for a photo of something else.
#
# To use the method in a training loop of your own, take only the prototypes, and pass them to one of the
# [losses](../book/api.md#losses):
#
# ```bash
# hproto prototypes tree.xlsx --hierarchy weak --dim 64 --out prototypes.csv
# ```
#
# ## 5. Start from a pretrained network
#
# The paper trains from scratch. With ten real photos per class, you should not. Install the `pretrained`
# extra, and add two lines to the grid:
#
# ```yaml
# backbone: resnet18.a1_in1k   # any model of timm's
# frozen: [true, false]        # train only the head, or fine-tune everything
# ```
#
# A frozen network sees each photo once, and all later runs reuse its features. That makes it the cheap way to
# compare many methods.
#
# The stored study `book/results/pretrained` tries this on the first 50 bird species of CUB-200-2011
# {cite:p}`wah2011`, as an ordinary folder with the taxonomy of all 200. The photos were reduced to 128 pixels
# on their shorter side.

# %% tags=["remove-input"]
birds = load_studies()["pretrained"]
for metric in ("accuracy", "hierarchical_cost"):
    display(*(result_tables.results_table(section, metric) for section in birds.sections))

frozen = {"backbone": "resnet18.a1_in1k", "frozen": True}
gain = birds.difference(PROPOSAL | frozen, PROPOSAL)
lead = birds.difference(PROPOSAL | frozen, CROSS_ENTROPY | frozen)
cost = birds.difference(PROPOSAL | frozen, CROSS_ENTROPY | frozen, "hierarchical_cost")
findings = {
    "Frozen pretrained features minus training from scratch, for the paper's loss, in points": gain,
    "On those features, the paper's loss minus cross-entropy, in points": lead,
    "The same in edges of hierarchical cost, where lower is better": cost,
}
lines = [f"- {what}: {found or UNMEASURED}." for what, found in findings.items()]
Markdown("\n".join([f"Of this study, {birds.progress} are done.\n", *lines]))

# %% [markdown]
# **CUB overlaps ImageNet**, on which this network was pretrained: the two share bird species, and some of the
# very photos. So any gain here is an optimistic guide to yours, and no pretrained figure can be compared with
# the paper's. Nor is this subset the paper's Table 2.
#
# ## Summary
#
# - A folder for each class and a spreadsheet of groups are the whole input.
# - Compare with `uniform` and `ce`, over several seeds, before you credit the tree.
# - On real photos, start from a frozen pretrained network.
