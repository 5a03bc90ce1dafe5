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
# # Training
#
# We have prototypes and a loss, and can at last train a network. We first do so in a loop of our own, on
# handwritten digits and in three dimensions, where we can see what happens. Then we hand the same images to
# hproto's loop, give it a loss of our own, and go on to full training on a GPU.
#
# **You will learn**
#
# - how a few-shot training set is drawn;
# - how to train towards fixed prototypes, and what the embeddings do meanwhile;
# - how to run an experiment in one call, also with your own loss;
# - why small batches leave a GPU idle, and how a graph and streams fill it;
# - what a full run of the paper's recipe looks like, and how to start one.

# %% tags=["parameters"]
shots = 10  # training images per class
hierarchy = "full"  # full, weak or uniform
seed = 0  # fixes the draw, the prototypes and the network
epochs = 20  # the length of hproto's runs
device = "auto"  # where those run: auto, cpu, cuda or mps
out = None  # a folder in which to keep them; by default a temporary one

# %%
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import pandas as pd
import torch
from torch import nn

import hproto
from hproto import figures
from hproto.course import check, drawing
from hproto.images import load_images

figures.use_style()

# %% [markdown]
# ## A few images per class
#
# The paper draws 10 to 30 training images per class at random, trains on them from scratch, and scores the
# network on the whole test set. We do the same with the 8 × 8 digits that come with scikit-learn, and the
# [tree of digits](cost_matrices.py#the-tree-of-digits-or-your-own) from the first chapter. An `Experiment`
# makes the draw.

# %%
given = {"dataset": "digits", "shots": shots, "hierarchy": hierarchy, "seed": seed}
experiment = hproto.Experiment(hproto.Settings.parse(given | {"dim": 3}))
plan = experiment.plan

images = load_images(plan.drawn, plan.recipe.view)
labels = experiment.labels(plan.drawn)
test_images = load_images(plan.held_out, plan.recipe.view)
test_labels = experiment.labels(plan.held_out)
print(f"{len(images)} training images, {len(test_images)} test images")

figures.image_rows({f"digit {k}": images[labels == k][:10] for k in (0, 8, 1, 7)})
plt.show()

# %% [markdown] tags=["caption"]
# Every training image of two pairs of siblings. This is all that the network will see of these classes.
# <!-- alt: Four rows of ten coarse handwritten digits: zeros, eights, ones and sevens. -->

# %% [markdown]
# ## A loop of our own
#
# The network is a small perceptron with three outputs, so that its embeddings can be drawn on an ordinary
# sphere. The loop differs from the one you know in two places. The last layer's width is the prototypes'
# dimension, not the number of classes. And the prototypes are not given to the optimiser: they stay put, and
# the images come to them.

# %%
prototypes = experiment.prototypes  # 10 × 3
inputs, test_inputs = images / 255, test_images / 255

torch.manual_seed(seed)
network = nn.Sequential(
    nn.Flatten(),
    nn.Linear(inputs[0].numel(), 128),
    nn.ReLU(),
    nn.Linear(128, 3),
)
optimizer = torch.optim.Adam(network.parameters(), lr=0.003)

snapshots = {}
for step in range(301):
    if step in (0, 15, 300):
        snapshots[step] = network(test_inputs).detach()
    loss = hproto.contrastive_loss(network(inputs), labels, prototypes, gamma=1 / 10)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

# %% [markdown]
# We kept the embeddings of the *test* images at three moments. Here they are, scaled to length 1.

# %% tags=["hide-input"]
_, grid = plt.subplots(2, 3, figsize=(7.5, 5.1))
for column, (step, embeddings) in zip(grid.T, snapshots.items(), strict=True):
    for axes, side in zip(column, ("front", "back"), strict=True):
        back = side == "back"
        drawing.draw_embeddings(axes, embeddings, test_labels, prototypes, back)
        axes.set_title(f"step {step}, {side}")
plt.show()

# %% [markdown] tags=["caption"]
# The test images on the sphere, seen from the front and from the back. A numbered disc is a prototype, and
# the dots of its colour are the images of that digit.
# <!-- alt: Six globes. At step 0 all dots form one cloud. At step 15 they have spread towards groups of
# prototypes. At step 300 each colour forms a cluster near its own prototype. -->

# %% [markdown]
# The untrained network mixes all the digits in one cloud. After 15 steps the colours have begun to part,
# and by the end most images lie near their own prototype. To predict, we take the largest cosine. Since we
# have a tree, we can also ask how often the prediction is at least in the right group.

# %%
strokes, shapes, _ = plan.tree.ancestors()
rows = {}
for step, embeddings in snapshots.items():
    predicted = hproto.cosines(embeddings, prototypes).argmax(dim=1)
    rows[f"step {step}"] = {
        "stroke (%)": 100 * (strokes[predicted] == strokes[test_labels]).float().mean(),
        "shape (%)": 100 * (shapes[predicted] == shapes[test_labels]).float().mean(),
        "digit (%)": 100 * (predicted == test_labels).float().mean(),
        "cost": hproto.hierarchical_cost(predicted, test_labels, experiment.cost),
    }
pd.DataFrame(rows, dtype=float).T.round(1)

# %% [markdown]
# At step 15, the network already tells curved from straight strokes nearly as well as it ever will, while
# the digit itself is still often wrong. Distant prototypes are easy to choose between, and siblings take
# longer.
#
# ## The same images in hproto's loop
#
# `hproto.run` takes all these steps in one call. With the same seed it draws the same images, but it uses 64
# dimensions, a small convolutional network, mini-batches and augmentation. Such a bundle of choices is
# called a **recipe**, and this one is `quick`.

# %%
scratch = TemporaryDirectory()
folder = Path(out or scratch.name)
given |= {"epochs": epochs, "device": device, "progress": None}

record = hproto.run(**given, loss="chps", gamma="1/K", out=folder / "chps")
metrics = record["metrics"]
print(f"accuracy {metrics['accuracy']:.1f}%, cost {metrics['hierarchical_cost']:.2f}")

figures.learning_curves(record["history"])
plt.show()

# %% [markdown] tags=["caption"]
# The run's history, measured on the augmented training images. The right panel counts the wrong prototypes
# that Eq. 3 keeps for an image.
# <!-- alt: Three line charts by epoch. The loss falls but stays well above zero. Accuracy rises. The
# number of distant prototypes kept starts high and falls fast. -->

# %% [markdown]
# It does better than our perceptron. The curves also bear out the [last chapter](pruned_loss.py). The loss
# stays well above zero, even when nearly all the training images are right. And pruning follows the
# learning: at first most of the prototypes kept are distant ones, and it is their number that falls most.
#
# The run's folder now holds its weights and its record, with every setting and metric.

# %%
sorted(file.name for file in (folder / "chps").iterdir())

# %% [markdown]
# ## A loss of your own
#
# In place of a name, `loss` takes any function from $B \times n$ embeddings, $B$ labels and $K \times n$
# prototypes to the batch's mean loss. Here is an idea that is not in the paper. It gives each wrong class a
# head start in proportion to its cost, so that the network must beat distant classes by a wider margin.


# %%
def head_start(embeddings, labels, prototypes):
    cost = experiment.cost.to(embeddings.device)
    scores = hproto.cosines(embeddings, prototypes) + 0.05 * cost[labels]
    return nn.functional.cross_entropy(scores / 0.2, labels)


mine = hproto.run(**given, loss=head_start, out=folder / "head_start")

both = {run["settings"]["loss"]: run["metrics"] for run in (record, mine)}
pd.DataFrame(both).T[["accuracy", "hierarchical_cost"]].round(2)

# %% [markdown]
# Whichever row is ahead, do not believe it yet. Six test images make one point of accuracy, another draw
# would give other numbers, and we changed three things at once: the head start, the temperature and the
# pruning. The [next chapter](experiments.py) is about comparing properly.
#
# ## Full training on a GPU
#
# The `paper` recipe trains a ResNet-18 {cite:p}`he2016` from scratch, in batches of 32. The paper says that
# much. The optimisers, schedules and augmentation are our reading of the works that it refers to. Each of
# its two tables has 13 rows, 5 sizes and 5 seeds, which makes 325 runs, so the cost of one matters.
#
# ### A whole run
#
# The book stores the histories of two such runs, which a GPU trained on 10 CIFAR-100 images per class.

# %% tags=["hide-input"]
from hproto.studies import RESULTS

curves = pd.read_csv(RESULTS / "table1-paper" / "curves.csv")
_, (left, right) = plt.subplots(1, 2, figsize=(7, 3))
for loss_name, title, dashes in (("chps", "the paper's method", "-"), ("ce", "cross-entropy", "--")):
    curve = curves[curves["loss"] == loss_name]
    left.plot(curve["epoch"], curve["train_loss"], dashes, label=title)
    right.plot(curve["epoch"], curve["train_accuracy"], dashes)
left.set(xlabel="epoch", ylabel="training loss", xticks=[0, 60, 120, 160, 200])
right.set(xlabel="epoch", ylabel="training accuracy (%)", xticks=[0, 60, 120, 160, 200])
left.legend(frameon=False)
plt.show()

# %% [markdown] tags=["caption"]
# Two runs of the `paper` recipe on the same 1,000 images. The learning rate drops to a fifth after epochs 60,
# 120 and 160.
# <!-- alt: Loss and accuracy over 200 epochs. Cross-entropy's loss falls to almost zero, and the method's
# stays near 2.5. Both accuracies jump after epoch 60 and end near 100%, the method's much later. -->

# %% [markdown]
# Cross-entropy has learned its training images by epoch 80. The paper's method needs about 140 epochs, so a
# short schedule would cut it off. Both end with nearly every training image right, yet they get under a fifth
# of the test images right. With so few images, the training curves cannot say which network is better.
#
# ### Why a batch of 32 leaves a GPU idle
#
# A GPU does not run your Python. The CPU goes through the step, and for each operation it *launches* a small
# program on the GPU, called a **kernel**. A step of this network has some 300 kernels. With 32 small images,
# a kernel is often finished before the CPU has launched the next one. So the GPU spends most of the step
# waiting.
#
# A larger batch would give each kernel more to do, but it would be a different experiment. Three other
# remedies leave the arithmetic as it is:
#
# 1. **Keep the images on the GPU.** A few thousand small images fit easily. Whole batches are augmented
#    there, and no data loader is needed.
# 2. **Replay the step.** Every step launches the same kernels. A **CUDA graph** records them once, from the
#    forward pass to the update. After that, one launch replays them all.
# 3. **Train several runs side by side.** One small kernel fills only a part of the GPU. A **stream** is a
#    queue of kernels, and kernels from different streams can run at once. So each run gets a stream of its
#    own.

# %% tags=["hide-input"]
speeds = pd.read_csv(RESULTS / "table1-paper" / "speeds.csv").query("not way.str.startswith('whole')")
ways = [f"{way}, {runs:.0f} runs" if runs > 1 else way for way, runs in speeds[["way", "runs"]].to_numpy()]
_, axes = plt.subplots(figsize=(6, 2.8))
axes.bar_label(axes.barh(ways, speeds["images_per_second"]), fmt="{:,.0f}", padding=3)
axes.set(xlabel="images a second, over all runs", xlim=(0, 43_000))
axes.invert_yaxis()
axes.grid(False, axis="y")
plt.show()

# %% [markdown] tags=["caption"]
# The `paper` recipe on one NVIDIA H200, with 1,000 training images. Each bar is the median of three timings.
# The usual loop is in float32, and the others are in bfloat16.
# <!-- alt: Six bars. The usual loop trains 4,038 images a second, and 4,440 with the images on the card.
# Replaying gives 15,508 for one run, rising to 36,912 for eight. -->

# %% tags=["remove-cell"]
usual, on_the_card, replayed, *_, eight = speeds["images_per_second"]
assert on_the_card < 1.2 * usual and 3 < replayed / on_the_card < 4 and eight > 2 * replayed
assert set(speeds["hardware"]) == {"NVIDIA H200"} and round(1000 * 32 / on_the_card) == 7

# %% [markdown]
# Moving the images gains little, because launching is the bottleneck. Replaying makes one run over three
# times as fast, and eight runs side by side more than double that again. The weights come out the same as
# without a graph, bit for bit.
#
# A graph has a price: it replays kernels, and never your Python. A plain number is frozen into it, so a
# learning rate that changes at every step has to be a tensor. The batch must keep its shape, and no `if` may
# depend on a tensor's value. The pruned loss fits, because it masks the pruned classes and never removes
# them.
#
# hproto's step is in `hproto/training/step.py`. On CUDA it is replayed by default, and `hproto sweep` trains
# runs side by side. The [performance page](../book/manual/performance.md#on-a-gpu) says how to check both on
# your GPU.
#
# ### Keep the loss in float32
#
# Where the hardware supports it, hproto runs the network in bfloat16, a format of 16 bits. If you do that in
# a loop of your own, convert the embeddings to float32 before the loss. bfloat16 has under three decimal
# digits, and the probabilities in Eq. 3 crowd around the threshold:

# %%
close_calls = torch.tensor([0.00999, 0.01, 0.01003])
print("float32: ", close_calls > 0.01)
print("bfloat16:", close_calls.bfloat16() > 0.01)

# %% [markdown]
# The third class is likelier than chance, but bfloat16 would have pruned it.
#
# ### Less work
#
# The `quick` recipe has a smaller network and a shorter schedule than the paper's. We can count what that
# saves, and the count is the same on any machine.

# %%
from torch.utils.flop_counter import FlopCounterMode

from hproto.networks import Classifier
from hproto.recipes import paper_recipe, quick_recipe

work = {}
for name, make in {"paper": paper_recipe, "quick": quick_recipe}.items():
    recipe = make(loss="chps", side=32)  # as for CIFAR-100
    model = Classifier(recipe, 100, prototypes=torch.zeros(100, 64)).eval()
    with FlopCounterMode(display=False) as counter:
        model(torch.zeros(1, 3, 32, 32))
    work[name] = {
        "parameters (millions)": sum(p.numel() for p in model.parameters()) / 1e6,
        "multiply-adds an image (millions)": counter.get_total_flops() / 2e6,
        "epochs": recipe.epochs,
    }
pd.DataFrame(work).round(1)

# %% [markdown]
# The savings in the last two rows multiply. To learn enough in so few steps, the recipe trains its
# convolutions with Muon {cite:p}`jordan2024`, an optimiser that evens out the singular values of each
# update, so that weak directions in the gradient are followed as well as strong ones. It also uses
# AutoAugment {cite:p}`cubuk2019`, whose policy was searched on CIFAR-10. It is thus a different experiment
# from the paper's, and [Results](results.py) keeps the two apart.
#
# ### The paper's runs
#
# This command makes one run of the paper's Table 1, from the folder above `notebooks`. It downloads
# CIFAR-100 the first time, and uses a GPU if it finds one.
#
# ```bash
# papermill notebooks/experiment.ipynb out.ipynb \
#     -p dataset cifar100 -p recipe paper -p shots 10 \
#     -p loss chps -p gamma 1/K -p hierarchy full
# ```
#
# In a hosted notebook, or anywhere without papermill, this call does the same:
#
# ```python
# hproto.run(dataset="cifar100", recipe="paper", shots=10, gamma="1/K", hierarchy="full")
# ```
#
# For Table 2, set `dataset` to `cub200`. If a run is interrupted, the same command goes on from its last
# checkpoint. [Rerun the paper](reproducing.py#rerun-the-paper) has the commands and times for whole tables.
#
# ## Summary
#
# - A prototype network is an ordinary network with $n$ outputs, and a loss that holds the fixed prototypes.
# - `hproto.run` draws, trains, scores and records. Its `loss` may be your own function.
# - At a batch of 32, a GPU waits for the CPU. A graph removes the launches, and streams fill the card.
# - The `quick` recipe needs far less arithmetic than the paper's, and is a different experiment.
#
# ## Exercises

# %% [markdown] tags=["exercise"]
# **Exercise 4.1 (How little it is).** The `paper` recipe trains for 200 epochs in batches of 32. How many
# steps is that on CIFAR-100 at 10 images per class, and at 30? What does this mean for a plot of accuracy
# against the number of images?

# %% [markdown] tags=["solution"]
# **Solution.** 1,000 images make 32 batches, the last one short, so a run has 6,400 steps. 3,000 images make
# 94 batches and 18,800 steps. A run with three times the images also trains three times as long, so the plot
# mixes two effects. To separate them, hold the number of steps fixed by changing `epochs`.

# %% [markdown] tags=["exercise"]
# **Exercise 4.2 (Draw the shots).** Choose `shots` different images of each class at random. The same seed
# must give the same draw, and a class with too few images gives all that it has.


# %% tags=["exercise"]
def draw_shots(labels, shots, seed):
    """The row numbers of the drawn images, as one flat tensor, given all N labels."""
    ...


check(draw_shots)

# %% [markdown] tags=["solution"]
# **Solution.** Shuffle once, and take the first few of each class. That way the draw for 10 lies inside the
# draw for 15, as it does in hproto, so that the two can be compared with less noise.


# %% tags=["solution"]
def draw_shots(labels, shots, seed):
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(seed))
    return torch.cat([order[labels[order] == k][:shots] for k in labels.unique()])


check(draw_shots)

# %% [markdown] tags=["exercise"]
# **Exercise 4.3 (A coin for each image).** torchvision's transforms make one random choice for a whole batch.
# Mirror each image of a batch from left to right with probability one half, without a loop. Why does hproto
# never do this to the digits?


# %% tags=["exercise"]
def mirror_half(images):
    """A copy of the B × 3 × height × width images, with about half mirrored."""
    ...


check(mirror_half)

# %% [markdown] tags=["solution"]
# **Solution.** Mirror them all, and let one coin an image choose between the two versions. An augmentation
# must keep the class. A mirrored cat is a cat, but a mirrored 2 looks more like a 5.


# %% tags=["solution"]
def mirror_half(images):
    coins = torch.rand(len(images), 1, 1, 1, device=images.device) < 0.5
    return torch.where(coins, images.flip(3), images)


check(mirror_half)

# %% [markdown] tags=["exercise"]
# **Exercise 4.4 (Prune all but one).** Take pruning to its limit, and let only the likeliest wrong class
# push. With $c_j = \cos(f, \pi_j)$, that is
#
# $$L = \max\bigl(0,\; 0.5 + \max_{j \ne k} c_j - c_k\bigr).$$
#
# Implement this loss. Once it passes, train with
# `hproto.run(**given, loss=margin_loss, out=folder / "margin")`.


# %% tags=["exercise"]
def margin_loss(embeddings, labels, prototypes):
    """The mean loss, for B × n embeddings, B labels and K × n prototypes."""
    ...


check(margin_loss)

# %% [markdown] tags=["solution"]
# **Solution.** Hide the true class before taking the maximum. Unlike Eq. 3, this loss has no floor: an image
# that wins by 0.5 is left alone.


# %% tags=["solution"]
def margin_loss(embeddings, labels, prototypes):
    cosines = hproto.cosines(embeddings, prototypes)
    right = cosines.gather(1, labels[:, None])[:, 0]
    rival = cosines.scatter(1, labels[:, None], -torch.inf).amax(dim=1)
    return (0.5 + rival - right).relu().mean()


check(margin_loss)

margin = hproto.run(**given, loss=margin_loss, out=folder / "margin")
print(f"accuracy {margin['metrics']['accuracy']:.1f}%")

# %% [markdown] tags=["exercise"]
# **Exercise 4.5 (Let the prototypes move).** In our own loop, make a copy of the prototypes trainable and
# give it to the optimiser too. Predict what will happen with `hproto.hps_loss`, and what with Eq. 3. Then
# try both, and measure Eq. 1 and the test accuracy at the end.

# %% [markdown] tags=["solution"]
# **Solution.** HPS only pulls, so nothing keeps the prototypes apart. Its loss is zero when all prototypes
# and all embeddings are at one point, and they drift that way: Eq. 1 ends near 1. That is why HPS needs
# fixed prototypes. Eq. 3 pushes as well, so it does not collapse, but nothing holds it to the tree any more.

# %% tags=["solution"]
for loss_function in (hproto.hps_loss, hproto.contrastive_loss):
    torch.manual_seed(seed)
    for layer in (network[1], network[3]):
        layer.reset_parameters()
    moving = prototypes.clone().requires_grad_()
    groups = [{"params": network.parameters()}, {"params": [moving], "lr": 0.1}]
    optimizer = torch.optim.Adam(groups, lr=0.003)
    for _ in range(300):
        optimizer.zero_grad()
        loss_function(network(inputs), labels, moving).backward()
        optimizer.step()
    right = hproto.cosines(network(test_inputs), moving).argmax(dim=1) == test_labels
    separation = hproto.uniform_loss(moving)
    print(f"{loss_function.__name__:17} Eq. 1 {separation:.2f}", end=", ")
    print(f"accuracy {right.float().mean():.0%}")

# %% [markdown] tags=["exercise"]
# **Exercise 4.6 (Predict a step's time).** This needs no GPU. The class below counts the operations that
# PyTorch performs inside `with Operations() as operations:`. Count those of one forward and backward pass of
# the `paper` recipe's network, and count its arithmetic with `FlopCounterMode`. Suppose that a GPU does
# $10^{14}$ floating-point operations a second, and that the CPU needs 20 µs to launch an operation. Which of
# the two limits a step of 32 images? From what batch size on does the other?

# %% tags=["exercise"]
from torch.utils._python_dispatch import TorchDispatchMode


class Operations(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        self.count += not operation.is_view  # A view launches nothing.
        return operation(*arguments, **(options or {}))


# %% [markdown] tags=["solution"]
# **Solution.** The number of operations does not depend on the batch, and the arithmetic grows with it. So
# two images are enough to count both. At 32 images, launching takes several times as long as the arithmetic.
# The two supposed speeds are rough, and we left out the update and the augmentation. Still, the prediction is
# of the right order: without a graph, the H200 above takes 7 ms a step.

# %% tags=["solution"]
model = Classifier(paper_recipe(loss="ce", side=32), 100)
batch, truth = torch.zeros(2, 3, 32, 32), torch.tensor([0, 1])
with Operations() as operations:
    nn.functional.cross_entropy(model(batch), truth).backward()
with FlopCounterMode(display=False) as counter:
    nn.functional.cross_entropy(model(batch), truth).backward()

launching, an_image = operations.count * 20e-6, counter.get_total_flops() / len(batch) / 1e14
print(f"{operations.count} operations take {1000 * launching:.1f} ms to launch")
print(f"the arithmetic of 32 images takes {1000 * 32 * an_image:.1f} ms")
print(f"the two are equal at a batch of {launching / an_image:.0f}")
