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
# One command turns your photos into a classifier that says how sure it is. When it cannot tell two apples
# apart it answers "some apple", and it gives no answer for a photo of something quite different. From five
# photos of each of 81 groceries, it names {glue:text}`groceries:.0f`% of new ones rightly.
#
# ```bash
# hproto fit photos --labels labels.xlsx --out model
# hproto review model new_photos --out review.html
# hproto predict model new_photos --out predictions.xlsx
# ```
#
# This chapter goes round the loop of fitting, reviewing and fitting again. Then it shows
# [what to expect](#what-to-expect) on four real collections.

# %% tags=["parameters"]
pretrained = False  # True downloads the pretrained network; False puts a tiny untrained one in its place
out = None  # an empty folder in which to keep everything; by default a temporary one

# %% tags=["hide-input"]
import subprocess
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from PIL import Image, ImageDraw

import hproto
from hproto import figures, result_tables
from hproto.reporting.markup import Cell, Table
from hproto.studies import RESULTS, load_studies, quote

figures.use_style()
scratch = TemporaryDirectory()
folder = Path(out or scratch.name)
stand_in = []
if not pretrained:
    with warnings.catch_warnings(action="ignore"):  # Its progress bars would ask for Jupyter's widgets.
        import timm
    torch.manual_seed(0)
    timm.models._hub.save_for_hf(timm.create_model("test_vit"), folder / "untrained", safe_serialization=True)
    stand_in = ["-p", "backbone", "local-dir:untrained"]


def command(*words):
    done = subprocess.run([sys.executable, "-m", *words], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    print(done.stdout)


# %% [markdown]
# ## 1. Photos and a spreadsheet
#
# The photos may have any size and any common format. So that this page runs anywhere, we draw ours: six
# shapes, in random colours and places, all in one folder.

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


drawn = {name: [] for name in SHAPES}
rows = []
for number, name in enumerate(list(SHAPES) * 25):
    file = f"IMG_{number:03}.jpg"
    drawn[name].append(draw_photo(name, folder / "photos" / file))
    rows.append((file, "filled" if SHAPES[name][1] else "outline", name))
figures.image_rows({name: torch.stack(photos[:10]) for name, photos in drawn.items()})
plt.show()

# %% [markdown] tags=["caption"]
# Ten of the 25 pictures of each shape.
# <!-- alt: Six rows of small pictures: filled discs, squares and triangles, and the outlines of each. -->

# %% [markdown]
# Write a row for each photo, with its file's name and a column for each level, from coarse to fine. Where
# you know only the group, leave the class blank: the model learns from that too. We also make a slip, and
# call a disc a square.

# %%
sheet = pd.DataFrame(rows, columns=["photo", "group", "class"])
sheet.loc[sheet.index % 5 == 4, "class"] = ""
sheet.loc[0, "class"] = "square"
sheet.to_excel(folder / "labels.xlsx", index=False)
sheet.head(6)

# %% [markdown]
# Group the classes that look alike, or that you would least mind seeing confused. The groups are also the
# coarser answers that the model can give. With no groups at all, `fit` still works.
#
# If several photos show one specimen or site, give that a column, and name it with
# [`--occasions`](../book/manual/labels.md#occasions). If your photos lie in a [folder for each
# class](../book/manual/data.md), you need no spreadsheet.
#
# ## 2. Fit
#
# `hproto fit` passes the photos through a frozen pretrained network, and solves for a
# [probe](../book/manual/probe.md) on top of it. There is nothing to tune. The book is built without
# downloads, so an untrained network stands in here, and `fit` finds by itself that edges tell more. That
# network sees little but colour, so it also takes pictures of one colour for related.

# %%
command("hproto", "fit", "photos", "--labels", "labels.xlsx", "--out", "model", *stand_in)

# %% [markdown]
# Open `model/report.html`. It says how good the model is, which classes need photos, and how many labels look
# wrong. The label that the model doubts most is our slip:

# %%
doubts = pd.read_csv(folder / "model" / "doubtful_labels.csv").sort_values("doubt", ascending=False)
doubts[["path", "label", "suggestion"]].head(3)

# %% tags=["book-only", "remove-cell"]
assert doubts["path"].iloc[0].endswith("IMG_000.jpg")
assert pretrained or "edges" in hproto.Predictor(folder / "model").record["features"]["layers"]

# %% [markdown]
# ## 3. Review, and fit again
#
# `hproto review model new_photos --out review.html` writes a page that works offline. On it you correct the
# doubtful labels, sort the new photos a screenful at a time, and name any new classes.
#
# :::{figure} ../book/pictures/review.png
# :alt: A screen of drawn oranges on the review page. One is selected, and a button accepts the others.
#
# The review page, on drawn fruit. One key accepts all the photos that are not selected.
# :::
#
# Saving gives a file of decisions, and shows the `fit` command that takes it. The model keeps them for every
# later fit. Only new photos go through the network again, and the report says what changed.
# [The manual](../book/manual/review.md) has the keys.
#
# ## 4. Classify new photos
#
# The folder `model` is all that is needed, on any machine. `hproto predict` writes a spreadsheet, and in
# Python a `Predictor` takes files, folders or images in memory. We draw one more picture of each shape.

# %%
for name in SHAPES:
    draw_photo(name, folder / "new_photos" / f"a-{name}.jpg")

with warnings.catch_warnings(action="ignore"):  # It would warn that so few scenes calibrate roughly.
    predictions = hproto.Predictor(folder / "model").predict(folder / "new_photos")
predictions["path"] = [Path(path).name for path in predictions["path"]]
predictions[["path", "class", "probability", "answer", "familiar"]].round(2)

# %% [markdown]
# - `probability`: how likely the class is to be right.
# - `answer`: the deepest class or group that reaches your confidence, by default 0.9. Use it where a wrong
#   class costs more than a vague one.
# - `familiar`: `False` if the photo is unlike every class. It then has no answer.
#
# These are real rows, from a model of five photos of each grocery. We picked one of each kind, so they are no
# sample: sure and right, sure and wrong, two that fall back on a group, and a bird.

# %% tags=["remove-input"]
examples = pd.read_csv(RESULTS / "probe" / "examples.csv", keep_default_na=False)
assert list(examples["truth"] == examples["class"]) == [True, False, True, False, False]
assert list(examples["answer"].str.count(">")) == [2, 2, 1, 0, 0] and not examples["familiar"].iloc[-1]
lines = examples.drop(columns="novelty").astype(str).to_numpy().tolist()
Table("Five predictions", ["It is", "class", "probability", "answer", "familiar"], [lines])

# %% [markdown]
# ## What to expect
#
# **From five photos a class, `fit` beats the script that you would write instead on groceries, plankton and
# traffic signs, and is slightly ahead on birds.** That script is logistic regression on the same network's
# last layer and its own central crop.
#
# The collections are the 81 products of the Grocery Store Dataset {cite:p}`klasson2019`, the first 50 bird
# species of CUB-200-2011 {cite:p}`wah2011`, 109 kinds of plankton {cite:p}`cowen2015` and 43 traffic signs
# {cite:p}`stallkamp2011`. The network was pretrained on ImageNet-21k, which has many of these birds and
# fruits, and may have some of the very bird photos.

# %% tags=["remove-input"]
studies = load_studies()
study, of_ten = studies["probe"].at(5), studies["probe"].at(10)
COLLECTIONS = {"grocery": "Groceries", "cub50": "Birds", "plankton": "Plankton", "signs": "Signs"}
CELLS = [{"dataset": name} for name in COLLECTIONS]
SCRIPT = {"features": "last", "loss": "logistic", "crop": True}
MEASURES = {
    "accuracy": "Accuracy",
    "answers_exact": "Answered with a class",
    "answers_empty": "Given no answer",
    "given_answers_right": "Given answers that are right",
}


def leads(change, metric="accuracy"):
    return [study.difference(cell, cell | change, metric) for cell in CELLS]


def lead_line(name, change, metric="accuracy"):
    return [name, *map(result_tables.difference_cell, leads(change, metric))]


means = {metric: [study.mean(cell, 5, metric) for cell in CELLS] for metric in MEASURES}
assert {lead.count for lead in leads(SCRIPT)} == {5} and min(means["given_answers_right"]) > 90
assert [lead.clear_sign for lead in leads(SCRIPT)] == [1, 1, 1, 1] and leads(SCRIPT)[1].mean < 2
more = [of_ten.mean(cell, 10) - study.mean(cell, 5) for cell in CELLS]
assert more[0] == min(more) > 0 and more[-1] == max(more)
assert studies["probe"].done == len(studies["probe"].planned)
quote(groceries=means["accuracy"][0], fewest=more[0], most=more[-1])

lines = [[label, *(study.cell(cell, 5, metric, 1) for cell in CELLS)] for metric, label in MEASURES.items()]
gains = [
    lead_line("Lead over the script", SCRIPT),
    lead_line("Lead over features: last", {"features": "last"}),
]
doubled = [["Accuracy from ten photos", *(of_ten.cell(cell, 10, decimals=1) for cell in CELLS)]]
note = "Means of five draws, on test photos. Answers are at a confidence of 0.9. Leads have 95% intervals."
Table("The probe, from five photos a class (%)", ["", *COLLECTIONS.values()], [lines, gains, doubled], note)

# %% [markdown]
# The second lead is what [choosing the features](../book/manual/probe.md#features) adds. In every
# collection, an answer is wrong less often than the one in ten that a confidence of 0.9 allows. Ten photos a
# class add between {glue:text}`fewest:.0f` points, on groceries, and {glue:text}`most:.0f`, on signs, though
# a few signs have fewer than ten to give.
#
# On one core, a first fit takes about a minute for 150 photos and ten for 2,000, and a repeated one
# seconds. [Performance](../book/manual/performance.md#the-probe) has the measurements.
#
# ### Is the printed accuracy true?
#
# **With many photos per class, it is within about four points of what new photos get.** We fitted each
# collection's training photos alone, and then scored its test photos. The groceries were shot several at a
# time, and these signs are six frames from each video. There the estimate is still a little too high.

# %% tags=["remove-input"]
estimates = pd.read_csv(RESULTS / "probe" / "estimates.csv", index_col="dataset")
gaps = estimates["printed"] - estimates["accuracy"]
assert gaps.abs().max() < 4.5 and gaps[["grocery", "sign-tracks"]].min() > 0
SHOWN = {
    "photos": ("Training photos", ",.0f"),
    "scenes": ("Scenes found", ",.0f"),
    "printed": ("Printed accuracy (%)", ".1f"),
    "accuracy": ("Accuracy on new photos (%)", ".1f"),
    "given_answers_right": ("Given answers that are right (%)", ".1f"),
}
lines = [[label, *(format(one, form) for one in estimates[name])] for name, (label, form) in SHOWN.items()]
note = "One fit each, by benchmarks/real_photos.py."
Table("The printed accuracy against new photos", ["", *COLLECTIONS.values()], [lines], note)

# %% [markdown]
# **With five photos per class or fewer, it is usually too low.** Leaving a photo out then takes away much of
# what is known of its class. The printed interval allows for that. It held the accuracy on new photos in all
# {glue:text}`small_fits:.0f` fits below.

# %% tags=["remove-input"]
few = pd.read_csv(RESULTS / "probe" / "few_photos.csv")
NAMES = {"cub50": "50 birds", "cifar100": "25 classes of CIFAR-100"}
typical = few.groupby(["dataset", "shots"], sort=False).mean()
lines = [
    [
        f"{NAMES[name]}, {shots} each",
        f"{one.printed:.1f}",
        f"{one.low:.0f} to {one.high:.0f}",
        f"{one.accuracy:.1f}",
    ]
    for (name, shots), one in typical.iterrows()
]
headings = ["Training photos", "Printed accuracy (%)", "Printed interval", "Accuracy on new photos (%)"]
note = "Means of five draws, on 500 test photos, by benchmarks/real_photos.py."
Table("The printed accuracy from very few photos", headings, [lines], note)

# %% tags=["remove-cell"]
assert few["accuracy"].between(few["low"], few["high"]).all()
assert (typical["printed"] < typical["accuracy"]).all() and (few["printed"] < few["accuracy"]).mean() > 0.8
quote(small_fits=len(few))

# %% [markdown]
# If new photos will come from another place or camera, put some like them in a `test/` folder.
#
# ### What the tree adds
#
# **In the prototypes, it leaves fewer photos with no answer, and adds little accuracy.** From five photos a
# class it adds under two points. From ten, its largest mean gain is {glue:text}`tree_at_ten:.1f`, on
# plankton. Each line below is the probe minus another head on the same features and the same draws of five.

# %% tags=["remove-input"]
RIVALS = {
    "The probe with no tree in its prototypes": {"hierarchy": "uniform"},
    "Logistic regression": {"loss": "logistic"},
    "Nearest mean": {"loss": "means"},
}
COMPARED = {"accuracy": "accuracy", "hierarchical_cost": "cost, in edges", "answers_empty": "empty answers"}
no_tree = {metric: leads({"hierarchy": "uniform"}, metric) for metric in COMPARED}
assert max(lead.mean for lead in no_tree["accuracy"]) < 2
at_ten = [of_ten.difference(cell, cell | {"hierarchy": "uniform"}).mean for cell in CELLS]
assert max(at_ten) == at_ten[2] < 2.5
quote(tree_at_ten=max(at_ten))
assert all(lead.clear_sign < 0 for lead in no_tree["answers_empty"])
assert all(lead.mean < 0 for lead in leads({"hierarchy": "uniform"}, "answers_exact"))

groups = [
    [lead_line(Cell(rival, aside=label), change, metric) for metric, label in COMPARED.items()]
    for rival, change in RIVALS.items()
]
note = "Percentage points, except the cost. Each has its 95% interval, and is bold if that leaves out zero."
Table("The probe minus other heads", ["Minus", *COLLECTIONS.values()], groups, note)

# %% [markdown]
# The tree keeps the probe's doubt within a group, so more answers name a group, and slightly fewer a class.
# The cost is the mean distance in the tree between prediction and truth. The probe had more care than its
# rivals: we tried several forms of its head on validation photos, and the features are chosen for a head of
# its kind.
#
# **In the labels, the tree buys accuracy.** A photo that is known only to its group is worth having.

# %% tags=["remove-input"]
grouped = pd.read_csv(RESULTS / "probe" / "groups.csv").groupby("dataset", sort=False).mean()
assert (grouped["with"] > grouped["without"]).all()
GIVEN = {"without": "Three photos a class", "with": "And seven more, labelled to the class's parent"}
lines = [[label, *(f"{value:.1f}" for value in grouped[name])] for name, label in GIVEN.items()]
note = "Means of five draws, on test photos, by benchmarks/real_photos.py."
Table(
    "Accuracy with photos known only to a group (%)",
    ["", *map(COLLECTIONS.get, grouped.index)],
    [lines],
    note,
)

# %% [markdown]
# To see what the tree does for your photos, sweep this grid:
#
# ```yaml
# dataset: photos
# labels: labels.xlsx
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
# ### New classes
#
# **`novelty` ranks photos of a new class above most others, but some still get a known class as their
# answer.** A new brand of milk looks like milk, so `familiar` lets most through. We hid a fifth of the
# classes from the model.

# %% tags=["remove-input"]
novelty = pd.read_csv(RESULTS / "probe" / "novelty.csv").groupby("dataset", sort=False).mean()
assert novelty["novelty_auroc"].min() > 70 and novelty["new_familiar"].min() > 50
assert novelty["new_named"].min() > 0
FOUND = {
    "novelty_auroc": "A new photo has a higher novelty than a known one (AUROC)",
    "cosine_auroc": "The same by the distance to the nearest class mean",
    "new_familiar": "New photos that are familiar",
    "new_named": "New photos that are answered with a known class",
    "new_named_unchecked": "The same if novelty and familiar were ignored",
}
lines = [[label, *(f"{value:.1f}" for value in novelty[name])] for name, label in FOUND.items()]
note = "Means of five draws of five photos a class, on test photos, by benchmarks/real_photos.py."
Table("Photos of classes that the model lacks (%)", ["", *map(COLLECTIONS.get, novelty.index)], [lines], note)

# %% [markdown]
# So sort new photos by `novelty` now and then, or let `hproto review` gather them.
#
# ### Which network
#
# **The network matters far more than the head.** The default, in the first line, was chosen by this table.

# %% tags=["remove-input"]
tried = pd.DataFrame(studies["backbones"].rows).pivot(index="backbone", columns="dataset", values="accuracy")
tried = tried.loc[tried.mean(axis=1).sort_values(ascending=False).index, ["grocery-val", "cub50"]]
assert tried.index[0] == study.planned[0].backbone and np.ptp(tried.to_numpy(), axis=0).min() > 20

cells = {
    (run["backbone"], run["dataset"]): Cell(f"{run['accuracy']:.1f}", runs=[run[result_tables.STORED_AS]])
    for run in studies["backbones"].rows
}
lines = [[name, *(cells[name, dataset] for dataset in tried.columns)] for name in tried.index]
note = "One draw of 5 photos per class, on the last layer, scored on validation photos. DINOv2 ran at 224 px."
Table("The probe's accuracy by network (%)", ["Network", "Groceries", "Birds"], [lines], note)

# %% [markdown]
# Even the ResNet-18 is far ahead of training from scratch. The study `book/results/pretrained` shows that
# on the birds, with the paper's loss and cross-entropy, and also
# [fine-tunes](../book/manual/recipes.md#pretrained-backbones) the network.

# %% tags=["remove-input"]
birds = studies["pretrained"]
for frozen in (True, False):
    assert birds.difference({"backbone": "resnet18.a1_in1k", "frozen": frozen}, {}).mean > 10
result_tables.results_table(birds.sections[0], "accuracy")

# %% [markdown]
# ## Summary
#
# - Photos and their labels are the whole input. A label may be a group.
# - Fit, review, and fit again. The report says which classes need photos.
# - Use `answer` where a wrong class costs more than a vague one.
# - [`hproto export`](../book/manual/fit.md#hproto-export) takes the model to ONNX Runtime.
# - To use the prototypes in a training loop of your own, see
#   [`hproto prototypes`](../book/manual/commands.md#hproto-prototypes) and the
#   [losses](../book/api.md#losses).
