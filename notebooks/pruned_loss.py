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
# # The pruned contrastive loss
#
# The prototypes are in place, and now the network must learn to send each image to the right one. A
# **contrastive** loss does that with two forces: the true class's prototype pulls the embedding, and the
# wrong ones push it away.
#
# The last chapter left us with a problem. [Full prototypes](prototypes.py#full-weak-and-uniform) put siblings
# close together, so the push that matters most is the one from a class's four siblings. But there are 95
# other wrong classes, all pushing too. The paper's second remedy is to silence most of them: a wrong class
# may push only if the network finds it plausible.
#
# **You will learn**
#
# - how to compute the paper's Eq. 3, by hand and in code;
# - which classes its threshold $\gamma$ keeps, and how that changes the gradient;
# - why this loss stays far above zero, and what a temperature does about it;
# - how its two competitors, HPS and HBL, differ from it.

# %% tags=["parameters"]
taxonomy = "cifar100"  # the tree of the full-size example: a built-in name, or a file
example = "tiger"  # the class of that tree to look at closely
dim = 64  # the dimension of its prototypes
seed = 0  # their random start

# %%
import math

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
import torch

import hproto
from hproto import figures
from hproto.course import check, drawing, on_circle
from hproto.metrics import pruning_by_distance

figures.use_style()

# %% [markdown]
# ## One image, by hand
#
# Put four prototypes on a circle. The network has been shown a cat, and its embedding $f$ points straight
# at the dog: a near miss.

# %%
names = ["cat", "dog", "trout", "bus"]
four = on_circle(30, 0, 90, 180)
embedding, cat = torch.tensor([0.7, 0.0]), 0

drawing.draw_circle(four, names, embedding)
plt.show()

# %% [markdown] tags=["caption"]
# Four prototypes, and the embedding of an image of a cat. Only its direction counts.
# <!-- alt: A circle with the dog at 0 degrees, the cat at 30, the trout at 90 and the bus at 180. An arrow
# from the centre points at the dog. -->

# %% [markdown]
# Each class gets a score, and a softmax turns the scores into probabilities:
#
# $$s_j = 1 + \cos(f, \pi_j), \qquad p_j = \frac{e^{s_j}}{\sum_l e^{s_l}}.$$

# %%
scores = 1 + four @ embedding / embedding.norm()
table = {"score": scores, "exp(score)": scores.exp(), "p": scores.softmax(dim=0)}
pd.DataFrame(table, index=names, dtype=float).round(3)

# %% [markdown]
# Ordinary cross-entropy would be $-\log p_\text{cat} = -\log 0.368 = 1.00$. The paper's loss is the same,
# except that its denominator leaves out every wrong class whose probability is at most $\gamma$. For an
# image of class $k$:
#
# $$L = -\log \frac{e^{s_k}}{e^{s_k} + \sum\limits_{j \ne k,\; p_j > \gamma} e^{s_j}}. \tag{Eq. 3}$$
#
# The paper calls it **cHPS**, and tries two thresholds: $\gamma = 0$, which prunes nothing, and
# $\gamma = 1/K$, which keeps the classes that are likelier than chance. Here chance is 0.25. The dog stays,
# the trout and the bus go, and the loss should be $-\log\bigl(6.463 / (6.463 + 7.389)\bigr) = 0.762$.


# %%
def one_loss(embedding, label, prototypes, gamma):
    scores = 1 + prototypes @ embedding / embedding.norm()
    kept = scores.softmax(dim=0) > gamma
    kept[label] = True  # the true class stays, however unlikely it is
    return -torch.log(scores[label].exp() / scores[kept].exp().sum())


for gamma in (0, 0.1, 0.25):
    ours = one_loss(embedding, cat, four, gamma)
    library = hproto.contrastive_loss(embedding[None], torch.tensor([cat]), four, gamma)
    print(f"gamma {gamma:<4}  ours {ours:.3f}, hproto {library:.3f}")

# %% [markdown]
# Raising $\gamma$ drops first the bus and then the trout. The loss falls, although the embedding is no
# better than before. So **losses with different thresholds cannot be compared**. What counts is how pruning
# changes the gradient.
#
# ## The gradient
#
# The set of kept classes comes from a comparison, so no gradient flows through it. Write $q$ for the softmax
# over the kept classes alone, with $q_j = 0$ for a dropped one. Eq. 3 is then $-\log q_k$, and its
# derivatives are those of any cross-entropy:
#
# $$\frac{\partial L}{\partial s_k} = -(1 - q_k), \qquad \frac{\partial L}{\partial s_j} = q_j.$$
#
# The true prototype pulls with strength $1 - q_k$, and each wrong one pushes with strength $q_j$. Let us ask
# autograd.


# %%
def score_gradient(gamma):
    free = scores.clone().requires_grad_()
    kept = free.softmax(dim=0) > gamma
    kept[cat] = True
    (free[kept].logsumexp(dim=0) - free[cat]).backward()
    return free.grad.tolist()


pd.DataFrame({f"γ = {g}": score_gradient(g) for g in (0, 0.25)}, index=names).round(3)

# %% [markdown]
# Without pruning, the pushes are the probabilities of the first table, and a third of the total comes from
# the trout and the bus, which were never serious rivals. With pruning all of it comes from the dog, whose
# push grows from 0.42 to 0.53. In both columns the pushes add up to the pull.
#
# Here is the same with eight classes. We have placed them by hand, so that classes which are closer in
# CIFAR-100's tree are always closer on the circle. The image shows a tiger.

# %% tags=["hide-input"]
eight = ["tiger", "wolf", "trout", "shark", "maple", "oak", "bus", "train"]
ring = on_circle(55, 40, 23, 8, -41, -56, 187, 172)
near_miss = torch.lerp(ring[0], ring[1], 0.7)
p = hproto.cosines(near_miss[None], ring)[0].softmax(dim=0)
q = p * ((p > 1 / 8) | (torch.arange(8) == 0))
forces = (q / q.sum() - torch.eye(8)[0]).abs()

_, (left, middle, right) = plt.subplots(1, 3, figsize=(7.5, 2.8), width_ratios=(3, 2, 2))
drawing.draw_circle(ring, eight, 0.7 * near_miss, left)
colours = [figures.PALETTE[0], *(figures.PALETTE[3 if force else 7] for force in forces[1:])]
for axes, values, title in ((middle, p, "probability"), (right, forces, "pull or push")):
    axes.barh(eight, values, color=colours)
    axes.set(xlabel=title, ylim=(7.5, -0.5))
middle.axvline(1 / 8, color="black", linestyle="--")
plt.show()

# %% [markdown] tags=["caption"]
# (play-pruning)=
# Eq. 3 for one image. The true class pulls (blue), the wrong classes that are likelier than γ push (orange),
# and the others are pruned (grey).
# <!-- alt: Eight prototypes on a circle, with an embedding between the tiger and the wolf. Bars show that
# only the nearby classes pass the threshold and push. -->

# %% tags=["book-only", "remove-input"]
angle = round(math.degrees(math.atan2(near_miss[1], near_miss[0]))) % 360
drawing.live("pruning", names=eight, prototypes=ring, label=0, angle=angle)

# %% [markdown] tags=["book-only"]
# Set $\gamma$ to 0, and even the bus pushes a little. Lower the temperature instead, and its push fades with
# no pruning at all. Back at temperature 1, raise $\gamma$ to $3/K$: no rival is left, however wrong the
# embedding is.

# %% [markdown]
# ## What survives among 100 classes
#
# Now the real size. Imagine a perfect network, which puts an image of a tiger exactly on the tiger's
# prototype. Which of the 99 wrong classes are still likelier than chance?

# %%
tree = hproto.Taxonomy.load(taxonomy)
cost = tree.cost_matrix()
K, labels = len(cost), torch.arange(len(cost))
placed = {
    hierarchy: hproto.learn_prototypes(cost, hierarchy, dim, seed)
    for hierarchy in ("full", "weak", "uniform")
}

own = tree.classes.index(str(example))
likely = {name: (points @ points[own]).softmax(dim=0) for name, points in placed.items()}

# %% tags=["hide-input"]
_, panels = plt.subplots(1, 3, figsize=(7.5, 3), sharey=True)
for axes, (name, p) in zip(panels, likely.items(), strict=True):
    kept = ["kept" if stays else "dropped" for stays in p > 1 / K]
    colours = {"kept": figures.PALETTE[0], "dropped": figures.PALETTE[1]}
    across = cost[own] + torch.linspace(-0.6, 0.6, K) * (labels != own)
    style = {"hue": kept, "style": kept, "markers": {"kept": "o", "dropped": "X"}}
    legend = name == "uniform"
    sns.scatterplot(x=across, y=p, palette=colours, legend=legend, ax=axes, **style)
    axes.axhline(1 / K, color="black", linestyle="--", linewidth=1)
    axes.set(title=name, xlabel="tree distance", ylabel="probability")
    axes.set_xticks(cost.unique())
axes.set_ylim(bottom=0)
plt.show()

# %% [markdown] tags=["caption"]
# The probability of each class, for an embedding on the tiger's prototype. The dashed line is chance. The
# point at distance 0 is the tiger itself.
# <!-- alt: Three scatter plots. With full prototypes, probability falls in steps with tree distance, and
# only classes within distance 6 are above chance. With weak ones the steps are shallow. With uniform ones
# nearly all classes lie close to chance, on both sides. -->

# %% [markdown]
# With full prototypes, the threshold cuts along the tree: the other animals stay, and plants and things go.
# The loss was never shown the cost matrix. It finds the tree in the prototypes. With uniform prototypes,
# nearly every wrong class sits at about chance, and which ones stay has nothing to do with the tree.
#
# `pruning_by_distance` makes the same count for all the classes at once, and also adds up the pushes $q_j$.

# %%
shares = {}
for name, points in placed.items():
    for text, gamma in (("0", 0), ("1/K", 1 / K)):
        found = pruning_by_distance(points, labels, points, cost, gamma)
        row = {f"H = {h}": 100 * share for h, share in found["gradient_share"].items()}
        shares[f"{name}, γ = {text}"] = {"kept": sum(found["survivors"].values())} | row

pd.DataFrame(shares).T.round().astype(int)

# %% [markdown]
# The first column counts the wrong classes in the loss, and the others give the percentage of the push that
# comes from each tree distance. With full prototypes and no pruning, the siblings supply 8% of it, and half
# comes from classes 8 or 10 edges away. Pruning more than doubles the siblings' share, and all but silences
# the distant classes. With uniform prototypes, it hardly changes the shares.
#
# ## The best embedding
#
# It is natural to think that the best embedding is the prototype itself. We can test that without a network:
# start one free embedding on each prototype, and let it descend Eq. 3. We then measure its **margin**, the
# cosine to its own prototype minus the largest cosine to any other.


# %%
def settle(prototypes, gamma, steps):
    free = prototypes.clone().requires_grad_()
    optimizer = torch.optim.Adam([free], lr=0.01)
    for _ in range(steps):
        optimizer.zero_grad()
        hproto.contrastive_loss(free, labels, prototypes, gamma).backward()
        optimizer.step()
    cosines = hproto.cosines(free.detach(), prototypes)
    right, rival = cosines.diag(), cosines.fill_diagonal_(-1).amax(dim=1)
    return {"own cosine": right.mean().item(), "margin": (right - rival).mean().item()}


full = placed["full"]
settled = {
    "on the prototype": settle(full, 0, steps=0),
    "settled, γ = 0": settle(full, 0, steps=300),
    "settled, γ = 1/K": settle(full, 1 / K, steps=300),
}
pd.DataFrame(settled).T.round(2)

# %% [markdown]
# Without pruning, the embedding stays near its prototype, and gains little margin. With pruning it moves
# well off the prototype, away from its relatives, and the margin grows by half. So the two remedies have the
# same aim. Weak prototypes separate siblings by moving the *prototypes*, and pruning does so by moving the
# *embeddings*. Whether that helps a real network is a matter for experiments.
# [The open question](open_question.py) takes it up.
#
# ## The floor, and a temperature
#
# You may have noticed how low the probabilities in the last figure are. Our perfect network gives the right
# class less than 3%. The reason is that cosines lie between $-1$ and 1, so no class can be more than
# $e^2 \approx 7.4$ times as likely as another. With 99 rivals, that is not nearly enough for certainty.
#
# Contrastive losses usually divide the scores by a **temperature** $\tau$ {cite:p}`wang2021`. Eq. 3 has
# none, which is to say $\tau = 1$. hproto offers one as an addition, and applies it both to the threshold's
# probabilities and to the loss. Here is the unpruned loss of the perfect network at each temperature.

# %%
temperatures = torch.logspace(-1.7, 0.3, 41).tolist()
floors = {
    name: [hproto.contrastive_loss(p, labels, p, 0, tau).item() for tau in temperatures]
    for name, p in placed.items()
}
for name, points in placed.items():
    print(f"{name:8} {hproto.contrastive_loss(points, labels, points):.2f} at τ = 1")
print(f"guessing {math.log(K):.2f}")

# %% tags=["hide-input"]
_, axes = plt.subplots(figsize=(6.5, 3.3))
for (name, losses), line in zip(floors.items(), ("-", "-.", ":"), strict=True):
    colour = figures.HIERARCHY_COLOURS[name]
    axes.semilogx(temperatures, losses, line, color=colour, linewidth=2, label=name)
axes.axhline(math.log(K), color="black", linestyle="--", linewidth=1, label="guessing")
ticks = [0.02, 0.05, 0.1, 0.2, 0.5, 1, 2]
axes.set_xticks(ticks, map(str, ticks))
axes.set(xlabel="temperature τ (the paper's is 1)", ylabel="Eq. 3 at γ = 0")
axes.legend(loc="center left")
plt.show()

# %% [markdown] tags=["caption"]
# The loss of a network that puts every image exactly on its prototype.
# <!-- alt: Three curves rise from 0 at low temperature to about 3.6 at temperature 1, not far under the
# line for guessing at 4.6. The curve for full prototypes rises first. -->

# %% [markdown]
# At the paper's temperature, the whole way from guessing to perfection takes the loss from 4.6 to about 3.6.
# If your training loss stalls a little above that, nothing is broken. It also means that the pull $1 - q_k$
# never fades: an image that is already right is pulled almost as hard as one that is wrong. Pruning lowers
# the floor by dropping terms, but with dozens of classes kept it stays high.
#
# A low temperature removes the floor, and hands most of the push to the likeliest rivals. That is much what
# pruning does, by other means. The narrow range of probabilities has one more consequence, which is that
# $\gamma$ has little room. You will meet it in the exercises.
#
# ## The two competitors
#
# The paper compares Eq. 3 with two earlier losses. Both only pull: no wrong prototype appears in either.
#
# **HPS** {cite:p}`mettes2019` is the squared cosine distance to the true prototype:
#
# $$L_\text{HPS} = \bigl(1 - \cos(f, \pi_k)\bigr)^2.$$
#
# **HBL**, the hyperbolic Busemann loss {cite:p}`ghadimi2021`, also uses the embedding's length. It maps $f$
# into the unit ball, as $x = \tanh(\lVert f \rVert) \, f / \lVert f \rVert$, and reads the ball as
# hyperbolic space, with the prototypes on its rim. We use the form in its authors' code, with
# $\varphi = 0.1\,n$:
#
# $$\begin{aligned} L_\text{HBL} = {} & 2 \log \lVert \pi_k - x \rVert + \varphi \log 2 \\
# & - (1 + \varphi) \log\bigl(1 - \lVert x \rVert^2\bigr). \end{aligned}$$
#
# The first term pulls $x$ towards its prototype, and the last one keeps it from the rim. For our cat, which
# is 30° off, HPS is $(1 - 0.866)^2 = 0.018$.

# %%
hps = (1 - four[cat] @ embedding / embedding.norm()) ** 2

x, phi = embedding.norm().tanh() * embedding / embedding.norm(), 0.1 * len(embedding)
hbl = 2 * (four[cat] - x).norm().log() + phi * math.log(2)
hbl -= (1 + phi) * (1 - x @ x).log()

batch = (embedding[None], torch.tensor([cat]), four)
print(f"HPS: ours {hps:.3f}, hproto {hproto.hps_loss(*batch):.3f}")
print(f"HBL: ours {hbl:.3f}, hproto {hproto.busemann_loss(*batch):.3f}")

# %% [markdown]
# All three losses take the same arguments, and all predict by the largest cosine. To compare them, we turn
# an embedding from the tiger's full prototype towards a sibling's and beyond, and ask how hard each loss
# turns it back. That is the derivative of the loss by the angle.

# %%
sibling = cost[own].masked_fill(labels == own, math.inf).argmin()
sideways = full[sibling] - (full[sibling] @ full[own]) * full[own]
sideways /= sideways.norm()
angles = torch.linspace(0, math.pi, 181).requires_grad_()
turned = angles.cos()[:, None] * full[own] + angles.sin()[:, None] * sideways
truth = torch.full((len(angles),), own)

losses = {
    "cHPS, γ = 0": hproto.contrastive_loss(turned, truth, full),
    "cHPS, γ = 1/K": hproto.contrastive_loss(turned, truth, full, 1 / K),
    "HPS": hproto.hps_loss(turned, truth, full),
    "HBL": hproto.busemann_loss(0.16 * turned, truth, full),  # see exercise 3.7
}
slopes = {}
for name, loss in losses.items():
    (slopes[name],) = torch.autograd.grad(loss, angles, retain_graph=True)

# %% tags=["hide-input"]
_, axes = plt.subplots(figsize=(6.5, 3.4))
degrees = angles.detach().rad2deg()
for (name, slope), line in zip(slopes.items(), ("--", "-", ":", "-."), strict=True):
    axes.plot(degrees, slope / slope.abs().max(), line, linewidth=2, label=name)
border = (full[own] @ full[sibling]).acos().rad2deg().item() / 2
axes.axvspan(0, border, color="0.9", label="classified right", zorder=0)
axes.set(xlabel="angle from the true prototype (degrees)", xticks=range(0, 181, 30))
axes.set(ylabel="slope, as a share of its largest", xlim=(0, 180))
axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
plt.show()

# %% [markdown] tags=["caption"]
# How hard each loss turns an embedding back, on the way towards a sibling. Past the grey band, the sibling
# wins.
# <!-- alt: Four arches over angles from 0 to 180 degrees. HPS is almost flat at zero up to 30 degrees and
# peaks at 120. The other three rise at once. The pruned loss jumps near 110. -->

# %% [markdown]
# The sibling wins from about 21° on, and there HPS has almost no slope. It barely notices the very mistakes
# that full prototypes invite, which may be why it does so badly with them in the paper. The other losses
# respond much sooner. The pruned one has kinks and a jump, where classes cross the threshold.
#
# ## Summary
#
# - Eq. 3 is cross-entropy on the cosines, among the true class and the wrong classes likelier than $\gamma$.
# - Each kept class pushes in proportion to its probability. Dropping some makes the others push harder.
# - With full prototypes, $\gamma = 1/K$ keeps a class's relatives, and widens the margin to its siblings.
# - Without a temperature the loss has a high floor, so judge training by accuracy.
#
# ## Exercises

# %% [markdown] tags=["exercise"]
# **Exercise 3.1 (An unlikely true class).** Keep the embedding of the first example, but let the image show
# a *trout*. With the first table, compute Eq. 3 at $\gamma = 1/4$. Would anything change if the scores were
# $\cos$ instead of $1 + \cos$?

# %% [markdown] tags=["solution"]
# **Solution.** The cat and the dog are likelier than chance, and the trout stays because it is the true
# class. The loss is
#
# $$-\log \frac{2.718}{2.718 + 6.463 + 7.389} = 1.81.$$
#
# Dropping the 1 divides every exponential by $e$, which cancels in both $p$ and Eq. 3. Nothing changes, and
# hproto leaves it out.

# %% [markdown] tags=["exercise"]
# **Exercise 3.2 (Why chance?).** Show that at $\gamma = 1/K$ a misclassified image always keeps at least one
# wrong class, so that its loss is above zero. Does that still hold for any larger $\gamma$?

# %% [markdown] tags=["solution"]
# **Solution.** If a wrong class has the largest probability and beats the true one, the $K$ probabilities
# are not all equal. The largest is then above their mean, $1/K$, so that class is kept.
#
# For any larger $\gamma$, the probabilities can be so even that all of them are below it. The image is then
# wrong and yet has no loss. So $1/K$ is the largest threshold that can never hide a mistake.

# %% [markdown] tags=["exercise"]
# **Exercise 3.3 (The mask).** Compute which classes Eq. 3 keeps, for a whole batch at once.


# %% tags=["exercise"]
def keep_mask(scores, labels, gamma):
    """B × K booleans, true where kept, from B × K scores and B labels."""
    ...


check(keep_mask)

# %% [markdown] tags=["solution"]
# **Solution.** Compare the probabilities with the threshold, and then put each row's true class back.


# %% tags=["solution"]
def keep_mask(scores, labels, gamma):
    kept = scores.softmax(dim=1) > gamma
    kept[torch.arange(len(labels)), labels] = True
    return kept


check(keep_mask)

# %% [markdown] tags=["exercise"]
# **Exercise 3.4 (Implement Eq. 3).** Write the loss for a batch, with a temperature and without a loop over
# the images. The embeddings may have any length. Your loss must stay finite at a temperature of 0.01, where
# `one_loss` would overflow. You can train a network with it in the next chapter.


# %% tags=["exercise"]
def pruned_loss(embeddings, labels, prototypes, gamma=0.0, temperature=1.0):
    """The mean of Eq. 3, for B × n embeddings, B labels and K × n unit prototypes."""
    ...


check(pruned_loss)

# %% [markdown] tags=["solution"]
# **Solution.** A score of $-\infty$ adds nothing to a softmax, so masking and then taking the usual
# cross-entropy gives Eq. 3. That function subtracts each row's largest score first, so it cannot overflow.


# %% tags=["solution"]
def pruned_loss(embeddings, labels, prototypes, gamma=0.0, temperature=1.0):
    scores = torch.nn.functional.normalize(embeddings) @ prototypes.T / temperature
    scores = scores.masked_fill(~keep_mask(scores, labels, gamma), -torch.inf)
    return torch.nn.functional.cross_entropy(scores, labels)


check(pruned_loss)

# %% [markdown] tags=["exercise"]
# **Exercise 3.5 (Break it).** If pruning helps, why not prune more? An untrained network gives embeddings
# in random directions. Draw 1,000 of them, and for the full prototypes find the share that keep any class
# at all, at thresholds from $1/K$ to $2/K$. What would happen in training?

# %% [markdown] tags=["solution"]
# **Solution.** In 64 dimensions a random direction is nearly at right angles to every prototype, so all the
# probabilities start close to $1/K$. By $1.5/K$ few embeddings keep a class, and by $2/K$ none does. The
# loss is then $-\log 1 = 0$, with no gradient, and the network never starts to learn. A threshold just above
# $1/K$ is no safer, since the network can reach zero loss by making all classes equally likely. hproto
# warns when either happens.

# %% tags=["solution"]
torch.manual_seed(seed)
largest = hproto.cosines(torch.randn(1000, dim), full).softmax(dim=1).amax(dim=1)
for multiple in (1, 1.2, 1.5, 2):
    print(f"γ = {multiple}/K: {(largest > multiple / K).float().mean():.1%}")

# %% [markdown] tags=["exercise"]
# **Exercise 3.6 (The gradient of HPS).** Derive the gradient of $L_\text{HPS}$ by the embedding $f$, and
# implement it without autograd. Then explain why HPS is so flat near the prototype in the last figure.


# %% tags=["exercise"]
def hps_gradient(embedding, prototype):
    """The gradient of (1 − cos)² by one embedding. The prototype has length 1."""
    ...


check(hps_gradient)

# %% [markdown] tags=["solution"]
# **Solution.** With $u = f / \lVert f \rVert$ and $c = u \cdot \pi$,
#
# $$\nabla_f L = -2\,(1 - c)\,\frac{\pi - c\,u}{\lVert f \rVert}.$$
#
# At an angle $\theta$, its length is proportional to $(1 - \cos\theta) \sin\theta$, which is about
# $\theta^3/2$ for small angles. Halving the angle divides the pull by eight.


# %% tags=["solution"]
def hps_gradient(embedding, prototype):
    unit = embedding / embedding.norm()
    cosine = unit @ prototype
    return -2 * (1 - cosine) * (prototype - cosine * unit) / embedding.norm()


check(hps_gradient)

# %% [markdown] tags=["exercise"]
# **Exercise 3.7 (How far out does HBL go?).** Let $x = r\,\pi_k$ point straight at its prototype. Find the
# radius $r$ that minimises $L_\text{HBL}$. What is it in the paper's 64 dimensions, and what happens in 10
# or fewer?

# %% [markdown] tags=["solution"]
# **Solution.** Up to a constant, the loss is $2 \log(1 - r) - (1 + \varphi) \log(1 - r^2)$. Its derivative
# is $2(\varphi r - 1)/(1 - r^2)$, which vanishes at $r = 1/\varphi$.
#
# In 64 dimensions $r = 1/6.4 \approx 0.16$. That is the length we gave HBL's embeddings in the last figure,
# since $\tanh r \approx r$ there. It is near the centre of the ball, where hyperbolic space is almost flat.
# With $n \le 10$ we have $\varphi \le 1$, so the derivative is always negative and $x$ runs to the rim.
