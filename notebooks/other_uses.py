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
# # Other ways to use a tree
#
# The paper puts the tree into the prototypes, by gradient descent. That is one choice among several. The tree
# can go into the **targets** of an ordinary classifier, or into its **loss**. The prototypes can be written
# down with no descent at all. Or the tree can wait until training is over, and guide the **decision**.
#
# **You will learn**
#
# - how soft labels and hierarchical cross-entropy bring a tree into an ordinary classifier;
# - how to place prototypes in closed form;
# - that a tree does not always help, and how to find out;
# - how to turn probabilities into the cheapest guess, or into an answer that is vague but safe.

# %% tags=["parameters"]
shots = 5  # training images per class
seeds = 5  # draws over which the methods are compared, at least 2
beta = 5.0  # how sharp the soft labels are
alpha = 0.5  # how little the fine steps of the tree count

# %%
import matplotlib.pyplot as plt
import pandas as pd
import torch
from scipy import stats
from torch import nn
from torch.nn.functional import cross_entropy, normalize

import hproto
from hproto import figures
from hproto.course import check, drawing
from hproto.images import load_images

figures.use_style()

# %% [markdown]
# ## In the targets: soft labels
#
# We work out each method on four classes: two mammals and two vehicles. The image shows a cat, and a
# classifier gives these probabilities.

# %%
small = hproto.Taxonomy((("mammal", "cat"), ("mammal", "dog"), ("vehicle", "bus"), ("vehicle", "train")))
H, cat = small.cost_matrix(), torch.tensor([0])
p = torch.tensor([0.3, 0.5, 0.15, 0.05])
logits = p.log()[None]

# %% [markdown]
# Cross-entropy asks for all the probability on the cat, so it minds the dog's share no less than the bus's.
# **Soft labels** {cite:p}`bertinetto2020` ask instead for a target $t$ that falls with the distance in the
# tree. For an image of class $k$,
#
# $$t_j \propto \exp\left(-\beta \, \frac{H_{kj}}{\max H}\right), \qquad
# L = \sum_j t_j \log \frac{t_j}{p_j}.$$

# %%
targets = {f"β = {value}": (-value * H[0] / H.max()).softmax(dim=0) for value in (1, 5, 20)}
pd.DataFrame(targets, index=small.classes, dtype=float).round(3)

# %%
t = targets["β = 5"]
print(f"ours {(t * (t / p).log()).sum():.3f}, hproto {hproto.soft_label_loss(logits, cat, H, 5):.3f}")

# %% [markdown]
# At $\beta = 20$ the target is all but one-hot. At 5, the network is asked to keep a little belief in the
# dog, and almost none in the vehicles. So every image of a cat also teaches it something about dogs.
#
# ## In the loss: hierarchical cross-entropy
#
# Give each group the sum of its classes' probabilities. Then choosing the cat is two choices in a row: a
# mammal, with probability 0.8, and among mammals the cat, with $0.3/0.8$. Cross-entropy adds their two
# surprises. **Hierarchical cross-entropy**, or HXE {cite:p}`bertinetto2020`, lets the deeper choices count
# for less:
#
# $$L = -\sum_{v} e^{-\alpha \, \mathrm{depth}(v)} \log \frac{P(v)}{P(\text{parent of } v)}.$$
#
# The sum is over the nodes $v$ on the way down to the true class, and the top groups have depth 1.

# %%
surprises = -torch.tensor([0.8, 0.3 / 0.8]).log()
for value in (0, 0.5, 2):
    ours = (torch.exp(-value * torch.tensor([1, 2])) * surprises).sum()
    print(f"α = {value:<3}  ours {ours:.3f}, hproto {hproto.hxe_loss(logits, cat, small, value):.3f}")

# %% [markdown]
# At $\alpha = 0$ this is $-\log 0.3$, plain cross-entropy. As $\alpha$ grows, the network is asked mainly to
# get the group right.
#
# ## Prototypes in closed form
#
# [Full prototypes](prototypes.py#full-weak-and-uniform) took a thousand steps of descent. But if we can say
# what cosine we want between every two classes, no search is needed {cite:p}`barz2019`. Write the wishes in a
# symmetric matrix $S$, and factor it by its eigenvectors as $S = V \Lambda V^\top$. The rows of
# $V \sqrt\Lambda$ then have exactly the dot products $S$, provided that no eigenvalue is negative. If one is,
# no vectors can grant the wishes.
#
# hproto's `frame` wishes for $S = \exp(-4 H / \max H)$. It first subtracts the means of the rows and
# columns, which centres the prototypes on the origin, and at the end it scales them to length 1.

# %%
cost = hproto.Taxonomy.load("cifar100").cost_matrix()
wishes = torch.exp(-4 * cost / cost.max())
centred = wishes - wishes.mean(dim=0) - wishes.mean(dim=1, keepdim=True) + wishes.mean()
values, vectors = torch.linalg.eigh(centred)
placed = {
    "ours": normalize(vectors * values.clamp_min(0).sqrt()),
    "frame": hproto.learn_prototypes(cost, "frame", dim=99),
    "full": hproto.learn_prototypes(cost, "full"),
}
pd.DataFrame(
    {
        name: {f"H = {h}": float((points @ points.T)[cost == h].mean()) for h in (2, 4, 6, 8, 10)}
        for name, points in placed.items()
    }
).round(2)

# %% [markdown]
# The table has the mean cosine at each tree distance. Our wishes fall off exponentially, so siblings stand
# further apart than full prototypes do, and yet every level of the tree is still in order. That is the aim of
# weak prototypes, reached in one step. The price is room: an exact fit takes $K - 1$ dimensions.
#
# ## Does it help?
#
# We train one small network with each method, on the same draws of digits, and compare them with
# cross-entropy [seed by seed](experiments.py#is-the-difference-real). The frame is trained with Eq. 3, so we
# add uniform prototypes, which have that loss and no tree.

# %%
tree = hproto.Taxonomy.load("digits")
cost = tree.cost_matrix()
placed = {name: hproto.learn_prototypes(cost, name, dim=10) for name in ("frame", "uniform")}
losses = {
    "cross-entropy": cross_entropy,
    "soft labels": lambda outputs, labels: hproto.soft_label_loss(outputs, labels, cost, beta),
    "HXE": lambda outputs, labels: hproto.hxe_loss(outputs, labels, tree, alpha),
    "frame": lambda outputs, labels: hproto.contrastive_loss(outputs, labels, placed["frame"], 0.1),
    "uniform": lambda outputs, labels: hproto.contrastive_loss(outputs, labels, placed["uniform"], 0.1),
}


def train(loss, images, labels, seed):
    torch.manual_seed(seed)
    network = nn.Sequential(nn.Flatten(), nn.Linear(images[0].numel(), 128), nn.ReLU(), nn.Linear(128, 10))
    optimizer = torch.optim.Adam(network.parameters(), lr=0.003)
    for _ in range(150):
        optimizer.zero_grad()
        loss(network(images), labels).backward()
        optimizer.step()
    return network.requires_grad_(False)


runs, scores = [], {}
for seed in range(seeds):
    draw = hproto.Experiment(hproto.Settings.parse({"shots": shots, "seed": seed, "loss": "ce"}))
    parts = (draw.plan.drawn, draw.plan.held_out)
    images, test_images = (load_images(part, draw.plan.recipe.view) / 255 for part in parts)
    labels, test_labels = map(draw.labels, parts)
    for name, loss in losses.items():
        outputs = train(loss, images, labels, seed)(test_images)
        scores[name] = hproto.cosines(outputs, placed[name]) if name in placed else outputs
        mistakes = cost[test_labels, scores[name].argmax(dim=1)]
        runs.append((name, seed, 100 * float((mistakes == 0).float().mean()), float(mistakes.mean())))

table = pd.DataFrame(runs, columns=["method", "seed", "accuracy", "cost"]).set_index(["method", "seed"])
changes = (table - table.loc["cross-entropy"]).drop("cross-entropy", level="method").groupby("method")
margins = stats.t.ppf(0.975, seeds - 1) * changes.sem()
changes.mean().map("{:+.2f}".format) + margins.map(" ± {:.2f}".format)

# %% tags=["book-only", "remove-cell"]
assert (changes.mean() - margins)["accuracy"].max() < 0 < (changes.mean() + margins)["cost"].min()
assert abs(changes.mean().loc["frame", "accuracy"] - changes.mean().loc["uniform", "accuracy"]) < 1
assert (changes.mean() + margins).loc["soft labels", "accuracy"] < 0

# %% [markdown]
# Each line is a method minus cross-entropy, with its 95% interval. **With the default settings, the tree does
# not help here.** No method beats cross-entropy in accuracy or in cost, soft labels lose several points, and
# the frame ends within a point of uniform prototypes.
#
# These runs cannot say why. We made this tree up from the shapes of the pen strokes, so it may be a poor
# guide to what looks alike at 8 × 8 pixels. And we have not tuned $\beta$ or $\alpha$: try a $\beta$ of 20.
# On CIFAR-100, soft labels, HXE and the frame all beat cross-entropy in accuracy and in cost. So measure it
# on your own classes, before you trust any of these methods.
#
# ## In the decision
#
# The last two methods leave training alone, so they work with any classifier. But they take its
# probabilities at their word, and a network's softmax is seldom that honest. The usual cure is to multiply
# the scores by one number, chosen on labelled images that were not trained on. We take the last cross-entropy
# network, and give a random half of its test images to that job, and judge it on the others.

# %%
outputs = scores["cross-entropy"]
spare, rest = torch.randperm(len(outputs)).chunk(2)
scale = min(
    torch.arange(0.1, 3, 0.05), key=lambda value: cross_entropy(value * outputs[spare], test_labels[spare])
)
probabilities, truth = (scale * outputs[rest]).softmax(dim=1), test_labels[rest]
claimed, likeliest = probabilities.max(dim=1)
print(
    f"scale {scale:.2f}: it claims {claimed.mean():.1%}, and gets {(likeliest == truth).float().mean():.1%}"
)

# %% [markdown]
# ### The cheapest guess
#
# If a mistake costs its distance in the tree, the best guess is not the likeliest class, but the one with
# the least expected cost {cite:p}`karthik2021`:
#
# $$\hat y = \arg\min_k \sum_j H_{kj} \, p_j.$$

# %%
cheapest = hproto.least_cost(probabilities, cost)
print(f"it differs for {(cheapest != likeliest).sum()} of {len(truth)} images")
for name, guesses in (("likeliest", likeliest), ("cheapest", cheapest)):
    print(f"{name:9}  cost {hproto.hierarchical_cost(guesses, truth, cost):.3f}")

# %% [markdown]
# It changes too few guesses here for the two costs to mean much. That is because it can overrule only a
# classifier that is in real doubt, and exercise 6.6 says how much doubt that takes.
#
# ### A hedged answer
#
# Sometimes a vague answer is worth more than a wrong one: "a bird" is more use than "a bus" when it is an
# owl. So we choose a **confidence**, and answer with the deepest node whose probability reaches it
# {cite:p}`valmadre2022`. If not even a top group does, the answer is empty.


# %%
def judge(confidence):
    answers = hproto.hedged_answers(probabilities, tree, confidence)
    pairs = [(answer, tree.paths[label]) for answer, label in zip(answers, truth, strict=True)]
    counts = {
        "right": sum(path[: len(answer)] == answer for answer, path in pairs),
        "exact": sum(len(answer) == len(path) for answer, path in pairs),
        "empty": answers.count(()),
    }
    return {name: 100 * count / len(answers) for name, count in counts.items()}


confidences = [step / 100 for step in range(30, 100)]
shares = pd.DataFrame(map(judge, confidences), index=confidences)
shares.loc[[0.3, 0.6, 0.9, 0.99]].round(1)

# %% tags=["hide-input"]
# The images whose answers pass through the most nodes as the confidence rises, one for each digit.
climbs = list(zip(*(hproto.hedged_answers(probabilities, tree, one) for one in confidences), strict=True))
by_interest = sorted(range(len(truth)), key=lambda image: len(set(climbs[image])))
shown = sorted({int(truth[image]): image for image in by_interest}.values(), key=by_interest.index)[:-6:-1]

figure, (left, right) = plt.subplots(1, 2, figsize=(7.5, 3.2))
for image, line in zip(shown[:3], ("-", "--", ":"), strict=False):
    depths = list(map(len, climbs[image]))
    left.step(confidences, depths, line, linewidth=2, label=f"a handwritten {int(truth[image])}")
left.set_yticks(range(4), ["empty", "stroke", "shape", "digit"])
left.set(xlabel="confidence", title="the answer for one image", ylim=(3.2, -0.2))
left.legend()
shares.set_axis(["not wrong", "name a digit", "empty"], axis=1).plot(ax=right, style=["-", "--", ":"])
right.set(xlabel="confidence", ylabel="answers (%)", title="over all the images")
plt.show()

# %% [markdown] tags=["caption"]
# (play-answers)=
# As the confidence rises, an answer climbs from a digit to its shape, to its stroke, and at last to the root.
# <!-- alt: On the left, three staircases rise from digit to empty. On the right, the share of answers that
# are not wrong rises towards 100 percent while the share that name a digit falls. -->

# %% tags=["book-only", "remove-input"]
assert (shares["right"] > 100 * shares.index - 1).all() and (cheapest != likeliest).float().mean() < 0.1
nodes = sorted({path[:depth] for path in tree.paths for depth in range(4)})
members = torch.tensor([[float(path[: len(node)] == node) for path in tree.paths] for node in nodes])
examples = [
    {
        "pixels": (255 * test_images[rest][image, 0]).int(),
        "truth": tree.paths[truth[image]],
        "probabilities": members @ probabilities[image],
        "answers": list(map(nodes.index, climbs[image])),
    }
    for image in shown
]
drawing.live(
    "answers", nodes=nodes, confidences=confidences, images=examples, shares=shares.to_dict("records")
)

# %% [markdown]
# An answer counts as right if the true digit lies under it, so an empty one is never wrong. Asking for more
# confidence buys safety with detail, and with honest probabilities the share that is right stays at or above
# what we asked for. `hproto predict` gives such answers for [your own photos](own_data.py).
#
# ## Summary
#
# - Soft labels move the tree into the targets, and HXE into the weights of the loss. Both train an ordinary
#   classifier, so they are the baselines that prototypes have to beat.
# - Wishes for the cosines that have no negative eigenvalue are met exactly, by one eigendecomposition.
# - A tree is a prior, and need not help. Compare with the same method without it.
# - With honest probabilities, a tree gives the guess of least expected cost, and safe, vaguer answers, with
#   no further training.
#
# ## Exercises

# %% [markdown] tags=["exercise"]
# **Exercise 6.1 (Soft labels for many classes).** A CIFAR-100 class has 4 siblings, at a distance of 2 where
# the largest is 10. Ignoring all other classes, how large must $\beta$ be for the true class to keep at least
# 90% of the target? What does $\beta = 5$ leave it at most?

# %% [markdown] tags=["solution"]
# **Solution.** The true class keeps $1 / (1 + 4 e^{-\beta/5})$. That is 0.9 when $e^{-\beta/5} = 1/36$, so
# $\beta = 5 \log 36 \approx 18$. At $\beta = 5$ it keeps at most 41%, and the other 95 classes take more
# still. The same $\beta$ means something else on every tree, so it has to be tuned.

# %% [markdown] tags=["exercise"]
# **Exercise 6.2 (Implement soft labels).** Compute the targets for a whole batch.


# %% tags=["exercise"]
def soft_targets(labels, cost, beta):
    """B × K targets whose rows sum to 1, for B labels and K × K costs."""
    ...


check(soft_targets)

# %% [markdown] tags=["solution"]
# **Solution.** Each image takes its class's row of the costs. The largest cost is that of the whole matrix.


# %% tags=["solution"]
def soft_targets(labels, cost, beta):
    return (-beta * cost[labels] / cost.max()).softmax(dim=1)


check(soft_targets)

# %% [markdown] tags=["exercise"]
# **Exercise 6.3 (Implement HXE).** `tree.ancestors()` has a row for each level, from coarse to fine, with the
# number of each class's node at that level. Use it to write HXE for a batch. You may loop over the levels.


# %% tags=["exercise"]
def tree_loss(logits, labels, ancestors, alpha):
    """The mean HXE, for B × K logits, B labels and depth × K ancestors."""
    ...


check(tree_loss)

# %% [markdown] tags=["solution"]
# **Solution.** At each level, add up the classes that share the true class's node. The root's probability
# is 1.


# %% tags=["solution"]
def tree_loss(logits, labels, ancestors, alpha):
    p, parent, total = logits.softmax(dim=1), 1, 0
    for depth, numbers in enumerate(ancestors, 1):
        node = (p * (numbers == numbers[labels, None])).sum(dim=1)
        total = total - torch.e ** (-alpha * depth) * (node / parent).log()
        parent = node
    return total.mean()


check(tree_loss)

# %% [markdown] tags=["exercise"]
# **Exercise 6.4 (HXE in disguise).** Write $w_d = e^{-\alpha d}$, and $P_d$ for the probability of the true
# node at depth $d$ of a tree of depth $D$. Show that HXE is a weighted sum of plain cross-entropies, one for
# each level. Is its minimum still at a one-hot prediction? Is that of soft labels?

# %% [markdown] tags=["solution"]
# **Solution.** Split each logarithm, and collect the terms with the same $P_d$. With $P_0 = 1$,
#
# $$L = -w_D \log P_D - \sum_{d < D} (w_d - w_{d+1}) \log P_d.$$
#
# For $\alpha > 0$ every weight is positive, so the loss is least when every $P_d$ is 1, at a one-hot
# prediction. HXE changes the way there, and not the goal. Soft labels change the goal: their loss is least at
# $p = t$, so such a network's probabilities are too modest to be read as they are.

# %% [markdown] tags=["exercise"]
# **Exercise 6.5 (From wishes to prototypes).** Write the factoring as a function, without any centring.
# Rounding can make an eigenvalue that should be 0 slightly negative, and your function must survive that.


# %% tags=["exercise"]
def factor_wishes(wishes):
    """K rows whose dot products are these K × K wishes."""
    ...


check(factor_wishes)

# %% [markdown] tags=["solution"]
# **Solution.** The eigenvectors are the columns, so each column is scaled by the root of its eigenvalue. Any
# rotation of the result is as good.


# %% tags=["solution"]
def factor_wishes(wishes):
    values, vectors = torch.linalg.eigh(wishes)
    return vectors * values.clamp_min(0).sqrt()


check(factor_wishes)

# %% [markdown] tags=["exercise"]
# **Exercise 6.6 (When is the likeliest class also the cheapest?).** Suppose that class $a$ has $p_a > 1/2$.
# Use the triangle inequality to show that no other class has a lower expected cost. Then find probabilities
# for our four small classes under which the cheapest guess is not the likeliest.

# %% [markdown] tags=["solution"]
# **Solution.** Guessing $b$ in place of $a$ costs $H_{ab}$ more when the truth is $a$, and saves at most
# $H_{ab}$ when it is anything else. So the expected cost rises by at least $H_{ab}\,(2 p_a - 1) > 0$.
#
# With 0.3 for the cat, 0.3 for the dog and 0.4 for the bus, the cat costs $0.6 + 1.6 = 2.2$, and the bus
# costs $1.2 + 1.2 = 2.4$.

# %% [markdown] tags=["exercise"]
# **Exercise 6.7 (How deep may we answer?).** For one image, find the depth of the hedged answer: the number
# of levels at which some node reaches the confidence. Why is it enough to count them?


# %% tags=["exercise"]
def answer_depth(probabilities, ancestors, confidence):
    """From 0 for an empty answer to the tree's depth, for K probabilities."""
    ...


check(answer_depth)

# %% [markdown] tags=["solution"]
# **Solution.** A parent is at least as likely as its child. So if a level has a node that reaches the
# confidence, every level above it has one too.


# %% tags=["solution"]
def answer_depth(probabilities, ancestors, confidence):
    likeliest = [numbers.bincount(probabilities).max() for numbers in ancestors]
    return sum(bool(probability >= confidence) for probability in likeliest)


check(answer_depth)
