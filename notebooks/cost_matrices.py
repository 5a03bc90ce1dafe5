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
# # Cost matrices
#
# A classifier that calls a cat a dog has made a smaller mistake than one that calls it a bus. Accuracy
# counts the two alike, and so does the usual training loss. Yet we often know how our classes are related
# before we have seen a single image, and when images are scarce that knowledge is too valuable to waste.
#
# {cite:t}`fonio2023`, *the paper* from here on, put it to work in three steps, and the first three chapters
# follow them. A **class tree** gives a table of distances between classes. That table decides where each
# class's **prototype** lies on a sphere. A **loss** then pulls each image towards its own class's prototype.
#
# **You will learn**
#
# - how a class tree becomes a cost matrix;
# - how that matrix scores a classifier by how bad its mistakes are;
# - what the paper's two trees look like, and how to read its Fig. 1;
# - how far one misplaced class reaches.
#
# Each chapter starts with its parameters. The text describes their default values: once you have read it,
# change one and run the chapter again.

# %% tags=["parameters"]
taxonomy = "digits"  # the tree of the last section: a built-in name, or your own file
seed = 0  # the random start of the prototypes in the kittiwake's section

# %%
import matplotlib.pyplot as plt
import pandas as pd
import torch

import hproto
from hproto import figures
from hproto.course import check, drawing

figures.use_style()

# %% [markdown]
# ## From a tree to a matrix
#
# Take four classes. Each is a leaf of a tree, and we describe it by the names on the way down to it.

# %%
paths = [
    ("animal", "mammal", "cat"),
    ("animal", "mammal", "dog"),
    ("animal", "fish", "trout"),
    ("machine", "vehicle", "bus"),
]
drawing.draw_tree(paths)
plt.show()

# %% [markdown] tags=["caption"]
# A tree of four classes. Every name hangs from its parent by one edge.
# <!-- alt: The root splits into animal and machine. Animal splits into fish, with trout, and mammal, with
# cat and dog. Machine leads through vehicle to bus. -->

# %% [markdown]
# The **cost** of confusing classes $k$ and $l$ is the number of edges on the way from one leaf to the other:
#
# $$H_{kl} = \text{number of edges between } k \text{ and } l.$$
#
# From the cat we go up to *mammal* and down to the dog, which is 2 edges. To reach the trout we must climb
# to *animal*, which makes 4. The bus is 6 edges away, over the root.
#
# In general, we climb until we meet the other class's path and then go down it. So we walk every edge of
# both paths, except those that they share.


# %%
def edges(first, second):
    shared = 0
    for ours, theirs in zip(first, second, strict=False):
        if ours != theirs:
            break
        shared += 1
    return (len(first) - shared) + (len(second) - shared)


cost = torch.tensor([[edges(first, second) for second in paths] for first in paths])
names = [path[-1] for path in paths]
pd.DataFrame(cost.tolist(), index=names, columns=names)

# %% [markdown]
# This is the **cost matrix** $H$. Its first row holds the three numbers that we counted. It is symmetric,
# its diagonal is zero, and it is all that the method will ever know of the tree: the names of the groups
# play no further part.
#
# In the library, a tree is a `Taxonomy`. It should agree with us.

# %%
tree = hproto.Taxonomy(paths)
torch.equal(tree.cost_matrix(), cost.float())

# %% [markdown]
# ## Scoring mistakes
#
# Given $N$ images with true classes $y_i$ and predictions $\hat y_i$, the **hierarchical cost** is the mean
# distance between the two:
#
# $$\text{hierarchical cost} = \frac{1}{N} \sum_{i=1}^{N} H_{y_i \hat y_i}.$$
#
# Here are two classifiers, each shown one image of every class. Both get the trout and the bus right. The
# first mixes up the cat and the dog, and the second takes both for buses.

# %%
labels = torch.tensor([0, 1, 2, 3])
guesses = {"near misses": [1, 0, 2, 3], "blunders": [3, 3, 2, 3]}

for name, guess in guesses.items():
    predicted = torch.tensor(guess)
    accuracy = (predicted == labels).float().mean()
    ours = cost[labels, predicted].float().mean()
    library = hproto.hierarchical_cost(predicted, labels, cost)
    print(f"{name:12} accuracy {accuracy:.0%}, cost {ours} (hproto: {library})")

# %% [markdown]
# Accuracy cannot tell them apart. The cost can: $(2 + 2 + 0 + 0)/4 = 1$ against $(6 + 6 + 0 + 0)/4 = 3$.
#
# The paper's tables give accuracy, and this measure is our addition. It follows {cite:t}`bertinetto2020`,
# who count only the way up to the common ancestor, which is half of our distance.
#
# ## The paper's two trees
#
# **CIFAR-100** {cite:p}`krizhevsky2009` has 100 classes of small colour photographs, and comes with a
# grouping into 20 superclasses of five. {cite:t}`landrieu2021` added three levels above those. They only
# number their groups, so the names in our three top levels are model-labelled, which means that a language
# model chose them.

# %%
cifar = hproto.Taxonomy.load("cifar100")
print(" > ".join(cifar.paths[0]))
drawing.draw_tree({path[:-1] for path in cifar.paths}, widths=[1, 1.3, 2, 2.6])
plt.show()

# %% [markdown] tags=["caption"]
# The CIFAR-100 tree down to its 20 superclasses. Each of them holds five classes.
# <!-- alt: The root splits into living and non-living things, then into 4 groups, 8 groups and 20
# superclasses, from aquatic mammals to large natural outdoor scenes. -->

# %% [markdown]
# **CUB-200-2011** {cite:p}`wah2011`, or CUB, has 200 species of birds. Its tree is the biologists' one, of
# orders and families, as {cite:t}`chang2021` tabulated it.

# %%
cub = hproto.Taxonomy.load("cub200")
families = pd.Series([path[:2] for path in cub.paths]).value_counts()
drawing.draw_tree([(order, f"{name} ({n})") for (order, name), n in families.items()])
plt.show()

# %% [markdown] tags=["caption"]
# The CUB tree down to its 38 families, in 13 orders, with the number of species in each family.
# <!-- alt: The root splits into 13 orders. Most have one to three families, but Passeriformes has 21, of
# which Parulidae is the largest with 30 species. -->

# %% [markdown]
# Now the two cost matrices. We sort the classes so that the members of each group stand together.

# %%
_, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.1))
for axes, title, shown in ((left, "CIFAR-100", cifar), (right, "CUB", cub)):
    figures.class_matrix(shown.cost_matrix(), shown, "cost (edges)", axes)
    axes.set_title(title)
plt.show()

# %% [markdown] tags=["caption"]
# The paper's Fig. 1, recomputed: the cost matrices of its two datasets.
# <!-- alt: Two heat maps with dark squares nested along the diagonal. CIFAR-100 has five shades of evenly
# nested squares. CUB has three shades, and one square that covers most of the matrix. -->

# %% [markdown]
# Every square on the diagonal is a group, and the darker it is, the closer its members are. In CIFAR-100 the
# two outermost squares are the 65 living and the 35 non-living classes, and the smallest are the
# superclasses. CUB is lopsided: its one great square is the order Passeriformes, the perching birds.
#
# How many relatives does a typical class have at each distance?


# %%
def relatives(tree):
    cost = tree.cost_matrix()
    distances, counts = cost[cost > 0].int().unique(return_counts=True)
    return pd.Series(counts.numpy() / len(cost), index=distances.tolist())


table = pd.DataFrame({"CIFAR-100": relatives(cifar), "CUB": relatives(cub)})
table.T.rename_axis(columns="distance").fillna(0).round(1)

# %% [markdown]
# A CIFAR-100 class has just 4 **siblings**, at distance 2, among its 99 rivals. Nearly half of the rivals
# are as far away as they can be. Keep this row in mind: in
# [chapter 3](pruned_loss.py#what-survives-among-100-classes) we will ask which of these rivals a loss should
# listen to.
#
# ## A gull among the kingfishers
#
# Trees are made by people, and the CUB tree has a mistake that its authors acknowledge. The Red-legged
# Kittiwake is a gull, but it has been given a family of its own in the kingfishers' order. `cub200` keeps
# the mistake, so that results can be compared with published ones, and `cub200-corrected` mends it.

# %%
corrected = hproto.Taxonomy.load("cub200-corrected")
kittiwake = cub.classes.index("084.Red_legged_Kittiwake")
print("published:", " > ".join(cub.paths[kittiwake]))
print("corrected:", " > ".join(corrected.paths[kittiwake]))

before, after = cub.cost_matrix().int(), corrected.cost_matrix().int()
print(f"{(before != after).sum() // 2} of {200 * 199 // 2:,} pairs change their cost")

# %%
rows = pd.DataFrame({"family": [path[1] for path in cub.paths]})
rows = rows.assign(published=before[kittiwake], corrected=after[kittiwake])
changed = rows.query("published != corrected").value_counts()
changed.reset_index(name="species").set_index("family").rename_axis(None)

# %% [markdown]
# The 15 gulls and terns (Laridae) become the kittiwake's siblings. The 8 auks and jaegers of the same order
# come closer, and the 5 kingfishers (Alcedinidae) move away. That is 28 pairs in 19,900, and the kittiwake
# is 0.5% of the classes, so we should not expect an overall score to show it.
#
# For that one bird, though, everything changes. Let us borrow from the next chapter, which turns a cost
# matrix into one unit vector per class, and see whose vectors the kittiwake's is close to.

# %%
cosines = pd.DataFrame(index=list(rows["family"]))
for name, matrix in (("published", before), ("corrected", after)):
    prototypes = hproto.learn_prototypes(matrix.float(), "full", seed=seed)
    cosines[name] = (prototypes @ prototypes[kittiwake]).tolist()
cosines.groupby(level=0).mean().loc[["Laridae", "Alcedinidae"]].round(2)

# %% [markdown]
# These are mean cosines, so 1 is the same direction and 0 is a right angle. With the published tree, a
# network is taught to put the kittiwake nearer to the kingfishers than to the gulls that it looks like. The
# method trusts the tree completely, so read yours before you train with it.
#
# ## The tree of digits, or your own
#
# To train in seconds and without a download, the later chapters use small images of handwritten digits.
# Digits have no natural tree, so we group them by the shape of their strokes. This grouping is
# model-labelled, and is meant for teaching.

# %%
own = hproto.Taxonomy.load(taxonomy)
drawing.draw_tree(own.paths[:100])  # more would not be legible
plt.show()

# %% [markdown] tags=["caption"]
# The tree of digits.
# <!-- alt: Curved digits are closed rings 0 and 8, loop and tail 6 and 9, and open hooks 2, 3 and 5.
# Straight digits are crossed lines 4, and open lines 1 and 7. -->

# %% [markdown]
# To see a tree of your own, set the parameter `taxonomy` to a spreadsheet with a header and a column for
# each level, from coarse to fine. The [manual](../book/manual/taxonomies.md#formats) lists the other formats.
#
# ## Summary
#
# - The cost matrix $H$ counts the edges between every two classes. It is all that the method sees of a tree.
# - The hierarchical cost, the mean of $H_{y \hat y}$, tells near misses from blunders.
# - Close relatives are few. Most of a class's rivals are far away.
# - A misplaced class changes few entries of $H$, but gets the wrong neighbours.
#
# ## Exercises
#
# In a coding exercise, replace the dots with your code and run the cell. `check` tries your function on
# worked examples and on random ones of several sizes, and tells you what is wrong. Write each answer
# yourself: of hproto, it may use only `cosines`, `hierarchical_cost`, `on_circle` and `Taxonomy`.

# %% [markdown] tags=["exercise"]
# **Exercise 1.1 (Two more classes).** Add two classes to the four-class tree: a *sparrow*, under a new group
# *bird* of the animals, and a *rock*, which hangs directly from the root. By hand, find the cost from each
# to the other five classes. Which class is now the bus's nearest, and why might that be unwelcome?

# %% [markdown] tags=["solution"]
# **Solution.** The sparrow is 4 edges from the cat, the dog and the trout, 6 from the bus and 4 from the
# rock. The rock is $1 + 3 = 4$ edges from every other class.
#
# So the bus's nearest class is the rock, and the cat is as close to the rock as to the trout. A leaf near
# the root is fairly close to everything, only because its branch was described in less detail. The paper's
# trees avoid this, since all their leaves are at the same depth.

# %% [markdown] tags=["exercise"]
# **Exercise 1.2 (Every triangle is isosceles).** Suppose that all the leaves are at the same depth. Show
# that for any three classes, $H_{kl} \le \max(H_{km}, H_{ml})$. Then use the rock to show that this can fail
# when the depths differ.

# %% [markdown] tags=["solution"]
# **Solution.** Let the depth be $D$, and let $s_{kl}$ be the number of edges that the paths of $k$ and $l$
# share. Then $H_{kl} = 2(D - s_{kl})$. Both $k$ and $l$ follow $m$'s path for the first
# $\min(s_{km}, s_{ml})$ edges, so they share at least that many with each other, which gives the inequality.
# It follows that the two longest sides of any triangle are equal. Such a distance is called an *ultrametric*.
#
# With the rock as $m$, the cat and the bus are 6 apart, while each is only 4 from $m$.

# %% [markdown] tags=["exercise"]
# **Exercise 1.3 (Climb the tree).** Many trees come as a mapping from each node to its parent, such as
# `{"cat": "mammal", "mammal": "animal", "animal": "root"}`. The root has no entry. Count the edges between
# two leaves of such a tree, which may lie at different depths.


# %% tags=["exercise"]
def edges_between(parents, first, second):
    """The number of edges between the leaves named first and second."""
    ...


check(edges_between)

# %% [markdown] tags=["solution"]
# **Solution.** Each node below the root stands for the edge above it. The way between two leaves is made of
# the edges that lie above one of them, but not above both.


# %% tags=["solution"]
def edges_between(parents, first, second):
    def above(node):
        return {node} | above(parents[node]) if node in parents else set()

    return len(above(first) ^ above(second))


check(edges_between)

# %% [markdown] tags=["exercise"]
# **Exercise 1.4 (How bad is a mistake?).** The hierarchical cost falls both when mistakes get milder and
# when they get fewer. The **mistake severity** measures only the first: it is the mean cost of the wrong
# predictions. Implement it, and return 0 if there is none. How are the two measures related?


# %% tags=["exercise"]
def severity(predicted, labels, cost):
    """The mean cost of the mistakes among N predictions. cost is K × K."""
    ...


check(severity)

# %% [markdown] tags=["solution"]
# **Solution.** Right predictions cost nothing, so both measures divide the same sum: one by the number of
# images, and the other by the number of mistakes. Hence cost = error rate × severity.


# %% tags=["solution"]
def severity(predicted, labels, cost):
    mistakes = (predicted != labels).sum()
    return cost[labels, predicted].sum() / mistakes.clamp_min(1)


check(severity)

# %% [markdown] tags=["exercise"]
# **Exercise 1.5 (Hedge your bets).** A classifier gives an image the probabilities bus 0.4, cat 0.35 and
# dog 0.25. By hand, which guess has the lowest *expected* cost in the four-class tree? Then write the rule
# for a batch. What does it do to the accuracy?


# %% tags=["exercise"]
def cautious_prediction(probabilities, cost):
    """The N labels of least expected cost, from N × K probabilities."""
    ...


check(cautious_prediction)

# %% [markdown] tags=["solution"]
# **Solution.** Guessing the bus costs $0.35 \cdot 6 + 0.25 \cdot 6 = 3.6$ on average. Guessing the cat costs
# $0.4 \cdot 6 + 0.25 \cdot 2 = 2.9$, the dog 3.1 and the trout 4.8. The cat wins, although the bus is
# likelier. If the probabilities are right, the rule gives up some accuracy for a lower cost, so no single
# classifier need be the best on both.


# %% tags=["solution"]
def cautious_prediction(probabilities, cost):
    return (probabilities @ cost).argmin(dim=1)


check(cautious_prediction)
