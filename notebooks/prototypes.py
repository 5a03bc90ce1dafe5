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
# # Prototypes
#
# An ordinary classifier ends in a layer with one weight vector per class, and learns those vectors from the
# images. With ten images per class, it has little to learn them from. A **hyperspherical prototype network**
# {cite:p}`mettes2019` fixes them beforehand. Each of the $K$ classes gets a unit vector $\pi_k$ in $n$
# dimensions, its **prototype**. The network maps an image to a vector $f$, its **embedding**, and predicts
# the class whose prototype makes the smallest angle with it:
#
# $$\hat y = \arg\max_k \; \cos(f, \pi_k).$$
#
# Where should the prototypes go? We have two wishes. They should be far apart, so that classes are easy to
# tell from each other. And related classes should be close, so that what is learned about one helps with
# the others. This chapter is about the tension between the two, and needs no images.
#
# **You will learn**
#
# - how the paper's Eq. 1 spreads prototypes over a sphere;
# - how its Eq. 2 makes their distances copy a cost matrix, and how to solve for its scale;
# - what *full*, *weak* and *uniform* prototypes are, and how to read the paper's Fig. 2;
# - how far apart prototypes can be at best.

# %% tags=["parameters"]
taxonomy = "cifar100"  # the tree of the full-size example: a built-in name, or a file
dim = 64  # the dimension n of that example
weakening = 0.85  # how far weak prototypes go from full (0) to uniform (1)
seed = 0  # fixes the random starts

# %%
from itertools import islice

import matplotlib.pyplot as plt
import pandas as pd
import torch
from torch.nn.functional import normalize

import hproto
from hproto import figures
from hproto.course import check, drawing, on_circle
from hproto.prototypes import spreading_steps
from hproto.studies import load_studies, weakened

figures.use_style()

# %% [markdown]
# ## Spreading out: the uniform loss
#
# Stack the prototypes as the rows of a $K \times n$ matrix $P$. Since they have length 1, $PP^\top$ holds
# the cosine of every pair. Here are three prototypes on a circle, at 0°, 60° and 180°.

# %%
three = on_circle(0, 60, 180)
three @ three.T

# %% [markdown]
# The class that is easiest to confuse with a given one is its nearest neighbour, the one with the largest
# cosine. The **uniform loss** is the mean of those largest cosines:
#
# $$L_U = \frac{1}{K} \sum_{k} \max_{l} \, \bigl(PP^\top - 2I\bigr)_{kl}. \tag{Eq. 1}$$
#
# Subtracting $2I$ turns the diagonal from 1 into $-1$, so that no prototype is its own neighbour. Reading
# along the rows above, we expect $(0.5 + 0.5 - 0.5)/3 = 1/6$.


# %%
def uniform_loss(points):
    cosines = points @ points.T - 2 * torch.eye(len(points))
    return cosines.max(dim=1).values.mean()


print(f"ours {uniform_loss(three):.4f}, hproto {hproto.uniform_loss(three):.4f}")

# %% [markdown]
# To minimise it, we treat the prototypes themselves as the parameters. A gradient step takes them off the
# sphere, so after each step we scale them back to length 1. We keep every step, to watch them move.


# %%
def descend(points, loss, rate, steps=300):
    path = [points]
    for step in range(steps):
        points = points.detach().requires_grad_()
        (gradient,) = torch.autograd.grad(loss(normalize(points)), points)
        points = normalize(points - rate * (1 - step / steps) * gradient)
        path.append(points.detach())
    return torch.stack(path)


torch.manual_seed(seed)
huddles = [normalize(torch.randn(2 * n, n) - 1.5 * torch.eye(n)[1]) for n in (2, 3)]
circle, sphere = (descend(start, uniform_loss, rate=0.2) for start in huddles)
drawing.film(circle, sphere, names="abcdef")

# %% [markdown] tags=["caption"]
# Four prototypes on a circle, and six on a sphere, start in a huddle and descend Eq. 1. The lines are their
# tracks. Pale points are on the far side.
# <!-- alt: An animation. Four points spread along a circle until they form a square, and six points spread
# over a sphere until they form an octahedron. -->

# %%
for name, path in (("circle", circle), ("sphere", sphere)):
    first, last = uniform_loss(path[0]), uniform_loss(path[-1])
    print(f"{name}: Eq. 1 falls from {first:.2f} to {last:z.2f}")

# %% [markdown]
# The points end as a square and as an octahedron. In both, every neighbour is at a right angle, so Eq. 1 is
# 0. The tracks zigzag, because each point flees whichever neighbour is nearest at that step. Nothing has
# told the points which class is which, so who ends next to whom is an accident of the start.
#
# ## Copying the tree: the distortion loss
#
# Our second wish is that the distances between prototypes copy the
# [cost matrix](cost_matrices.py#from-a-tree-to-a-matrix) $H$.
# They cannot be equal to it, since costs go up to 10 and the sphere is small. So we ask only that they be
# *proportional*. The **distortion** {cite:p}`landrieu2021` is the mean squared relative error, at the scale
# $z$ that fits best:
#
# $$L_D = \min_{z > 0} \frac{1}{N} \sum_{k \ne l}
# \left( \frac{z \, d_{kl} - H_{kl}}{H_{kl}} \right)^{2}. \tag{Eq. 2}$$
#
# Here $N = K(K-1)$ is the number of ordered pairs, and $d_{kl}$ is the distance between $\pi_k$ and $\pi_l$.
# The paper does not say which distance. We choose $d_{kl} = 1 - \cos(\pi_k, \pi_l)$, which runs from 0 to 2.
#
# The minimum needs no search. Write $a = d_{kl}/H_{kl}$ for a pair's ratio, so that its term is
# $(za - 1)^2$. Their sum is a parabola in $z$, whose lowest point is where its derivative vanishes:
#
# $$\sum 2a\,(za - 1) = 0 \quad\Longrightarrow\quad z = \frac{\sum a}{\sum a^2}.$$
#
# Let our three points be a cat, a dog and a trout. Each pair occurs twice in the sum, which changes neither
# $z$ nor the mean, so three rows will do.
#
# | Pair | $d$ | $H$ | $a$ | $(za - 1)^2$ |
# |---|---|---|---|---|
# | cat, dog | 0.5 | 2 | 0.25 | 0.144 |
# | cat, trout | 2 | 4 | 0.5 | 0.058 |
# | dog, trout | 1.5 | 4 | 0.375 | 0.005 |
#
# The best scale is $z = 1.125 / 0.453 = 2.48$, and the mean of the last column is 0.069.


# %%
def distortion(points, cost):
    pairs = cost > 0
    ratios = (1 - points @ points.T)[pairs] / cost[pairs]
    scale = ratios.sum() / ratios.square().sum()
    return (scale * ratios - 1).square().mean()


small = torch.tensor([[0.0, 2, 4], [2, 0, 4], [4, 4, 0]])
ours, library = distortion(three, small), hproto.distortion_loss(three, small)
print(f"ours {ours:.4f}, hproto {library:.4f}")

# %% [markdown]
# The same descent now arranges the ten digits by their tree.

# %%
digits = hproto.Taxonomy.load("digits")
digit_cost = digits.cost_matrix()


def digit_distortion(points):
    return distortion(points, digit_cost)


torch.manual_seed(seed)
starts = [normalize(torch.randn(10, n)) for n in (2, 3)]
circle, sphere = (descend(start, digit_distortion, rate=4.0) for start in starts)
drawing.film(circle, sphere, digits.classes, groups=digits.ancestors()[1])

# %% [markdown] tags=["caption"]
# The ten digits descend Eq. 2 from a random start. Siblings share a colour.
# <!-- alt: An animation. On a circle and on a sphere, ten numbered points move until the straight digits
# are on one side and the curved ones on the other. -->

# %%
for n in (2, 3, 5, 10):
    path = descend(normalize(torch.randn(10, n)), digit_distortion, rate=4.0)
    print(f"{n:2} dimensions: distortion {digit_distortion(path[-1]):.3f}")

# %% [markdown]
# The straight digits 1, 4 and 7 draw away from the curved ones, and on the sphere the siblings gather. A
# circle has too little room for this tree. The three hooks 2, 3 and 5 should be equally far from each other,
# for example, and three neighbours on a circle never are. More dimensions help, and with ten the fit is
# exact. The paper works in 64, where we can no longer watch, but can still measure.
#
# ## Full, weak and uniform
#
# The paper compares three ways to place the prototypes.
#
# - **Full** prototypes minimise Eq. 2, and follow the tree as closely as they can.
# - **Uniform** prototypes minimise Eq. 1, and ignore the tree. The paper calls this "no" hierarchy.
# - **Weak** prototypes are its proposal: start from full ones, and then descend Eq. 1 for a while.
#
# `learn_prototypes` is our `descend` with better optimisers. Here it is on CIFAR-100.

# %%
tree = hproto.Taxonomy.load(taxonomy)
cost = tree.cost_matrix()
placed = {
    hierarchy: hproto.learn_prototypes(cost, hierarchy, dim, seed, weakening=weakening)
    for hierarchy in ("full", "weak", "uniform")
}

# %% tags=["hide-input"]
figure, panels = plt.subplots(1, 3, figsize=(7.5, 2.7), sharey=True)
for axes, (name, points) in zip(panels, placed.items(), strict=True):
    figures.class_matrix(1 - points @ points.T, tree, None, axes, vmin=0, vmax=1.4)
    axes.set_title(name)
    axes.label_outer()
figure.colorbar(axes.images[0], ax=panels, label="distance, 1 − cos", shrink=0.9)
plt.show()

# %% [markdown] tags=["caption"]
# The paper's Fig. 2, recomputed: the distances between the CIFAR-100 prototypes, on one colour scale.
# <!-- alt: Three heat maps. Full has the nested squares of the cost matrix. Weak has a faint trace of the
# larger squares. Uniform is almost one colour apart from its diagonal. -->

# %% [markdown]
# Full prototypes reproduce the cost matrix of the last chapter. Uniform ones have no pattern: most pairs
# are at about a right angle. Weak ones keep a faint print of the tree. The numbers say more. Beside the two
# losses, the table has the mean cosine between classes at each tree distance.


# %%
def describe(points):
    cosines = points @ points.T
    row = {"Eq. 1": uniform_loss(points), "Eq. 2": distortion(points, cost)}
    row |= {f"H = {h:.0f}": cosines[cost == h].mean() for h in cost.unique()[1:]}
    return {name: float(value) for name, value in row.items()}


pd.DataFrame({name: describe(points) for name, points in placed.items()}).round(3)

# %% [markdown]
# Full prototypes fit the tree almost perfectly: the cosine falls by 0.25 for every two edges. The price is
# that siblings have a cosine of 0.75. They are only 41° apart, and siblings are just the classes whose
# images look most alike. **This is the problem that the paper sets out to solve.**
#
# Weak prototypes are its first remedy. Siblings are now 82° apart, at a cosine of 0.14. Look at what is
# left of the tree: classes at distances 2 and 4 can no longer be told apart by their cosine, but the coarse
# levels are still in order. Eq. 1 pushes only on nearest neighbours, so it wears away the fine levels first.
#
# ## The path from full to uniform
#
# How long is "a while"? The paper gives no number of steps, and it matters, since weak prototypes are just
# one point on a path. Let us follow that path and measure both losses along it.

# %%
steps = islice(spreading_steps(placed["full"]), 0, 3000, 10)
path = pd.DataFrame([describe(points) for points in (placed["full"], *steps)])

# %% tags=["hide-input"]
_, axes = plt.subplots(figsize=(6.5, 3.6))
axes.plot(path["Eq. 1"], path["Eq. 2"], color="0.4", label="3,000 steps on Eq. 1")
for (name, points), marker in zip(placed.items(), "os^", strict=True):
    row, colour = describe(points), figures.HIERARCHY_COLOURS[name]
    axes.plot(row["Eq. 1"], row["Eq. 2"], marker, color=colour, ms=9, label=name)
if dim + 2 <= len(cost) <= 2 * dim:
    axes.axvline(0, color="black", linestyle="--", label="the best packing")
axes.set(xlabel="Eq. 1: cosine to the nearest prototype (lower is better separated)")
axes.set(ylabel="Eq. 2: distortion")
axes.legend()
plt.show()

# %% [markdown] tags=["caption"]
# Separation against distortion. We would like to be in the lower left corner, and have to choose.
# <!-- alt: A curve rises from full, at cosine 0.75 and no distortion, through weak, at 0.14 and 0.18,
# towards uniform, at 0.03 and 0.25. A dashed line marks cosine 0. -->

# %% [markdown]
# The path starts flat: the first gains in separation cost almost no distortion, and later ones cost much
# more. It heads towards the uniform prototypes, which came from a random start and never knew the tree.
#
# A fixed number of steps would stop at a different place on every tree, and on a small one it would run all
# the way to uniform. So hproto stops at a fixed *place*, which is our choice and not the paper's: when Eq. 1
# has gone the fraction `weakening` of the way from its value for full to its value for uniform. The default
# of 0.85 is about where 1,000 steps at the paper's rate end on CIFAR-100.
#
# The dashed line is a limit. Among $n + 2$ or more unit vectors in $n$ dimensions, some two have a cosine
# of at least 0 (Rankin's bound), and up to $2n$ vectors can be placed with none above 0. So for 100 classes
# in 64 dimensions, the best packing has a largest cosine of exactly 0 {cite:p}`lindstrom2024`. Descent on
# Eq. 1 stalls a little short of it, at about 0.03. You can do better in the exercises, in two ways.
#
# ## Where to stop
#
# Geometry alone cannot say which point of the path is best, so we trained networks at five of them. The
# figure sets their results beside the prototypes. It uses two losses from the next chapter, with and without
# *pruning*.

# %% tags=["hide-input"]
cifar = hproto.Taxonomy.load("cifar100")
edges, order = cifar.cost_matrix(), cifar.tree_order()
stops = {0: hproto.learn_prototypes(edges, "full"), 1: hproto.learn_prototypes(edges, "uniform")}
ends = [uniform_loss(stops[amount]) for amount in (0, 1)]
onwards = spreading_steps(stops[0])
for amount in (step / 20 for step in range(1, 20)):
    stops[amount] = next(points for points in onwards if uniform_loss(points) <= torch.lerp(*ends, amount))
cosines = {amount: stops[amount][order] @ stops[amount][order].T for amount in sorted(stops)}

ablations, trained = load_studies()["ablations"], (0, 0.3, 0.6, 0.85, 1)
measured = {
    title: {
        name: [(amount, ablations.mean(weakened(loss, amount), 10, metric)) for amount in trained]
        for name, loss in (("with pruning", "cHPS 1/K"), ("without", "cHPS 0"))
    }
    for title, metric in (("Accuracy (%)", "accuracy"), ("Hierarchical cost", "hierarchical_cost"))
}

upper, lower = plt.figure(figsize=(7.5, 4.4)).subfigures(2, 1, height_ratios=(2, 3))
for axes, amount in zip(upper.subplots(1, len(trained)), trained, strict=True):
    image = axes.imshow(cosines[amount], vmin=-0.4, vmax=1)
    axes.set(title=f"weakening {amount}", xticks=[], yticks=[])
upper.colorbar(image, ax=upper.axes, label="cosine", shrink=0.8)
for axes, (title, curves) in zip(lower.subplots(1, 2), measured.items(), strict=True):
    for (name, curve), style, colour in zip(curves.items(), ("o-", "s--"), (0, 7), strict=True):
        axes.plot(*zip(*curve, strict=True), style, color=figures.PALETTE[colour], label=name)
    axes.set(xlabel="weakening", ylabel=title, xticks=trained)
axes.legend()
plt.show()

# %% [markdown] tags=["caption"]
# (play-weakening)=
# CIFAR-100's prototypes from full to uniform, and the test results of networks trained on them with 10 images
# per class (means of three seeds, under the quick recipe).
# <!-- alt: Five cosine matrices whose blocks fade. Accuracy rises and then falls along the path, and
# hierarchical cost is lowest near its start. -->

# %% tags=["book-only", "remove-input"]
from matplotlib.colors import to_hex

for metric, curves in measured.items():
    for curve in map(dict, curves.values()):
        assert max(curve, key=curve.get) in ((0.3, 0.6) if metric == "Accuracy (%)" else (1,))
        assert metric == "Accuracy (%)" or max(curve[0], curve[0.3], curve[0.6]) < curve[0.85]
drawing.live(
    "weakening",
    names=[cifar.classes[label].replace("_", " ") for label in order],
    start=order.index(cifar.classes.index("tiger")),
    costs=edges[order][:, order].int(),
    weakenings=list(cosines),
    cosines=[[(100 * line[:k]).round().int() for k, line in enumerate(one)] for one in cosines.values()],
    measured=measured,
    colours={2 * step: to_hex(figures.PALETTE[colour]) for step, colour in enumerate((3, 1, 2, 0, 7), 1)},
    shades=[to_hex(plt.get_cmap()(step / 70)) for step in range(71)],
)

# %% [markdown]
# Accuracy is highest part of the way along, where siblings have some room and the tree still shows. The
# hierarchical cost stays low until the tree is nearly worn away.
#
# To use such prototypes in a project of your own, write them to a file:
#
# ```bash
# hproto prototypes cifar100 --hierarchy weak --dim 64 --out prototypes.csv
# ```
#
# ## Summary
#
# - Prototypes are fixed before training, from the tree alone.
# - Eq. 1 pushes each prototype from its nearest neighbour. Eq. 2 makes distances proportional to costs.
# - Full prototypes copy the tree, but leave siblings close. Uniform ones separate well, but forget the tree.
# - Weak prototypes lie on the path between the two, and keep mostly the coarse levels.
#
# ## Exercises

# %% [markdown] tags=["exercise"]
# **Exercise 2.1 (The simplex).** Expand $\lVert \sum_k \pi_k \rVert^2 \ge 0$ to show that the mean cosine
# between different prototypes is at least $-1/(K-1)$. What does this say about Eq. 1 for the ten digits?
# Compare with `hproto.learn_prototypes(digit_cost, "uniform")`.

# %% [markdown] tags=["solution"]
# **Solution.** The square is $K + \sum_{k \ne l} \cos(\pi_k, \pi_l)$, so the $K(K-1)$ cosines sum to at
# least $-K$. Each row's maximum is at least its mean, so Eq. 1 is at least $-1/(K-1)$ too, or $-0.111$ for
# ten classes. The corners of a regular simplex reach that, and they fit whenever $K \le n + 1$. Descent
# gets close.

# %% tags=["solution"]
print(f"{uniform_loss(hproto.learn_prototypes(digit_cost, 'uniform')):.3f}")

# %% [markdown] tags=["exercise"]
# **Exercise 2.2 (Break it).** Put six points on a circle in two ways: as a regular hexagon, and with four
# of them piled at 0° and the others at 120° and 240°. Compute Eq. 1 for both by hand. Which would you rather
# classify with? What else should you check after minimising Eq. 1?

# %% [markdown] tags=["solution"]
# **Solution.** The hexagon has $\cos 60° = 0.5$. The pile has $(4 \cdot 1 - 2 \cdot 0.5)/6 = 0.5$ too,
# although four of its classes can never be told apart. Eq. 1 is a mean, so it can sacrifice some classes
# for others. And two points in one place stay there, since the cosine is flat at its peak. This does happen
# in few dimensions, so look at the largest cosine as well. In 64 dimensions, it is close to the mean.

# %% tags=["solution"]
uniform = placed["uniform"]
largest = (uniform @ uniform.T).fill_diagonal_(-1).max()
print(f"mean {uniform_loss(uniform):.3f}, largest {largest:.3f}")

# %% [markdown] tags=["exercise"]
# **Exercise 2.3 (Eliminate the scale).** Put the best $z$ back into Eq. 2, to get a formula in $\sum a$ and
# $\sum a^2$ alone. Use it to show that the distortion lies between 0 and 1, and that it does not change if
# we count only the edges on the way up, which halves every cost.

# %% [markdown] tags=["solution"]
# **Solution.** The sum is $z^2 \sum a^2 - 2z \sum a + N$. With $z = \sum a / \sum a^2$ this gives
#
# $$L_D = 1 - \frac{(\sum a)^2}{N \sum a^2}.$$
#
# By the Cauchy–Schwarz inequality the fraction is at most 1, and it equals 1 only if all the ratios are the
# same. Halving $H$ doubles every $a$, and the factor of 4 cancels. This is the form that hproto computes.

# %% [markdown] tags=["exercise"]
# **Exercise 2.4 (The best packing).** Without any optimiser, place $K \le 2n$ unit vectors in $n$ dimensions
# so that no two have a positive cosine. The octahedron is a hint.


# %% tags=["exercise"]
def best_packing(classes, dim):
    """A classes × dim tensor of unit rows, with no positive cosine."""
    ...


check(best_packing)

# %% [markdown] tags=["solution"]
# **Solution.** Use both ends of every axis. Any two such vectors are at right angles or opposite.


# %% tags=["solution"]
def best_packing(classes, dim):
    return torch.cat([torch.eye(dim), -torch.eye(dim)])[:classes]


check(best_packing)

# %% [markdown] tags=["exercise"]
# **Exercise 2.5 (A softer maximum).** In Eq. 1 each prototype feels one neighbour at a time, so the descent
# zigzags. Replace each row's maximum by $\frac{1}{t} \log \sum_{l \ne k} \exp(t \cos(\pi_k, \pi_l))$, which
# tends to the maximum as the sharpness $t$ grows. Then descend it from the uniform CIFAR-100 prototypes, with
# $t = 10$ and a rate of about 300. Can you get Eq. 1 below 0.01?


# %% tags=["exercise"]
def soft_uniform_loss(points, sharpness):
    """The mean of the K soft maxima, for K × n unit rows and any sharpness."""
    ...


check(soft_uniform_loss)

# %% [markdown] tags=["solution"]
# **Solution.** Every close neighbour now pushes at once. The soft loss, an idea of {cite:t}`lindstrom2024`,
# reaches the bound that Eq. 1 itself missed.


# %% tags=["solution"]
def soft_uniform_loss(points, sharpness):
    own = torch.eye(len(points), dtype=torch.bool)
    scaled = (sharpness * points @ points.T).masked_fill(own, -torch.inf)
    return scaled.logsumexp(dim=1).mean() / sharpness


check(soft_uniform_loss)

soft = descend(placed["uniform"], lambda rows: soft_uniform_loss(rows, 10), 300)
print(f"Eq. 1 falls from {uniform_loss(soft[0]):.3f} to {uniform_loss(soft[-1]):z.3f}")

# %% [markdown] tags=["exercise"]
# **Exercise 2.6 (Another distance).** The paper might have meant the straight-line distance
# $\lVert \pi_k - \pi_l \rVert$. Implement Eq. 2 with it. Before you try
# `hproto.learn_prototypes(cost, "full", distance="euclidean")`, predict whether siblings will end closer
# together or further apart.


# %% tags=["exercise"]
def chord_distortion(points, cost):
    """Eq. 2 with the Euclidean distance, for K × n unit rows and K × K costs."""
    ...


check(chord_distortion)

# %% [markdown] tags=["solution"]
# **Solution.** On the unit sphere $\lVert \pi_k - \pi_l \rVert^2 = 2(1 - \cos)$. If the chord is
# proportional to $H$, then $1 - \cos$ is proportional to $H^2$. Siblings get a 25th of the largest distance
# instead of a fifth, so they end much closer, and the problem of full prototypes gets worse.


# %% tags=["solution"]
def chord_distortion(points, cost):
    pairs = cost > 0
    ratios = (points[:, None] - points).norm(dim=2)[pairs] / cost[pairs]
    return (ratios.sum() / ratios.square().sum() * ratios - 1).square().mean()


check(chord_distortion)

points = hproto.learn_prototypes(cost, "full", dim, seed, distance="euclidean")
print(f"siblings have a cosine of {(points @ points.T)[cost == 2].mean():.2f}")

# %% [markdown] tags=["exercise"]
# **Exercise 2.7 (No distortion at all).** This one is harder. Given as many dimensions as you like, build
# prototypes with a distortion of exactly 0 for any tree whose leaves are all at the same depth. Try one
# coordinate for each edge. How many dimensions does CIFAR-100 take, and what is its siblings' cosine?


# %% tags=["exercise"]
def exact_prototypes(paths):
    """A unit row for each path, such as ("animal", "mammal", "cat")."""
    ...


check(exact_prototypes)

# %% [markdown] tags=["solution"]
# **Solution.** Give a class a 1 for each edge on its path. At depth $D$, two classes that share $s$ edges
# then have a cosine of $s/D$, so $1 - \cos = (D - s)/D = H/(2D)$, which is proportional to $H$. CIFAR-100
# takes $2 + 4 + 8 + 20 + 100 = 134$ dimensions, and its siblings have a cosine of $4/5$. The descent found
# nearly as good a fit in 64.


# %% tags=["solution"]
def exact_prototypes(paths):
    nodes = sorted({path[:end] for path in paths for end in range(1, len(path) + 1)})
    rows = [[float(path[: len(node)] == node) for node in nodes] for path in paths]
    return normalize(torch.tensor(rows))


check(exact_prototypes)
