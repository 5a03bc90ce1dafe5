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
# One command turns a folder of photos into a classifier that says how sure it is. When it cannot tell two
# apples apart, it answers "some apple", and it flags a photo of something quite different. From five
# training photos of each of 81 groceries, it names {glue:text}`groceries:.0f`% of new ones rightly.
#
# ```bash
# hproto fit photos --taxonomy tree.xlsx --out model
# hproto predict model new_photos > predictions.csv
# ```
#
# This chapter goes through those two commands, and then shows what to expect of them, and what the tree adds.

# %% tags=["parameters"]
pretrained = False  # True fits as above, and downloads a network; False trains a small one from scratch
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
from myst_nb import glue
from PIL import Image, ImageDraw

import hproto
from hproto import figures, result_tables
from hproto.reporting.markup import Cell, Table
from hproto.studies import RESULTS, load_studies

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
# The network sees each photo whole, squashed to a square. If the subject is always in the middle, add
# `-p crop true`, and it sees the central square, undistorted.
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
    name: torch.stack([draw_photo(name, folder / "photos" / name / f"{number}.jpg") for number in range(25)])
    for name in SHAPES
}
figures.image_rows({name: photos[:10] for name, photos in drawn.items()})
plt.show()

# %% [markdown] tags=["caption"]
# Ten of the 25 pictures in each of the six folders.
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
# Group the classes that look alike, or that you would least mind seeing confused. The groups are also the
# coarser answers that the model can give. With no tree at all, `fit` still works.
#
# ## 3. Fit
#
# `hproto fit` passes each photo once through a frozen pretrained network, and solves for a
# [probe](../book/manual/fit.md#the-probe) on top of it. There are no epochs and nothing to tune. The book is
# built without downloads, so this page trains a small network in its place, unless you set `pretrained`.

# %%
command = ["hproto", "fit", "photos", "--taxonomy", "tree.xlsx", "--out", "model"]
command += [] if pretrained else ["-p", "recipe", "quick", "-p", "hierarchy", "frame"]
fitted = subprocess.run([sys.executable, "-m", *command], cwd=folder, capture_output=True, text=True)
assert fitted.returncode == 0, fitted.stderr
print(fitted.stdout)

# %% [markdown]
# Open `model/report.html`. It shows the worst mistakes as photos, the most confused pairs and each class's
# accuracy, as [this lab report](experiment.py) does. Add photos or a class, and repeat the command: only the
# new photos go through the pretrained network.
#
# ## 4. Classify new photos
#
# The folder `model` is all that is needed, on any machine. From Python, `hproto.predict` takes files, folders
# or images in memory. We draw one more picture of each shape.

# %%
for name in SHAPES:
    draw_photo(name, folder / "new_photos" / f"a-{name}.jpg")

predictions = hproto.predict(folder / "model", folder / "new_photos")
predictions.assign(path=[Path(path).name for path in predictions["path"]]).round(2)

# %% [markdown]
# A network trained from scratch gives these four columns. A probe adds three:
#
# - `probability`: how likely the class is to be right.
# - `answer`: the deepest class or group that reaches your confidence, by default 0.9.
# - `familiar`: `False` if the photo is unlike every class. Then ignore the other columns.
#
# A group's probability is the sum over its classes. So if a picture is probably a disc and perhaps a square,
# the answer climbs the tree as you ask for more confidence:

# %%
probabilities = torch.tensor([[0.70, 0.22, 0.03, 0.03, 0.01, 0.01]])  # in the order of tree.classes
for confidence in (0.6, 0.9, 0.99):
    (answer,) = hproto.hedged_answers(probabilities, tree, confidence)
    print(f"at {confidence}: {' > '.join(answer) or 'no answer'}")

# %% [markdown]
# ## 5. What to expect
#
# The stored study `book/results/probe` has five draws of 5 and of 10 photos per class, scored on the test
# sets of two collections: the 81 products of the Grocery Store Dataset {cite:p}`klasson2019`, and the first
# 50 bird species of CUB-200-2011 {cite:p}`wah2011`, reduced to 128 pixels. **The probabilities hold, and
# answers at a confidence of 0.9 are wrong less often than the one in ten that it allows.**

# %% tags=["hide-input"]
studies = load_studies()
study, COLLECTIONS = studies["probe"], {"grocery": "Groceries", "cub50": "Birds"}
CELLS = {
    f"{label}, {shots}": {"dataset": name, "shots": shots}
    for name, label in COLLECTIONS.items()
    for shots in (5, 10)
}
MEASURES = {
    "accuracy": ("Accuracy (%)", ".1f"),
    "calibration_error": ("Calibration error", ".3f"),
    "answers_right": ("Answers that are not wrong (%)", ".1f"),
    "answers_exact": ("Answers that name a class (%)", ".1f"),
    "answers_empty": ("Answers that are empty (%)", ".1f"),
}
means = pd.DataFrame(
    {label: pd.DataFrame(study.runs(cell))[list(MEASURES)].mean() for label, cell in CELLS.items()}
)
assert study.done == len(study.planned)
assert means.loc["calibration_error"].max() < 0.05 and means.loc["answers_right"].min() > 90
glue("groceries", float(means.loc["accuracy", "Groceries, 5"]), display=False)

lines = [
    [label, *(format(mean, form) for mean in means.loc[name])] for name, (label, form) in MEASURES.items()
]
note = "Means of five draws. The calibration error, from 0 to 1, is how far probability is from accuracy."
Table("The probe, by photos per class", ["", *CELLS], [lines], note)

# %% [markdown]
# The network was pretrained on ImageNet-21k, which has many of these birds and fruits, and may have some of
# the very bird photos. Expect less on subjects far from everyday photos, such as X-rays.
#
# ### What the tree adds
#
# **It makes mistakes a little milder, and answers more useful. Most of the accuracy is the network's.** Each
# line below is the probe minus another head on the same features and the same draws.

# %% tags=["hide-input"]
RIVALS = {
    "The probe with no tree in its prototypes": {"hierarchy": "uniform"},
    "Logistic regression": {"loss": "logistic"},
    "Nearest class mean": {"loss": "means"},
}
COMPARED = {"accuracy": "accuracy", "hierarchical_cost": "cost, in edges", "answers_empty": "empty answers"}
leads = {
    (rival, metric): [study.difference(cell, cell | change, metric) for cell in CELLS.values()]
    for rival, change in RIVALS.items()
    for metric in COMPARED
}
lead = pd.DataFrame({key: [one.mean for one in row] for key, row in leads.items()})
assert (lead.xs("accuracy", axis=1, level=1) > 0).all(axis=None)
assert (lead.drop(columns="accuracy", level=1) < 0).all(axis=None)
assert [one.clear_sign for one in leads["Logistic regression", "accuracy"]] == [1, 1, 0, 0]
from_tree = lead[next(iter(RIVALS))]
assert from_tree["accuracy"].max() < 1
milder = (
    -100
    * from_tree["hierarchical_cost"]
    / [
        study.mean(cell | {"hierarchy": "uniform"}, cell["shots"], "hierarchical_cost")
        for cell in CELLS.values()
    ]
)
glue("least_milder", float(milder.min()), display=False)
glue("most_milder", float(milder.max()), display=False)

groups = [
    [
        [
            Cell(rival, aside=label),
            *(result_tables.difference_cell(one) for one in leads[rival, metric]),
        ]
        for metric, label in COMPARED.items()
    ]
    for rival in RIVALS
]
note = "Percentage points, except the cost. Each has its 95% interval, and is bold if that leaves out zero."
Table("The probe minus other heads", ["Minus", *CELLS], groups, note)

# %% [markdown]
# The tree in the prototypes adds under a point of accuracy. It lowers the hierarchical cost, the mean
# distance in the tree between prediction and truth, by {glue:text}`least_milder:.0f` to
# {glue:text}`most_milder:.0f`%. It also keeps the probe's doubt within a group, so fewer answers are empty.
# The lead over logistic regression is clear only on groceries, and the probe had more care: we tried several
# forms of its head on validation photos, and only the penalty of its rival.
#
# That is for one network and two trees. To see what the tree does for your photos, sweep this grid:
#
# ```yaml
# dataset: photos
# taxonomy: tree.xlsx
# recipe: probe
# hierarchy: [frame, uniform]   # with the tree, and without
# shots: 5
# seed: [0, 1, 2, 3, 4]
# ```
#
# ```bash
# hproto sweep grid.yml --out study
# hproto report study
# ```
#
# Its [paired intervals](experiments.py#is-the-difference-real) tell a difference from luck. While you are
# still choosing settings, add `evaluation: validation`, and keep the test photos for the end.
#
# ### What "familiar" catches
#
# **It catches a photo of something quite different, and misses most new classes of a familiar kind.**

# %% tags=["hide-input"]
familiar = pd.read_csv(RESULTS / "probe" / "familiar.csv").groupby("shots").mean()
assert (
    familiar["groceries"].min() > 95 and familiar["birds"].max() < 5 and familiar["new_products"].min() > 50
)

GIVEN = {
    "groceries": "Its own products",
    "birds": "Birds",
    "new_products": "Products that it has not learned",
}
lines = [[label, *(f"{share:.1f}" for share in familiar[name])] for name, label in GIVEN.items()]
note = "Means of five draws, by benchmarks/familiar.py. The last line leaves out every ninth product."
Table(
    "Test photos that a probe of groceries calls familiar (%)",
    ["Photos of", *(f"{shots} per class" for shots in familiar.index)],
    [lines],
    note,
)

# %% [markdown]
# A new brand of milk looks like milk. If such things will turn up, add a class for them.
#
# ### Which network
#
# **The network matters far more than the head.** The default, in the first line, was chosen by this table.

# %% tags=["hide-input"]
tried = pd.DataFrame(studies["backbones"].rows).pivot(index="backbone", columns="dataset", values="accuracy")
tried = tried.loc[tried.mean(axis=1).sort_values(ascending=False).index, ["grocery-val", "cub50"]]
assert tried.index[0] == study.planned[0].backbone and np.ptp(tried.to_numpy(), axis=0).min() > 20

lines = [[name, *(f"{value:.1f}" for value in row)] for name, row in tried.iterrows()]
note = "One draw of 5 photos per class, scored on validation photos. DINOv2 ran at 224 pixels."
Table("The probe's accuracy by network (%)", ["Network", *COLLECTIONS.values()], [lines], note)

# %% [markdown]
# Even the ResNet-18 is far ahead of training from scratch. The study `book/results/pretrained` shows that
# on the birds, with the paper's loss and cross-entropy, and also
# [fine-tunes](../book/manual/parameters.md#pretrained-backbones) the network.

# %% tags=["hide-input"]
birds = studies["pretrained"]
for frozen in (True, False):
    assert birds.difference({"backbone": "resnet18.a1_in1k", "frozen": frozen}, {}).mean > 10
result_tables.results_table(birds.sections[0], "accuracy")

# %% [markdown]
# ## Summary
#
# - A folder for each class and, if you have one, a tree are the whole input.
# - Use `answer` where a wrong class costs more than a vague one, and check `familiar` first.
# - The tree buys milder mistakes and coarser answers, and little accuracy.
# - To use the prototypes in a training loop of your own, see
#   [`hproto prototypes`](../book/manual/sweeps.md#hproto-prototypes) and the [losses](../book/api.md#losses).
